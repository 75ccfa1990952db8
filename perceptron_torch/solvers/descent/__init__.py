"""Gradient descent where it has no closed form.

`loop` ends each run at its goal. Its steps come from `autograd`, which is the reference, or from
`strides`, which follows the same path with few of the gradients in `written_out`. `newton` leaves
that path, and finds only its end.
"""

"""Gradient descent where it has no closed form.

`loop` ends each run at its goal. Its steps come from `autograd`, which is the reference, or from
`multistep`, which follows the same path with few calls of `analytic_gradient`. `newton` leaves
that path, and finds only its end.
"""

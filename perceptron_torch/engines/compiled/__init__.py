"""Online rules, the iterated rule and backpropagation at compiled speed.

A rule is written once, in torch. It is called on two-element tensors while each operation is noted
on a `Tape`. Numba kernels then play the tape at every step. The rule is data to them, so they are
compiled once and cached for all rules.

    tape, operations, recording             from a function to its tape
    steps                                   the tapes of those three
    kernels/                                the numba kernels, and only once it is chosen
"""

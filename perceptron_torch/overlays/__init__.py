"""Which theory belongs to which trainer, on which problem. Importing a file registers it."""

from . import bayes, convex, descent, gibbs, least_squares, online, restricted, structured  # noqa: F401

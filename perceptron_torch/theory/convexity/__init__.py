"""What the solvers and the theory need to know of a loss, found from its code alone."""

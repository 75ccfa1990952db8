"""The exact curve of any convex loss, as P and N grow together."""

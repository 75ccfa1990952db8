"""Least squares: for any columns, along a whole curve, on subsets of a table, and from batches."""

"""Empirical risk and maximal stability."""

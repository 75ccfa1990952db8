"""Adaline and early stopping."""

"""Results for N → ∞, one file each. Arrays and plain functions go in, and arrays come out.

Private: `predicted_curve` is the way in.
"""

"""The pseudoinverse and ridge."""

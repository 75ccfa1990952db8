"""One pass through a hidden layer."""

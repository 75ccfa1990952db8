"""Statistics across stored curves: pooled seeds, the best method, and the limit of large N."""

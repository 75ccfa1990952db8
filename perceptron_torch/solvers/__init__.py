"""The numerics behind the trainers: tensors in, weights out. They know no settings or files."""

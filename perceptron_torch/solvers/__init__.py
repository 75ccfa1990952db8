"""The numerics that trainers share: tensors in, tensors out."""

# Least squares of the smallest norm
_target_: perceptron_torch.trainers.Pseudoinverse
solver: auto # or pinv

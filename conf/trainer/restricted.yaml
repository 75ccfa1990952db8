# Least squares on the small labels, for a piecewise linear student
_target_: perceptron_torch.trainers.Restricted
threshold: optimal # or a number such as 0.85
solver: auto # or pinv

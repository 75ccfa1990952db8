# Least squares with a penalty on the weights
_target_: perceptron_torch.trainers.Ridge
penalty: 0.1 # or optimal, or leave_one_out
solver: auto # or pinv

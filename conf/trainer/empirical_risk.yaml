# The minimum of a convex loss, with a penalty on the weights
_target_: perceptron_torch.trainers.EmpiricalRisk
penalty: 0.1 # or optimal

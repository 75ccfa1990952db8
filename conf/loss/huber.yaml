# The square near the label, and the absolute value beyond delta
_target_: perceptron_torch.losses.Huber
delta: 1.0

# One step down the squared error, for any differentiable student
_target_: perceptron_torch.rules.GradientDescent
lr: 0.5
initial_norm: 0.5

# Gradient descent to the minimum of the learning error
_target_: perceptron_torch.trainers.Adaline
step_size: 1.0
tolerance: 1.0e-10
max_steps: null # 20000 by autograd, 2^40 in closed form
solver: auto # or autograd

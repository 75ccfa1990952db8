# Gradient descent that stops within epsilon of the minimum
_target_: perceptron_torch.trainers.EarlyStopping
epsilon: 0.01 # or optimal
minimum: null
step_size: 0.02
max_steps: null # 20000 by autograd, 2^40 in closed form
solver: auto # or autograd

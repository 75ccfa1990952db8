# Gradient descent that stops within epsilon of the minimum
_target_: perceptron_torch.trainers.EarlyStopping
epsilon: 0.01 # or optimal
minimum: null
held_out: 0.0 # such as 0.2: also stop by the error on that share of the examples
step_size: 0.02
max_steps: null # 20000 by autograd, 2^40 in closed form
solver: auto # or autograd

# The Bayes student for a sign teacher
_target_: perceptron_torch.trainers.MessagePassing
flip: 0.0
tolerance: 1.0e-5
max_steps: 500

# Only mistakes count
_target_: perceptron_torch.rules.Perceptron
lr: 1.0

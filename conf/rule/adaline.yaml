# Pull the field towards the label
_target_: perceptron_torch.rules.Adaline
lr: 0.5

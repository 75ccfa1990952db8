# Every example counts the same
_target_: perceptron_torch.rules.Hebb
lr: 1.0

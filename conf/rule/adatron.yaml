# Cancel the field of a mistake
_target_: perceptron_torch.rules.AdaTron
lr: 1.0

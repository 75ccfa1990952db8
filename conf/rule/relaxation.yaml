# Pull the stability up to a margin
_target_: perceptron_torch.rules.Relaxation
lr: 1.0
margin: 0.5 # or schedule, best with lr 0.59

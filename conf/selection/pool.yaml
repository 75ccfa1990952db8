# Ask about the least certain input of a pool
_target_: perceptron_torch.selection.Pool
size: 10

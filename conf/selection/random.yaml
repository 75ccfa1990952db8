# Take the examples as they come
_target_: perceptron_torch.selection.Random

# The optimal rule for an invertible activation
_target_: perceptron_torch.rules.OptimalLinear

# |h − y|, which resists outliers
_target_: perceptron_torch.losses.Absolute

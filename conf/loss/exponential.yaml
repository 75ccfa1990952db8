# exp(−yh), as in boosting
_target_: perceptron_torch.losses.Exponential

# erf(gain * h)
_target_: perceptron_torch.activations.Erf
gain: 1.0

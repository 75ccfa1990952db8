# tanh(gain * h)
_target_: perceptron_torch.activations.Tanh
gain: 1.0

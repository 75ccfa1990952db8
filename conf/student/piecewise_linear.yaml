# gain * h, clipped to [-1, 1]
_target_: perceptron_torch.activations.PiecewiseLinear
gain: 1.0

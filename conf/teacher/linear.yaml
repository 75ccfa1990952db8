# gain * h
_target_: perceptron_torch.activations.Linear
gain: 1.0

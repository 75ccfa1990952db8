# +1 or -1
_target_: perceptron_torch.activations.Sign
gain: 1.0

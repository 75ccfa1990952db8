# max(1 − yh, 0), as in a support vector machine
_target_: perceptron_torch.losses.Hinge

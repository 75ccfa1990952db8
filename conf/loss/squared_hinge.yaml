# ½·max(1 − yh, 0)²
_target_: perceptron_torch.losses.SquaredHinge

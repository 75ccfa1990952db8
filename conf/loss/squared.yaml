# ½(h − y)², which gives ridge
_target_: perceptron_torch.losses.Squared

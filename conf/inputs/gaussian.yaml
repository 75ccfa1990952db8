# Each input is standard normal
_target_: perceptron_torch.examples.Gaussian

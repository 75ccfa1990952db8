# Each input is +1 or -1
_target_: perceptron_torch.examples.Ising

# One pass over the examples, by a rule and a selection
_target_: perceptron_torch.trainers.Online
solver: explicit # or chain, for Gaussian inputs

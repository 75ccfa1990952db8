# n random features of the teacher's Gaussian inputs
_target_: perceptron_torch.examples.RandomFeatures
dimension: 50
activation: tanh

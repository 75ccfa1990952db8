# Gaussian, with variances that fall as a power of their index
_target_: perceptron_torch.examples.PowerLaw
exponent: 1.5
teacher_exponent: null

# Repeated passes of the expected-stability rule
_target_: perceptron_torch.trainers.Iterated
sweeps: 50
overlap: bayes # or measured
stop: sweeps # or learning_error
flip: 0.0

# A sample of the Gibbs distribution on the sphere
_target_: perceptron_torch.trainers.Gibbs
beta: 5.0 # or inf
Q: 1.0
sweeps: 50

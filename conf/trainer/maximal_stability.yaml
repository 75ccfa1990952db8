# The optimal perceptron: the widest margin between the classes
_target_: perceptron_torch.trainers.MaximalStability

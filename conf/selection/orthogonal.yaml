# Ask on the student's decision boundary
_target_: perceptron_torch.selection.Orthogonal

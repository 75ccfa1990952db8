# ln(1 + exp(−yh)), as in logistic regression
_target_: perceptron_torch.losses.Logistic

# The optimal rule for labels +1 and -1
_target_: perceptron_torch.rules.ExpectedStability
overlap: norm # or schedule, measured
flip: 0.0 # the chance of a wrong label that the rule assumes

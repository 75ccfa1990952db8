"""A new activation and a new online rule. Each gets a theory and a verdict with no more code."""

import torch
from matplotlib import pyplot
from torch import Tensor

from experiments import plot
from perceptron_torch import learning_curve
from perceptron_torch.activations import Linear, Sign
from perceptron_torch.rules import Rule, State
from perceptron_torch.trainers import Online, Ridge


class Doubtful(Rule):
    """Learn from an example only if it is wrong, or right by less than half a deviation."""

    needs_sign_labels = True

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return label * (label * field < 0.5 * state.Q.sqrt())


def ramp(field: Tensor) -> Tensor:
    return (field - 0.3).clamp(min=0, max=2)


activations = {
    "ramp": learning_curve(ramp, Linear(), Ridge(0.5), alphas="0.25..4/12"),
    "sine": learning_curve(torch.sin, Linear(), Ridge(0.5), alphas="0.25..4/12"),
}
rules = {"doubtful": learning_curve(Sign(), Sign(), Online(Doubtful()), alphas="0.5..10/12")}

for name, curve in (activations | rules).items():
    verdicts = [row["verdict"] for row in curve.rows() if row["metric"] == curve.metrics[0]]
    print(f"{name}: {verdicts.count('agrees')} of {len(verdicts)} loads agree")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot(activations, ax=left).set_title("New teachers, learnt by ridge")
plot(rules, ax=right).set_title("A new online rule")
figure.savefig("own_activation_and_rule.png", dpi=150)

"""A user's classes, which the stored curves and runs name by this path."""

import torch

from perceptron_torch.rules import Rule


class Soft(Rule):
    def __call__(self, field, label, state):
        return label * torch.sigmoid(-2 * label * field)


class Uniform:
    def sample(self, count, n):
        return 12**0.5 * (torch.rand(count, n) - 0.5)


class Correlator:
    def fit(self, student, inputs, targets):
        student.weight.data = (targets.unsqueeze(-1) * inputs).mean(-2)

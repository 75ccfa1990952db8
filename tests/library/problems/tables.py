"""A small table, and quick curves of it."""

import numpy as np
from sklearn import datasets

from perceptron_torch import data_curve
from perceptron_torch.trainers import Ridge

X, Y = datasets.load_diabetes(return_X_y=True)


def quick(features=X, labels=Y, trainer=None, **options):
    return data_curve(features, labels, trainer or Ridge(), **{"sizes": 20, "runs": 2} | options)


def assert_same(one, other, rtol=1e-8):
    for metric in other.metrics:
        np.testing.assert_allclose(one.values(metric), other.values(metric), rtol, 1e-12)

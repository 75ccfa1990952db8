"""A trainer as a scikit-learn estimator: from raw rows to answers in the labels' own terms."""

import copy
import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from .._base import Array, checks
from .._base.arrays import require_aligned
from ..methods.context import RunContext
from ..problems import Table
from ..problems.table import text
from ..problems.table.common import rows_of
from ..problems.table.dataset import dataset_of
from ..problems.table.encoder import Encoder
from ..problems.table.labels import as_labels, has_label
from ..simulation.jobs import Job

ROLES = "student", "bias", "fill"


class _TableModel(BaseEstimator):
    """y = W·S/√N + b, for the encoded columns S of a table, read as `data_curve` reads them.

    After `fit`, `notes_` says what was done, and `coef_` and `intercept_` hold W/√N and b for S
    in its own units.

    Args:
        trainer: One of `trainers`, or any object with such a `fit`. A search reaches its
            arguments as `trainer__penalty`.
        bias: Whether there is a b.
        standardize: Give each numeric column mean 0 and variance 1, over the fitted rows.
    """

    _task: str

    def __init__(self, trainer: Any, *, bias: bool = True, standardize: bool = True) -> None:
        self.trainer, self.bias, self.standardize = trainer, bias, standardize

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the rows `X`, a frame or an array, that have a label in `y`."""
        if self.trainer is None:
            checks.refuse("trainer", None, "set_params(trainer=…), since a curve's model has none")
        data = dataset_of(X, y, self._task, groups=None, is_tested=False)
        table = Table(data, self.bias, self.standardize)
        job = Job(table, self.trainer, table.size / table.n, RunContext.of(memory_gb=1e9))
        ((_, chunk),) = job.simulate([range(1)])
        if not chunk["converged"].all():
            message = f"the fit is among those that {job.info.unconverged_runs}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        weights = {role: chunk[f"first/{role}"][0, 0] for role in ROLES}
        return _fitted(self, data.encoder, data.classes, weights, data.notes)

    def score(self, X: Any, y: Any) -> float:
        """R² for numbers and the accuracy for classes, on the rows `X` with a label in `y`."""
        require_aligned(X, y)
        predicted = self.predict(X)
        given = as_labels(y, len(predicted))
        kept = np.flatnonzero(has_label(given))
        return float(self._score(rows_of(given, kept), predicted[kept]))

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `params` may name the trainer's arguments, which it then checks."""
        own = {key: params.pop(key) for key in list(params) if key.startswith("trainer__")}
        super().set_params(**params)
        if own:
            changes = {key.removeprefix("trainer__"): value for key, value in own.items()}
            self.trainer = _changed(self.trainer, changes)
        return self

    def _fields(self, X: Any) -> Array:
        """[rows, K], or [rows] where K = 1."""
        check_is_fitted(self)
        S = self.encoder_.encode(X)
        fields = np.where(np.isnan(S), self.fill_, S) @ self.coef_.T + self.intercept_
        return fields[:, 0] if fields.shape[1] == 1 else fields

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class TableRegressor(_TableModel, RegressorMixin, BaseEstimator):
    """A linear model of a table's numbers, in one column or in several.

    >>> from perceptron_torch.trainers import Pseudoinverse
    >>> model = TableRegressor(Pseudoinverse()).fit([[1, "a"], [2, "b"], [3, "a"]], [2, 9, 6])
    >>> model.predict([5, "a"]).round(6).tolist()
    [10.0]
    """

    _task = "regression"

    def predict(self, X: Any) -> Array:
        """For the rows `X`, or one row. Columns with names are found by them."""
        return self._fields(X)

    def _score(self, labels: Any, predicted: Array) -> float:
        return r2_score(np.asarray(labels, dtype=float), predicted)


class TableClassifier(_TableModel, ClassifierMixin, BaseEstimator):
    """A linear model of a table's classes: two as ±1, and more each against the rest."""

    _task = "classification"

    def decision_function(self, X: Any) -> Array:
        """The fields of the rows `X`: one for each class, or for two classes that of the second."""
        return self._fields(X)

    def predict(self, X: Any) -> Array:
        """The class of the rows `X`, or of one row. Columns with names are found by them."""
        fields = self.decision_function(X)
        return self.classes_[(fields >= 0).astype(int) if fields.ndim == 1 else fields.argmax(1)]

    def _score(self, labels: Any, predicted: Array) -> float:
        classes = text.categories_of(pandas.Series(self.classes_, dtype="category"), "")[0]
        given, found = (text.places_of(pandas.Series(one), classes) for one in (labels, predicted))
        return np.mean(given == found)


def model_of(encoding: dict[str, Any], weights: Mapping[str, Array], notes: list[str]) -> Any:
    """From a curve's `encoding`, and the weights of one run at one size."""
    classes, (bias, standardize) = encoding["classes"], encoding["options"]
    model = (TableClassifier if classes else TableRegressor)(
        None, bias=bias, standardize=standardize
    )
    return _fitted(
        model,
        Encoder(encoding["names"], encoding["categories"], encoding["gaps"]),
        classes,
        weights,
        notes,
    )


def _fitted(
    model: Any, encoder: Encoder, classes: list[Any], weights: Mapping[str, Array], notes: list[str]
) -> Any:
    vars(model).pop("feature_names_in_", None)
    model.encoder_, model.notes_, model.n_features_in_ = encoder, notes, len(encoder.categories)
    model.coef_ = weights["student"] / len(weights["fill"]) ** 0.5
    model.intercept_, model.fill_ = weights["bias"].copy(), weights["fill"].copy()
    if encoder.names:
        model.feature_names_in_ = np.array(encoder.names, object)
    if classes:  # which scikit-learn takes to be sorted
        order = pandas.Index(classes).factorize(sort=True)[0].argsort()
        model.classes_ = np.array(classes, object if isinstance(classes[0], str) else None)[order]
        rows, sign = (order, 1) if len(classes) > 2 else ([0], order[1] - order[0])
        model.coef_, model.intercept_ = sign * model.coef_[rows], sign * model.intercept_[rows]
    return model


def _changed(part: Any, changes: dict[str, Any]) -> Any:
    """A copy. A name such as rule__lr reaches further in."""
    values: dict[str, Any] = {}
    for key, value in changes.items():
        name, _, rest = key.partition("__")
        checks.one_of(f"the argument of {type(part).__name__}", name, *vars(part))
        values[name] = (
            _changed(values.get(name, getattr(part, name)), {rest: value}) if rest else value
        )
    if dataclasses.is_dataclass(part):
        return dataclasses.replace(part, **values)  # type: ignore[type-var]
    vars(part := copy.deepcopy(part)).update(values)
    return part

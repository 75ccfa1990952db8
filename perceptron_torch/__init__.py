"""Teacher-student learning: a setting goes in; a simulation, a theory and a verdict come out.

Public are the names in `__all__`, here and in `activations`, `examples`, `losses`, `metrics`,
`rules`, `selection`, `trainers` and `training`.
"""

from ._checks import SettingError
from .committee import Committee
from .curves import Curve
from .data import data_curve
from .jobs import learning_curve, predicted_curve
from .perceptron import Readout, Student, Teacher, upgrade_state_dict
from .predictions import Prediction, overlay
from .setting import Setting
from .views.plotting import plot

__all__ = [
    "Committee",
    "Curve",
    "Prediction",
    "Readout",
    "Setting",
    "SettingError",
    "Student",
    "Teacher",
    "data_curve",
    "learning_curve",
    "overlay",
    "plot",
    "predicted_curve",
    "upgrade_state_dict",
]

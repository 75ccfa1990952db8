"""The torch modules: teacher, student, readout and committee."""

# ruff: noqa: F401
from .committee import Committee
from .perceptron import Student, Teacher
from .readout import Readout, readout_of, upgrade_state_dict

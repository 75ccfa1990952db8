"""What all the rest stands on: checks, arrays, devices, random streams, integrals and names."""

# ruff: noqa: F401
from .arrays import as_numpy, as_tensor
from .checks import SettingError
from .devices import in_float64
from .quadrature import Array, PiecewiseSmooth, legendre_rule, normal_density
from .streams import PAGE_BYTES, Purpose, Streams
from .weights import design_matrix, field_of, on_sphere

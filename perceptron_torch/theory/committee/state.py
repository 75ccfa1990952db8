"""The order parameters of a committee, and what one example does to them.

Take an orthonormal basis of the teacher's span. The student's units have the components R in it,
and rests with the overlaps D = Q − RRᵀ. Carrying D, and not Q, keeps a small error exact.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base import Array
from .units import Unit


class State(NamedTuple):
    """R [..., K, M], D [..., K, K] and the second layer v [..., K]; or a change of these."""

    R: Array
    D: Array
    v: Array

    @classmethod
    def of(cls, Q: Array, R: Array, v: Array) -> "State":
        return cls(R, Q - R @ R.mT, v)

    @property
    def Q(self) -> Array:
        return self.D + self.R @ self.R.mT

    @property
    def cosines(self) -> Array:
        """R_in/√Q_ii."""
        return self.R / np.sqrt(np.maximum(self.Q.diagonal(0, -2, -1), 1e-300))[..., None]

    def flat(self) -> Array:
        """All entries in a row [..., KM + K² + K]."""
        R, D = (matrix.reshape(*self.v.shape[:-1], -1) for matrix in (self.R, self.D))
        return np.concatenate([R, D, self.v], -1)

    def shaped(self, flat: Array) -> "State":
        """The inverse of `flat`, for as many units as this state has."""
        (K, M), batch = self.R.shape[-2:], flat.shape[:-1]
        R, D, v = np.split(flat, [K * M, K * M + K * K], axis=-1)
        return State(R.reshape(*batch, K, M), D.reshape(*batch, K, K), v)

    def rests(self, normals: Array) -> Array:
        """The rests' fields [..., K, P], from standard normals [K, P].

        The symmetric root of D serves where D is singular, and gives near states near fields.
        """
        variances, axes = np.linalg.eigh(self.D)
        return (axes * np.sqrt(np.maximum(variances, 0))[..., None, :]) @ axes.mT @ normals


@dataclass(frozen=True, eq=False)
class Learning:
    """An example S moves W_i by F_i S/√N with F_i = η v_i Δ g′(h_i), and v_i by η_v Δ g(h_i)/N.

    Δ is the label y minus the student's output Σ v_i g(h_i).

    Args:
        teacher: g*.
        student: g.
        teacher_rows: The teacher's units in the basis [M, M]; the identity if they are orthonormal.
        u: The teacher's second layer [M], so that the clean label is Σ u_n g*(x_n).
        lr: η.
        output_lr: η_v.
        noise: The standard deviation σ of Gaussian noise on the label.
        flip: The chance that the label's sign is turned.
    """

    teacher: Unit
    student: Unit
    teacher_rows: Array
    u: Array
    lr: float
    output_lr: float = 0.0
    noise: float = 0.0
    flip: float = 0.0

    @property
    def T(self) -> Array:
        """The overlaps of the teacher's units."""
        return self.teacher_rows @ self.teacher_rows.T

    @property
    def is_erf(self) -> bool:
        """Whether all averages have a closed form."""
        return self.student.form == self.teacher.form == "erf"

    @property
    def kept(self) -> float:
        """The share of the clean label that the flips leave on average."""
        return 1 - 2 * self.flip

    def clean_labels(self, x: Array) -> Array:
        """[P], from the inputs' components in the basis [M, P]."""
        return self.u @ self.teacher.output(self.teacher_rows @ x)

    def responses(self, fields: Array, v: Array) -> tuple[Array, Array]:
        """g(h_i), and F_i/Δ = η v_i g′(h_i), for fields [..., K, P]."""
        return self.student.output(fields), self.lr * v[..., None] * self.student.slope(fields)

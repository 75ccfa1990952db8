"""The linear trainers on inputs with structure: as on white ones, but for what is "optimal"."""

from .._base import checks, progress
from ..problems.anisotropic import Anisotropic
from ..problems.featured import Featured
from ..problems.sampled import Sampled
from ..theory import spectral, spectral_descent
from ..trainers.early_stopping import EarlyStopping
from ..trainers.ridge import Ridge
from .base import method_of
from .descent.with_teacher import EarlyStoppingMethod
from .least_squares.with_teacher import RidgeMethod


@method_of(Ridge, Anisotropic)
@method_of(Ridge, Featured)
class StructuredRidge(RidgeMethod):
    problem: Anisotropic | Featured

    def penalty_at(self, alpha: float) -> float:
        problem = self.problem
        if self.trainer.penalty != "optimal":
            return super().penalty_at(alpha)
        return spectral.best_penalty(problem.modes, alpha * problem.n, problem.clean_error)


@method_of(EarlyStopping, Anisotropic)
@method_of(EarlyStopping, Featured)
class StructuredEarlyStopping(EarlyStoppingMethod):
    problem: Anisotropic | Featured

    def prepare(self) -> None:
        super().prepare()
        self._best_epsilons: dict[float, float] = {}  # every chunk asks again
        if self.teacher_informed and self.trainer.step_size > 1:
            checks.refuse("epsilon", "optimal", "a number, or a step_size of at most 1")

    def rate_at(self, alpha: float) -> float:
        """The η that `solvers.descent` takes, for the spectrum of N → ∞."""
        modes = self.problem.modes
        white_edge = modes.eigenvalues.sum() / modes.n * (1 + alpha**0.5) ** 2
        edge = spectral_descent.spectrum_edge(modes, alpha * modes.n)
        return self.trainer.step_size / max(white_edge, edge / 1.5)

    def epsilon_at(self, alpha: float) -> float:
        problem = self.problem
        if self.trainer.epsilon != "optimal":
            return super().epsilon_at(alpha)
        if alpha not in self._best_epsilons:
            with progress.once():
                self._best_epsilons[alpha] = spectral_descent.best_epsilon(
                    problem.modes, alpha * problem.n, self.rate_at(alpha), problem.clean_error
                )
        return self._best_epsilons[alpha]


@method_of(Ridge, Sampled)
class SampledRidge(RidgeMethod):
    def prepare(self) -> None:
        _refuse_optimal("penalty", self.trainer.penalty)
        super().prepare()


@method_of(EarlyStopping, Sampled)
class SampledEarlyStopping(EarlyStoppingMethod):
    def prepare(self) -> None:
        _refuse_optimal("epsilon", self.trainer.epsilon)
        super().prepare()


def _refuse_optimal(name: str, value: object) -> None:
    if value == "optimal":
        checks.refuse(name, value, "a number, since inputs with their own sample have no theory")

"""The corrections that have changed simulated values since version 0.1.0.

A stored run records those that applied to it, so that values from before and after one are never
joined.
"""

from .. import _checks
from ..problems.isotropic import Isotropic
from ..procedures import Procedure
from ..selection import has_own_choose
from ..trainers import Online


def corrections_of(procedure: Procedure) -> list[str]:
    trainer, problem, found = procedure.trainer, procedure.problem, []
    if isinstance(problem, Isotropic) and problem.classes is not None:
        found.append("classification_error counts the real mistakes")
    if isinstance(trainer, Online) and not _checks.overrides(trainer, Online, "fit"):
        if has_own_choose(trainer.selection):
            found.append("the selection's own choose is used")
        if _checks.overrides(trainer, Online, "update", "reset"):
            found.append("the trainer's own update and reset are used")
    return found

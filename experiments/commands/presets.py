"""The presets that `reproduce` runs."""

from ..config.compose import request_for
from ..config.launch import for_hydra
from ..request import Command, Request

PRESETS = [
    *(f"bko_fig{number}" for number in range(1, 6)),
    "bko_table1",
    *(f"kc_fig{number}" for number in range(1, 6)),
    "stopping_vs_ridge",
]


def request_of(preset: str, command: Command) -> Request:
    return request_for([f"experiment={preset}", *for_hydra(command.arguments)], command)

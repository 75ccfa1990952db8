"""Commands as text that works when it is pasted into a shell."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def join(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def program(script: str, module: str) -> list[str]:
    """By its full path, so that it starts whether or not the environment is activated."""
    path = Path(sys.executable).with_name(script)
    return [str(path)] if path.exists() else [sys.executable, "-m", module]


def our_command(arguments: Sequence[str]) -> str:
    return join([*program("perceptron-torch", "experiments"), *arguments])


def in_directory(directory: str, command: str) -> str:
    """A command that reads files, or a user's classes, from the folder where it was first typed."""
    if not os.path.isdir(directory):
        return command
    return f"{join(['cd', *['/d'] * (os.name == 'nt'), directory])} && {command}"


def show_tensorboard(folder: Path) -> None:
    command = join([*program("tensorboard", "tensorboard.main"), "--logdir", str(folder)])
    print(f"TensorBoard: {command}\n  then open  http://localhost:6006/?smoothing=0")

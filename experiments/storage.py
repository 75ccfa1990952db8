"""The arrays of a run folder: every run's own values in chunks, and the theory. No pickles."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np

from perceptron_torch._simulation import Chunk, join
from perceptron_torch.predictions import Theory

from .errors import UsageError
from .folder import damaged, write


def save_chunk(folder: Path, run_ids: range, chunk: Chunk) -> None:
    _save(folder / "chunks" / f"runs-{run_ids.start:07}-{run_ids.stop:07}.npz", chunk)


def missing_runs(folder: Path, runs: int) -> list[range]:
    gaps, done = [], 0
    for path in _chunk_files(folder):
        start, stop = map(int, path.stem.split("-")[1:])
        if start < done:
            raise damaged(path, "it repeats runs of another chunk")
        gaps.append(range(done, start))
        done = stop
    return [gap for gap in [*gaps, range(done, runs)] if gap]


def load_chunks(folder: Path, runs: int) -> Chunk:
    if gaps := missing_runs(folder, runs):
        raise UsageError(
            f"{folder} lacks {sum(map(len, gaps))} of its {runs} runs: "
            "run the same command with the same out to compute them"
        )
    return join([_load(path) for path in _chunk_files(folder)])


def save_theory(folder: Path, theory: Theory) -> None:
    arrays = {"grid": theory.grid, "valid": theory.valid}
    arrays["text"] = np.array(json.dumps({"notes": theory.notes, "facts": theory.facts}))
    tables = {"allowance": theory.allowance, "rounding": theory.rounding}
    tables |= {f"line/{name}": line for name, line in theory.lines.items()}
    arrays |= {f"{name}/{key}": a for name, table in tables.items() for key, a in table.items()}
    _save(folder / "theory.npz", arrays)


def load_theory(folder: Path) -> Theory:
    arrays = _load(folder / "theory.npz")
    tables: dict[str, Chunk] = {"allowance": {}, "rounding": {}}
    for key, values in arrays.items():
        name, _, metric = key.rpartition("/")
        tables.setdefault(name, {})[metric] = values
    lines = {name[5:]: table for name, table in tables.items() if name.startswith("line/")}
    text = json.loads(str(arrays["text"]))
    return Theory(
        arrays["grid"], lines, tables["allowance"], tables["rounding"], arrays["valid"], **text
    )


def _chunk_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"chunks/runs-{'[0-9]' * 7}-{'[0-9]' * 7}.npz"))


def _save(path: Path, arrays: Chunk) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write(path, buffer.getvalue())


def _load(path: Path) -> Chunk:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, ValueError, EOFError, FileNotFoundError) as error:
        raise UsageError(
            f"{path} is damaged ({error}): delete it, and run the same command with the same out"
        ) from error

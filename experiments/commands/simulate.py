"""Filling a run's folder with the chunks that it lacks."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from perceptron_torch import SettingError
from perceptron_torch.internal import (
    COMPILED,
    EAGER,
    FOR_THEORY,
    Forecast,
    Job,
    Theory,
    Wait,
    fingerprint_of_draws,
)

from ..config.build import with_full_key
from ..config.errors import in_config_spelling
from ..errors import UsageError
from ..report.progress import Progress
from ..report.series import check_drawable
from ..request import Request, without_folder_keys
from ..store import arrays
from ..store.folder import Folder
from ..store.manifest import RESULTS, results_version

_PACKAGES = ("perceptron-torch", "torch", "numpy", "scipy", "numba", "pandas", "hydra-core")


def simulate_missing(
    folder: Folder, request: Request, job: Job, wait: Wait, later: Sequence[Job]
) -> bool:
    """Returns whether there was anything to simulate. The `wait` goes on for the `later` jobs."""
    runs = job.options.runs
    missing = _missing(folder, request, job) if folder.is_continued else [range(runs)]
    if not missing:
        return False
    device = str(job.options.device)
    details = provenance(request)
    details |= {
        "label": request.label,
        "outline": job.info.as_stored(),
        "device": device,
    }
    details |= {"draws": fingerprint_of_draws(), "results": RESULTS, "code": request.code}
    done, is_alone = runs - sum(map(len, missing)), request.workers == 1
    forecast = job.forecast(runs - done)
    label = _words("simulating", wait.name, request.label, "on", device)
    by_time = job.method.isolates_runs or (job.is_steady and not request.code)
    advice = _advice(job, by_time)
    progress = Progress(forecast, label, advice, done / runs, wait, _repeats(job, later))
    chunks = job.simulate(missing, forecast, by_time)
    with progress.watched(is_alone), _naming_keys(request), contextlib.closing(chunks):
        for run_ids, chunk in chunks:
            if run_ids.start == 0 or request.figure.x != "step":  # only first runs are traced
                check_drawable(request.figure, chunk)
            # Not before: a setting that fails at once must not cost the old results.
            folder.begin(**details)
            arrays.save_chunk(folder, run_ids, chunk)
            done += len(run_ids)
            progress.saved(done / runs, at_once=is_alone and not request.is_in_sweep)
    return True


def predict(request: Request, job: Job, name: str = "") -> Theory:
    forecast, label = Forecast(runs=1), _words("predicting", name, request.label)
    progress = Progress(forecast, label, FOR_THEORY)
    with progress.watched(request.workers == 1, at_once=False):
        return job.predict(forecast)


def try_one_run(request: Request, job: Job) -> None:
    """Find a setting that fails at once, before old results make way for it."""
    with _naming_keys(request):
        list(job.simulate([range(1)]))


def provenance(request: Request) -> dict[str, Any]:
    installed = {
        d.name: d.version for name in _PACKAGES for d in importlib.metadata.distributions(name=name)
    }
    return {
        "overrides": without_folder_keys(request.overrides),
        **request.command.record,
        "versions": {"python": platform.python_version(), **installed},
        "threads": torch.get_num_threads(),
    }


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _advice(job: Job, saves_by_time: bool) -> str:
    advice = in_config_spelling(job.advice).replace(" sizes", " data.sizes")
    if saves_by_time or job.plan.runs_at_once == 1:
        return advice
    runs = job.plan.runs_at_once
    return f"{advice}. It saves after every {runs} runs, or sooner with a low memory_gb"


def _repeats(job: Job, later: Sequence[Job]) -> float:
    """How often the later jobs repeat this one's work at least, where they can be compared."""

    def size(job: Job) -> int:
        return job.options.runs * job.info.n * sum(job.info.counts)

    alike = [other for other in later if type(other.method) is type(job.method)]
    return sum(min(size(other) / size(job), 1) for other in alike)


def _missing(folder: Folder, request: Request, job: Job) -> list[range]:
    """The runs that a stored folder lacks, if this job would give the values that it has."""
    manifest, fix = folder.manifest, "use another out, or overwrite=true to start afresh"
    if results_version(manifest) != RESULTS:
        raise UsageError(
            f"{folder.path} is from another version, whose values may differ; it still opens in "
            f"report and load: {fix}"
        )
    for group, digest in request.code.items():
        if manifest["code"].get(group) != digest:
            raise UsageError(
                f"{folder.path} was made before the code of {group}="
                f"{request.settings[group]['_target_']} was edited: {fix}"
            )
    missing = arrays.missing_runs(folder.path, job.options.runs)
    if not missing:
        return []
    arrays.load_chunks(folder, len(job.info.counts))  # refuse now, not after the work
    if (method := manifest.get("outline", {}).get("method")) != job.info.solver:
        engine = COMPILED if method == COMPILED else EAGER
        raise UsageError(
            f"{folder.path} was begun with the {engine} loop: add engine={engine} to continue, "
            f"or {fix}"
        )
    if manifest["draws"] != fingerprint_of_draws():
        raise UsageError(
            f"{folder.path} was begun with other random draws than this NumPy gives: "
            f"install numpy {manifest['versions']['numpy']} to continue, or {fix}"
        )
    return missing


@contextlib.contextmanager
def _naming_keys(request: Request) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise with_full_key(error, request.settings, "trainer") from error

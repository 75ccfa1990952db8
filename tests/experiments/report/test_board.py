"""What TensorBoard gets, and the figures of the command line."""

from pathlib import Path

import pytest
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from experiments import load, plot
from experiments.report import board, figures
from experiments.request import FigureSpec
from experiments.store.folder import Folder

VISIBLE_LETTERS = 18  # of a card's title, in a window 1280 pixels wide


def test_cards_differ_in_the_letters_that_they_show(cli, no_figures):
    cli("run trainer=early_stopping n=20 runs=2 alphas=[0.5,1.5,2] out=a")
    tags = [tag.split("/") for tag in EventAccumulator("a/simulation").Reload().Tags()["scalars"]]
    assert len({title[:VISIBLE_LETTERS] for _, title in tags}) == len(tags) > 12
    assert all("step = 1000 α" in group or title.startswith("α=") for group, title in tags)


@pytest.mark.slow
def test_a_sweep_gets_its_figure_and_the_columns_that_vary(cli, no_figures):
    cli("run -m n=10 runs=2 alphas=2 trainer=ridge,pseudoinverse teacher.gain=1,2 out=a")
    for _ in range(2):
        board.write_sweep_figure(Folder(Path("a")), {"Q": Figure()})
    (written,) = (path for path in Path("a/all_curves").iterdir() if path.stat().st_size)
    assert Folder(Path("a")).ledger.owns(f"all_curves/{written.name}")

    events = EventAccumulator("a/all_curves").Reload()
    assert events.Tags()["images"] == ["all curves/Q"]
    record = events.PluginTagToContent("hparams")[metadata.EXPERIMENT_TAG]
    experiment = metadata.parse_experiment_plugin_data(record)
    assert {column.name for column in experiment.hparam_infos} == {"trainer", "teacher.gain"}
    (metric,) = experiment.metric_infos
    job = EventAccumulator(str(next(Path("a").glob("*/simulation")))).Reload()
    assert metric.name.tag in job.Tags()["scalars"]


@pytest.mark.slow
def test_a_stored_curve_knows_its_setting_and_only_plot_typesets_its_label(cli, no_figures):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/own.yaml").write_text(
        "curves:\n- {label: '$x$', overrides: [trainer=ridge, trainer.penalty=2]}\n- label: b\n"
    )
    cli("run --config-dir conf experiment=own n=10 runs=2 alphas=0.2..20/5/log out=a")
    stored = load("a")
    curve = stored[stored.labels.index("$x$")]
    assert repr(curve).startswith("<Curve of Ridge(penalty=2), Tanh")
    (saved,) = figures.figure_of([("$x$", curve)], FigureSpec()).axes
    assert saved.get_xscale() == "log"
    for ax, is_typeset in (saved, False), (plot(stored, ax=Figure().add_subplot()), True):
        assert any(is_math_text(text.get_text()) for text in ax.get_legend().texts) == is_typeset

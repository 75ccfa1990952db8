"""A table on the command line: its files, and everything that a run has."""

import io
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments import load, plot
from experiments.config import table_files
from experiments.config.build import build
from experiments.config.compose import request_for
from experiments.config.data import take_table
from experiments.config.launch import for_hydra
from experiments.errors import UsageError
from experiments.request import Command
from perceptron_torch import Readout, data_curve
from perceptron_torch.trainers import Ridge

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "area": RNG.normal(90, 20, 60).round(1),
        "town": RNG.choice(["Köln", "None", "Ulm"], 60),
        "price": RNG.normal(300, 50, 60).round(2),
    }
)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
RUN = "run data.path=a.csv data.label=price trainer=ridge data.sizes=[20,40] runs=4"


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(CLEAN, "utf-8")


@pytest.fixture(scope="module")
def read():
    settings = request_for([], Command("run", [])).settings

    def call(content, name="b.csv", **keys):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        data = settings["data"] | {"path": name, "label": "price"} | keys
        return take_table(settings | {"data": data}, [])[0]

    return call


def with_cell(row, column, text):
    """`row` as a spreadsheet counts it."""
    lines = [line.split(",") for line in CLEAN.splitlines()]
    lines[row - 1][column] = text
    return "\n".join(map(",".join, lines))


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


SAME = {
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "windows": (CLEAN.replace("\n", "\r\n"), {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {"name": "b.TSV"}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n\n") + ",,\n", {}),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"), {}),
    "but not in the header": (CLEAN.replace("\n", ",\n").replace("price,", "price"), {}),
    "title": ("Houses, price\n\n" + CLEAN, {}),
    "padded title": ("price,,\n" + CLEAN, {}),
    "letter case": (CLEAN.replace("price", "PRICE"), {}),
    "row numbers": (FRAME.set_axis(RNG.permutation(60)).to_csv(), {}),
    "dropped names": (FRAME.assign(id=[f"h{i}" for i in range(60)]).to_csv(), {"drop": "ID"}),
    "arrays": (npz(**{k: np.array(v.tolist()) for k, v in FRAME.items()}), {"name": "b.npz"}),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(read, form):
    table = read(SAME[form][0], standardize=False, **SAME[form][1])
    np.testing.assert_allclose(table.features, pd.get_dummies(FRAME[["area", "town"]], dtype=float))
    np.testing.assert_allclose(table.targets[:, 0], FRAME.price)


REFUSED = [
    (with_cell(5, 0, ""), {}, "column 'area' has no value in row 5"),
    (
        "Title\n" + with_cell(5, 1, "NA").replace("\n", "\n\n", 1),
        {},
        "'town' has no value in row 7",
    ),
    (
        FRAME.assign(area=FRAME.area.mask(FRAME.index.isin([3, 8, 20]))).to_csv(index=False),
        {},
        "'area' has no value in row 5, nor in 10, 22:",
    ),
    (
        FRAME.assign(day=[f"{1 + i % 28:02}.01.2024" for i in range(60)]).to_csv(index=False),
        {},
        "'day' holds dates, as '01.01.2024' in row 2",
    ),
    (with_cell(9, 2, "?"), {}, "label 'price' has no value in row 9"),
    (with_cell(5, 0, "big"), {}, "'big' in row 5 is text: .*data.drop"),
    (with_cell(5, 2, "sold"), {}, "label 'price' holds numbers, but 'sold' in row 5"),
    (with_cell(5, 0, '"1,234.5"'), {}, "'1,234.5' in row 5"),
    (CLEAN.replace(",", ";").replace(".", ","), {}, "set data.decimal=, if"),
    (CLEAN.replace(".", ","), {}, "more values in row 2 than names"),
    (with_cell(5, 2, "1,2"), {}, "more values in row 5 than names"),
    (with_cell(5, 2, "1,2,3"), {}, "more values in row 5 than names"),
    (with_cell(5, 1, '"Ulm'), {}, "quote that is never closed"),
    (with_cell(5, 1, "ULM"), {}, "'ULM' in row 5 .* letter case"),
    (FRAME.assign(id=[f"h{i}" for i in range(60)]).to_csv(), {}, "'id' .* names rows"),
    (CLEAN.replace("area", "price"), {}, "several columns named 'price'"),
    (CLEAN, {"label": "cost"}, "data.label=cost .* 'area', 'town', 'price'"),
    (CLEAN, {"label": None}, "data.label is not set"),
    (CLEAN, {"drop": ["x"]}, "data.drop=x"),
    (CLEAN, {"drop": ["area", "town"]}, "use some rows and columns"),
    (CLEAN, {"sizes": [60]}, "data.sizes=60"),
    (CLEAN, {"task": "both"}, "data.task="),
    (CLEAN.encode("cp1252"), {}, "not UTF-8"),
    ("", {}, "no header"),
    ("area,price\n", {}, "no rows"),
    (CLEAN, {"name": "b.pkl"}, "save it as .csv"),
    (CLEAN, {"name": "b.npz"}, "damaged"),
    (npz(x=np.array([{}] * 60), price=FRAME.price), {"name": "b.npz"}, "never loaded"),
    (npz(x=np.ones(59), price=FRAME.price), {"name": "b.npz"}, "'x' of shape"),
]


@pytest.mark.parametrize(("content", "keys", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_an_unclear_file_is_refused_with_its_cause(read, content, keys, message):
    with pytest.raises(UsageError, match=message):
        read(content, **keys)


def test_a_file_beyond_the_limit_is_refused_before_it_is_loaded(read, monkeypatch):
    header, buffer = io.BytesIO(), io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    np.lib.format.write_array_header_1_0(header, shape)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("x.npy", "price.npy"):
            archive.writestr(name, header.getvalue())
    with pytest.raises(UsageError, match="the limit is 200,000,000"):
        read(buffer.getvalue(), "b.npz")
    monkeypatch.delattr(pd, "read_csv")
    monkeypatch.setattr("perceptron_torch.problems.table.common.MOST_NUMBERS", 100)
    with pytest.raises(UsageError, match="60 × 2 values"):
        read(CLEAN, "long.csv")
    monkeypatch.setattr(table_files, "MOST_BYTES", 100)
    with pytest.raises(UsageError, match="GB"):
        read(CLEAN)


def test_a_run_speaks_of_examples_and_equals_the_library(cli, read_csv, no_figures):
    out = cli(RUN, "save_weights=true", "out=a").out
    assert re.search(r"examples +test_error +theory +margin +verdict +Gaussian .*\n20 ", out)
    assert "price in a.csv" in out
    assert "'town' (one-hot, 3 values)" in out
    expected = data_curve(FRAME[["area", "town"]], FRAME.price, Ridge(), sizes=[20, 40], runs=4)
    for row, own in zip(read_csv("a/results.csv"), expected.rows(), strict=True):
        for key in ("examples", "mean", "theory"):
            assert float(row[key]) == pytest.approx(own[key])
    for name in ("simulation", "theory", "reference_Gaussian_prediction"):
        events = EventAccumulator(f"a/{name}").Reload()
        assert [e.step for e in events.Scalars("curves (step = examples)/test_error")] == [20, 40]
    stored = load("a")
    assert isinstance(stored.student(stored[0].alphas[0]), Readout)
    ax = plot(stored, ax=Figure().add_subplot())
    assert "examples" in ax.get_xlabel()
    assert not any("∞" in text.get_text() for text in ax.get_legend().get_texts())
    assert any(
        np.allclose(line.get_xdata()[:2], [20, 40]) and line.get_ls() == "-" for line in ax.lines
    )


def test_a_file_counts_by_its_contents_and_a_run_resumes(cli, no_figures):
    cli(RUN, "memory_gb=0.0002", "out=a")
    whole, chunks = load("a")[0].values("test_error"), sorted(Path("a/chunks").iterdir())
    assert len(chunks) > 1
    chunks[-1].unlink()
    shutil.move("a.csv", "Häuser (neu).csv")
    cli(RUN, "data.path=Häuser (neu).csv", "data.label=Price", "out=a")
    np.testing.assert_allclose(load("a")[0].values("test_error"), whole)
    Path("a.csv").write_text(with_cell(2, 0, "1"), "utf-8")
    assert "data.contents: " in cli(RUN, "out=a", fails=True).err


def test_a_run_without_a_table_stores_no_data_keys():
    assert "data" not in build(request_for([], Command("run", [])))[0].settings


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.path=a.csv data.label=price n=100", "n does not apply"),
        ("data.path=a.csv data.label=price teacher.gain=2", "teacher does not apply"),
        ("data.path=a.csv data.label=price alphas=2", "data.sizes gives"),
        ("data.path=a.csv data.label=price dtype=float32", "use float64"),
        ("data.path=a.csv data.label=price data.decimal=,", "'area' holds numbers"),
        ("data.path=b.csv", "not a file"),
        ("data.label=price", "add data.path"),
    ],
)
def test_keys_that_do_not_fit_a_table_are_refused(overrides, message):
    with pytest.raises(UsageError, match=message):
        build(request_for(for_hydra(overrides.split()), Command("run", [])))


def test_the_theory_alone(cli, read_csv, no_figures):
    cli(RUN.replace("run ", "theory "), "out=a")
    found = {(row["examples"], row["curve"]) for row in read_csv("a/theory.csv")}
    assert found == {(P, c) for P in ("20", "40") for c in ("theory", "Gaussian prediction")}


@pytest.mark.slow
def test_a_sweep_over_files_and_its_report_keep_a_users_text(cli, read_csv, no_figures):
    Path("b.csv").write_text(CLEAN.replace("town", "<b>$x$"), "utf-8")
    cli(RUN, "-m", "data.path=a.csv,b.csv", "trainer=ridge,pseudoinverse", "out=a")
    assert "trainer=Ridge, data.path=b.csv" in load("a").labels
    page = Path("a/report.html").read_text("utf-8")
    assert "&lt;b&gt;$x$" in page
    assert "<b>$x$" not in page
    assert "α" not in page
    assert {row["examples"] for row in read_csv("a/differences.csv")} == {"20", "40"}


@pytest.mark.slow
def test_a_report_on_single_sizes_seeds_classes_and_a_teacher(cli, read_csv):
    cli(RUN, "-m", "data.sizes=20,40", "seed=0,1", "out=all/a")
    assert "examples" in plot(load("all/a"), ax=Figure().add_subplot()).get_xlabel()
    out = cli(RUN, "data.label=town", "out=all/b").out
    assert "test_misclassified" in out
    assert "3 classes, one-hot: 'Köln', 'None', 'Ulm'" in out
    cli("run n=10 runs=3 alphas=2 out=all/c")
    cli("report all out=r")
    assert len({row["curve"] for row in read_csv("r/results.csv")}) == 6


def test_points_that_may_separate_thousands_are_refused(cli):
    rows = [f"{k % 7};{770 + 50 * k:,}".replace(",", ".") for k in range(30)]
    Path("de.csv").write_text("\n".join(["rooms;price", *rows]))
    assert "separate thousands" in cli("run data.path=de.csv data.label=price", fails=True).err

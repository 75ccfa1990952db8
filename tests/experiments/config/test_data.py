"""A table on the command line: its files, and everything that a run has."""

import gzip
import io
import pickle
import re
import shutil
from pathlib import Path

import hypothesis
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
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


def workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO(), "openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2)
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
    "German": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "any ending": (CLEAN, {"name": "b.data"}),
    "compressed": (gzip.compress(CLEAN.encode()), {"name": "b.csv.gz"}),
    "only spaces": (CLEAN.replace(",", "  "), {}),
    "colons": (CLEAN.replace(",", ":"), {"separator": ":"}),
    "Windows-1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "R": (FRAME.to_csv(sep="\t", index_label=False), {}),
    "line break": (CLEAN.replace("area", '"floor\narea"'), {}),
    "footnote": (CLEAN + "\nSource: own survey\n", {}),
    "totals": (CLEAN + f"{FRAME.area.sum()},Total,{FRAME.price.sum()}\n", {}),
    "long footnote": (CLEAN + "Source: ONS, 2024\n", {}),
    "total and average": (CLEAN + "Total,,5\nAverage,,3\n", {}),
    "NumPy's header": ("# " + CLEAN.replace(",", " "), {}),
    "spaced gap": (CLEAN + "90 , Ulm , NA \n", {}),
    "parquet's index": (FRAME.set_index("area").to_parquet(), {"name": "b.parquet"}),
    "no label": (CLEAN + "90,Ulm,?\n80,Rom,sold\n", {"missing_values": "sold"}),
    "index twice": (FRAME.reset_index(names="Unnamed: 0").to_csv(), {}),
    "names, dates": (FRAME.assign(id=[f"h{i}" for i in range(60)], on="1.2.2024").to_csv(), {}),
    "no header": (FRAME.to_csv(index=False, header=False), {"header": 0, "label": "3"}),
    "sheet": (workbook(about=FRAME[["town"]], houses=FRAME), {"name": "b.xlsx"}),
    "named sheet": (workbook(old=FRAME[:9], new=FRAME), {"name": "b.xlsx", "sheet": "NEW"}),
    "parquet": (FRAME.to_parquet(), {"name": "b.parquet"}),
    "arrays": (npz(**{k: np.array(v.tolist()) for k, v in FRAME.items()}), {"name": "b.npz"}),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(read, form):
    table = read(SAME[form][0], standardize=False, **SAME[form][1])
    np.testing.assert_allclose(table.features, pd.get_dummies(FRAME[["area", "town"]], dtype=float))
    np.testing.assert_allclose(table.targets[:, 0], FRAME.price)


REFUSED = [
    (with_cell(5, 0, "big"), {}, "also 'big' in row 5: .*data.missing_values.*data.drop"),
    ("Title\n" + with_cell(5, 0, "big").replace("\n", "\n\n", 1), {}, "'big' in row 7"),
    (with_cell(5, 2, "sold"), {}, "label 'price' holds numbers, but also 'sold' in row 5"),
    (with_cell(5, 0, '"1,5"'), {}, "'1,5' in row 5"),
    (CLEAN.replace(".", ","), {}, "outruns the header"),
    (with_cell(5, 2, "1,2"), {}, "more values in row 5 than names"),
    (with_cell(5, 2, "1,2,3"), {}, "4 fields in line 5"),
    (with_cell(5, 1, '"Ulm'), {}, "its quotes close"),
    (FRAME.to_csv(index=False, header=False), {"label": "Ulm"}, "data.header=0"),
    (CLEAN.replace(",", " ").replace("area", "floor area"), {}, "fewer values in row 2"),
    (with_cell(5, 1, '"big').replace("Ulm", 'Ulm"', 9), {}, "stray quote in row 5"),
    ("x;price\n" + "".join(f"{k};{k}.{k}0\n" for k in range(10, 70)), {}, "10.100 in column"),
    (CLEAN + CLEAN, {}, "occurs again"),
    (CLEAN.replace(",", ":"), {}, "data.separator"),
    (CLEAN, {"separator": "semicolon"}, "one character"),
    (CLEAN, {"decimal": ",", "thousands": ","}, "not for both"),
    (workbook(old=FRAME, new=FRAME), {"name": "b.xlsx"}, "old, new in data.sheet"),
    (CLEAN.replace("area", "price"), {}, "several columns named 'price'"),
    (CLEAN, {"label": "cost"}, "data.label=cost .* 'area', 'town', 'price'"),
    (CLEAN, {"label": None}, "data.label is not set"),
    (CLEAN, {"drop": ["x"]}, "data.drop=x"),
    (CLEAN, {"drop": ["area", "town"]}, "no column left"),
    (CLEAN, {"sizes": [60]}, "data.sizes=60"),
    (CLEAN, {"task": "both"}, "data.task="),
    (CLEAN.encode("cp1252"), {}, "data.encoding=cp1252"),
    ("", {}, "no header"),
    ("area,price\n", {}, "no rows"),
    (pickle.dumps(FRAME), {"name": "b.pkl"}, "save it as .csv"),
    (CLEAN, {"name": "b.npz"}, "that it is whole"),
    (npz(x=np.array([{}] * 60), price=FRAME.price), {"name": "b.npz"}, "allow_pickle=False"),
    (npz(x=np.ones(59), price=FRAME.price), {"name": "b.npz"}, "'x' of shape"),
]


@pytest.mark.parametrize(("content", "keys", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_an_unclear_file_is_refused_with_its_cause(read, content, keys, message):
    with pytest.raises(UsageError, match=message):
        read(content, **keys)


def test_a_file_beyond_the_limit_is_refused_before_it_is_loaded(read, monkeypatch):
    for shape in (5_000_001, 1), (4, 100_002):
        with pytest.raises(UsageError, match="the limit is 200,000,000"):
            read(npz(x=np.zeros(shape, "i1"), price=np.zeros(shape[0], "i1")), "b.npz")
    monkeypatch.delattr(pd, "read_csv")
    monkeypatch.setattr("perceptron_torch.problems.table.common.MOST_NUMBERS", 100)
    with pytest.raises(UsageError, match="60 × 2 values"):
        read(CLEAN, "long.csv")
    monkeypatch.setattr(table_files, "MOST_BYTES", 100)
    with pytest.raises(UsageError, match="GB"):
        read(CLEAN)
    monkeypatch.setattr(table_files, "MOST_BYTES", 1000)
    with pytest.raises(UsageError, match="GB"):
        read(gzip.compress(b"0,0\n" * 1000), "b.gz")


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
    np.testing.assert_allclose(stored.model(40).predict(FRAME), expected.model(40).predict(FRAME))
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
    lines = "theory", "Gaussian prediction", "best constant"
    assert found == {(P, c) for P in ("20", "40") for c in lines}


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


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize(
    ("mark", "keys"), [(".", ["thousands=."]), (",", ["thousands=,"]), ("\u2009", []), ("'", [])]
)
def test_separated_thousands_are_read_at_once_or_by_the_key_that_is_named(separator, mark, keys):
    def prices(*typed):
        line = ["data.path=de.csv", "data.label=price", *(f"data.{key}" for key in typed)]
        _, job = build(request_for(for_hydra(line), Command("run", [])))
        return job.method.problem.targets[:, 0].tolist()

    rows = [f"{k % 7}{separator}" + f"{771 + 50 * k:,}".replace(",", mark) for k in range(30)]
    Path("de.csv").write_text("\n".join([f"rooms{separator}price", *rows]), "utf-8")
    for key in keys:
        with pytest.raises(UsageError, match=re.escape(f"data.{key}")):
            prices()
    assert prices(*keys) == [771 + 50 * k for k in range(30)]


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "npz"])
def test_words_for_a_gap_hold_in_any_file_and_for_its_model(cli, no_figures, kind):
    coded = FRAME.assign(area=FRAME.area.astype(int).where(FRAME.index % 9 > 0, -999))
    coded.loc[coded.town == "Ulm", "town"] = "?"
    arrays = {name: np.array(column.tolist()) for name, column in coded.items()}
    files = {"csv": coded.to_csv(index=False).encode(), "parquet": coded.to_parquet()}
    files |= {"xlsx": workbook(one=coded), "npz": npz(**arrays)}
    Path(f"b.{kind}").write_bytes(files[kind])
    cli(RUN, f"data.path=b.{kind}", "data.missing_values=[-999]", "out=a")
    clean = coded.mask(coded.isin([-999, "?"]))
    expected = data_curve(clean[["area", "town"]], clean.price, Ridge(), sizes=40).model(40)
    np.testing.assert_allclose(load("a").model(40).predict(coded), expected.predict(clean))


@hypothesis.settings(max_examples=300)
@hypothesis.given(st.text("0125.,eE+- '", max_size=6), st.sampled_from([None, ".", ","]))
@hypothesis.example("E25", None)
def test_any_cell_becomes_a_number_or_stays_as_it_is(cell, decimal):
    (found,) = table_files.with_numbers(pd.Series([cell], dtype=object), decimal)
    assert found == cell or isinstance(found, float)


def test_every_digit_is_read(read):
    assert read(with_cell(2, 0, "0.00000000000000001234")).features[0, 0] == 1.234e-17


def test_a_column_of_categories_keeps_its_numbers_and_a_value_spelt_like_a_gap(read):
    frame = FRAME.assign(area=["NA", "EU", "01"] * 20, town=[10, 20] * 30)
    table = read(frame.to_csv(index=False), categories=["area", "town"])
    assert table.encoding["categories"] == [["01", "EU", "NA"], ["10", "20"]]


def test_a_column_of_groups_is_no_feature(read):
    table = read(CLEAN, groups="Town")
    assert (table.n, np.bincount(table.groups).tolist()) == (
        1,
        FRAME.groupby("town").size().tolist(),
    )


@pytest.mark.slow
def test_a_long_file_is_typed_as_a_whole_and_a_wide_one_is_read(read):
    long = pd.DataFrame(RNG.integers(0, 9, (9000, 100))).add_prefix("c")
    long = long.assign(member=["TRUE", "FALSE"] * 4499 + ["TRUE", "?!"], price=RNG.random(9000))
    assert read(long.to_csv(index=False)).n == 103
    wide = pd.DataFrame(RNG.random((30, 8000))).add_prefix("c").assign(price=RNG.random(30))
    assert read(wide.to_csv(index=False)).n == 8000

"""Names and numbers in the text formats, read back by other readers."""

import csv
import io
import json
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from cubetools.escapes import csv_cell, printable_json
from cubetools.formats.export import csv as csv_writer
from tests.support.cube_writer import TIME, MetricSpec, Node, write_cube
from tests.support.planted_runs import AWKWARD_NAMES

NAME = "step\x1b[31m\x07\r\x7f\x9b\u202e\uffffend"
SPELLED = r"step\x1b[31m\x07\r\x7f\x9b\u202e\uffffend"
RAW = re.compile("[\x00-\x08\x0b-\x1f\x80-\x9f\u202e\uffff]")


@pytest.fixture
def profile(tmp_path):
    metrics = (TIME, MetricSpec("odd\x1bmetric"))
    return write_cube(tmp_path / "run", Node("main", 1.0, 1, [Node(NAME, 2.0)]), metrics=metrics)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["csv"], f",{SPELLED},"),
        (["csv", "--by-location"], f",{SPELLED},"),
        (["graphml"], f">{SPELLED}<"),
        (["dot"], SPELLED.replace("\\", "\\\\")),
        (["speedscope"], r"step\u001b[31m"),
    ],
)
def test_no_export_holds_a_control_character(run, profile, options, expected):
    text = run("export", profile, "-o", "-", "--format", *options).stdout_bytes.decode()
    assert expected in text and not RAW.search(text)


@pytest.mark.parametrize("format", ["csv", "json"])
def test_no_result_holds_a_control_character(run, profile, format):
    text = run("tree", profile, "--format", format).stdout_bytes.decode()
    assert "step" in text and not RAW.search(text)


def test_each_reader_gets_the_name(profile, tmp_path):
    def exported(ending):
        return cubetools.export(profile, tmp_path / f"out.{ending}")

    assert SPELLED in dict(nx.read_graphml(exported("graphml")).nodes(data="name")).values()
    assert NAME in set(pd.read_parquet(exported("parquet")).name)
    frames = json.loads(exported("speedscope.json").read_bytes())["shared"]["frames"]
    assert NAME in [frame["name"] for frame in frames]
    assert NAME in [node["name"] for node in cubetools.tree(profile).to_dict()["nodes"]]


@given(st.text(',"\n\t =+-@aé\\'))
def test_a_cell_reads_back_and_is_no_formula(text):
    (row,) = csv.reader(io.StringIO(f"{csv_cell(text)},end\n"))
    assert row == ["'" * text.startswith(tuple("=+-@\t")) + text, "end"]


@given(st.text('\\"u\x9b\x1b\u2028é'))
def test_escaped_json_means_the_same(text):
    assert json.loads(printable_json(json.dumps(text, ensure_ascii=False))) == text


@pytest.mark.parametrize("by_location", [False, True])
def test_csv_holds_what_parquet_holds_to_the_last_bit(tmp_path, monkeypatch, by_location):
    monkeypatch.setattr(csv_writer, "_BYTES_AT_ONCE", 500)
    monkeypatch.setattr(csv_writer, "_ROWS_AT_ONCE", 3)
    random = np.random.default_rng(1)
    names = [*AWKWARD_NAMES, "null", "a,b", "two\nlines"]
    children = [Node(name, list(10 ** random.uniform(-9, 3, 6))) for name in names]
    run = write_cube(tmp_path / "run", Node("main", 1.0, 1, children), ranks=2, threads=3)
    text, binary = (
        cubetools.export(run, tmp_path / name, by_location=by_location)
        for name in ("out.csv", "out.parquet")
    )
    expected = pd.read_parquet(binary)
    expected["name"] = expected.name.str.replace(r"^=", "'=", regex=True)
    found = pd.read_csv(text, dtype=object, keep_default_na=False)
    assert list(found) == list(expected)
    for key, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_array_equal([float(each or "nan") for each in found[key]], values)
        else:
            assert found[key].tolist() == list(map(str, values))
    assert pd.read_csv(text).iloc[:, -1].dtype == float


def test_a_profile_of_zeros_gives_just_the_heading(tmp_path):
    run = write_cube(tmp_path / "run", Node("main", 0.0, 0))
    file = cubetools.export(run, tmp_path / "out.csv", by_location=True)
    assert file.read_text() == "id,name,kind,rank,thread,metric,exclusive\n"
    assert pd.read_parquet(cubetools.export(run, tmp_path / "o.parquet", by_location=True)).empty

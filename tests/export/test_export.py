"""Each format, opened by its usual reader."""

import json
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pytest
from pytest import approx

import cubetools
from tests.support.cube_writer import MAX_TIME, TIME, MetricSpec, Node, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import AWKWARD_NAMES, awkward, chain, task_run

ENDINGS = (".csv", ".parquet", ".graphml", ".dot", ".speedscope.json")
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.fixture
def export(tmp_path, run):
    def exported(root, ending, *options, **how):
        profile = write_cube(tmp_path / "run", root, **how) if isinstance(root, Node) else root
        outcome = run("export", profile, "-o", tmp_path / f"out{ending}", *options)
        assert outcome.exit_code == 0, outcome.stderr
        return tmp_path / f"out{ending}"

    return exported


def read_table(path):
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


def self_times(path):
    """Replays a speedscope file under the rules of its schema and its importer."""
    document = json.loads(path.read_text(encoding="utf-8"))
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    frames, (flame,) = document["shared"]["frames"], document["profiles"]
    types = {"name": str, "file": str, "line": int}
    assert all(isinstance(value, types[key]) for each in frames for key, value in each.items())
    assert flame.keys() == {"type", "name", "unit", "startValue", "endValue", "events"}
    assert flame["type"] == "evented" and flame["unit"] in ("seconds", "bytes", "none")
    times, stack, now = Counter(), [], flame["startValue"]
    for event in flame["events"]:
        assert now <= event["at"] <= flame["endValue"] and event["type"] in ("O", "C")
        if stack:
            times[frames[stack[-1]]["name"]] += event["at"] - now
        now = event["at"]
        if event["type"] == "O":
            stack.append(event["frame"])
        else:
            assert stack.pop() == event["frame"]
    assert not stack
    return times


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_a_table_has_a_row_for_each_call_path(export, ending):
    table = read_table(export(task_run(8, 4, 2, threads=2), ending, threads=2))
    assert table.time_exclusive[table.counted].sum() == 14
    creation = table.set_index("path").loc["!$omp task @q.c:10 / !$omp create task @q.c:10"]
    assert (creation.time_inclusive, creation.visits_exclusive) == (4, 198)
    assert (creation.category, creation.file, creation.line) == ("creation", "q.c", 10)
    assert table.kind[table.parent.isna()].tolist() == ["region", "task"]
    assert set(table.parent.dropna()) <= set(table.id)


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_values_by_location(export, ending):
    root = Node("main", [1.0, 0.0, 3.0, 0.0], 1, [Node("f", [0.0, 0.0, 5.0, 6.0])])
    table = read_table(export(root, ending, "--by-location", ranks=2, threads=2))
    times = table[table.metric == "time"][["name", "rank", "thread", "exclusive"]]
    assert sorted(times.to_numpy().tolist()) == [
        ["f", 1, 0, 5],
        ["f", 1, 1, 6],
        ["main", 0, 0, 1],
        ["main", 1, 0, 3],
    ]
    assert table[table.metric == "visits"].exclusive.tolist() == [1] * 8


def test_graphml_leads_from_the_stub_to_its_task_tree(export):
    graph = nx.read_graphml(export(task_run(8, 4, 2), ".graphml"))
    ((stub, task),) = [(a, b) for a, b, kind in graph.edges(data="kind") if kind == "runs"]
    assert [graph.nodes[each]["kind"] for each in (stub, task)] == ["stub", "task"]
    assert graph.nodes[task]["time_inclusive"] == 14 and graph.nodes[stub]["counted"] is False
    assert nx.is_arborescence(graph) and len(graph) == 8


def test_the_flame_graph_counts_task_time_once(export):
    assert +self_times(export(task_run(8, 4, 2), ".speedscope.json")) == {
        "!$omp task @q.c:10": 8,
        "!$omp create task @q.c:10": 4,
        "!$omp taskwait @q.c:14": 2,
    }


@pytest.mark.parametrize("name", ["v4-bare", "v8-ompt-untied", "v8-clustered", "v8-thread-sum"])
def test_recorded_layouts_in_every_format(export, name):
    run = FIXTURES / "layouts" / f"scorep-{name}"
    files = {ending: export(run, ending) for ending in ENDINGS}
    total = cubetools.load(run).total_time_s
    assert self_times(files[".speedscope.json"]).total() == approx(total, rel=0.01)
    assert len(nx.read_graphml(files[".graphml"])) == len(read_table(files[".parquet"]))


def test_names_stay_text(export):
    root = awkward()
    root.children.append(Node("two\nlines", 1.0))
    names = {*AWKWARD_NAMES, "two\nlines", root.name}
    assert set(read_table(export(root, ".parquet")).name) == names
    graph = nx.read_graphml(export(root, ".graphml"))
    assert {name for _, name in graph.nodes(data="name")} == names
    assert set(self_times(export(root, ".speedscope.json"))) == names
    guarded = {f"'{name}" if name.startswith("=") else name for name in names}
    assert set(read_table(export(root, ".csv")).name) == guarded


@needs_graphviz
def test_graphviz_draws_the_names_as_they_are(export):
    root = awkward()
    root.children.append(Node("x" * 20_000 + "\\"))
    drawn = subprocess.run(["dot", "-Tsvg", export(root, ".dot")], capture_output=True, check=True)
    texts = {each.text for each in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")}
    assert texts >= {*AWKWARD_NAMES, root.children[-1].name, "9.00 s, 20 %"}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_tree_5000_deep_stays_small(export, ending):
    assert 10_000 < export(chain(5000), ending).stat().st_size < 3_000_000


def test_small_subtrees_can_be_left_out(export):
    root = Node("main", 1.0, 1, [Node("big", 97.0), Node("small", 1.0, 1, [Node("tiny", 1.0)])])
    assert read_table(export(root, ".csv", "--min-share", "5%")).name.tolist() == ["main", "big"]
    flame = export(root, ".speedscope.json", "--min-share", 0.05)
    assert self_times(flame) == {"main": 3, "big": 97}


def test_a_metric_that_cannot_be_read_is_named(run, tmp_path):
    formula = MetricSpec("ratio", storage="POSTDERIVED")
    profile = write_cube(tmp_path / "run", Node("main", 1.0), metrics=(TIME, formula))
    outcome = run("export", profile, "-o", tmp_path / "out.csv")
    assert outcome.exit_code == 0 and "ratio is left out" in outcome.stderr


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.xlsx", [], ".parquet"),
        ("out.dot", ["--by-location"], "only .csv"),
        ("out.csv", ["--metric", "tme"], "Did you mean time"),
        ("out.csv", ["--min-share", "5"], "fraction"),
        ("out.speedscope.json", ["--metric", "max_time"], "does not add up"),
        ("missing/out.csv", [], "Cannot write"),
    ],
)
def test_a_refusal_leaves_no_file(run, tmp_path, name, options, cause):
    profile = write_cube(tmp_path / "run", Node("main", 1.0), metrics=(TIME, MAX_TIME))
    outcome = run("export", profile, "-o", tmp_path / name, *options)
    assert outcome.exit_code == 2 and cause in outcome.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["run"]


def test_the_input_is_never_overwritten(tmp_path):
    profile = write_cube(tmp_path / "run.cubex", Node("main", 1.0))
    (tmp_path / "link.csv").symlink_to(profile)
    with pytest.raises(cubetools.OutputError, match="is an input"):
        cubetools.export(profile, tmp_path / "link.csv")

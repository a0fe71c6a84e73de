import csv
import io

import pytest
from hypothesis import given

import cubetools
from tests.profiles.test_values import WIDTH, forests
from tests.support.cube_writer import Node, depth_first, omp, task_holder, write_cube
from tests.support.paths import FIXTURES

PROFILES = sorted(FIXTURES.glob("layouts/*/profile.cubex"))


@pytest.fixture
def solver(tmp_path):
    """Two ranks of two threads, 401 s in all."""
    wait = Node("MPI_Wait", [30, 30, 0, 0], 5, paradigm="mpi")
    inner = Node("sweep", 10, 2, [Node("kernel", [20, 20, 50, 50], 8)])
    steps = [Node("tiny", 0.25), Node("sweep", 10, 1, [inner]), wait, Node("kernel", 25, 1)]
    return write_cube(tmp_path, Node("main", 5, 1, steps), ranks=2, threads=2)


def shown(text):
    rows = text.split("\n---")[1].splitlines()[1:]
    return [row.split("  ")[0].replace("· ", ".") for row in rows if "  " in row]


def test_json_is_complete(solver, run_json):
    found = run_json("tree", solver)
    assert (found["cnodes"], found["locations"], found["total_time_s"]) == (7, 4, 401)
    assert (found["total_visits"], found["wall_time_s"], found["warnings"]) == (76, 100.25, [])
    keys = ("id", "parent", "name", "kind", "inclusive", "exclusive")
    assert [tuple(node[key] for key in keys) for node in found["nodes"]] == [
        (0, None, "main", "region", 401, 20),
        (1, 0, "tiny", "region", 1, 1),
        (2, 0, "sweep", "region", 220, 40),
        (3, 2, "sweep", "region", 180, 40),
        (4, 3, "kernel", "region", 140, 140),
        (5, 0, "MPI_Wait", "region", 60, 60),
        (6, 0, "kernel", "region", 100, 100),
    ]


def test_first_screen_answers_and_folds(solver, run):
    text = run("tree", solver).stdout
    assert text.startswith("main on 2 ranks × 2 threads: 100 s wall time")
    assert "kernel has the most exclusive time: 240 s of 401 s (60 %)" in text
    assert "work 85 %, MPI 15 %" in " ".join(text.split())
    assert shown(text) == ["main", ".sweep", "..sweep", "...kernel", ".kernel", ".MPI_Wait"]
    assert "1 of 7 call paths folded" in text
    assert ".tiny" in shown(run("tree", solver, "--threshold", "0").stdout)


def test_exclusive_keeps_the_way_to_what_is_heavy_itself(solver, run):
    text = run("tree", solver, "--exclusive", "--threshold", "30%").stdout
    assert shown(text) == ["main", ".sweep", "..sweep", "...kernel"]


def test_flat_counts_a_recursion_once(solver, run):
    rows = csv.DictReader(io.StringIO(run("tree", solver, "--flat", "--format", "csv").stdout))
    found = [(row["name"], float(row["inclusive"]), float(row["exclusive"])) for row in rows]
    assert found[:3] == [("kernel", 240, 240), ("sweep", 220, 80), ("MPI_Wait", 60, 60)]
    assert shown(run("tree", solver, "--flat", "--inclusive").stdout)[0] == "main"


def test_hot_path(solver, run):
    assert cubetools.tree(solver).hot_path == ["main", "sweep", "sweep", "kernel"]
    assert len(shown(run("tree", solver, "--hot-path").stdout)) == 4


@pytest.mark.parametrize(
    ("root", "nodes", "total"),
    [
        ("sweep", [(2, None), (3, 2), (4, 3)], 220),
        ("kernel", [(4, None), (6, None)], 240),
        ("5", [(5, None)], 60),
    ],
)
def test_subtree(solver, run_json, root, nodes, total):
    found = run_json("tree", solver, "--root", root)
    assert [(node["id"], node["parent"]) for node in found["nodes"]] == nodes
    assert found["total"] == sum(region["exclusive"] for region in found["regions"]) == total


@pytest.mark.parametrize(
    ("choice", "kernel"),
    [({"ranks": 1}, 100), ({"threads": "0"}, 70), ({"ranks": [0], "threads": "0-1"}, 40)],
)
def test_chosen_locations(solver, choice, kernel):
    assert cubetools.tree(solver, **choice).nodes.exclusive[4] == kernel


def test_spread(solver):
    result = cubetools.tree(solver, spread=True)
    row = result.nodes.iloc[4]
    assert [row[key] for key in ("min", "mean", "max", "max_rank")] == [20, 35, 50, 1]
    assert result.findings[1].headline.startswith(
        "kernel has the most uneven work: up to 50.0 s on rank 1"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--metric vists", "Did you mean visits?"),
        ("--root swep", "Did you mean sweep?"),
        ("--ranks 2", "from 0 to 1"),
        ("--threads x", "like 0,4-7"),
        ("--threshold 5", "from 0 to 1"),
        ("--iterations", "no clustered iterations"),
        ("--flat --hot-path", "no call paths"),
    ],
)
def test_wrong_options_say_what_to_do(solver, run, words, message):
    outcome = run("tree", solver, *words.split())
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_stubs_are_marked_and_tasks_count_once(tmp_path, run):
    task = omp("task", "a.c:5", 2.0, 10, [Node("f", 6.0)])
    wait = omp("taskwait", "a.c:9", 1.0, 1, [omp("task", "a.c:5", 8.0, 25)])
    path = write_cube(tmp_path, Node("main", 1.0, 1, [task_holder(task), wait]))
    assert shown(run("tree", path).stdout)[2:] == ["..!$omp task @a.c:5 [stub]", task.name, ".f"]
    result = cubetools.tree(path)
    assert result.nodes.kind.tolist() == ["region", "region", "stub", "task", "region"]
    assert result.hot_path == ["main", wait.name, task.name, task.name, "f"]
    flat = result.regions.set_index("name")
    assert (flat.exclusive.sum(), flat.visits[task.name], flat.inclusive[task.name]) == (10, 10, 8)
    assert cubetools.tree(path, root=task.name).nodes.name.tolist() == [task.name, "f"]


def test_ticks_and_impossible_times_are_not_seconds(run_json):
    ticks = run_json("tree", FIXTURES / "layouts/scorep-v8-thread-tuple", "--spread")
    assert ticks["total_time_s"] is ticks["total"] is None
    assert {node[key] for node in ticks["nodes"] for key in ("inclusive", "exclusive", "max")} == {
        None
    }
    assert ticks["nodes"][0]["inclusive_ticks"] > 1e8
    for metric in ("time", "max_time"):
        untied = run_json("tree", FIXTURES / "layouts/scorep-v8-ompt-untied", "--metric", metric)
        assert max(node["inclusive"] or 0 for node in untied["nodes"]) <= untied["total_time_s"]
        assert untied["warnings"]


@pytest.mark.parametrize("path", PROFILES, ids=lambda path: path.parent.name)
def test_every_layout_fits_one_screen(path, run):
    for options in ([], ["--spread"], ["--flat"], ["--metric", "visits"]):
        lines = run("tree", path, *options).stdout.splitlines()
        assert 5 < len(lines) < 50
        assert max(map(len, lines)) <= 80


def test_names_stay_text_in_every_format(tmp_path):
    names = ["=1+1", "a\r=2", "b|<i>`c`\n", "x" * 10_000]
    main = Node("main", 1.0, 1, [Node(name, 1.0) for name in names])
    result = cubetools.tree(write_cube(tmp_path, main))
    assert [node["name"] for node in result.to_dict()["nodes"]][1:] == names
    rows = csv.DictReader(io.StringIO(result.render("csv"), newline=""))
    assert [row["name"] for row in rows][1:] == ["'=1+1", r"a\r=2", *names[2:]]
    assert "b\\|&lt;i&gt;\\`c\\`" in result.render("markdown")
    assert max(map(len, result.render().split("\n"))) <= 80
    assert "\r" not in result.render()


def test_a_difference_keeps_its_signs_and_has_no_shares(tmp_path):
    result = cubetools.tree(write_cube(tmp_path, Node("main", 5.0, 1, [Node("f", -4.0)])))
    assert result.nodes.exclusive.tolist() == [5, -4]
    assert result.nodes.share.isna().all()
    assert "difference" in result.warnings[0]


def test_a_run_without_time_has_no_shares(tmp_path):
    result = cubetools.tree(write_cube(tmp_path, Node("main", 0.0, 1, [Node("f")])))
    assert "No time was recorded" in result.render()
    assert result.nodes.share.isna().all()


@given(forests())
def test_regions_add_up_and_shown_rows_form_a_tree(tmp_path_factory, roots):
    for at, node in enumerate(depth_first(roots)):
        node.name = f"f{at % 3}"
    result = cubetools.tree(write_cube(tmp_path_factory.mktemp("run"), roots, threads=WIDTH))
    for region in result.regions.itertuples():
        calls = [node for node in depth_first(roots) if node.name == region.name]
        assert region.exclusive == sum(sum(node.time) for node in calls)
        assert region.inclusive == sum(sum(node.time) for node in set(depth_first(calls)))
    table, parent, way = result.table("nodes"), result.profile.tree.parent, [-1]
    for row in table.shown:
        del way[table.levels[row] + 1 :]
        assert parent[row] == way[-1]
        way.append(row)

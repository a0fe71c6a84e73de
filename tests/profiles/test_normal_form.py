import csv

import networkx as nx
import numpy as np
import pytest

import cubetools
from cubetools.profile.calltree import NodeKind
from cubetools.profile.region import Category
from tests.support.cube_writer import Node, omp, task_holder, write_cube
from tests.support.paths import FIXTURES

EXPECTED = [
    row
    for row in csv.DictReader((FIXTURES / "expected-tasks.csv").read_text().splitlines())
    if (FIXTURES / row["run"]).exists()
]
PROFILES = sorted(FIXTURES.glob("*/*/profile.cubex"))


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["run"])
def test_total_time_counts_tasks_once(row):
    profile = cubetools.load(FIXTURES / row["run"])
    expected = pytest.approx(float(row["total_time_s"]), rel=1e-7)
    assert profile.total_time_s == expected
    assert profile.totals("time")[profile.counted].sum() == expected
    assert profile.category_by_location().sum() == expected


@pytest.mark.parametrize("path", PROFILES, ids=lambda path: path.parent.name)
def test_every_layout_arrives_in_one_form(path):
    profile = cubetools.load(path)
    tree, time = profile.tree, profile.totals("time", inclusive=True)
    assert "TASKS" not in tree.names
    assert not (profile.totals("time") < 0).any()
    assert time[tree.kind == NodeKind.STUB].sum() == pytest.approx(
        time[tree.kind == NodeKind.TASK].sum()
    )
    assert (tree.parent[tree.kind == NodeKind.TASK] == -1).all()
    assert nx.is_directed_acyclic_graph(profile.graph)


@pytest.mark.parametrize("layout", ["under the root", "second root", "trees as roots"])
def test_stubs_lead_to_their_task_tree(tmp_path, layout):
    task = omp("task", "a.c:5", 6.0, 10, [omp("create task", "a.c:5", 2.0, 9)])
    main = Node("main", 1.0, 1, [omp("taskwait", "a.c:9", 0.5, 1, [omp("task", "a.c:5", 8.0, 12)])])
    if layout == "under the root":
        main.children.insert(0, task_holder(task))
    roots = {"second root": [main, task_holder(task)], "trees as roots": [task, main]}
    profile = cubetools.load(write_cube(tmp_path, roots.get(layout, main)))

    graph = profile.graph
    ((stub, root),) = [(a, b) for a, b, kind in graph.edges(data="kind") if kind == "runs"]
    assert (graph.nodes[stub]["kind"], graph.nodes[root]["kind"]) == ("stub", "task")
    assert profile.totals("time").tolist() == [1.0, 0.5, 8.0, 6.0, 2.0]
    assert profile.total_time_s == profile.wall_time_s == 9.5
    spent = profile.category_totals[[Category.WORK, Category.CREATION, Category.WAITING]]
    assert spent.tolist() == [7.0, 2.0, 0.5]


def test_summed_threads_are_counted():
    profile = cubetools.load(FIXTURES / "layouts/scorep-v8-thread-sum")
    assert (len(profile.locations), profile.locations.workers) == (1, 2)
    assert profile.wall_time_s == pytest.approx(0.43575 - 0.43185 / 2, rel=0.01)


def test_ticks_are_not_seconds():
    profile = cubetools.load(FIXTURES / "layouts/scorep-v8-thread-tuple")
    assert profile.total_time_s is None
    assert profile.locations.workers == 2
    assert "ticks" in profile.warnings[0]


def test_impossible_task_times_are_withheld():
    profile = cubetools.load(FIXTURES / "layouts/scorep-v8-ompt-untied")
    assert profile.total_time_s == pytest.approx(0.03418 + 0.03251, rel=1e-3)
    assert np.nanmax(profile.totals("time", inclusive=True)) <= profile.total_time_s
    assert profile.category_totals.sum() == pytest.approx(profile.total_time_s)
    assert "untied" in profile.warnings[0]

"""A profile narrowed to a region, against planted values and the whole profile's."""

import numpy as np
import pytest

import cubetools
from cubetools.profile.region import Category
from tests.support.cube_writer import Node, omp, task_holder, write_cube
from tests.support.paths import FIXTURES

SWEEP = "void Grid<T>::sweep(int) [with T = double]"


def mpi(name, time):
    return Node(name, time, role="point2point", paradigm="mpi")


def solver(folder, threads=2, sweep_s=(3.0, 1.0)):
    def master(time):
        return [time] + [0.0] * (threads - 1)

    sweep = Node(SWEEP, list(sweep_s), 5)
    barrier = omp("implicit barrier", "a.c:9", [max(sweep_s) - each for each in sweep_s])
    again = Node("solve", master(0.5), master(2), [mpi("MPI_Recv", master(0.25))])
    team = omp("parallel", "a.c:3", 0.0, 1, [sweep, barrier])
    step = Node(
        "step", master(7.0), master(1), [Node("solve", master(1.0), master(1), [again, team])]
    )
    other = Node("solve", master(2.0), master(4))
    return write_cube(folder, Node("main", master(9.0), master(1), [step, other]), threads=threads)


def by_category(profile):
    return {each.key: total for each in Category if (total := profile.category_totals[each])}


def test_every_call_path_counts_and_a_recursion_once(tmp_path):
    profile = cubetools.load(solver(tmp_path), root="solve")
    assert profile.wall_time_s == 1 + 0.5 + 0.25 + 3 + 2
    assert by_category(profile) == {"work": 1 + 0.5 + 2 + 3 + 1, "waiting": 2, "mpi": 0.25}
    assert profile.total_time_s == 9.75
    assert profile.total_visits == 1 + 2 + 2 + 2 + 10 + 2 + 4


@pytest.mark.parametrize("name", [SWEEP, "Grid::sweep"])
def test_a_root_inside_a_parallel_region(tmp_path, name):
    profile = cubetools.load(solver(tmp_path), root=name)
    assert (profile.wall_time_s, profile.total_time_s, profile.total_visits) == (3, 4, 10)
    assert profile.tree.names.tolist() == ["main", "step", "solve", "!$omp parallel @a.c:3", SWEEP]
    assert profile.totals(inclusive=True).tolist() == [4] * 5
    assert cubetools.tree(solver(tmp_path), root=name).to_dict()["total"] == 4


def test_scaling_and_diff_see_only_the_root(tmp_path, run_json):
    runs = solver(tmp_path / "one", 1, [4.0]), solver(tmp_path / "two")
    study = run_json("scaling", *runs, "--root", "Grid::sweep")
    points = study["series"][0]["runs"]
    assert [each["time_s"] for each in points] == [4, 3]
    assert points[1]["load_imbalance"] == 1.5
    assert [each["root"] for each in study["narrowed"]] == ["Grid::sweep"] * 2
    change = run_json("diff", *runs, "--root", "solve")
    assert (change["wall_time"]["base_s"], change["wall_time"]["other_s"]) == (7.75, 6.75)
    assert change["categories"]["waiting"]["delta_s"] == 2


def tasking(folder):
    """`early` runs all tasks of line 1. Those of line 2 run in `late` and in the barrier."""

    def runs(line, time):
        waits = omp("taskwait", "a.c:8", 0.0, 1, [omp("task", f"a.c:{line}", time, 4)])
        return [omp("create task", f"a.c:{line}", 0.5, 4), waits]

    barrier = omp("implicit barrier", "a.c:9", 1.0, 1, [omp("task", "a.c:2", 5.0, 4)])
    calls = [Node("early", 1.0, 1, runs(1, 2.0)), Node("late", 1.0, 1, runs(2, 3.0)), barrier]
    trees = task_holder(
        omp("task", "a.c:1", 1.0, 4, [Node("leaf", 1.0, 4)]),
        omp("task", "a.c:2", 1.0, 8, [Node("leaf", 7.0, 8)]),
    )
    return write_cube(
        folder, [Node("main", 0.0, 1, [omp("parallel", "a.c:7", 0, 1, calls)]), trees]
    )


@pytest.mark.parametrize(
    ("root", "time_s", "trees"),
    [("early", 3.5, 1), ("late", 4.5, 0), ("leaf", 8, 0), ("!$omp task @a.c:2", 8, 1)],
)
def test_task_time_counts_once(tmp_path, root, time_s, trees):
    profile = cubetools.load(tasking(tmp_path), root=root)
    assert profile.total_time_s == profile.wall_time_s == profile.category_totals.sum() == time_s
    assert len(profile.tree.runs) >= trees == len({task for _, task in profile.tree.runs})
    assert any("both inside and outside" in each for each in profile.warnings) == (root == "late")


def test_tasks_need_whole_task_trees(tmp_path):
    (construct,) = cubetools.tasks(tasking(tmp_path), root="early").to_dict()["constructs"]
    assert (construct["tasks"], construct["time_s"]) == (4, 2)
    for root in ("late", "leaf"):
        with pytest.raises(cubetools.InputError, match="partly outside"):
            cubetools.cutoff(tasking(tmp_path), root=root)


LAYOUTS = sorted((FIXTURES / "layouts").glob("*/profile.cubex"))


@pytest.mark.parametrize("path", LAYOUTS, ids=lambda path: path.parent.name)
def test_the_outermost_call_holds_the_whole_run(path):
    whole = cubetools.load(path)
    narrowed = cubetools.load(whole, root=whole.tree.names[0])
    assert narrowed.subject == whole.subject
    assert narrowed.warnings == whole.warnings
    assert narrowed.total_visits == whole.total_visits
    assert narrowed.wall_time_s == pytest.approx(whole.wall_time_s)
    np.testing.assert_allclose(narrowed.category_totals, whole.category_totals, atol=1e-6)


def test_filter_and_export_keep_to_the_root(tmp_path, run):
    hot = [Node("solve", 1.0, 1, [Node("inner", 0.1, 10**6)]), Node("outer", 0.1, 10**6)]
    profile = write_cube(tmp_path / "run", Node("main", 1.0, 1, hot))
    text = run("filter", profile, "--root", "solve").stdout
    assert "inner" in text and "outer" not in text and "Narrowed to solve." in text
    run("export", profile, "--root", "solve", "-o", tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_text()
    assert "inner" in written and "outer" not in written


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["filter", "tasks/scorep-fib-1t", "--root", "fibb"], "no call path"),
        (["tree", "tasks/scorep-fib-1t", "--from", "1ms"], "SCOREP_ENABLE_TRACING"),
        (["tasks", "tasks/scorep-fib-1t", "--phase", "1"], "SCOREP_ENABLE_TRACING"),
        (["scaling", "tables/overflow.csv", "--root", "main"], "is a table"),
        (["cutoff", "tables/nqueens-depths.csv", "--to", "1"], "is a table"),
    ],
)
def test_what_cannot_be_narrowed_is_refused(run, words, cause):
    outcome = run(words[0], FIXTURES / words[1], *words[2:])
    assert outcome.exit_code == 2 and cause in outcome.stderr

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from cubetools.analysis.tasks.granularity import makespan
from tests.support.cube_writer import (
    MAX_TIME,
    TIME,
    VISITS,
    Node,
    omp,
    task_holder,
    write_cube,
)


def loop_of_tasks(path, busy, tasks, waiting, rounds=1, creation_s=2e-7, longest=1.0, inner=()):
    """Thread 0 creates all the tasks. `busy`, `tasks` and `waiting` are by thread."""
    first = np.eye(len(busy))[0]
    tree = omp("task", "a.c:5", 0.0 if inner else busy, tasks, inner)
    tree.metrics = {"max_time": longest * sum(busy) / sum(tasks)}
    create = omp("create task", "a.c:5", first * creation_s * sum(tasks), first * sum(tasks))
    single = omp("single sblock", "a.c:3", 0.0, first * rounds, [create])
    barrier = omp("implicit barrier", "a.c:9", waiting, rounds, [omp("task", "a.c:5", busy, tasks)])
    parallel = omp("parallel", "a.c:2", 0.0, rounds, [single, barrier])
    root = Node("main", 0.0, first, [task_holder(tree), parallel])
    return write_cube(path, root, threads=len(busy), metrics=(VISITS, TIME, MAX_TIME))


def headlines(result):
    return " ".join(finding.headline for finding in result.findings)


def test_many_tasks_in_all_can_be_too_few_at_a_time(tmp_path):
    run = loop_of_tasks(tmp_path, [1, 1, 0, 0], [1000, 1000, 0, 0], [0, 0, 1, 1], rounds=1000)
    (row,) = cubetools.tasks(run).constructs.itertuples()
    assert row.verdict == "too few"
    assert "2 tasks at a time" in row.reason
    assert "50 %" in row.reason


def test_one_equal_task_for_each_thread_is_enough_until_the_machine_grows(tmp_path):
    run = loop_of_tasks(tmp_path, [1] * 4, [1] * 4, [0.001] * 4)
    assert list(cubetools.tasks(run).constructs.verdict) == ["ok"]
    assert list(cubetools.tasks(run, threads=16).constructs.verdict) == ["too few"]


def test_one_long_task_beside_two_short_ones(tmp_path):
    run = loop_of_tasks(tmp_path, [10], [3], [0], longest=2.4)
    # Of 8, 1 and 1 s on two threads, the long one starts a second late in one order of three.
    assert "idle for 40 %" in cubetools.tasks(run).constructs.reason[0]


def test_waiting_beside_plenty_of_tasks(tmp_path):
    starved = loop_of_tasks(tmp_path / "starved", [1.0, 0.01], [9900, 100], [0.005, 0.995])
    busy = loop_of_tasks(tmp_path / "busy", [1.0, 1.0], [5000, 5000], [0.005, 0.005])
    for analyse in (cubetools.tasks, cubetools.cutoff):
        assert "ordering" in [finding.cause for finding in analyse(starved).findings]
    assert [finding.tone for finding in cubetools.tasks(busy).findings] == ["fine"]


def test_creating_becomes_the_bottleneck_with_enough_threads(tmp_path):
    # A creation takes 1/50 of a task, so one creator keeps 50 threads busy.
    run = loop_of_tasks(tmp_path, [0.5, 0.5], [50_000] * 2, [0.01] * 2)
    assert "bottleneck" not in headlines(cubetools.tasks(run, threads=40))
    assert "bottleneck" in headlines(cubetools.tasks(run, threads=60))


def test_grouping_by_any_parameter(tmp_path, run):
    kinds = [
        Node("body", [0.25, 0.25], [5, 5], parameters={"Kind": "=edge", "size": 8}),
        Node("body", [1.0, 0.5], [2, 1], parameters={"Kind": "inner", "size": 8}),
    ]
    path = loop_of_tasks(tmp_path, [1.25, 0.75], [7, 6], [0.0, 0.5], inner=kinds)
    (construct,) = cubetools.tasks(path, by="kind").to_dict()["constructs"]
    groups = [(each["value"], each["tasks"], each["time_s"]) for each in construct["groups"]]
    assert groups == [("=edge", 10, 0.5), ("inner", 3, 1.5)]
    assert "'=edge" in run("tasks", path, "--by", "kind", "--format", "csv").stdout
    mistyped = run("tasks", path, "--by", "siz")
    assert mistyped.exit_code == 2
    assert "size" in mistyped.stderr


def test_the_target_decides_what_is_too_small(tmp_path, run_json):
    path = loop_of_tasks(tmp_path, [0.1, 0.1], [50_000] * 2, [0.01] * 2)
    assert run_json("tasks", path)["constructs"][0]["overhead"] == pytest.approx(0.1)
    assert run_json("tasks", path)["constructs"][0]["verdict"] == "too small"
    assert run_json("tasks", path, "--target", "12,5 %")["constructs"][0]["verdict"] == "ok"


@given(st.integers(1, 64), st.integers(1, 16))
def test_equal_pieces_go_in_waves(pieces, threads):
    waves = -(-pieces // threads)
    assert makespan([(1 / pieces, 1)], threads) == pytest.approx(waves / pieces, rel=0.03)


@given(st.integers(0, 1000), st.integers(100, 400), st.integers(2, 8))
def test_makespan_matches_scheduling_every_piece(seed, count, threads):
    random = np.random.default_rng(seed)
    pieces = random.lognormal(0, 0.7, count)
    pieces /= pieces.sum()
    ends = []
    for _ in range(30):
        loads = [0.0] * threads
        for piece in random.permutation(pieces).tolist():
            loads[loads.index(min(loads))] += piece
        ends.append(max(loads))
    assert makespan([(each, each) for each in pieces], threads) == pytest.approx(
        np.mean(ends), rel=0.06
    )


def test_recursions_without_depths_share_one_warning(tmp_path):
    places = ("a.c:5", "b.c:7")
    trees = [omp("task", at, 1.0, 100, [omp("create task", at, 1e-4, 99)]) for at in places]
    calls = [omp("create task", at, 1e-6, 1) for at in places]
    calls += [omp("task", at, 1.0001, 100) for at in places]
    root = Node("main", 0.0, 1, [task_holder(*trees), omp("parallel", "a.c:2", 0.0, 1, calls)])
    path = write_cube(tmp_path, root, threads=1, metrics=(VISITS, TIME))
    for analyse in (cubetools.tasks, cubetools.cutoff):
        (warning,) = [each for each in analyse(path).warnings if "no depths" in each]
        assert "a.c:5 and b.c:7" in warning

from functools import cache
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import Node, omp, task_holder, write_cube
from tests.support.planted_recursions import grow, quicksort, replay, search, uneven, write_profile

CREATION_S = 2e-6
RECURSIONS = {
    "even": lambda: uneven([0.5, 0.5], 1000),
    "one to three": lambda: uneven([0.25, 0.75], 1000),
    "one to nineteen": lambda: uneven([0.95, 0.05], 400),
    "three ways": lambda: uneven([0.7, 0.2, 0.1], 1000),
    "eight ways": lambda: uneven([0.125] * 8, 1000),
    "quicksort": lambda: quicksort(1, 1000),
    "backtracking": lambda: search(1, levels=7),
}


@cache
def planted(name):
    return RECURSIONS[name]()


def true_time(recursion, cutoff, threads):
    cut = recursion.cut(cutoff)
    return mean(replay(cut, threads, 2 * CREATION_S, seed) for seed in range(4))


def advised(path, recursion, **layout):
    return cubetools.cutoff(write_profile(path, recursion, CREATION_S, **layout)).cutoff


@pytest.mark.parametrize(("threads", "tolerance"), [(2, 1.07), (8, 1.25)])
@pytest.mark.parametrize("name", RECURSIONS)
def test_advice_holds_in_a_replay_of_every_task(tmp_path, name, threads, tolerance):
    recursion = planted(name)
    cutoff = advised(tmp_path, recursion, threads=threads)
    best = min(true_time(recursion, other, threads) for other in (2, 4, 8, 16, 32, 999))
    assert true_time(recursion, cutoff, threads) <= tolerance * best


@pytest.mark.parametrize("name", ["even", "one to three", "three ways"])
def test_a_shallow_run_is_extrapolated(tmp_path, name):
    recursion = planted(name)
    cutoff = advised(tmp_path, recursion.cut(2), threads=8, idle=1.0)
    assert true_time(recursion, cutoff, 8) <= 1.35 * true_time(recursion, 999, 8)


@given(st.sampled_from(list(RECURSIONS)), st.integers(1, 3), st.integers(1, 50), st.integers(0, 3))
def test_ranks_rounds_and_numbering_change_nothing(tmp_path_factory, name, ranks, rounds, first):
    path, recursion = tmp_path_factory.mktemp("run"), planted(name)
    shifted = advised(path, recursion, threads=4, ranks=ranks, rounds=rounds, first_depth=first)
    assert shifted - first == advised(path, recursion, threads=4)


@given(
    st.lists(st.tuples(st.integers(1, 10**9), st.floats(0, 1e4)), min_size=1, max_size=12),
    st.integers(1, 4096),
)
def test_any_table_gets_consistent_advice(tmp_path_factory, rows, threads):
    path = tmp_path_factory.mktemp("table") / "depths.csv"
    lines = [f"{depth},{tasks},{time + 1e-9:.9f}" for depth, (tasks, time) in enumerate(rows)]
    path.write_text("\n".join(["depth,tasks,time_s", *lines]))
    (found,) = cubetools.cutoff(path, threads=threads, creation_cost=1e-6).to_dict()[
        "recommendations"
    ]
    relative = {point["cutoff"]: point["relative_time"] for point in found["predicted"]}
    assert found["safe_range"][0] <= found["cutoff"] <= found["safe_range"][1]
    assert min(relative.values()) == 1
    assert relative[found["cutoff"]] <= 1.05
    assert relative[0] <= threads * 1.001


def binary_recursion(place, levels, tags=None):
    """A task tree with 2, 4, 8, ... tasks of a millisecond, and its two nodes in the main tree."""
    inner = []
    for depth in range(levels):
        count = 2 ** (depth + 1)
        below = [omp("create task", place, 2e-6 * count, 2 * count)] * (depth + 1 < levels)
        name = f"depth={tags[depth] if tags else depth}"
        inner.append(Node(name, 1e-3 * count, count, below, "user", "user"))
    total = sum(node.time + sum(child.time for child in node.children) for node in inner)
    tasks = 2 ** (levels + 1) - 2
    outside = [
        omp("create task", place, 2e-6, 2),
        omp("taskwait", place, 0, 1, [omp("task", place, total, tasks)]),
    ]
    return omp("task", place, 0.0, tasks, inner), outside


def recommendations(path, *recursions):
    trees, outsides = zip(*recursions, strict=True)
    main = Node(
        "main", 0.0, 1, [task_holder(*trees), *(node for nodes in outsides for node in nodes)]
    )
    return cubetools.cutoff(write_cube(path, main), threads=2).to_dict()["recommendations"]


def test_separate_recursions_get_separate_advice(tmp_path):
    found = recommendations(tmp_path, binary_recursion("a.c:1", 9), binary_recursion("b.F90:7", 8))
    assert [each["constructs"] for each in found] == [
        ["!$omp task @a.c:1"],
        ["!$omp task @b.F90:7"],
    ]
    assert ["end if" in each["branch"] for each in found] == [False, True]


@pytest.mark.parametrize("tags", [[0, 0, 0, 0], [3, 1, 2, 0], [0, 1, 1, 2]])
def test_depths_that_do_not_grow_are_wrong(tmp_path, tags):
    (found,) = recommendations(tmp_path, binary_recursion("a.c:1", 4, tags))
    assert (found["cutoff"], found["flaw"]) == (None, "wrong depths")


def test_a_tag_that_misses_the_leaves_gives_no_advice(tmp_path):
    tree, outside = binary_recursion("a.c:1", 4)
    tree.children[-1].name = "leaf"
    (found,) = recommendations(tmp_path, (tree, outside))
    assert (found["cutoff"], found["flaw"]) == (None, "missing depths")


@pytest.mark.parametrize("name", RECURSIONS)
def test_a_depth_that_counts_down_gives_the_same_tasks(tmp_path, name):
    path = write_profile(tmp_path, planted(name), CREATION_S, 8, first_depth=200, tag="levels left")
    (found,) = cubetools.cutoff(path).to_dict()["recommendations"]
    assert found["cutoff"] == 200 - advised(tmp_path, planted(name), threads=8)
    assert found["safe_range"][0] <= found["cutoff"] <= found["safe_range"][1]
    assert found["branch"] is None or f"depth <= {found['cutoff']})" in found["branch"]


@pytest.mark.parametrize("had", [2, 3000])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.1, 0.9], [0.7, 0.2, 0.1], [0.4] + [0.1] * 6])
def test_a_size_threshold_holds_in_a_replay_of_every_task(tmp_path, shares, had):
    whole = uneven(shares, 8000, total_s=0.1)
    path = write_profile(tmp_path, whole.cut_by_size(had), CREATION_S, 8, idle=1.0, tag="size")
    result = cubetools.cutoff(path)
    (found,) = result.to_dict()["recommendations"]
    tried = {found["size_threshold"], had, 10, 30, 100, 300}
    time = {size: replay(whole.cut_by_size(size), 8, 2 * CREATION_S) for size in tried}
    # Below the recorded sizes, the threshold is extrapolated.
    assert (
        time[found["size_threshold"]] <= (1.1 if had == 2 else 1.2) * min(time.values()) < time[had]
    )
    assert f"n < {found['size_threshold']})" in found["branch"]
    assert result.findings[0].cause == ("tasks_too_small" if had == 2 else "too_few_tasks")


def test_a_list_of_a_thousand_levels_needs_all_its_tasks(tmp_path):
    whole = grow(1000, lambda left: [left - 1] * (left > 0), lambda left, is_leaf: 1)
    result = cubetools.cutoff(write_profile(tmp_path, whole, CREATION_S))
    assert "needs no cut-off" in result.findings[0].headline
    # At cut-off c, two threads share c nodes, and one does the rest.
    assert result.to_dict()["recommendations"][0]["safe_range"][0] >= 950
    assert 950 <= advised(tmp_path, whole.cut(27), idle=1.0) <= 1000


def test_many_recursions_are_summarised(tmp_path, run):
    trees, outsides = zip(*(binary_recursion(f"a.c:{line}", 2) for line in range(60)), strict=True)
    main = Node("main", 0.0, 1, [task_holder(*trees), *(n for nodes in outsides for n in nodes)])
    path = write_cube(tmp_path, main)
    assert len(cubetools.cutoff(path, threads=8).recommendations) == 60
    assert len(run("cutoff", path, "--threads", 8).stdout.splitlines()) < 100

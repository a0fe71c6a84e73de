"""Planted task graphs: what is rebuilt from their events, and what is refused."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from cubetools.analysis.tasks.graph.fold import TaskFold
from cubetools.analysis.tasks.graph.link import link
from cubetools.analysis.tasks.graph.replay import Replayer, Setting, Treatment
from cubetools.model.trace import Kind
from tests.support.planted_tasks import (
    LINES,
    TICKS,
    WAIT,
    Call,
    Flush,
    Group,
    Task,
    as_trace,
    events_of,
    planted,
    tree,
    work_and_span,
    write_ranks,
)

US = 1e-6


def _compound(steps):
    bodies = st.lists(steps, max_size=4)
    runs = st.sampled_from(["here", "elsewhere", "at once"])
    # Work at the very end of a taskgroup cannot be told from its wait.
    groups = bodies.map(lambda body: Group([*body, Task([1])]))
    return st.builds(Task, bodies, st.sampled_from(LINES), runs) | groups


_steps = st.recursive(st.integers(1, 50) | st.just(WAIT), _compound, max_leaves=30)
_bodies = st.lists(_steps, max_size=5)
_intervals = st.tuples(_bodies, _bodies, _bodies).map(lambda t: [[*t[0], Task([3])], *t[1:]])
programs = st.lists(_intervals, min_size=1, max_size=3)


def _inventory(steps, depth, found):
    """Notes each task's line, depth and own time, and gives that of the steps."""
    own = 0
    for step in steps:
        if isinstance(step, Task):
            found.append((step.line, depth, _inventory(step.body, depth + 1, found)))
        elif isinstance(step, Group):
            own += _inventory(step.body, depth, found)
        elif step != WAIT:
            own += step
    return own


def _replayed(trace, threads, **setting):
    graph = link(trace, TaskFold(trace).follow(*trace.parts()))
    every_interval = np.ones(len(graph.rank), bool)
    replayer = Replayer(graph, np.full(len(LINES), Treatment.KEPT), every_interval)
    return replayer.run(Setting(threads, **setting))[0] / US


@given(programs, st.sampled_from([1, 7, 4096]))
def test_any_program_gives_its_tasks_work_and_span(program, rows):
    result = cubetools.tasks(as_trace(events_of(program), rows)).to_dict()
    expected = []
    for interval in program:
        for body in interval:
            _inventory(body, 0, expected)
    rows = {
        (int(each["place"][4:]), row["depth"]): row
        for each in result["constructs"]
        for row in each["depths"]
    }
    assert {key: row["tasks"] for key, row in rows.items()} == Counter(t[:2] for t in expected)
    for key, row in rows.items():
        own = np.array([task[2] for task in expected if task[:2] == key]) * US
        found = [row[name] for name in ("min_s", "median_s", "p90_s", "max_s", "time_s")]
        assert found == pytest.approx([*np.percentile(own, [0, 50, 90, 100]), own.sum()], 1e-5)
    work, span = work_and_span(program)
    assert (result["work_s"], result["span_s"]) == pytest.approx((work * US, span * US), 1e-5)
    assert sum(row["time_s"] for row in result["critical_path"]) == pytest.approx(span * US, 1e-5)
    assert sum(row["tasks"] for row in result["sizes"]) == len(expected)


@given(programs, st.integers(2, 5))
def test_a_replay_keeps_the_bounds_of_a_greedy_schedule(program, threads):
    trace, (work, span) = planted(*program), work_and_span(program)
    least = max(work / threads, span)
    assert least - 0.01 <= _replayed(trace, threads) <= work / threads + span + 0.01
    assert least - 0.01 <= _replayed(trace, threads, waits_take_any_task=False) <= work + 0.01
    for any_task in (True, False):
        assert _replayed(trace, 1, waits_take_any_task=any_task) == pytest.approx(work, 1e-5)
        assert _replayed(trace, 999, waits_take_any_task=any_task) == pytest.approx(span, 1e-5)


@pytest.mark.parametrize(("threads", "rounds"), [(1, 10), (2, 5), (3, 4), (4, 3), (16, 1)])
def test_equal_tasks_replay_in_rounds(threads, rounds):
    trace = planted([[Task([100]) for _ in range(10)], []])
    assert _replayed(trace, threads, dispatch_s=2 * US) == pytest.approx(rounds * 102, 1e-5)


def test_one_creator_bounds_the_replay():
    trace = planted([[Task([3]) for _ in range(100)], []])
    assert _replayed(trace, 8, creation_s=2 * US) == pytest.approx(100 * 2 + 3, 1e-5)


def test_a_waiter_that_runs_only_its_children_idles_beside_its_grandchildren():
    trace = planted([[Task([*(Task([100]) for _ in range(10)), WAIT]), 1, WAIT], []])
    assert _replayed(trace, 2) == pytest.approx(501, 1e-5)
    assert _replayed(trace, 2, waits_take_any_task=False) == pytest.approx(1000, 1e-5)


def test_a_taskwait_leaves_grandchildren_running_and_a_taskgroup_does_not():
    def span(steps):
        return cubetools.tasks(planted([steps, []])).to_dict()["span_s"] / US

    assert span([Task([Task([100]), 1]), WAIT, 50]) == pytest.approx(100)
    assert span([Group([Task([Task([100]), 1])]), 50]) == pytest.approx(150)


def test_the_critical_path_is_told_by_construct():
    body = [5, Task([20, Task([40], 20), WAIT, 1]), Task([60], 30), WAIT, 2]
    path = cubetools.tasks(planted([body, [9]])).tables["critical_path"].set_index("place")
    assert list(path["time_s"] / US) == pytest.approx([21, 40, 0, 7])


def test_flushes_creating_and_stretches_without_tasks_are_no_work():
    trace = planted([[900], [900]], [[Task([10, Flush(5000), 10, Task([4])])], []], creation=3)
    result = cubetools.tasks(trace).to_dict()
    assert result["work_s"] == pytest.approx(24 * US)
    assert result["constructs"][0]["creation_s"] == pytest.approx(6 * US)
    assert "SCOREP_TOTAL_MEMORY" in result["warnings"][0]


@pytest.mark.parametrize("rows", [1, 4096])
def test_mpi_and_file_calls_are_no_work_but_hold_their_task(rows):
    reducing = Call("MPI_Reduce", [20, Call("solve", [4]), 20])
    receiving = Task([Call("solve", [10, Call("MPI_Recv", [300]), 5]), reducing])
    writing = Task([Call("fwrite", [100]), 7], 20, "elsewhere")
    program = [[[Call("MPI_Recv", [900])], []], [[receiving, writing, 2], [Call("fwrite", [50])]]]
    result = cubetools.tasks(as_trace(events_of(program), rows)).to_dict()
    assert result["work_s"] == pytest.approx(28 * US, 1e-4)
    by_construct = [row["work_s"] / US for row in result["critical_path"]]
    assert by_construct == pytest.approx([19, 7, 2], 1e-3)
    assert result["span_s"] == pytest.approx(359 * US)
    assert result["parallelism"] == pytest.approx((28 + 490) / 359)
    assert any("calls take 490 µs more" in each["reason"] for each in result["findings"])


@pytest.mark.parametrize("depth", [1, 256, 1025, 100_000])
def test_a_call_that_is_never_left_ends_with_its_caller(depth):
    body = [Call("MPI_Recv", [30])]
    for _ in range(depth):
        body = [Call("solve", body)]
    here, there = events_of([[[Task([*body, 8])], []]])
    del here[next(at for at, e in enumerate(here) if e[1] == Kind.LEAVE and e[0] > 30 * TICKS)]
    assert cubetools.tasks(as_trace([here, there])).to_dict()["work_s"] == pytest.approx(
        8 * US, 1e-4
    )


@pytest.mark.parametrize("wait", [[], [WAIT]])
def test_a_recursion_100_000_deep(wait):
    body = [10]
    for _ in range(100_000):
        body = [10, Task(body), *wait]
    result = cubetools.cutoff(planted([body, []]))
    assert result.depths["depth"].max() == 99_999
    assert result.cutoff == 0
    assert any(finding.cause == "ordering" for finding in result.findings)
    assert len(str(result).splitlines()) < 100
    # Freeing it all at once would recurse.
    while len(body) > 1:
        body = body[1].body


def test_each_rank_has_its_own_graph(tmp_path):
    def rank(leaf):
        return events_of([[[Task(tree(3, leaf)), Task([Flush(9), leaf])]]])

    folder = write_ranks(tmp_path / "run", [rank(1000), rank(3000)])
    result = cubetools.tasks(folder, jobs=2).to_dict()
    assert [row["tasks"] for row in result["constructs"][0]["depths"]] == [4, 4, 8, 16]
    assert [row["parallelism"] for row in result["ranks"]] == pytest.approx([9, 9])
    assert (result["work_s"], result["span_s"]) == pytest.approx((36e-3, 3e-3))
    (advice,) = cubetools.cutoff(folder).to_dict()["recommendations"]
    assert advice["threads"] == 1
    assert advice["speedup"][-1]["without_cutoff"] == pytest.approx(9, 0.01)

    trace = cubetools.load_trace(folder)
    fold, part = pickle.loads(pickle.dumps((TaskFold(trace).follow, trace.parts()[0])))
    assert pickle.loads(pickle.dumps(fold(part)))[0].location == 0


def test_a_trace_without_tasks_says_so(run_json, tmp_path):
    folder = write_ranks(tmp_path / "run", [events_of([[[5], [5]]])])
    result = run_json("tasks", folder)
    assert (result["constructs"], result["span_s"]) == ([], None)
    assert "no OpenMP tasks" in result["findings"][0]["headline"]
    assert run_json("cutoff", folder)["recommendations"] == []


def test_a_task_that_moves_gives_counts_and_no_graph(run_json, tmp_path):
    here, there = events_of([[[Task([5]), Task([5])], []]])
    at = max(at for at, event in enumerate(here) if event[1] == Kind.TASK_COMPLETE)
    now = here[at][0]
    there[2:2] = [(now, Kind.TASK_SWITCH, *here[at][2:]), *here[at - 1 : at + 1]]
    del here[at - 1 : at + 1]
    folder = write_ranks(tmp_path / "run", [[here, there]])
    result = run_json("tasks", folder)
    (construct,) = result["constructs"]
    assert (construct["tasks"], construct["time_s"], construct["verdict"]) == (2, None, None)
    assert (construct["depths"], result["parallelism"]) == ([], None)
    assert "untied" in result["warnings"][0]
    assert "cannot be followed" in run_json("cutoff", folder)["findings"][0]["headline"]


@given(st.data())
def test_a_lost_task_event_gives_no_graph(data):
    events = events_of([[[Task(tree(2, 5), runs="elsewhere"), *tree(2, 5)], []]])
    thread = data.draw(st.sampled_from(events))
    kinds = (Kind.TASK_CREATE, Kind.TASK_COMPLETE)
    del thread[data.draw(st.sampled_from([at for at, e in enumerate(thread) if e[1] in kinds]))]
    result = cubetools.tasks(as_trace(events))
    assert result.parallelism is None
    assert "no task graph" in result.findings[0].reason


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("analyse", [cubetools.tasks, cubetools.cutoff])
def test_a_timer_too_coarse_for_any_task_gives_no_span_and_no_tasks_to_keep(analyse):
    result = analyse(planted([tree(5, 0), []], creation=0)).to_dict()
    assert result.get("span_s") is None
    assert all(each["cutoff"] == 0 for each in result.get("recommendations", []))


def test_a_parallel_region_inside_a_task_is_the_tasks_work():
    here, there = events_of([[[Task([30])], []]])
    at = next(at for at, event in enumerate(here) if event[1] == Kind.TASK_SWITCH) + 2
    start = here[at - 1][0]
    here[at:at] = [(start + 5, Kind.TEAM_BEGIN, -1, 0, 0), (start + 900, Kind.TEAM_END, -1, 0, 0)]
    assert cubetools.tasks(as_trace([here, there])).constructs["time_s"][0] == pytest.approx(
        30 * US
    )


@given(st.integers(0, 1), st.integers(1, 3))
def test_a_thread_that_is_late_in_leaving_a_barrier_costs_no_task(late, levels):
    bodies = [[Task(tree(levels, 50), runs="elsewhere"), Task([20])], []]
    program = [[[5], [5]], bodies[::-1] if late == 0 else bodies]
    events = events_of(program)
    # It leaves the first barrier only after the tasks, and then passes through the second.
    thread = events[late]
    assert [event[1] for event in thread[2:4]] == [Kind.LEAVE, Kind.ENTER]
    thread[2:] = [
        *thread[4:-2],
        *((thread[-1][0], *event[1:]) for event in thread[2:4]),
        *thread[-2:],
    ]
    result = cubetools.tasks(as_trace(events)).to_dict()
    work, span = work_and_span(program[1:])
    assert (result["work_s"], result["span_s"]) == pytest.approx((work * US, span * US), 1e-5)

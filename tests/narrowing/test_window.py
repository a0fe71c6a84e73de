"""A narrowed trace, against the `otf2` package's events, our cuts, and planted runs."""

import pickle
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import otf2
import pytest
from otf2 import events as e

import cubetools
from cubetools.formats.otf2 import events as otf2_events
from cubetools.model.trace import Kind
from cubetools.writers.subtrace import write_subtrace
from tests.support.paths import FIXTURES
from tests.support.traces import calls, mpi_trace, our_rows, package_events

HYBRID = FIXTURES / "phases/scorep-hybrid"
LOOPS = FIXTURES / "phases/scorep-two-loops"
QUEENS = FIXTURES / "task-traces/scorep-queens"
RING = FIXTURES / "traces/paraver-ring"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(otf2_events, "BATCH_ROWS", 300)


def own_ticks(timed_calls, start=-np.inf, end=np.inf):
    """By call path, from (time, "+name") and (time, "-name"), which must be balanced."""
    spent, stack = Counter(), []
    for (time, call), (then, _) in pairwise([*timed_calls, (0, "")]):
        if call[0] == "+":
            stack.append(call[1:])
        else:
            assert stack.pop() == call[1:]
        if stack:
            spent[tuple(stack)] += max(min(then, end) - max(time, start), 0)
    assert not stack
    return +spent


def package_calls(anchor):
    signs = {e.Enter: "+", e.Leave: "-"}
    return [
        [
            (each.time, signs[type(each)] + each.region.name)
            for each in events
            if type(each) in signs
        ]
        for _, events in sorted(package_events(anchor).items())
    ]


def random_windows(trace, count=4):
    chance = random.Random(1)
    for _ in range(count):
        start, end = sorted(chance.sample(range(trace.start, trace.end), 2))
        yield start, end, {"from_": trace.seconds(start), "to": trace.seconds(end)}


@pytest.mark.parametrize("run", [HYBRID, LOOPS, QUEENS], ids=lambda run: run.name)
def test_a_window_has_the_time_that_the_package_shows_there(run):
    trace, expected = cubetools.load_trace(run), package_calls(run / "traces.otf2")
    for start, end, asked in random_windows(trace):
        window = cubetools.load_trace(trace, **asked)
        assert (window.start, window.end) == (start, end)
        for location, whole in enumerate(expected):
            assert own_ticks(calls(window, location)) == own_ticks(whole, start, end)


@pytest.mark.parametrize("run", [HYBRID, RING], ids=lambda run: run.name)
def test_a_window_equals_its_cut(run, tmp_path):
    trace = cubetools.load_trace(run)
    for start, end, asked in random_windows(trace, 2):
        window = cubetools.load_trace(trace, **asked)
        cut = cubetools.load_trace(write_subtrace(trace, start, end, tmp_path / str(start)).path)
        for location in range(len(trace.locations)):
            assert own_ticks(calls(window, location)) == own_ticks(calls(cut, location))


def test_teams_and_tasks_open_and_close():
    trace = cubetools.load_trace(QUEENS)
    for _, _, asked in random_windows(trace):
        for rows in our_rows(cubetools.load_trace(trace, **asked)).values():
            kinds = Counter(row[1] for row in rows)
            assert kinds[Kind.FORK] == kinds[Kind.JOIN]
            assert kinds[Kind.TEAM_BEGIN] == kinds[Kind.TEAM_END]
            for before, row in pairwise(rows):
                if row[1] == Kind.ENTER and row[2][0].startswith("!$omp task "):
                    assert before[1] == Kind.TASK_SWITCH and before[4] > 0
            ends = [row for row in rows if row[1] in (Kind.TASK_SWITCH, Kind.TASK_COMPLETE)]
            assert all(row[1] == Kind.TASK_COMPLETE or row[4] == 0 for row in ends[-1:])


@pytest.mark.parametrize("root", ["!$omp parallel", "!$omp for", "outer"])
def test_a_root_has_its_calls_and_their_teams(tmp_path, root):
    with mpi_trace(tmp_path, ranks=1) as made:
        define, (master,) = made.define, made.ranks
        location = define.location("worker", group=made.processes[0])
        worker = made.archive.event_writer_from_location(location)
        team, regions = made.world, [define.region(f"!$omp {each}") for each in ("parallel", "for")]
        master.enter(0, made.main)
        for at, name in enumerate(["outer", "other", "outer"]):
            time, function = 100 * at + 10, define.region(name)
            master.enter(time, function)
            master.thread_fork(time + 1, otf2.Paradigm.OPENMP, 2)
            for thread in (master, worker):
                thread.thread_team_begin(time + 2, team)
                thread.enter(time + 3, regions[0])
                thread.enter(time + 5, regions[1])
                thread.leave(time + 25, regions[1])
                thread.leave(time + 30, regions[0])
                thread.thread_team_end(time + 31, team)
            master.thread_join(time + 32, otf2.Paradigm.OPENMP)
            master.leave(time + 50, function)
        master.leave(400, made.main)
    narrowed = cubetools.load_trace(tmp_path, root=root)
    expected = {"!$omp parallel": [81, 81], "!$omp for": [60, 60], "outer": [100, 54]}[root]
    for location, ticks in enumerate(expected):
        spent = own_ticks(without_last_gap(calls(narrowed, location)))
        assert sum(time for path, time in spent.items() if "outside" not in path[-1]) == ticks
    assert narrowed.start == {"!$omp parallel": 13, "!$omp for": 15, "outer": 10}[root]


def without_last_gap(timed_calls):
    return timed_calls[: -1 if timed_calls[-1][1].startswith("+outside") else None]


def test_what_is_under_way_at_the_start_opens_the_window(tmp_path):
    with mpi_trace(tmp_path, ranks=1) as made:
        (rank,), counter = made.ranks, made.define.metric("cycles")
        rank.metric(0, counter, 5)
        rank.enter(0, made.main)
        rank.metric(10, counter, 70)
        rank.buffer_flush(20, 60)
        rank.measurement_on_off(70, otf2.MeasurementMode.OFF)
        rank.measurement_on_off(90, otf2.MeasurementMode.ON)
        rank.leave(100, made.main)

    def events(start, end):
        (rows,) = our_rows(cubetools.load_trace(tmp_path, from_=start, to=end)).values()
        return [(time, kind.name, value) for time, kind, _, _, value in rows if kind != Kind.OTHER]

    assert events("30us", "50us") == [
        *[(30, "METRIC", 70), (30, "ENTER", 0), (30, "FLUSH", 50), (50, "LEAVE", 0)]
    ]
    assert events("75us", "80us")[2:4] == [(75, "MEASUREMENT_OFF", 0), (80, "MEASUREMENT_ON", 0)]


def test_a_deep_recursion_opens_whole(tmp_path):
    with mpi_trace(tmp_path, ranks=1) as made:
        for time in range(4000):
            (made.ranks[0].enter if time < 2000 else made.ranks[0].leave)(time, made.work)
    window = calls(cubetools.load_trace(tmp_path, from_="1990us", to="2005us"))
    assert Counter(call for _, call in window) == {"+work": 2000, "-work": 2000}
    assert (
        calls(cubetools.load_trace(tmp_path, root="work"))[1:-2]
        == [*[(0, "-outside work"), *calls(cubetools.load_trace(tmp_path))]][:-1]
    )


def test_parts_pickle_and_stop_at_the_end(monkeypatch):
    trace, read = cubetools.load_trace(LOOPS), []
    window = cubetools.load_trace(trace, to=trace.duration_s / 100)
    parts = pickle.loads(pickle.dumps(window.parts(2)))
    decode = otf2_events.decode
    monkeypatch.setattr(otf2_events, "decode", lambda *words: read.append(1) or decode(*words))
    last = max(batch.time[-1] for part in parts for batch in part.batches())
    assert last == window.end and len(read) == len(trace.locations)


def test_phases_keeps_the_whole_trace_s_clock(run_json, tmp_path):
    whole = run_json("phases", LOOPS)["phases"]
    number, loop = [(at, each) for at, each in enumerate(whole, 1) if each["iterations"]][-1]
    found = run_json("phases", LOOPS, "--phase", number, "--cut", tmp_path / "cut")
    assert found["narrowed"][0]["from_s"] == pytest.approx(loop["start_s"])
    assert found["duration_s"] == pytest.approx(loop["end_s"] - loop["start_s"])
    (again,) = [each for each in found["phases"] if each["iterations"]]
    assert abs(again["iterations"] - loop["iterations"]) <= 1
    chosen = again["representative"]
    assert loop["start_s"] <= chosen["start_s"] < chosen["end_s"] <= loop["end_s"] + 1e-9
    cut = cubetools.load_trace(tmp_path / "cut")
    assert cubetools.load_trace(LOOPS).seconds(cut.start) == pytest.approx(chosen["start_s"])


def test_tasks_take_whole_parallel_regions_only(run, run_json):
    whole = run_json("tasks", QUEENS / "traces.otf2")
    trace = cubetools.load_trace(QUEENS)
    (parallel,) = [each.name for each in trace.regions if each.is_parallel]
    narrowed = run_json("tasks", QUEENS, "--root", parallel)
    assert narrowed["work_s"] == pytest.approx(whole["work_s"], rel=1e-3)
    assert narrowed["constructs"][0]["tasks"] == whole["constructs"][0]["tasks"]
    team = cubetools.load_trace(trace, root=parallel)
    window = "--from", team.seconds(team.start), "--to", team.seconds(team.end)
    assert run_json("tasks", QUEENS, *window)["work_s"] == pytest.approx(whole["work_s"], rel=1e-3)
    for option in ("--from", "--to"):
        outcome = run("cutoff", QUEENS, option, trace.duration_s * 0.7)
        assert outcome.exit_code == 2 and "partly outside" in outcome.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--from", "1000"], "holds nothing"),
        (["--from", "20ms", "--to", "10ms"], "holds nothing"),
        (["--from", "-1"], "since the trace's first event"),
        (["--to", "soon"], "is not like"),
        (["--phase", "9"], "has no phase 9"),
        (["--phase", "1", "--iteration", "0"], "is no loop"),
        (["--iteration", "100000"], "has the iterations"),
        (["--phase", "2", "--to", "1"], "Give either"),
        (["--root", "MPI_Allreduc"], "MPI_Allreduce"),
        (["--root", "MPI_Finalize", "--to", "1ms"], "spends no time"),
    ],
)
def test_a_wrong_window_is_refused(run, words, cause):
    outcome = run("phases", LOOPS, *words)
    assert outcome.exit_code == 2 and cause in outcome.stderr

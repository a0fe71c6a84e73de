"""What the analyses of profiles make of a trace's windows."""

import random
from collections import Counter
from itertools import pairwise

import otf2
import pytest

import cubetools
from tests.support.paths import FIXTURES
from tests.support.traces import mpi_trace

HYBRID = FIXTURES / "phases/scorep-hybrid"


def by_path(profile, metric="time"):
    tree = profile.tree
    values = enumerate(profile.totals(metric).tolist())
    return Counter({tuple(tree.names[tree.path(node)]): value for node, value in values})


def assert_add_up(trace, edges_s, metric="time", tolerance=1e-9):
    whole, parts = by_path(cubetools.load(trace), metric), Counter()
    for start, end in pairwise([0, *edges_s, None]):
        parts.update(by_path(cubetools.load(trace, from_=start, to=end), metric))
    assert max(abs(whole[path] - parts[path]) for path in {*whole, *parts}) < tolerance


@pytest.mark.parametrize(
    "run",
    [
        "phases/scorep-hybrid",
        "task-traces/scorep-queens",
        "traces/eztrace-hybrid",
        "traces/paraver-ring",
    ],
)
def test_adjacent_windows_add_up(run):
    trace, chance = cubetools.load_trace(FIXTURES / run), random.Random(2)
    edges_s = sorted(chance.uniform(0.2, 1) * trace.duration_s for _ in range(5))
    # A cut between a task's end and the next switch moves those nanoseconds to another path.
    assert_add_up(trace, edges_s, tolerance=1e-6 if "task" in run else 1e-9)


def test_a_worker_that_outlasts_its_master_keeps_its_fork(tmp_path):
    with mpi_trace(tmp_path, ranks=1) as made:
        (master,), mode = made.ranks, otf2.MetricMode.ACCUMULATED_START
        counter = made.define.metric("cycles", metric_mode=mode)
        location = made.define.location("worker", group=made.processes[0])
        worker = made.archive.event_writer_from_location(location)
        master.metric(0, counter, 1000)
        master.enter(0, made.main)
        master.thread_fork(10, otf2.Paradigm.OPENMP, 2)
        for thread, start, end in (master, 30, 40), (worker, 12, 68):
            thread.thread_team_begin(start, made.world)
            thread.enter(start, made.work)
            thread.leave(end, made.work)
            thread.thread_team_end(end, made.world)
        master.thread_join(70, otf2.Paradigm.OPENMP)
        master.metric(100, counter, 1700)
        master.leave(100, made.main)
    trace = cubetools.load_trace(tmp_path)
    assert_add_up(trace, ["20us", "50us"])
    assert cubetools.load(trace, from_="50us").totals("cycles").sum() == 350


@pytest.mark.parametrize("mode", ["ACCUMULATED_START", "ACCUMULATED_LAST"])
@pytest.mark.parametrize(("start", "end"), [(990, 1050), (200, 300), (1020, 1100), (0, 500)])
def test_a_window_that_cuts_a_call_gets_its_share_of_the_counts(tmp_path, mode, start, end):
    """Three cycles a microsecond, read around a long call and then around short ones."""
    with mpi_trace(tmp_path, ranks=1) as made:
        counter = made.define.metric("cycles", metric_mode=getattr(otf2.MetricMode, mode))
        (rank,), total = made.ranks, "START" in mode
        rank.metric(0, counter, 0)
        for before, now in pairwise([0, *range(1000, 1101, 20)]):
            rank.enter(before, made.work)
            rank.metric(now, counter, 3 * (now - before * (not total)))
            rank.leave(now, made.work)
    window = cubetools.load(tmp_path, from_=f"{start}us", to=f"{end}us")
    assert window.totals("cycles").sum() == pytest.approx(3 * (end - start))


@pytest.fixture
def steps(tmp_path):
    """Twenty steps of 1 ms on two ranks, but step 12 calls `work` nine times more."""
    with mpi_trace(tmp_path / "run") as made:
        step = made.define.region("step")
        for rank in made.ranks:
            rank.enter(now := 0, made.main)
            for number in range(20):
                rank.enter(now, step)
                for _ in range(10 if number == 12 else 1):
                    rank.enter(now, made.work)
                    rank.leave(now := now + 800, made.work)
                rank.enter(now, made.wait)
                rank.leave(now + 100, made.wait)
                rank.leave(now + 150, step)
                now += 200
            rank.leave(now, made.main)
    return tmp_path / "run"


@pytest.mark.parametrize(
    "words",
    [
        ["--iteration", 3, "--iteration", 12],
        ["--phase", 1, "--iteration", 3, "--iteration", 12],
        ["--from", "3ms", "--to", "4ms", "--from", "12ms", "--to", "20.2ms"],
    ],
    ids=lambda words: words[0],
)
def test_diff_compares_a_slow_iteration_with_a_usual_one(steps, run_json, words):
    change = run_json("diff", steps, steps, *words, "--fail-above", "5%", "--root", "MPI_Wait")
    assert change["warnings"] == [] and not change["failed"]
    change = run_json("diff", steps, steps, *words)
    assert change["nodes"][0]["name"] == "work"
    assert change["nodes"][0]["delta"] == pytest.approx(2 * 9 * 800e-6)
    assert change["wall_time"]["delta_s"] == pytest.approx(9 * 800e-6)
    assert [each["from_s"] for each in change["narrowed"]] == pytest.approx([0.003, 0.012])
    assert change["warnings"] == []
    assert not any("amounts of work" in each["headline"] for each in change["findings"])


def test_usual_iterations_are_repeats(steps):
    usual = [cubetools.load(steps, from_=at / 1000, to=(at + 1) / 1000) for at in range(3)]
    slow = cubetools.load(steps, iteration=12)
    assert len(cubetools.diff(usual, slow).to_dict()["base"]["wall_times_s"]) == 3
    with pytest.raises(cubetools.InputError, match="once for each"):
        cubetools.diff(steps, steps, iteration=(1, 2, 3))


def test_a_root_is_the_same_in_a_trace_and_in_its_profile():
    root = "!$omp for @heat.c:33"
    recorded = cubetools.load(HYBRID / "profile.cubex", root=root)
    traced = cubetools.load(cubetools.load_trace(HYBRID, root=root))
    assert traced.total_time_s == pytest.approx(recorded.total_time_s, rel=0.01)
    assert traced.total_visits == recorded.total_visits


def test_a_report_narrows_every_section(steps):
    report = cubetools.report(steps, from_="2ms", to="10ms")
    assert {"tree", "phases"} <= {part.analysis for part in report.parts}
    for part in report.parts:
        assert part.command.endswith("--from 2ms --to 10ms")
        assert "Narrowed to 0.00200 s to 0.01000 s" in part.result.description.subject
    assert report["tree"].total_time_s == pytest.approx(2 * 0.008)

"""What `phases` takes each moment for, on planted runs and on recordings with known programs."""

from collections import Counter

import numpy as np
import pytest

import cubetools
from cubetools.model.trace import Kind
from tests.support.planted_loops import MS, Run
from tests.support.traces import paraver_trace


def analysed(run):
    return cubetools.phases(run.trace(), jobs=1)


def near(seconds):
    return pytest.approx(seconds, rel=0.01, abs=0.05 * MS)


def steps(run, count=20, loads=None):
    for _ in range(count):
        run.work("solve", MS, loads=loads)
        run.collective()


def test_start_up_is_apart_from_balance_and_efficiency():
    run = Run(4, jitter=0)
    run.work("construct_statics", 50 * MS, who=[3])
    with run.region("main"):
        with run.region("MPI_Init"):
            run.work("error_handler", 10 * MS, who=[1])
            run.clock[:] = [100 * MS, 100 * MS, 100 * MS, 160 * MS]
        run.exchange()
        steps(run, loads=[1, 3, 3, 1])
        run.collective("MPI_Finalize", seconds=10 * MS)
    found = analysed(run).data()
    assert found["categories"]["work"] == near(160 * MS)
    assert found["categories"]["startup"] == near(500 * MS)
    assert found["load_balance"] == pytest.approx(2 / 3, abs=0.01)
    assert found["communication_efficiency"] == pytest.approx(1, abs=0.01)
    assert (found["overloaded_locations"], found["perturbed"]) == ("ranks 1 and 2", [])


def test_a_process_that_recorded_no_main_still_works():
    run = Run(2, jitter=0)
    with run.region("main", who=[0]):
        steps(run)
    assert analysed(run).categories["work"] == near(40 * MS)


@pytest.mark.parametrize("depth", [256, 1025, 100_000])
@pytest.mark.parametrize("lacks_leaves", [False, True])
def test_a_deep_recursion_gets_none_of_its_callers_time(depth, lacks_leaves):
    run = Run(1, jitter=0)
    with run.region("main"):
        with run.region("solve"):
            for kind in [Kind.ENTER] * depth + [Kind.LEAVE] * (0 if lacks_leaves else depth):
                run.emit(0, kind, "descend")
                run.clock[0] += 1e-6
        run.clock[0] += 1
    times = Counter()
    for phase in analysed(run).phases:
        times.update({each["region"]: each["time_s"] for each in phase.time_shares})
    assert times["main"] == pytest.approx(1, abs=2e-6)
    assert times["descend"] == pytest.approx(depth * (2 - lacks_leaves) * 1e-6, abs=2e-6)


def test_file_calls_are_neither_work_nor_communication():
    run = Run(2, jitter=0)
    for _ in range(20):
        run.work("solve", MS)
        run.work("MPI_File_write", 3 * MS)
        run.collective()
    found = analysed(run).data()
    assert (found["categories"]["work"], found["categories"]["io"]) == (near(0.04), near(0.12))
    assert found["communication_efficiency"] == pytest.approx(1, abs=0.01)
    assert found["parallel_efficiency"] == pytest.approx(0.25, abs=0.01)


def test_fork_and_join_are_runtime():
    run = Run(1, threads=2, jitter=0)
    with run.region("main"):
        for _ in range(10):
            run.clock[0] += MS
            run.emit(0, Kind.FORK)
            run.clock[0] += 2 * MS
            run.parallel(7, 4 * MS)
            run.clock[0] += 3 * MS
            run.emit(0, Kind.JOIN)
    found = analysed(run).categories
    assert [found[key] for key in ("work", "runtime", "idle")] == [*map(near, (0.09, 0.05, 0.06))]


@pytest.mark.parametrize(
    ("main", "between", "gap", "is_work"),
    [
        ("main", None, MS, False),
        ("main", "advance", MS, True),
        ("main", Kind.RECEIVE, MS, True),
        (None, None, MS, True),
        (None, None, 0.05 * MS, False),
    ],
)
def test_gaps_between_polls(main, between, gap, is_work):
    run = Run(1, jitter=0)
    with run.region(main):
        for _ in range(101):
            with run.region("MPI_Test"):
                run.clock[0] += 0.01 * MS
                if between == Kind.RECEIVE:
                    run.emit(0, Kind.RECEIVE)
            run.work(between if isinstance(between, str) else None, gap)
        run.work("end", 0)
    assert analysed(run).categories["work"] == near(101 * gap if is_work else gap)


@pytest.mark.parametrize(("call_s", "work_s"), [(3e-7, MS), (1e-4, 201 * MS)])
def test_what_a_polling_loop_calls_is_no_work_unless_it_computes(call_s, work_s):
    run = Run(1, jitter=0)
    with run.region("main"):
        run.work("solve", MS)
        with run.region("await_message"):
            for _ in range(2000):
                run.work("is_done", call_s)
                run.work("MPI_Test", 2e-6)
    assert analysed(run).categories["work"] == near(work_s)


def test_work_between_probes_is_work():
    run = Run(1, jitter=0)
    with run.region("main"):
        for _ in range(50):
            run.work("MPI_Iprobe", 0.01 * MS)
            run.work(None, 2 * MS)
        run.work("end", 0)
    assert analysed(run).categories["work"] == near(100 * MS)


@pytest.mark.parametrize("is_at_exit", [True, False])
def test_only_a_flush_that_holds_the_program_up_is_a_perturbation(is_at_exit):
    run = Run(2, jitter=0)
    steps(run)
    run.flush(1, 30 * MS)
    steps(run, 0 if is_at_exit else 5)
    run.work("MPI_Finalize", MS)
    result = analysed(run)
    assert [each.cause for each in result.perturbations] == ([] if is_at_exit else ["flushing"])
    assert result.categories["measurement"] == near(30 * MS)
    assert (result.balance.communication_efficiency is None) != is_at_exit


def test_extraes_flush_at_exit_is_measurement_and_not_the_programs_output(tmp_path):
    records = """1:1:1:1:1:0:40:1 1:1:1:1:1:40:60:12 2:1:1:1:1:40:40000003:1
                 1:1:1:1:1:60:100:1 2:1:1:1:1:60:40000003:0
                 1:1:1:1:2:70:95:12 2:1:1:1:2:70:40000003:1 2:1:1:1:2:95:40000003:0
                 2:1:1:1:1:100:40000001:0"""
    result = cubetools.phases(paraver_trace(tmp_path, records, "100_ms", "1(2:1)"))
    assert result.perturbed == []
    assert (result.categories["work"], result.categories["io"]) == (near(0.04), 0)


@pytest.mark.parametrize(
    ("other", "waiting", "not_waiting"),
    [
        ("MPI_Recv", "ranks 0-3", ""),
        ("pthread_join", "ranks 0, 1 and 3", "rank 2"),
        ("MPI_File_write", None, None),
        ("MPI_Init", None, None),
    ],
)
def test_a_stall_names_who_waited_and_no_cause(other, waiting, not_waiting):
    run = Run(4, jitter=0)
    for step in range(100):
        run.work(other, 20 * MS * (step == 40), who=[2])
        run.exchange()
        run.work("solve", MS)
    result = analysed(run)
    stalls = [(each.cause, each.waiting, each.not_waiting) for each in result.perturbations]
    assert stalls == ([("stall", waiting, not_waiting)] if waiting else [])
    assert "network" not in str(result.describe().findings)


def test_a_stall_may_take_most_of_the_run():
    run = Run(4, jitter=0)
    for step in range(100):
        run.work("MPI_Recv", 200 * MS * (step == 40), who=[2])
        run.exchange()
        run.work("solve", MS)
    [stall] = analysed(run).perturbations
    assert (stall.cause, stall.end_s - stall.start_s) == ("stall", near(200 * MS))


def test_what_was_not_measured_is_null(tmp_path):
    factors = ("load_imbalance", "load_balance", "communication_efficiency", "parallel_efficiency")
    alone, never_waits, team = Run(1), Run(2), Run(1, threads=2)
    steps(alone)
    for _ in range(20):
        never_waits.work("solve", MS)
        team.parallel(1, MS)
    for run in (alone, never_waits):
        found = analysed(run).data()
        assert {each[key] for each in (found, *found["phases"]) for key in factors} == {None}
    found = analysed(team).data()
    assert [found[key] is None for key in factors] == [False, False, True, False]
    counters_only = "2:1:1:1:1:0:42000050:1 2:2:1:2:1:100:42000050:9"
    assert cubetools.phases(paraver_trace(tmp_path, counters_only)).data()["categories"] is None


@pytest.mark.parametrize("seed", range(8))
def test_every_moment_has_one_category(seed):
    run = Run(3, seed=seed)
    names = ["solve", "MPI_Test", "MPI_Test", "MPI_File_read", "MPI_Wait", "cudaEventQuery", None]
    with run.region("main" if seed % 2 else None):
        run.work("MPI_Init", MS)
        for _ in range(300):
            run.work(names[run.random.integers(len(names))], run.random.exponential(0.1 * MS))
            if run.random.random() < 0.02:
                run.flush(int(run.random.integers(3)), MS)
        run.collective("MPI_Finalize")
    result = analysed(run)
    for part in (result, *result.phases):
        assert sum(part.categories.values()) == pytest.approx(3 * part.duration_s, abs=1e-7)
    by_phase = np.sum([list(each.categories.values()) for each in result.phases], axis=0)
    assert by_phase == pytest.approx(list(result.categories.values()), abs=1e-7)
    assert result.categories["idle"] == pytest.approx(0, abs=1e-6)


def test_the_slow_rank_is_named(shared):
    found = cubetools.phases(shared / "cases/reading/rank2-slow").data()
    assert found["communication_efficiency"] == pytest.approx(0.86, abs=0.005)
    for part in (found, found["phases"][1]):
        assert part["load_balance"] == pytest.approx(0.54, abs=0.005)
        assert part["busiest_location"] == "rank 2"


@pytest.mark.parametrize(
    ("path", "category", "seconds"),
    [
        ("cases/reading/io-posix", "work", 0.09 * 2 * 0.82),
        ("cases/reading/kokkos", "work", 2 * 20 * 0.1),
        ("apps/lulesh-forkjoin-default", "runtime", 8.1 * MS),
    ],
)
def test_recorded_categories(shared, path, category, seconds):
    assert cubetools.phases(shared / path).categories[category] == pytest.approx(seconds, rel=0.03)


def test_waiting_for_mpi_init_is_no_perturbation(shared):
    assert cubetools.phases(shared / "cases/public/otf2-mpi-calls-only").perturbed == []


def test_rows_of_uncore_counters_are_no_workers(shared):
    result = cubetools.phases(shared / "cases/public/prv-lulesh")
    assert (result.locations, result.balance.threads) == (20, 8)

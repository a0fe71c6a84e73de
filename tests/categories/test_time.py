"""One classification of time serves `tree`, `diff` and `scaling`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from cubetools.profile.locations import Locations, name_workers, overloaded
from tests.support.cube_writer import TIME, VISITS, MetricSpec, Node, omp, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import mpi, program


def only_run(path):
    ((run,),) = [series["runs"] for series in cubetools.scaling(path).to_dict()["series"]]
    return run


def categories(path):
    return {key: s for key, s in cubetools.tree(path).to_dict()["categories"].items() if s}


def words(result):
    return " ".join(f"{f.headline} {f.reason} {f.action}" for f in result.findings)


def file_call(name, time):
    return Node(name, time, role="file io", paradigm="io")


def skewed(path, init_s, outside_s=0.0):
    """Rank 2 computes for 4 s and the others for 1 s. All then need 1 s for the exchange."""
    init = mpi("MPI_Init", init_s)
    init.children = [file_call("read", 0.5)]
    steps = [init, Node("compute", [1, 1, 4, 1]), mpi("MPI_Allreduce", [4, 4, 1, 4])]
    root = program("app", Node("setup_globals", 0.25), Node("main", children=steps), time=outside_s)
    return write_cube(path, root, ranks=4)


@given(st.lists(st.floats(0, 100), min_size=4, max_size=4), st.floats(0, 10))
def test_start_up_changes_no_efficiency(tmp_path_factory, init_s, outside_s):
    run = only_run(skewed(tmp_path_factory.mktemp("run"), init_s, outside_s))
    assert run["time_s"] == pytest.approx(5)
    assert run["startup_s"] == pytest.approx(max(init_s) + outside_s + 0.75)
    assert run["pop"]["communication_efficiency"] == pytest.approx(0.8)
    assert run["pop"]["load_balance"] == pytest.approx(7 / 16)


def test_all_commands_count_the_same_and_name_the_slow_rank(tmp_path):
    run = skewed(tmp_path / "run", 2.0, 1.0)
    planted = {"work": 7, "mpi": 13, "startup": 15}
    assert categories(run) == pytest.approx(planted)
    by_diff = cubetools.diff(run, run).to_dict()["categories"]
    by_scaling = only_run(run)["categories"]
    for key, seconds in planted.items():
        assert (by_diff[key]["base_s"], 4 * by_scaling[key]) == pytest.approx((seconds, seconds))
    even = [Node("compute", 1.75), mpi("MPI_Allreduce", 1)]
    before = write_cube(tmp_path / "even", program("app", Node("main", children=even)), ranks=4)
    results = cubetools.scaling(run), cubetools.tree(run, spread=True), cubetools.diff(before, run)
    assert all("rank 2" in words(result) for result in results)


def test_without_main_the_root_is_work(tmp_path):
    run = write_cube(tmp_path / "run", program("app", mpi("MPI_Init", 2), time=3))
    assert categories(run) == {"work": 3, "startup": 2}


def test_a_longer_start_up_is_no_problem_of_the_program(tmp_path):
    result = cubetools.diff(skewed(tmp_path / "a", 1.0), skewed(tmp_path / "b", 9.0))
    assert [finding for finding in result.findings if finding.tone == "problem"] == []


def test_file_io_is_neither_work_nor_communication(tmp_path):
    """Rank 0 writes for 6 s while rank 1 waits, and the barrier itself takes 2 s."""
    steps = [Node("compute", 2), file_call("write", [6, 0]), mpi("MPI_Barrier", [2, 8])]
    pop = only_run(write_cube(tmp_path / "run", Node("main", children=steps), ranks=2))["pop"]
    factors = [pop[key] for key in ("load_balance", "communication_efficiency", "io_efficiency")]
    assert factors == pytest.approx([1, 0.8, 0.25])
    assert pop["parallel_efficiency"] == pytest.approx(np.prod(factors))


def test_what_was_not_measured_is_null(tmp_path):
    run = only_run(write_cube(tmp_path / "run", Node("main", 1, children=[mpi("MPI_Init", 9)])))
    assert {key: value for key, value in run["pop"].items() if value is not None} == {
        "parallel_efficiency": 1
    }
    assert run["speedup"] is run["efficiency"] is run["load_imbalance"] is None


def test_without_recorded_waiting_communication_is_unknown(tmp_path):
    pop = only_run(write_cube(tmp_path / "run", Node("main", [6, 1, 3, 2]), ranks=4))["pop"]
    assert (pop["load_balance"], pop["communication_efficiency"]) == (0.5, None)


def test_without_recorded_work_there_is_no_efficiency(tmp_path):
    run = write_cube(tmp_path / "run", [mpi("MPI_Init", 9), mpi("MPI_Barrier", [1, 2])], ranks=2)
    assert only_run(run)["pop"] is None
    assert "Only the library calls of the program" in words(cubetools.scaling(run))


@pytest.mark.parametrize(("off_s", "efficiency"), [([3, 3], 1), ([1, 0], None)])
def test_time_with_measurement_off_is_no_loss(tmp_path, off_s, efficiency):
    off = Node("MEASUREMENT OFF", off_s, role="artificial", paradigm="user")
    main = Node("main", [4 - each for each in off_s], children=[off])
    run = only_run(write_cube(tmp_path / "run", main, ranks=2))
    assert (run["pop"] and run["pop"]["parallel_efficiency"], run["load_imbalance"]) == (
        efficiency,
        efficiency,
    )


def test_processes_that_only_read_counters_are_no_workers(shared):
    run = only_run(shared / "cases/public/prv-lulesh")
    by_phases = cubetools.phases(shared / "cases/public/prv-lulesh").to_dict()
    assert run["workers"] == 8
    assert run["load_imbalance"] == pytest.approx(by_phases["load_imbalance"], rel=0.02)


def test_a_window_without_messages_has_sent_no_bytes():
    trace = FIXTURES / "traces/scorep-few-steps"
    assert cubetools.tree(trace, "bytes_sent", to="1ms").to_dict()["total"] == 0


def forking(path, threads, between_s, forks=10_000):
    barrier = omp("implicit barrier", "a.c:9", forks * 1e-6, forks)
    region = omp("parallel", "a.c:5", forks * 4e-6 / threads, forks, [barrier])
    on_master = np.eye(threads)[0]
    main = Node("main", on_master * forks * between_s, on_master, [region])
    return write_cube(path, main, threads=threads)


def test_fork_and_join_are_not_serial_work(tmp_path):
    one, four = forking(tmp_path / "1", 1, 1e-6), forking(tmp_path / "4", 4, 2e-5)
    assert categories(four)["runtime"] == pytest.approx(0.2)
    for result in cubetools.scaling(four), cubetools.scaling(one, four), cubetools.diff(one, four):
        assert "fork and join" in words(result)
        assert "serial work" not in words(result)


def test_a_millisecond_between_regions_is_serial_work(tmp_path):
    one, four = forking(tmp_path / "1", 1, 1e-3), forking(tmp_path / "4", 4, 1e-3)
    assert "runtime" not in categories(four)
    for result in cubetools.scaling(four), cubetools.diff(one, four):
        assert "serial work" in words(result)
        assert "thread 0" in words(result)


@pytest.mark.parametrize(("gap_s", "work_s"), [(3e-7, 1), (1e-4, 101)])
def test_a_polling_loop_is_no_work_unless_it_computes(tmp_path, gap_s, work_s):
    poll = Node("MPI_Testany", 0.5, 10**6, role="point2point", paradigm="mpi")
    main = Node("main", 1, children=[Node("await_message", 10**6 * gap_s, children=[poll])])
    assert categories(write_cube(tmp_path / "run", main))["work"] == pytest.approx(work_s)


@pytest.mark.parametrize(("call_s", "work_s"), [(3e-7, 1), (1e-4, 101)])
def test_what_a_polling_loop_calls_is_no_work_unless_it_computes(tmp_path, call_s, work_s):
    poll = Node("MPI_Testany", 0.5, 10**6, role="point2point", paradigm="mpi")
    rounds = [Node("is_done", 10**6 * call_s, 10**6), Node("progress", 0.2, 10**6, [poll])]
    main = Node("main", 1, children=[Node("await_message", 0.2, children=rounds)])
    assert categories(write_cube(tmp_path / "run", main))["work"] == pytest.approx(work_s)


def test_samples_inside_mpi_are_mpi(tmp_path):
    call = mpi("MPI_Recv", 1)
    call.children = [Node("opal_progress", 5, paradigm="sampling")]
    main = Node("main", 2, children=[call], paradigm="sampling")
    assert categories(write_cube(tmp_path / "run", main)) == {"work": 2, "mpi": 6}


def test_another_metric_is_not_called_work(tmp_path):
    send = mpi("MPI_Send", 1)
    send.metrics = {"bytes_sent": [10, 90]}
    metrics = (VISITS, TIME, MetricSpec("bytes_sent", "UINT64", unit="bytes"))
    run = write_cube(tmp_path / "run", Node("main", children=[send]), ranks=2, metrics=metrics)
    said = words(cubetools.tree(run, "bytes_sent", spread=True))
    assert "MPI_Send has the most uneven bytes_sent: up to 90 B on rank 1" in said
    assert "work" not in said


def test_a_difference_with_positive_sums_is_known_by_its_visits(tmp_path):
    main = Node("main", -1, 0, [Node("solve", 3, 0)])
    profile = cubetools.load(write_cube(tmp_path / "run", main))
    assert profile.totals().tolist() == [-1, 3]
    assert "difference of two profiles" in profile.warnings[0]


def test_idle_threads_of_a_summary_are_not_time(tmp_path):
    def run(name, idle_s, metrics):
        idle = {"omp_idle_threads": [0, idle_s]}
        serial = Node("read_input", [3, idle_s], [1, 0], metrics=idle)
        main = Node("main", 0, [1, 0], [serial, omp("parallel", "a.c:5", 2)])
        return write_cube(tmp_path / name, main, threads=2, metrics=metrics)

    idle_threads = MetricSpec("omp_idle_threads", storage="INCLUSIVE", unit="sec")
    profile, summary = run("a", 0, (VISITS, TIME)), run("b", 3, (VISITS, TIME, idle_threads))
    assert categories(summary) == {"work": 7, "idle": 3}
    assert cubetools.tree(summary).total_time_s == 10
    assert words(cubetools.tree(summary)) == words(cubetools.tree(profile))
    assert not cubetools.diff(profile, summary).nodes["delta"].any()


@pytest.mark.parametrize(
    ("summary", "profile"),
    [
        ("cases/reading/cubelib/summary4.cubex", "scaling/strong/scorep_amdahl_Ox4_sum"),
        ("cases/reading/cubelib/summaryq.cubex", "tasks/scorep-queens-2t"),
        ("public/profiles/scalasca-summary", "public/profiles/scorep-8.0-bad-checksum"),
    ],
)
def test_a_summary_gives_the_answers_of_its_profile(shared, summary, profile):
    ours, theirs = cubetools.load(shared / summary), cubetools.load(shared / profile)
    assert ours.warnings == ()
    for metric in "time", "visits":
        assert ours.values(metric) == pytest.approx(theirs.values(metric), abs=1e-12)
    analyses = [cubetools.tree, cubetools.scaling] + [cubetools.cutoff] * ("queens" in profile)
    for analyse in analyses:
        assert words(analyse(ours)) == words(analyse(theirs))


def test_recorded_cases(shared):
    cases = shared / "cases" / "reading"
    pop = only_run(cases / "rank2-slow")["pop"]
    assert (pop["communication_efficiency"], pop["load_balance"]) == pytest.approx(
        (0.86, 0.54), abs=0.01
    )
    times = categories(cases / "io-posix")
    shares = [times[key] / sum(times.values()) for key in ("work", "io")]
    assert shares == pytest.approx([0.09, 0.35], abs=0.015)
    assert categories(cases / "hip-grouped.cubex")["runtime"] == pytest.approx(
        categories(cases / "kokkos")["work"], rel=0.02
    )
    for run in "cases/tasks/tiny-region", "apps/lulesh-forkjoin-default":
        said = words(cubetools.scaling(shared / run))
        assert "fork and join" in said
        assert "serial work" not in said
    kripke = cubetools.scaling(shared / "public/profiles/scorep-7.0-counters")
    assert "ranks 0-15, 48-79 and 112-127" in words(kripke)


def test_workers_are_named_in_ranges():
    assert name_workers([7, 0, 1, 2, 3]) == "ranks 0-3 and 7"
    assert name_workers([2], [0, 1]) == "rank 2, threads 0 and 1"
    assert name_workers(None, range(0, 20, 2)) == "threads 0, 2, 4, 6, 8 and 5 more"


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 0.2)), min_size=2))
def test_the_overloaded_are_those_that_stand_apart(workers):
    is_slow = np.array([True, False, *(slow for slow, _ in workers)])
    loads = 1 + 10 * is_slow + [0, 0, *(noise for _, noise in workers)]
    assert (overloaded(loads) == is_slow).all()


@pytest.mark.parametrize(
    ("chosen", "name"),
    [
        ([0, 1, 2, 3], "ranks 0 and 1"),
        ([0, 2, 4, 6], "thread 0 of every rank"),
        ([0, 3], "rank 0, thread 0; rank 1, thread 1"),
        ([0, 1, 5, 7], "rank 0; ranks 2 and 3, thread 1"),
    ],
)
def test_a_name_holds_the_chosen_threads_and_no_others(chosen, name):
    rank, thread = np.divmod(np.arange(8), 2)
    locations = Locations(rank, thread, np.ones(8, int), [""] * 8)
    assert locations.name(np.isin(np.arange(8), chosen)) == name

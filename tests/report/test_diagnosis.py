"""Runs with planted losses: the cause, the place and the stake of the first finding."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import TIME, VISITS, Node, omp, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import program

MAIN_THREAD = np.eye(4)[0]


def function(name, line, time=0.0, visits=1, children=()):
    return Node(name, time, visits, list(children), file="p.c", line=line)


def loop(line, loads, entries=10, inside=()):
    """A parallel loop as OPARI2 records it."""
    loads = np.array(loads, float)
    barrier = omp("implicit barrier", f"p.c:{line + 3}", loads.max() - loads, entries)
    own = loads - sum(np.sum([each.time, *(c.time for c in each.children)], 0) for each in inside)
    shared = omp("for", f"p.c:{line}", own, entries, [*inside, barrier])
    return omp("parallel", f"p.c:{line}", 0.0, entries, [shared])


def diagnosed(path, *children, own=0.0, **layout):
    main = function("main", 1, own, children=children)
    return cubetools.report(write_cube(path, program("p", main), **layout or {"threads": 4}))


def losses(report):
    return [
        (each.cause, each.places[0].line, round(each.stake_s, 6))
        for each in report.findings
        if each.stake_s
    ]


def test_an_uneven_loop_gets_a_schedule_with_a_chunk(tmp_path):
    rows = function("row", 5, np.array([1.0, 2, 3, 6]), 10_000)
    report = diagnosed(tmp_path, loop(20, [1, 2, 3, 6], inside=[rows]))
    assert losses(report) == [("loop_imbalance", 20, 3)]
    # 4,000 iterations each time, in 50 chunks for each thread.
    assert "schedule(dynamic, 20)" in report.findings[0].action
    assert "thread 3" in report.findings[0].reason


def test_a_later_barrier_holds_the_waiting_of_the_uneven_loop(tmp_path):
    even, uneven = omp("for", "p.c:10", 5.0), omp("for", "p.c:20", np.array([4.0, 0, 0, 0]))
    barrier = omp("implicit barrier", "p.c:30", np.array([0.0, 4, 4, 4]))
    report = diagnosed(tmp_path, omp("parallel", "p.c:8", children=[even, uneven, barrier]))
    assert losses(report) == [("loop_imbalance", 20, 3)]


def test_serial_code_is_named_by_the_function_and_not_by_its_helper(tmp_path):
    def spin(time):
        return function("spin", 2, time)

    setup = function("setup", 40, children=[spin(4 * MAIN_THREAD)])
    report = diagnosed(tmp_path, setup, loop(20, [2] * 4, inside=[spin(np.full(4, 2.0))]))
    assert losses(report) == [("serial", 40, 3)]
    assert report.to_dict()["useful"] == pytest.approx(0.5)


def test_a_single_block_is_serial_code(tmp_path):
    block = omp("single sblock", "p.c:12", children=[function("merge", 50, 4 * MAIN_THREAD)])
    barrier = omp("implicit barrier", "p.c:14", 4 - 4 * MAIN_THREAD)
    single = omp("single", "p.c:12", children=[block, barrier])
    assert losses(diagnosed(tmp_path, omp("parallel", "p.c:8", 1.0, children=[single]))) == [
        ("serial", 50, 3)
    ]


def test_a_queue_for_a_lock_is_no_imbalance(tmp_path):
    held = omp("critical sblock", "p.c:22", np.ones(4), 100)
    critical = omp("critical", "p.c:22", np.array([1.0, 2, 3, 3]), 100, [held])
    report = diagnosed(tmp_path, loop(20, [2, 3, 4, 4], inside=[critical]))
    assert losses(report) == [("lock_contention", 22, 3)]


def test_tiny_regions_are_no_serial_code(tmp_path):
    report = diagnosed(tmp_path, loop(20, [0.1] * 4, entries=100_000), own=0.4 * MAIN_THREAD)
    assert losses(report) == [("tiny_regions", 20, 0.4)]


def exchange(time, visits=10):
    call = Node("MPI_Allreduce", time, visits, role="all2all", paradigm="mpi")
    return function("exchange", 70, children=[call])


@given(st.integers(0, 7), st.floats(1, 10))
def test_the_slow_rank_is_named_and_the_waiting_goes_to_its_function(tmp_path_factory, slow, extra):
    loads = 1 + extra * np.eye(8)[slow]
    children = (
        function("flux", 30, 2.0),
        function("react", 60, loads),
        exchange(loads.max() - loads),
    )
    report = diagnosed(tmp_path_factory.mktemp("run"), *children, ranks=8)
    assert losses(report) == [("rank_imbalance", 60, pytest.approx(extra * 7 / 8, abs=1e-5))]
    assert report.findings[0].ranks == (slow,)
    time = report.to_dict()["time"]
    assert sum(each["time_s"] for each in time) == pytest.approx(3 + extra)


@pytest.mark.parametrize(("call_s", "stake_s"), [(4e-7, 3), (1e-4, 0)])
def test_the_functions_of_a_loop_that_only_polls_are_waiting(tmp_path, call_s, stake_s):
    """Rank 0 works 4 s longer. The others spin meanwhile, or do real work between their polls."""
    polls = np.round(4 / (call_s + 2e-7) * (1 - MAIN_THREAD)).astype(int)
    test = Node("MPI_Test", 2e-7 * polls, polls, role="point2point", paradigm="mpi")
    ready = function("ready", 50, call_s * polls, polls, [test])
    children = function("flux", 30, 2 + 4 * MAIN_THREAD), function("sweep", 40, children=[ready])
    expected = [("rank_imbalance", 30, pytest.approx(stake_s, rel=0.01))] if stake_s else []
    assert losses(diagnosed(tmp_path, *children, ranks=4)) == expected


def test_time_in_mpi_on_every_rank_has_a_cause_only_if_the_calls_are_quick(tmp_path):
    def first(visits):
        children = function("flux", 30, 2.0), exchange(1.0, visits)
        return diagnosed(tmp_path / str(visits), *children, ranks=4).findings[0]

    assert first(10**6).cause == "transfer"
    assert (first(10).cause, "Trace" in first(10).action) == (None, True)


def test_a_rank_that_writes_for_all_is_a_matter_of_files(tmp_path):
    write = Node("write", 4 * MAIN_THREAD, 5, role="file io", paradigm="io")
    children = function("dump", 80, children=[write]), function("flux", 30, 2.0)
    report = diagnosed(tmp_path, *children, exchange(4 - 4 * MAIN_THREAD), ranks=4)
    assert (losses(report), report.findings[0].ranks) == ([("io", 80, 4)], (0,))


def test_overhead_comes_alone_and_every_command_warns(tmp_path):
    tiny = function("dot", 9, np.array([1.0, 1, 1, 4]), 10**7)
    report = diagnosed(tmp_path, loop(20, [1, 1, 1, 4], inside=[tiny]))
    assert [each[:2] for each in losses(report)] == [("measurement_overhead", 9)]
    for result in (cubetools.tree(tmp_path), cubetools.scaling(tmp_path)):
        assert any("cubetools filter" in each for each in result.warnings)


def test_work_that_grows_with_the_team(tmp_path):
    for threads, each_s in ((1, 4.0), (4, 3.0)):
        main = function(
            "main", 1, children=[loop(10, [4 / threads] * threads), loop(20, [each_s] * threads)]
        )
        write_cube(tmp_path / f"t{threads}", program("p", main), threads=threads)
    assert losses(cubetools.report(tmp_path / "t1", tmp_path / "t4")) == [("more_work", 20, 2)]


def test_two_problems_come_by_stake_and_a_healthy_run_gets_one_line(tmp_path):
    both = diagnosed(
        tmp_path / "both", function("setup", 40, 2 * MAIN_THREAD), loop(20, [1, 1, 1, 5])
    )
    assert losses(both) == [("loop_imbalance", 20, 3), ("serial", 40, 1.5)]
    (finding,) = diagnosed(tmp_path / "healthy", loop(20, [5, 5, 5, 5.1])).findings
    assert (finding.tone, finding.reason) == ("fine", "")


@pytest.mark.parametrize("case", ["producer", "chains", "lock", "few", "lopsided", "merge"])
def test_report_says_of_tasks_what_tasks_says(case):
    run = FIXTURES / "holdups" / case
    ours, theirs = cubetools.report(run).findings[0], cubetools.tasks(run).findings[0]
    assert (ours.cause, ours.stake_s, ours.places) == (theirs.cause, theirs.stake_s, theirs.places)


def test_the_source_line_is_shown_only_if_the_file_still_has_it(tmp_path):
    run = shutil.copytree(FIXTURES / "tasks/scorep-flat-2t", tmp_path / "run")
    source = shutil.copy(FIXTURES / "programs/flat.c", tmp_path)
    assert cubetools.report(run).findings[0].code.startswith("flat.c:28: #pragma omp task")
    (tmp_path / "flat.c").write_text("\n" + (tmp_path / source).read_text())
    assert cubetools.report(run).findings[0].code == ""


def test_a_file_that_is_no_source_is_never_shown(tmp_path):
    (secret := tmp_path / "key").write_text("setup secret\n")
    (tmp_path / "link.c").symlink_to(secret)
    for at, file in enumerate((secret, tmp_path / "link.c")):
        setup = Node("setup", 4 * MAIN_THREAD, file=str(file), line=1)
        assert "secret" not in diagnosed(tmp_path / f"run{at}", setup, loop(20, [1] * 4)).render()


def test_the_answer_of_a_table_is_not_pushed_off(run):
    runs = (FIXTURES / "holdups" / case for case in ("producer", "lock", "few", "chains"))
    table = FIXTURES / "tables/contention.csv"
    report = cubetools.report(*runs, table)
    assert sum(each.cause is not None for each in report.findings) <= 3
    assert cubetools.contention(table).findings[0].headline in report.render("markdown")


def test_planted_waiting(shared):
    with (shared / "waits/causes.csv").open() as file:
        planted = {row["trace"]: row for row in reversed(list(csv.DictReader(file)))}
    for name in ("balanced", "halo", "halo-fixed", "moving", "moving-fixed", "wavefront"):
        found = [each for each in cubetools.report(shared / "waits" / name).findings if each.cause]
        if planted[name]["function"] == "none":
            assert found == []
        else:
            assert found[0].places[0].region == planted[name]["function"]


def test_a_run_that_its_measurement_slowed_down(shared):
    runs = shared / "cases/public/btmz-filter"
    (finding,) = cubetools.report(runs / "unfiltered").findings
    assert finding.cause == "measurement_overhead"
    assert finding.stake_s == pytest.approx(40.4 - 12.4, rel=0.1)
    assert "measurement_overhead" not in [
        e.cause for e in cubetools.report(runs / "filtered").findings
    ]


def test_ranks_that_wait_in_finalize_wait_for_the_last_work(tmp_path):
    finalize = Node("MPI_Finalize", 4 - 4 * MAIN_THREAD, role="function", paradigm="mpi")
    children = function("flux", 30, 2.0), function("dump", 60, 4 * MAIN_THREAD), finalize
    assert losses(diagnosed(tmp_path, *children, ranks=4)) == [("rank_imbalance", 60, 3)]


def test_one_collective_that_holds_even_its_last_rank_is_transfer(tmp_path):
    scatter = Node("MPI_Scatter", 8 - 2 * MAIN_THREAD, role="one2all", paradigm="mpi")
    report = diagnosed(tmp_path, function("fill", 30, 2 * MAIN_THREAD), scatter, ranks=4)
    assert losses(report) == [("transfer", 1, 6), ("rank_imbalance", 30, 1.5)]
    assert "less data" in report.findings[0].action


def team(work_s, waiting_s, entries):
    barrier = omp("implicit barrier", "p.c:23", waiting_s, entries)
    shared = omp("for", "p.c:20", work_s, entries, [barrier])
    return omp("parallel", "p.c:20", 0.0, entries, [shared])


@pytest.mark.parametrize(
    ("work_s", "waiting_s", "fork_s", "entries", "is_sharing"),
    [
        # As a stencil was recorded on one core: with spinning threads, and with sleeping ones.
        (0.023, [1.576, 0.0], 1.59, 200, True),
        (0.112, [0.058, 0.067], 0.074, 1000, True),
        # All work is on one thread, and then on the other.
        (0.112, [0.112, 0.112], 0.005, 1000, False),
        # Tiny regions on a loaded machine.
        (0.0002, [0.02, 0.02], 0.02, 300, False),
    ],
)
def test_threads_that_share_a_core_have_no_fault_in_their_loop(
    tmp_path, work_s, waiting_s, fork_s, entries, is_sharing
):
    region = team(work_s, np.array(waiting_s), entries)
    found = diagnosed(tmp_path, region, own=np.array([fork_s, 0]), threads=2).findings
    assert (found[0].headline == "The threads share cores.") == is_sharing
    assert any(each.cause for each in found) != is_sharing
    study = cubetools.scaling(tmp_path)
    assert (study.findings[0].headline == "The threads share cores.") == is_sharing
    assert any("shared cores" in each for each in study.warnings) == is_sharing


def test_work_that_doubles_with_the_threads_is_not_called_healthy(tmp_path):
    for threads in (1, 2):
        main = function("main", 1, children=[loop(20, [4.0] * threads)])
        write_cube(tmp_path / f"{threads}t", program("p", main), threads=threads)
    (finding,) = cubetools.report(tmp_path).findings
    assert "if its problem grew" in finding.headline
    assert "a speedup of only 1.00" in finding.reason and "--strong" in finding.action
    (grown, *_) = cubetools.report(tmp_path, weak=False).findings
    assert (grown.cause, grown.stake_s) == ("more_work", pytest.approx(2))


def test_loops_that_moved_to_other_lines_are_compared_by_their_function(tmp_path):
    for threads, line in ((1, 20), (2, 50)):
        main = function("main", 1, children=[loop(line, [4.0 / threads] * threads)])
        write_cube(tmp_path / f"{threads}t", program("p", main), threads=threads)
    assert cubetools.scaling(tmp_path).losses.loss_s.abs().max() == pytest.approx(0)


@pytest.mark.parametrize(
    ("work_s", "sent", "is_sharing"), [(0.01, 1600, True), (0.01, 1e9, False), (0.3, 1600, False)]
)
def test_slow_calls_with_no_work_and_no_data_to_wait_for_mean_shared_cores(
    tmp_path, work_s, sent, is_sharing
):
    call = Node("MPI_Allreduce", 0.8, 200, role="all2all", paradigm="mpi")
    call.metrics = {"bytes_sent": sent}
    layout = {"ranks": 4, "metrics": (VISITS, TIME, replace(VISITS, name="bytes_sent"))}
    first = diagnosed(tmp_path, function("flux", 30, work_s), call, **layout).findings[0]
    assert first.headline.startswith("The ranks share cores") == is_sharing


def test_a_collective_write_that_one_rank_does_for_all_is_io(tmp_path):
    write = Node("MPI_File_write_all", np.array([9.0, 1]), role="file io", paradigm="mpi")
    barrier = Node("MPI_Barrier", np.array([0.0, 8]), role="barrier", paradigm="mpi")
    dump = function("dump", 40, children=[write])
    report = diagnosed(tmp_path, function("flux", 30, 1.0), dump, barrier, ranks=2)
    assert losses(report) == [("io", 40, 9)]


def test_long_gaps_between_polls_are_not_called_healthy(tmp_path):
    poll = Node("MPI_Iprobe", 0.001, 2000, role="point2point", paradigm="mpi")
    waiting = function("await_halo", 30, 0.4, 40, [poll])
    (finding,) = diagnosed(tmp_path, function("flux", 20, 0.5), waiting, ranks=2).findings
    assert "in await_halo (p.c:30) may be work or waiting" in finding.headline


@pytest.mark.parametrize("threads", [1, 2])
def test_a_region_with_a_small_team_leaves_the_other_threads_idle(tmp_path, threads):
    takes_part = np.arange(4) < threads
    shared = omp("for", "p.c:50", 8.0 / threads * takes_part, 10 * takes_part)
    small = omp("parallel", "p.c:50", 0.0, 10 * takes_part, [shared])
    report = diagnosed(tmp_path, loop(20, [1, 1, 1, 1]), small)
    assert losses(report) == [("serial", 50, 8 / threads - 2)]
    assert f"only {threads} of 4 threads" in report.findings[0].headline


def test_nested_teams_are_not_too_small():
    report = cubetools.report(FIXTURES / "both/scorep-nested-teams/traces.otf2")
    assert "runs on only" not in report.render("table")


def test_work_far_beyond_any_grown_problem_is_a_loss(tmp_path):
    for threads, work_s in ((1, 1.0), (2, 7.0)):
        main = function("main", 1, children=[loop(20, [work_s] * threads)])
        write_cube(tmp_path / f"{threads}t", program("p", main), threads=threads)
    assert losses(cubetools.report(tmp_path)) == [("more_work", 20, 6.5)]


def test_what_several_runs_have_in_common_stands_once(tmp_path):
    for name in ("gnu", "intel", "cray"):
        main = function("main", 1, children=[loop(20, [1, 2, 3, 6])])
        write_cube(tmp_path / name, program("p", main), threads=4)
    assert losses(cubetools.report(tmp_path)) == [("loop_imbalance", 20, 3)]


def test_workers_that_record_no_entry_of_their_region_are_in_its_team(tmp_path):
    """As in Paraver, where only the main thread enters a parallel region."""
    body = function("body", 21, np.array([6.0, 2, 2, 2]), 10)
    region = omp("parallel", "p.c:20", 0.0, 10 * MAIN_THREAD, [body])
    assert "runs on only" not in diagnosed(tmp_path, region).render("table")

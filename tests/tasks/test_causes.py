"""Programs with one planted cause each: it comes first, and both commands name it."""

import numpy as np
import pytest

import cubetools
from tests.support.cube_writer import Node, omp, task_holder, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import program
from tests.support.planted_tasks import WAIT, Call, Task, planted

HOLDUPS = FIXTURES / "holdups"
# With the seconds that the program's own remedy won, without Score-P.
PLANTED = {
    "producer": ("slow_producer", 0.054),
    "serial": ("serial", 0.057),
    "chains": ("ordering", 0.037),
    "lock": ("lock_contention", 0.056),
    "few": ("too_few_tasks", 0.025),
    "lopsided": ("runtime_taskwait", 0.066),
}


def causes(result):
    return [finding.cause for finding in result.findings if finding.cause]


def said(result):
    return " ".join(f"{each.headline} {each.reason} {each.action}" for each in result.findings)


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
@pytest.mark.parametrize("case", PLANTED)
def test_the_planted_cause_is_the_only_one_and_its_stake_is_the_gain(case, file):
    cause, gain_s = PLANTED[case]
    for analyse in (cubetools.tasks, cubetools.cutoff):
        result = analyse(HOLDUPS / case / file)
        (finding,) = [each for each in result.findings if each.cause]
        assert finding.cause == cause
        assert finding.stake_s == pytest.approx(gain_s, rel=0.25)
        assert f" in {case}" in finding.headline
        assert "are fine" not in said(result)
        assert "taskgroup" not in said(result)


@pytest.mark.parametrize("case", PLANTED)
def test_a_larger_team_has_the_same_cause(case):
    assert PLANTED[case][0] in causes(cubetools.tasks(HOLDUPS / case, threads=16))


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
def test_a_healthy_run_has_no_cause_and_a_final_clause_is_one(file):
    assert {each.tone for each in cubetools.tasks(HOLDUPS / "healthy" / file).findings} == {"fine"}
    assert causes(cubetools.tasks(HOLDUPS / "final" / file)) == ["clause_cutoff"]


@pytest.mark.parametrize("case", ["lopsided", "merge"])
def test_a_recursion_that_something_else_holds_back_gets_no_verdict_or_speedup(case):
    (recursion,) = cubetools.cutoff(HOLDUPS / case).to_dict()["recommendations"]
    assert (recursion["verdict"], recursion["speedup"]) == (None, [])


def test_an_uneven_loop_is_no_fault_of_the_tasks_that_run_in_its_barrier():
    trace = HOLDUPS / "beside"
    for run in (trace, cubetools.load(trace)):
        assert not [each for each in cubetools.tasks(run).findings if each.stake_s]
        report = cubetools.report(run)
        assert (causes(report), report.findings[0].places[0].line) == (["loop_imbalance"], 15)
        # The second half of a triangle has three quarters of its work.
        assert report.findings[0].stake_s == pytest.approx(report.to_dict()["run_time_s"] / 3, 0.1)


def test_tasks_outside_any_parallel_region_are_serial(tmp_path):
    alone = np.array([1.0, 0.0])
    task = omp("task", "q.c:10", 4 * alone, 100 * alone)
    created = omp("create task", "q.c:10", 1e-4 * alone, 100 * alone)
    main = Node("main", 0.0, alone, [created, task, omp("parallel", "q.c:30", 1.0)])
    run = write_cube(tmp_path, program("q", task_holder(task), main), threads=2)
    for analyse in (cubetools.tasks, cubetools.report):
        first = analyse(run).findings[0]
        assert (first.cause, first.stake_s) == ("serial", pytest.approx(2))
        assert "outside any parallel region" in first.headline


def test_serial_merges_are_no_matter_of_the_cut_off():
    for analyse in (cubetools.tasks, cubetools.cutoff):
        result = analyse(HOLDUPS / "merge")
        assert causes(result) == ["ordering"]
        assert "after it has waited" in said(result)
        assert "deeper" not in said(result)


@pytest.mark.parametrize(
    ("case", "parallelism", "source"), [("chains", 2, "starts"), ("lock", 3 / 2, "locks")]
)
def test_the_parallelism_counts_what_the_graph_lacks(case, parallelism, source):
    result = cubetools.tasks(HOLDUPS / case).to_dict()
    assert result["parallelism"] == pytest.approx(parallelism, rel=0.05)
    assert (result["span_source"], result["critical_path"]) == (source, [])


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
def test_waiting_for_a_lock_is_no_own_time(file):
    (construct,) = cubetools.tasks(HOLDUPS / "lock" / file).to_dict()["constructs"]
    # Each of the 40 sleeps for at least 3 ms, and waits longer than that.
    assert 0.12 < construct["time_s"] < 0.14


def test_a_run_that_its_graph_does_not_explain_gets_no_span():
    # For half of the run one thread takes no task, as if it were preempted or they were ordered.
    alone = [Task([100]) for _ in range(300)]
    halves = [[Task([100]) for _ in range(250)] for _ in "ab"]
    result = cubetools.tasks(planted([[*alone, WAIT], []], halves))
    assert (result.parallelism, causes(result)) == (None, [])
    assert "does not show why" in said(result)
    assert "are fine" not in said(result)


def test_a_few_preempted_tasks_make_no_span():
    def parallelism(long):
        sizes = [long if at % 100 == 50 else 40 for at in range(400)]
        return cubetools.tasks(planted([[Task([size]) for size in sizes]])).parallelism

    assert parallelism(20_000) == pytest.approx(400, rel=0.01)
    assert parallelism(200_000) == pytest.approx(4.08, rel=0.01)


def test_recursions_that_share_a_directive_are_kept_apart_if_their_sizes_differ():
    def verdicts(leaf):
        def halves(levels, work):
            return [*(Task(halves(levels - 1, work)) for _ in "ab"), WAIT] if levels else [work]

        body = [Call("solve", halves(5, 2000)), *halves(9, leaf)]
        found = cubetools.tasks(planted([body])).to_dict()["constructs"]
        return [(each["tasks"], each["verdict"]) for each in found]

    assert verdicts(0.5) == [(1022, "too small"), (62, "ok")]
    assert verdicts(1500) == [(1084, "ok")]


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ("cholesky/p-chol4", "tasks_too_small"),
        ("depend-chain/t-schain", "ordering"),
        ("grainsize/p-batch", "tasks_too_small"),
        ("if-clause/p-fibif", "clause_cutoff"),
        ("if-clause/t-sfibif2", "clause_cutoff"),
        ("ompt-taskloop/ot-tloop-s", "tasks_too_small"),
        ("ompt-taskloop/op-tl2-2", None),
        ("serial-merge/t-smerge", "ordering"),
        ("shared-helper/t-two", "tasks_too_small"),
        ("slow-producer/p-sprod", "slow_producer"),
        ("slow-producer/t-sprod", "slow_producer"),
        ("sparselu-preempted/t-sparselu", None),
        ("task-critical/t-scrit", "lock_contention"),
        ("v9-taskwait/depend", None),
    ],
)
def test_recorded_programs(shared, run, cause):
    for analyse in (cubetools.tasks, cubetools.cutoff):
        assert causes(analyse(shared / "cases/tasks" / run)) == [cause] * bool(cause)


@pytest.mark.parametrize(
    ("run", "least", "most"),
    [
        ("depend-chain/t-schain", 1, 1.05),
        ("task-critical/t-scrit", 1, 1.05),
        ("v9-taskwait/depend", 7.9, 8.1),
        ("v9-taskwait/nowait", 7.9, 8.1),
        ("sparselu-preempted/t-sparselu", 8, 40),
        ("late-barrier", 100, 1000),
    ],
)
def test_recorded_parallelism(shared, run, least, most):
    assert least <= cubetools.tasks(shared / "cases/tasks" / run).parallelism <= most


def test_remedies_are_possible_in_that_code(shared):
    cases = shared / "cases/tasks"
    assert "taskloop" not in said(cubetools.tasks(cases / "cholesky/p-chol4"))
    (loop,) = cubetools.tasks(cases / "grainsize/p-batch").to_dict()["constructs"]
    assert loop["tasks"] / loop["batch"] <= 64 * 2
    taskloop = cubetools.cutoff(cases / "ompt-taskloop/ot-tloop-s")
    assert (taskloop.recommendations, "grainsize" in said(taskloop)) == ([], True)


def test_a_taskloop_that_is_not_recorded_is_no_serial_code(shared):
    cases = shared / "cases/tasks"
    one, two = cases / "taskloop/p-tl2-1", cases / "taskloop/p-tl2-2"
    for result in (cubetools.tasks(two), cubetools.scaling(two), cubetools.diff(one, two)):
        assert "so does a `taskloop`" in said(result)
        assert "Share out" not in said(result)
    runs = (cases / f"ompt-taskloop/op-tl2-{threads}" for threads in (1, 2))
    work = cubetools.diff(*runs).to_dict()["categories"]["work"]
    assert work["other_s"] == pytest.approx(work["base_s"], rel=0.02)

"""The estimates of a trace, against traces that Score-P wrote along with the profile."""

import pytest

import cubetools
from cubetools.errors import InputError
from cubetools.quantities import as_bytes
from tests.support.cube_writer import Node, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import mpi, task_run

APPS = "cg-2r-a clover-30 clover-35-visit ft is-2r lulesh-forkjoin-default mg-mpionly"
MIB = 2**20


def assert_estimated(run):
    size = sum(path.stat().st_size for path in run.glob("traces/*.evt"))
    assert cubetools.filter(run).to_dict()["total_trace_bytes"] == pytest.approx(size, 0.1)


@pytest.mark.parametrize(
    "run",
    [
        "phases/scorep-hybrid",
        "task-traces/scorep-queens",
        "both/scorep-sampled",
        "both/scorep-nested-teams",
    ],
)
def test_messages_teams_tasks_and_samples_count(run):
    assert_estimated(FIXTURES / run)


@pytest.mark.parametrize(
    "run", [*(f"apps/{n}" for n in APPS.split()), "task-traces/scorep-bisect-ompt"]
)
def test_applications(shared, run):
    assert_estimated(shared / run)


def test_a_profile_that_we_wrote_gives_the_same_estimate(shared, tmp_path):
    run = shared / "apps/lulesh-forkjoin-default"
    back, original = map(cubetools.filter, (cubetools.export(run, tmp_path / "a.cubex"), run))
    assert back.choice.before.total_trace_bytes == original.choice.before.total_trace_bytes


def test_memory_covers_the_fullest_process_and_a_chunk_for_each_thread(tmp_path):
    main = Node("main", 1.0, 1, [Node("f", 1e3, [10**6] * 8 + [1] * 8)])
    result = cubetools.filter(write_cube(tmp_path, main, ranks=2, threads=8))
    memory = result.to_dict()["memory_bytes"]
    assert 8 * (24e6 + MIB) < memory < 1.2 * 8 * (24e6 + MIB)
    assert f"export SCOREP_TOTAL_MEMORY={memory // MIB}M" in result.text + str(result.findings)


def test_memory_covers_the_profile_of_every_task(tmp_path):
    """Score-P 8.4 held 59.4 MB for the profile of 348,150 tasks."""
    root = task_run(1.0, 1.0, 1.0)
    root.children[0].children[0].visits = 348_150
    found = cubetools.filter(write_cube(tmp_path, root)).to_dict()
    assert 59.4e6 < found["memory_bytes"] - found["trace_bytes"] < 75e6


@pytest.fixture
def slow_calls(tmp_path):
    """None is short. They write 24, 12 and 2.4 MB, and the first one calls MPI."""
    calls = [Node("halo", 1e3, 10**6, [mpi("MPI_Send", 1.0)]), Node("a", 1e3, 5 * 10**5)]
    return write_cube(tmp_path / "run", Node("main", 1.0, 1, [*calls, Node("b", 1e3, 10**5)]))


@pytest.mark.parametrize(
    ("budget", "names"),
    [
        ("--max-size=40MB", []),
        ("--max-size=30MB", ["a"]),
        ("--max-size=25MB", ["a", "b"]),
        ("--max-size=3MB", ["halo", "a", "b"]),
        ("--max-memory=32M", ["a"]),
    ],
)
def test_a_budget_takes_the_most_visited_first_and_callers_last(
    run_json, slow_calls, budget, names
):
    assert [each["name"] for each in run_json("filter", slow_calls, budget)["regions"]] == names


def test_a_budget_that_no_filter_meets(run, slow_calls):
    outcome = run("filter", slow_calls, "--max-size", "50")
    assert outcome.exit_code == 1
    assert "budget" in outcome.stdout
    with pytest.raises(InputError, match="above 0"):
        cubetools.filter(slow_calls, max_memory=0)


def test_sizes_as_people_and_score_p_spell_them():
    sizes = [as_bytes(each) for each in ("2GB", "1,5 kB", "16000k", "4MiB", 7)]
    assert sizes == pytest.approx([2e9, 1500, 16000 * 1024, 4 * MIB, 7])

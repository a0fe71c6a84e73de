import shlex

import pytest

import cubetools
from cubetools.analysis.tasks.cutoff.verify import Verification
from tests.support.paths import FIXTURES
from tests.support.planted_recursions import uneven, write_profile

QUEENS = FIXTURES / "tasks/scorep-queens-2t"


def test_the_command_runs_at_the_advice_and_its_neighbours(tmp_path, run_json):
    log = tmp_path / "log"
    command = f'echo noise; echo "{{cutoff}}/${{OMP_NUM_THREADS}}" >> {shlex.quote(str(log))}'
    result = run_json("cutoff", QUEENS, "--verify", command, "--repeats", 2)
    assert log.read_text().split() == ["0/2", "1/2", "2/2", "3/2", "4/2"] * 2
    assert [row["cutoff"] for row in result["verified"]] == [0, 1, 2, 3, 4]
    assert min(row["measured"] for row in result["verified"]) == 1


@pytest.mark.parametrize(
    ("command", "cause"), [("true", "{cutoff}"), ("echo no luck >&2; exit 3 #{cutoff}", "no luck")]
)
def test_a_command_that_cannot_be_timed(run, command, cause):
    outcome = run("cutoff", QUEENS, "--verify", command)
    assert outcome.exit_code == 2
    assert cause in outcome.stderr


def test_nothing_runs_without_advice(tmp_path):
    command = f"touch {shlex.quote(str(tmp_path))}/{{cutoff}}"
    result = cubetools.cutoff(FIXTURES / "layouts/scorep-v8-untagged", verify=command)
    assert result.verification is None
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("at_one", "at_three", "verdict"),
    [
        ([2.0, 2.0, 2.1], [0.99, 1.0, 1.2], "confirms depth 2"),
        ([2.0, 2.0, 2.1], [0.7, 0.8, 1.1], "cannot tell"),
        ([2.0, 2.0, 2.1], [1.1, 1.02, 0.9], "cannot tell"),
        ([1.05, 1.04, 1.08], [1.01, 1.03, 1.1], "cannot tell"),
        ([2.0, 2.0, 2.1], [0.7, 0.8, 0.9], "favours depth 3"),
        ([2.0], [1.5], "cannot tell"),
        ([2.0], [0.5], "cannot tell"),
    ],
)
def test_timings_are_judged_with_their_noise(at_one, at_three, verdict):
    choice = cubetools.cutoff(QUEENS).recommendations[0].choice
    timings = {1: at_one, 2: [1.0, 1.02, 1.1][: len(at_one)], 3: at_three}
    assert verdict in Verification(choice, timings).finding().headline


def test_thresholds_are_filled_in_for_sizes(tmp_path, run_json, run):
    path = write_profile(tmp_path, uneven([0.3, 0.7], 4000, 0.02), 2e-6, tag="size")
    log = tmp_path / "log"
    result = run_json(
        "cutoff", path, "--verify", f"echo {{size}} >> {shlex.quote(str(log))}", "--repeats", 1
    )
    sizes = [int(each) for each in log.read_text().split()]
    assert sizes == [row["cutoff"] for row in result["verified"]]
    assert sizes[0] < result["recommendations"][0]["size_threshold"] < sizes[-1]
    assert "CUBETOOLS_DEPTH" in run("cutoff", path, "--verify", "true {cutoff}").stderr
    assert "CUBETOOLS_SIZE" in run("cutoff", QUEENS, "--verify", "true {size}").stderr

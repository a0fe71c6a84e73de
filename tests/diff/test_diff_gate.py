"""Repeats, noise and `--fail-above`."""

import numpy as np
import pytest

import cubetools
from cubetools.analysis.runs.repeats import gate_noise
from tests.support.cube_writer import Node
from tests.support.paths import FIXTURES


@pytest.mark.parametrize(
    ("base", "other", "status"),
    [
        ([1.0], [1.06], 1),
        ([1.0], [1.05], 0),
        ([1.0], [0.5], 0),
        ([1.0, 1.01, 0.99], [1.1, 1.11, 1.09], 1),
        ([1.0, 1.01, 0.99], [1.02, 1.03, 1.021], 0),
        pytest.param([1.0, 1.01, 0.99], [1.0, 1.01, 9.0], 0, id="an outlier fails nothing"),
        pytest.param([1.0, 1.01, 9.0], [1.3, 1.31, 1.29], 1, id="an outlier hides nothing"),
        pytest.param([1.0, 1.01], [1.3, 3.0], 1, id="every run is slower"),
        pytest.param([1.0, 1.1], [2.0], 1, id="a repeat does not blind it"),
        pytest.param([0.7, 1.0, 1.3, 0.9, 1.2], [0.8, 1.1, 1.4, 1.0, 1.3], 0, id="noise"),
    ],
)
def test_the_gate(run, repeats, base, other, status):
    outcome = run("diff", repeats("base", *base), repeats("other", *other), "--fail-above", "5%")
    assert outcome.exit_code == status
    assert ("Failed" if status else "Passed") in outcome.stdout


def test_a_pass_in_doubt_says_so(run, repeats):
    sides = repeats("base", 0.7, 1.0, 1.3), repeats("other", 0.8, 1.1, 1.4)
    outcome = run("diff", *sides, "--fail-above", 0.05, "--format", "csv")
    assert outcome.exit_code == 0 and "within the noise" in outcome.stderr


def test_the_gate_is_on_wall_time_not_on_the_sum(run, plant):
    even = plant(Node("main", 2.0), ranks=2)
    wider, skewed = plant(Node("main", 1.5), ranks=8), plant(Node("main", [0.5, 3.0]), ranks=2)
    assert run("diff", even, wider, "--fail-above", 0).exit_code == 0
    assert run("diff", even, skewed, "--fail-above", 0.4, "--format", "json").exit_code == 1


@pytest.mark.parametrize("limit", ["nan", "inf", "-0.1", "five"])
def test_a_limit_that_is_none_is_refused(run, repeats, limit):
    sides = repeats("base", 1.0), repeats("other", 2.0)
    assert run("diff", *sides, "--fail-above", limit).exit_code == 2


def test_a_gate_that_can_hardly_fail_says_so(run, repeats):
    base, other = repeats("base", 1.0), repeats("other", 2.0)
    assert "give 0.05" in run("diff", base, other, "--fail-above", 5).stderr
    assert "same file" in run("diff", base, base, "--fail-above", 0.05).stderr
    assert run("diff", repeats("empty", 0.0), other, "--fail-above", 0.05).exit_code == 2


def test_unlike_runs_are_not_repeats(run):
    study = FIXTURES / "scaling" / "strong"
    outcome = run("diff", study, study / "scorep_amdahl_Ox1_sum")
    assert outcome.exit_code == 2 and "not repeats" in outcome.stderr


def test_a_crashed_repeat_is_named(repeats):
    base = repeats("base", 1.0, 1.1)
    (base / "lost").mkdir()
    (base / "lost" / "scorep.cfg").touch()
    assert "lost" in cubetools.diff(base, repeats("other", 1.0)).warnings[0]


def test_call_paths_are_told_from_noise_one_by_one(plant):
    def runs(steady, jittery):
        pairs = zip(steady, jittery, strict=True)
        return [plant(Node("m", 0.0, 1, [Node("steady", a), Node("jitter", b)])) for a, b in pairs]

    base, other = runs([1, 1.01, 0.99], [3, 5, 7]), runs([1.2, 1.21, 1.19], [4, 6, 8])
    nodes = cubetools.diff(base, other).nodes.set_index("name")
    assert (nodes.significant["steady"], nodes.significant["jitter"]) == (True, False)
    assert cubetools.diff(base[0], other[0]).nodes.significant.isna().all()


@pytest.mark.parametrize(("runs", "false_rises", "found"), [(3, 0.05, 0.97), (5, 0.02, 0.99)])
def test_how_often_normal_noise_misleads(runs, false_rises, found):
    def share_of_rises(shift):
        values = np.random.default_rng(0).normal(size=(2 * runs, 20_000))
        values[runs:] += shift
        noise = gate_noise(values[:runs], values[runs:])
        return np.mean(np.median(values[runs:], axis=0) - np.median(values[:runs], axis=0) > noise)

    assert share_of_rises(0) < false_rises
    assert share_of_rises(5) > found

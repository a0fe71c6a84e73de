"""Advice for 8 and 32 threads, against the timed `teams.c`."""

import numpy as np
import pandas as pd
import pytest

import cubetools
from cubetools.analysis.tasks.advice.choice import Setup
from cubetools.analysis.tasks.advice.predict import predict_depths
from cubetools.analysis.tasks.recursions import Levels
from tests.support.paths import FIXTURES

SWEEPS = pd.read_csv(FIXTURES / "teams/sweeps.csv").groupby(["program", "threads"])
LEVELS = pd.read_csv(FIXTURES / "teams/levels.csv").groupby("program")
KNOWN_MISSES = {
    ("pole-12000-8", 32): "30 % slower than with no cut-off",
    ("mirror-100000-4", 8): "21 %, by too many tasks",
}


def loss(program, threads, cutoff):
    """The runs slept, so each task's 0.5 µs is added, over the profiles' 0.2 s of work."""
    rows = SWEEPS.get_group((program, threads))
    time = rows.seconds + rows.tasks * 0.5e-6 / 0.2
    return np.interp(cutoff, rows.cutoff, time) / time.min() - 1


def choice(program, threads):
    rows = LEVELS.get_group(program)
    tasks, *times = (rows[key].to_numpy(float) for key in rows.columns[1:-1])
    levels = Levels(np.arange(len(rows)), tasks, np.append(tasks[1:], 0), *times, waits=False)
    cost_s = 2 * rows.creation_s.iloc[0]
    return predict_depths(Setup(levels, cost_s, threads, 0.05))


@pytest.mark.parametrize(("program", "threads"), list(SWEEPS.groups))
def test_one_profile_comes_near_the_best(request, program, threads):
    if reason := KNOWN_MISSES.get((program, threads)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    found = choice(program, threads)
    low, high = found.safe_range
    worst = max(loss(program, threads, cutoff) for cutoff in range(low, high + 1))
    assert worst <= (0.05 if found.is_safe else 0.2)


def test_the_mean_loss():
    assert np.mean([loss(*row, choice(*row).cutoff) for row in SWEEPS.groups]) <= 0.08


def test_a_trace_is_asked_for_only_where_the_shape_matters(shared):
    peak, even = (
        cubetools.cutoff(shared / "teams" / name, threads=32).findings[0]
        for name in ("scorep-peak-28-2", "scorep-split-131072-1")
    )
    assert "A trace would decide" in peak.reason
    assert "safe" not in peak.headline
    assert "safe" in even.headline
    assert "trace" not in even.reason


def test_work_below_a_narrow_level_stays_gathered_on_two_threads():
    # The circle lies in at most four of the 1,024 squares of cut-off 5, which took 28 % longer.
    assert choice("quad-15-1", 2).cutoff >= 7

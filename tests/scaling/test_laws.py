import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cubetools.analysis.scaling.laws import amdahl, fit_law, gustafson, serial_fraction, student_t

WORKERS = 2.0 ** np.arange(7)


def test_the_table_of_the_bioexcel_course():
    workers = np.array([16.0, 1024.0])
    assert amdahl(0.1, workers) == pytest.approx([6.4, 9.9], abs=0.05)
    assert gustafson(0.1, workers) == pytest.approx([14.5, 921.7])


@given(st.floats(1e-3, 0.9), st.integers(1, 64), st.sampled_from(["amdahl", "gustafson"]))
def test_a_planted_fraction_is_recovered_from_any_baseline(alpha, baseline, law):
    workers = baseline * WORKERS
    speedup = (
        1 / (alpha + (1 - alpha) / workers) if law == "amdahl" else workers - alpha * (workers - 1)
    )
    fit = fit_law(law, workers, speedup / speedup[0], 0)
    assert fit.holds and fit.alpha == pytest.approx(alpha)
    assert serial_fraction(law, baseline, workers[3], speedup[3] / speedup[0]) == pytest.approx(
        alpha
    )


def test_noisy_runs_still_fit_and_the_interval_covers_the_truth():
    random = np.random.default_rng(1)
    times = (0.05 + 0.95 / WORKERS) * random.normal(1, 0.02, (400, len(WORKERS)))
    fits = [fit_law("amdahl", WORKERS, each[0] / each, 0) for each in times]
    holding = [fit for fit in fits if fit.holds]
    assert len(holding) > 0.97 * len(fits)
    assert 0.9 < np.mean([fit.interval[0] < 0.05 < fit.interval[1] for fit in holding]) < 0.99


@pytest.mark.parametrize(
    ("times", "objection"),
    [
        (1 / WORKERS + 0.002 * WORKERS, "rises again beyond 16"),
        (1 / WORKERS + 0.01 * np.log2(WORKERS), "overhead grows"),
        (1 / WORKERS**1.1, "superlinear"),
        (WORKERS**0.1, "do not help"),
        (np.array([1, 0.5, 0.5, 0.5, 0.12, 0.12, 0.1]), "misses the runs"),
    ],
)
def test_nothing_is_extrapolated_from_a_law_that_does_not_fit(times, objection):
    fit = fit_law("amdahl", WORKERS, times[0] / times, 0)
    assert objection in fit.objection
    assert (fit.holds, fit.alpha, fit.limit, fit.most_workers(0.5)) == (False, None, None, None)


def test_two_runs_give_a_fraction_but_no_limit():
    fit = fit_law("amdahl", np.array([1.0, 16.0]), np.array([1, 6.4]), 0)
    assert (fit.alpha, fit.holds, fit.limit) == (pytest.approx(0.1), None, None)


@pytest.mark.parametrize("law", ["amdahl", "gustafson"])
def test_ideal_scaling_has_no_limit(law):
    fit = fit_law(law, WORKERS, WORKERS, 0)
    assert (fit.alpha, fit.limit, fit.most_workers(0.8)) == (pytest.approx(0, abs=1e-9), None, None)


@given(st.floats(0.3, 0.6), st.floats(0.75, 0.95), st.sampled_from([amdahl, gustafson]))
def test_the_most_workers_keep_the_efficiency_and_one_more_does_not(alpha, efficiency, law):
    most = fit_law(law.__name__, WORKERS, law(alpha, WORKERS), 0).most_workers(efficiency)
    assert law(alpha, most) / most + 1e-8 >= efficiency > law(alpha, most + 1) / (most + 1)


def test_student_t():
    freedoms = range(1, 200)
    assert list(map(student_t, freedoms)) == pytest.approx(stats.t.ppf(0.975, freedoms), rel=3e-3)

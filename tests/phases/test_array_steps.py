import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cubetools import InputError
from cubetools.analysis import phases as steps

SHAPES = {
    "sine": lambda phase: np.sin(2 * np.pi * phase) / 2,
    "square": lambda phase: (phase < 0.7) * 1.0,
    "saw": lambda phase: phase,
}


def wave(period, count, shape="square", noise=0.0, drift=0.0, outliers=0.0, seed=0):
    random = np.random.default_rng(seed)
    ends = np.cumsum([0, *period * (1 + drift * np.linspace(-0.5, 0.5, count))])
    phase = np.interp(np.arange(int(ends[-1])), ends, np.arange(count + 1)) % 1
    signal = SHAPES[shape](phase) + noise * random.standard_normal(len(phase))
    return signal + (random.random(len(phase)) < outliers) * random.normal(0, 30, len(phase))


@given(st.lists(st.booleans(), min_size=1, max_size=80), st.integers(1, 9))
def test_morphology_agrees_with_scipy(marks, diameter):
    padded, element = np.pad(marks, 20), np.ones(diameter, bool)
    closed = ndimage.binary_closing(padded, element)[20:-20]
    opened = ndimage.binary_opening(padded, element)[20:-20]
    assert steps.closing(marks, diameter).tolist() == closed.tolist()
    assert steps.opening(marks, diameter).tolist() == opened.tolist()


def test_close_marks_join_and_lone_ones_vanish():
    flushing = np.zeros(10_000)
    flushing[2000:2101:5] = 1
    flushing[7000:7003] = 4
    assert steps.perturbed_regions(flushing) == [(2000, 2101)]


def test_the_wavelet_separates_computing_from_set_up_and_output():
    blocks = np.repeat([1.0, 0, 1, 0.5], 500)
    [(start, end)] = steps.high_frequency_regions(np.r_[blocks, wave(30, 100), blocks])
    assert (start, end) == pytest.approx((2000, 5000), abs=45)


def test_correlations_agree_with_their_definitions():
    signal = np.random.default_rng(0).random(200)
    centred = signal - signal.mean()
    direct = np.correlate(centred, centred, "full")[199:]
    assert steps.autocorrelation(signal) == pytest.approx(direct / direct[0])
    fit = steps.cross_correlation(signal, signal[70:100])
    assert (fit.argmax(), fit.max(), len(fit)) == (70, pytest.approx(1), 171)


@given(
    st.floats(10, 300),
    st.integers(20, 120),
    st.sampled_from(list(SHAPES)),
    st.floats(0, 0.3),
    st.floats(0, 0.1),
    st.floats(0, 0.005),
    st.integers(0, 999),
)
def test_a_planted_period_survives_noise_drift_and_outliers(
    period, count, shape, noise, drift, outliers, seed
):
    signal = wave(period, count, shape, noise, drift, outliers, seed)
    assert steps.find_period(signal).samples == pytest.approx(period, rel=0.05)


@given(st.integers(0, 9999), st.integers(0, 20_000))
def test_noise_has_no_period(seed, length):
    random = np.random.default_rng(seed)
    white = random.standard_normal(length)
    for signal in (white, np.cumsum(white), random.random(length) < 0.01, np.full(length, 0.1)):
        assert steps.find_period(signal) is None


def test_a_competing_maximum_that_is_no_harmonic_is_filtered_away():
    time = np.arange(6000)
    found = steps.find_period((time % 137 < 8) + 1.6 * (time % 331 < 8))
    assert found.refinements > 0
    assert found.samples == pytest.approx(331, rel=0.03)


def test_bounds_follow_a_drifting_period():
    bounds = steps.iteration_bounds(wave(50, 100, drift=0.4, noise=0.1), 50)
    assert len(bounds) - 1 == pytest.approx(100, abs=1)
    assert np.diff(bounds)[[5, -6]] == pytest.approx([41, 59], abs=2)


def test_the_odd_iteration_is_the_least_typical():
    signal = wave(40, 20)
    signal[280:320] = signal[280:320][::-1]
    assert steps.typicality(signal, np.arange(20) * 40, 40).argmin() == 7


def test_recursion_finds_inner_and_further_loops():
    step = np.r_[wave(10, 12), np.zeros(80)]
    signal = np.r_[np.full(900, 0.3), np.tile(step, 20), np.full(700, 0.5), wave(77, 30, "saw")]
    first, second = steps.find_structure(signal)
    assert (first.iterations, second.iterations) == pytest.approx((20, 30), abs=1)
    assert (first.period, second.period) == pytest.approx((200, 77), rel=0.02)
    assert first.children[0].iterations == pytest.approx(12, abs=1)


def test_the_window_widens_until_it_holds_the_rare_step():
    times = np.tile([[1.0, 0]] * 9 + [[1, 4]], (20, 1))
    window = steps.representative_window(times)
    chosen = times[window.first : window.first + window.count].sum(axis=0)
    assert 9 <= window.count <= 12
    assert window.error == pytest.approx(2 * abs(chosen[1] / chosen.sum() - 4 / 14))
    assert window.error <= 0.05


@given(st.lists(st.booleans(), min_size=1, max_size=40).filter(any), st.integers(0, 99))
def test_selections_take_only_usable_intervals(usable, seed):
    times = np.random.default_rng(seed).random((len(usable), 3))
    window = steps.representative_window(times, usable)
    assert window.count and all(usable[window.first : window.first + window.count])
    for selection in steps.simpoints(times, usable):
        assert all(usable[at] for at in selection.intervals)
        assert sum(selection.weights) == pytest.approx(1)


def test_multiple_simpoints_weigh_each_kind_of_interval():
    times = np.repeat([[1.0, 0, 0], [0, 1, 0], [0, 0, 1]], [50, 30, 20], axis=0)
    single, long, multiple = steps.simpoints(times)
    assert multiple.weights == pytest.approx([0.5, 0.3, 0.2])
    assert (single.error, long.error, multiple.error) == pytest.approx((1, 0.4, 0))


def test_multiplexing_is_exact_only_if_slices_are_alike():
    assert steps.multiplexing_error([[3, 1]] * 8) == 0
    assert steps.multiplexing_error([[2, 0], [0, 2]] * 4) == 1


@pytest.mark.parametrize("signal", [[[1, 2], [3, 4]], [1, np.nan] * 20])
def test_what_is_no_signal_is_refused(signal):
    with pytest.raises(InputError):
        steps.find_period(signal)

"""Amdahl's and Gustafson's laws, over a baseline of any size, and a power law of the size."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from cubetools.arrays import Floats
from cubetools.units import counted, percent

Law: TypeAlias = Literal["amdahl", "gustafson"]

_TOLERATED_MISFIT = 0.05
_VISIBLE_MISFIT = 0.015
_CLEARLY_SUPERLINEAR = 1.05
_MOST_GROWTH_MISFIT = 0.25
"""As a share of the range of the times, in logarithms."""
# Student's t for 95 % on both sides, by degrees of freedom. SciPy takes longer to import than
# an ordinary study takes to analyse.
_STUDENT_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


def student_t(freedom: int) -> float:
    if freedom <= len(_STUDENT_T):
        return _STUDENT_T[freedom - 1]
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def amdahl(alpha: float, workers: Floats) -> Floats:
    return workers / (alpha * workers + 1 - alpha)


def gustafson(alpha: float, workers: Floats) -> Floats:
    return alpha + (1 - alpha) * workers


def serial_fraction(law: Law, baseline: float, workers: float, speedup: float) -> float | None:
    """The α that explains one speedup. For Amdahl from one worker, this is Karp and Flatt's."""
    if law == "amdahl":
        bottom = speedup * baseline * (workers - 1) - workers * (baseline - 1)
    else:
        bottom = workers - 1 - speedup * (baseline - 1)
    return (workers - speedup * baseline) / bottom if workers > baseline and bottom > 0 else None


@dataclass(frozen=True)
class Fit:
    law: Law
    baseline: int
    alpha: float | None
    """None where the law does not describe the runs."""
    interval: tuple[float, float] | None = None
    """95 % confidence."""
    misfit: float | None = None
    """The typical gap between law and measurement, as a fraction. Needs three worker counts."""
    objection: str = ""

    @property
    def holds(self) -> bool | None:
        """None where two runs give an α, but nothing is left to test it."""
        return None if self.alpha is not None and self.misfit is None else self.alpha is not None

    @property
    def limit(self) -> float | None:
        """The speedup over one worker that no machine can pass."""
        is_bounded = self.law == "amdahl" and self.interval and self.interval[0] > 0
        return 1 / self.alpha if is_bounded and self.alpha else None

    def speedup(self, workers: Floats) -> Floats:
        law, alpha = amdahl if self.law == "amdahl" else gustafson, self.alpha or 0.0
        return law(alpha, workers) / law(alpha, np.array([self.baseline]))

    def most_workers(self, efficiency: float) -> int | None:
        """The largest count that keeps an efficiency, or None if the law sets no bound."""
        if not (self.alpha and self.interval and self.interval[0] > 0):
            return None
        alpha, baseline = self.alpha, self.baseline
        if self.law == "amdahl":
            most = ((alpha * baseline + 1 - alpha) / efficiency - (1 - alpha)) / alpha
        elif (gap := efficiency * (alpha / baseline + 1 - alpha) - (1 - alpha)) > 0:
            most = alpha / gap
        else:
            return None
        return math.floor(most * (1 + 1e-9))


def fit_law(law: Law, workers: Floats, speedup: Floats, noise: float) -> Fit:
    """Takes one run for each of two or more rising counts; `noise` is the error of their times."""
    baseline = int(workers[0])
    noise = min(noise, _TOLERATED_MISFIT)  # Wild repeats must not make any law fit.
    estimate = _amdahl if law == "amdahl" else _gustafson
    alpha, half_width = estimate(workers, speedup)
    best_efficiency = (speedup * baseline / workers).max()
    is_negative = alpha + half_width < -0.02 / workers[-1]
    if is_negative or best_efficiency > _CLEARLY_SUPERLINEAR + 2 * noise:
        return Fit(law, baseline, None, objection="the speedup is superlinear")
    if not alpha < 1:
        return Fit(law, baseline, None, objection="more workers do not help")
    interval = (max(0.0, alpha - half_width), min(1.0, max(0.0, alpha + half_width)))
    untested = Fit(law, baseline, max(0.0, alpha))
    if len(workers) == 2:
        return untested

    gaps = np.log(speedup / untested.speedup(workers))
    gaps -= gaps.mean()  # The baseline's time is as noisy as any other.
    misfit = math.sqrt(gaps @ gaps / (len(gaps) - 2))
    if law == "amdahl" and speedup[-1] < speedup.max() / (1 + _TOLERATED_MISFIT + 2 * noise):
        objection = f"the time rises again beyond {counted(workers[speedup.argmax()], 'worker')}"
    elif misfit > _VISIBLE_MISFIT and _has_growing_overhead(workers, speedup, law):
        objection = "an overhead grows with the number of workers"
    elif misfit > max(_TOLERATED_MISFIT, 2 * noise):
        objection = f"the best fit misses the runs by about {percent(misfit)}"
    else:
        return Fit(law, baseline, untested.alpha, interval, misfit)
    return Fit(law, baseline, None, None, misfit, objection)


def _least_squares(times: Floats, *terms: Floats) -> tuple[Floats, Floats]:
    """The constant and the coefficients with the least relative error, and their covariance."""
    design = np.column_stack([np.ones_like(times), *terms]) / times[:, None]
    scale = np.abs(design).max(axis=0)
    inverse = np.linalg.pinv(design / scale) / scale[:, None]
    coefficients = inverse.sum(axis=1)
    residuals = 1 - design @ coefficients
    variance = residuals @ residuals / max(1, len(times) - len(coefficients))
    return coefficients, variance * inverse @ inverse.T


def _amdahl(workers: Floats, speedup: Floats) -> tuple[float, float]:
    """Fits T = serial + parallel / P, and gives α with half its interval."""
    (serial, parallel), covariance = _least_squares(1 / speedup, 1 / workers)
    if parallel <= 0 or serial + parallel <= 0:
        return (1.0 if parallel <= 0 else -1.0), 0.0
    gradient = np.array([parallel, -serial]) / (serial + parallel) ** 2
    error = math.sqrt(max(0.0, gradient @ covariance @ gradient))
    return float(serial / (serial + parallel)), student_t(max(1, len(workers) - 2)) * error


def _gustafson(workers: Floats, speedup: Floats) -> tuple[float, float]:
    """Every run gives an α of its own; their median stands even if one run was disturbed."""
    each = [
        serial_fraction("gustafson", workers[0], count, gain)
        for count, gain in zip(workers[1:], speedup[1:], strict=True)
    ]
    alphas = np.array([-1.0 if alpha is None else alpha for alpha in each])
    if len(alphas) == 1:
        return float(alphas[0]), 0.0
    error = math.sqrt(math.pi / 2 / len(alphas)) * float(alphas.std(ddof=1))
    return float(np.median(alphas)), student_t(len(alphas) - 1) * error


def _has_growing_overhead(workers: Floats, speedup: Floats, law: Law) -> bool:
    """Whether a term in P or log P explains the gaps far better than chance would."""
    if len(workers) < 4:
        return False
    # Both laws make a quantity linear in 1/P: Amdahl's the time, Gustafson's the efficiency.
    values, worse = (1 / speedup, 1) if law == "amdahl" else (speedup / workers, -1)
    for overhead in (workers, np.log(workers)):
        coefficients, covariance = _least_squares(values, 1 / workers, overhead)
        margin = 2 * student_t(len(workers) - 3) * math.sqrt(covariance[-1, -1])
        if worse * coefficients[-1] > margin:
            return True
    return False


def growth_exponent(sizes: list[float], times_s: list[float]) -> float | None:
    """The k in T = c × size^k, or None if no such law describes the times."""
    x, y = np.log(sizes), np.log(times_s)
    slope, offset = np.polyfit(x, y, 1)
    # Times that hardly change have the exponent 0, whatever their noise.
    tolerated = _MOST_GROWTH_MISFIT * max(float(np.ptp(y)), _MOST_GROWTH_MISFIT)
    return float(slope) if np.abs(slope * x + offset - y).max() <= tolerated else None

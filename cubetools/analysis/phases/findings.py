"""What the phases mean, in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from cubetools.analysis.phases.phase import (
    MOST_DESCRIBED,
    Balance,
    Cut,
    Perturbation,
    Phase,
    longest_loops,
)
from cubetools.analysis.phases.representatives.selection import ACCEPTABLE_ERROR
from cubetools.analysis.phases.statistics import MOST, is_gradual
from cubetools.results.description import Finding
from cubetools.units import count, counted, percent, ratio, seconds, size

_IMBALANCED = 1.1
_SERIAL = 0.97
_SMALLEST_LOSS = 0.05
_SIGNAL_AGREES = 0.15
_CLEARLY_BETTER = 0.02
_REMEDIES = {
    "flushing": "Raise SCOREP_TOTAL_MEMORY or Extrae's buffer size, or filter small functions.",
    "preemption": "Unless those are system calls, pin the threads and use an idle node.",
    "stall": "The trace does not show why. Measure again to see whether it recurs.",
}


def on_structure(phases: dict[str, Phase], run_s: float, is_cut: bool) -> Iterator[Finding]:
    loops = longest_loops(phases)
    if not loops:
        yield Finding(
            "The run is aperiodic: it has no loop with a steady period.",
            "Neither the order of its calls nor its signals repeat regularly, so no few "
            "iterations can stand for it.",
            "If it does iterate, record a call or a user region in each iteration.",
            evidence="signal",
        )
    for number in [number for number in phases if number in loops[:MOST_DESCRIBED]]:
        phase = phases[number]
        yield Finding(
            f"Phase {number} is a loop of {_iterations(phase)}, "
            f"{percent(phase.duration_s / run_s)} of the run.",
            " ".join([*_remarks(phase), _evidence(phase), _representative(phase)]),
            "Write such iterations out with --cut DIR."
            if number == loops[0] and not is_cut
            else "",
            evidence="signal",
        )


def _iterations(phase: Phase) -> str:
    low, high = phase.iterations_range or (0, 0)
    how_many = f"{count(low)} to {count(high)}" if low < high else count(phase.iterations or 0)
    return f"{how_many} iterations of {seconds(phase.period_s or 0)}"


def _remarks(phase: Phase) -> Iterator[str]:
    durations = phase.durations_s
    if (fifth := len(durations) // 5) and is_gradual(durations):
        first, last = np.median(durations[:fifth]), np.median(durations[-fifth:])
        change = "shrink" if last < first else "grow"
        yield f"They {change} from about {seconds(first)} to {seconds(last)}."
    if children := phase.children:
        yield f"Each holds {' and '.join(f'a loop of {_iterations(each)}' for each in children)}."
    for region, every in phase.extra_steps:
        yield f"About one in {count(every)} also calls {region}."
    for location, iterations in phase.elsewhere:
        yield f"Meanwhile {location} runs a loop of its own, of {count(iterations)} iterations."


def _evidence(phase: Phase) -> str:
    if phase.source == "signal":
        return "The calls come in no fixed order, so the count and the bounds rest on the signals."
    period_s = phase.spectrum.period_s if phase.spectrum else None
    agrees = period_s and phase.period_s and abs(period_s / phase.period_s - 1) <= _SIGNAL_AGREES
    what = f"The calls of {phase.marker}" if phase.marker else "Patterns of calls and gaps"
    ending = ", and the autocorrelation agrees." if agrees else "."
    return f"{what} on {phase.sampled_location} mark the iterations{ending}"


def _representative(phase: Phase) -> str:
    window = phase.representative
    if window is None:
        return ""
    first, last = window.first_iteration, window.first_iteration + window.iterations - 1
    which = f"Iterations {count(first)} to {count(last)}" if last > first else f"Iteration {first}"
    if window.iterations == phase.iterations:
        return "No fewer than all its iterations stand for it."
    error = f"an error of {percent(window.error)}"
    if window.error > ACCEPTABLE_ERROR:
        return f"No unperturbed window stands for it well. The best has {error}: {which.lower()}."
    caveat = " They are perturbed, as all its iterations are." if window.perturbed else ""
    return f"{which} can stand for it, with {error}.{caveat}"


def on_cuts(cuts: Sequence[Cut], trace_size: int, events: int) -> Iterator[Finding]:
    for cut in cuts:
        factor = trace_size / max(cut.size, 1)
        yield Finding(
            f"Wrote the window of phase {cut.phase} to {cut.path}.",
            f"It has {count(cut.events)} of {counted(events, 'event')}, and takes {size(cut.size)} "
            f"instead of {size(trace_size)}"
            + (f": {ratio(factor)} smaller." if factor > 1 else "."),
            tone="fine",
        )


def on_perturbations(found: Sequence[Perturbation], run_s: float) -> Iterator[Finding]:
    if not found:
        return
    lost_s = sum(each.end_s - each.start_s for each in found)
    stalls = [each for each in found if each.waiting]
    causes = sorted({cause for each in found for cause in each.cause.split(", ")})
    yield Finding(
        f"{percent(lost_s / run_s)} of the run is perturbed, in "
        f"{counted(len(found), 'region')}: {', '.join(causes)}.",
        " ".join(
            [
                *map(_stall, sorted(stalls, key=lambda each: each.start_s - each.end_s)[:1]),
                "Periods, the loops' time shares and their windows leave out the iterations it "
                "touches.",
            ]
        ),
        " ".join(_REMEDIES[cause] for cause in causes if cause in _REMEDIES),
        evidence="perturbed",
        tone="problem" if any(cause in _REMEDIES for cause in causes) else "note",
    )


def _stall(stall: Perturbation) -> str:
    others = f", and {stall.not_waiting} did not" if stall.not_waiting else ""
    return (
        f"From {seconds(stall.start_s)}, no message arrived and nobody computed for "
        f"{seconds(stall.end_s - stall.start_s)}: {stall.waiting} waited in MPI{others}."
    )


def on_startup(startup_s: float, run_s: float, balance: Balance | None) -> Iterator[Finding]:
    if startup_s >= _SMALLEST_LOSS * run_s:
        yield Finding(
            f"Start-up and shutdown take {seconds(startup_s)}, {percent(startup_s / run_s)} of "
            "the run.",
            f"The rest has {_factors(balance)}, with most work on {balance.overloaded}."
            if balance and balance.imbalance >= _IMBALANCED
            else "They count in no imbalance or efficiency.",
            evidence="time_shares",
        )


def _factors(balance: Balance) -> str:
    text = f"a load balance of {percent(1 / balance.imbalance)}"
    if balance.communication_efficiency is None:
        return text
    return f"{text} and a communication efficiency of {percent(balance.communication_efficiency)}"


def on_losses(phases: dict[str, Phase], run_s: float) -> Iterator[Finding]:
    """The run's time is that without start-up and shutdown."""
    outermost = {number: phase for number, phase in phases.items() if "." not in number}
    losses = [
        finding
        for number, phase in outermost.items()
        for finding in (_imbalance(number, phase), _slow_iterations(number, phase))
        if finding and (finding.stake_s or 0) >= _SMALLEST_LOSS * run_s
    ]
    yield from sorted(losses, key=lambda finding: -(finding.stake_s or 0))[:MOST_DESCRIBED]


def _imbalance(number: str, phase: Phase) -> Finding | None:
    balance = phase.balance
    if balance is None or balance.imbalance < _IMBALANCED:
        return None
    is_serial = balance.imbalance >= _SERIAL * balance.threads
    verb = "works" if balance.overloaded == balance.busiest else "work up to"
    return Finding(
        f"Phase {number} is serial: {balance.busiest} does nearly all the work."
        if is_serial
        else f"Phase {number} is imbalanced: {balance.overloaded} {verb} "
        f"{ratio(balance.imbalance)} the mean.",
        f"It has {_factors(balance)}." if balance.communication_efficiency else "",
        action=f"Sharing its work out evenly could win up to {seconds(balance.excess_s)}.",
        stake_s=balance.excess_s,
        evidence="phases",
        tone="problem",
    )


def _slow_iterations(number: str, phase: Phase) -> Finding | None:
    slow = [each for each in phase.slow_iterations if not each.perturbed]
    if not slow:
        return None
    for name, every in phase.extra_steps:
        in_step = Counter(each.iteration % every for each in slow).most_common(1)[0][1]
        if in_step >= max(MOST * len(slow), (phase.iterations or 0) / every / 2):
            return Finding(
                f"Phase {number} spends {seconds(phase.slow_excess_s)} more in "
                f"{counted(len(slow), 'slow iteration')}, which come in step with {name}.",
                action="Calling it less often would save part of that.",
                stake_s=phase.slow_excess_s,
                evidence="slow_iterations",
            )
    worst = max(slow, key=lambda each: each.factor)
    region = Counter(each.region for each in slow).most_common(1)[0][0]
    return Finding(
        f"Phase {number} loses {seconds(phase.slow_excess_s)} in "
        f"{counted(len(slow), 'unusually slow iteration')}.",
        f"Iteration {count(worst.iteration)}, at {seconds(worst.start_s)}, takes "
        f"{ratio(worst.factor)} the time of its neighbours. "
        f"The extra time goes mostly to {region}.",
        "See them all with --table slow_iterations.",
        stake_s=phase.slow_excess_s,
        evidence="slow_iterations",
        tone="problem",
    )


def on_uses(phases: dict[str, Phase]) -> Iterator[Finding]:
    for number in longest_loops(phases)[:1]:
        phase = phases[number]
        matched = [each for each in phase.intervals if each.periods == 1]
        others = [each for each in phase.intervals if each.periods % 1]
        if not matched or not others:
            return
        errors = [each.multiplexing_error for each in others]
        single = [each.single_error for each in others]
        best = min(phase.intervals, key=lambda each: each.multiplexing_error)
        is_beaten = best.multiplexing_error < matched[0].multiplexing_error - _CLEARLY_BETTER
        yield Finding(
            f"In phase {number}, slices of {seconds(best.interval_s)} multiplex counters better "
            f"than the period does, with an error of {percent(best.multiplexing_error)}."
            if is_beaten
            else f"To multiplex counters or pick SimPoints in phase {number}, use slices of "
            f"{seconds(phase.period_s or 0)}.",
            f"At the period, multiplexing is off by {percent(matched[0].multiplexing_error)}, and "
            f"Single SimPoint by {percent(matched[0].single_error)}. Slices that do not match it "
            f"give {_range(errors)}, and {_range(single)}.",
            evidence="intervals",
        )


def _range(fractions: Sequence[float]) -> str:
    low, high = percent(min(fractions)), percent(max(fractions))
    return low if low == high else f"{low} to {high}"

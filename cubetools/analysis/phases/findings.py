"""What the phases mean, in sentences."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.loop import Method, is_gradual
from cubetools.analysis.phases.phase import (
    MOST_DESCRIBED,
    Balance,
    Cut,
    Perturbation,
    Phase,
    longest_loops,
)
from cubetools.analysis.phases.thresholds import ALIKE, IMBALANCED, MINOR
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.units import count, counted, percent, ratio, seconds, size

_NO_LOOP = {
    None: "Neither the order of its calls nor its signals repeat",
    "calls": "Its signals were not searched. The order of its calls does not repeat",
    "signal": "Its calls were not searched. Its signals do not repeat regularly",
}
_REMEDIES = {
    "flushing": "Raise SCOREP_TOTAL_MEMORY or Extrae's buffer size, or filter small functions.",
    "preemption": "Unless those are system calls, pin the threads and use an idle node.",
    "stall": "The trace does not show why. Measure again to see whether it recurs.",
}


def on_structure(
    phases: dict[str, Phase], run_s: float, method: Method | None, is_cut: bool
) -> Iterator[Finding]:
    loops = longest_loops(phases)
    if not loops:
        yield Finding(
            f"The {method} method finds no loop."
            if method
            else "The run is aperiodic: no loop was found.",
            f"{_NO_LOOP[method]}, so no few iterations can stand for it.",
            "If it does iterate, record a call or a user region in each iteration.",
            evidence="signal",
        )
    if len(loops) > MOST_DESCRIBED:
        share = sum(phases[each].duration_s for each in loops) / run_s
        yield Finding(
            f"The run has {count(len(loops))} loops in a row, which take {percent(share)} of it.",
            f"They have {_range([phases[each].iterations or 0 for each in loops], count)} "
            "iterations, "
            f"and last {_range([phases[each].duration_s for each in loops], seconds)}.",
            evidence="phases",
        )
    for number in [number for number in phases if number in loops[:MOST_DESCRIBED]]:
        phase = phases[number]
        yield Finding(
            f"Phase {number} is a loop of {_iterations(phase)}, "
            f"{percent(phase.duration_s / run_s)} of the run.",
            " ".join([*_remarks(phase), _evidence(phase), _representative(phase)]),
            "Write such iterations out with --cut DIR." * (number == loops[0] and not is_cut),
            evidence="signal",
        )


def _iterations(phase: Phase) -> str:
    how_many = _range(phase.iterations_range or [phase.iterations or 0], count)
    return f"{how_many} iterations of {seconds(phase.period_s or 0)}"


def _remarks(phase: Phase) -> Iterator[str]:
    durations = phase.durations_s
    if (fifth := len(durations) // 5) and is_gradual(durations):
        first, last = np.median(durations[:fifth]), np.median(durations[-fifth:])
        change = "shrink" if last < first else "grow"
        yield f"They {change} from about {seconds(first)} to {seconds(last)}."
    if children := phase.children:
        yield f"Each holds {listed([f'a loop of {_iterations(each)}' for each in children])}."
    for region, every in phase.extra_steps:
        yield f"About one in {count(every)} also calls {region}."
    for location, iterations in phase.elsewhere:
        yield f"Meanwhile {location} runs a loop of its own, of {count(iterations)} iterations."


def _evidence(phase: Phase) -> str:
    if phase.source == "signal":
        return "The count and the bounds rest on the signals, and noise can throw them off."
    # With fewer iterations, the autocorrelation cannot look for a longer period.
    is_tested = (phase.iterations or 0) >= 2 * thresholds.FEWEST_PERIODS
    found_s = phase.spectrum and phase.spectrum.period_s
    ending = "."
    if is_tested and found_s and phase.period_s:
        agrees = abs(found_s / phase.period_s - 1) <= thresholds.SAME_PERIOD
        ending = (
            ", and the autocorrelation agrees."
            if agrees
            else f", though the signals repeat every {seconds(found_s)}."
        )
    return f"The calls of {phase.marker} on {phase.sampled_location} mark the iterations{ending}"


def _representative(phase: Phase) -> str:
    window = phase.representative
    if window is None:
        return ""
    first, last = window.first_iteration, window.first_iteration + window.iterations - 1
    which = f"Iterations {count(first)} to {count(last)}" if last > first else f"Iteration {first}"
    if window.iterations == phase.iterations:
        return "No fewer than all its iterations stand for it."
    error = f"an error of {percent(window.error)}"
    if window.error > MINOR:
        return f"No unperturbed window stands for it well. The best has {error}: {which.lower()}."
    caveat = " They are perturbed, as all its iterations are." if window.perturbed else ""
    return f"{which} can stand for it, with {error}.{caveat}"


def on_cuts(cuts: Sequence[Cut], trace_size: int, events: int) -> Iterator[Finding]:
    for cut in cuts[:MOST_DESCRIBED]:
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
    if startup_s >= MINOR * run_s:
        yield Finding(
            f"Start-up and shutdown take {seconds(startup_s)}, {percent(startup_s / run_s)} of "
            "the run.",
            f"The rest has {_factors(balance)}, with most work on {balance.overloaded}."
            if balance and balance.imbalance >= IMBALANCED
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
        if finding and (finding.stake_s or 0) >= MINOR * run_s
    ]
    yield from sorted(losses, key=lambda finding: -(finding.stake_s or 0))[:MOST_DESCRIBED]


def _imbalance(number: str, phase: Phase) -> Finding | None:
    balance = phase.balance
    if (
        balance is None
        or (stepwise := balance.iteration_imbalance or balance.imbalance) < IMBALANCED
    ):
        return None
    verb = "works" if balance.overloaded == balance.busiest else "work up to"
    what = f"is imbalanced: {balance.overloaded} {verb} {ratio(balance.imbalance)} the mean"
    reason = f"The excess is mostly in {balance.region}."
    if balance.region == "(outside any region)":
        reason = "The excess is in unrecorded work. Record functions to see which."
    if balance.imbalance >= (1 - MINOR) * balance.threads:
        what = f"is serial: {balance.busiest} does nearly all the work"
    elif balance.imbalance - 1 < ALIKE * (stepwise - 1):
        what = f"has an imbalance of {ratio(stepwise)} that moves from iteration to iteration"
        reason += f" The totals show only {ratio(balance.imbalance)}."
    return Finding(
        f"Phase {number} {what}.",
        f"{reason} It has {_factors(balance)}." if balance.communication_efficiency else reason,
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
        if in_step >= max(ALIKE * len(slow), (phase.iterations or 0) / every / 2):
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


def on_counters(phases: dict[str, Phase]) -> Iterator[Finding]:
    for number in longest_loops(phases)[:1]:
        phase = phases[number]
        matched = [each for each in phase.intervals if each.periods == 1]
        others = [each for each in phase.intervals if each.periods % 1]
        if phase.intervals_basis != "counters" or not matched or not others:
            return
        errors = [each.multiplexing_error for each in others]
        single = [each.single_error for each in others]
        best = min(phase.intervals, key=lambda each: each.multiplexing_error)
        is_beaten = best.multiplexing_error < matched[0].multiplexing_error - thresholds.NEGLIGIBLE
        yield Finding(
            f"In phase {number}, slices of {seconds(best.interval_s)} multiplex counters better "
            f"than the period does, with an error of {percent(best.multiplexing_error)}."
            if is_beaten
            else f"To multiplex counters or pick SimPoints in phase {number}, use slices of "
            f"{seconds(phase.period_s or 0)}.",
            f"At the period, multiplexing is off by {percent(matched[0].multiplexing_error)}, and "
            f"Single SimPoint by {percent(matched[0].single_error)}. Slices that do not match it "
            f"give {_range(errors, percent)}, and {_range(single, percent)}.",
            evidence="intervals",
        )


def _range(values: Sequence[float], show: Callable[[float], str]) -> str:
    low, high = show(min(values)), show(max(values))
    return low if low == high else f"{low} to {high}"

"""What the phases mean, in sentences."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.loop import Method, is_gradual
from cubetools.analysis.phases.phase import Balance, Cut, Perturbation, Phase, longest_loops
from cubetools.analysis.phases.thresholds import ALIKE, IMBALANCED, MINOR, MOST_DESCRIBED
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
        aperiodic = "The run is aperiodic: no loop was found."
        yield Finding(
            f"The {method} method finds no loop." if method else aperiodic,
            f"{_NO_LOOP[method]}, so no few iterations can stand for it.",
            "If it does iterate, record a call or a user region in each iteration.",
            evidence="signal",
        )
    if len(loops) > MOST_DESCRIBED:
        counts = [phases[each].iterations or 0 for each in loops]
        times = [phases[each].duration_s for each in loops]
        yield Finding(
            f"The run has {count(len(loops))} loops in a row, which take "
            f"{percent(sum(times) / run_s)} of it.",
            f"They have {_range(counts, count)} iterations, and last {_range(times, seconds)}.",
            evidence="phases",
        )
    for number in loops[:MOST_DESCRIBED]:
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
    for step in phase.extra_steps:
        yield f"About one in {count(step['every'])} also calls {step['region']}."
    for other in phase.elsewhere:
        iterations = count(other["iterations"])
        yield f"Meanwhile {other['location']} runs a loop of its own, of {iterations} iterations."


def _evidence(phase: Phase) -> str:
    if phase.source == "signal":
        return "The count and the bounds rest on the signals, and noise can throw them off."
    marked = f"The calls of {phase.marker} on {phase.witness} mark the iterations"
    # With fewer iterations, the autocorrelation cannot look for a longer period.
    is_tested = (phase.iterations or 0) >= 2 * thresholds.FEWEST_PERIODS
    if not (is_tested and phase.signal_period_s and phase.period_s):
        return f"{marked}."
    if abs(phase.signal_period_s / phase.period_s - 1) <= thresholds.SAME_PERIOD:
        return f"{marked}, and the autocorrelation agrees."
    return f"{marked}, though the signals repeat every {seconds(phase.signal_period_s)}."


def _representative(phase: Phase) -> str:
    window = phase.representative
    if window is None or window.iterations == phase.iterations:
        return "No fewer than all its iterations stand for it."
    first, last = window.first_iteration, window.first_iteration + window.iterations - 1
    which = f"Iterations {count(first)} to {count(last)}" if last > first else f"Iteration {first}"
    error = f"an error of {percent(window.error)}"
    if window.error > MINOR:
        return f"No unperturbed window stands for it well. The best has {error}: {which.lower()}."
    caveat = " They are perturbed, as all its iterations are." if window.perturbed else ""
    return f"{which} can stand for it, with {error}.{caveat}"


def on_cuts(cuts: Sequence[Cut], trace_size: int, events: int) -> Iterator[Finding]:
    for cut in cuts[:MOST_DESCRIBED]:
        factor = trace_size / max(cut.bytes, 1)
        smaller = f": {ratio(factor)} smaller" if factor > 1 else ""
        yield Finding(
            f"Wrote the window of phase {cut.phase} to {cut.path}.",
            f"It has {count(cut.events)} of {counted(events, 'event')}, and takes "
            f"{size(cut.bytes)} instead of {size(trace_size)}{smaller}.",
            tone="fine",
        )


def on_perturbations(found: Sequence[Perturbation], run_s: float) -> Iterator[Finding]:
    if not found:
        return
    reason = (
        "Periods, the loops' time shares and their windows leave out the iterations it touches."
    )
    if stalls := [each for each in found if each.waiting]:
        stall = max(stalls, key=lambda each: each.duration_s)
        others = f", and {stall.not_waiting} did not" if stall.not_waiting else ""
        reason = (
            f"From {seconds(stall.start_s)}, no message arrived and nobody computed for "
            f"{seconds(stall.duration_s)}: {stall.waiting} waited in MPI{others}. {reason}"
        )
    causes = sorted({cause for each in found for cause in each.cause.split(", ")})
    remedies = " ".join(_REMEDIES[cause] for cause in causes if cause in _REMEDIES)
    yield Finding(
        f"{percent(sum(each.duration_s for each in found) / run_s)} of the run is perturbed, in "
        f"{counted(len(found), 'region')}: {', '.join(causes)}.",
        reason,
        remedies,
        evidence="perturbed",
        tone="problem" if remedies else "note",
    )


def on_startup(startup_s: float, run_s: float, balance: Balance | None) -> Iterator[Finding]:
    if startup_s >= MINOR * run_s:
        yield Finding(
            f"Start-up and shutdown take {seconds(startup_s)}, {percent(startup_s / run_s)} of "
            "the run.",
            f"The rest has {_factors(balance)}, with most work on {balance.overloaded_locations}."
            if balance and balance.load_imbalance >= IMBALANCED
            else "They count in no imbalance or efficiency.",
            evidence="time_shares",
        )


def _factors(balance: Balance) -> str:
    text = f"a load balance of {percent(balance.load_balance)}"
    if balance.communication_efficiency is None:
        return text
    return f"{text} and a communication efficiency of {percent(balance.communication_efficiency)}"


def on_losses(phases: dict[str, Phase], run_s: float) -> Iterator[Finding]:
    """The run's time is that without start-up and shutdown."""
    losses = [
        finding
        for number, phase in phases.items()
        for finding in (_imbalance(number, phase), _slow_iterations(number, phase))
        if "." not in number and finding and (finding.stake_s or 0) >= MINOR * run_s
    ]
    yield from sorted(losses, key=lambda finding: -(finding.stake_s or 0))[:MOST_DESCRIBED]


def _imbalance(number: str, phase: Phase) -> Finding | None:
    if not (balance := phase.balance):
        return None
    in_all, stepwise = balance.load_imbalance, balance.iteration_imbalance or balance.load_imbalance
    if stepwise < IMBALANCED:
        return None
    verb = "works" if balance.overloaded_locations == balance.busiest_location else "work up to"
    what = f"is imbalanced: {balance.overloaded_locations} {verb} {ratio(in_all)} the mean"
    reason = f"The excess is mostly in {balance.imbalance_region}."
    if balance.imbalance_region == "(outside any region)":
        reason = "The excess is in unrecorded work. Record functions to see which."
    if in_all >= (1 - MINOR) * balance.threads:
        what = f"is serial: {balance.busiest_location} does nearly all the work"
    elif in_all - 1 < ALIKE * (stepwise - 1):
        what = f"has an imbalance of {ratio(stepwise)} that moves from iteration to iteration"
        reason += f" The totals show only {ratio(in_all)}."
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
    for step in phase.extra_steps:
        name, every = step["region"], step["every"]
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
        tried = {each["periods"]: each for each in phases[number].intervals}
        others = [each for periods, each in tried.items() if periods % 1]
        if phases[number].intervals_basis != "counters" or 1 not in tried or not others:
            return
        matched, best = tried[1], min(tried.values(), key=lambda each: each["multiplexing_error"])
        error, least = matched["multiplexing_error"], best["multiplexing_error"]
        yield Finding(
            f"In phase {number}, slices of {seconds(best['interval_s'])} multiplex counters better "
            f"than the period does, with an error of {percent(least)}."
            if least < error - thresholds.NEGLIGIBLE
            else f"To multiplex counters or pick SimPoints in phase {number}, use slices of "
            f"{seconds(matched['interval_s'])}.",
            f"At the period, multiplexing is off by {percent(error)}, and Single SimPoint by "
            f"{percent(matched['single_error'])}. Slices that do not match it give "
            f"{_range([each['multiplexing_error'] for each in others], percent)}, and "
            f"{_range([each['single_error'] for each in others], percent)}.",
            evidence="intervals",
        )


def _range(values: Sequence[float], show: Callable[[float], str]) -> str:
    low, high = show(min(values)), show(max(values))
    return low if low == high else f"{low} to {high}"

"""What a TAS analysis says in words."""

from cubetools import units
from cubetools.analysis.tas.race import Arrival, Race
from cubetools.analysis.tas.series import FINEST_LEVELS, TasSeries
from cubetools.results.description import Finding
from cubetools.results.records import listed

_TIE = 1.1
_NO_CONVERGENCE = 0.05
_STALLED = 0.5
_NEARLY_LINEAR = 1.2
_MOSTLY_SET_UP = 0.7


def race_finding(race: Race, names_field: bool) -> Finding:
    goal = f"an error of {race.error:.3g}" + (f" in field {race.field}" if names_field else "")
    first, *others = race.arrivals
    if first.time_s is None:
        return Finding(
            f"No measured level reaches {goal}.",
            reason=f"The closest is {first.method}, with {first.best_error:.3g}.",
            action="Refine further: times are not extrapolated.",
            evidence="arrivals",
            tone="problem",
        )
    headline = f"{first.method} reaches {goal}{' first,' if others else ''} in {_time(first)}."
    if others and others[0].time_s and others[0].time_s < _TIE * first.time_s:
        headline = f"{first.method} and {others[0].method} reach {goal} in about the same time."
        others = [first, *others]
    reason = f"{listed([_behind(each, first.time_s) for each in others])}." if others else ""
    if len(race.leads) > 1:
        leads = [f"{lead.method} down to {lead.down_to_error:.1e}" for lead in race.leads]
        reason += f" The lead changes with the accuracy: {', then '.join(leads)}."
    unsure = [each.method for each in others if each.at_most and each is not first]
    action = f"Measure {listed(unsure)} on coarser meshes, which may be enough." if unsure else ""
    return Finding(headline, reason, action, evidence="arrivals")


def _time(arrival: Arrival) -> str:
    return ("at most " if arrival.at_most else "") + units.Unit.SECONDS.show(arrival.time_s)


def _behind(arrival: Arrival, best_s: float) -> str:
    if arrival.time_s is None:
        return f"{arrival.method} only gets to {arrival.best_error:.3g}"
    return f"{arrival.method} takes {_time(arrival)} ({units.ratio(arrival.time_s / best_s)})"


def series_finding(series: TasSeries) -> Finding:
    slope = series.convergence_slope
    if slope is None:
        usable = sum(point.doa is not None for point in series.points)
        return Finding(
            f"{series.name} has no rate of convergence: the error is usable at only {usable} of "
            f"{units.counted(len(series.points), 'level')}.",
            action="Measure at least three sizes, each with a finite error above 0.",
            evidence="points",
            tone="problem",
        )
    cost, is_costly = _cost(series)
    if slope < _NO_CONVERGENCE:
        return Finding(
            f"{series.name} does not converge: its error does not fall as the size grows.",
            reason=f"The slope of mesh convergence is {slope:.2f}. {cost}",
            action="Check the exact solution, the boundary conditions and the solver's tolerance.",
            evidence="mesh_convergence",
            tone="problem",
        )
    rate = f"order {series.order:.2f}" if series.order else f"a slope of {slope:.2f}"
    if series.last_slope is not None and series.last_slope < _STALLED * slope:
        return Finding(
            f"{series.name} stops converging at an error of {series.points[-1].error:.3g}.",
            reason=f"The last refinement has a slope of {series.last_slope:.2f}, and pulls the "
            f"fit over all levels down to {rate}. {cost}",
            action="Tighten the solver's tolerance, or check whether rounding sets the floor.",
            evidence="mesh_convergence",
            tone="problem",
        )
    return Finding(
        f"{series.name} converges with {rate}"
        + (", but its time grows faster than its size." if is_costly else "."),
        reason=f"Ten times the unknowns gain {slope:.2f} digits. {cost}".strip(),
        action="Try a solver whose iterations do not grow with the mesh, such as multigrid."
        if is_costly
        else "",
        evidence="static_scaling" if is_costly else "mesh_convergence",
        tone="problem" if is_costly else "fine",
    )


def _cost(series: TasSeries) -> tuple[str, bool]:
    if (exponent := series.cost_exponent) is None:
        return "", False
    levels = min(FINEST_LEVELS, len(series.points))
    verdict = ", close to an optimal solver's N^1"
    if exponent > _NEARLY_LINEAR:
        verdict = ", where an optimal solver has N^1"
    elif exponent < _MOSTLY_SET_UP:
        verdict = ", so fixed costs still dominate"
    sentence = f"Over the {levels} finest levels, time grows as N^{exponent:.2f}{verdict}."
    return sentence, exponent > _NEARLY_LINEAR

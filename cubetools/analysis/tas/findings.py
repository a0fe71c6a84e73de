"""What a TAS analysis says in words."""

from collections.abc import Iterator, Sequence

from cubetools.analysis.tas.race import Arrival, Race
from cubetools.analysis.tas.series import FINEST_LEVELS, TasSeries
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.units import Unit, count, counted, ratio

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
        leads = [f"{lead['method']} down to {lead['down_to_error']:.1e}" for lead in race.leads]
        reason += f" The lead changes with the accuracy: {', then '.join(leads)}."
    unsure = [each.method for each in others if each.at_most and each is not first]
    action = f"Measure {listed(unsure)} on coarser meshes, which may be enough." if unsure else ""
    return Finding(headline, reason, action, evidence="arrivals")


def _time(arrival: Arrival) -> str:
    return ("at most " if arrival.at_most else "") + Unit.SECONDS.show(arrival.time_s)


def _behind(arrival: Arrival, best_s: float) -> str:
    if arrival.time_s is None:
        return f"{arrival.method} only gets to {arrival.best_error:.3g}"
    return f"{arrival.method} takes {_time(arrival)} ({ratio(arrival.time_s / best_s)})"


def series_finding(series: TasSeries) -> Finding:
    slope = series.convergence_slope
    if slope is None:
        usable = sum(point.doa is not None for point in series.points)
        headline = (
            f"{series.name} has no rate of convergence: the error is usable at only {usable} of "
            f"{counted(len(series.points), 'level')}."
        )
        action = "Measure at least three sizes, each with a finite error above 0."
        return Finding(headline, action=action, evidence="points", tone="problem")
    rate = f"order {series.order:.2f}" if series.order else f"a slope of {slope:.2f}"
    reason, evidence = f"Ten times the unknowns gain {slope:.2f} digits.", "mesh_convergence"
    if slope < _NO_CONVERGENCE:
        verdict = "does not converge: its error does not fall as the size grows"
        reason = f"The slope of mesh convergence is {slope:.2f}."
        action = "Check the exact solution, the boundary conditions and the solver's tolerance."
    elif series.last_slope is not None and series.last_slope < _STALLED * slope:
        verdict = f"stops converging at an error of {series.points[-1].error:.3g}"
        reason = (
            f"The last refinement has a slope of {series.last_slope:.2f}, and pulls the fit over "
            f"all levels down to {rate}."
        )
        action = "Tighten the solver's tolerance, or check whether rounding sets the floor."
    elif (series.cost_exponent or 0) > _NEARLY_LINEAR:
        verdict = f"converges with {rate}, but its time grows faster than its size"
        action = "Try a solver whose iterations do not grow with the mesh, such as multigrid."
        evidence = "static_scaling"
    else:
        verdict, action = f"converges with {rate}", ""
    headline, reason = f"{series.name} {verdict}.", reason + _cost(series)
    return Finding(
        headline, reason, action, evidence=evidence, tone="problem" if action else "fine"
    )


def _cost(series: TasSeries) -> str:
    if (exponent := series.cost_exponent) is None:
        return ""
    verdict = "close to an optimal solver's N^1"
    if exponent > _NEARLY_LINEAR:
        verdict = "where an optimal solver has N^1"
    elif exponent < _MOSTLY_SET_UP:
        verdict = "so fixed costs still dominate"
    levels = min(FINEST_LEVELS, len(series.points))
    return f" Over the {levels} finest levels, time grows as N^{exponent:.2f}, {verdict}."


def warnings_of(series: Sequence[TasSeries], rivals: list[list[TasSeries]]) -> Iterator[str]:
    for each in series:
        for key, lack in (("doa", "no finite error above 0"), ("time_s", "no time to solve")):
            if sizes := [count(p.dofs) for p in each.points if getattr(p, key) is None]:
                yield f"{each.name} has {lack} at size {listed(sizes)}."
    for group in rivals:
        if len(ranks := sorted({each.ranks for each in group if each.ranks})) > 1:
            yield (
                f"The logs ran on {listed(list(map(str, ranks)))} ranks, so their times compare "
                "the hardware as well as the methods."
            )

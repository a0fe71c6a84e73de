import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, cast

from cubetools.analysis.diff.result import DiffResult, compare
from cubetools.analysis.diff.times import Times
from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement, load, reads_trace
from cubetools.analysis.inputs.repeats import Runs, check_repeats, runs_of
from cubetools.errors import InputError
from cubetools.narrowing import Narrow
from cubetools.profile.profile import Profile
from cubetools.profile.wait_metrics import named_in
from cubetools.quantities import as_fraction
from cubetools.units import percent
from cubetools.workers import Scheduler, Workers


def diff(
    base: Runs,
    other: Runs,
    *,
    metric: str | Iterable[str] = "time",
    fail_above: float | str | None = None,
    top: int = 10,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Any,
) -> DiffResult:
    """Says where the time went from `base` to `other`.

    Each side is a run, a folder of repeats or a list of repeats. `metric`, a name or a formula
    or several, is compared on the call paths, of which `top` are shown.
    With `fail_above`, `threshold_passed` says whether wall time rose by more than that fraction.
    Each keyword that narrows takes one value for both sides, or a pair.
    """
    fail_above = as_fraction(fail_above)
    if fail_above is not None and not 0 <= fail_above < math.inf:
        raise InputError(f"The limit is a fraction, such as 0.05 for 5 %, not {fail_above:g}.")
    if top < 0:
        raise InputError(f"top must be 0 or more, not {top}.")
    names: list[str] = flattened([metric]) or ["time"]
    warnings: list[str] = []
    ours, theirs = (
        [(run, _of_side(narrow, at)) for run in runs_of(side, warnings)]
        for at, side in enumerate((base, other))
    )
    given = ours + theirs
    for at, (run, part) in enumerate(given):
        # Traces take turns, since each keeps all cores busy. Profiles are read side by side.
        if reads_trace(run, part) or named_in(names):
            given[at] = load(run, metrics=names, jobs=jobs, scheduler=scheduler, **part), {}
    runs = list(Workers(jobs).map(partial(_read, names, jobs), given, "Reading profiles"))
    sides = runs[: len(ours)], runs[len(ours) :]
    for side in sides:
        check_repeats(side)
    for name in names:
        if len(units := {run.metric(name).unit for run in runs}) > 1 and name != "time":
            raise InputError(
                f"The runs have {name} in different units: {', '.join(sorted(units))}."
            )
    if fail_above is not None:
        warnings += _check_gate(*sides, fail_above)
    return compare(Times(*sides), names, fail_above, top, warnings)


def _of_side(narrow: dict[str, Any], side: int) -> Narrow:
    chosen = {}
    for key, given in narrow.items():
        values = flattened([given]) or [None]
        if len(values) > 2:
            raise InputError(f"Give --{key.rstrip('_')} once for both sides, or once for each.")
        chosen[key] = values[side % len(values)]
    return cast(Narrow, chosen)


def _read(names: list[str], jobs: int | None, given: tuple[Measurement, Narrow]) -> Profile:
    """Reads the values now, side by side with the other runs'. The profile keeps their sums."""
    run, narrow = given
    profile = load(run, jobs=jobs and 1, **narrow)
    for metric in map(profile.metric, names):
        if metric.combines_by in ("min", "max"):
            raise InputError(
                f"{metric.name} does not add up over call paths. Compare time, visits or a counter."
            )
        if metric.name == "time" and profile.wall_time_s is None:
            raise InputError(f"{profile.warnings[0]} Or compare another metric, such as visits.")
        profile.totals(metric.name)
    if profile.has("visits"):
        profile.totals("visits")
    return profile


def _check_gate(base: Sequence[Profile], other: Sequence[Profile], limit: float) -> list[str]:
    """A gate that cannot fail must not pass in silence."""
    for run in (*base, *other):
        if not 0 < (run.wall_time_s or 0) < math.inf or run.times.is_difference:
            raise InputError(f"{run.path} has no wall time in seconds to hold against the limit.")
    warnings = []
    if limit >= 1:
        warnings.append(f"The limit is {percent(limit)}. For {limit:g} %, give {limit / 100:g}.")
    ours, theirs = ({(run.path.resolve(), run.narrowing) for run in side} for side in (base, other))
    if ours & theirs:
        warnings.append("The same file stands on both sides, which hides a change.")
    return warnings

from collections.abc import Iterable
from typing import Unpack

import numpy as np

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.analysis.tree.result import TreeResult
from cubetools.analysis.tree.tables import Display
from cubetools.analysis.tree.view import View
from cubetools.arrays import Mask
from cubetools.errors import InputError
from cubetools.narrowing import Narrow
from cubetools.profile.locations import Numbers, among
from cubetools.profile.profile import Profile
from cubetools.profile.subtrees import calls_named
from cubetools.quantities import as_fraction
from cubetools.workers import Scheduler


def tree(
    run: Measurement,
    metric: str | Iterable[str] | None = None,
    *,
    exclusive: bool | None = None,
    ranks: Numbers | None = None,
    threads: Numbers | None = None,
    flat: bool = False,
    hot_path: bool = False,
    spread: bool = False,
    by_rank: bool = False,
    iterations: bool = False,
    threshold: float | str | None = None,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Unpack[Narrow],
) -> TreeResult:
    """Where the time, or another metric, went: by call path and by region.

    `metric` is a name or a formula, or several, of which the first orders the rows.
    `root` is a call path's name or id. `ranks` and `threads` are numbers, or text like `0,4-7`.
    `exclusive`, `flat`, `hot_path` and `threshold` change what is shown; the tables stay whole.
    """
    if flat and hot_path:
        raise InputError("A flat profile has no call paths, so no hot path.")
    threshold = as_fraction(threshold)
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a fraction from 0 to 1, such as 5%, not {threshold:g}.")
    # The whole run stays, to give the root's share of it.
    root = narrow.pop("root", None)
    names: list[str] = [] if metric is None else flattened([metric])
    profile = load(
        run, metrics=names, iterations=iterations, jobs=jobs, scheduler=scheduler, **narrow
    )
    chosen = _chosen_locations(profile, ranks, threads)
    if not names:
        readable = filter(profile.has, profile.metrics)
        names = ["time" if "time" in profile.metrics else next(readable, "time")]
    first, *others = dict.fromkeys(map(chosen.metric, names))
    view = View(chosen, first, _subtrees(chosen, root), profile.category)
    views = [view, *map(view.of, others)]
    display = Display(views, exclusive, flat, hot_path, spread, by_rank, iterations, threshold)
    return TreeResult(
        profile=profile, display=display, narrowed=(profile.narrowing,), warnings=profile.warnings
    )


def _subtrees(profile: Profile, root: str | int | None) -> Mask:
    """Everything below the call paths of that name, or below the one with that id."""
    if root is None:
        return np.ones(len(profile.tree), bool)
    named = calls_named(profile, str(root))
    # A stub has its task tree's name, but nothing to show.
    shown = named & ~profile.tree.is_stub
    return profile.tree.nearest(shown if shown.any() else named) >= 0


def _chosen_locations(profile: Profile, ranks: Numbers | None, threads: Numbers | None) -> Profile:
    if ranks is None and threads is None:
        return profile
    locations = profile.locations
    if threads is not None and locations.are_aggregated:
        raise InputError(
            f"{profile.path} holds sums over threads, so none can be chosen. Measure again with "
            "SCOREP_PROFILING_FORMAT=cube4."
        )
    chosen = np.ones(len(locations), bool)
    for noun, wanted, own in ("rank", ranks, locations.rank), ("thread", threads, locations.thread):
        if wanted is not None:
            chosen &= among(wanted, own, noun, profile.path)
    if not chosen.any():
        raise InputError(f"In {profile.path}, none of those ranks has one of those threads.")
    return profile.only(np.flatnonzero(chosen))

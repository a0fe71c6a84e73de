from typing import Unpack

from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.analysis.tree.result import Display, TreeResult
from cubetools.analysis.tree.spread import spread_of
from cubetools.analysis.tree.view import (
    Numbers,
    View,
    choose_locations,
    choose_metric,
    choose_subtrees,
)
from cubetools.errors import InputError
from cubetools.narrowing import Narrow
from cubetools.quantities import as_fraction
from cubetools.workers import Scheduler


def tree(
    run: Measurement,
    metric: str | None = None,
    *,
    exclusive: bool | None = None,
    ranks: Numbers | None = None,
    threads: Numbers | None = None,
    flat: bool = False,
    hot_path: bool = False,
    spread: bool = False,
    iterations: bool = False,
    threshold: float | str | None = None,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Unpack[Narrow],
) -> TreeResult:
    """Where the time, or another metric, went: by call path and by region.

    `root` is a call path's name or id. `ranks` and `threads` are numbers, or text like `0,4-7`.
    `exclusive`, `flat`, `hot_path` and `threshold` change what is shown; the tables stay whole.
    """
    if flat and (hot_path or spread):
        raise InputError("A flat profile has no call paths, so no hot path and no spread.")
    threshold = as_fraction(threshold)
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a fraction from 0 to 1, such as 5%, not {threshold:g}.")
    # The whole run stays, to give the root's share of it.
    root = narrow.pop("root", None)
    profile = load(run, iterations=iterations, jobs=jobs, scheduler=scheduler, **narrow)
    chosen = choose_locations(profile, ranks, threads)
    view = View(
        chosen, choose_metric(chosen, metric), choose_subtrees(chosen, root), profile.category
    )
    return TreeResult(
        profile=profile,
        view=view,
        display=Display(
            exclusive=exclusive,
            flat=flat,
            hot_path=hot_path,
            iterations=iterations,
            threshold=threshold,
        ),
        spread=spread_of(view, bool(exclusive)) if spread else None,
        narrowed=(profile.narrowing,),
        warnings=profile.warnings,
    )

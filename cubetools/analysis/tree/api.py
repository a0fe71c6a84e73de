from collections.abc import Iterable
from typing import Unpack

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.analysis.tree.result import Display, TreeResult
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
    names: list[str | None] = flattened([metric]) or [None]
    profile = load(
        run,
        metrics=filter(None, names),
        iterations=iterations,
        jobs=jobs,
        scheduler=scheduler,
        **narrow,
    )
    chosen = choose_locations(profile, ranks, threads)
    first, *others = dict.fromkeys(choose_metric(chosen, name) for name in names)
    view = View(chosen, first, choose_subtrees(chosen, root), profile.category)
    return TreeResult(
        profile=profile,
        view=view,
        others=list(map(view.of, others)),
        display=Display(
            exclusive=exclusive,
            flat=flat,
            hot_path=hot_path,
            spread=spread,
            by_rank=by_rank,
            iterations=iterations,
            threshold=threshold,
        ),
        narrowed=(profile.narrowing,),
        warnings=profile.warnings,
    )

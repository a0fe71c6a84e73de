"""Where useful time grew between two runs of one input."""

from collections.abc import Iterator

import numpy as np

from cubetools import units
from cubetools.analysis.diff.align import align
from cubetools.analysis.diff.times import Times
from cubetools.analysis.runs.account import Account
from cubetools.analysis.runs.computation import Factors, changes
from cubetools.profile.region import Category
from cubetools.results.description import Finding

# Two runs of the same work differ by less.
_MORE = 1.15
_ON_MORE_WORKERS = (
    "Look for work that each worker repeats, for a dynamic schedule with tiny chunks, and for "
    "shared cache lines or memory bandwidth. The counters PAPI_TOT_INS and PAPI_TOT_CYC help."
)


def more_work(times: Times) -> Iterator[Finding]:
    before_s, after_s = (
        each[Category.WORK] for each in (times.categories.base, times.categories.other)
    )
    if after_s < _MORE * before_s or times.categories.is_noise[Category.WORK]:
        return
    base, run = runs = times.base.typical, times.other.typical
    alignment, account = align([base], [run]), Account(run)
    work_s = [
        alignment.gather(
            at, np.where(each.counted & (each.category == Category.WORK), each.times.exclusive, 0)
        )
        for at, each in enumerate(runs)
    ]
    grown_s = np.maximum(work_s[1] - work_s[0], 0)[alignment.places[1]]
    lost_s = grown_s * (after_s - before_s) / max(grown_s.sum(), 1e-30) / run.locations.workers
    cause, action = Factors.of(*times.computation).blame(before_s / after_s)
    if not action:
        has_more = run.locations.workers > base.locations.workers
        action = _ON_MORE_WORKERS if has_more else "Look at what changed there."
    because = f", because of {cause}" if cause else ""
    for nodes, part_s in account.gathered(lost_s):
        then_s, now_s = (each[np.unique(alignment.places[1][part_s > 0])].sum() for each in work_s)
        yield Finding(
            f"The work in {account.name(nodes[0])} has grown{because}.",
            f"Summed over all workers, it went from {units.seconds(then_s)} on "
            f"{base.locations.layout} to {units.seconds(now_s)} on {run.locations.layout}. "
            f"{changes(*times.computation)}".strip(),
            action,
            stake_s=float(part_s.sum()),
            tone="problem",
            cause="more_work",
            places=account.places(nodes[0], part_s),
        )

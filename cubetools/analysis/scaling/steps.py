"""Finds from the numbers of calls where the runs of a series did not do the same work."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cubetools.analysis.runs.call_counts import ChangedCalls, changed_calls
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.region import Category

_SAME_RATIO = 0.02
_MOST_MARKERS = 16
_ROUNDING = 1e-6


def count_steps(loads: Sequence[RunLoad], weak: bool | None) -> list[int] | None:
    """The time steps of each run, if they differ and the work follows them.

    Steps are what most of the repeated calls grow with. Calls that merely follow the number of
    workers, as the rounds of a ring do, leave the work as it is, and are none.
    """
    first, last = (pick(loads, key=lambda load: load.workers) for pick in (min, max))
    if first.workers == last.workers or not all(load.useful_s.any() for load in (first, last)):
        return None
    calls = _counted_steps(loads)
    if calls is None:
        return None
    growth = np.log(calls[loads.index(last)] / calls[loads.index(first)])
    work = np.log(last.useful_s.sum() / first.useful_s.sum())
    laws = {False: 0.0, True: np.log(last.workers / first.workers)}
    expected = list(laws.values()) if weak is None else [laws[weak]]
    # Calls that fall as the workers rise are shared out, unless the study is known to be weak.
    per_step = expected[:1] if growth < 0 else expected
    misfit = min(abs(work - growth - each) for each in per_step)
    is_better = misfit < min(abs(work - each) for each in expected) - _ROUNDING
    return np.rint(calls).astype(int).tolist() if is_better else None


def _counted_steps(loads: Sequence[RunLoad]) -> Floats | None:
    sites = _shared_sites(loads)
    calls, visits, time_s = (
        np.array([getattr(load.regions, key)[at] for load, at in zip(loads, sites, strict=True)])
        for key in ("calls", "visits", "mean_s")
    )
    regions = loads[0].regions
    is_repeated = (calls >= 2).all(axis=0) & ~regions.in_task[sites[0]]
    # Every rank takes every step.
    is_whole = is_repeated & (np.abs(calls - np.rint(calls)) < _ROUNDING).all(axis=0)
    is_collective = is_whole & regions.is_collective[sites[0]]
    is_varying = is_whole & (calls != calls[0]).any(axis=0)
    weight = time_s.sum(axis=0)
    heaviest = [at for at in np.argsort(-weight).tolist() if is_varying[at]]
    for marker in heaviest[:_MOST_MARKERS]:
        ratio = calls[:, [marker]] / calls[0, marker]
        # A warm-up, or a check in every tenth step, puts a count off by up to one.
        each_step = is_varying & _follows(calls, ratio, np.maximum(ratio, 1))
        agrees = each_step | (is_repeated & _follows(visits, ratio, 0))
        if all(
            2 * weight[among & agrees].sum() >= weight[among].sum()
            for among in (is_whole | agrees, is_collective)
        ):
            tally = Counter(tuple(calls[:, at]) for at in heaviest if each_step[at])
            return np.array(tally.most_common(1)[0][0])
    return None


def _follows(counts: Floats, ratio: Floats, spare: Floats | float) -> Mask:
    is_near = np.abs(counts - ratio * counts[0]) <= _SAME_RATIO * counts + spare
    return np.asarray(is_near.all(axis=0))


def changed_work(base: RunLoad, other: RunLoad) -> ChangedCalls | None:
    """What shows that two runs had different inputs."""
    names = {name: at for at, name in enumerate({*base.regions.names, *other.regions.names})}
    visits, work_s = np.zeros((2, 2, len(names)))
    for side, load in enumerate((base, other)):
        regions, named = load.regions, [names[name] for name in load.regions.names]
        is_work = regions.category == Category.WORK
        np.add.at(visits[side], named, regions.visits * is_work)
        np.add.at(work_s[side], named, regions.mean_s * load.workers * is_work)
    return changed_calls(visits, work_s, (other.ranks / base.ranks, other.workers / base.workers))


def _shared_sites(loads: Sequence[RunLoad]) -> list[Ints]:
    """For each run, where it has the call sites that all have."""
    # The runs of one program mostly share their names, which are then looked up once.
    distinct = {(load.regions.names, load.regions.callers) for load in loads}
    places = {
        each: {site: at for at, site in enumerate(zip(*each, strict=True))} for each in distinct
    }
    shared = sorted(set.intersection(*map(set, places.values())))
    found = {each: np.array([places[each][site] for site in shared], np.int64) for each in places}
    return [found[load.regions.names, load.regions.callers] for load in loads]

"""Finds from the numbers of calls where the runs of a series did not do the same work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cubetools.analysis.runs.call_counts import ChangedCalls, changed_calls
from cubetools.analysis.runs.run import Run
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.region import Category

_SAME_RATIO = 0.02
_MOST_MARKERS = 16
_ROUNDING = 1e-6


def with_steps(runs: Sequence[Run], weak: bool | None) -> Sequence[Run]:
    """Gives the runs their time steps, if these differ and the work follows them.

    Steps are what most of the repeated calls grow with. Calls that merely follow the number of
    workers, as the rounds of a ring do, leave the work as it is, and are none.
    """
    loads = [run.load for run in runs if run.load and run.load.useful_s.any()]
    if len(loads) < len(runs) or len({load.workers for load in loads}) == 1:
        return runs
    sites = _shared_sites(loads)
    steps, is_stepped = _counted_steps(loads, sites)
    if not is_stepped.any() or not _work_follows(loads, steps, weak):
        return runs
    once = _called_once(loads[0], sites[0], is_stepped)
    return [
        replace(run, steps=round(count), once=at[once])
        for run, count, at in zip(runs, steps, sites, strict=True)
    ]


def _work_follows(loads: Sequence[RunLoad], steps: Floats, weak: bool | None) -> bool:
    workers = np.array([load.workers for load in loads])
    first, last = int(workers.argmin()), int(workers.argmax())
    growth = np.log(steps[last] / steps[first])
    work = np.log(loads[last].useful_s.sum() / loads[first].useful_s.sum())
    laws = {False: 0.0, True: np.log(workers[last] / workers[first])}
    expected = list(laws.values()) if weak is None else [laws[weak]]
    # Calls that fall as the workers rise are shared out, unless the study is known to be weak.
    per_step = expected[:1] if growth < 0 else expected
    misfit = min(abs(work - growth - each) for each in per_step)
    return bool(misfit < min(abs(work - each) for each in expected) - _ROUNDING)


def _counted_steps(loads: Sequence[RunLoad], sites: list[Ints]) -> tuple[Floats, Mask]:
    """Each run's steps, and the shared sites that are called in them."""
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
    steps, is_stepped = np.ones(len(loads)), np.zeros(len(weight), bool)
    for marker in heaviest[:_MOST_MARKERS]:
        ratio = calls[:, [marker]] / calls[0, marker]
        # A warm-up, or a check in every tenth step, puts a count off by up to one.
        each_step = is_varying & _follows(calls, ratio, np.maximum(ratio, 1))
        agrees = each_step | (is_repeated & _follows(visits, ratio, 0))
        if agrees.sum() > is_stepped.sum() and all(
            2 * weight[among & agrees].sum() >= weight[among].sum()
            for among in (is_whole | agrees, is_collective)
        ):
            tally = Counter(tuple(calls[:, at]) for at in heaviest if each_step[at])
            steps, is_stepped = np.array(tally.most_common(1)[0][0]), agrees
    return steps, is_stepped | is_varying & is_stepped.any()


def _called_once(load: RunLoad, sites: Ints, is_stepped: Mask) -> Mask:
    """Set-up and output: the sites that are neither called in the steps nor lead to them."""
    names, callers = (
        np.array(each, object)[sites] for each in (load.regions.names, load.regions.callers)
    )
    around = {load.program, *names[is_stepped]}
    while more := set(callers[[name in around for name in names]]) - around:
        around |= more
    is_rare = load.regions.calls[sites] < load.regions.calls[sites][is_stepped].min()
    inside = set(names[is_stepped])
    pairs = zip(names, callers, strict=True)
    return np.where(is_rare, [a not in around and b not in inside for a, b in pairs], False)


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

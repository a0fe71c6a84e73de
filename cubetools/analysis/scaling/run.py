"""One timed run of a study, and the time steps that its numbers of calls show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from cubetools.analysis.runs.region_loads import RegionLoads, SideBySide
from cubetools.analysis.runs.repeats import Repeats
from cubetools.analysis.runs.run_load import RunLoad
from cubetools.analysis.runs.run_name import RunName
from cubetools.arrays import Floats, Mask
from cubetools.profile.region import Category

_SAME_RATIO = 0.02
_MOST_MARKERS = 16
_ROUNDING = 1e-6


@dataclass(eq=False)
class Run:
    repeats: Repeats
    workers: int
    ranks: int | None
    threads: int | None
    name: RunName
    size: float | None
    load: RunLoad | None = None
    """Of the median repeat, whose profile speaks for all."""
    series: str = ""
    """Set where the user named it."""
    steps: int | None = None
    """Set where the runs of its series differ in their time steps."""
    is_once: Mask | bool = False
    """With `steps`, the regions of `load` that run before or after them."""

    @property
    def layout(self) -> tuple[int, int, int]:
        return self.workers, self.ranks or 0, self.threads or 0

    @property
    def time_s(self) -> float:
        return self.repeats.median_s

    @property
    def time_per_step_s(self) -> float | None:
        if not (self.load and self.steps):
            return None
        regions = self.load.regions
        once_s = regions.busiest_s[(regions.category != Category.STARTUP) & self.is_once].sum()
        return float(self.time_s - once_s) / self.steps

    def time_with_steps_of(self, other: "Run") -> float:
        return self.time_s + (self.time_per_step_s or 0) * ((other.steps or 0) - (self.steps or 0))


def count_steps(runs: Sequence[Run], weak: bool | None) -> None:
    """Gives the runs their time steps, if these differ and the work follows them.

    Steps are what most of the repeated calls grow with. Calls that merely follow the number of
    workers, as the rounds of a ring do, leave the work as it is, and are none.
    """
    loads = [run.load for run in runs if run.load and run.load.useful_s.any()]
    if len(loads) < len(runs) or len({load.workers for load in loads}) == 1:
        return
    regions = [load.regions for load in loads]
    sites = SideBySide(zip(each.names, each.callers, strict=True) for each in regions)
    calls = sites.sums(each.calls for each in regions)
    steps, is_stepped = _steps(regions, sites, calls)
    if is_stepped.any() and _work_follows(loads, steps, weak):
        is_once = _is_called_once(loads[0].program, sites.keys, calls, is_stepped)
        for run, count, columns in zip(runs, steps, sites.columns, strict=True):
            run.steps, run.is_once = round(count), is_once[columns]


def _steps(
    regions: list[RegionLoads], sites: SideBySide[tuple[str, str]], calls: Floats
) -> tuple[Floats, Mask]:
    """Each run's steps, and the sites that are called in them."""
    visits = sites.sums(each.visits for each in regions)
    weight = sites.sums(each.mean_s for each in regions).sum(axis=0)
    is_repeated = (calls >= 2).all(axis=0) & ~sites.sums(each.in_task for each in regions).any(0)
    # Every rank takes every step.
    is_whole = is_repeated & (np.abs(calls - np.rint(calls)) < _ROUNDING).all(axis=0)
    is_collective = is_whole & sites.sums(each.is_collective for each in regions).any(axis=0)
    is_varying = is_whole & (calls != calls[0]).any(axis=0)
    heaviest = [at for at in np.argsort(-weight).tolist() if is_varying[at]]
    steps, is_stepped = np.ones(len(regions)), np.zeros(len(weight), bool)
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
    return steps, is_stepped | is_varying if is_stepped.any() else is_stepped


def _follows(counts: Floats, ratio: Floats, spare: Floats | float) -> Mask:
    is_near = np.abs(counts - ratio * counts[0]) <= _SAME_RATIO * counts + spare
    return np.asarray(is_near.all(axis=0))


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


def _is_called_once(
    program: str, sites: list[tuple[str, str]], calls: Floats, is_stepped: Mask
) -> Mask:
    """Set-up and output: the sites that are neither called in the steps nor lead to them."""
    inside = {name for name, _ in compress(sites, is_stepped)}
    around = {program, *inside}
    while more := {caller for name, caller in sites if name in around} - around:
        around |= more
    is_rare = (calls > 0).all(axis=0) & (calls[0] < calls[0, is_stepped].min())
    is_apart = [name not in around and caller not in inside for name, caller in sites]
    return np.where(is_rare, is_apart, False)

"""Sorts runs into series, within which only the number of workers may change the time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, filterfalse

import numpy as np

from cubetools.analysis.runs.call_counts import changed_calls
from cubetools.analysis.runs.region_loads import SideBySide
from cubetools.analysis.runs.run_load import is_construct
from cubetools.analysis.runs.run_name import SIZE_PARAMETERS
from cubetools.analysis.scaling.run import Run, count_steps
from cubetools.arrays import grouped
from cubetools.errors import InputError, suggest

_WORKER_PARAMETERS = frozenset(
    {"p", "np", "procs", "processes", "ranks", "tasks", "mpi", "t", "nt", "threads", "omp"}
    | {"nodes", "cores", "workers", "cpus", "gpus"}
)
_HINTS: tuple[tuple[Callable[[Run], str], Callable[[Iterable[bool]], bool]], ...] = (
    (lambda run: run.name.folder, any),
    (lambda run: run.name.stem, any),
    (lambda run: ",".join(sorted(run.name.parameters)), any),
    (lambda run: run.name.variant, all),
)
"""Parts of a name that may tell series apart, if any or all of those have several runs."""
_SAME_PROGRAM = 0.5
_PROPORTIONAL = 1.15
_SPREAD = 1.2
"""Between the largest and smallest value of a size. The numbers of jobs lie closer."""
_NOTABLE = 0.1
_WEAK_GROWTH = 0.7, 2
"""The least and the most, as powers of the growth in workers."""
_ANOTHER_INPUT = 1.5
"""As a factor in the calls. Repeats of a randomised search differ by less."""


@dataclass
class Group:
    labels: tuple[str, ...]
    runs: Sequence[Run]
    weak: bool | None = None
    """None where it is taken for strong, because nothing says otherwise."""
    parameter: str = ""
    """Set where that size varies, and the workers do not."""

    @property
    def name(self) -> str:
        return " ".join(dict.fromkeys(filter(None, self.labels)))


def into_series(runs: Sequence[Run], weak: bool | None, size_parameter: str | None) -> list[Group]:
    parameters = sorted({key for run in runs for key in run.name.parameters})
    if size_parameter and size_parameter not in parameters:
        known = suggest(size_parameter, parameters)
        raise InputError(f"No run's name has a parameter {size_parameter!r}. {known}")
    groups = []
    for name, named in grouped(runs, lambda run: run.series).items():
        groups += [Group((name,), named)] if name else _by_program(named)
    for hint, enough in _HINTS:
        groups = [part for each in groups for part in _by_hint(each, hint, enough)]
    groups = [part for each in groups for part in _by_parameters(each, weak, size_parameter)]
    for group in groups:
        count_steps(group.runs, group.weak)
    return [part for each in groups for part in _by_input(each)]


def work_grows_with_workers(runs: Sequence[Run]) -> bool:
    """Whether useful time grows about as fast as the workers, as it does in a weak study."""
    first, last = (pick(runs, key=lambda run: run.workers) for pick in (min, max))
    if not (first.load and last.load) or last.workers == first.workers:
        return False
    steps = (last.steps or 1) / (first.steps or 1)
    growth, most = (last.workers / first.workers) ** np.array(_WEAK_GROWTH)
    before_s, after_s = steps * first.load.useful_s.sum(), last.load.useful_s.sum()
    # Where overheads take nearly all of the time, the little work that there is says nothing.
    lost_s = last.workers * last.load.time_s - steps * first.workers * first.load.time_s
    if not before_s * growth < after_s < before_s * most or after_s - before_s <= lost_s / 4:
        return False
    # In a weak study, no notable function takes each worker ever less time.
    before, after = first.load.regions, last.load.regions
    most_s = dict(zip(zip(after.names, after.callers, strict=True), after.max_s, strict=True))
    is_notable = before.is_work & (before.mean_s > _NOTABLE * first.load.time_s)
    return all(
        most_s.get((before.names[at], before.callers[at]), math.inf) >= shared_s
        for at, shared_s in compress(enumerate(before.max_s * steps / growth), is_notable)
    )


def size_follows_workers(runs: Sequence[Run], sizes: Sequence[float | None] = ()) -> bool:
    """Whether each worker's share is the same, with the size as a total or as an edge."""
    sizes = sizes or [run.size for run in runs]
    log_sizes = np.log([size or 1.0 for size in sizes])
    log_workers = np.log([run.workers for run in runs])
    return len(set(sizes)) == 1 or any(
        np.ptp(power * log_sizes - log_workers) < math.log(_PROPORTIONAL) for power in (1, 2, 3)
    )


def _counts(runs: Iterable[Run]) -> set[int]:
    return {run.workers for run in runs}


def _layouts(runs: Iterable[Run]) -> set[tuple[int, int, int]]:
    return {run.layout for run in runs}


def _by_program(runs: list[Run]) -> list[Group]:
    """The MPI and the hybrid build of one code may have different names, and stay together."""
    programs = grouped(runs, lambda run: run.load.program if run.load else "")
    groups: dict[str, list[Run]] = {}
    for program in sorted(programs, key=lambda name: (len(name), name)):
        own = programs[program]
        alike = (name for name, other in groups.items() if _is_another_build(own, other))
        groups.setdefault(next(alike, program), []).extend(own)
    return [Group((name,), groups[name]) for name in sorted(groups)]


def _is_another_build(runs: list[Run], others: list[Run]) -> bool:
    if _layouts(runs) & _layouts(others) or not (runs[0].load and others[0].load):
        return False
    one, other = (
        set(compress(load.regions.names, load.regions.is_work)) - {load.program}
        for load in (runs[0].load, others[0].load)
    )
    if not (any(map(is_construct, one)) and any(map(is_construct, other))):
        one, other = (set(filterfalse(is_construct, names)) for names in (one, other))
    return len(one & other) >= _SAME_PROGRAM * len(one | other)


def _by_hint(
    group: Group, hint: Callable[[Run], str], enough: Callable[[Iterable[bool]], bool]
) -> list[Group]:
    """Splits by a part of the name, if else unlike runs would pass for repeats."""
    parts = grouped(group.runs, hint)
    collides = sum(len(_layouts(part)) for part in parts.values()) > len(_layouts(group.runs))
    # With one number of workers there is no speedup, which keeping runs apart could spoil.
    has_curves = enough(len(_counts(part)) > 1 for part in parts.values())
    if not (collides and (has_curves or len(_counts(group.runs)) == 1)):
        return [group]
    return [
        Group((label,) if group.name in label else (*group.labels, label), parts[label])
        for label in sorted(parts)
    ]


def _by_parameters(group: Group, weak: bool | None, size_parameter: str | None) -> Iterator[Group]:
    """Finds the size among the parameters in the names. Others that vary make series."""
    runs = group.runs
    numbers = {run.name.number for run in runs if run.name.number is not None}
    # Repeats are numbered from the start, though some may be missing.
    if max(numbers, default=0) > 2 * len(numbers):
        for run in runs:
            run.name.parameters["number"] = run.name.number or 0
    keys = [key for key in runs[0].name.parameters if all(key in r.name.parameters for r in runs)]
    is_growing = bool(weak) or work_grows_with_workers(runs)
    free = [key for key in keys if _describes_input(runs, key, is_growing)]
    values_of = {key: {run.name.parameters[key] for run in runs} for key in free}
    varying = [key for key in free if len(values_of[key]) > 1]
    candidates = [key for name in SIZE_PARAMETERS for key in varying if key.lower() == name]
    candidates += [key for key in varying if _follows_workers(runs, key)]
    if len(_counts(runs)) == 1:
        candidates += [key for key in varying if _is_curve(values_of[key])]
    candidates += [key for key in free if key.lower() in SIZE_PARAMETERS]
    size = size_parameter or next(iter(candidates), "")
    for run in runs:
        run.size = run.size or run.name.parameters.get(size)
    others = [key for key in varying if key != size and not _follows_workers(runs, key)]
    parts = grouped(runs, lambda run: tuple(run.name.parameters[key] for key in others))
    for values in sorted(parts):
        labels = (f"{key}={value:g}" for key, value in zip(others, values, strict=True))
        yield from _by_size((*group.labels, *labels), parts[values], weak, size or "size")


def _is_curve(values: set[float]) -> bool:
    """Two values may be versions, as in `gcc12` and `gcc13`."""
    return len(values) > 2 and max(values) > _SPREAD * min(values) > 0


def _describes_input(runs: Sequence[Run], key: str, is_growing: bool) -> bool:
    """False for a parameter that only counts workers."""
    values = [run.name.parameters[key] for run in runs]
    settings = {(run.layout, run.name.parameters[key]) for run in runs}
    if "size" in key.lower():
        return True
    if len(settings) > (layouts := len(_layouts(runs))):
        # A value that no other layout shares, nor any other run, is the number of a job.
        return layouts == 1 or len(set(values)) < len(runs) or key.lower() in SIZE_PARAMETERS
    if key.lower() in _WORKER_PARAMETERS:
        return False
    if _follows_workers(runs, key):
        # An `n` that doubles with the workers may be the size, or the nodes. The work tells.
        return is_growing and size_follows_workers(runs, values)
    return not all(value in layout for layout, value in settings)


def _follows_workers(runs: Sequence[Run], key: str) -> bool:
    """Whether each number of workers has a value of its own."""
    pairs = {(run.workers, run.name.parameters[key]) for run in runs}
    return 1 < len(pairs) == len(_counts(runs)) == len({value for _, value in pairs})


def _by_size(
    labels: tuple[str, ...], runs: list[Run], weak: bool | None, parameter: str
) -> list[Group]:
    by_size = grouped(runs, lambda run: run.size or 0.0)
    if len(by_size) <= 1:
        return [Group(labels, part, weak) for part in by_size.values()]
    has_one_size_each = len({(run.workers, run.size) for run in runs}) == len(_counts(runs))
    if has_one_size_each and (weak or (weak is None and size_follows_workers(runs))):
        return [Group(labels, runs, True)]
    # Sizes that ran with one layout only have no speedup, but together show the growth.
    lone = [part for size, part in by_size.items() if size and len(_layouts(part)) == 1]
    for curve in grouped(chain.from_iterable(lone), lambda run: run.layout).values():
        if len(sizes := {run.size for run in curve}) > 1:
            rest = [run for run in runs if run.size not in sizes]
            own = (*labels, f"workers={curve[0].workers}" if rest else "")
            return [Group(own, curve, None, parameter), *_by_size(labels, rest, weak, parameter)]
    # In a full grid, the size must be each worker's; else a weak series runs along a diagonal.
    label, parts = "size", by_size
    if weak and any(_counts(part) != _counts(runs) for part in by_size.values()):
        label = "size/worker"
        parts = grouped(runs, lambda run: float(f"{(run.size or 0) / run.workers:.3g}"))
    return [
        Group((*labels, f"{label}={size:.15g}" if size else ""), parts[size], weak)
        for size in sorted(parts)
    ]


def _by_input(group: Group) -> list[Group]:
    """Keeps apart runs whose calls show other inputs, where neither names nor the user tell."""
    runs, loads = group.runs, [run.load for run in group.runs if run.load]
    is_told = group.weak is not None or group.parameter or runs[0].series or runs[0].steps
    if is_told or len(loads) < len(runs) or work_grows_with_workers(runs):
        return [group]
    names = SideBySide(load.regions.names for load in loads)
    visits = names.sums(load.regions.visits * load.regions.is_work for load in loads)
    work_s = names.sums(load.regions.mean_s * load.workers * load.regions.is_work for load in loads)

    def is_same_input(one: int, other: int) -> bool:
        scales = loads[other].ranks / loads[one].ranks, loads[other].workers / loads[one].workers
        change = changed_calls(visits[[one, other]], work_s[[one, other]], scales)
        return not change or not change.shows_another_input or change.factor < _ANOTHER_INPUT

    parts: dict[int, list[Run]] = {}
    for at, run in enumerate(runs):
        first_alike = next((first for first in parts if is_same_input(first, at)), at)
        parts.setdefault(first_alike, []).append(run)
    if len(parts) == 1:
        return [group]
    return [Group((*group.labels, f"input {n}"), part) for n, part in enumerate(parts.values(), 1)]

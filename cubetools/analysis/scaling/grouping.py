"""Sorts runs into series, within which only the number of workers may change the time."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from cubetools.errors import InputError, suggest
from cubetools.model.region import Category
from cubetools.model.run import Run
from cubetools.model.run_load import is_construct

Key = TypeVar("Key", bound=Hashable)

_WORKER_PARAMETERS = frozenset(
    {"p", "np", "procs", "processes", "ranks", "tasks", "mpi", "t", "nt", "threads", "omp"}
    | {"nodes", "cores", "workers", "cpus", "gpus"}
)
_SIZE_PARAMETERS = ("size", "problemsize", "problem_size", "n", "s", "nx", "elements", "cells")
_HINTS: tuple[tuple[Callable[[Run], str], Callable[[Iterable[bool]], bool]], ...] = (
    (lambda run: run.name.folder, any),
    (lambda run: run.name.stem, any),
    (lambda run: ",".join(sorted(run.name.parameters)), any),
    (lambda run: run.name.variant, all),
)
"""Parts of a name that may tell series apart, if any or all of those have several runs."""
_SAME_PROGRAM = 0.5
_PROPORTIONAL = 1.15
_WEAK_GROWTH = 0.7


@dataclass(frozen=True)
class Group:
    labels: tuple[str, ...]
    runs: Sequence[Run]
    weak: bool | None = None
    """None where it is taken for strong, because nothing says otherwise."""

    @property
    def name(self) -> str:
        return " ".join(dict.fromkeys(filter(None, self.labels)))


def grouped(runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups: dict[Key, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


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
    return [part for each in groups for part in _by_size(each, weak)]


def work_grows_with_workers(runs: Sequence[Run]) -> bool:
    """Whether useful time grows about as fast as the workers, as it does in a weak study."""
    first, last = (pick(runs, key=lambda run: run.workers) for pick in (min, max))
    if not (first.load and last.load) or last.workers == first.workers:
        return False
    least = first.load.useful_s.sum() * (last.workers / first.workers) ** _WEAK_GROWTH
    return bool(last.load.useful_s.sum() > least)


def size_follows_workers(runs: Sequence[Run]) -> bool:
    """Whether each worker's share is the same, with the size as a total or as an edge."""
    return len({run.size for run in runs}) == 1 or any(
        _is_constant([math.log(run.size or 1) * power - math.log(run.workers) for run in runs])
        for power in (1, 2, 3)
    )


def _is_constant(logarithms: list[float]) -> bool:
    return max(logarithms) - min(logarithms) < math.log(_PROPORTIONAL)


def _counts(runs: Iterable[Run]) -> set[int]:
    return {run.workers for run in runs}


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
    if {run.layout for run in runs} & {run.layout for run in others}:
        return False
    names = [_work_regions(runs[0]), _work_regions(others[0])]
    functions = [{name for name in each if not is_construct(name)} for each in names]
    one, other = names if all(map(set.__ne__, names, functions)) else functions
    return len(one & other) >= _SAME_PROGRAM * len(one | other)


def _work_regions(run: Run) -> set[str]:
    if not run.load:
        return set()
    regions = zip(run.load.regions.names, run.load.regions.category, strict=True)
    return {name for name, category in regions if category == Category.WORK} - {run.load.program}


def _by_hint(
    group: Group, hint: Callable[[Run], str], enough: Callable[[Iterable[bool]], bool]
) -> list[Group]:
    """Splits by a part of the name, if else unlike runs would pass for repeats."""
    parts = grouped(group.runs, hint)
    collides = len({(run.layout, hint(run)) for run in group.runs}) > len(
        {run.layout for run in group.runs}
    )
    # With one number of workers there is no speedup, which keeping runs apart could spoil.
    has_curves = enough(len(_counts(part)) > 1 for part in parts.values())
    if not (collides and (has_curves or len(_counts(group.runs)) == 1)):
        return [group]
    return [
        Group((label,) if group.name in label else (*group.labels, label), parts[label])
        for label in sorted(parts)
    ]


def _by_parameters(group: Group, weak: bool | None, size_parameter: str | None) -> Iterator[Group]:
    runs = group.runs
    keys = [key for key in runs[0].name.parameters if all(key in r.name.parameters for r in runs)]
    is_growing = bool(weak) or work_grows_with_workers(runs)
    free = [key for key in keys if _describes_input(runs, key, is_growing)]
    varying = [key for key in free if len({run.name.parameters.get(key) for run in runs}) > 1]
    named = (key for name in _SIZE_PARAMETERS for key in varying if key.lower() == name)
    following = (key for key in varying if _follows_workers(runs, key))
    size = size_parameter or next(named, None) or next(following, None)
    size = size or next((key for key in free if key.lower() in _SIZE_PARAMETERS), "")
    others = [key for key in varying if key != size and not _follows_workers(runs, key)]
    sized = [replace(run, size=run.size or run.name.parameters.get(size)) for run in runs]
    parts = grouped(sized, lambda run: tuple(run.name.parameters.get(key, 0.0) for key in others))
    for values in sorted(parts):
        labels = (f"{key}={value:g}" for key, value in zip(others, values, strict=True))
        yield Group((*group.labels, *labels), parts[values])


def _describes_input(runs: Sequence[Run], key: str, is_growing: bool) -> bool:
    """False for a parameter that only counts workers, or that numbers the runs."""
    if key.lower() in _WORKER_PARAMETERS or "size" in key.lower():
        return "size" in key.lower()
    values = [run.name.parameters.get(key) for run in runs]
    if _follows_workers(runs, key):
        # An `n` that doubles with the workers may be the size, or the nodes. The work tells.
        sized = [replace(run, size=value) for run, value in zip(runs, values, strict=True)]
        return is_growing and size_follows_workers(sized)
    counts_workers = all(value in run.layout for run, value in zip(runs, values, strict=True))
    return not counts_workers and len(set(values)) < len(runs)


def _follows_workers(runs: Sequence[Run], key: str) -> bool:
    """Whether each number of workers has a value of its own."""
    pairs = {(run.workers, run.name.parameters.get(key)) for run in runs}
    return 1 < len(pairs) == len(_counts(runs)) == len({value for _, value in pairs})


def _by_size(group: Group, weak: bool | None) -> list[Group]:
    by_size = grouped(group.runs, lambda run: run.size or 0.0)
    if len(by_size) == 1:
        return [replace(group, weak=weak)]
    has_one_size_each = len({(run.workers, run.size) for run in group.runs}) == len(
        _counts(group.runs)
    )
    if has_one_size_each and (weak or (weak is None and size_follows_workers(group.runs))):
        return [replace(group, weak=True)]
    # In a full grid, the size must be each worker's; else a weak series runs along a diagonal.
    if weak and any(_counts(part) != _counts(group.runs) for part in by_size.values()):
        shares = grouped(group.runs, lambda run: float(f"{(run.size or 0) / run.workers:.3g}"))
        return [
            Group((*group.labels, f"size/worker={share:.15g}"), shares[share], True)
            for share in sorted(shares)
        ]
    return [
        Group((*group.labels, f"size={size:.15g}" if size else ""), by_size[size], weak)
        for size in sorted(by_size)
    ]

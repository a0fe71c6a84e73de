"""Sorts runs into series, within which only the number of workers may change the time."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

from cubetools.analysis.runs.run import Run
from cubetools.analysis.runs.run_load import RunLoad, is_construct
from cubetools.analysis.runs.run_name import SIZE_PARAMETERS
from cubetools.analysis.scaling.steps import changed_work, with_steps
from cubetools.errors import InputError, suggest
from cubetools.profile.region import Category

Key = TypeVar("Key", bound=Hashable)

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
_WEAK_GROWTH = 0.7
_ANOTHER_INPUT = 1.5
"""As a factor in the calls. Repeats of a randomised search differ by less."""


@dataclass(frozen=True)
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
    groups = [part for each in groups for part in _by_size(each, weak)]
    groups = [replace(each, runs=with_steps(each.runs, each.weak)) for each in groups]
    return [part for each in groups for part in _by_input(each)]


def work_grows_with_workers(runs: Sequence[Run]) -> bool:
    """Whether useful time grows about as fast as the workers, as it does in a weak study."""
    first, last = (pick(runs, key=lambda run: run.workers) for pick in (min, max))
    if not (first.load and last.load) or last.workers == first.workers:
        return False
    steps, scale = (last.steps or 1) / (first.steps or 1), last.workers / first.workers
    before_s, after_s = steps * first.load.useful_s.sum(), last.load.useful_s.sum()
    # Where overheads take nearly all of the time, the little work that there is says nothing.
    lost_s = last.workers * last.load.time_s - steps * first.workers * first.load.time_s
    grows = after_s > before_s * scale**_WEAK_GROWTH and after_s - before_s > lost_s / 4
    return bool(grows) and not _shares_some_work_out(first.load, last.load, steps)


def _shares_some_work_out(first: RunLoad, last: RunLoad, steps: float) -> bool:
    """In a weak study, no notable function takes each worker ever less time."""
    before, after = first.regions, last.regions
    most_s = dict(zip(zip(after.names, after.callers, strict=True), after.max_s, strict=True))
    is_notable = (before.category == Category.WORK) & (before.mean_s > _NOTABLE * first.time_s)
    shared = steps * (first.workers / last.workers) ** _WEAK_GROWTH
    return any(
        most_s.get((before.names[at], before.callers[at]), math.inf) < shared * before.max_s[at]
        for at in is_notable.nonzero()[0]
    )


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
    runs = _with_numbers_as_parameter(group.runs)
    keys = [key for key in runs[0].name.parameters if all(key in r.name.parameters for r in runs)]
    is_growing = bool(weak) or work_grows_with_workers(runs)
    free = [key for key in keys if _describes_input(runs, key, is_growing)]
    values_of = {key: {run.name.parameters[key] for run in runs} for key in free}
    varying = [key for key in free if len(values_of[key]) > 1]
    named = (key for name in SIZE_PARAMETERS for key in varying if key.lower() == name)
    following = (key for key in varying if _follows_workers(runs, key))
    size = size_parameter or next(named, None) or next(following, None)
    # Two values may be versions, as in `gcc12` and `gcc13`. More are a curve.
    is_curve = len(varying) == len(_counts(runs)) == 1 and len(values_of[varying[0]]) > 2
    if is_curve and max(values_of[varying[0]]) > _SPREAD * min(values_of[varying[0]]) > 0:
        size = size or varying[0]
    size = size or next((key for key in free if key.lower() in SIZE_PARAMETERS), "")
    others = [key for key in varying if key != size and not _follows_workers(runs, key)]
    sized = [replace(run, size=run.size or run.name.parameters.get(size)) for run in runs]
    parts = grouped(sized, lambda run: tuple(run.name.parameters.get(key, 0.0) for key in others))
    for values in sorted(parts):
        labels = (f"{key}={value:g}" for key, value in zip(others, values, strict=True))
        yield Group((*group.labels, *labels), parts[values], parameter=size)


def _with_numbers_as_parameter(runs: Sequence[Run]) -> Sequence[Run]:
    """Repeats are numbered from the start, though some may be missing."""
    numbers = {run.name.number for run in runs if run.name.number is not None}
    if max(numbers, default=0) <= 2 * len(numbers):
        return runs
    names = (
        replace(r.name, parameters={**r.name.parameters, "number": r.name.number or 0})
        for r in runs
    )
    return [replace(run, name=name) for run, name in zip(runs, names, strict=True)]


def _describes_input(runs: Sequence[Run], key: str, is_growing: bool) -> bool:
    """False for a parameter that only counts workers."""
    values = [run.name.parameters[key] for run in runs]
    settings = {(run.layout, value) for run, value in zip(runs, values, strict=True)}
    if "size" in key.lower():
        return True
    if len(settings) > (layouts := len({run.layout for run in runs})):
        # A value that no other layout shares, nor any other run, is the number of a job.
        return layouts == 1 or len(set(values)) < len(runs) or key.lower() in SIZE_PARAMETERS
    if key.lower() in _WORKER_PARAMETERS:
        return False
    if _follows_workers(runs, key):
        # An `n` that doubles with the workers may be the size, or the nodes. The work tells.
        sized = [replace(run, size=value) for run, value in zip(runs, values, strict=True)]
        return is_growing and size_follows_workers(sized)
    return not all(value in layout for layout, value in settings)


def _follows_workers(runs: Sequence[Run], key: str) -> bool:
    """Whether each number of workers has a value of its own."""
    pairs = {(run.workers, run.name.parameters.get(key)) for run in runs}
    return 1 < len(pairs) == len(_counts(runs)) == len({value for _, value in pairs})


def _by_size(group: Group, weak: bool | None) -> list[Group]:
    by_size = grouped(group.runs, lambda run: run.size or 0.0)
    parameter, group = group.parameter or "size", replace(group, parameter="")
    if len(by_size) == 1:
        return [replace(group, weak=weak)]
    has_one_size_each = len({(run.workers, run.size) for run in group.runs}) == len(
        _counts(group.runs)
    )
    if has_one_size_each and (weak or (weak is None and size_follows_workers(group.runs))):
        return [replace(group, weak=True)]
    # Sizes that ran with one layout only have no speedup, but together show the growth.
    lone = [part for size, part in by_size.items() if size and len({r.layout for r in part}) == 1]
    for runs in grouped(chain.from_iterable(lone), lambda run: run.layout).values():
        if len(sizes := {run.size for run in runs}) > 1:
            rest = [run for run in group.runs if run.size not in sizes]
            others = _by_size(Group(group.labels, rest, None, parameter), weak) if rest else []
            labels = (*group.labels, f"workers={runs[0].workers}" if rest else "")
            return [Group(labels, runs, parameter=parameter), *others]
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


def _by_input(group: Group) -> list[Group]:
    """Keeps apart runs whose calls show other inputs, where neither names nor the user tell."""
    runs = group.runs
    is_told = group.weak is not None or group.parameter or runs[0].series or runs[0].steps
    if is_told or not all(run.load for run in runs) or work_grows_with_workers(runs):
        return [group]
    parts: list[list[Run]] = []
    for run in runs:
        if alike := next((part for part in parts if _is_same_input(part[0], run)), None):
            alike.append(run)
        else:
            parts.append([run])
    if len(parts) == 1:
        return [group]
    return [Group((*group.labels, f"input {at}"), part) for at, part in enumerate(parts, 1)]


def _is_same_input(one: Run, other: Run) -> bool:
    change = one.load and other.load and changed_work(one.load, other.load)
    return not change or not change.shows_another_input or change.factor < _ANOTHER_INPUT

import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, Unpack

import numpy as np

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.analysis.inputs.repeats import Runs, check_repeats, runs_of
from cubetools.arrays import Ints, Mask
from cubetools.errors import InputError, suggest
from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.export.columns import location_table, node_columns, select
from cubetools.formats.export.graphs import write_dot, write_graphml
from cubetools.formats.export.speedscope import write_speedscope
from cubetools.formats.output import is_stream, output_file
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.locations import name_workers
from cubetools.profile.metric import Metric
from cubetools.profile.profile import Profile
from cubetools.quantities import as_fraction
from cubetools.workers import Scheduler, Workers

_PICTURES = {"graphml": write_graphml, "dot": write_dot, "speedscope": write_speedscope}
_ENDINGS = {
    **{f".{name}": name for name in ("csv", "parquet", "graphml", "dot", "cubex")},
    ".speedscope.json": "speedscope",
    ".perfetto.json.gz": "perfetto",
    ".perfetto.json": "perfetto",
}
_RANKS = re.compile(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?")


def export(
    run: Runs,
    output: StrPath,
    *,
    format: str | None = None,
    metric: str | Iterable[str] = (),
    by_location: bool = False,
    min_share: float | str = 0.0,
    ranks: int | str | Iterable[int] | None = None,
    mean: bool = False,
    minus: Runs = (),
    waits: bool = False,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    warn: Callable[[str], object] = warnings.warn,
    **narrow: Unpack[Narrow],
) -> Path:
    """Writes a profile as `.csv`, `.parquet`, `.graphml`, `.dot`, `.speedscope.json` or `.cubex`,
    or a trace as `.perfetto.json.gz`.

    By default it has every call path and every metric that can be read, summed over locations.
    `by_location` gives a table a row for each value. `min_share` leaves out the subtrees that
    hold less than that fraction of the first metric. `format` stands in for the ending.
    `ranks` is like `"0-3,8"`. With `mean`, `run` and `minus` may be repeats; `minus` is taken
    from `run`. `waits` adds the metrics of waiting. `warn` is given each warning.
    """
    target = output_path(output)
    format, min_share = _format(target, format), as_fraction(min_share)
    names: list[str] = flattened([metric])
    bases: list[Measurement] = flattened([minus])
    if by_location and format in _PICTURES:
        raise InputError(f"{target}: only .csv and .parquet can hold values by location.")
    if not 0 <= min_share <= 1:
        raise InputError(f"The share is a fraction, such as 0.01 for 1 %, not {min_share:g}.")
    if min_share and format in ("cubex", "perfetto"):
        raise InputError(f"{target} must hold whole subtrees. Give --root in place of --min-share.")
    if format == "perfetto":
        if mean or bases or names or by_location or waits:
            raise InputError(f"{target}: a timeline shows one trace, with all of its metrics.")
        (trace,) = _runs(run, False, warn)
        with Workers.open(jobs, scheduler) as workers:
            _timeline(trace, target, Narrowing.of(**narrow), ranks, workers, warn)
        return target

    loader = _with_waits if waits else partial(load, metrics=names)
    read = partial(loader, jobs=jobs, scheduler=scheduler, **narrow)
    sides = [
        [read(each) for each in _runs(side, mean, warn)] for side in [run] + [bases] * bool(bases)
    ]
    inputs = [each for side in sides for each in side]
    profile = _one_profile(sides, ranks)
    metrics = _metrics(profile, names)
    with output_file(target, [each.path for each in inputs]) as file:
        if format == "cubex":
            _cube(file, is_stream(target), profile, metrics if names else [])
        elif format in _PICTURES:
            _PICTURES[format](file, select(profile, metrics, min_share))
        else:
            selection = select(profile, metrics, min_share)
            # Arrow is slow to load, and only Parquet needs it.
            writer = import_module(f"cubetools.formats.export.{format}")
            if by_location:
                writer.write_by_location(file, location_table(selection))
            else:
                writer.write_table(file, node_columns(selection))
        found = [warning for each in inputs for warning in each.warnings]
    for each in () if names else profile.metrics.values():
        if each.unreadable and not each.is_void and not (each.formula and format == "cubex"):
            found.append(f"{each.name} is left out: {each.unreadable}.")
    for warning in found:
        warn(warning)
    return target


def _runs(given: Runs, mean: bool, warn: Callable[[str], object]) -> list[Measurement]:
    runs: list[Measurement] = flattened([given])
    if not mean:
        if len(runs) != 1:
            raise InputError("Give one run or, for a profile of several repeats, --mean.")
        return runs
    crashed: list[str] = []
    runs = runs_of(runs, crashed)
    for warning in crashed:
        warn(warning)
    return runs


def _with_waits(run: Measurement, root: str | int | None = None, **how: Any) -> Profile:
    """A call's waiting depends on what other calls did, so the root is applied last."""
    from cubetools.analysis.waits.api import waits

    return load(waits(run, **how).profile, root=root)


def _one_profile(sides: list[list[Profile]], ranks: int | str | Iterable[int] | None) -> Profile:
    for side in sides:
        check_repeats(side)
    profile = first = sides[0][0]
    if sides != [[first]]:
        from cubetools.analysis.export.combine import combined

        profile = combined(sides[0], flattened(sides[1:]))
    if ranks is not None:
        profile = profile.only(np.flatnonzero(_on_ranks(ranks, profile.locations.rank, first.path)))
    if profile is first and not profile.narrowing:
        return profile
    # The map from iterations to clusters fits only the whole run's call paths and processes.
    kept = {key: text for key, text in profile.attributes.items() if not key.startswith("CLUSTER")}
    return replace(profile, attributes=kept)


def _cube(file: BinaryIO, is_stream: bool, profile: Profile, chosen: list[Metric]) -> None:
    from cubetools.formats.cube.writer import write_cube

    if chosen:
        from cubetools.analysis.export.chosen import only_metrics

        profile = only_metrics(profile, chosen)
    with tempfile.TemporaryFile() if is_stream else nullcontext(file) as draft:
        write_cube(draft, profile)
        if is_stream:
            draft.seek(0)
            shutil.copyfileobj(draft, file)


def _timeline(
    run: Measurement,
    target: Path,
    asked: Narrowing,
    ranks: int | str | Iterable[int] | None,
    anywhere: Workers,
    warn: Callable[[str], object],
) -> None:
    from cubetools.analysis.export.timeline import write_timeline
    from cubetools.analysis.phases.narrowing import narrowed
    from cubetools.formats.traces import open_for

    trace, workers = open_for(anywhere, run.path if isinstance(run, Profile) else run)
    rank = np.array([each.rank for each in trace.locations])
    is_chosen = rank >= 0 if ranks is None else _on_ranks(ranks, rank, trace.path)
    write_timeline(target, narrowed(trace, asked, workers), is_chosen, workers, warn)
    for warning in trace.warnings:
        warn(warning)


def _on_ranks(asked: int | str | Iterable[int], rank: Ints, path: Path) -> Mask:
    is_chosen = np.zeros(len(rank), bool)
    for part in ",".join(map(str, flattened([asked]))).split(","):
        if not (found := _RANKS.fullmatch(part)):
            raise InputError(f"{part!r} is no rank. Give them as in 0-3,8.")
        is_inside = (int(found[1]) <= rank) & (rank <= int(found[2] or found[1]))
        if not is_inside.any():
            raise InputError(f"{path} has no rank {part.strip()}, only {name_workers(rank)}.")
        is_chosen |= is_inside
    return is_chosen


def _format(target: Path, named: str | None) -> str:
    if named is not None:
        if named not in (known := set(_ENDINGS.values())):
            raise InputError(f"There is no format {named!r}. {suggest(named, sorted(known))}")
        return named
    for ending, name in _ENDINGS.items():
        if target.name.lower().endswith(ending):
            return name
    raise InputError(
        f"{target}: the ending picks the format. Use {', '.join(_ENDINGS)}, "
        "or name the format, as in --format csv."
    )


def _metrics(profile: Profile, names: list[str]) -> list[Metric]:
    names = names or sorted(filter(profile.has, profile.metrics), key=lambda name: name != "time")
    if not names:
        raise InputError(f"{profile.path} has no metric that can be read.")
    return list(dict.fromkeys(map(profile.metric, names)))

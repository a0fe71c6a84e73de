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
from cubetools.errors import InputError, suggest
from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.export.columns import Selection
from cubetools.formats.export.graphs import dot, graphml
from cubetools.formats.export.speedscope import speedscope
from cubetools.formats.output import is_stream, output_file
from cubetools.narrowing import Narrow, Narrowing
from cubetools.profile.locations import Numbers, among
from cubetools.profile.metric import Metric
from cubetools.profile.profile import Profile
from cubetools.quantities import as_fraction
from cubetools.workers import Scheduler, Workers

_PICTURES = {"graphml": graphml, "dot": dot, "speedscope": speedscope}
_ENDINGS = {
    **{f".{name}": name for name in ("csv", "parquet", "graphml", "dot", "cubex")},
    ".speedscope.json": "speedscope",
    ".perfetto.json.gz": "perfetto",
    ".perfetto.json": "perfetto",
}


def export(
    run: Runs,
    output: StrPath,
    *,
    format: str | None = None,
    metric: str | Iterable[str] = (),
    by_location: bool = False,
    min_share: float | str = 0.0,
    ranks: Numbers | None = None,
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
    found: list[str] = []
    if format == "perfetto":
        from cubetools.analysis.export.timeline import write_timeline

        if mean or bases or names or by_location or waits:
            raise InputError(f"{target}: a timeline shows one trace, with all of its metrics.")
        with Workers.open(jobs, scheduler) as workers:
            found = write_timeline(target, _one(run), Narrowing.of(**narrow), ranks, workers)
    else:
        loader = _with_waits if waits else partial(load, metrics=names)
        read = partial(loader, jobs=jobs, scheduler=scheduler, **narrow)

        def repeats(side: Runs) -> list[Profile]:
            return [read(each) for each in (runs_of(side, found) if mean else [_one(side)])]

        ours, theirs = repeats(run), repeats(bases) if bases else []
        profile = _one_profile(ours, theirs, ranks)
        selection = Selection(profile, _metrics(profile, names), min_share)
        with output_file(target, [each.path for each in ours + theirs]) as file:
            if format == "cubex":
                _cube(file, is_stream(target), profile, selection.metrics if names else [])
            elif format in _PICTURES:
                file.writelines(map(str.encode, _PICTURES[format](selection)))
            else:
                # Arrow is slow to load, and only Parquet needs it.
                writer = import_module(f"cubetools.formats.export.{format}")
                (writer.write_by_location if by_location else writer.write_table)(file, selection)
            found += [warning for each in ours + theirs for warning in each.warnings]
        for each in () if names else profile.metrics.values():
            if each.unreadable and not each.is_void and not (each.formula and format == "cubex"):
                found.append(f"{each.name} is left out: {each.unreadable}.")
    for warning in found:
        warn(warning)
    return target


def _one(given: Runs) -> Measurement:
    runs: list[Measurement] = flattened([given])
    if len(runs) != 1:
        raise InputError("Give one run or, for a profile of several repeats, --mean.")
    return runs[0]


def _with_waits(run: Measurement, root: str | int | None = None, **how: Any) -> Profile:
    """A call's waiting depends on what other calls did, so the root is applied last."""
    from cubetools.analysis.waits.api import waits

    return load(waits(run, **how).profile, root=root)


def _one_profile(runs: list[Profile], minus: list[Profile], ranks: Numbers | None) -> Profile:
    check_repeats(runs)
    check_repeats(minus)
    profile = first = runs[0]
    if minus or len(runs) > 1:
        from cubetools.analysis.export.combine import combined

        profile = combined(runs, minus)
    if ranks is not None:
        is_chosen = among(ranks, profile.locations.rank, "rank", first.path)
        profile = profile.only(np.flatnonzero(is_chosen))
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
    # The writer seeks, which a stream cannot.
    with tempfile.TemporaryFile() if is_stream else nullcontext(file) as draft:
        write_cube(draft, profile)
        if is_stream:
            draft.seek(0)
            shutil.copyfileobj(draft, file)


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

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Unpack

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.errors import InputError, suggest
from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.export.columns import location_table, node_columns, select
from cubetools.formats.export.graphs import write_dot, write_graphml
from cubetools.formats.export.speedscope import write_speedscope
from cubetools.formats.output import output_file
from cubetools.narrowing import Narrow
from cubetools.profile.metric import Metric
from cubetools.profile.profile import Profile
from cubetools.quantities import as_fraction
from cubetools.workers import Scheduler

_PICTURES = {"graphml": write_graphml, "dot": write_dot, "speedscope": write_speedscope}
_ENDINGS = {name: f".{name}" for name in ("csv", "parquet", *_PICTURES)}
_ENDINGS["speedscope"] += ".json"


def export(
    run: Measurement,
    output: StrPath,
    *,
    format: str | None = None,
    metric: str | Iterable[str] = (),
    by_location: bool = False,
    min_share: float | str = 0.0,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Unpack[Narrow],
) -> Path:
    """Writes a profile as `.csv`, `.parquet`, `.graphml`, `.dot` or `.speedscope.json`.

    By default it has every call path and every metric that can be read, summed over locations.
    `by_location` gives a table a row for each value. `min_share` leaves out the subtrees that
    hold less than that fraction of the first metric. `format` stands in for the ending.
    """
    target = output_path(output)
    format = _format(target, format)
    if by_location and format in _PICTURES:
        raise InputError(f"{target}: only .csv and .parquet can hold values by location.")
    min_share = as_fraction(min_share)
    if not 0 <= min_share <= 1:
        raise InputError(f"The share is a fraction, such as 0.01 for 1 %, not {min_share:g}.")
    profile = load(run, jobs=jobs, scheduler=scheduler, **narrow)
    selection = select(profile, _metrics(profile, flattened([metric])), min_share)
    with output_file(target, [profile.path]) as file:
        if format in _PICTURES:
            _PICTURES[format](file, selection)
        else:
            # Arrow is slow to load, and only Parquet needs it.
            writer = import_module(f"cubetools.formats.export.{format}")
            if by_location:
                writer.write_by_location(file, location_table(selection))
            else:
                writer.write_table(file, node_columns(selection))
    return target


def _format(target: Path, named: str | None) -> str:
    if named is not None:
        if named not in _ENDINGS:
            raise InputError(f"There is no format {named!r}. {suggest(named, _ENDINGS)}")
        return named
    for name, ending in _ENDINGS.items():
        if target.name.lower().endswith(ending):
            return name
    raise InputError(
        f"{target}: the ending picks the format. Use {', '.join(_ENDINGS.values())}, "
        "or name the format, as in --format csv."
    )


def _metrics(profile: Profile, names: list[str]) -> list[Metric]:
    names = names or sorted(filter(profile.has, profile.metrics), key=lambda name: name != "time")
    if not names:
        raise InputError(f"{profile.path} has no metric that can be read.")
    return list(dict.fromkeys(map(profile.metric, names)))

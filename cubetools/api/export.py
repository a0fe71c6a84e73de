from collections.abc import Iterable, Iterator
from pathlib import Path

from cubetools.analysis.description import Column, Table
from cubetools.api.inputs import flattened
from cubetools.api.load import load
from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.model.metric import Metric
from cubetools.model.profile import Profile
from cubetools.quantities import as_fraction
from cubetools.readers.experiment import StrPath
from cubetools.reporters.csv import table_csv
from cubetools.units import Unit
from cubetools.writers.export.columns import Columns, location_columns, node_columns, select
from cubetools.writers.export.graphs import write_dot, write_graphml
from cubetools.writers.export.speedscope import write_speedscope
from cubetools.writers.output import whole_output

_TABLES = (".csv", ".parquet")
_PICTURES = {".graphml": write_graphml, ".dot": write_dot, ".speedscope.json": write_speedscope}


def export(
    run: StrPath | Profile,
    output: StrPath,
    *,
    metric: str | Iterable[str] = (),
    by_location: bool = False,
    min_share: float | str = 0.0,
    jobs: int | None = None,
) -> Path:
    """Writes a profile as `.csv`, `.parquet`, `.graphml`, `.dot` or `.speedscope.json`.

    By default it has every call path and every metric that can be read, summed over locations.
    `by_location` gives a table a row for each value. `min_share` leaves out the subtrees that
    hold less than that fraction of the first metric.
    """
    target = user_path(output)
    endings = (*_TABLES, *_PICTURES)
    ending = next((each for each in endings if target.name.lower().endswith(each)), None)
    if ending is None:
        raise InputError(f"{target}: the ending picks the format. Use {', '.join(endings)}.")
    if by_location and ending not in _TABLES:
        raise InputError(f"{target}: only .csv and .parquet can hold values by location.")
    min_share = as_fraction(min_share)
    if not 0 <= min_share <= 1:
        raise InputError(f"The share is a fraction, such as 0.01 for 1 %, not {min_share:g}.")
    profile = load(run, jobs=jobs)
    selection = select(profile, _metrics(profile, flattened([metric])), min_share)
    with whole_output(target, [profile.path]) as draft:
        if ending in _PICTURES:
            _PICTURES[ending](draft, selection)
        else:
            blocks = location_columns(selection) if by_location else iter([node_columns(selection)])
            (_write_csv if ending == ".csv" else _write_parquet)(draft, blocks)
    return target


def _metrics(profile: Profile, names: list[str]) -> list[Metric]:
    names = names or sorted(filter(profile.has, profile.metrics), key=lambda name: name != "time")
    if not names:
        raise InputError(f"{profile.path} has no metric that can be read.")
    return list(dict.fromkeys(map(profile.metric, names)))


def _write_csv(path: Path, blocks: Iterator[Columns]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for at, block in enumerate(blocks):
            columns = [Column(key, "", Unit.TEXT, values) for key, values in block.items()]
            text = table_csv(Table("", "", columns))
            file.write(text.partition("\n")[2] if at else text)


def _write_parquet(path: Path, blocks: Iterator[Columns]) -> None:
    from cubetools.writers.export.parquet import write_parquet

    write_parquet(path, blocks)

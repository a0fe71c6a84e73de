"""Tells which rows of a table are repeats of one measurement, and which are separate series."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from cubetools.formats.tables.cells import as_labels, is_blank
from cubetools.formats.tables.columns import MEANS, MEASURES, Match, is_timing, vocabulary, words
from cubetools.formats.tables.grid import Cells, Indices, combined, groups
from cubetools.formats.tables.numbers import read_duration
from cubetools.formats.tables.reader import InputTable, TableColumns

_REPEAT = r"(rep|repeat|repetition|replicate|replica|run|trial|try|attempt|sample|round|seed|job)"
_COUNTS_REPEATS = re.compile(
    rf"(slurm|pbs|random|rng|num|n)?{_REPEAT}s?(id|no|nr|num|number|index|idx)?(?<!samples)"
    r"|[ri]?|p?id|uuid|idx|index|no|nr|row|unnamed\d+|nodelist"
    r"|.*(date|datetime|timestamp|notes?|comments?|remarks?)(?<!update)(utc)?"
)
_NAMES_A_REPEAT = re.compile(
    rf"{_REPEAT}\W?_?\d+|\d{{4}}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{{4}}.*|\d\d?:\d\d:\d\d",
    re.IGNORECASE,
)
_NUMBERS_ITERATIONS = vocabulary("iter itr iteration it test experiment exp measurement")
_OUTPUTS = (MEASURES | MEANS) | vocabulary(
    "min max median residual checksum result energy power joules memory mem rss cycles "
    "instructions misses imbalance overhead accuracy loss karp utilization utilisation"
)
_SET_OR_MEASURED = vocabulary(
    "rate ratio fraction frac pct percent sigma error accuracy power memory mem kb mb gb bytes"
)
_LIMITS = vocabulary(
    "iter iters iterations depth level levels step steps size threads tol tolerance"
)
_PLACES = vocabulary("host hostname node")
_MOST_LEVELS = 100


def find_series(
    rows: InputTable, labels: Sequence[str], settings: Sequence[Indices], default: str
) -> tuple[Cells, TableColumns]:
    """Each row's series, from its labels and from the unknown columns that set rows apart.

    Rows with equal `settings` would else be repeats.
    """
    headings, setting = rows.header.cells, combined(settings)
    named = {role: rows.header.headings.get(role, []) for role in ("series", "ignore")}
    chosen = {each.position for each in named["series"] if each.match is Match.TYPED}
    skipped = {*rows.positions.values(), *(each.position for each in named["ignore"])}
    parts = [("", rows.cells_of(label)) for label in labels if label in rows]
    series = combined([np.zeros_like(setting), *(cells.codes for _, cells in parts)])
    others = [at for at, text in enumerate(headings) if text and at not in skipped]
    splitting = []
    # Text comes first, since it gives better names than the numbers that go with it.
    for at in sorted(others, key=lambda at: _is_numeric(rows.cells[at])):
        cells = rows.cells[at]
        if at in chosen or _makes_series(rows, at, series, setting):
            cells = as_labels(rows.path, cells, rows.warnings)
            parts.append((f"{headings[at]}=", cells))
            series = combined([series, cells.codes])
            splitting.append(at)
    names = [""] * (series.max() + 1)
    for first in (each[0] for each in groups(series)):
        name = " ".join(prefix + cells.text(first) for prefix, cells in parts)
        names[series[first]] = name or default
    return Cells(names, series), rows.use(splitting)


def _is_numeric(cells: Cells) -> bool:
    readings = (read_duration(text.rstrip("%x× ")) for text in cells.texts if not is_blank(text))
    sample = islice(readings, _MOST_LEVELS)
    return len(cells.numbers) > 0 or all(e.point == e.point or e.comma == e.comma for e in sample)


def is_setting(heading: str, cells: Cells) -> bool:
    """False for a column that is constant, counts repeats, or has what a run measured."""
    own = words(heading)
    sample = list(filter(None, cells.texts[:_MOST_LEVELS]))
    if cells.distinct < 2 or own[-1:] in (("unit",), ("units",)):
        return False
    if _COUNTS_REPEATS.fullmatch("".join(own)):
        # `before` and `after` count nothing, even under `run`. `a` and `b` do.
        return own == ("run",) and all(len(text) > 1 and text.isalpha() for text in sample or [""])
    if sample and all(map(_NAMES_A_REPEAT.fullmatch, sample)):
        return False
    if not _is_numeric(cells):
        return True
    if own[0] in _NUMBERS_ITERATIONS and cells.is_whole:
        numbers = [*map(float, filter(None, cells.texts)), *cells.numbers]
        return min(numbers) > 1 or max(numbers) - min(numbers) >= len(numbers)
    is_output = (is_timing(heading) and len(heading) > 1) or not _OUTPUTS.isdisjoint(own)
    # Such as max_iter and time_steps.
    return not is_output or (own[0] in ("max", "min", "time") and own[-1] in _LIMITS)


def _makes_series(rows: InputTable, position: int, series: Indices, setting: Indices) -> bool:
    heading, cells = rows.header.cells[position], rows.cells[position]
    is_doubtful = not is_setting(heading, cells)
    if is_doubtful and (
        _SET_OR_MEASURED.isdisjoint(words(heading)) or cells.distinct > _MOST_LEVELS
    ):
        return False
    is_text = not _is_numeric(cells)
    is_exact = is_text or cells.is_whole
    split, unsplit_points = combined([series, cells.codes]), combined([series, setting]).max()
    points = combined([split, setting])
    parts_repeats = points.max() > unsplit_points
    if split.max() == series.max() or not (is_text or parts_repeats):
        return False
    # What the user set recurs from one setting to the next. An id or a measurement does not.
    series_of_point = np.zeros(points.max() + 1, np.intp)
    series_of_point[points] = split
    lengths = np.bincount(series_of_point)
    if is_doubtful:  # As `learning_rate` is. Only a plan gives each value equally often.
        is_planned = len(set(np.bincount(points).tolist())) == 1
        return bool(is_planned and lengths.min() == lengths.max() > 1)
    if unsplit_points == series.max():
        recurs = is_exact  # With one setting to a series, there is no curve to spoil.
    elif _PLACES.intersection(words(heading)):
        recurs = lengths.min() > 1  # A batch system picks them at random.
    else:
        recurs = lengths.max() > 1 if is_exact else (lengths[split] > 1).mean() >= 0.5
    # Among very many rows, measurements recur by chance.
    is_grid = is_exact and lengths.min() == lengths.max() > 1
    if recurs and (cells.distinct <= _MOST_LEVELS or is_grid or (is_text and lengths.max() > 1)):
        return True
    if parts_repeats and is_exact:
        rows.warnings.append(
            f"{rows.path}: rows that differ in {heading!r} count as repeats, since its values "
            f"seldom recur. To keep them apart, give --column series={heading!r}."
        )
    return False

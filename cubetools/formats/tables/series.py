"""Tells which rows of a table are repeats of one measurement, and which are separate series."""

import re
from collections.abc import Sequence
from math import isnan

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.tables.cells import unify_spellings
from cubetools.formats.tables.columns import Column, InputTable, Match
from cubetools.formats.tables.headings import MEANS, MEASURES, is_timing, vocabulary, words
from cubetools.formats.tables.numbers import read_duration
from cubetools.formats.tables.reader import TableColumns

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


def combined(*codes: Ints) -> Ints:
    """One code for each row, counted from 0, that is equal where all the given ones are."""
    key = np.zeros_like(codes[0])
    for each in codes:
        key = key * (each.max() + 1) + each
        if key.max() < 4 * len(key):  # Counting is then much faster than sorting.
            key = (np.bincount(key).astype(bool).cumsum() - 1)[key]
        else:
            key = np.unique(key, return_inverse=True)[1]
    return key


def find_series(
    table: InputTable, labels: Sequence[str], settings: Sequence[Ints], default: str
) -> tuple[Ints, list[str], TableColumns]:
    """Each row's series and their names, from labels and the unknown columns that set rows apart.

    Rows with equal `settings` would else be repeats.
    """
    setting = combined(*settings)
    series = combined(np.zeros_like(setting), *table.codes(*labels))
    skipped = [*table.used.values(), *table.offered("ignore")]
    others = [each for each in table.columns if each.heading and each not in skipped]
    splitting = []
    # Text comes first, since it gives better names than the numbers that go with it.
    for column in sorted(others, key=_is_numeric):
        is_chosen = column.role == "series" and column.match is Match.BY_USER
        if is_chosen or _makes_series(table, column, series, setting):
            unify_spellings(table, column)
            series = combined(series, column.codes)
            splitting.append(column)
    names = []
    rows = np.zeros(series.max() + 1, np.int64)
    rows[series] = np.arange(len(series))  # Any row of a series gives its name.
    for row in rows.tolist():
        parts = [table.used[label].cells[row] for label in labels if label in table.used]
        parts += [f"{column.heading}={column.cells[row]}" for column in splitting]
        names.append(" ".join(parts) or default)
    return series, names, TableColumns.of(table, splitting)


def _is_numeric(column: Column) -> bool:
    cells = (cell.rstrip("%x× ") for cell in column.sample)
    return not any(all(isnan(read_duration(cell, mark)) for mark in ".,") for cell in cells)


def is_setting(column: Column) -> bool:
    """False for a column that is constant, counts repeats, or has what a run measured."""
    heading, own, sample = column.heading, words(column.heading), column.sample
    if not column.varies or own[-1:] in (("unit",), ("units",)):
        return False
    if _COUNTS_REPEATS.fullmatch("".join(own)):
        # `before` and `after` count nothing, even under `run`. `a` and `b` do.
        return own == ("run",) and all(len(text) > 1 and text.isalpha() for text in sample or [""])
    if sample and all(map(_NAMES_A_REPEAT.fullmatch, sample)):
        return False
    if not _is_numeric(column):
        return True
    if own[0] in _NUMBERS_ITERATIONS and column.is_whole:
        # They number repeats if they count from 0 or 1 without a gap.
        numbers = {float(cell) for cell in column.cells if cell}
        return min(numbers) > 1 or max(numbers) - min(numbers) >= len(numbers)
    is_output = (is_timing(heading) and len(heading) > 1) or not _OUTPUTS.isdisjoint(own)
    # Such as max_iter and time_steps.
    return not is_output or (own[0] in ("max", "min", "time") and own[-1] in _LIMITS)


def _makes_series(table: InputTable, column: Column, series: Ints, setting: Ints) -> bool:
    heading, is_doubtful = column.heading, not is_setting(column)
    if is_doubtful and _SET_OR_MEASURED.isdisjoint(words(heading)):
        return False
    has_few_levels = column.codes.max() < _MOST_LEVELS
    is_text = not _is_numeric(column)
    is_exact = is_text or column.is_whole
    split, unsplit_points = combined(series, column.codes), combined(series, setting).max()
    points = combined(split, setting)
    splits_repeats = points.max() > unsplit_points
    if split.max() == series.max() or not (is_text or splits_repeats):
        return False
    # What the user set recurs from one setting to the next. An id or a measurement does not.
    series_of_point = np.zeros(points.max() + 1, np.intp)
    series_of_point[points] = split
    lengths = np.bincount(series_of_point)  # How many settings each series would have.
    if is_doubtful:  # As `learning_rate` is. Only a plan gives each value equally often.
        is_planned = len(set(np.bincount(points).tolist())) == 1
        return bool(has_few_levels and is_planned and lengths.min() == lengths.max() > 1)
    if unsplit_points == series.max():
        recurs = is_exact  # With one setting to a series, there is no curve to spoil.
    elif _PLACES.intersection(words(heading)):
        recurs = lengths.min() > 1  # A batch system picks them at random.
    else:
        recurs = lengths.max() > 1 if is_exact else (lengths[split] > 1).mean() >= 0.5
    # Among very many rows, measurements recur by chance.
    is_grid = is_exact and lengths.min() == lengths.max() > 1
    if recurs and (has_few_levels or is_grid or (is_text and lengths.max() > 1)):
        return True
    if splits_repeats and is_exact:
        table.warnings.append(
            f"{table.path}: rows that differ in {heading!r} count as repeats, since its values "
            f"seldom recur. To keep them apart, give --column series={heading!r}."
        )
    return False

"""Tells which rows of a table are repeats of one measurement, and which are separate series."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean

from cubetools.readers.table import Rows
from cubetools.readers.table_numbers import fold

_REPEAT_COUNTER = re.compile(
    r"(r|i|#|id|index|(rep|repeat|repetition|run|trial|try|attempt|sample|seed|job|date)s?"
    r"\W?_?(id|no|nr|number)?|notes?|comments?)\.?"
)
_CLEAR_F_RATIO = 12.0
_LEAST_EFFECT = 0.05


def series_names(
    rows: Rows,
    labels: Sequence[str],
    settings: Sequence[Hashable],
    times: Sequence[float | None],
    default: str,
) -> list[str]:
    """Each row's series: its labels, and any unknown column that clearly changes the time.

    Without the latter, a column such as `compiler` would turn two studies into repeats of one.
    """
    parts = [[rows[label][row] for label in labels if label in rows] for row in range(len(rows))]
    for heading, values in rows.others.items():
        groups = list(zip(map(tuple, parts), settings, strict=True))
        is_candidate = all(values) and not _REPEAT_COUNTER.fullmatch(fold(heading))
        if is_candidate and _changes_time(values, groups, times):
            for part, value in zip(parts, values, strict=True):
                part.append(f"{heading}={value}")
    return [" ".join(part) or default for part in parts]


def _changes_time(
    values: Sequence[str], groups: Sequence[Hashable], times: Sequence[float | None]
) -> bool:
    """An analysis of variance on what is left of each log time after its group's mean."""
    members: dict[Hashable, list[tuple[str, float]]] = defaultdict(list)
    for value, group, time in zip(values, groups, times, strict=True):
        if time:
            members[group].append((value, math.log(time)))
    mixed = [rows for rows in members.values() if len({value for value, _ in rows}) > 1]
    residuals: dict[str, list[float]] = defaultdict(list)
    for rows in mixed:
        centre = fmean(time for _, time in rows)
        for value, time in rows:
            residuals[value].append(time - centre)
    freedom = sum(map(len, mixed)) - len(mixed) - len(residuals) + 1
    if not mixed or freedom < 1 or min(map(len, residuals.values())) < 2:
        return False
    means = {value: fmean(each) for value, each in residuals.items()}
    between = sum(len(residuals[value]) * mean**2 for value, mean in means.items())
    within = sum((one - means[value]) ** 2 for value, each in residuals.items() for one in each)
    is_clear = between / (len(means) - 1) > _CLEAR_F_RATIO * within / freedom
    return is_clear and max(means.values()) - min(means.values()) > _LEAST_EFFECT

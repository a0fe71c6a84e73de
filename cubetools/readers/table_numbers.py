"""Numbers and durations as people type them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

SECONDS_PER_UNIT = {
    name: scale
    for scale, names in {
        1e-9: "ns nsec nanosecond nanoseconds",
        1e-6: "us μs usec μsec microsecond microseconds",
        1e-3: "ms msec msecs millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
    }.items()
    for name in names.split()
}

_WITH_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’_]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[ed][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_WITH_UNIT = re.compile(r"(.*[\d.]) ?([^\W\d]+)\.?")
# As Slurm and GNU time print it. A bare 1:30 could be hours or minutes, and does not match.
_CLOCK = re.compile(r"(?:(?:(\d+)-)?(\d+):|(?=.*[.,]))(\d+):([0-5]\d(?:[.,]\d+)?)")
_SHELL_TIME = re.compile(r"()(?:(\d+)h ?)?(\d+)m(?:in)? ?(\d+(?:[.,]\d+)?) ?s")
_LONGEST_NUMBER = 60


@dataclass(frozen=True)
class Readings:
    """What a cell means if the decimal mark is a point, and if it is a comma."""

    by_mark: dict[str, float]
    has_unit: bool = False

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.by_mark.values())) > 1


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def read_number(cell: str) -> Readings:
    text = fold(cell).replace("−", "-")
    by_mark = {}
    for mark, pattern in _WITH_DECIMAL_MARK.items():
        if len(text) <= _LONGEST_NUMBER and pattern.fullmatch(text):
            plain = re.sub(rf"[^\ded{mark}+-]", "", text).replace(mark, ".").replace("d", "e")
            if math.isfinite(float(plain)):
                by_mark[mark] = float(plain)
    return Readings(by_mark)


def read_duration(cell: str) -> Readings:
    """In seconds if the cell names its unit, else as written."""
    text = fold(cell)
    if len(text) > _LONGEST_NUMBER:
        return Readings({})
    if clock := _CLOCK.fullmatch(text) or _SHELL_TIME.fullmatch(text):
        days, hours, minutes, rest = (
            float(part.replace(",", ".") or 0) for part in clock.groups("")
        )
        return Readings(dict.fromkeys(".,", ((days * 24 + hours) * 60 + minutes) * 60 + rest), True)
    if (split := _WITH_UNIT.fullmatch(text)) and split[2] in SECONDS_PER_UNIT:
        scale = SECONDS_PER_UNIT[split[2]]
        by_mark = read_number(split[1]).by_mark
        return Readings({mark: value * scale for mark, value in by_mark.items()}, True)
    return read_number(text)


def proven_marks(cells: Iterable[Readings]) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    return {mark for cell in cells if len(cell.by_mark) == 1 for mark in cell.by_mark}

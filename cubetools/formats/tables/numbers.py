"""Numbers and durations as people type them."""

import math
import re
import unicodedata
from typing import NamedTuple

SECONDS_PER_UNIT = {
    name: scale
    for scale, names in {
        1e-9: "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
        1e-6: "us μs usec usecs μsec micros microsec microsecond microseconds",
        1e-3: "ms msec msecs millis millisec millisecs millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "days",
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
_PLAIN = re.compile(r"(\d{1,15})(?:\.(\d{1,20}))?", re.ASCII)
_SIZE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([kmg])|(\d{1,9})\^(\d)|\d{1,9}(?: ?[x×*] ?\d{1,9}){1,3}")
_LONGEST_NUMBER = 60


class Reading(NamedTuple):
    """What a cell means if the decimal mark is a point, and if it is a comma."""

    point: float = math.nan
    comma: float = math.nan
    has_unit: bool = False


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def read_number(cell: str) -> Reading:
    if plain := _PLAIN.fullmatch(cell):  # The common case, five times faster.
        whole, decimals = plain.groups("")
        is_grouped = len(decimals) == 3 and len(whole) <= 3 and whole[0] != "0"
        return Reading(
            float(cell), float(whole + decimals) if is_grouped or not decimals else math.nan
        )
    text = fold(cell).replace("−", "-")
    return Reading(_with_mark(text, "."), _with_mark(text, ","))


def _with_mark(text: str, mark: str) -> float:
    if len(text) > _LONGEST_NUMBER or not _WITH_DECIMAL_MARK[mark].fullmatch(text):
        return math.nan
    value = float(re.sub(rf"[^\ded{mark}+-]", "", text).replace(mark, ".").replace("d", "e"))
    return value if math.isfinite(value) else math.nan


def read_size(cell: str) -> Reading:
    if not (size := _SIZE.fullmatch(cell.lower())):
        return read_number(cell)
    if size[2]:
        value = float(size[1]) * 1000 ** " kmg".index(size[2])
    else:
        factors = [size[3]] * int(size[4]) if size[3] else re.findall(r"\d+", cell)
        value = math.prod(map(float, factors))
    return Reading(value, value)


def read_duration(cell: str) -> Reading:
    """In seconds if the cell names its unit, else as written."""
    if _PLAIN.fullmatch(cell) or len(text := fold(cell)) > _LONGEST_NUMBER:
        return read_number(cell)
    if clock := _CLOCK.fullmatch(text) or _SHELL_TIME.fullmatch(text):
        days, hours, minutes, rest = (
            float(part.replace(",", ".") or 0) for part in clock.groups("")
        )
        seconds = ((days * 24 + hours) * 60 + minutes) * 60 + rest
        return Reading(seconds, seconds, True)
    if (split := _WITH_UNIT.fullmatch(text)) and split[2] in SECONDS_PER_UNIT:
        scale, number = SECONDS_PER_UNIT[split[2]], read_number(split[1])
        return Reading(number.point * scale, number.comma * scale, True)
    return read_number(text)

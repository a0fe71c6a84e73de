"""Numbers, sizes and durations as people type them, given the decimal mark. All else is NaN."""

import math
import re
import unicodedata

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
        rf"[+−-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’_]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[ed][+−-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_WITH_UNIT = re.compile(r"(.*[\d.]) ?([^\W\d]+)\.?")
# As Slurm and GNU time print it. A bare 1:30 could be hours or minutes, and does not match.
_CLOCK = re.compile(r"(?:(?:(\d+)-)?(\d+):|(?=.*\.))(\d+):([0-5]\d(?:\.\d+)?)")
_SHELL_TIME = re.compile(r"(?:(\d+)d ?)?(?:(\d+)h ?)?(\d+)m(?:in)? ?(\d+(?:\.\d+)?) ?s")
_SIZE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([kmg])|(\d{1,9})\^(\d)|\d{1,9}(?: ?[x×*] ?\d{1,9}){1,3}")
_LONGEST_NUMBER = 60
_AS_PYTHON = {
    mark: str.maketrans(f"{mark}d−", ".e-", f"{group} '’_") for mark, group in (".,", ",.")
}

is_blank = re.compile(r"(?i)[-–—?]?|#?n/?a|null|none|[+-]?(nan|inf|infinity)\.?").fullmatch


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def read_number(cell: str, mark: str) -> float:
    if len(cell) > _LONGEST_NUMBER:
        return math.nan
    if cell.replace(mark, "", 1).isdecimal():  # The common case needs no pattern.
        return float(cell.replace(mark, "."))
    if not _WITH_DECIMAL_MARK[mark].fullmatch(text := fold(cell)):
        return math.nan
    value = float(text.translate(_AS_PYTHON[mark]))
    return value if math.isfinite(value) else math.nan


def read_size(cell: str, mark: str = ".") -> float:
    if not (size := _SIZE.fullmatch(cell.lower())):
        return read_number(cell, mark)
    if size[2]:
        return float(size[1]) * {"k": 1e3, "m": 1e6, "g": 1e9}[size[2]]
    factors = [size[3]] * int(size[4]) if size[3] else re.findall(r"\d+", cell)
    return math.prod(map(float, factors))


def read_duration(cell: str, mark: str, unit_s: float = 1.0) -> float:
    """In seconds. `unit_s` holds for a cell that names no unit."""
    if not math.isnan(number := read_number(cell, mark)) or len(cell) > _LONGEST_NUMBER:
        return number * unit_s
    text = fold(cell)
    with_point = text.replace(",", ".")
    if clock := _CLOCK.fullmatch(with_point) or _SHELL_TIME.fullmatch(with_point):
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if (split := _WITH_UNIT.fullmatch(text)) and split[2] in SECONDS_PER_UNIT:
        return read_number(split[1], mark) * SECONDS_PER_UNIT[split[2]]
    return math.nan

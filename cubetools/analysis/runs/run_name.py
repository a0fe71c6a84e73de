"""Reads the folder names that Extra-P, Scalasca, Score-P and people give to runs."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from cubetools.formats.tables.numbers import read_size

_SCALASCA = re.compile(
    r"scorep_(?P<program>.+?)_(?:(?P<per_node>\d+)p|co|sn|vn|smp|dual|quad)?(?:\d+|O|X)"
    r"(?:x(?:\d+|O|P))?(?:\+[^_]*)?(?P<kind>_sum|_trace|_multi-run|_preset_[^_]+)?"
    r"(?:_c(?P<configuration>\d+))?(?:_r\d+)?"
)
_SCALASCA_ONLY = re.compile(r"_sum|_trace|_[cr]\d+$|_(\d+p\d+|[OX]|\d+x(\d+|O|P))$")
_PAIR = re.compile(r"([^\W\d_]++(?:_[^\W\d_]++)*+)(\d++(?:[.,]\d++)?)[.,_]?")
# Extra-P allows a word between the parameters and the repeat.
_POSTFIX = re.compile(r"^([^.]++)(\..*\d)(\.[^\W\d]++)(?=\.r\d+$)")
_REPEAT_WORDS = r"r|rep|repeat|repetition|run|trial|try|job"
_REPEAT_OR_DATE = re.compile(
    rf"(?<![^\W_])(?:(?:{_REPEAT_WORDS})[-_.]?\d+|\d{{8}}_\d{{4}}_\d+|scorep)(?![^\W_])", re.I
)
_COUNT = re.compile(
    r"(?:(?:n|p|t|x|w|np|nt|omp|mpi|ranks?|threads?|procs?|cores?|nodes?|workers?)?\d++"
    r"(?:n|p|t|r|x|omp|mpi|ranks?|threads?|procs?|cores?|nodes?|workers?)?)+",
    re.IGNORECASE,
)
SIZE_PARAMETERS = (
    *("size", "problemsize", "problem_size", "n", "s", "nx", "elements", "cells"),
    *("grid", "mesh", "dim", "len", "length", "particles", "atoms", "dofs"),
)
# As in `size_4k`, `n=1000` and `grid-32x32`.
_SIZE = re.compile(
    rf"(?<![^\W_])({'|'.join(SIZE_PARAMETERS)})[-_=]?(\d++[kmg]|\d++(?:x\d++)*+)(?![^\W_])", re.I
)
_LONGEST_NUMBER = 4
"""Longer ones are those of jobs."""
_LONGEST_COUNT = 16


@dataclass(frozen=True)
class RunName:
    stem: str = ""
    """What is left of the name without counts of workers, repeats and dates."""
    parameters: dict[str, float] = field(default_factory=dict)
    variant: str = ""
    """How the run was placed or measured, such as `4 per node`."""
    folder: str = ""
    """The stem of the folder that holds the run."""
    number: int | None = None
    """One without a word: a repeat in `app-2`, but a size in `app-24` beside `app-12`."""


def read_run_name(path: Path, counts: Collection[int]) -> RunName:
    """`counts` are the run's ranks, threads and workers, which its name may repeat."""
    place = path.absolute().with_name(re.sub(r"(?i)\.gz$", "", path.absolute().name))
    if place.suffix.lower() in (".cubex", ".otf2", ".prv"):
        is_usual = place.stem in ("profile", "summary", "trace", "scout", "traces", "eztrace_log")
        place = place.parent if is_usual else place.with_suffix("")
    # Where Score-P named the run by its date, people name the folder above it.
    is_dated = place.name.startswith("scorep-") and not _stem(place.name, ())
    if is_dated and _pairs(place.parent.name)[1]:
        place = place.parent
    folder = "" if _SCALASCA.fullmatch(place.parent.name) else _stem(place.parent.name, counts)
    if (scalasca := _SCALASCA.fullmatch(place.name)) and _SCALASCA_ONLY.search(place.name):
        # The configurations of a multi-run repeat one run with other counters, or with a trace.
        is_traced = scalasca["configuration"] and (place / "traces.otf2").exists()
        variant = (
            scalasca["per_node"] and f"{scalasca['per_node']} per node",
            "traced" if is_traced or scalasca["kind"] == "_trace" else "",
        )
        return RunName(scalasca["program"], {}, ", ".join(filter(None, variant)), folder)
    prefix, parameters = _pairs(_POSTFIX.sub(r"\1\3\2", place.name))
    prefix = _REPEAT_OR_DATE.sub("", prefix)
    size = None if parameters else _SIZE.search(prefix)
    if size and not _is_count(size[1] + size[2], counts):
        edges = set(size[2].split("x"))
        parameters = {size[1].lower(): read_size(size[2] if len(edges) > 1 else edges.pop())}
        prefix = prefix.replace(size[0], "")
    numbers = (int(word) for word in _words(prefix) if _is_number(word))
    number = next((each for each in numbers if each not in counts), None)
    return RunName(_stem(prefix, counts), parameters, folder=folder, number=number)


def _pairs(name: str) -> tuple[str, dict[str, float]]:
    """Splits `lulesh2.0.p27.size25.r1` into its prefix and its parameters."""
    for start in (0, *(dot.end() for dot in re.finditer(r"[._]", name))):
        if re.fullmatch(rf"(?=[^\W\d_]+\d)(?:{_PAIR.pattern})+", name[start:]):
            pairs = _PAIR.findall(name[start:])
            found = {key: float(value.replace(",", ".")) for key, value in pairs}
            repeats = re.compile(_REPEAT_WORDS, re.IGNORECASE)
            return name[:start], {key: found[key] for key in found if not repeats.fullmatch(key)}
    return name, {}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", _REPEAT_OR_DATE.sub("", name))


def _stem(name: str, counts: Collection[int]) -> str:
    return "-".join(word for word in _words(name) if not _is_count(word, counts))


def _is_number(word: str) -> bool:
    return word.isdecimal() and len(word) <= _LONGEST_NUMBER


def _is_count(word: str, counts: Collection[int]) -> bool:
    if word.isdecimal():
        return int(word) in counts or _is_number(word)
    is_like_one = len(word) <= _LONGEST_COUNT and _COUNT.fullmatch(word)
    return bool(is_like_one) and all(int(each) in counts for each in re.findall(r"\d+", word))

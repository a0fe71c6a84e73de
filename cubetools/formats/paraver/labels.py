"""What states and events mean: the names in the .pcf and .row, and the kernels' tables."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.formats.paraver import extrae
from cubetools.formats.paraver.layout import EventType
from cubetools.model.trace import Counter
from cubetools.profile.region import Category, Region

_LABEL = re.compile(r"\s*(\d{1,18})\s+(.*\S)")
_SHORTENED = re.compile(r"\S*\.\..* \[(.+)\]")


@dataclass
class Labels:
    states: dict[int, str] = field(default_factory=dict)
    types: dict[int, str] = field(default_factory=dict)
    values: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))


class Meanings(NamedTuple):
    """For the kernels. Entry k of the first five is about the k-th known type of event."""

    nests: NDArray[np.bool_]
    is_mark: NDArray[np.bool_]
    counter: NDArray[np.int32]
    """Its index among the counters, or -1."""
    unnamed: NDArray[np.int32]
    """The region for a value that is not listed, or -1. The last entry is for states."""
    first: NDArray[np.int32]
    """Where its sorted values start in the next two."""
    values: NDArray[np.int64]
    regions: NDArray[np.int32]
    is_work: NDArray[np.bool_]
    """By region."""
    operation: NDArray[np.int32]
    """By region, for a collective. Otherwise -1."""
    communicators: NDArray[np.int64]
    """Their numbers in the file."""
    flush: int
    collective: int
    first_detail: int
    """The places of those types."""


@dataclass(frozen=True)
class Vocabulary:
    types: tuple[EventType, ...]
    """Sorted by number."""
    regions: tuple[Region, ...]
    counters: tuple[Counter, ...]
    meanings: Meanings


def parse_pcf(text: str) -> Labels:
    labels, section, types = Labels(), "", list[int]()
    for line in text.splitlines():
        if not (label := _LABEL.match(line)):
            if line[:1].isalpha():
                section = line.split()[0]
                types = [] if section == "EVENT_TYPE" else types
        elif section == "STATES":
            labels.states[int(label[1])] = label[2]
        elif section == "EVENT_TYPE" and (typed := _LABEL.match(label[2])):
            types.append(int(typed[1]))
            labels.types[types[-1]] = typed[2]
        elif section == "VALUES":
            whole = _SHORTENED.fullmatch(label[2])
            for type in types:
                labels.values[type][int(label[1])] = whole[1] if whole else label[2]
    return labels


def parse_row(text: str, level: str = "THREAD") -> list[str]:
    """The names of the threads, or of another level."""
    names = re.search(rf"^LEVEL {level} SIZE.*\n((?:(?!LEVEL ).+\n?)*)", text, re.MULTILINE)
    return names[1].splitlines() if names else []


def build_vocabulary(labels: Labels, communicators: list[int]) -> Vocabulary:
    counters = extrae.counters(labels.types)
    calls = extrae.call_tables(labels.types, labels.values)
    readings = (EventType(number, is_counter=True) for number in counters)
    others = extrae.APPLICATION, extrae.FLUSH, *extrae.COLLECTIVE_DETAILS
    types = sorted([*others, *readings, *calls])
    # In Paraver, only the state Running is useful.
    states = {state: extrae.runtime(name) for state, name in labels.states.items()}
    tables = [calls.get(type, ({}, None)) for type in types]
    tables.append((states | extrae.STATES, extrae.runtime("Other state")))

    index: dict[Region, int] = {}
    named = [item for table, _ in tables for item in sorted(table.items())]
    regions = [index.setdefault(region, len(index)) for _, region in named]
    unnamed = [index.setdefault(region, len(index)) if region else -1 for _, region in tables]
    is_counter = np.array([type.is_counter for type in types])
    meanings = Meanings(
        nests=np.array([type.nests for type in types]),
        is_mark=np.array([type.is_mark for type in types]),
        counter=np.where(is_counter, is_counter.cumsum() - 1, -1).astype(np.int32),
        unnamed=np.array(unnamed, np.int32),
        first=np.cumsum([0, *(len(table) for table, _ in tables)], dtype=np.int32),
        values=np.array([value for value, _ in named], np.int64),
        regions=np.array(regions, np.int32),
        is_work=np.array([region.category == Category.WORK for region in index]),
        operation=np.array([extrae.collective_operation(region) for region in index], np.int32),
        communicators=np.array(communicators, np.int64),
        flush=types.index(extrae.FLUSH),
        collective=types.index(extrae.COLLECTIVE_CALL),
        first_detail=types.index(extrae.COLLECTIVE_DETAILS[0]),
    )
    return Vocabulary(tuple(types), tuple(index), tuple(counters.values()), meanings)

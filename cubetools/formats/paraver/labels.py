"""What states and events mean: the names in the .pcf and .row, and the kernels' tables."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Ints, Mask
from cubetools.formats.paraver import extrae
from cubetools.formats.paraver.layout import EventType
from cubetools.model.trace import Counter
from cubetools.profile.region import Category, Region

_LABEL = re.compile(r"\s*(\d{1,18})\s+(.*\S)")
_SHORTENED = re.compile(r"\S*\.\..* \[(.+)\]")


class Labels(NamedTuple):
    states: dict[int, str]
    types: dict[int, str]
    values: dict[int, dict[int, str]]


class Meanings(NamedTuple):
    """For the kernels. Entry k of the first six is about the k-th known type of event."""

    types: Ints
    """Their numbers, sorted."""
    nests: Mask
    is_mark: Mask
    counter: Ints
    """Its index among the counters, or -1."""
    unnamed: Ints
    """The region for a value that is not listed, or -1. The last entry is for states."""
    first: Ints
    """Where its sorted values start in the next two."""
    values: Ints
    regions: Ints
    is_work: Mask
    """By region."""
    operation: Ints
    """By region, for a collective. Otherwise -1."""
    communicators: Ints
    """Their numbers in the file."""


def parse_pcf(text: str) -> Labels:
    labels, section, types = Labels({}, {}, defaultdict(dict)), "", list[int]()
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


def interpret(
    labels: Labels, communicators: list[int]
) -> tuple[Meanings, tuple[Region, ...], tuple[Counter, ...]]:
    counters = extrae.counters(labels.types)
    calls = extrae.call_tables(labels.types, labels.values)
    others = extrae.APPLICATION, extrae.FLUSH, *extrae.COLLECTIVE_DETAILS, *counters
    types = sorted([*map(EventType, others), *calls])
    # In Paraver, only the state Running is useful.
    states = {state: extrae.runtime(name) for state, name in labels.states.items()}
    tables = [calls.get(type, ({}, None)) for type in types]
    tables.append((states | extrae.STATES, extrae.runtime("Other state")))

    index: dict[Region, int] = {}
    named = [item for table, _ in tables for item in sorted(table.items())]
    regions = [index.setdefault(region, len(index)) for _, region in named]
    unnamed = [index.setdefault(region, len(index)) if region else -1 for _, region in tables]
    numbers, nests, is_mark = map(np.array, zip(*types, strict=True))
    is_counter = np.isin(numbers, list(counters))
    meanings = Meanings(
        numbers,
        nests,
        is_mark,
        counter=np.where(is_counter, is_counter.cumsum() - 1, -1),
        unnamed=np.array(unnamed),
        first=np.cumsum([0, *(len(table) for table, _ in tables)]),
        values=np.array([value for value, _ in named]),
        regions=np.array(regions),
        is_work=np.array([region.category == Category.WORK for region in index]),
        operation=np.array([extrae.collective_operation(region) for region in index]),
        communicators=np.array(communicators, np.int64),
    )
    return meanings, tuple(index), tuple(counters.values())

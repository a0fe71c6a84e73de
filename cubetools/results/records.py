"""Builds a table from the same records that JSON gives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cubetools.results.description import Column
from cubetools.units import Unit


class Field(NamedTuple):
    key: str
    title: str
    unit: Unit
    optional: bool = False


def columns_of(records: Sequence[Mapping[str, Any]], *fields: Field) -> list[Column]:
    """A column in which nothing is known loses its title, which hides it from people."""
    columns = []
    for key, title, unit, optional in fields:
        values = [record[key] for record in records]
        is_known = any(value is not None and value != "" for value in values)
        columns.append(Column(key, title if is_known or not values else "", unit, values, optional))
    return columns


def listed(words: Sequence[str], most: int = 6) -> str:
    """`a, b and c`."""
    shown = [*words[:most], f"{len(words) - most} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))

"""Builds JSON's records from objects, and a table's columns from either."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cubetools.results.description import Column, Values
from cubetools.units import Unit


class Field(NamedTuple):
    key: str
    title: str
    unit: Unit
    optional: bool = False


def record_of(source: object, keys: str) -> dict[str, Any]:
    """Some attributes, named as in `"tasks mean_s"`. Those of None are all None."""
    return {key: None if source is None else getattr(source, key) for key in keys.split()}


def columns_of(rows: Sequence[Any], *fields: Field | str) -> list[Column]:
    """From mappings or objects. A text, such as `"file line"`, names columns for programs only.

    A column in which nothing is known loses its title, which hides it from people.
    """

    def values_of(key: str) -> list[Any]:
        return [row[key] if isinstance(row, Mapping) else getattr(row, key) for row in rows]

    columns = []
    for field in fields:
        if isinstance(field, str):
            columns += untitled(**{key: values_of(key) for key in field.split()})
            continue
        values = values_of(field.key)
        is_known = not rows or any(value is not None and value != "" for value in values)
        title = field.title if is_known else ""
        columns.append(Column(field.key, title, field.unit, values, field.optional))
    return columns


def untitled(**values: Values) -> list[Column]:
    """Columns that only programs get."""
    return [Column(key, "", Unit.TEXT, each) for key, each in values.items()]


def listed(words: Sequence[str], most: int = 6) -> str:
    """`a, b and c`."""
    shown = [*words[:most], f"{len(words) - most} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))

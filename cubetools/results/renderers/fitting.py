"""Fits a table into a terminal's width, giving up first what a reader misses least."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from cubetools.escapes import printable
from cubetools.results.renderers.cells import TextColumn
from cubetools.results.renderers.names import fitting_names, short_names, without_middle
from cubetools.units import Unit

_READABLE_NAME, _SHORT_NAME, _SHORTEST_NAME = 28, 16, 8
_GUTTER = "  "


class _Column:
    def __init__(self, text: TextColumn, most: int) -> None:
        self.text, self.most, self.is_text = text, most, text.column.is_text
        self.names_rows = text.column.unit in (Unit.TEXT, Unit.INDEX)
        self.title, self.indents = printable(text.column.title), text.indents()
        self.width = self.needs(text.cells, most)

    @cached_property
    def bare(self) -> list[str]:
        """The cells without signatures."""
        names = short_names(dict.fromkeys(self.text.cells, self.most))
        return [names[cell] for cell in self.text.cells]

    def needs(self, cells: Sequence[str], longest: int) -> int:
        """The width in which each cell keeps up to `longest` characters."""
        pairs = zip(self.indents, cells, strict=True)
        widest = max((len(indent) + min(len(cell), longest) for indent, cell in pairs), default=0)
        return min(max(widest, min(len(self.title), longest)), self.most)

    def padded(self) -> list[str]:
        """The title, a rule and the cells, all of one width."""
        cells = self.text.cells
        if self.is_text:
            rooms: dict[str, int] = {}
            for indent, cell in zip(self.indents, cells, strict=True):
                rooms[cell] = min(self.width - len(indent), rooms.get(cell, self.width))
            names = fitting_names(rooms)
            cells = [indent + names[cell] for indent, cell in zip(self.indents, cells, strict=True)]
        title = without_middle(self.title, self.width)
        rule = "-" * max(map(len, (title, *cells)))
        pad = str.ljust if self.is_text else str.rjust
        return [pad(each, len(rule)) for each in (title, rule, *cells)]


def fitted_lines(texts: Sequence[TextColumn], width: int) -> list[str]:
    columns = [_Column(text, width) for text in texts]

    def excess(narrower: dict[_Column, int]) -> int:
        widths = (min(each.width, narrower.get(each, each.width)) for each in columns)
        return sum(widths) + len(_GUTTER) * (len(columns) - 1) - width

    least: dict[_Column, int] = {}
    concessions = _concessions(columns)
    while excess(least) > 0 and (longest := next(concessions, 0)):
        least = {each: each.needs(each.bare, longest) for each in columns if each.is_text}
    # The widest column gives way, and signatures go before any name is cut.
    for floors in ({each: each.needs(each.bare, width) for each in least}, least):
        for _ in range(excess({})):
            if spare := [each for each in reversed(floors) if each.width > floors[each]]:
                max(spare, key=lambda each: each.width).width -= 1
    return [_GUTTER.join(row).rstrip() for row in zip(*map(_Column.padded, columns), strict=True)]


def _concessions(columns: list[_Column]) -> Iterator[int]:
    """Changes `columns` step by step, and yields how many characters a name may then keep."""
    optional = [each for each in reversed(columns) if each.text.column.optional]
    yield _READABLE_NAME
    for column in (each for each in optional if not each.names_rows):
        columns.remove(column)
        yield _READABLE_NAME
    for column in (each for each in columns if any(each.text.levels)):
        column.indents = column.text.indents(is_narrow=True)
        column.width = column.needs(column.text.cells, column.most)
        yield _READABLE_NAME
    yield _SHORT_NAME
    for column in (each for each in optional if each.is_text):
        if _distinct_rows([c for c in columns if c is not column]) == _distinct_rows(columns):
            columns.remove(column)
            yield _SHORT_NAME
    yield _SHORTEST_NAME


def _distinct_rows(columns: list[_Column]) -> int:
    return len(set(zip(*(each.text.cells for each in columns if each.names_rows), strict=True)))

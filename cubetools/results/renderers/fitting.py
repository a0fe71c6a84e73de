"""Fits a table into a terminal's width, giving up first what a reader misses least."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from cubetools.escapes import printable
from cubetools.results.renderers.cells import TextColumn
from cubetools.results.renderers.names import fitting_names, short_names, without_middle

_READABLE_NAME = 28
_SHORTEST_NAME = 8
GUTTER = 2


class _Column:
    def __init__(self, text: TextColumn, most: int) -> None:
        self.text, self.most = text, most
        self.title = printable(text.column.title)
        self.indents = text.indents()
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

    def fitted(self) -> list[str]:
        """The title, a rule and the cells, all of one width."""
        cells = self.text.cells
        if self.text.is_text:
            rooms: dict[str, int] = {}
            for indent, cell in zip(self.indents, cells, strict=True):
                rooms[cell] = min(self.width - len(indent), rooms.get(cell, self.width))
            names = fitting_names(rooms)
            cells = [indent + names[cell] for indent, cell in zip(self.indents, cells, strict=True)]
        title = without_middle(self.title, self.width)
        rule = "-" * max(map(len, (title, *cells)))
        pad = str.ljust if self.text.is_text else str.rjust
        return [pad(each, len(rule)) for each in (title, rule, *cells)]


def fitted(texts: Sequence[TextColumn], width: int) -> list[list[str]]:
    columns = [_Column(text, width) for text in texts]
    least: dict[_Column, int] = {}
    if _excess(columns, width, least) > 0:
        for longest in _concessions(columns, width):
            least = {each: each.needs(each.bare, longest) for each in columns if each.text.is_text}
            if _excess(columns, width, least) <= 0:
                break
    # Signatures go before any name is cut.
    bare = {each: each.needs(each.bare, width) for each in least}
    for floors in (bare, least):
        for _ in range(_excess(columns, width, {})):
            if spare := [each for each in reversed(floors) if each.width > floors[each]]:
                max(spare, key=lambda each: each.width).width -= 1
    return [column.fitted() for column in columns]


def _concessions(columns: list[_Column], width: int) -> Iterator[int]:
    """Changes `columns` step by step, and yields how many characters a name may then keep."""
    yield _READABLE_NAME
    for column in [each for each in reversed(columns) if each.text.column.optional]:
        if not column.text.names_rows:
            columns.remove(column)
            yield _READABLE_NAME
    for column in columns:
        if any(column.text.levels):
            column.indents = column.text.indents(is_narrow=True)
            column.width = column.needs(column.text.cells, width)
            yield _READABLE_NAME
    yield 2 * _SHORTEST_NAME
    for column in [each for each in reversed(columns) if each.text.column.optional]:
        others = [each for each in columns if each is not column]
        if column.text.is_text and _distinct_rows(others) == _distinct_rows(columns):
            columns.remove(column)
            yield 2 * _SHORTEST_NAME
    yield _SHORTEST_NAME


def _excess(columns: list[_Column], width: int, narrower: dict[_Column, int]) -> int:
    widths = (min(each.width, narrower.get(each, each.width)) for each in columns)
    return sum(widths) + GUTTER * (len(columns) - 1) - width


def _distinct_rows(columns: list[_Column]) -> int:
    return len(
        set(zip(*(each.text.cells for each in columns if each.text.names_rows), strict=True))
    )

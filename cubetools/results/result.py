"""What every analysis returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from cubetools.errors import InputError, suggest
from cubetools.narrowing import Narrowing, sentence
from cubetools.results.description import Builder, Description, Figure, Finding, Table

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from pathlib import Path

    import matplotlib.figure
    import pandas as pd

    from cubetools.formats.experiment import StrPath
    from cubetools.formats.tables.reader import TableColumns

Keyed = TypeVar("Keyed", Table, Figure)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """Subclasses are dataclasses with these same options, and define `describe` and `data`."""

    warnings: tuple[str, ...] = ()
    table_columns: tuple[TableColumns, ...] = ()
    """For each input that is a table, which columns were used and which ignored."""
    narrowed: tuple[Narrowing, ...] = ()
    """For each input, the part that was analysed."""

    @abstractmethod
    def describe(self) -> Description:
        """The findings, tables and figures."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The command's own JSON keys. NaN and NumPy values are fine here."""

    def explorers(self) -> Sequence[Builder]:
        """The views that a page offers beside the description."""
        return ()

    @property
    def threshold_passed(self) -> bool:
        """Whether a limit that the user set was passed, which makes the command exit with 1."""
        return False

    @property
    def took_standard_output(self) -> bool:
        """Whether its file went there, so that the command prints nothing more."""
        return False

    @cached_property
    def description(self) -> Description:
        own = self.describe()
        said = [each.sentence for each in self.table_columns if each.sentence]
        if any(self.narrowed):
            said.append(sentence(self.narrowed))
        subject = " ".join([own.subject.removesuffix(".") + ".", *said])
        return replace(own, subject=subject) if said else own

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(self.description.findings)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table in full, by key."""
        return {table.key: table.frame() for table in self.description.tables}

    def table(self, key: str) -> Table:
        return _by_key(self.description.tables, "table", key)

    @cached_property
    def figures(self) -> dict[str, matplotlib.figure.Figure]:
        """Every figure, drawn, by key."""
        return {each.key: self.plot(figure=each.key) for each in self.description.figures}

    def plot(
        self, file: StrPath | None = None, figure: str | None = None, inputs: Iterable[Path] = ()
    ) -> matplotlib.figure.Figure:
        """Draws all figures, or one by its key. `file` ends in `.svg`, `.png` or `.pdf`.

        It is refused if it is one of `inputs`.
        """
        from cubetools.results.renderers.figures import plot

        figures = self.description.figures
        return plot([_by_key(figures, "figure", figure)] if figure else figures, file, inputs)

    def render(self, format: str = "table", table: str | None = None) -> str:
        """The result, or one of its tables, as `table`, `json`, `csv`, `markdown` or `html`."""
        from cubetools.results.renderers import render_pieces

        return "".join(render_pieces(self, format, table))

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints, as plain Python values."""
        import orjson

        return dict(orjson.loads(self.render("json")))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from cubetools.results.renderers.html import fragment

        return fragment(self)


class Frame:
    """An attribute of a result that gives the table of the same name as a DataFrame."""

    def __set_name__(self, owner: type[Result], key: str) -> None:
        self.key = key

    def __get__(self, result: Result | None, owner: type[Result]) -> pd.DataFrame:
        if result is None:
            raise AttributeError(self.key)
        # As with `cached_property`, the instance's own attribute is found first from now on.
        frame = vars(result)[self.key] = result.table(self.key).frame()
        return frame


@dataclass(frozen=True)
class Part:
    """One result inside another."""

    key: str
    analysis: str
    label: str
    """What it is about, to tell it from other parts of the same analysis."""
    command: str
    result: Result
    repeated_figures: tuple[str, ...] = ()
    """The keys of those that another part draws too."""
    is_superseded: bool = False
    """Whether a diagnosis speaks of its losses, so that each stands once, with one stake."""

    @property
    def description(self) -> Description:
        whole = self.result.description
        figures = [each for each in whole.figures if each.key not in self.repeated_figures]
        findings = [each for each in whole.findings if not (self.is_superseded and each.stake_s)]
        return replace(whole, figures=figures, findings=findings)


def _by_key(all_of_them: Iterable[Keyed], noun: str, key: str) -> Keyed:
    known = {each.key: each for each in all_of_them}
    if key not in known:
        raise InputError(f"This result has no {noun} {key!r}. {suggest(key, known)}")
    return known[key]

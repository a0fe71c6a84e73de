"""What a result has to show. Every renderer works from this alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from cubetools.units import Unit

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from cubetools.results.result import Part

_ROWS_AT_ONCE = 2_000

Values: TypeAlias = "Sequence[Any] | NDArray[Any]"
Cause: TypeAlias = Literal[
    "tasks_too_small",
    "clause_cutoff",
    "too_few_tasks",
    "slow_producer",
    "ordering",
    "runtime_taskwait",
    "lock_contention",
    "loop_imbalance",
    "tiny_regions",
    "serial",
    "rank_imbalance",
    "serialisation",
    "transfer",
    "io",
    "more_work",
    "measurement_overhead",
]


@dataclass(frozen=True)
class Place:
    """Where in the program a cause lies."""

    region: str
    file: str | None = None
    line: int | None = None
    path: tuple[str, ...] = ()
    """The names of the regions on its call path, itself included, if one stands out."""


@dataclass(frozen=True)
class Finding:
    """One answer, in whole sentences."""

    headline: str
    reason: str = ""
    action: str = ""
    code: str = ""
    """Lines to type or to paste, shown as they are."""
    stake_s: float | None = None
    """Wall time that acting on it could win. It ranks the findings of a report."""
    evidence: str = ""
    """The key of the table or figure that backs it."""
    tone: Literal["problem", "fine", "note"] = "note"
    cause: Cause | None = None
    """Given only where the evidence rules the others out."""
    places: tuple[Place, ...] = ()
    ranks: tuple[int, ...] = ()
    """Those that are to blame, the worst first."""


@dataclass(frozen=True)
class Column:
    key: str
    """Its name in JSON, CSV and pandas."""
    title: str
    """Its heading for people. Without one, only programs get the column."""
    unit: Unit
    values: Values
    """None and NaN stand for an unknown value."""
    optional: bool = False
    """Whether a narrow terminal may leave it out. It keeps an index, and what tells rows apart."""

    @property
    def is_text(self) -> bool:
        return self.unit is Unit.TEXT


@dataclass(frozen=True)
class Table:
    """Untitled columns `path` and `file` tell apart rows whose `name` and `caller` are equal."""

    key: str
    title: str
    columns: Sequence[Column]
    note: str = ""
    shown: Values | None = None
    """The rows that people see, in order. Programs always get all rows."""
    levels: Values | None = None
    """For a tree in depth-first order, how deep each row stands. It indents the first text."""
    detail: bool = False
    """Whether it is too long or too special for the terminal, unless asked for by key."""
    folding_note: str = ""
    """For a tree, what `shown` leaves out. A page drops it, and the column `folded`."""

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def batches(self) -> Iterator[list[Sequence[Any]]]:
        """Each column's values, a few rows at a time. As Python objects they take much memory."""
        for start in range(0, len(self), _ROWS_AT_ONCE):
            parts = (column.values[start : start + _ROWS_AT_ONCE] for column in self.columns)
            yield [part if isinstance(part, Sequence) else part.tolist() for part in parts]

    def records(self) -> list[dict[str, Any]]:
        return [record for batch in self.batches() for record in self.records_of(batch)]

    def records_of(self, batch: list[Sequence[Any]]) -> list[dict[str, Any]]:
        keys = [column.key for column in self.columns]
        return [dict(zip(keys, row, strict=True)) for row in zip(*batch, strict=True)]

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({column.key: column.values for column in self.columns})


@dataclass(frozen=True)
class Axis:
    label: str
    unit: Unit = Unit.NUMBER
    """With TEXT, the values on this axis are categories."""
    log: bool = False


@dataclass(frozen=True)
class Series:
    label: str
    x: Values
    y: Values
    style: Literal["line", "points", "joined points", "reference", "bars", "stacked bars"] = "line"
    """A reference is a law or an ideal, drawn dashed. Stacked bars share their places."""
    low: Values | None = None
    high: Values | None = None
    shade: Values | None = None
    """With it, x and y are the edges of a matrix's cells, and this has a row for each of y's."""
    shade_unit: Unit = Unit.NUMBER


@dataclass(frozen=True)
class Mark:
    """A line across a figure or, given `until`, a shaded range."""

    label: str
    at: float
    until: float | None = None
    axis: Literal["x", "y"] = "x"


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    marks: Sequence[Mark] = ()
    caption: str = ""


@dataclass(frozen=True)
class Explorer:
    """What a page's script needs to let its reader explore a result."""

    kind: Literal["profile", "timeline"]
    title: str
    data: dict[str, Any]
    """Plain values and one-dimensional NumPy arrays."""
    covers: tuple[str, ...] = ()
    """The keys of the tables and figures whose content it shows too."""


Builder: TypeAlias = Callable[[int], Explorer]
"""It takes about how many bytes the data may have, once deflated."""


@dataclass(frozen=True)
class Description:
    title: str
    subject: str = ""
    """One line on what was measured."""
    findings: Sequence[Finding] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    main_table: str = ""
    """The key of the table that CSV gives. By default it is the first."""
    verbatim: str = ""
    """For a result that is itself a file's text, what the terminal gets in place of the rest."""
    parts: Sequence[Part] = ()
    """The results that this one gathers. A page gives each a section."""
    ranked: Sequence[tuple[Finding, Part]] = ()
    """The parts' findings that such a page opens with."""

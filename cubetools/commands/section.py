"""How an analysis takes part in `report`. It says so as `SECTION`, in its `section.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cubetools.formats.tables import Named

WORKERS = ("jobs", "scheduler")


@dataclass(frozen=True)
class Tables:
    """The files, other than runs, that an analysis reads."""

    content: str
    recognises: Callable[[Path, Named | None], bool]
    """Given the file, and the headings that the user named with --column."""
    precedence: int = 1
    """Of the analyses that recognise a file, the highest gets it."""
    kind: Literal["table", "log"] = "table"
    joined_after: Callable[[Path, Named | None], object] | None = None
    """If all files go into one analysis, a check that raises for one that would stop it."""


@dataclass(frozen=True)
class Section:
    needs: str
    """What a report says where the analysis did not run."""
    options: tuple[str, ...] = ()
    """The keywords of `report` that its function takes too."""
    on_each: Literal["profile", "trace"] | None = None
    """Of a study's profiles, only those that are shown in detail."""
    tables: Tables | None = None

"""A solver's results on ever finer meshes."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Level:
    dofs: float
    error: float | None
    """None where the solver reported no finite error."""
    time_s: float | None


@dataclass(frozen=True)
class Refinements:
    """One field of one method, by rising size."""

    path: Path
    method: str
    """Empty where the file holds just one."""
    field: int | str
    levels: tuple[Level, ...]
    ranks: int | None = None

"""What a page's script needs to let its reader explore a result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias


@dataclass(frozen=True)
class Explorer:
    kind: Literal["profile", "timeline"]
    title: str
    data: dict[str, Any]
    """Plain values and one-dimensional NumPy arrays."""
    covers: tuple[str, ...] = ()
    """The keys of the tables and figures whose content it shows too."""


Builder: TypeAlias = Callable[[int], Explorer]
"""It takes about how many bytes the data may have, once deflated."""

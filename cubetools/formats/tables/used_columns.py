"""What became of the columns of a table that the user gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class TableColumns:
    path: Path
    used: Mapping[str, str]
    """Each heading, by the name of the column that it was read as."""
    series: tuple[str, ...]
    """The other headings that tell series apart."""
    ignored: tuple[str, ...]

    @property
    def sentence(self) -> str:
        """Empty for a table that has the manual's headings and no others."""
        used = [text if text == name else f"{text!r} as {name}" for name, text in self.used.items()]
        used += [f"{text!r} for series" for text in self.series]
        if used == list(self.used) and not self.ignored:
            return ""
        ignored = f" Ignored: {', '.join(map(repr, self.ignored))}." if self.ignored else ""
        return f"Columns used from {self.path.name}: {', '.join(used)}.{ignored}"

    def data(self) -> dict[str, Any]:
        return {
            "file": str(self.path),
            "used": dict(self.used),
            "series": list(self.series),
            "ignored": list(self.ignored),
        }

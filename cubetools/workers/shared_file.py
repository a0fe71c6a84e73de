"""Makes sure that a cluster's worker sees the file that the client sees."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from pathlib import Path

from cubetools.errors import CubetoolsError

_SHARE_FILES = "Keep inputs and outputs on a file system that all nodes mount at the same path."


@dataclass(frozen=True)
class SharedFile:
    """A file as the client sees it."""

    path: Path
    size: int

    @classmethod
    def of(cls, path: Path) -> SharedFile:
        return cls(path.absolute(), path.stat().st_size)

    def check(self) -> None:
        try:
            with self.path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
        except OSError as error:
            raise out_of_reach(self.path, error.strerror) from error
        if size != self.size:
            raise out_of_reach(self.path, f"it has {size:,} bytes there and {self.size:,} here")


def this_worker() -> str:
    return f"The worker on {platform.node()}"


def out_of_reach(path: Path | str, cause: str | None) -> CubetoolsError:
    return CubetoolsError(f"{this_worker()} cannot see {path}: {cause}. {_SHARE_FILES}")

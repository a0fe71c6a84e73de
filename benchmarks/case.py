"""What a benchmark is made of: inputs, our programs, the peers' programs and the targets."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

Word = str | int | Path
HALF = 0.5


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[Word]
    needs: str = ""
    """A Python module without which it is skipped."""
    target: float | None = HALF
    """For a peer: our time may be at most this multiple of its time. None is for a floor."""
    new_folder: Path | None = None
    """One that it writes, which is removed before each run."""

    @property
    def is_installed(self) -> bool:
        has_module = not self.needs or find_spec(self.needs) is not None
        return has_module and shutil.which(str(self.command[0])) is not None


def cubetools(*words: Word, name: str = "", new_folder: Path | None = None) -> Program:
    """One of our commands."""
    command = [sys.executable, "-m", "cubetools", *words]
    return Program(name or f"cubetools {words[0]}", command, new_folder=new_folder)


def python(
    name: str, code: str | Path, *words: Word, needs: str = "", target: float | None = HALF
) -> Program:
    """A script, or a line of Python, which finds the words in `sys.argv[1:]`."""
    source: list[Word] = [code] if isinstance(code, Path) else ["-c", code]
    return Program(name, [sys.executable, *source, *words], needs, target)


@dataclass(frozen=True)
class Case:
    about: str
    """The input, in a few words."""
    ours: Sequence[Program]
    peers: Sequence[Program] = ()
    most_s: float | None = None
    most_mb: float | None = None
    """These two bound each of our programs."""

    def __post_init__(self) -> None:
        if self.most_s is None and not any(peer.target for peer in self.peers):
            raise ValueError(f"The case on {self.about} has no target for its time.")


@dataclass(frozen=True)
class Scratch:
    """The folder that keeps inputs between runs. There is one for each scale."""

    folder: Path
    scale: float = 1.0

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """The file or folder of that name. Unless it is there, `make` writes it first."""
        target = self.folder / name
        if not target.exists():
            print(f"making {target}", file=sys.stderr)
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as drafts:
                make(Path(drafts, name))
                Path(drafts, name).replace(target)
        return target

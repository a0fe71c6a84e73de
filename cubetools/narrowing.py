"""Which part of a run an analysis looks at: a region's calls, a stretch of time, or both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

from cubetools import units
from cubetools.errors import InputError
from cubetools.quantities import as_seconds


class Narrow(TypedDict, total=False):
    """The keywords that narrow an analysis."""

    root: str | int | None
    from_: float | str | None
    to: float | str | None
    phase: float | str | None
    iteration: int | None


@dataclass(frozen=True)
class Narrowing:
    """What was asked for. On a narrowed trace or profile, its times and phase are filled in."""

    root: str | None = None
    from_s: float | None = None
    to_s: float | None = None
    phase: str | None = None
    iteration: int | None = None

    @classmethod
    def of(cls, **asked: Unpack[Narrow]) -> "Narrowing":
        if unknown := asked.keys() - Narrow.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        root, phase, iteration = asked.get("root"), asked.get("phase"), asked.get("iteration")
        times = as_seconds(asked.get("from_")), as_seconds(asked.get("to"))
        given = [each for each in times if each is not None]
        if given and (phase, iteration) != (None, None):
            raise InputError("Give either --from and --to, or --phase and --iteration.")
        if not all(0 <= each < math.inf for each in given):
            raise InputError("--from and --to are times since the trace's first event, as 1.5s.")
        return cls(_text(root), *times, _text(phase), iteration)

    def __bool__(self) -> bool:
        return self != Narrowing()

    @property
    def needs_trace(self) -> bool:
        return bool(replace(self, root=None))

    def refuse_table(self, table: object) -> None:
        if self:
            raise InputError(f"{table} is a table, which cannot be narrowed. Give the runs.")

    def __str__(self) -> str:
        """`solve in phase 2, from 1.50 s to 3.20 s`."""
        iteration = None if self.iteration is None else f"iteration {self.iteration}"
        phase = " of ".join(filter(None, [iteration, self.phase and f"phase {self.phase}"]))
        words = " in ".join(filter(None, [self.root, phase]))
        if self.from_s is None or self.to_s is None:
            return words
        # Enough digits to tell the ends of a short window apart.
        digits = max(0, 2 - math.floor(math.log10(self.to_s - self.from_s or 1)))
        times = f"{self.from_s:.{digits}f} s to {self.to_s:.{digits}f} s"
        return f"{words}, from {times}" if words else times


def sentence(narrowed: Sequence[Narrowing]) -> str:
    """What a result says about the parts of its inputs."""
    distinct = list(dict.fromkeys(narrowed))
    if len(distinct) <= 2:
        return f"Narrowed to {' against '.join(str(each) or 'the whole run' for each in distinct)}."
    return f"Narrowed to {units.counted(len(distinct), 'window')}, the first {distinct[0]}."


def _text(value: object) -> str | None:
    return None if value is None else str(value)

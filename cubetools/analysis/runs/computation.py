"""Why useful time grew: more instructions, fewer of them per cycle, or fewer cycles per second."""

import math
from typing import NamedTuple

from cubetools import units
from cubetools.results.records import listed

_WORTH_NAMING = 0.2
"""As a share of the growth."""
_CAUSES = {
    "instruction": (
        "more instructions",
        "Look for work that is repeated, for more iterations, or for a spinning wait.",
    ),
    "ipc": (
        "a lower IPC",
        "Each instruction takes longer. Compare the cache misses, and see `cubetools contention`.",
    ),
    "frequency": (
        "fewer cycles per second",
        "Either the clock is slower, or the threads spend time off their cores: check that each "
        "has a core of its own.",
    ),
}


class Computation(NamedTuple):
    """Sums over useful time. A counter that was not recorded is None."""

    instructions: float | None
    cycles: float | None
    useful_s: float

    @property
    def ipc(self) -> float | None:
        return over(self.instructions, self.cycles)

    @property
    def frequency_hz(self) -> float | None:
        return over(self.cycles, self.useful_s)

    def data(self) -> dict[str, float | None]:
        return self._asdict() | {"ipc": self.ipc, "frequency_hz": self.frequency_hz}


class Factors(NamedTuple):
    """Their product is the computation scalability. Below 1, each makes the work take longer."""

    instruction_scalability: float | None = None
    ipc_scalability: float | None = None
    frequency_scalability: float | None = None

    @classmethod
    def of(cls, base: Computation, other: Computation, growth: float = 1) -> "Factors":
        """`growth` is how many times the base's work the other run was given."""
        return cls(
            over(base.instructions and growth * base.instructions, other.instructions),
            over(other.ipc, base.ipc),
            over(other.frequency_hz, base.frequency_hz),
        )

    def blame(self, scalability: float) -> tuple[str, str]:
        """What made the work grow, and what to do. Nothing, unless the counters explain most."""
        shares = {
            key.removesuffix("_scalability"): math.log(factor) / math.log(scalability)
            for key, factor in self._asdict().items()
            if factor and 0 < scalability < 1
        }
        named = [key for key in shares if shares[key] >= _WORTH_NAMING]
        if sum(shares[key] for key in named) < 1 / 2:
            return "", ""
        named.sort(key=lambda key: -shares[key])
        return listed([_CAUSES[key][0] for key in named]), _CAUSES[named[0]][1]


def changes(base: Computation, other: Computation) -> str:
    """In a sentence."""
    figures = (
        ("instructions", base.instructions, other.instructions, units.count),
        ("IPC", base.ipc, other.ipc, units.number),
        ("frequency", base.frequency_hz, other.frequency_hz, units.frequency),
    )
    known = [f"{name} from {show(a)} to {show(b)}" for name, a, b, show in figures if a and b]
    return f"In useful time, {listed(known).replace(' from ', ' went from ', 1)}." if known else ""


def over(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None

"""The team, the target and the cost of a task that advice is for."""

from dataclasses import dataclass

from cubetools.errors import InputError

DEFAULT_TARGET = 0.05
MOST_THREADS = 1_000_000
_SLOWEST_CREATION_S = 0.01


@dataclass(frozen=True)
class Goal:
    """What the user asks advice for."""

    threads: int | None = None
    target: float = DEFAULT_TARGET
    creation_cost: float | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and not 1 <= self.threads <= MOST_THREADS:
            raise InputError(f"threads must be from 1 to {MOST_THREADS:,}, not {self.threads}.")
        if not 0 < self.target <= 1:
            raise InputError(
                f"The target is a fraction, such as 0.05 for 5 %, not {self.target:g}."
            )
        cost = self.creation_cost
        if cost is not None and not 0 < cost < _SLOWEST_CREATION_S:
            raise InputError(
                f"The creation cost is in seconds, such as 0.85e-6 for 0.85 µs; {cost:g} cannot be."
            )

"""Sets timings of the user's real program beside the prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from cubetools import units
from cubetools.analysis.tasks.cutoff.advise import Advice
from cubetools.results.description import Column, Finding, Table
from cubetools.units import Unit

_NEIGHBOURS = 2


def cutoffs_to_time(advice: Advice) -> list[int]:
    cutoff, first = advice.choice.cutoff, int(advice.prediction.cutoffs[0])
    return list(range(max(first, cutoff - _NEIGHBOURS), cutoff + _NEIGHBOURS + 1))


@dataclass(frozen=True, eq=False)
class Verification:
    advice: Advice
    timings: Mapping[int, Sequence[float]]
    """The seconds of each repeat, by cut-off."""
    target: float

    def _median(self, cutoff: int) -> float:
        return median(self.timings[cutoff])

    @property
    def fastest(self) -> int:
        return min(self.timings, key=self._median)

    def finding(self) -> Finding:
        advised, fastest = self.advice.choice.cutoff, self.fastest
        loss = self._median(advised) / self._median(fastest) - 1
        took = f"At depth {advised} the command took {units.seconds(self._median(advised))}"
        behind = f"{took}, {units.percent(loss)} more than at depth {fastest}"
        if loss <= self.target:
            reason = f"{behind}." if loss else f"{took}, and at no neighbour less."
            return Finding(
                f"Timing confirms depth {advised}.", reason, evidence="verified", tone="fine"
            )
        if min(self.timings[advised]) <= max(self.timings[fastest]):
            return Finding(
                f"Timing cannot tell depth {advised} from depth {fastest}.",
                f"{behind}, but their repeats overlap.",
                "Use more --repeats, a larger input or a quieter machine.",
                evidence="verified",
            )
        is_at_edge = fastest == max(self.timings) or fastest == min(self.timings) > 0
        return Finding(
            f"Timing favours depth {fastest} over the predicted {advised}.",
            f"{behind}.",
            f"Use depth {fastest}" + (", and try further that way." if is_at_edge else "."),
            stake_s=self._median(advised) - self._median(fastest),
            evidence="verified",
            tone="problem",
        )

    def table(self) -> Table:
        cutoffs = sorted(self.timings)
        medians = [self._median(cutoff) for cutoff in cutoffs]
        predicted = [self.advice.relative_time(cutoff) for cutoff in cutoffs]
        repeats = units.counted(len(self.timings[cutoffs[0]]), "run")
        return Table(
            "verified",
            "Prediction beside measurement",
            [
                Column("cutoff", "cut-off", Unit.INDEX, cutoffs),
                Column(
                    "predicted", "predicted", Unit.RATIO, [p / min(predicted) for p in predicted]
                ),
                Column("measured", "measured", Unit.RATIO, [m / min(medians) for m in medians]),
                Column("median_s", "median", Unit.SECONDS, medians),
                Column("min_s", "fastest", Unit.SECONDS, [min(self.timings[c]) for c in cutoffs]),
                Column("max_s", "slowest", Unit.SECONDS, [max(self.timings[c]) for c in cutoffs]),
            ],
            f"The whole command's wall time, over {repeats} at each cut-off.",
        )

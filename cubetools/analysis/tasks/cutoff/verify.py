"""Sets timings of the user's real program beside the prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.advice.choice import Choice
from cubetools.results.description import Column, Finding, Table
from cubetools.units import Unit

_STEPS = np.arange(-2, 3)
# Classes of size lie too close together to be told apart, so a neighbour has more tasks than this.
_TASKS_A_STEP = 3.0
# With fewer, one cut-off beats another in every repeat too often by chance.
_LEAST_REPEATS = 3


def depths_to_time(choice: Choice) -> list[int]:
    first, second = choice.cutoffs[:2]
    depths = choice.cutoff + _STEPS
    return [int(each) for each in depths if (each - first) * (second - first) >= 0]


def sizes_to_time(choice: Choice) -> list[int]:
    tasks, sizes = choice.tasks[1:], choice.cutoffs[1:]
    wanted = max(choice.tasks[choice.chosen], 1) * _TASKS_A_STEP ** _STEPS[:, None]
    nearest = sizes[np.abs(np.log(tasks / wanted)).argmin(axis=1)]
    return sorted({choice.cutoff, *nearest.tolist()})


@dataclass(frozen=True, eq=False)
class Verification:
    choice: Choice
    timings: Mapping[int, Sequence[float]]
    """The seconds of each repeat, by cut-off."""
    noun: str = "depth"

    def _median(self, cutoff: int) -> float:
        return median(self.timings[cutoff])

    def _beats(self, one: int, other: int) -> bool:
        """By more than the target, and by more than the repeats differ."""
        return (
            len(self.timings[one]) >= _LEAST_REPEATS
            and max(self.timings[one]) < min(self.timings[other])
            and self._median(other) > (1 + self.choice.setup.target) * self._median(one)
        )

    def finding(self) -> Finding:
        advised, noun, target = self.choice.cutoff, self.noun, self.choice.setup.target
        better = [each for each in self.timings if self._beats(each, advised)]
        fastest = min(better or self.timings, key=self._median)
        loss = self._median(advised) / self._median(fastest) - 1
        took = f"At {noun} {advised:,} the command took {units.seconds(self._median(advised))}, "
        took += (
            f"{units.percent(loss)} more than at {noun} {fastest:,}."
            if loss
            else "and at no neighbour less."
        )
        if better:
            is_at_edge = fastest == max(self.timings) or fastest == min(self.timings) > 0
            return Finding(
                f"Timing favours {noun} {fastest:,} over the predicted {advised:,}.",
                took,
                f"Use {noun} {fastest:,}" + (", and try further that way." if is_at_edge else "."),
                stake_s=self._median(advised) - self._median(fastest),
                evidence="verified",
                tone="problem",
            )
        # The cut-offs took turns, so each repeat's times are compared with one another.
        behind = np.array(self.timings[advised]) / np.array(list(self.timings.values())) - 1
        if behind.max() > target:
            doubt = f"In one repeat it was {units.percent(behind.max())} behind a neighbour."
        elif not any(self._beats(advised, each) for each in self.timings):
            doubt = f"No neighbour was clearly slower, in {_LEAST_REPEATS} or more repeats."
        else:
            headline = f"Timing confirms {noun} {advised:,}."
            return Finding(headline, took, evidence="verified", tone="fine")
        return Finding(
            f"Timing cannot tell {noun} {advised:,} from its neighbours.",
            f"{took} {doubt}",
            "Use a larger input or a quieter machine, and check that the command uses the value.",
            evidence="verified",
        )

    def table(self) -> Table:
        cutoffs = sorted(self.timings)
        medians = np.array([self._median(cutoff) for cutoff in cutoffs])
        # Past the deepest task, a cut-off changes nothing.
        entries = np.abs(self.choice.cutoffs - np.array(cutoffs)[:, None]).argmin(axis=1)
        predicted = self.choice.relative_time[entries]
        repeats = units.counted(len(self.timings[cutoffs[0]]), "run")
        return Table(
            "verified",
            "Prediction beside measurement",
            [
                Column("cutoff", "cut-off", Unit.INDEX, cutoffs),
                Column("predicted", "predicted", Unit.RATIO, predicted / predicted.min()),
                Column("measured", "measured", Unit.RATIO, medians / medians.min()),
                Column("median_s", "median", Unit.SECONDS, medians),
                Column("min_s", "fastest", Unit.SECONDS, [min(self.timings[c]) for c in cutoffs]),
                Column("max_s", "slowest", Unit.SECONDS, [max(self.timings[c]) for c in cutoffs]),
            ],
            f"The whole command's wall time, over {repeats} at each cut-off.",
        )

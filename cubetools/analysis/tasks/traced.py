"""What only a trace says about tasks."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.tasks.task_graph import Indexes, TaskGraph
from cubetools.arrays import Floats, Ints, Mask

PERCENTILES = (10, 50, 90, 99)
PERCENTILE_KEYS = ("p10_s", "median_s", "p90_s", "p99_s")
SIZE_EDGES_S = np.append(0, np.outer(10.0 ** np.arange(-8, 3), (1, 3)))
"""Where each class of task size begins: 0, 10 ns, 30 ns, 100 ns and so on."""


@dataclass(frozen=True, eq=False)
class Span:
    """Of the phases with tasks. Each rank that has tasks has its own graph."""

    ranks: Ints
    work_by_rank_s: Floats
    span_by_rank_s: Floats
    path_s: Floats
    path_tasks: Ints
    """Both are by construct, and last for the code outside tasks, over all ranks' paths."""

    @property
    def work_s(self) -> float:
        return float(self.work_by_rank_s.sum())

    @property
    def span_s(self) -> float:
        return float(self.span_by_rank_s.max())

    @property
    def parallelism(self) -> float:
        return self.work_s / self.span_s

    @property
    def parallelism_per_rank(self) -> float:
        """How many threads each rank can use before the longest span ends the gain."""
        return float(self.work_by_rank_s.max()) / self.span_s


@dataclass(frozen=True, eq=False)
class Traced:
    graph: TaskGraph
    span: Span | None
    """None where teams with tasks are nested, or where no time passed."""
    size_tasks: Ints
    size_time_s: Floats
    """Both are by construct and class of size."""
    phase_constructs: Indexes
    """Pairs of a phase and a construct that ran in it."""
    keeps_a_share: Mask
    """By construct, whether its creators keep a part of their work and split that again."""
    wall_s: float
    """What the phases with tasks took, on the slowest rank."""
    replayed_s: float = np.nan
    """What a replay with the measured times and threads takes for them."""

    def phases_with(self, constructs: tuple[int, ...]) -> Mask:
        phase, construct = self.phase_constructs.T
        chosen = np.zeros(len(self.graph.phases.rank), np.bool_)
        chosen[phase[np.isin(construct, constructs)]] = True
        return chosen

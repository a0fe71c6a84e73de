"""The tables and figures of `cutoff`."""

from collections.abc import Iterator

import numpy as np

from cubetools.analysis.tasks.bands import band_labels, band_starts, overheads, rows_to_show
from cubetools.analysis.tasks.cutoff.advise import (
    Advice,
    Replayed,
    SizeCuts,
    Speedups,
)
from cubetools.analysis.tasks.trace_tables import replay_check
from cubetools.arrays import Floats
from cubetools.results.description import Axis, Column, Figure, Mark, Series, Table
from cubetools.units import Unit


def overhead(advice: Advice) -> Floats:
    return overheads(advice.cost.seconds, advice.levels.mean_s)


def tables(advice: Advice) -> Iterator[Table]:
    yield _depth_table(advice)
    yield _prediction_table(advice)
    if replayed := advice.replayed:
        yield _speedup_table(replayed)
        if replayed.size_cuts:
            yield _size_table(replayed.size_cuts)


def _depth_table(advice: Advice) -> Table:
    levels = advice.levels
    labels = band_labels(levels.depths, overhead(advice))
    last_kept = int(np.searchsorted(levels.depths, advice.choice.cutoff)) - 1
    notable = [row for row, label in enumerate(labels) if label]
    notable += [last_kept, last_kept + 1, int(levels.tasks.argmax())]
    return Table(
        "depths",
        "Tasks by depth",
        [
            Column("depth", "depth", Unit.INDEX, levels.depths),
            Column("tasks", "tasks", Unit.COUNT, levels.tasks.round().astype(np.int64)),
            Column("time_s", "own time", Unit.SECONDS, levels.time_s),
            Column("mean_s", "mean", Unit.SECONDS, levels.mean_s),
            Column("overhead", "overhead", Unit.FRACTION, overhead(advice)),
            Column("band", "band", Unit.TEXT, labels),
        ],
        f"Overhead is one creation, {advice.cost.in_words}, over the mean own time.",
        shown=rows_to_show(len(labels), notable),
    )


def _prediction_table(advice: Advice) -> Table:
    prediction, choice = advice.prediction, advice.choice
    remarks = [_remark(advice, cutoff) for cutoff in prediction.cutoffs.tolist()]
    edges = np.searchsorted(prediction.cutoffs, [choice.low, choice.cutoff, choice.high]).tolist()
    notable = [row + step for row in edges for step in (-1, 0, 1)] + [prediction.recorded]
    return Table(
        "predicted",
        "Predicted time by cut-off",
        [
            Column("cutoff", "cut-off", Unit.INDEX, prediction.cutoffs),
            Column("tasks", "tasks", Unit.COUNT, prediction.tasks.round().astype(np.int64)),
            Column("merged_s", "last tasks", Unit.SECONDS, prediction.merged_s),
            Column("relative_time", "time", Unit.RATIO, prediction.relative_time),
            Column("remark", "remark", Unit.TEXT, remarks),
        ],
        "The last tasks' size includes the work that they absorb. Time is relative to the best: "
        "it ranks cut-offs and forecasts no seconds. --verify times the real program.",
        shown=rows_to_show(len(remarks), notable),
    )


def _remark(advice: Advice, cutoff: int) -> str:
    choice = advice.choice
    words = {
        "advised": cutoff == choice.cutoff,
        "safe": cutoff != choice.cutoff and choice.low <= cutoff <= choice.high,
        "as measured": cutoff == choice.current,
        "extrapolated": cutoff > choice.current,
    }
    return ", ".join(word for word, applies in words.items() if applies)


def _speedup_table(replayed: Replayed) -> Table:
    speedups = replayed.speedups
    return Table(
        "speedup",
        "Predicted speedup",
        [
            Column("threads", "threads", Unit.COUNT, speedups.threads),
            Column("without_cutoff", "as traced", Unit.RATIO, speedups.without_cutoff),
            Column("with_cutoff", "with the cut-off", Unit.RATIO, speedups.with_cutoff),
            Column("with_size_cut", "cut by size", Unit.RATIO, speedups.with_size_cut),
        ],
        "Over the recursion without tasks. The cuts are the same in every row; --threads chooses "
        "them for another team. " + replay_check(replayed.traced_s, replayed.replayed_s),
    )


def _size_table(cuts: SizeCuts) -> Table:
    return Table(
        "size_cuts",
        "Predicted time by least task size",
        [
            Column("least_s", "least size", Unit.SECONDS, cuts.least_s),
            Column("share", "of the work", Unit.FRACTION, cuts.least_s / cuts.whole_s),
            Column("tasks", "tasks", Unit.COUNT, cuts.tasks),
            Column("relative_time", "time", Unit.RATIO, cuts.relative_time),
        ],
        "A task's size includes all work below it. Time is relative to the best depth.",
        detail=not cuts.is_clearly_better,
    )


def figures(advice: Advice) -> Iterator[Figure]:
    prediction, choice, levels = advice.prediction, advice.choice, advice.levels
    # Far past the safe range the curve only climbs, and would flatten the part that matters.
    relative = prediction.relative_time
    near = (prediction.cutoffs <= choice.high + 1) | (relative <= relative[0] + 1)
    curve = Series("predicted", prediction.cutoffs[near], relative[near], "joined points")
    yield Figure(
        "predicted",
        "Predicted time by cut-off",
        Axis("cut-off depth", Unit.INDEX),
        Axis("time over the best", Unit.RATIO),
        [curve],
        [Mark("safe range", choice.low - 0.25, choice.high + 0.25), Mark("advised", choice.cutoff)],
    )
    starts = band_starts(levels.depths, overhead(advice))
    reached = [band for band, depth in starts.items() if depth is not None]
    yield Figure(
        "overhead",
        "Overhead by depth",
        Axis("depth", Unit.INDEX),
        Axis("creation over own time", Unit.FRACTION, log=True),
        [Series("overhead", levels.depths, overhead(advice), "joined points")],
        [Mark(f"{band} %", int(band) / 100, axis="y") for band in reached],
    )
    if advice.replayed:
        yield _speedup_figure(advice.replayed.speedups, choice.cutoff)


def _speedup_figure(speedups: Speedups, cutoff: int) -> Figure:
    lines = {
        "as traced": speedups.without_cutoff,
        f"cut-off {cutoff}": speedups.with_cutoff,
        "cut by size": speedups.with_size_cut,
    }
    series = [
        Series(label, speedups.threads, values, "joined points")
        for label, values in lines.items()
        if np.isfinite(values).all()
    ]
    return Figure(
        "speedup",
        "Predicted speedup",
        Axis("threads", Unit.COUNT, log=True),
        Axis("speedup", Unit.RATIO, log=True),
        [*series, Series("ideal", speedups.threads, speedups.threads, "reference")],
    )

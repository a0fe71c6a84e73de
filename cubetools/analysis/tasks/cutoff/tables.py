"""The tables and figures of `cutoff`."""

from collections.abc import Iterator

import numpy as np

from cubetools.analysis.tasks.bands import BANDS, band_labels, band_starts, overheads, rows_to_show
from cubetools.analysis.tasks.cutoff.advise import Advice
from cubetools.arrays import Floats
from cubetools.results.description import Axis, Column, Figure, Mark, Series, Table
from cubetools.units import Unit


def overhead(advice: Advice) -> Floats:
    return overheads(advice.cost.seconds, advice.levels.mean_s)


def depth_table(advice: Advice, key: str, of: str) -> Table:
    levels = advice.levels
    labels = band_labels(levels.depths, overhead(advice))
    last_kept = int(np.searchsorted(levels.depths, advice.choice.cutoff)) - 1
    notable = [row for row, label in enumerate(labels) if label]
    notable += [last_kept, last_kept + 1, int(levels.tasks.argmax())]
    return Table(
        key,
        f"Tasks by depth{of}",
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


def prediction_table(advice: Advice, key: str, of: str) -> Table:
    prediction, choice = advice.prediction, advice.choice
    remarks = [_remark(advice, cutoff) for cutoff in prediction.cutoffs.tolist()]
    edges = np.searchsorted(prediction.cutoffs, [choice.low, choice.cutoff, choice.high]).tolist()
    notable = [row + step for row in edges for step in (-1, 0, 1)] + [prediction.recorded]
    return Table(
        key,
        f"Predicted time by cut-off{of}",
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


def figures(advice: Advice, suffix: str, of: str) -> Iterator[Figure]:
    prediction, choice, levels = advice.prediction, advice.choice, advice.levels
    # Far past the safe range the curve only climbs, and would flatten the part that matters.
    near = (prediction.cutoffs <= choice.high + 1) | (
        prediction.relative_time <= prediction.relative_time[0] + 1
    )
    yield Figure(
        f"predicted{suffix}",
        f"Predicted time by cut-off{of}",
        Axis("cut-off depth", Unit.INDEX),
        Axis("time over the best", Unit.RATIO),
        [
            Series(
                "predicted",
                prediction.cutoffs[near],
                prediction.relative_time[near],
                "joined points",
            )
        ],
        [Mark("safe range", choice.low - 0.25, choice.high + 0.25), Mark("advised", choice.cutoff)],
    )
    starts = band_starts(levels.depths, overhead(advice))
    yield Figure(
        f"overhead{suffix}",
        f"Overhead by depth{of}",
        Axis("depth", Unit.INDEX),
        Axis("creation over own time", Unit.FRACTION, log=True),
        [Series("overhead", levels.depths, overhead(advice), "joined points")],
        [
            Mark(f"{band} %", band / 100, axis="y")
            for band in BANDS
            if starts[str(band)] is not None
        ],
    )

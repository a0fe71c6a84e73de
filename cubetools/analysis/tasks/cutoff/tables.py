"""The tables and figures of `cutoff`."""

from collections.abc import Iterator

import numpy as np

from cubetools.analysis.tasks.bands import band_labels, band_starts, overheads, rows_to_show
from cubetools.analysis.tasks.cutoff.advise import Advice, Choice, Replayed, Speedups
from cubetools.analysis.tasks.trace_tables import replay_check
from cubetools.arrays import Floats
from cubetools.results.description import Axis, Column, Figure, Mark, Series, Table
from cubetools.units import Unit


def overhead(advice: Advice) -> Floats:
    return overheads(advice.cost.seconds, advice.levels.mean_s)


def tables(advice: Advice) -> Iterator[Table]:
    if advice.by_size:
        yield _prediction_table(advice.by_size, "thresholds", "threshold")
    if advice.by_depth:
        yield _depth_table(advice, advice.by_depth)
        yield _prediction_table(advice.by_depth, "predicted", "cut-off")
    if replayed := advice.replayed:
        if replayed.speedups:
            yield _speedup_table(replayed, replayed.speedups)
        yield _size_table(advice, replayed)


def _depth_table(advice: Advice, choice: Choice) -> Table:
    levels = advice.levels
    labels = band_labels(levels.values, overhead(advice))
    notable = [row for row, label in enumerate(labels) if label]
    notable += [choice.chosen - 1, choice.chosen, int(levels.tasks.argmax())]
    return Table(
        "depths",
        "Tasks by depth",
        [
            Column("depth", "depth", Unit.INDEX, levels.values),
            Column("tasks", "tasks", Unit.COUNT, levels.tasks.round().astype(np.int64)),
            Column("time_s", "own time", Unit.SECONDS, levels.time_s),
            Column("mean_s", "mean", Unit.SECONDS, levels.mean_s),
            Column("overhead", "overhead", Unit.FRACTION, overhead(advice)),
            Column("band", "band", Unit.TEXT, labels),
        ],
        f"Overhead is one creation, {advice.cost.in_words}, over the mean own time.",
        shown=rows_to_show(len(labels), notable),
    )


def _prediction_table(choice: Choice, key: str, noun: str) -> Table:
    prediction = choice.prediction
    cutoffs: list[int | None] = prediction.cutoffs.tolist()
    if key == "thresholds":
        cutoffs[0] = None
    return Table(
        key,
        f"Predicted time by {noun}",
        [
            Column("cutoff", noun, Unit.INDEX, cutoffs),
            Column("tasks", "tasks", Unit.COUNT, prediction.tasks.round().astype(np.int64)),
            Column("merged_s", "last tasks", Unit.SECONDS, prediction.merged_s),
            Column("relative_time", "time", Unit.RATIO, prediction.relative_time),
            Column("remark", "remark", Unit.TEXT, _remarks(choice)),
        ],
        "The last tasks' size includes the work that they absorb. Time is relative to the best"
        + ", in the worst shape that fits" * (not prediction.is_replayed)
        + ". It forecasts no seconds: --verify times the real program.",
        shown=_notable_rows(choice),
    )


def _notable_rows(choice: Choice) -> list[int]:
    near = [row + step for row in (choice.first, choice.chosen, choice.last) for step in (-1, 0, 1)]
    return rows_to_show(len(choice.prediction.tasks), [*near, choice.prediction.recorded])


def _remarks(choice: Choice) -> list[str]:
    entries, recorded = np.arange(len(choice.prediction.tasks)), choice.prediction.recorded
    words = {
        "advised": entries == choice.chosen,
        "safe": (entries != choice.chosen) & (choice.first <= entries) & (entries <= choice.last),
        "as measured": entries == recorded,
        "extrapolated": entries > recorded,
    }
    return [", ".join(word for word in words if words[word][entry]) for entry in entries]


def _speedup_table(replayed: Replayed, speedups: Speedups) -> Table:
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


def _size_table(advice: Advice, replayed: Replayed) -> Table:
    choice = replayed.by_bulk
    least_s, tasks = choice.prediction.merged_s, choice.prediction.tasks
    factors = tasks[choice.prediction.recorded] / np.where(tasks, tasks, np.nan)
    return Table(
        "size_cuts",
        "Predicted time by size threshold",
        [
            Column("least_s", "mean work", Unit.SECONDS, least_s),
            Column("share", "least share", Unit.FRACTION, least_s / replayed.round_s),
            Column("factor", "threshold", Unit.RATIO, factors),
            Column("tasks", "tasks", Unit.COUNT, tasks.round().astype(np.int64)),
            Column("relative_time", "time", Unit.RATIO, advice.bulk_cut_time),
            Column("remark", "remark", Unit.TEXT, _remarks(choice)),
        ],
        "A call for a smaller share of the input is not split. The threshold is over the one that "
        "the code has, and time is relative to the best depth.",
        shown=_notable_rows(choice),
        detail=not advice.prefers_bulk_cut,
    )


def figures(advice: Advice) -> Iterator[Figure]:
    if advice.by_size:
        yield _prediction_figure(advice.by_size, "thresholds", "size threshold")
    if advice.by_depth:
        yield _prediction_figure(advice.by_depth, "predicted", "cut-off depth")
        yield _overhead_figure(advice)
        if advice.replayed and advice.replayed.speedups:
            yield _speedup_figure(advice.replayed.speedups, advice.by_depth.cutoff)


def _prediction_figure(choice: Choice, key: str, noun: str) -> Figure:
    relative, are_sizes = choice.prediction.relative_time, key == "thresholds"
    # Far past the safe range the curve only climbs, and would flatten the part that matters.
    near = (np.arange(len(relative)) <= choice.last + 1) | (relative <= relative[0] + 1)
    near[0] = not are_sizes
    low, high = choice.safe_range
    marks = [Mark("safe range", low - 0.25, high + 0.25)] * choice.is_safe
    return Figure(
        key,
        f"Predicted time by {noun}",
        Axis(noun, Unit.INDEX, log=are_sizes),
        Axis("time over the best", Unit.RATIO),
        [Series("predicted", choice.prediction.cutoffs[near], relative[near], "joined points")],
        [*marks, Mark("advised", choice.cutoff)] if near[choice.chosen] else [],
    )


def _overhead_figure(advice: Advice) -> Figure:
    levels = advice.levels
    starts = band_starts(levels.values, overhead(advice))
    reached = [band for band, depth in starts.items() if depth is not None]
    return Figure(
        "overhead",
        "Overhead by depth",
        Axis("depth", Unit.INDEX),
        Axis("creation over own time", Unit.FRACTION, log=True),
        [Series("overhead", levels.values, overhead(advice), "joined points")],
        [Mark(f"{band} %", int(band) / 100, axis="y") for band in reached],
    )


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

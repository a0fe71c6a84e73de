"""The tables and figures of `cutoff`."""

from collections.abc import Iterator

import numpy as np

from cubetools.analysis.tasks.advice.choice import Advice, Choice
from cubetools.analysis.tasks.tables import replay_note, rows_to_show
from cubetools.results.description import Axis, Column, Figure, Mark, Series, Table
from cubetools.units import Unit

_BANDS = (5, 10, 20, 100)


def band_starts(advice: Advice | None) -> dict[str, int | None]:
    """For each percentage, the first depth whose overhead is above it."""
    if not advice or not advice.by_depth:
        return dict.fromkeys(map(str, _BANDS))
    depths, overhead = advice.levels.values, advice.cost.over(advice.levels.mean_s)
    return {str(band): next(iter(depths[overhead > band / 100].tolist()), None) for band in _BANDS}


def tables(advice: Advice, is_overruled: bool) -> Iterator[Table]:
    if advice.by_size:
        yield _prediction_table(advice.by_size, "thresholds", "threshold")
    if advice.by_depth:
        yield _depth_table(advice, advice.by_depth.chosen)
        yield _prediction_table(advice.by_depth, "predicted", "cut-off")
    # Cut-offs still rank as predicted where something else holds the tasks back. Speedups fail.
    if advice.speedups and not is_overruled:
        yield _speedup_table(advice)
    if advice.by_bulk:
        yield _size_table(advice, advice.by_bulk)


def _depth_table(advice: Advice, chosen: int) -> Table:
    levels = advice.levels
    highest = {depth: f"> {band} %" for band, depth in band_starts(advice).items()}
    labels = [highest.get(depth, "") for depth in levels.values.tolist()]
    notable = [row for row, label in enumerate(labels) if label]
    shown = rows_to_show(len(labels), [*notable, chosen - 1, chosen, int(levels.tasks.argmax())])
    columns = [
        Column("depth", "depth", Unit.INDEX, levels.values),
        Column("tasks", "tasks", Unit.COUNT, levels.tasks.round().astype(np.int64)),
        Column("time_s", "own time", Unit.SECONDS, levels.time_s),
        Column("mean_s", "mean", Unit.SECONDS, levels.mean_s),
        Column("overhead", "overhead", Unit.FRACTION, advice.cost.over(levels.mean_s)),
        Column("band", "band", Unit.TEXT, labels),
    ]
    note = f"Overhead is one creation, {advice.cost.in_words}, over the mean own time."
    return Table("depths", "Tasks by depth", columns, note, shown)


def _prediction_table(choice: Choice, key: str, noun: str) -> Table:
    cutoffs = choice.cutoffs.tolist()
    if key == "thresholds":
        cutoffs[0] = None
    columns = [
        Column("cutoff", noun, Unit.INDEX, cutoffs),
        Column("tasks", "tasks", Unit.COUNT, choice.tasks.round().astype(np.int64)),
        Column("merged_s", "last tasks", Unit.SECONDS, choice.merged_s),
        Column("relative_time", "time", Unit.RATIO, choice.relative_time),
        _remarks(choice),
    ]
    shape = "" if choice.is_replayed else ", in the worst shape that fits"
    note = (
        "The last tasks' size includes the work that they absorb. Time is relative to the "
        f"best{shape}. It forecasts no seconds: --verify times the real program."
    )
    return Table(key, f"Predicted time by {noun}", columns, note, _notable_rows(choice))


def _notable_rows(choice: Choice) -> list[int]:
    near = [row + step for row in (*choice.ends, choice.chosen) for step in (-1, 0, 1)]
    return rows_to_show(len(choice.tasks), [*near, choice.recorded])


def _remarks(choice: Choice) -> Column:
    entries, (first, last) = np.arange(len(choice.tasks)), choice.ends
    words = {
        "advised": entries == choice.chosen,
        "safe": (entries != choice.chosen) & (first <= entries) & (entries <= last),
        "as measured": entries == choice.recorded,
        "extrapolated": entries > choice.recorded,
    }
    remarks = [", ".join(word for word in words if words[word][entry]) for entry in entries]
    return Column("remark", "remark", Unit.TEXT, remarks)


def _speedup_table(advice: Advice) -> Table:
    columns = [
        Column("threads", "threads", Unit.COUNT, advice.speedups["threads"]),
        Column("without_cutoff", "as traced", Unit.RATIO, advice.speedups["without_cutoff"]),
        Column("with_cutoff", "with the cut-off", Unit.RATIO, advice.speedups["with_cutoff"]),
        Column("with_size_cut", "cut by size", Unit.RATIO, advice.speedups["with_size_cut"]),
    ]
    note = (
        "Over the recursion without tasks. The cuts are the same in every row; --threads chooses "
        f"them for another team. {replay_note(advice.traced_s, advice.replayed_s)}"
    )
    return Table("speedup", "Predicted speedup", columns, note)


def _size_table(advice: Advice, choice: Choice) -> Table:
    factors = choice.tasks[choice.recorded] / np.where(choice.tasks, choice.tasks, np.nan)
    columns = [
        Column("least_s", "mean work", Unit.SECONDS, choice.merged_s),
        Column("share", "least share", Unit.FRACTION, choice.merged_s / advice.round_s),
        Column("factor", "threshold", Unit.RATIO, factors),
        Column("tasks", "tasks", Unit.COUNT, choice.tasks.round().astype(np.int64)),
        Column("relative_time", "time", Unit.RATIO, advice.bulk_cut_time),
        _remarks(choice),
    ]
    note = (
        "A call for a smaller share of the input is not split. The threshold is over the one that "
        "the code has, and time is relative to the best depth."
    )
    title, shown = "Predicted time by size threshold", _notable_rows(choice)
    return Table("size_cuts", title, columns, note, shown, detail=not advice.prefers_bulk_cut)


def figures(advice: Advice) -> Iterator[Figure]:
    if advice.by_size:
        yield _prediction_figure(advice.by_size, "thresholds", "size threshold")
    if not advice.by_depth:
        return
    yield _prediction_figure(advice.by_depth, "predicted", "cut-off depth")
    overhead = advice.cost.over(advice.levels.mean_s)
    yield Figure(
        "overhead",
        "Overhead by depth",
        Axis("depth", Unit.INDEX),
        Axis("creation over own time", Unit.FRACTION, log=True),
        [Series("overhead", advice.levels.values, overhead, "joined points")],
        [Mark(f"{each} %", each / 100, axis="y") for each in _BANDS if any(overhead > each / 100)],
    )
    if advice.speedups:
        teams, *speedups = advice.speedups.values()
        labels = ("as traced", f"cut-off {advice.by_depth.cutoff}", "cut by size")
        series = [
            Series(label, teams, values, "joined points")
            for label, values in zip(labels, speedups, strict=True)
            if np.isfinite(values).all()
        ]
        series.append(Series("ideal", teams, teams, "reference"))
        x, y = Axis("threads", Unit.COUNT, log=True), Axis("speedup", Unit.RATIO, log=True)
        yield Figure("speedup", "Predicted speedup", x, y, series)


def _prediction_figure(choice: Choice, key: str, noun: str) -> Figure:
    relative, are_sizes = choice.relative_time, key == "thresholds"
    # Far past the safe range the curve only climbs, and would flatten the part that matters.
    near = (np.arange(len(relative)) <= choice.ends[1] + 1) | (relative <= relative[0] + 1)
    near[0] = not are_sizes
    low, high = choice.safe_range
    marks = [Mark("safe range", low - 0.25, high + 0.25)] if choice.is_safe else []
    return Figure(
        key,
        f"Predicted time by {noun}",
        Axis(noun, Unit.INDEX, log=are_sizes),
        Axis("time over the best", Unit.RATIO),
        [Series("predicted", choice.cutoffs[near], relative[near], "joined points")],
        [*marks, Mark("advised", choice.cutoff)] if near[choice.chosen] else [],
    )

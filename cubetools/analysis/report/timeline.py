"""A trace's timeline, for the page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cubetools import units
from cubetools.analysis.phases.phase import Phase, longest_loops, numbered
from cubetools.analysis.phases.result import PhasesResult
from cubetools.analysis.waits.result import WaitsResult
from cubetools.arrays import Ints
from cubetools.errors import InputError
from cubetools.formats.traces import open_for
from cubetools.model.trace import Trace
from cubetools.profile.locations import name_workers
from cubetools.profile.region import CATEGORY_NAMES, Category, Region
from cubetools.results.description import Explorer
from cubetools.results.result import Part, Result
from cubetools.signatures import function_name
from cubetools.trace.arrows import messages
from cubetools.trace.lanes import Lane, Layout, read_lanes
from cubetools.trace.roles import roles_of
from cubetools.workers import Scheduler, Workers

_BYTES_PER_CALL, _BYTES_PER_BIN, _BYTES_PER_ARROW = 20, 16, 100
"""Of the room, so these also say how calls, bins and arrows share it."""
_LEAST_BINS, _MOST_BINS = 16, 2048
_MOST_CALLS, _MOST_ARROWS = 200_000, 40_000
_MOST_WINDOWS = 3
"""Of each kind."""


class Window(NamedTuple):
    kind: str
    label: str
    start_s: float
    end_s: float
    location: int = -1


def timeline(
    trace: Trace, parts: Sequence[Part], jobs: int | None, scheduler: Scheduler | None, room: int
) -> Explorer:
    """The parts tell where in it to look closely."""
    own = [part for part in parts if _trace_of(part.result) == trace.path]
    results: dict[str, Any] = {part.analysis: part.result for part in own}
    phases = numbered(results["phases"].phases) if "phases" in results else {}
    waits = results.get("waits")
    worst = list(_worst_waits(trace, waits))
    windows = [*_in_loops(phases), *map(_with_margins, worst)]
    marks = _marks(phases, results.get("phases"))
    marks += [each for each in windows if each.kind == "window"] + worst
    layout = _layout(trace, windows, room)
    most_arrows = min(room // _BYTES_PER_ARROW, _MOST_ARROWS)
    count = int(waits.traced.sizes[:, 0].sum()) if waits else 0
    title = f"Timeline of {trace.path}"
    try:
        with Workers.open(jobs, scheduler) as anywhere:
            _, workers = open_for(anywhere, trace)
            lanes = read_lanes(trace, layout, workers)
            sent = _messages(_with_messages(trace, layout, count > most_arrows), workers)
    except InputError as error:
        return Explorer("timeline", title, {"lanes": [], "failure": str(error)})
    shown = [at for at, lane in enumerate(lanes) if len(lane.calls) or lane.shares.any()]
    shown.sort(key=lambda at: (trace.locations[at].rank, trace.locations[at].type != "cpu"))
    lane_of = np.full(len(lanes) + 1, -1)
    lane_of[shown] = np.arange(len(shown))
    arrows = {"messages": sent, "critical_path": _critical_path(waits)}
    totals = {"messages": count if count > most_arrows else len(sent)}
    data = {
        "parts": [part.key for part in own],
        "clock_gap_s": waits and waits.traced.clock_gap_s,
        "edges": _seconds(trace, layout.edges),
        "lanes": [_name(trace, at) for at in shown],
        **{
            key: [each._asdict() | {"lane": int(lane_of[each.location])} for each in stretches]
            for key, stretches in {"windows": windows, "marks": marks}.items()
        },
        **_lanes(trace, [lanes[at] for at in shown], roles_of(trace)[1]),
        **{
            key: _arrows(trace, rows, totals.get(key, len(rows)), lane_of, layout, most_arrows)
            for key, rows in arrows.items()
        },
    }
    return Explorer("timeline", title, data)


def _trace_of(result: Result) -> Path | None:
    if isinstance(result, WaitsResult) and result.traced:
        return result.profile.path
    return result.path if isinstance(result, PhasesResult) else None


def _worst_waits(trace: Trace, waits: WaitsResult | None) -> Iterator[Window]:
    """The longest that do not overlap."""
    if not waits or not waits.traced:
        return
    rest = waits.traced.longest_waits
    for _ in range(_MOST_WINDOWS):
        if not len(rest):
            return
        location, node, start, end = rest[0].tolist()
        rest = rest[(rest[:, 3] < start) | (rest[:, 2] > end)]
        start_s, end_s = trace.seconds(start), trace.seconds(end)
        length_s, call = end_s - start_s, function_name(waits.profile.tree.names[node])
        label = f"Wait of {units.seconds(length_s)} in {call} on {_name(trace, location)}"
        yield Window("wait", label, start_s, end_s, location)


def _with_margins(wait: Window) -> Window:
    """To show what led to it."""
    length_s = wait.end_s - wait.start_s
    return wait._replace(start_s=wait.start_s - length_s / 2, end_s=wait.end_s + length_s / 4)


def _critical_path(waits: WaitsResult | None) -> Ints:
    """As `_messages`: it stays on the first location until the second tick."""
    if not waits or not waits.traced or not len(waits.traced.critical_path):
        return np.zeros((0, 5), np.int64)
    location, tick = waits.traced.critical_path.T
    following = np.append(location[0], location[:-2])
    return np.column_stack([location[:-1], tick[1:], following, tick[:-1], 0 * following])


def _in_loops(phases: dict[str, Phase]) -> Iterator[Window]:
    for number in longest_loops(phases)[:_MOST_WINDOWS]:
        if chosen := phases[number].representative:
            yield Window("window", f"Window of phase {number}", chosen.start_s, chosen.end_s)
    slow = [(each, number) for number in phases for each in phases[number].slow_iterations]
    for each, number in sorted(slow, key=lambda pair: -pair[0].duration_s)[:_MOST_WINDOWS]:
        label = f"Slow iteration {each.iteration} of phase {number}"
        yield Window("slow", label, each.start_s, each.start_s + each.duration_s)


def _marks(phases: dict[str, Phase], result: PhasesResult | None) -> list[Window]:
    marks = []
    for number, phase in phases.items():
        if "." not in number:
            loop = f": {units.counted(phase.iterations, 'iteration')}" if phase.iterations else ""
            marks.append(Window(phase.kind, f"Phase {number}{loop}", phase.start_s, phase.end_s))
        for each in phase.slow_iterations:
            label = f"Slow iteration {each.iteration}, {units.ratio(each.factor)} the usual"
            marks.append(Window("slow", label, each.start_s, each.start_s + each.duration_s))
    for stretch in result.perturbations if result else ():
        marks.append(Window("perturbed", stretch.cause, stretch.start_s, stretch.end_s))
    return marks


def _layout(trace: Trace, windows: list[Window], room: int) -> Layout:
    """The windows together get as many bins as the whole run."""
    whole = np.array([trace.start, max(trace.end, trace.start + 1)])
    spans = [np.clip([trace.tick(w.start_s), trace.tick(w.end_s)], *whole) for w in windows]
    spans = sorted((each for each in spans if each[0] < each[1]), key=lambda each: np.ptp(each))
    locations = len(trace.locations)
    bins = int(np.clip(room // _BYTES_PER_BIN // locations // 2, _LEAST_BINS, _MOST_BINS))
    cuts = [(whole, bins), *((each, bins // len(spans)) for each in spans)]
    edges = [a + np.linspace(0, b - a, count + 1).astype(np.int64) for (a, b), count in cuts]
    most_calls = min(room // _BYTES_PER_CALL, _MOST_CALLS) // locations
    return Layout(np.unique(np.concatenate(edges)), np.array([*spans, whole]), most_calls)


def _name(trace: Trace, at: int) -> str:
    location, last = trace.locations[at], trace.locations[-1]
    if location.type != "cpu":
        return f"rank {location.rank}, {location.name or location.type}"
    return name_workers(
        [location.rank] if last.rank else None,
        [location.thread] if location.thread or not last.rank else None,
    )


def _seconds(trace: Trace, ticks: Ints) -> Any:
    return (ticks - trace.tick(0)) / trace.ticks_per_second


def _lanes(trace: Trace, lanes: list[Lane], regions: Sequence[Region]) -> dict[str, Any]:
    if not lanes:
        return {}
    calls, shares = np.concatenate([x.calls for x in lanes]), np.stack([x.shares for x in lanes])
    used, region = np.unique(calls["region"], return_inverse=True)
    categories = np.flatnonzero(shares.any(axis=(0, 2))).tolist()
    return {
        "categories": [CATEGORY_NAMES[each] for each in Category],
        "shares": [{"category": at, "values": shares[:, at].ravel()} for at in categories],
        "names": [regions[at].name for at in used.tolist()],
        "category": [int(regions[at].category) for at in used.tolist()],
        "merged_size": [lane.merged_size for lane in lanes],
        "first_call": np.cumsum([0, *(len(lane.calls) for lane in lanes)]),
        "calls": {
            "start": _seconds(trace, calls["start"]),
            "duration": np.float32((calls["end"] - calls["start"]) / trace.ticks_per_second),
            "depth": calls["depth"],
            "region": region,
        },
    }


def _with_messages(trace: Trace, layout: Layout, are_too_many: bool) -> Trace:
    """The stretch in which they need matching."""
    windows = layout.windows[:-1]
    if not are_too_many or not len(windows):
        return trace
    margin = np.ptp(windows[-1])
    start, end = np.clip([windows.min() - margin, windows.max() + margin], trace.start, trace.end)
    return replace(trace, start=int(start), end=int(end), whole=trace.whole or trace)


def _messages(trace: Trace, workers: Workers) -> Ints:
    """Rows of the first end's location and tick, the second end's, and bytes."""
    if len({each.rank for each in trace.locations}) < 2:
        return np.zeros((0, 5), np.int64)
    sends, receives = messages(trace, np.ones(len(trace.locations), bool), workers)
    first, second = (np.flatnonzero(each.arrow >= 0) for each in (sends, receives))
    first, second = first[sends.arrow[first].argsort()], second[receives.arrow[second].argsort()]
    starts = sends.location[first], sends.tick[first]
    return np.column_stack(
        [*starts, receives.location[second], receives.tick[second], sends.bytes[first]]
    )


def _arrows(
    trace: Trace, rows: Ints, total: int, lane_of: Ints, layout: Layout, most: int
) -> dict[str, Any]:
    """All of them or, of too many, the longest in each window."""
    is_whole_in_windows = True
    if total > most:
        kept, windows = np.zeros(len(rows), bool), layout.windows[:-1]
        for start, end in windows:
            inside = np.flatnonzero((rows[:, 1] <= end) & (rows[:, 3] >= start))
            longest = np.argsort(rows[inside, 1] - rows[inside, 3], kind="stable")
            kept[inside[longest[: most // len(windows)]]] = True
            is_whole_in_windows &= len(inside) <= most // len(windows)
        rows = rows[kept]
    return {
        "total": total,
        "is_whole_in_windows": is_whole_in_windows,
        "from_lane": lane_of[rows[:, 0]],
        "start": _seconds(trace, rows[:, 1]),
        "to_lane": lane_of[rows[:, 2]],
        "duration": np.float32((rows[:, 3] - rows[:, 1]) / trace.ticks_per_second),
        "bytes": rows[:, 4],
    }

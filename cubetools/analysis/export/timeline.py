"""Chooses the part of a trace that Perfetto can load, and writes it."""

from functools import partial
from pathlib import Path

import numpy as np
from isal import igzip

from cubetools.analysis.inputs.profiles import Measurement
from cubetools.analysis.phases.narrowing import narrowed
from cubetools.analysis.phases.phase import longest_loops, numbered
from cubetools.arrays import Floats, Ints, Mask
from cubetools.formats.export.trace_events import DEEPEST, Timeline
from cubetools.formats.output import output_file
from cubetools.formats.traces import open_for
from cubetools.model.trace import Kind, Part, Trace
from cubetools.narrowing import Narrowing
from cubetools.profile.locations import Numbers, among
from cubetools.profile.profile import Profile
from cubetools.trace.arrows import NO_ENDS, messages, tasks
from cubetools.workers import Workers

MOST_EVENTS = 5_000_000
"""Perfetto works in a browser tab's memory."""
_MOST_WITH_ARROWS = 2
"""Times that. Arrows are held in memory, and all else streams."""
_BINS = 1024
_EVENTS_OF = np.zeros(256)
_EVENTS_OF[[Kind.ENTER, Kind.LEAVE, Kind.METRIC, Kind.PARAMETER]] = 1
_EVENTS_OF[[Kind.SAMPLE, Kind.TASK_CREATE, Kind.FLUSH]] = 2
_EVENTS_OF[Kind.SEND] = 4


def write_timeline(
    target: Path, run: Measurement, asked: Narrowing, ranks: Numbers | None, anywhere: Workers
) -> list[str]:
    """Returns warnings. A window that the user chose stays as it is."""
    whole, workers = open_for(anywhere, run.path if isinstance(run, Profile) else run)
    rank = np.array([each.rank for each in whole.locations])
    is_chosen = rank >= 0 if ranks is None else among(ranks, rank, "rank", whole.path)
    trace, ends, warnings = narrowed(whole, asked, workers), None, []
    if (events := _events_over_time(trace, is_chosen, workers).sum()) > MOST_EVENTS:
        size = f"The timeline would have {events:,.0f} events, more than Perfetto loads well"
        if trace.narrowing.needs_trace:
            if events > _MOST_WITH_ARROWS * MOST_EVENTS:
                ends, size = [(NO_ENDS, NO_ENDS)] * 2, f"{size}, and lacks messages and arrows"
            warnings.append(f"{size}. Choose a shorter window, or fewer --ranks.")
        else:
            trace, what = _shortened(trace, is_chosen, workers)
            held = f"{what}, {trace.narrowing}"
            warnings.append(f"{size}, so it holds {held}. For every call, give --from 0.")
    ends = ends or [find(trace, is_chosen, workers) for find in (messages, tasks)]
    timeline = Timeline(trace, is_chosen)
    texts = timeline.texts(*ends)
    with output_file(target, [trace.path]) as file:
        if target.suffix.lower() == ".gz":
            with igzip.IGzipFile("", "wb", 1, file, 0) as packed:  # type: ignore[no-untyped-call]
                packed.writelines(texts)
        else:
            file.writelines(texts)
    if timeline.deepest > DEEPEST:
        warnings.append(
            f"Calls nested over {DEEPEST} deep are left out, since Perfetto cannot show them."
        )
    return [*warnings, *whole.warnings]


def _shortened(trace: Trace, is_chosen: Mask, workers: Workers) -> tuple[Trace, str]:
    """To the representative window, and to as much of its beginning as fits."""
    from cubetools.analysis.phases.analyse import find_phases

    phases, what = numbered(find_phases(trace, workers).phases), "the run"
    windows = (phases[number].representative for number in longest_loops(phases))
    if window := next(filter(None, windows), None):
        trace = narrowed(trace, Narrowing(None, window.start_s, window.end_s), workers)
        what = "the representative iterations"
    beginning = ""
    while (events := _events_over_time(trace, is_chosen, workers)).sum() > MOST_EVENTS:
        bins = max(1, (events.cumsum() <= MOST_EVENTS).sum())
        end = trace.start + (trace.end - trace.start) * int(bins) // _BINS
        if end == trace.start:
            break
        trace = narrowed(trace, Narrowing(to_s=trace.seconds(end)), workers)
        beginning = "the beginning of "
    return trace, beginning + what


def _events_over_time(trace: Trace, is_chosen: Mask, workers: Workers) -> Floats:
    edges = trace.start + np.linspace(0, trace.end - trace.start, _BINS + 1).astype(np.int64)
    count = partial(_count, edges[1:-1], is_chosen)
    return np.asarray(sum(workers.map(count, trace.parts(workers.count), "Counting events")))


def _count(inner_edges: Ints, is_chosen: Mask, part: Part) -> Floats:
    events = np.zeros(_BINS)
    for batch in part.batches():
        if is_chosen[batch.location]:
            so_far = np.append(0, _EVENTS_OF[batch.kind].cumsum())
            events += np.diff(so_far[np.r_[0, batch.time.searchsorted(inner_edges), -1]])
    return events

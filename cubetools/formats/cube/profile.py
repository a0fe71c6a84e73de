"""Opens a `.cubex` file: its definitions now, and its values when they are asked for."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.formats.cube.anchor import Anchor, read_anchor, translating_errors
from cubetools.formats.cube.archive import Archive, open_archive
from cubetools.formats.cube.limits import PastLimit
from cubetools.formats.cube.notes import has_thread_counts, with_notes
from cubetools.formats.cube.remapped import as_measured, with_roots_own_time
from cubetools.formats.cube.rows import MetricRows
from cubetools.profile.metric import TICKS, Metric
from cubetools.profile.profile import Profile

if TYPE_CHECKING:
    from cubetools.profile.system_tree import SystemTree

_NEVER_ALL_ZERO = ("time", "visits")
# The first is thread_sum's; key_threads and cluster_threads have one of the others.
_THREAD_COUNTS = ("num_threads", "number_of_threads", "number of threads")


def read_profile(path: Path) -> Profile:
    try:
        archive = open_archive(path)
    except PastLimit as error:
        raise InputError(f"{path} {error}") from error
    anchor = read_anchor(archive)
    values = _Values(archive, anchor)
    metrics = {name: stored.metric for name, stored in anchor.metrics.items()}
    lost = _lost_metrics(archive, anchor)
    for name in lost:
        metrics[name] = replace(metrics[name], unreadable="its values are missing from the file")
    profile = Profile(
        path=path,
        # A copy, since what a tree builds on demand, such as its graph, can be changed.
        tree=replace(anchor.program.tree),
        locations=anchor.locations,
        metrics=metrics,
        rows=values,
        cnodes=len(anchor.program.depth_first),
        attributes=dict(anchor.attributes),
        flaws=_flaws(archive, lost),
        read_system=partial(_read_system, archive),
    )
    profile = _in_normal_form(profile, archive, values)
    if any(each.formula for each in metrics.values()):
        from cubetools.formats.cube.formulas import with_derived_metrics

        return with_derived_metrics(profile, archive)
    return profile


def _in_normal_form(profile: Profile, archive: Archive, values: "_Values") -> Profile:
    metrics, anchor = profile.metrics, values.anchor
    has_counts = has_thread_counts(profile)
    with translating_errors(archive):
        profile = with_notes(profile)
    if all(name in metrics and anchor.metrics[name].is_tuple for name in _NEVER_ALL_ZERO):
        return _from_thread_tuples(profile, archive, values)
    profile = as_measured(profile)
    if anchor.program.tasks_under_root:
        profile = with_roots_own_time(profile)
    for name in _THREAD_COUNTS:
        if name in metrics and metrics[name].unit == "threads" and not has_counts:
            return _from_thread_sums(profile, archive, name)
    return profile


def _read_system(archive: Archive) -> "SystemTree":
    from cubetools.formats.cube.system_tree import read_system_tree

    return read_system_tree(archive)


class _Values:
    """Opens each metric's rows once."""

    def __init__(self, archive: Archive, anchor: Anchor) -> None:
        self._archive, self.anchor = archive, anchor
        self._opened: dict[str, MetricRows] = {}

    def __call__(self, metric: Metric) -> MetricRows:
        if metric.name not in self._opened:
            self._opened[metric.name] = self.open(metric.name)
        return self._opened[metric.name]

    def open(self, name: str, field: str = "sum") -> MetricRows:
        stored, program = self.anchor.metrics[name], self.anchor.program
        order = program.by_family if stored.rows_by_family else program.depth_first
        return MetricRows(self._archive, stored, order, len(self.anchor.locations), field)


def _lost_metrics(archive: Archive, anchor: Anchor) -> list[str]:
    """A metric without members is all zero, unless the file shows that it cannot be."""
    stems = {name.partition(".")[0] for name in archive.members}
    # A part of the time is included in its parent.
    has_parts = {
        each.metric.parent
        for each in anchor.metrics.values()
        if each.stem in stems and each.metric.unit == "sec"
    }
    return [
        name
        for name, each in anchor.metrics.items()
        if each.stem not in stems
        and not each.metric.unreadable
        and (name in _NEVER_ALL_ZERO or name in has_parts or not archive.is_whole)
    ]


def _flaws(archive: Archive, lost: list[str]) -> tuple[str, ...]:
    if not lost:
        return ()
    names = ", ".join(lost[:6]) + (", ..." if len(lost) > 6 else "")
    state = "lacks" if archive.is_whole else "is cut short, and may have lost"
    return (f"{archive.path} {state} the values of {names}. Copy it again, or measure again.",)


def _from_thread_tuples(profile: Profile, archive: Archive, values: _Values) -> Profile:
    """Score-P kept only statistics over each process's threads, and declared them all exclusive."""
    metrics = dict(profile.metrics)
    for name, stored in values.anchor.metrics.items():
        # Time and counters are inclusive. They are the ones that have a row for every call path.
        if stored.is_tuple and profile.has(name) and name not in ("visits", "hits"):
            is_inclusive = name == "time" or values(stored.metric).has_every_row
            metrics[name] = replace(
                stored.metric, stored_inclusive=is_inclusive, omits_workers=is_inclusive
            )
    # So far its times are clock ticks, though labelled as seconds.
    if profile.has("time"):
        times = values(metrics["time"]).scan()
        if all((block == np.rint(block)).all() for _, block in times):
            metrics["time"] = replace(metrics["time"], unit=TICKS)
    counts = values.open("visits", field="n").scan()
    return _with_thread_counts(replace(profile, metrics=metrics), archive, counts)


def _from_thread_sums(profile: Profile, archive: Archive, count: str) -> Profile:
    profile = _with_thread_counts(profile, archive, profile.blocks(count))
    if count != _THREAD_COUNTS[0] or not profile.locations.are_aggregated:
        return profile
    why = "Score-P added up the extremes of each process's threads"
    metrics = {
        name: each if each.combines_by == "sum" else replace(each, unreadable=why)
        for name, each in profile.metrics.items()
    }
    return replace(profile, metrics=metrics)


def _with_thread_counts(
    profile: Profile, archive: Archive, counts: Iterable[tuple[Ints, Floats]]
) -> Profile:
    locations = profile.locations
    most = np.zeros(len(locations))
    for _, block in counts:
        np.maximum(most, block.max(axis=0), out=most)
    if not 1 <= most.max() < 2**31:
        raise InputError(
            f"{archive.path} holds sums over threads, but not how many there were. If cube_diff "
            "wrote it, give its two inputs to `cubetools diff`."
        )
    threads = np.where(locations.is_cpu, most, 0).astype(np.int64)
    return replace(profile, locations=replace(locations, threads=threads))

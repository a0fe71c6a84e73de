"""Brings what Score-P's releases and formats, Scalasca and CubeLib write into one form."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree, NodeKind
from cubetools.profile.metric import IDLE_THREADS, TICKS, Metric, Rows
from cubetools.profile.profile import Profile
from cubetools.profile.region import UNKNOWN, Region

ALL_ROOTS = Region("(all roots)", "cubetools", "artificial")
"""In the files that we write it stands above several roots, since pycubexr reads only one."""
_ROUNDING = 1e-12
# The first is thread_sum's; key_threads and cluster_threads have one of the others.
_THREAD_COUNTS = ("num_threads", "number_of_threads", "number of threads")


def normalise(stored: CallTree) -> tuple[CallTree, Ints]:
    """With stubs, and task trees as roots; and each stored node's new number, or -1 for `TASKS`."""
    is_added = stored.region_of(0) == ALL_ROOTS and (stored.level[1:] > 0).all()
    if not (is_added or any(each.is_task or _holds_task_trees(each) for each in stored.regions)):
        return stored, np.arange(len(stored))

    is_holder = stored.where(_holds_task_trees) & (stored.level <= 1)
    is_task = stored.where(lambda region: region.is_task)
    is_root = np.where(stored.parent < 0, is_task, is_holder[stored.parent])
    is_leaf = np.bincount(stored.parent + 1, minlength=len(stored) + 1)[1:] == 0
    # `cube_cut -r` at a task makes roots of its stubs too.
    is_root &= ~((stored.parent < 0) & is_leaf & np.isin(stored.region, stored.region[~is_leaf]))
    has_tree = np.bincount(stored.region[is_root], minlength=len(stored.regions)) > 0
    kind = np.full(len(stored), NodeKind.REGION.value)
    kind[is_leaf & has_tree[stored.region]] = NodeKind.STUB.value
    kind[is_root] = NodeKind.TASK.value

    task_root = stored.nearest(is_root)
    in_task = task_root >= 0
    order = np.concatenate(
        [(~in_task & ~is_holder).nonzero()[0][int(is_added) :], in_task.nonzero()[0]]
    )
    if not len(order):
        raise ValueError("there is no call path, so nothing was recorded")
    renumbered = np.full(len(stored), -1)
    renumbered[order] = np.arange(len(order))
    level = stored.level - np.where(in_task, stored.level[task_root], is_added)
    return replace(stored, kind=kind).take(order, level[order]), renumbered


def _holds_task_trees(region: Region) -> bool:
    # `cube_canonize -c` writes names in lower case. A program named so has another paradigm.
    is_named = region.name == "TASKS" or (region.name, region.paradigm) == ("tasks", "openmp")
    return is_named and region.role in ("artificial", UNKNOWN)


def as_measured(stored: Profile, has_tasks_under_root: bool) -> Profile:
    """Undoes what tools did to the values, so that their files give the answers of Score-P's."""
    tree, metrics = stored.tree, stored.metrics
    tasks = np.flatnonzero(tree.kind == NodeKind.TASK)
    # Scalasca's `square` books idle threads as time, and the visits and bytes of tasks to the root.
    root_has_tasks = False
    if stored.has("visits") and metrics["visits"].stored_inclusive and len(tasks) and tasks[0]:
        root_has_tasks = stored.totals("visits")[0] > stored.totals("visits", True)[tasks].sum()
    # CubeLib makes times exclusive by taking `TASKS` from the root, whose time never had it.
    is_exclusive = stored.has("time") and not metrics["time"].stored_inclusive
    root_lacks_tasks = is_exclusive and has_tasks_under_root

    @cache
    def measured(metric: Metric) -> Rows:
        rows = stored.rows(metric)
        if metric.name == "time" and stored.has_idle_threads:
            rows = _less(rows, stored.rows(metrics[IDLE_THREADS]).read)
        is_count = metric.name == "visits" or metric.unit == "bytes"
        if metric.name == "time" and root_lacks_tasks:
            excess = -sum(block.sum(axis=0) for _, block in rows.scan(np.flatnonzero(tree.in_task)))
        elif is_count and metric.stored_inclusive and root_has_tasks:
            excess = rows.read(tasks).sum(axis=0)
        else:
            return rows
        return _less(rows, lambda nodes: np.outer(nodes == 0, excess))

    is_changed = stored.has_idle_threads or root_has_tasks or root_lacks_tasks
    return replace(stored, rows=measured) if is_changed else stored


def _less(whole: Rows, read_part: Callable[[Ints], Floats]) -> Rows:
    def read(nodes: Ints) -> Floats:
        block = whole.read(nodes)
        rest = block - read_part(nodes)
        rest[np.abs(rest) <= _ROUNDING * np.abs(block)] = 0
        return rest

    return replace(whole, read=read)


def from_thread_tuples(profile: Profile, tuples: list[str], counts: Rows) -> Profile:
    """Score-P kept only statistics over each process's threads, and declared them all exclusive."""
    metrics = dict(profile.metrics)
    for name in filter(profile.has, set(tuples) - {"visits", "hits"}):
        # Time and counters are inclusive. They are the ones that have a row for every call path.
        if name == "time" or profile.rows(metrics[name]).is_present.all():
            metrics[name] = replace(metrics[name], stored_inclusive=True, omits_workers=True)
    # So far its times are clock ticks, though labelled as seconds.
    if profile.has("time"):
        times = profile.rows(metrics["time"]).scan()
        if all((block == np.rint(block)).all() for _, block in times):
            metrics["time"] = replace(metrics["time"], unit=TICKS)
    return _with_thread_counts(replace(profile, metrics=metrics), counts)


def from_thread_sums(profile: Profile) -> Profile:
    """Where a metric says how many threads Score-P added up in each location."""
    known = (profile.metrics[name] for name in _THREAD_COUNTS if name in profile.metrics)
    if not (count := next((each.name for each in known if each.unit == "threads"), None)):
        return profile
    profile = _with_thread_counts(profile, profile.rows(profile.metric(count)))
    if count != _THREAD_COUNTS[0] or not profile.locations.are_aggregated:
        return profile
    why = "Score-P added up the extremes of each process's threads"
    metrics = {
        name: each if each.combines_by == "sum" else replace(each, unreadable=why)
        for name, each in profile.metrics.items()
    }
    return replace(profile, metrics=metrics)


def _with_thread_counts(profile: Profile, counts: Rows) -> Profile:
    locations = profile.locations
    most = np.zeros(len(locations))
    for _, block in counts.scan():
        np.maximum(most, block.max(axis=0), out=most)
    if not 1 <= most.max() < 2**31:
        raise InputError(
            f"{profile.path} holds sums over threads, but not how many there were. If cube_diff "
            "wrote it, give its two inputs to `cubetools diff`."
        )
    threads = np.where(locations.is_cpu, most, 0).astype(np.int64)
    return replace(profile, locations=replace(locations, threads=threads))

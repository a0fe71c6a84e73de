"""The comparison in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cubetools.analysis.diff.nodes import Nodes
from cubetools.analysis.diff.times import Change, Times
from cubetools.analysis.runs.call_counts import ChangedCalls
from cubetools.analysis.runs.computation import Factors, changes
from cubetools.profile.counters import file_traffic
from cubetools.profile.hidden_tasks import hiding_block
from cubetools.profile.locations import name_workers, overloaded
from cubetools.profile.profile import Profile
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.signatures import function_name
from cubetools.units import Unit, count, counted, percent, ratio, seconds

_MANAGEMENT = {Category.CREATION, Category.WAITING, Category.LOCKS, Category.RUNTIME}
_ACTIONS = {
    Category.CREATION: "Create fewer, larger tasks: `cubetools cutoff` says where to stop.",
    Category.WAITING: "Uneven totals of work do not explain it. Synchronise less often, or balance "
    "each step.",
    Category.LOCKS: "Threads queue for a lock. Shorten the protected part, or use a reduction.",
    Category.MPI: "Uneven totals of work do not explain it. The ranks wait for others that are "
    "slower in some steps, or for the data. Only a trace tells which.",
    Category.MEASUREMENT: "That is Score-P's own time. Raise SCOREP_TOTAL_MEMORY, or record "
    "less with `cubetools filter`.",
}
_WHILE_IDLE = {
    Category.WORK: ("serial work", "Parallelise more of it; `cubetools scaling` names it."),
    Category.RUNTIME: ("fork and join", "Enter fewer, larger parallel regions."),
    Category.MPI: ("MPI calls", "Overlap them with work, or use more ranks and fewer threads."),
    Category.IO: ("file I/O", "Overlap it with work."),
}
_NEGLIGIBLE = 0.01
"""Of the total time."""
_WORTH_NAMING = 0.05
"""Of all that moved between categories."""
_SAME_WORK = 0.1
_SAME_WALL_TIME = 0.001
_MUCH_IDLE = 0.1


def findings_of(
    times: Times, metrics: Sequence[Nodes], limit: float | None, calls: ChangedCalls | None
) -> Iterator[Finding]:
    if limit is not None:
        yield _gate(times, limit)
    yield from (_metric_change(each) for each in metrics if each.metric.name != "time")
    if times.are_known:
        moved = _moved(times)
        main = _where_the_time_went(times, metrics[0], moved)
        if calls:
            yield _more_calls(times, metrics[0], calls)
            main = replace(main, action="", tone="note")
        if not (calls and calls.shows_another_input):
            yield from sorted([main, *_idle_workers(times)], key=lambda each: -(each.stake_s or 0))
        yield from _counters(times, moved)
        yield from _wall_time(times)
    yield from _one_sided(metrics[0])


def _where_the_time_went(times: Times, nodes: Nodes, moved: list[Category]) -> Finding:
    startup_s = times.categories.delta[Category.STARTUP]
    extra_s = times.total.delta - startup_s
    sums = f"Summed over all locations, time went {_from_to(times.total)}."
    if abs(startup_s) > _NEGLIGIBLE * times.total.base:
        sums += f" Of that change, {_signed(startup_s)} is start-up, which is left out here."
    if not moved:
        return _same_categories(times, nodes, sums)
    headline = _headline(times.categories, moved, extra_s)
    reason = f"{sums} {_largest_within(moved[0], times, nodes)}".strip()
    grown = [category for category in moved if times.categories.delta[category] > 0]
    if not grown or extra_s <= 0:
        return Finding(headline, reason, evidence="categories")
    stake_s = times.run.delta
    if times.base.workers != times.other.workers:
        # The input may be larger too, so only what is not work counts.
        stake_s = (extra_s - times.categories.delta[Category.WORK]) / times.other.workers
    action, stake_s = _action(times, nodes, grown[0]), float(stake_s) if stake_s > 0 else None
    return Finding(headline, reason, action, stake_s=stake_s, evidence="categories", tone="problem")


def _same_categories(times: Times, nodes: Nodes, sums: str) -> Finding:
    noise = "" if np.isnan(times.total.noise) else " and by more than its noise"
    reason = f"{sums} No category changed by more than {percent(_NEGLIGIBLE)} of that{noise}."
    is_left_out = nodes.exclusive.is_noise | (nodes.category == Category.STARTUP)
    shifts = np.where(is_left_out, 0, np.abs(np.nan_to_num(nodes.exclusive.delta)))
    if nodes.metric.name != "time" or shifts.max() <= _NEGLIGIBLE * times.total.base:
        headline = "Each category took the same time in both runs."
        return Finding(headline, reason, evidence="categories", tone="fine")
    headline = "Each category took the same time, but time moved between call paths."
    return Finding(headline, f"{reason} {_largest(nodes, int(shifts.argmax()))}", evidence="nodes")


def _largest(nodes: Nodes, node: int) -> str:
    delta, name = nodes.exclusive.delta[node], function_name(nodes.tree.names[node])
    return f"The largest change is {_signed(delta, nodes.unit)}, in {name}."


def _moved(times: Times) -> list[Category]:
    """The categories whose change is worth a word, the largest first."""
    change = times.categories
    size = np.where(change.is_noise, 0, np.abs(change.delta))
    size[Category.STARTUP] = 0
    smaller = min(side.sum() - side[Category.STARTUP] for side in (change.base, change.other))
    matters = (size > _NEGLIGIBLE * abs(smaller)) & (size >= _WORTH_NAMING * size.sum())
    slight = size[Category.WORK] <= _SAME_WORK * change.base[Category.WORK]
    if slight and size[Category.WORK] <= size.sum() / 4:
        matters[Category.WORK] = False
    return [Category(at) for at in np.argsort(-size, kind="stable") if matters[at]]


def _headline(categories: Change, moved: list[Category], extra: float) -> str:
    delta, work = categories.delta, categories[Category.WORK]
    grown, shrunk = [c for c in moved if delta[c] > 0], [c for c in moved if delta[c] < 0]

    def amounts(some: list[Category], form: str = "{} by {}") -> str:
        return listed([form.format(CATEGORY_NAMES[c], seconds(abs(delta[c]))) for c in some])

    is_slight = abs(work.delta) <= _SAME_WORK * work.base or work.is_noise
    same_work = is_slight and Category.WORK not in moved
    if same_work and set(moved) <= _MANAGEMENT and not (grown and shrunk):
        verb = "grew" if grown else "shrank"
        return f"The work stayed the same and management {verb}: {amounts(moved)}."
    up = amounts(grown).replace(" by ", " grew by ", 1)
    down = amounts(shrunk).replace(" by ", " shrank by ", 1)
    clauses = "; ".join(filter(None, (up, down) if extra > 0 else (down, up)))
    if same_work:
        return f"The work stayed the same, but {clauses}."
    if extra > 0 and not shrunk:
        return f"The extra {seconds(extra)} went into {amounts(grown, '{} ({})')}."
    if extra < 0 and not grown:
        return f"The saving of {seconds(-extra)} came from {amounts(shrunk, '{} ({})')}."
    return f"{clauses[0].upper()}{clauses[1:]}."


def _largest_within(category: Category, times: Times, nodes: Nodes) -> str:
    """Names the region that moved most, over all the call paths that end in it."""
    delta = np.where(nodes.category == category, np.nan_to_num(nodes.exclusive.delta), 0)
    by_region = np.bincount(nodes.tree.region, delta)
    sign = np.sign(times.categories.delta[category])
    region = int((sign * by_region).argmax())
    if nodes.metric.name != "time" or sign * by_region[region] <= 0:
        return ""
    kind, name = CATEGORY_NAMES[category], function_name(nodes.tree.regions[region].name)
    return f"The largest change in {kind} is {_signed(by_region[region])}, in {name}."


def _action(times: Times, nodes: Nodes, category: Category) -> str:
    if category is Category.WAITING and nodes.tree.in_task.any():
        return (
            "Waiting holds both idling and the scheduling of tasks. `cubetools tasks` says "
            "whether they are too few or too small."
        )
    if category in (Category.WAITING, Category.MPI):
        return _who_is_awaited(times.other.typical, category, times.categories.delta[category])
    if category is Category.WORK and all(each.ipc for each in times.computation):
        return ""
    if category is Category.WORK and times.other.workers > times.base.workers:
        return (
            "If both runs had the same input, the same work got slower: look for shared caches, "
            "memory bandwidth, false sharing, or too few cores."
        )
    return _ACTIONS.get(category, "Start with the call paths that changed most.")


def _who_is_awaited(run: Profile, category: Category, extra_s: float) -> str:
    """Names those with the most work, if that explains most of the extra waiting."""
    if category is Category.WAITING and (block := hiding_block(run)):
        return f"{block.readings} {block.action}"
    if run.locations.are_aggregated:
        return "Score-P merged the threads, so it is unknown who waits for whom."
    locations = run.locations.only(cpus := np.flatnonzero(run.locations.is_cpu))
    is_busy = run.counted & np.isin(run.category, (Category.WORK, Category.IO))
    if category is Category.WAITING:
        is_busy &= run.tree.in_parallel
    load = run.by_location(np.where(is_busy, 0, -1), 1)[0, cpus]
    most = np.zeros(locations.rank.max() + 1)
    np.maximum.at(most, locations.rank, load)
    if category is Category.WAITING:
        behind = most[locations.rank] - load
        explained_s, worst = behind.sum(), locations.rank[behind.argmax()]
        in_team = locations.rank == worst
        who = locations.name(in_team & (load >= load[in_team][overloaded(load[in_team])].min()))
    else:
        ranks = np.unique(locations.rank)
        explained_s = (most.max() - most[ranks]).sum()
        who = name_workers(ranks[overloaded(most[ranks])])
    if explained_s < extra_s / 2:
        return _ACTIONS[category]
    return f"The others wait for {who}, with the most work. `cubetools scaling` says where."


def _counters(times: Times, moved: list[Category]) -> Iterator[Finding]:
    """Which of instructions, IPC and frequency made the work grow, and what file calls moved."""
    base, other = times.computation
    cause, action = Factors.of(base, other).blame(base.useful_s / (other.useful_s or 1))
    said = changes(base, other)
    if cause and Category.WORK in moved:
        grown = ratio(other.useful_s / base.useful_s)
        yield Finding(f"The work takes {grown} as long, because of {cause}.", said, action)
    elif said:
        yield Finding(said)
    if Category.IO in moved:
        before, after = file_traffic(times.base.typical), file_traffic(times.other.typical)
        if before and after:
            yield Finding(f"Before: {before}", f"After: {after}")


def _more_calls(times: Times, nodes: Nodes, calls: ChangedCalls) -> Finding:
    return Finding(
        "The runs did different amounts of work, as with another input or more steps.",
        f"{function_name(nodes.tree.regions[calls.region].name)} is called "
        f"{count(calls.base)} and {count(calls.other)} times in all, and the work "
        f"follows, {_from_to(times.categories[Category.WORK])}.",
        "The change is a gain or a loss only if both runs solve the same problem.",
        evidence="nodes",
    )


def _wall_time(times: Times) -> Iterator[Finding]:
    wall, run, base, other = times.wall, times.run, times.wall.base, times.wall.other
    by = f" by {percent(abs(wall.relative))}," if np.isfinite(wall.relative) else ""
    headline = f"Wall time {'rose' if other > base else 'fell'}{by} {_from_to(wall)}."
    if wall.is_noise or abs(wall.delta) <= _SAME_WALL_TIME * base:
        headline = f"Wall time did not change measurably: {seconds(base)}, then {seconds(other)}."
    reason = "One run on each side cannot tell change from noise."
    if not np.isnan(wall.noise):
        reason = f"Noise between the repeats explains up to {seconds(wall.noise)}."
    if times.base.workers != times.other.workers and base > 0 and other > 0:
        speedup = ratio(run.base / run.other)
        lead = "That" if speedup == ratio(base / other) else "Without start-up, that"
        workers = f"{count(times.base.workers)} to {counted(times.other.workers, 'worker')}"
        reason = f"{lead} is a speedup of {speedup} from {workers}. {reason}"
    yield Finding(headline, reason, evidence="totals")
    base_s, other_s = base - run.base, other - run.other
    if max(base_s / (base or 1), other_s / (other or 1)) >= _WORTH_NAMING:
        headline = f"Start-up and shutdown take {seconds(base_s)}, then {seconds(other_s)}."
        yield Finding(headline, f"Without them, the run goes {_from_to(run)}.", evidence="totals")


def _idle_workers(times: Times) -> Iterator[Finding]:
    """Threads record nothing outside parallel regions, so serial parts show in no category."""
    unrecorded = times.unrecorded[list(_WHILE_IDLE)]
    available, extra = times.run.other * times.other.workers, unrecorded.delta.sum()
    what, action = list(_WHILE_IDLE.values())[unrecorded.delta.argmax()]
    if extra > _MUCH_IDLE * available:
        yield Finding(
            f"Threads stood idle outside parallel regions for {seconds(extra)} more, most of it "
            f"during {what} on thread 0.",
            f"They were idle for {percent(unrecorded.other.sum() / available)} of the time that "
            "they had. Score-P records nothing for them there, so no category holds it.",
            action,
            stake_s=float(extra) / times.other.workers,
            evidence="totals",
            tone="problem",
        )


def _one_sided(nodes: Nodes) -> Iterator[Finding]:
    clauses, largest = [], []
    for word, values in ("added", nodes.exclusive.other), ("removed", nodes.exclusive.base):
        which = ~nodes.in_base if word == "added" else ~nodes.in_other
        held = np.nansum(values[which])
        if nodes.metric.combines_by == "sum" and held > _NEGLIGIBLE * np.nansum(np.abs(values)):
            paths, was = counted(which.sum(), "call path"), "was" if which.sum() == 1 else "were"
            clauses.append(f"{paths} with {nodes.unit.show(held)} {was} {word}")
            name = nodes.tree.names[np.nanargmax(np.where(which, values, -np.inf))]
            largest.append(f"The largest {word} one ends in {function_name(name)}.")
    if clauses:
        yield Finding(f"{listed(clauses)}.", " ".join(largest), evidence="nodes")


def _metric_change(nodes: Nodes) -> Finding:
    headline = f"The metric {nodes.metric.name} went {_from_to(nodes.total, nodes.unit)}."
    has_changed = np.nan_to_num(nodes.exclusive.delta[nodes.ranking[0]])
    reason = _largest(nodes, nodes.ranking[0]) if has_changed else "No call path changed."
    return Finding(headline, reason, evidence="nodes")


def _gate(times: Times, limit: float) -> Finding:
    # Both in full, so that a narrow miss does not read as "5 % is above 5 %".
    change = f"wall time changed by {100 * times.wall.relative:+.2f} %"
    allowed = f"the limit of {100 * limit:g} %"
    if times.fails(limit):
        return Finding(f"Failed: {change}, above {allowed}.", evidence="totals", tone="problem")
    if times.exceeds(limit):
        headline = f"Passed, but in doubt: {change}, above {allowed} and within the noise."
        action = "Add repeats, or measure on a quieter machine."
        return Finding(headline, action=action, evidence="totals")
    return Finding(f"Passed: {change}, within {allowed}.", evidence="totals", tone="fine")


def _from_to(change: Change, unit: Unit = Unit.SECONDS) -> str:
    return f"from {unit.show(change.base)} to {unit.show(change.other)}"


def _signed(value: float, unit: Unit = Unit.SECONDS) -> str:
    return f"{'+' if value > 0 else ''}{unit.show(float(value))}"

"""The comparison in sentences."""

import numpy as np

from cubetools import units
from cubetools.analysis.diff.nodes import Nodes
from cubetools.analysis.diff.times import Times
from cubetools.analysis.runs.call_counts import ChangedCalls
from cubetools.analysis.runs.computation import Factors, changes
from cubetools.profile.counters import file_traffic
from cubetools.profile.hidden_tasks import hiding_block
from cubetools.profile.locations import name_workers, overloaded
from cubetools.profile.metric_unit import unit_of
from cubetools.profile.profile import Profile
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.signatures import function_name
from cubetools.units import Unit, percent, seconds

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


def where_the_time_went(times: Times, nodes: Nodes) -> Finding:
    total, moved = times.total, _moved(times)
    sums = (
        f"Summed over all locations, time went from {seconds(total.base[0])} to "
        f"{seconds(total.other[0])}."
    )
    if abs(startup_s := times.categories.delta[Category.STARTUP]) > _NEGLIGIBLE * total.base[0]:
        sums += f" Of that change, {signed(startup_s)} is start-up, which is left out here."
    if not moved:
        return _same_categories(times, nodes, sums)
    grown = [category for category in moved if times.categories.delta[category] > 0]
    is_worse = bool(grown) and _extra_s(times) > 0
    return Finding(
        _headline(times, moved),
        f"{sums} {_largest_within(moved[0], times, nodes)}".strip(),
        _action(times, nodes, grown[0]) if is_worse else "",
        stake_s=_stake(times) if is_worse else None,
        evidence="categories",
        tone="problem" if is_worse else "note",
    )


def _extra_s(times: Times) -> float:
    return float(times.total.delta[0] - times.categories.delta[Category.STARTUP])


def _same_categories(times: Times, nodes: Nodes, sums: str) -> Finding:
    noise = "" if np.isnan(times.total.noise[0]) else " and by more than its noise"
    reason = f"{sums} No category changed by more than {percent(_NEGLIGIBLE)} of that{noise}."
    change = nodes.exclusive
    is_left_out = change.is_noise | (nodes.category == Category.STARTUP)
    shifts = np.where(is_left_out, 0, np.nan_to_num(change.delta))
    if nodes.metric.name != "time" or np.abs(shifts).max() <= _NEGLIGIBLE * times.total.base[0]:
        headline = "Each category took the same time in both runs."
        return Finding(headline, reason, evidence="categories", tone="fine")
    node = np.abs(shifts).argmax()
    name = function_name(nodes.tree.names[node])
    return Finding(
        "Each category took the same time, but time moved between call paths.",
        f"{reason} The largest change is {signed(shifts[node])}, in {name}.",
        evidence="nodes",
    )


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


def _headline(times: Times, moved: list[Category]) -> str:
    change = times.categories
    grown = [each for each in moved if change.delta[each] > 0]
    shrunk = [each for each in moved if change.delta[each] < 0]

    def amounts(categories: list[Category]) -> str:
        return listed(
            [f"{CATEGORY_NAMES[c]} by {seconds(abs(change.delta[c]))}" for c in categories]
        )

    def clause(categories: list[Category], verb: str) -> str:
        return amounts(categories).replace(" by ", f" {verb} by ", 1)

    work = abs(change.delta[Category.WORK])
    same_work = Category.WORK not in moved and (
        work <= _SAME_WORK * change.base[Category.WORK] or change.is_noise[Category.WORK]
    )
    if same_work and set(moved) <= _MANAGEMENT and not (grown and shrunk):
        verb = "grew" if grown else "shrank"
        return f"The work stayed the same and management {verb}: {amounts(moved)}."
    clauses = [clause(grown, "grew"), clause(shrunk, "shrank")]
    extra = _extra_s(times)
    changes = "; ".join(filter(None, clauses if extra > 0 else clauses[::-1]))
    if same_work:
        return f"The work stayed the same, but {changes}."
    if extra > 0 and not shrunk:
        return f"The extra {seconds(extra)} went into {_shares(times, grown)}."
    if extra < 0 and not grown:
        return f"The saving of {seconds(-extra)} came from {_shares(times, shrunk)}."
    return f"{changes[0].upper()}{changes[1:]}."


def _shares(times: Times, categories: list[Category]) -> str:
    delta = np.abs(times.categories.delta)
    return listed([f"{CATEGORY_NAMES[each]} ({seconds(delta[each])})" for each in categories])


def _largest_within(category: Category, times: Times, nodes: Nodes) -> str:
    """Names the region that moved most, over all the call paths that end in it."""
    if nodes.metric.name != "time":
        return ""
    delta = np.nan_to_num(nodes.exclusive.delta) * (nodes.category == category)
    by_region = np.bincount(nodes.tree.region, delta)
    region = int((by_region * np.sign(times.categories.delta[category])).argmax())
    if by_region[region] * times.categories.delta[category] <= 0:
        return ""
    kind, name = CATEGORY_NAMES[category], function_name(nodes.tree.regions[region].name)
    return f"The largest change in {kind} is {signed(by_region[region])}, in {name}."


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


def _stake(times: Times) -> float | None:
    """With other workers the input may be larger too, so only what is not work counts."""
    if times.base.workers == times.other.workers:
        stake = float(times.run.delta[0])
    else:
        overhead = _extra_s(times) - times.categories.delta[Category.WORK]
        stake = float(overhead) / times.other.workers
    return stake if stake > 0 else None


def counters(times: Times) -> list[Finding]:
    """Which of instructions, IPC and frequency made the work grow."""
    base, other = times.computation
    cause, action = Factors.of(base, other).blame(base.useful_s / (other.useful_s or 1))
    if not (cause and Category.WORK in _moved(times)):
        return [Finding(said)] if (said := changes(base, other)) else []
    grown = units.ratio(other.useful_s / base.useful_s)
    return [
        Finding(
            f"The work takes {grown} as long, because of {cause}.", changes(base, other), action
        )
    ]


def file_calls(times: Times) -> list[Finding]:
    if Category.IO not in _moved(times):
        return []
    base, other = file_traffic(times.base.typical), file_traffic(times.other.typical)
    return [Finding(f"Before: {base}", f"After: {other}")] if base and other else []


def more_calls(times: Times, nodes: Nodes, calls: ChangedCalls) -> Finding:
    work = times.categories[np.array([Category.WORK])]
    return Finding(
        "The runs did different amounts of work, as with another input or more steps.",
        f"{function_name(nodes.tree.regions[calls.region].name)} is called "
        f"{units.count(calls.base)} and {units.count(calls.other)} times in all, and the work "
        f"follows, from {seconds(work.base[0])} to {seconds(work.other[0])}.",
        "The change is a gain or a loss only if both runs solve the same problem.",
        evidence="nodes",
    )


def startup(times: Times) -> list[Finding]:
    wall, run = times.wall, times.run
    base_s, other_s = wall.base[0] - run.base[0], wall.other[0] - run.other[0]
    if max(base_s / (wall.base[0] or 1), other_s / (wall.other[0] or 1)) < _WORTH_NAMING:
        return []
    return [
        Finding(
            f"Start-up and shutdown take {seconds(base_s)}, then {seconds(other_s)}.",
            f"Without them, the run goes from {seconds(run.base[0])} to {seconds(run.other[0])}.",
            evidence="totals",
        )
    ]


def wall_time(times: Times) -> Finding:
    wall = times.wall
    base, other, relative = wall.base[0], wall.other[0], wall.relative[0]
    if wall.is_noise[0] or abs(wall.delta[0]) <= _SAME_WALL_TIME * base:
        headline = f"Wall time did not change measurably: {seconds(base)}, then {seconds(other)}."
    else:
        verb = "rose" if other > base else "fell"
        by = f" by {percent(abs(relative))}," if np.isfinite(relative) else ""
        headline = f"Wall time {verb}{by} from {seconds(base)} to {seconds(other)}."
    reasons = []
    if times.base.workers != times.other.workers and base > 0 and other > 0:
        speedup = units.ratio(times.run.base[0] / times.run.other[0])
        lead = "That" if speedup == units.ratio(base / other) else "Without start-up, that"
        reasons.append(
            f"{lead} is a speedup of {speedup} from "
            f"{units.count(times.base.workers)} to {units.counted(times.other.workers, 'worker')}."
        )
    if np.isnan(wall.noise[0]):
        reasons.append("One run on each side cannot tell change from noise.")
    else:
        reasons.append(f"Noise between the repeats explains up to {seconds(wall.noise[0])}.")
    return Finding(headline, " ".join(reasons), evidence="totals")


def idle_workers(times: Times) -> list[Finding]:
    """Threads record nothing outside parallel regions, so serial parts show in no category."""
    unrecorded = times.unrecorded[np.array(list(_WHILE_IDLE))]
    available, extra = times.run.other[0] * times.other.workers, unrecorded.delta.sum()
    if not extra > _MUCH_IDLE * available:
        return []
    what, action = list(_WHILE_IDLE.values())[unrecorded.delta.argmax()]
    return [
        Finding(
            f"Threads stood idle outside parallel regions for {seconds(extra)} more, most of it "
            f"during {what} on thread 0.",
            f"They were idle for {percent(unrecorded.other.sum() / available)} of the time that "
            "they had. Score-P records nothing for them there, so no category holds it.",
            action,
            stake_s=float(extra) / times.other.workers,
            evidence="totals",
            tone="problem",
        )
    ]


def one_sided(nodes: Nodes) -> list[Finding]:
    if nodes.metric.combines_by != "sum":
        return []
    show = unit_of(nodes.metric).show
    clauses, largest = [], []
    for word, which, values in (
        ("added", ~nodes.in_base, nodes.exclusive.other),
        ("removed", ~nodes.in_other, nodes.exclusive.base),
    ):
        held = np.nansum(values[which])
        if held > _NEGLIGIBLE * np.nansum(np.abs(values)):
            count = int(which.sum())
            was = "was" if count == 1 else "were"
            clauses.append(f"{units.counted(count, 'call path')} with {show(held)} {was} {word}")
            node = np.nanargmax(np.where(which, values, -np.inf))
            largest.append(
                f"The largest {word} one ends in {function_name(nodes.tree.names[node])}."
            )
    return [Finding(f"{listed(clauses)}.", " ".join(largest), evidence="nodes")] if clauses else []


def metric_change(nodes: Nodes) -> Finding:
    unit, change = unit_of(nodes.metric), nodes.exclusive
    base, other = float(nodes.total.base[0]), float(nodes.total.other[0])
    node = nodes.ranking[0]
    largest = f"The largest change is {signed(change.delta[node], unit)}, in "
    return Finding(
        f"The metric {nodes.metric.name} went from {unit.show(base)} to {unit.show(other)}.",
        f"{largest}{function_name(nodes.tree.names[node])}."
        if np.nan_to_num(change.delta[node])
        else "No call path changed.",
        evidence="nodes",
    )


def gate(times: Times, limit: float) -> Finding:
    relative = times.wall.relative[0]
    # Both in full, so that a narrow miss does not read as "5 % is above 5 %".
    change, allowed = f"{100 * relative:+.2f} %", f"{100 * limit:g} %"
    if times.fails(limit):
        headline = f"Failed: wall time changed by {change}, above the limit of {allowed}."
        return Finding(headline, evidence="totals", tone="problem")
    if times.exceeds(limit):
        return Finding(
            f"Passed, but in doubt: wall time changed by {change}, above the limit of {allowed} "
            "and within the noise.",
            action="Add repeats, or measure on a quieter machine.",
            evidence="totals",
        )
    headline = f"Passed: wall time changed by {change}, within the limit of {allowed}."
    return Finding(headline, evidence="totals", tone="fine")


def signed(value: float, unit: Unit = Unit.SECONDS) -> str:
    return f"{'+' if value > 0 else ''}{unit.show(float(value))}"

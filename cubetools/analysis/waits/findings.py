"""The answers of `waits`, in sentences."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from cubetools import units
from cubetools.analysis.runs.places import places_of
from cubetools.analysis.waits.causes import FIXES, Culprit, cells_of, delays_of
from cubetools.analysis.waits.traced import Traced
from cubetools.arrays import Floats
from cubetools.model.trace import RUNNING_STATE
from cubetools.profile.locations import name_workers
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.results.description import Cause, Finding
from cubetools.results.records import listed
from cubetools.signatures import function_name

_MOST_FINDINGS = 4
_NOTABLE = 0.1
"""A share of the run that is worth a finding."""
_SMALL_MESSAGE = 4096
"""Up to this many bytes, a message's latency outweighs its size on common networks."""
_LONG_CALL_S = 1e-3
_TINY_REGION_VISITS = 100
_OF_MESSAGES = ("mpi_latesender", "mpi_latereceiver", "mpi_wait_probe", "mpi_wait_polling")
_WITHOUT_PARTNERS = re.compile(r"p?mpi_(win_|neighbor_)", re.IGNORECASE)
_ACTIONS: dict[Cause | None, str] = {
    "rank_imbalance": "Share its work out evenly over the ranks.",
    "loop_imbalance": "Give the loop schedule(dynamic) and more iterations than threads.",
    "serial": "Run it in a parallel loop.",
    "lock_contention": "Move work out of the locked section, or use a reduction.",
    "io": "Write less often, or let every rank write its own part.",
    "measurement_overhead": "Raise SCOREP_TOTAL_MEMORY, or measure again with a filter.",
}


def findings_of(
    profile: Profile,
    causes: Sequence[Culprit],
    traced: Traced | None,
    waits: dict[str, Floats],
    time_s: float,
) -> list[Finding]:
    """`waits` has each kind's seconds by node."""
    waited = sum(waits.values(), np.zeros(len(profile.tree)))
    transfer = list(_on_transfer(profile, traced, waited)) if traced else []
    chained = [each for each in causes if each.cause == "serialisation"]
    tiny = list(_on_tiny_regions(profile, time_s))
    # What lies between tiny regions is no serial part of its own.
    least_serial_s = sum(each.stake_s or 0 for each in tiny)
    found = []
    for each in causes:
        if each.cause == "serial" and each.cost_s / profile.locations.workers < least_serial_s:
            continue
        if chained and each is chained[0]:
            found.append(_on_chain(profile, chained, waits))
        elif each.cause != "serialisation" and not (transfer and each.cause == "transfer"):
            found.append(_on_cause(profile, each))
    found = found[:_MOST_FINDINGS]
    for other in (*transfer, *tiny):
        is_first = not found or (other.stake_s or 0) > (found[0].stake_s or 0)
        found.insert(0 if is_first else len(found), other)
    found += _on_tasks(profile, waited, time_s)
    found += _on_startup(profile, time_s)
    return found or [_on_no_cause(profile, waited, time_s)]


def blamed_name(profile: Profile, culprit: Culprit) -> str:
    locations, is_blamed = profile.locations, np.zeros(len(profile.locations), bool)
    if culprit.forecast.fix in ("ranks", "outliers"):
        return name_workers(culprit.blamed(locations.rank))
    is_blamed[culprit.blamed(np.arange(len(locations)))] = True
    return locations.name(is_blamed)


def _name(profile: Profile, node: int) -> str:
    tree = profile.tree
    is_root, region = tree.parent[node] < 0 and not tree.in_task[node], tree.region_of(node)
    if is_root or region == RUNNING_STATE:
        return "Work outside the recorded functions"
    return f"`{function_name(tree.names[node])}`"


def _call(profile: Profile, node: int) -> str:
    """With its caller."""
    return " > ".join(map(function_name, profile.tree.names[profile.tree.path(node)[-2:]]))


def _callers(profile: Profile, culprit: Culprit) -> str:
    tree = profile.tree
    above = [function_name(name) for name in tree.names[tree.path(culprit.nodes[0])[1:-1]]]
    if not above:
        return ""
    more = len(culprit.nodes) - 1
    others = f", and from {units.counted(more, 'other place')}" if more else ""
    return f"It is called from {' > '.join(above[-3:])}{others}. "


def _victims(profile: Profile, culprit: Culprit) -> str:
    locations, relieved = profile.locations, culprit.forecast.relieved
    if relieved is None or not relieved.any():
        return "others"
    return units.counted(relieved.sum(), "thread" if locations.threads_per_rank > 1 else "rank")


def _on_cause(profile: Profile, culprit: Culprit) -> Finding:
    forecast, node = culprit.forecast, culprit.nodes[0]
    where = f" on {blamed_name(profile, culprit)}"
    reason = _callers(profile, culprit)
    if not forecast.is_steady:
        reason += "Most of it arises in one short stretch, perhaps from an interruption. "
    elif culprit.moves:
        noun = "rank" if forecast.fix == "ranks" else "thread"
        where = f", slow on a different {noun} each time,"
        reason += "Over the run its loads even out, so a profile hides it. "
    elif culprit.cause == "lock_contention":
        where = ""
    cost = units.seconds(culprit.cost_s)
    headline = f"{_name(profile, node)}{where} makes {_victims(profile, culprit)} wait {cost}"
    action = _ACTIONS.get(culprit.cause, "")
    if forecast.gain_s is None:
        stake_s = culprit.cost_s / profile.locations.workers
        if culprit.cause is None and not forecast.excess_s > stake_s / 2:
            reason += "Its totals are even, so the slow one changes, or they take turns. "
        reason += "To forecast what a fix would win, give the trace."
    else:
        stake_s = forecast.gain_s
        headline += f"; fixing it would win {units.seconds(stake_s)}"
        reason += f"The forecast is a replay in which {FIXES[forecast.fix]}."
        if culprit.shared_gain_s is not None:
            reason += f" Sharing that work out would win {units.seconds(culprit.shared_gain_s)}."
            action = "Remove what it does beyond the others, or share that out."
        if stake_s < forecast.excess_s / 2:
            reason += " Other delays would take its place, so fix them together."
    if not action and profile.tree.in_task[node]:
        action = "`cubetools tasks` tells whether the tasks are too few."
    elif not action and forecast.fix == "threads" and forecast.gain_s:
        action = "Share its work out evenly over the threads."
    if culprit.moves and culprit.cause == "rank_imbalance":
        action = "Share its work out anew in each iteration, or let the ranks meet less often."
    return Finding(
        f"{headline}.",
        reason,
        action,
        stake_s=stake_s,
        evidence="causes",
        tone="problem",
        cause=culprit.cause,
        places=places_of(profile.tree, node),
        ranks=tuple(culprit.blamed(profile.locations.rank)),
    )


def _on_chain(profile: Profile, chained: Sequence[Culprit], waits: dict[str, Floats]) -> Finding:
    cost_s = sum(each.cost_s for each in chained)
    # A chain of messages often ends in a collective, which then has the longest wait.
    metric = max(waits, key=lambda name: waits[name].max() * (10 if name in _OF_MESSAGES else 1))
    node = int(waits[metric].argmax())
    names = listed([_name(profile, each.nodes[0]) for each in chained], 3)
    stake_s = cost_s / profile.locations.workers
    return Finding(
        f"Ranks take turns in {names}, which makes them wait {units.seconds(cost_s)}.",
        f"Those loads are even, so sharing them out wins little. The chain runs through "
        f"{_call(profile, node)} ({metric}), and costs each rank {units.seconds(stake_s)}.",
        "Send before computing what the message does not need, or pass on smaller pieces.",
        stake_s=stake_s,
        evidence="causes",
        tone="problem",
        cause="serialisation",
        places=places_of(profile.tree, chained[0].nodes[0], node),
    )


def _on_transfer(profile: Profile, traced: Traced, waited: Floats) -> Iterator[Finding]:
    lost = 1 - (1 if traced.transfer_efficiency is None else traced.transfer_efficiency)
    if lost < _NOTABLE:
        return
    tree, stake_s = profile.tree, lost * traced.run_time_s
    moving = np.where(profile.category == Category.MPI, profile.times.exclusive - waited, 0)
    node = int(moving.argmax())
    sent = cells_of(profile, ["bytes_sent"]).by_node(len(tree))[node]
    # EZTrace records no message in MPI_Sendrecv.
    is_unrecorded = not sent and "sendrecv" in tree.names[node].lower()
    if is_unrecorded or _WITHOUT_PARTNERS.match(tree.names[node]):
        yield Finding(
            f"{_name(profile, node)} takes {units.seconds(moving[node])} over all ranks.",
            "The trace does not record whom it waits for, so that may be waiting or transfer.",
            "An MPI_Barrier before it would show the waiting.",
            evidence="pop",
        )
        return
    calls, (count, size) = profile.totals("visits")[node], traced.sizes.sum(axis=0)
    each_s = moving[node] / max(calls, 1)
    reason = (
        f"Most is in {_call(profile, node)}: {units.counted(calls, 'call')}, "
        f"each {units.seconds(each_s)} beyond any wait for a late partner."
    )
    is_large = each_s > _LONG_CALL_S and sent > _SMALL_MESSAGE * calls
    action = "Send less data" if is_large else "Make fewer such calls"
    if count and tree.region_of(node).role in ("point2point", "function"):
        reason += f" A message has {units.size(size / count)} on average."
        is_small = size / count <= _SMALL_MESSAGE
        action = "Combine messages into fewer" if is_small else "Send less data"
    yield Finding(
        f"Moving data takes {units.percent(lost)} of the run; an ideal network would win "
        f"{units.seconds(stake_s)}.",
        f"{reason} Ranks that share a core look the same.",
        f"{action}, or overlap them with work.",
        stake_s=stake_s,
        evidence="pop",
        tone="problem",
        cause="transfer",
        places=places_of(tree, node),
    )


def _on_tiny_regions(profile: Profile, time_s: float) -> Iterator[Finding]:
    cells, ranks = cells_of(profile, ["omp_management"]), profile.locations.ranks
    on_main = cells.seconds * (profile.locations.thread[cells.location] == 0)
    if not on_main.any() or not profile.has("visits"):
        return
    lost_s = np.bincount(cells.node, on_main, len(profile.tree)) / ranks
    visits = profile.totals("visits") / profile.locations.workers
    lost_s[lost_s <= _NOTABLE * profile.times.inclusive / profile.locations.workers] = 0
    stake_s, count, node = float(lost_s.sum()), visits[lost_s > 0].sum(), int(lost_s.argmax())
    if stake_s < _NOTABLE * time_s or count < _TINY_REGION_VISITS:
        return
    yield Finding(
        f"Forking and joining {units.counted(count, 'short parallel region')} "
        f"takes {units.seconds(stake_s)}, {units.percent(stake_s / time_s)} of the run.",
        f"The costliest is {_name(profile, node)}.",
        "Put one parallel region around the loop that enters them.",
        stake_s=stake_s,
        evidence="totals",
        tone="problem",
        cause="tiny_regions",
        places=places_of(profile.tree, node),
    )


def _on_tasks(profile: Profile, waited: Floats, time_s: float) -> Iterator[Finding]:
    is_waiting = (profile.category == Category.WAITING) & profile.counted
    idle_s = float((profile.times.exclusive - waited)[is_waiting].sum())
    if profile.tree.in_task.any() and idle_s > _NOTABLE * time_s * profile.locations.workers:
        yield Finding(
            f"Threads spend {units.seconds(idle_s)} between tasks, in barriers and taskwaits.",
            "That is no wait for a late thread, so it has no cause here.",
            "`cubetools tasks` tells why no task was ready.",
        )


def _on_startup(profile: Profile, time_s: float) -> Iterator[Finding]:
    delays, locations = delays_of(profile), profile.locations
    is_startup = profile.category[delays.node] == Category.STARTUP
    cost_s = delays.seconds[is_startup].sum()
    # The cost includes threads that only idle through start-up.
    if locations.threads_per_rank == 1 and cost_s > _NOTABLE * time_s * locations.ranks:
        yield Finding(
            f"Ranks wait {units.seconds(cost_s)} for others that are still starting up.",
            "That lowers the efficiencies here, and would not grow with a longer run.",
            "To leave it out, give --phase or --from.",
        )


def _on_no_cause(profile: Profile, waited: Floats, time_s: float) -> Finding:
    all_s = time_s * profile.locations.workers or 1
    is_blocked = np.isin(profile.category, (Category.MPI, Category.WAITING, Category.LOCKS))
    is_blocked |= profile.tree.where(lambda e: e.paradigm == "mpi" and e.category == Category.IO)
    blocked = profile.times.exclusive[is_blocked & profile.counted].sum()
    share, rest = waited.sum() / all_s, (blocked - waited.sum()) / all_s
    reason = (
        f"Waiting for a late partner takes {units.percent(share)} of the workers' time, "
        "and no function is a steady cause of much of it."
    )
    if rest >= _NOTABLE:
        reason += (
            f" Another {units.percent(rest)} is in MPI, barriers and locks, for which the trace "
            "shows no late side."
        )
    if max(share, rest) >= _NOTABLE:
        return Finding("The waiting has no single cause.", reason, evidence="waits")
    return Finding("No function makes others wait for long.", reason, evidence="waits", tone="fine")

"""What was chosen of the tree, on each rank."""

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Mask, combine_into
from cubetools.profile.locations import name_workers, overloaded
from cubetools.results.description import Column, Finding, Table
from cubetools.units import Unit

_SCREEN_RANKS = 32


def ranks_table(view: View, others: list[View]) -> Table:
    profile = view.profile
    ranks, first = np.unique(profile.locations.rank, return_index=True)
    hosts = np.array(profile.system.hosts, object)[first] if profile.system else [None] * len(ranks)
    inclusive, is_part = _by_rank(view, True), not view.inside.all()
    columns = [
        Column("rank", "Rank", Unit.INDEX, ranks),
        Column("host", "Host" if any(hosts) else "", Unit.TEXT, hosts),
        *view.columns(
            inclusive=("Inclusive" if is_part else view.metric.name, inclusive),
            exclusive=("Exclusive" * is_part, _by_rank(view, False)),
        ),
    ]
    if profile.has("visits") and view.metric.name != "visits":
        visits = _by_rank(view.of(profile.metric("visits")), False)
        columns.append(Column("visits", "Visits" * is_part, Unit.COUNT, visits, optional=True))
    for other in others:
        columns += other.beside(_by_rank(other, True), _by_rank(other, False), False)
    largest = np.argsort(-np.nan_to_num(inclusive), kind="stable")[:_SCREEN_RANKS]
    return Table("ranks", f"{view.metric.name} by rank", columns, shown=np.sort(largest))


def _by_rank(view: View, inclusive: bool) -> Floats:
    """Exclusive are the calls of the chosen region itself, recursive ones too."""
    tree = view.tree
    ranks, process = np.unique(view.profile.locations.rank, return_inverse=True)
    is_own = np.isin(tree.region, tree.region[view.is_top])

    def summed(operand: View, with_callees: bool) -> Floats:
        metric, nodes = operand.metric, view.counted_of(operand)
        chosen: Mask = nodes if with_callees and not metric.per_visit else nodes & is_own
        by_location = view.profile.by_location(np.where(chosen, 0, -1), 1, metric.name)
        combined = np.full((len(ranks), 1), metric.neutral)
        combine_into(combined, process, by_location.T, metric.combine_locations)
        return combined[:, 0]

    return view.derive(summed, np.full(len(ranks), view.is_top.argmax()), inclusive)


def highest_ranks(view: View, table: Table) -> list[Finding]:
    rows = {each.key: np.asarray(each.values) for each in table.columns}
    values = rows.get("inclusive_ticks", rows["inclusive"])
    if not np.nanmax(values, initial=-np.inf) > np.nanmin(values, initial=np.inf):
        return []
    is_known = ~np.isnan(values)
    ranks, hosts, values = rows["rank"][is_known], rows["host"][is_known], values[is_known]
    most = overloaded(values)
    shared = set(hosts[most].tolist())
    where = f", on {shared.pop()}" if len(shared) == 1 and len(set(hosts.tolist())) > 1 else ""
    return [
        Finding(
            f"{view.metric.name} goes from {view.show(values.min())} to {view.show(values.max())}, "
            f"and is highest on {name_workers(ranks[most])}{where}.",
            evidence="ranks",
        )
    ]

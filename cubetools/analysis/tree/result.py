"""The result of `tree`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cubetools import units
from cubetools.analysis.tree import findings, folding, tables
from cubetools.arrays import Floats
from cubetools.profile.metric import IDLE_THREADS
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.results.description import Builder, Description, Table
from cubetools.results.result import Frame, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TreeResult(Result):
    profile: Profile
    """The whole run, whatever was chosen of it."""
    display: tables.Display
    regions = Frame()

    @property
    def nodes(self) -> "pd.DataFrame":
        """One row for each call path, depth first."""
        return self._measured_nodes().frame()

    @property
    def by_rank(self) -> "pd.DataFrame":
        return self.display.ranks_table.frame()

    def table(self, key: str) -> Table:
        # It takes another pass over the values, so only those who ask get it.
        return self.display.ranks_table if key == "ranks" else super().table(key)

    @property
    def hot_path(self) -> list[str]:
        view = self.display.views[0]
        return list(view.tree.names[folding.hot_path(view.ranking)])

    @property
    def total_time_s(self) -> float | None:
        total_s = self.profile.total_time_s
        return total_s and total_s + float(_idle(self.profile)[self.profile.tree.main_roots].sum())

    @property
    def total_visits(self) -> int | None:
        return self.profile.total_visits

    def data(self) -> dict[str, Any]:
        profile, views, view = self.profile, self.display.views, self.display.views[0]
        totals = {each.metric.name: None if each.in_ticks else each.total for each in views}
        categories = None
        if view.is_time and not view.in_ticks:
            categories = {each.key: view.category_totals[each] for each in Category}
            categories[Category.IDLE.key] += self._idle_s
            totals["time"] = view.total + self._idle_s
        return {
            "cnodes": profile.cnodes,
            "locations": len(profile.locations),
            "ranks": profile.locations.ranks,
            "threads": profile.locations.threads_per_rank,
            "total_time_s": self.total_time_s,
            "wall_time_s": profile.wall_time_s,
            "total_visits": self.total_visits,
            "metric": view.metric.name,
            "unit": view.metric.unit,
            "total": totals[view.metric.name],
            "categories": categories,
            "chosen_locations": len(view.profile.locations),
            "hot_path": view.tree.ids[folding.hot_path(view.ranking)].tolist(),
            "nodes": self._measured_nodes(),
            "regions": self.table("regions"),
            "metrics": self.table("metrics"),
            "totals": totals,
            "by_rank": self.table("ranks") if self.display.by_rank else [],
        }

    def explorers(self) -> list[Builder]:
        from cubetools.analysis.tree.explorer import profile_explorer

        return [lambda room: profile_explorer(self.display.views[0], room)]

    def describe(self) -> Description:
        display, view = self.display, self.display.views[0]
        found = [findings.where_it_went(view)]
        shown = [display.nodes_table(self._idle_s), display.regions_table()]
        if display.spread and not view.is_ratio:
            found += findings.most_uneven(view)
        if display.by_rank:
            found += findings.highest_ranks(view, display.ranks_table)
            shown.append(display.ranks_table)
        return Description(
            title="Call tree",
            subject=_subject(self.profile, len(view.profile.locations)),
            findings=[*found, *findings.file_calls(view), *findings.unread_metrics(view)],
            tables=[*shown, tables.metrics_table(self.profile)],
            figures=[tables.regions_figure(view)] if view.adds_up and view.total else [],
            main_table="ranks" if display.by_rank else "regions" if display.flat else "nodes",
        )

    @cached_property
    def _idle_s(self) -> float:
        view = self.display.views[0]
        return float(_idle(view.profile)[view.is_top].sum()) if view.is_time else 0.0

    def _measured_nodes(self) -> Table:
        """With the values that Cube shows, which in a Scalasca summary hold idle threads."""
        table, view = self.table("nodes"), self.display.views[0]
        kept = {each.key: each for each in table.columns if each.key not in ("label", "folded")}
        if self._idle_s:
            idle = _idle(view.profile)
            own = idle - view.tree.children_sum(idle)
            kept["idle"] = replace(kept["exclusive"], key="idle", values=own[view.inside])
            for key, extra in ("inclusive", idle), ("exclusive", own):
                kept[key] = replace(kept[key], values=kept[key].values + extra[view.inside])
        return replace(table, columns=list(kept.values()))


def _subject(profile: Profile, chosen: int) -> str:
    facts = [units.counted(len(profile.tree), "call path")]
    if profile.wall_time_s is not None and not profile.times.is_difference:
        facts.insert(0, f"{units.seconds(profile.wall_time_s)} wall time")
    if chosen < len(profile.locations):
        facts.append(f"showing {chosen:,} of {len(profile.locations):,} locations")
    return f"{profile.subject}: {', '.join(facts)}"


def _idle(profile: Profile) -> Floats:
    """The inclusive time that Scalasca booked for idle threads. In task trees it is a mistake."""
    if not profile.has_idle_threads:
        return np.zeros(len(profile.tree))
    return np.where(profile.tree.in_task, 0, profile.totals(IDLE_THREADS, inclusive=True))

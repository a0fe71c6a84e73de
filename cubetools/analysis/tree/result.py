"""The result of `tree`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cubetools import units
from cubetools.analysis.tree import findings, folding, tables
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.metric import IDLE_THREADS
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.results.description import Description, Table
from cubetools.results.explorer import Builder
from cubetools.results.result import Frame, Result

if TYPE_CHECKING:
    import pandas as pd


class Display(NamedTuple):
    """What people see. Programs get everything."""

    exclusive: bool | None
    """Which value ranks the rows. By default, inclusive in a tree and exclusive when flat."""
    flat: bool
    hot_path: bool
    spread: bool
    by_rank: bool
    iterations: bool
    threshold: float | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TreeResult(Result):
    profile: Profile
    """The whole run, whatever was chosen of it."""
    views: list[View]
    """One for each metric."""
    display: Display
    regions = Frame()

    @property
    def view(self) -> View:
        return self.views[0]

    @property
    def nodes(self) -> "pd.DataFrame":
        """One row for each call path, depth first."""
        return self._measured_nodes().frame()

    @property
    def by_rank(self) -> "pd.DataFrame":
        return self._ranks.frame()

    def table(self, key: str) -> Table:
        # It takes another pass over the values, so only those who ask get it.
        return self._ranks if key == "ranks" else super().table(key)

    @property
    def hot_path(self) -> list[str]:
        return list(self.view.tree.names[self._hot_path])

    @property
    def total_time_s(self) -> float | None:
        total_s = self.profile.total_time_s
        return total_s and total_s + float(_idle(self.profile)[self.profile.tree.main_roots].sum())

    @property
    def total_visits(self) -> int | None:
        return self.profile.total_visits

    def data(self) -> dict[str, Any]:
        profile, view = self.profile, self.view
        totals = {each.metric.name: None if each.in_ticks else each.total for each in self.views}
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
            "hot_path": view.tree.ids[self._hot_path].tolist(),
            "nodes": self._measured_nodes(),
            "regions": self.table("regions"),
            "metrics": self.table("metrics"),
            "totals": totals,
            "by_rank": self._ranks if self.display.by_rank else [],
        }

    def explorers(self) -> list[Builder]:
        from cubetools.analysis.tree.explorer import profile_explorer

        return [lambda room: profile_explorer(self.view, room)]

    def describe(self) -> Description:
        view, display = self.view, self.display
        inclusive, spread = display.exclusive is False, display.spread and display.flat
        regions = tables.regions_table(self.views, display.threshold, inclusive, spread)
        return Description(
            title="Call tree",
            subject=self._subject(),
            findings=[
                findings.where_it_went(view),
                *(findings.most_uneven(view) if display.spread and not view.is_ratio else ()),
                *(findings.highest_ranks(view, self._ranks) if display.by_rank else ()),
                *findings.file_calls(view),
                *findings.unread_metrics(view),
            ],
            tables=[
                replace(self._nodes_table(), detail=display.flat or display.by_rank),
                replace(regions, detail=not display.flat),
                *([self._ranks] if display.by_rank else ()),
                tables.metrics_table(self.profile),
            ],
            figures=[tables.regions_figure(view)] if view.adds_up and view.total else [],
            main_table="ranks" if display.by_rank else "regions" if display.flat else "nodes",
        )

    @cached_property
    def _hot_path(self) -> Ints:
        return folding.hot_path(self.view.ranking)

    @cached_property
    def _ranks(self) -> Table:
        return tables.ranks_table(self.views)

    @cached_property
    def _idle_s(self) -> float:
        return float(_idle(self.view.profile)[self.view.is_top].sum()) if self.view.is_time else 0.0

    def _measured_nodes(self) -> Table:
        """With the values that Cube shows, which in a Scalasca summary hold idle threads."""
        table, view = self.table("nodes"), self.view
        kept = {each.key: each for each in table.columns if each.key not in ("label", "folded")}
        if self._idle_s:
            idle = _idle(view.profile)
            own = idle - view.tree.children_sum(idle)
            kept["idle"] = replace(kept["exclusive"], key="idle", values=own[view.inside])
            for key, extra in ("inclusive", idle), ("exclusive", own):
                kept[key] = replace(kept[key], values=kept[key].values + extra[view.inside])
        return replace(table, columns=list(kept.values()))

    def _nodes_table(self) -> Table:
        view, display, inclusive = self.view, self.display, not self.display.exclusive
        if display.hot_path:
            shown = self._hot_path
        elif display.iterations and display.threshold is None:
            shown = folding.down_to_iterations(view)
        else:
            shown = folding.heavy_nodes(view.ranking, inclusive, display.threshold)
        table = tables.nodes_table(
            self.views, shown, inclusive, display.spread and not display.flat
        )
        notes = [f"Times are in {view.metric.unit}."] if view.in_ticks else []
        if view.tree.is_stub[shown].any():
            notes.append("A [stub] is where tasks ran; their own tree below has the detail.")
        if view.ranking is not view:
            notes.append("Rows are ordered and folded by time.")
        if self._idle_s:
            notes.append(f"{units.seconds(self._idle_s)} of idle threads are left out.")
        how = "are off the hot path" if display.hot_path else "folded; --threshold 0 shows all"
        hidden = f"{len(table) - len(shown):,} of {units.counted(len(table), 'call path')} {how}."
        return replace(table, note=" ".join(notes), folding_note=hidden)

    def _subject(self) -> str:
        profile, chosen = self.profile, len(self.view.profile.locations)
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

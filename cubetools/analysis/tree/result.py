"""The result of `tree`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cubetools import units
from cubetools.analysis.description import Description, Table
from cubetools.analysis.result import Result
from cubetools.analysis.tree import findings, folding, tables
from cubetools.analysis.tree.flat import flatten
from cubetools.analysis.tree.spread import Spread
from cubetools.analysis.tree.view import View
from cubetools.model.arrays import Ints
from cubetools.model.calltree import Kind
from cubetools.model.profile import Profile

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Display:
    """What people see. Programs get everything."""

    exclusive: bool | None = None
    """Which value ranks the rows. By default, inclusive in a tree and exclusive when flat."""
    flat: bool = False
    hot_path: bool = False
    iterations: bool = False
    threshold: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TreeResult(Result):
    profile: Profile
    """The whole run, whatever was chosen of it."""
    view: View
    display: Display
    spread: Spread | None = None

    @property
    def nodes(self) -> pd.DataFrame:
        """One row for each call path, depth first."""
        return self._measured_nodes().frame()

    @property
    def regions(self) -> pd.DataFrame:
        """The flat profile, largest first."""
        return self.table("regions").frame()

    @property
    def hot_path(self) -> list[str]:
        return list(self.view.tree.names[self._hot_path])

    @property
    def total_time_s(self) -> float | None:
        return self.profile.total_time_s

    @property
    def total_visits(self) -> int | None:
        return self.profile.total_visits

    def data(self) -> dict[str, Any]:
        profile, view = self.profile, self.view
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
            "total": None if view.in_ticks else view.total,
            "chosen_locations": len(view.profile.locations),
            "hot_path": view.tree.ids[self._hot_path].tolist(),
            "nodes": self._measured_nodes(),
            "regions": self.table("regions"),
            "metrics": self.table("metrics"),
        }

    def describe(self) -> Description:
        view, display = self.view, self.display
        by_inclusive = display.exclusive is False
        flat = flatten(view, by_inclusive)
        regions = tables.regions_table(view, flat, by_inclusive, display.threshold)
        return Description(
            title="Call tree",
            subject=self._subject(),
            findings=[
                findings.where_it_went(view, flat),
                *(findings.most_uneven(view, self.spread) if self.spread else ()),
                *findings.unread_metrics(view),
            ],
            tables=[
                replace(self._nodes_table(), detail=display.flat),
                replace(regions, detail=not display.flat),
                tables.metrics_table(self.profile),
            ],
            figures=[tables.regions_figure(view, flat)] if view.adds_up and view.total else [],
            main_table="regions" if display.flat else "nodes",
        )

    @cached_property
    def _hot_path(self) -> Ints:
        return folding.hot_path(self.view)

    def _measured_nodes(self) -> Table:
        table = self.table("nodes")
        kept = [column for column in table.columns if column.key not in tables.FOR_PEOPLE]
        return replace(table, columns=kept)

    def _nodes_table(self) -> Table:
        view, display, exclusive = self.view, self.display, bool(self.display.exclusive)
        weight = folding.weights(view, exclusive)
        if display.hot_path:
            shown = self._hot_path
        elif display.iterations and display.threshold is None:
            shown = folding.down_to_iterations(view)
        else:
            shown = folding.heavy_nodes(view, weight, display.threshold)
        table = tables.nodes_table(view, shown, weight, exclusive, self.spread)
        notes = [f"Times are in {view.metric.unit}."] if view.in_ticks else []
        if (view.tree.kind[shown] == Kind.STUB).any():
            notes.append("A [stub] is where tasks ran; their own tree below has the detail.")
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

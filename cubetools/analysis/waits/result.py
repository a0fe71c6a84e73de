"""The result of `waits`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cubetools import units
from cubetools.analysis.waits.causes import Cells, Culprit, cells_of
from cubetools.analysis.waits.findings import blamed_name, findings_of
from cubetools.analysis.waits.traced import Traced, message_figures
from cubetools.arrays import Floats, Ints
from cubetools.profile.paths import Paths
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.profile.wait_metrics import ALL_WAITS, TITLES
from cubetools.results.description import Axis, Builder, Column, Description, Figure, Series, Table
from cubetools.results.records import Field, columns_of
from cubetools.results.result import Result
from cubetools.units import Unit

_SHOWN_WAITS = 6
_LEAST_SHOWN = 0.01
"""Of the longest wait."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WaitsResult(Result):
    profile: Profile
    """It has the wait metrics, so `tree`, `diff` and `export` take it."""
    causes: tuple[Culprit, ...]
    traced: Traced | None = None

    @cached_property
    def _cells(self) -> dict[str, Cells]:
        # Scalasca leaves out the metrics of a paradigm that the program does not use.
        return {name: cells_of(self.profile, [name]) for name in TITLES if self.profile.has(name)}

    @cached_property
    def _waits(self) -> dict[str, Floats]:
        """Seconds by node."""
        nodes = len(self.profile.tree)
        return {name: self._cells[name].by_node(nodes) for name in self._cells if name in ALL_WAITS}

    @property
    def totals(self) -> dict[str, float]:
        """Seconds by metric, over all locations."""
        return {name: float(cells.seconds.sum()) for name, cells in self._cells.items()}

    @cached_property
    def pop(self) -> dict[str, float | None]:
        """The efficiencies. Serialisation and transfer multiply to communication."""
        profile, traced = self.profile, self.traced
        if traced:
            useful_s, time_s = traced.useful_s, traced.run_time_s
        else:
            useful_s = profile.category_by_location()[Category.WORK][profile.locations.is_cpu]
            time_s = profile.run_time_s or 0
        most_s, mean_s = float(useful_s.max(initial=0)), useful_s.sum() / max(len(useful_s), 1)
        ideal_s = time_s * ((traced and traced.transfer_efficiency) or 0)
        ratios = {
            "parallel_efficiency": (mean_s, time_s),
            "load_balance": (mean_s, most_s),
            "communication_efficiency": (most_s, time_s),
            "serialisation_efficiency": (most_s, ideal_s),
            "transfer_efficiency": (ideal_s, time_s if ideal_s else 0),
        }
        pop = {name: min(a / b, 1.0) if b else None for name, (a, b) in ratios.items()}
        return pop | {"run_time_s": time_s, "ideal_network_time_s": ideal_s or None}

    def data(self) -> dict[str, Any]:
        traced, messages = self.traced, None
        if traced:
            count, size = traced.sizes.sum(axis=0).tolist()
            messages = {"count": count, "bytes": size}
            messages |= {key: self.table(key).records() for key in ("partners", "sizes")}
            messages["paths"] = self._byte_table(self._listed_paths).records()
        return {
            "totals": self.totals,
            "causes": [each.data(self.profile) for each in self.causes],
            "pop": self.pop,
            "messages": messages,
            "unsound": traced and traced.unsound,
            "clock_correction_s": traced and traced.clock_gap_s,
            "places": self._place_table(self._listed_paths),
        }

    def explorers(self) -> list[Builder]:
        from cubetools.analysis.tree.explorer import profile_explorer
        from cubetools.analysis.tree.view import View

        profile = self.profile
        metric = profile.metric(max(self._waits, key=self.totals.__getitem__, default="time"))
        view = View(profile, metric, np.ones(len(profile.tree), bool), profile.category)
        return [lambda room: profile_explorer(view, room)]

    def describe(self) -> Description:
        profile, traced = self.profile, self.traced
        places = self._place_table(self._path_column)
        tables = [self._cause_table(), self._wait_table(), self._total_table(), places]
        figures = self._wait_figure()
        if traced:
            partners, sizes = traced.partner_table(), traced.size_table()
            tables += [self._pop_table(), partners, sizes, self._byte_table(self._path_column)]
            figures += message_figures(partners, sizes, int(profile.locations.rank.max()) + 1)
        time_s = self.pop["run_time_s"] or 0
        return Description(
            title="Waits",
            subject=f"{profile.subject}, {units.seconds(time_s)} without start-up",
            findings=findings_of(profile, self.causes, traced, self._waits, time_s),
            tables=tables,
            figures=figures,
        )

    def _path_column(self, nodes: Ints, title: str = "Call path") -> Column:
        return Column("path", title, Unit.TEXT, Paths(self.profile.tree, nodes))

    def _listed_paths(self, nodes: Ints) -> Column:
        """JSON has each path as a list of names."""
        tree, (distinct, which) = self.profile.tree, np.unique(nodes, return_inverse=True)
        paths = np.fromiter((tree.names[tree.path(node)].tolist() for node in distinct), object)
        return Column("path", "", Unit.TEXT, paths[which])

    def _call_columns(self, listed: list[int], title: str) -> list[Column]:
        tree, nodes = self.profile.tree, np.array(listed, int)
        return [
            Column("name", title, Unit.TEXT, tree.names[nodes]),
            Column("caller", "Caller", Unit.TEXT, np.append(tree.names, "")[tree.parent[nodes]]),
            self._path_column(nodes, ""),
        ]

    def _cause_table(self) -> Table:
        profile, causes = self.profile, self.causes
        columns = self._call_columns([each.nodes[0] for each in causes], "Cause")
        columns += columns_of(
            [each.data(profile) | {"where": blamed_name(profile, each)} for each in causes],
            Field("where", "On", Unit.TEXT),
            Field("cost_s", "Waiting caused", Unit.SECONDS),
            Field("gain_s", "Gain", Unit.SECONDS),
            Field("cause", "Kind", Unit.TEXT, optional=True),
        )
        return Table("causes", "Causes", columns, detail=not causes)

    def _wait_table(self) -> Table:
        rows = sorted(
            (-by_node[node], name, node)
            for name, by_node in self._waits.items()
            for node in np.flatnonzero(by_node).tolist()
        )
        seconds = np.array([-row[0] for row in rows])
        columns = [
            *self._call_columns([row[2] for row in rows], "Waiting in"),
            Column("metric", "Metric", Unit.TEXT, [row[1] for row in rows]),
            Column("seconds", "Time", Unit.SECONDS, seconds),
        ]
        shown = np.flatnonzero(seconds[:_SHOWN_WAITS] >= _LEAST_SHOWN * seconds.max(initial=0))
        return Table("waits", "Longest waits", columns, shown=shown, detail=not rows)

    def _total_table(self) -> Table:
        totals = self.totals
        columns = [
            Column("metric", "Metric", Unit.TEXT, list(totals)),
            Column("title", "Meaning", Unit.TEXT, [TITLES[name] for name in totals], optional=True),
            Column("seconds", "Time", Unit.SECONDS, list(totals.values())),
        ]
        shown = np.flatnonzero(list(totals.values()))
        return Table("totals", "Metrics", columns, shown=shown, detail=True)

    def _place_table(self, paths: Callable[[Ints], Column]) -> Table:
        node, location, seconds = map(np.concatenate, zip(*self._cells.values(), strict=True))
        counts = [len(each.node) for each in self._cells.values()]
        columns = [
            Column("metric", "Metric", Unit.TEXT, np.array([*self._cells], object).repeat(counts)),
            paths(node),
            Column("rank", "Rank", Unit.INDEX, self.profile.locations.rank[location]),
            Column("thread", "Thread", Unit.INDEX, self.profile.locations.thread[location]),
            Column("seconds", "Time", Unit.SECONDS, seconds),
        ]
        return Table("places", "Metrics by call path and location", columns, detail=True)

    def _pop_table(self) -> Table:
        keys = [key for key in self.pop if not key.endswith("_s")]
        titles = {key: key.removesuffix("_efficiency").replace("_", " ") for key in keys}
        fields = [Field(key, title.capitalize(), Unit.FRACTION) for key, title in titles.items()]
        return Table("pop", "Efficiencies", columns_of([self.pop], *fields))

    def _byte_table(self, paths: Callable[[Ints], Column]) -> Table:
        profile, none = self.profile, np.zeros(len(self.profile.tree))
        sent, received = (
            (profile.totals(name) if profile.has(name) else none).astype(np.int64)
            for name in ("bytes_sent", "bytes_received")
        )
        nodes = np.flatnonzero(sent + received)
        nodes = nodes[np.argsort(-sent[nodes], kind="stable")]
        columns = [
            paths(nodes),
            Column("bytes_sent", "Sent", Unit.BYTES, sent[nodes]),
            Column("bytes_received", "Received", Unit.BYTES, received[nodes]),
        ]
        return Table("bytes", "Bytes by call path, with collectives", columns, detail=True)

    def _wait_figure(self) -> list[Figure]:
        locations = self.profile.locations
        noun = "Rank" if locations.ranks > 1 else "Thread"
        who = locations.rank if locations.ranks > 1 else locations.thread
        waited = np.zeros(len(locations))
        for name in self._waits:
            np.add.at(waited, self._cells[name].location, self._cells[name].seconds)
        if not waited.any():
            return []
        curves = {"Waits": waited}
        for each in self.causes[:3]:
            curves[f"Causes, in {self.profile.tree.names[each.nodes[0]]}"] = each.by_location
        series = [
            Series(label, np.arange(who.max() + 1), np.bincount(who, values), "joined points")
            for label, values in curves.items()
        ]
        axes = Axis(noun, Unit.INDEX), Axis("Time", Unit.SECONDS)
        return [Figure("waiting", "Who waits, and who causes it", *axes, series)]

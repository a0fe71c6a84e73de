"""The result of `contention` on a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cubetools import units
from cubetools.analysis.contention.findings import findings_of
from cubetools.analysis.contention.penalties import Application, Pair, Penalty
from cubetools.analysis.contention.resources import CACHE, NODE, SOCKET, Architecture, hardware_name
from cubetools.results.description import Axis, Description, Figure, Series, Table
from cubetools.results.records import Field, columns_of, listed
from cubetools.results.result import Result
from cubetools.units import Unit

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_REGIONS = 3
_NOISY_REPEATS = 0.1
_APPLICATION = Field("application", "Application", Unit.TEXT)
_RESOURCE = Field("resource", "Shared", Unit.TEXT)
_PLACEMENT = (
    Field("sockets", "Sockets", Unit.COUNT),
    Field("caches", "Caches", Unit.COUNT),
    Field("ranks_per_cache", "Ranks/cache", Unit.COUNT),
)
_TIMES = (Field("base_s", "Alone", Unit.SECONDS), Field("shared_s", "Sharing", Unit.SECONDS))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContentionResult(Result):
    applications: tuple[Application, ...]
    architecture: Architecture | None

    @property
    def penalties(self) -> pd.DataFrame:
        return self.tables["penalties"]

    @property
    def pairs(self) -> pd.DataFrame:
        return self.tables["pairs"]

    def data(self) -> dict[str, Any]:
        return {
            "penalties": [
                self._summary(each)
                | {
                    "pairs": [_pair(pair) for pair in each.pairs],
                    "regions_of": _pair(each.regions_of) if each.regions_of else None,
                    "regions": [vars(region) for region in each.regions],
                }
                for each in self._all()
            ],
            "placements": self._placements(),
            "missing": self._missing(),
        }

    def describe(self) -> Description:
        runs = sum(len(repeats) for each in self.applications for repeats in each.times.values())
        return Description(
            title="Contention",
            subject=f"{units.counted(len(self.applications), 'application')}, "
            f"{units.counted(runs, 'run')}. A placement is (sockets, caches, ranks per cache).",
            findings=[
                finding
                for each in self.applications
                for finding in findings_of(each, self.architecture)
            ],
            tables=[self._penalties(), self._regions(), self._pairs(), *self._inputs()],
            figures=self._figures(),
        )

    def _all(self) -> list[Penalty]:
        return [penalty for each in self.applications for penalty in each.penalties]

    def _summary(self, penalty: Penalty) -> dict[str, Any]:
        return {
            "application": penalty.application,
            "resource": penalty.resource,
            "hardware": hardware_name(penalty.resource, self.architecture),
            "min": penalty.min,
            "max": penalty.max,
            "noise": penalty.noise,
        }

    def _placements(self) -> list[dict[str, Any]]:
        return [
            {"application": each.name, **placement._asdict()}
            | {"time_s": repeats.median_s, "repeats": len(repeats), "spread": repeats.spread}
            for each in self.applications
            for placement, repeats in each.times.items()
        ]

    def _missing(self) -> list[dict[str, Any]]:
        return [
            {"application": each.name, **placement._asdict(), "resources": resources}
            for each in self.applications
            for placement, resources in each.missing.items()
        ]

    def _penalties(self) -> Table:
        columns = columns_of(
            [self._summary(each) | {"pairs": len(each.pairs)} for each in self._all()],
            _APPLICATION,
            _RESOURCE,
            Field("min", "From", Unit.FRACTION),
            Field("max", "To", Unit.FRACTION),
            Field("noise", "Noise ±", Unit.FRACTION),
            Field("pairs", "Pairs", Unit.COUNT),
            Field("hardware", "Hardware" if self.architecture else "", Unit.TEXT, optional=True),
        )
        notes = []
        if not self.architecture:
            notes = [
                f"{name.title()}: the {hardware_name(name, None)}."
                for name in (CACHE, SOCKET, NODE)
            ]
        if any(each.lattice.one_cache_per_socket for each in self.applications):
            notes.append("With one cache on each socket, that cache counts as part of the socket.")
        return Table("penalties", "Penalty for sharing", columns, " ".join(notes))

    def _pairs(self) -> Table:
        columns = columns_of(
            [
                vars(each) | vars(pair) | {"base": str(pair.base), "shared": str(pair.shared)}
                for each in self._all()
                for pair in each.pairs
            ],
            _APPLICATION,
            _RESOURCE,
            Field("base", "From", Unit.TEXT),
            Field("shared", "To", Unit.TEXT),
            *_TIMES,
            Field("penalty", "Penalty", Unit.FRACTION),
            Field("noise", "Noise ±", Unit.FRACTION),
        )
        return Table("pairs", "Each pair of placements", columns, detail=True)

    def _regions(self) -> Table:
        ranked = [
            (each, at, region) for each in self._all() for at, region in enumerate(each.regions)
        ]
        columns = columns_of(
            [vars(each) | vars(region) for each, _, region in ranked],
            _APPLICATION,
            _RESOURCE,
            Field("region", "Region", Unit.TEXT),
            Field("category", "", Unit.TEXT),
            *_TIMES,
            Field("extra_s", "Extra", Unit.SECONDS),
        )
        shown = [
            row
            for row, (each, at, region) in enumerate(ranked)
            if at == 0 or (at < _SHOWN_REGIONS and region.extra_s > 0.05 * each.regions[0].extra_s)
        ]
        note = "Own time of the mean worker, in the pair with the highest penalty."
        return Table("regions", "Regions that pay", columns, note, shown)

    def _inputs(self) -> Iterator[Table]:
        columns = columns_of(
            self._placements(),
            _APPLICATION,
            *_PLACEMENT,
            Field("time_s", "Median", Unit.SECONDS),
            Field("repeats", "Repeats", Unit.COUNT),
            Field("spread", "Spread", Unit.FRACTION),
        )
        yield Table("placements", "Each placement", columns, detail=True)
        missing = [each | {"resources": " ".join(each["resources"])} for each in self._missing()]
        columns = columns_of(
            missing, _APPLICATION, *_PLACEMENT, Field("resources", "For", Unit.TEXT)
        )
        yield Table("missing", "Runs still needed", columns, detail=True)

    def _figures(self) -> list[Figure]:
        series = []
        for application in self.applications:
            if known := [each for each in application.penalties if each.pairs]:
                low, high = [each.min or 0.0 for each in known], [each.max or 0.0 for each in known]
                middle = [(one + other) / 2 for one, other in zip(low, high, strict=True)]
                resources = [each.resource for each in known]
                series.append(Series(application.name, resources, middle, "bars", low, high))
        figure = Figure(
            "penalties",
            "Penalty for sharing",
            Axis("Shared resource", Unit.TEXT),
            Axis("Extra time", Unit.FRACTION),
            series,
            caption="Each bar ends in the middle of the range over the pairs of placements.",
        )
        return [figure] if series else []


def _pair(pair: Pair) -> dict[str, Any]:
    return vars(pair) | {"base": list(pair.base), "shared": list(pair.shared)}


def noise_warnings(applications: Sequence[Application]) -> Iterator[str]:
    for each in applications:
        if single := [str(place) for place, repeats in each.times.items() if len(repeats) == 1]:
            where = "each placement" if len(single) == len(each.times) else listed(single)
            yield f"{each.name} ran {where} once, so its noise is unknown. Repeat each five times."
        noisy = [str(at) for at, one in each.times.items() if (one.spread or 0) > _NOISY_REPEATS]
        if noisy:
            yield (
                f"The repeats of {each.name} at {listed(noisy)} differ by more than "
                f"{units.percent(_NOISY_REPEATS)}. If they are different programs or inputs, "
                "tell them apart in the column 'application'."
            )

"""The result of `contention` on a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cubetools.analysis.contention.findings import findings_of
from cubetools.analysis.contention.penalties import Application, Pair
from cubetools.analysis.contention.resources import CACHE, NODE, SOCKET, Architecture, hardware_name
from cubetools.formats.placement import Placement
from cubetools.results.description import Axis, Description, Figure, Series, Table
from cubetools.results.records import Field, columns_of, record_of
from cubetools.results.result import Frame, Result
from cubetools.units import Unit, counted

Records = list[dict[str, Any]]

PLACEMENT_FIELDS = (
    Field("sockets", "Sockets", Unit.COUNT),
    Field("caches", "Caches", Unit.COUNT),
    Field("ranks_per_cache", "Ranks/cache", Unit.COUNT),
)
_SHOWN_REGIONS = 3
_SHOWN_SHARE = 0.05
"""Of the largest region's extra time."""
_APPLICATION = Field("application", "Application", Unit.TEXT)
_RESOURCE = (_APPLICATION, Field("resource", "Shared", Unit.TEXT))
_TIMES = (Field("base_s", "Alone", Unit.SECONDS), Field("shared_s", "Sharing", Unit.SECONDS))
_NOISE = Field("noise", "Noise ±", Unit.FRACTION)
_RANGE = (Field("min", "From", Unit.FRACTION), Field("max", "To", Unit.FRACTION), _NOISE)
_REGION = (
    Field("region", "Region", Unit.TEXT),
    "category",
    *_TIMES,
    Field("extra_s", "Extra", Unit.SECONDS),
)
_PAIR = (
    Field("base", "From", Unit.TEXT),
    Field("shared", "To", Unit.TEXT),
    *_TIMES,
    Field("penalty", "Penalty", Unit.FRACTION),
    _NOISE,
)
_REPEATS = (
    Field("time_s", "Median", Unit.SECONDS),
    Field("repeats", "Repeats", Unit.COUNT),
    Field("spread", "Spread", Unit.FRACTION),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContentionResult(Result):
    applications: tuple[Application, ...]
    architecture: Architecture | None

    penalties = Frame()
    pairs = Frame()

    def data(self) -> dict[str, Any]:
        penalties = [
            record_of(penalty, "application resource")
            | {"hardware": hardware_name(penalty.resource, self.architecture)}
            | record_of(penalty, "min max noise")
            | {"pairs": [_pair(pair) for pair in penalty.pairs]}
            | {"regions_of": penalty.regions_of and _pair(penalty.regions_of)}
            | {"regions": penalty.regions}
            for each in self.applications
            for penalty in each.penalties
        ]
        placements = [
            {"application": each.name, **placement._asdict()}
            | {"time_s": repeats.median_s, "repeats": len(repeats), "spread": repeats.spread}
            for each in self.applications
            for placement, repeats in each.times.items()
        ]
        missing = [
            {"application": each.name, **placement._asdict(), "resources": resources}
            for each in self.applications
            for placement, resources in each.missing.items()
        ]
        return {"penalties": penalties, "placements": placements, "missing": missing}

    def describe(self) -> Description:
        applications = self.applications
        runs = sum(len(repeats) for each in applications for repeats in each.times.values())
        return Description(
            title="Contention",
            subject=f"{counted(len(applications), 'application')}, {counted(runs, 'run')}. "
            "A placement is (sockets, caches, ranks per cache).",
            findings=[one for each in applications for one in findings_of(each, self.architecture)],
            tables=list(self._tables(**self.data())),
            figures=self._figures(),
        )

    def _tables(self, penalties: Records, placements: Records, missing: Records) -> Iterator[Table]:
        rows = [each | {"pairs": len(each["pairs"])} for each in penalties]
        hardware = Field("hardware", "Hardware" if self.architecture else "", Unit.TEXT, True)
        pairs = Field("pairs", "Pairs", Unit.COUNT)
        columns = columns_of(rows, *_RESOURCE, *_RANGE, pairs, hardware)
        unnamed = () if self.architecture else (CACHE, SOCKET, NODE)
        notes = [f"{name.title()}: the {hardware_name(name, None)}." for name in unnamed]
        if any(each.lattice.one_cache_per_socket for each in self.applications):
            notes.append("With one cache on each socket, that cache counts as part of the socket.")
        yield Table("penalties", "Penalty for sharing", columns, " ".join(notes))

        rows, shown = [], []
        for each in penalties:
            for at, region in enumerate(each["regions"]):
                is_large = region["extra_s"] > _SHOWN_SHARE * each["regions"][0]["extra_s"]
                if at == 0 or (at < _SHOWN_REGIONS and is_large):
                    shown.append(len(rows))
                rows.append(each | region)
        note = "Own time of the mean worker, in the pair with the highest penalty."
        columns = columns_of(rows, *_RESOURCE, *_REGION)
        yield Table("regions", "Regions that pay", columns, note, shown)

        rows = [
            each | pair | {end: str(Placement(*pair[end])) for end in ("base", "shared")}
            for each in penalties
            for pair in each["pairs"]
        ]
        columns = columns_of(rows, *_RESOURCE, *_PAIR)
        yield Table("pairs", "Each pair of placements", columns, detail=True)
        columns = columns_of(placements, _APPLICATION, *PLACEMENT_FIELDS, *_REPEATS)
        yield Table("placements", "Each placement", columns, detail=True)
        rows = [each | {"resources": " ".join(each["resources"])} for each in missing]
        purpose = Field("resources", "For", Unit.TEXT)
        columns = columns_of(rows, _APPLICATION, *PLACEMENT_FIELDS, purpose)
        yield Table("missing", "Runs still needed", columns, detail=True)

    def _figures(self) -> list[Figure]:
        bars = []
        for application in self.applications:
            if known := [each for each in application.penalties if each.pairs]:
                low, high = [each.min or 0.0 for each in known], [each.max or 0.0 for each in known]
                middle = [(one + other) / 2 for one, other in zip(low, high, strict=True)]
                resources = [each.resource for each in known]
                bars.append(Series(application.name, resources, middle, "bars", low, high))
        x, y = Axis("Shared resource", Unit.TEXT), Axis("Extra time", Unit.FRACTION)
        caption = "Each bar ends in the middle of the range over the pairs of placements."
        return [Figure("penalties", "Penalty for sharing", x, y, bars, (), caption)] if bars else []


def _pair(pair: Pair) -> dict[str, Any]:
    return vars(pair) | {"base": list(pair.base), "shared": list(pair.shared)}

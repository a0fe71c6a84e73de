"""The result of `filter`."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cubetools import units
from cubetools.analysis.filter.choice import DISTORTING, Budget, Choice, Function, Limits
from cubetools.analysis.filter.cost import CHUNK_BYTES, MOST_BUFFER_BYTES, TRACE_BUFFER_BYTES, Cost
from cubetools.formats.filter_file import filter_text
from cubetools.narrowing import sentence
from cubetools.results.description import Description, Finding, Table
from cubetools.results.records import Field, columns_of, listed, record_of
from cubetools.results.result import Frame, Result
from cubetools.signatures import function_name
from cubetools.units import Unit

_SHOWN_ROWS = 20
_FIELDS: tuple[Field | str, ...] = (
    Field("name", "Function", Unit.TEXT),
    "mangled_name file",
    Field("visits", "Visits", Unit.COUNT),
    Field("visits_share", "Share", Unit.FRACTION),
    Field("time_s", "Time", Unit.SECONDS),
    Field("time_per_visit_s", "Per visit", Unit.SECONDS),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FilterResult(Result):
    subject: str
    choice: Choice
    total_visits: int
    limits: Limits | None
    budget: Budget
    output: Path | None
    earlier: str
    """The filter that the run was measured with."""
    regions = Frame()
    """The excluded functions."""

    @cached_property
    def text(self) -> str:
        """The filter file."""
        notes = [f"A Score-P filter for {self.subject}."]
        notes += [sentence(self.narrowed)] if any(self.narrowed) else []
        notes += [f"{each.headline} {each.reason}" for each in self._findings()]
        notes += ["Name this file in SCOREP_FILTERING_FILE, or in scorep --instrument-filter."]
        excluded = [
            (region, f"{units.counted(visits, 'visit')} of {units.seconds(time_s / visits)}")
            for region, visits, time_s, _ in self.excluded
        ]
        return filter_text(notes, excluded, self.earlier)

    @property
    def kept(self) -> list[Function]:
        return [each for each in self.choice.functions if each.kept_because]

    @property
    def excluded(self) -> list[Function]:
        return [each for each in self.choice.functions if not each.kept_because]

    @property
    def visits_share(self) -> float:
        """The fraction of all visits that the filter removes."""
        return self.removed_visits / max(self.total_visits, 1)

    @property
    def threshold_passed(self) -> bool:
        """Whether the trace is over the budget even with the filter."""
        return not self.budget.holds(self.choice.after)

    def data(self) -> dict[str, Any]:
        before, after = self.choice.before, self.choice.after
        sizes: dict[str, int] = {}
        for key in ("trace_bytes", "total_trace_bytes", "memory_bytes"):
            sizes |= {key: getattr(before, key), f"{key}_filtered": getattr(after, key)}
        return {
            **record_of(self, "total_visits removed_visits visits_share"),
            "visit_cost_s": self.choice.visit_cost_s,
            "overhead": before.time_share,
            "overhead_filtered": after.time_share,
            **sizes,
            "regions": self.table("regions").records(),
            "kept": self.table("kept").records(),
            "output": None if self.output is None else str(self.output),
            "filter": self.text,
        }

    def describe(self) -> Description:
        why = Field("kept_because", "Because", Unit.TEXT)
        return Description(
            title="Filter",
            subject=self.subject,
            findings=list(self._findings()),
            tables=[
                self._table("regions", "Excluded functions", self.excluded),
                self._table("kept", "Short and frequent, but kept", self.kept, why),
            ],
            # Unless it went to a file, the filter itself is printed, ready to be redirected.
            verbatim=self.text if self.output is None else "",
        )

    @property
    def removed_visits(self) -> int:
        return round(sum(each.visits for each in self.excluded))

    def _answer(self) -> Finding:
        choice = self.choice
        cost = (
            f"At an estimated {units.seconds(choice.visit_cost_s)} a visit, measuring takes "
            f"{units.percent(choice.before.time_share)} of the time."
        )
        if self.limits:
            cost = (
                f"The rule is at most {units.seconds(self.limits.max_time)} a visit and at least "
                f"{units.percent(self.limits.min_share)} of the busiest process's visits. {cost}"
            )
        if not self.excluded:
            if self.limits:
                return Finding("No function that can be left out meets your limits.", cost)
            if choice.before.time_share < DISTORTING:
                return Finding("Nothing needs filtering.", cost, tone="fine")
            return Finding(
                "A filter would not help, though measuring may slow this run.",
                "Most visits are of regions that must stay, such as parallel constructs, library "
                "calls and their callers. Their own time hides what measuring costs: up to "
                f"{units.percent(choice.before.time_share)} of the run.",
            )
        time = units.seconds(sum(each.time_s for each in self.excluded))
        name = shlex.quote(str(self.output)) if self.output else "THIS_FILE"
        return Finding(
            f"Excluding {units.counted(len(self.excluded), 'function')} removes "
            f"{units.percent(self.visits_share)} of the {self.total_visits:,} visits.",
            f"{cost} The filter leaves {units.percent(choice.after.time_share)}. "
            f"The excluded {time} will count towards the callers.",
            "Measure again with the filter. Building with it removes more of the overhead.",
            f"export SCOREP_FILTERING_FILE={name}\nscorep --instrument-filter={name} ...",
            evidence="regions",
            tone="problem",
        )

    def _findings(self) -> Iterator[Finding]:
        yield self._answer()
        yield self._trace()
        for reason in dict.fromkeys(each.kept_because for each in self.kept):
            kept = (each.region for each in self.kept if each.kept_because == reason)
            names = list(dict.fromkeys(function_name(region.name) for region in kept))
            yield Finding(f"Kept, since {reason}: {listed(names, 3)}.", evidence="kept")

    def _trace(self) -> Finding:
        before, after = self.choice.before, self.choice.after
        with_filter = "With the filter, a" if self.excluded else "A"
        headline = f"{with_filter} trace would take {_needs(after)}."
        reason = f"Without it: {_needs(before)}." if self.excluded else ""
        if self.threshold_passed:
            reason += " That is over your budget, though every function goes that can."
        if self.threshold_passed or after.memory_bytes > MOST_BUFFER_BYTES:
            return Finding(headline, reason.strip(), "Trace a shorter run.", tone="problem")
        if after.memory_bytes <= TRACE_BUFFER_BYTES:
            return Finding(headline, f"{reason} Score-P's default memory is enough.".strip())
        setting = f"export SCOREP_TOTAL_MEMORY={after.memory_bytes // CHUNK_BYTES}M"
        return Finding(
            headline, reason, "Set the memory, or flushes will distort the trace.", setting
        )

    def _table(self, key: str, title: str, functions: list[Function], *more: Field) -> Table:
        records = [
            {
                "name": each.region.name,
                "mangled_name": each.region.mangled_name or None,
                "file": each.region.file or None,
                "visits": round(each.visits),
                "visits_share": each.visits / self.total_visits,
                "time_s": each.time_s,
                "time_per_visit_s": each.time_s / each.visits,
                "kept_because": each.kept_because,
            }
            for each in functions
        ]
        shown = range(min(len(records), _SHOWN_ROWS))
        columns = columns_of(records, *_FIELDS, *more)
        return Table(key, title, columns, shown=shown, detail=bool(more))


def _needs(cost: Cost) -> str:
    memory = f"SCOREP_TOTAL_MEMORY={cost.memory_bytes // CHUNK_BYTES}M"
    too_much = ", more than Score-P allows" if cost.memory_bytes > MOST_BUFFER_BYTES else ""
    return f"{units.size(cost.total_trace_bytes)} and {memory}{too_much}"

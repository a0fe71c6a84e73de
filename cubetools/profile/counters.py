"""Figures that explain a run, offered by name where their counters were recorded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cubetools import units
from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError, suggest
from cubetools.profile.metric import Metric, Rows
from cubetools.profile.region import Category

if TYPE_CHECKING:
    from cubetools.profile.profile import Profile

# As PAPI, Linux perf, and perf through PAPI name them.
_INSTRUCTIONS = ("PAPI_TOT_INS", "instructions", "perf::INSTRUCTIONS")
_CYCLES = ("PAPI_TOT_CYC", "cycles", "cpu-cycles", "perf::CYCLES", "perf::CPU-CYCLES")
_PARTS = {each.key: each for each in Category} | {"useful": Category.WORK}


class Preset(NamedTuple):
    title: str
    unit: str
    choices: Sequence[tuple[str, ...]]
    """A counter, or a counter and its divisor. The first choice that was recorded counts."""


def _miss_ratio(level: int) -> Preset:
    """Without a count of accesses, those are the loads and stores, or the misses a level above."""
    own, above = f"PAPI_L{level}_", f"PAPI_L{level - 1}_"
    choices = [(f"{own}{kind}CM", f"{own}{kind}CA") for kind in "DT"]
    if level == 1:
        choices += [("PAPI_L1_DCM", "PAPI_LST_INS"), ("L1-dcache-load-misses", "L1-dcache-loads")]
    else:
        choices += [(f"{own}{a}CM", f"{above}{b}CM") for a, b in ("DD", "TT", "TD")]
    return Preset(f"L{level} misses per access", "fraction", choices)


PRESETS = {
    "useful_instructions": Preset("Instructions", "#", [(each,) for each in _INSTRUCTIONS]),
    "useful_cycles": Preset("Cycles", "#", [(each,) for each in _CYCLES]),
    "ipc": Preset("Instructions per cycle", "", [(a, b) for a in _INSTRUCTIONS for b in _CYCLES]),
    "frequency": Preset("Cycles per second", "Hz", [(each, "time") for each in _CYCLES]),
    **{f"l{level}_miss_ratio": _miss_ratio(level) for level in (1, 2, 3)},
    "llc_miss_ratio": Preset(
        "Last-level misses per access",
        "fraction",
        [("cache-misses", "cache-references"), ("LLC-load-misses", "LLC-loads")],
    ),
    "branch_miss_ratio": Preset(
        "Mispredictions per branch",
        "fraction",
        [("PAPI_BR_MSP", "PAPI_BR_CN"), ("PAPI_BR_MSP", "PAPI_BR_INS")]
        + [("branch-misses", each) for each in ("branches", "branch-instructions")],
    ),
}


def offered(profile: Profile) -> dict[str, Metric]:
    """What this run has the counters for. Each one's formula is its `description`."""
    recorded = {name.casefold(): name for name in profile.metrics if profile.has(name)}
    if not profile.in_seconds:
        recorded.pop("time", None)
    found = []
    for name, (title, unit, choices) in PRESETS.items():
        known = (each for each in choices if all(part.casefold() in recorded for part in each))
        if choice := next(known, None):
            formula = " / ".join(f"useful::{recorded[part.casefold()]}" for part in choice)
            found.append(Metric(name, title, unit, formula))
    counts_bytes = {"io_bytes_read", "io_bytes_written"} & recorded.keys()
    if counts_bytes and "time" in recorded and (profile.category == Category.IO).any():
        moved = " + ".join(f"outermost::{recorded[each]}" for each in sorted(counts_bytes))
        found.append(Metric("io_bytes", "Bytes read and written", "bytes", moved))
        found.append(Metric("io_bandwidth", "In file calls", "bytes/sec", f"({moved}) / io::time"))
    return {each.name: each for each in found if each.name not in profile.metrics}


def defined_metric(profile: Profile, name: str) -> Metric:
    """A metric that the file lacks: a part such as `work::time`, a preset, or a formula."""
    part, _, whole = name.partition("::")
    if part in (*_PARTS, "outermost") and (whole in profile.metrics or _is_word(whole)):
        metric = profile.metric(whole)
        if not metric.adds_up:
            raise InputError(f"{metric.name} does not add up, so it has no part {name}.")
        return Metric(name, name, metric.unit)
    preset = (presets := offered(profile)).get(name.casefold())
    if not preset and name.casefold() in PRESETS:
        needed = PRESETS[name.casefold()].choices[0]
        counters = ",".join(each for each in needed if each != "time")
        raise InputError(
            f"{profile.path} lacks the counters for {name}. Measure again with "
            f"SCOREP_METRIC_{'PAPI' if 'PAPI' in counters else 'PERF'}={counters}."
        )
    if not preset and name.casefold() in ("io_bytes", "io_bandwidth"):
        raise InputError(f"{profile.path} recorded no file calls. Link with `scorep --io=posix`.")
    if not preset and _is_word(name):
        near = suggest(name, [*profile.metrics, *presets])
        raise InputError(f"{profile.path} has no metric {name!r}. {near}")
    from cubetools.profile.cubepl.of_user import defined_by

    if not preset:
        return defined_by(profile, name, name)
    metric = defined_by(profile, preset.name, preset.description)
    return replace(preset, combines_by=metric.combines_by, formula=metric.formula)


def _is_word(text: str) -> bool:
    return all(each.isalnum() or each in "_:." for each in text)


def rows_of_part(profile: Profile, name: str) -> Rows:
    part, _, whole = name.partition("::")
    metric = profile.metric(whole)
    own = profile.totals(metric.name)
    is_kept: Mask
    if part == "outermost":
        # `MPI_File_write` and the `write` inside it both report the same bytes.
        is_kept = np.append(profile.tree.nearest(own != 0), -1)[profile.tree.parent] < 0
    else:
        is_kept = profile.category == _PARTS[part]

    # A device's kernels are work, but it has no share in the counters of CPUs.
    columns = profile.locations.is_cpu | (part != "useful")

    def read(nodes: Ints) -> Floats:
        return np.where(is_kept[nodes, None] & columns, profile.read(metric, nodes), 0)

    def sums() -> Floats:
        return np.where(is_kept, own, 0)

    return Rows(is_kept, len(columns), read, sums if columns.all() else None)


def useful_counts(profile: Profile) -> tuple[float | None, float | None]:
    """The instructions and the cycles in useful time, where they were recorded."""
    presets = offered(profile)
    instructions, cycles = (
        profile.total(presets[name].description) or None if name in presets else None
        for name in ("useful_instructions", "useful_cycles")
    )
    return instructions, cycles


class FileTraffic(NamedTuple):
    bytes_read: float
    bytes_written: float
    time_s: float
    """In file calls, over all locations."""

    @property
    def bandwidth(self) -> float:
        return (self.bytes_read + self.bytes_written) / self.time_s

    def __str__(self) -> str:
        return (
            f"File calls read {units.size(self.bytes_read)} and write "
            f"{units.size(self.bytes_written)} in {units.seconds(self.time_s)}, at "
            f"{units.bandwidth(self.bandwidth)} for each caller."
        )


def file_traffic(profile: Profile, among: Mask | None = None) -> FileTraffic | None:
    """None unless bytes were counted. By default, over all call paths."""
    if "io_bytes" not in offered(profile):
        return None
    nodes = np.ones(len(profile.tree), bool) if among is None else among
    read, written = (
        float(profile.totals(f"outermost::{name}")[nodes].sum()) if profile.has(name) else 0.0
        for name in ("io_bytes_read", "io_bytes_written")
    )
    time_s = float(profile.totals("io::time")[nodes & profile.counted].sum())
    return FileTraffic(read, written, time_s) if read + written > 0 and time_s > 0 else None

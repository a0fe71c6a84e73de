"""The result of `scaling`. Its tables are made from the records that JSON gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cubetools.analysis.scaling.figures import figures_of
from cubetools.analysis.scaling.findings import findings_of
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.results.description import Description, Table
from cubetools.results.records import Field, columns_of, listed
from cubetools.results.result import Frame, Result
from cubetools.units import Unit, counted

Records = Sequence[dict[str, Any]]

_SHOWN_REGIONS = 5
_VISIBLE, _NOTABLE = 0.005, 0.05
"""As shares of the run's time."""
_WORKERS = Field("workers", "Workers", Unit.COUNT)
_REGION = (Field("region", "Region", Unit.TEXT), Field("caller", "Called from", Unit.TEXT, True))
_POP = (
    Field("global_efficiency", "Global", Unit.FRACTION),
    Field("parallel_efficiency", "Parallel", Unit.FRACTION),
    Field("load_balance", "Balance", Unit.FRACTION),
    Field("communication_efficiency", "Communication", Unit.FRACTION),
    Field("serialisation_efficiency", "Serialisation", Unit.FRACTION),
    Field("transfer_efficiency", "Transfer", Unit.FRACTION),
    Field("io_efficiency", "I/O", Unit.FRACTION),
    Field("computation_scalability", "Computation", Unit.FRACTION),
)
_HYBRID = (
    Field("ranks", "Ranks", Unit.COUNT),
    Field("threads", "Threads", Unit.COUNT),
    Field("mpi_parallel_efficiency", "MPI", Unit.FRACTION),
    Field("mpi_load_balance", "MPI LB", Unit.FRACTION),
    Field("mpi_communication_efficiency", "MPI comm", Unit.FRACTION),
    Field("omp_parallel_efficiency", "OMP", Unit.FRACTION),
    Field("omp_load_balance", "OMP LB", Unit.FRACTION),
    Field("omp_communication_efficiency", "OMP comm", Unit.FRACTION),
)
_COUNTERS = (
    Field("computation_scalability", "Computation", Unit.FRACTION),
    Field("instruction_scalability", "Instructions", Unit.FRACTION),
    Field("ipc_scalability", "IPC", Unit.FRACTION),
    Field("frequency_scalability", "Frequency", Unit.FRACTION),
    "instructions",
    Field("ipc", "Per cycle", Unit.NUMBER),
    Field("frequency_hz", "Clock", Unit.HERTZ),
)
_LOSSES = (
    Field("cause", "Cause", Unit.TEXT),
    Field("time_s", "Time", Unit.SECONDS),
    Field("ideal_s", "Ideal", Unit.SECONDS),
    Field("loss_s", "Lost", Unit.SECONDS),
)
_LAWS = (
    Field("name", "Series", Unit.TEXT),
    Field("law", "Law", Unit.TEXT),
    Field("growth_exponent", "Exponent", Unit.NUMBER),
    "law_fits",
    Field("serial_fraction", "Serial", Unit.FRACTION),
    Field("serial_fraction_low", "From", Unit.FRACTION),
    Field("serial_fraction_high", "To", Unit.FRACTION),
    Field("speedup_limit", "Limit", Unit.NUMBER),
    Field("max_workers_measured", "Efficient to", Unit.COUNT),
    Field("max_workers_by_law", "By the law", Unit.COUNT),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScalingResult(Result):
    series: tuple[ScalingSeries, ...]
    efficiency: float

    runs = Frame()
    laws = Frame()
    pop = Frame()
    losses = Frame()

    def data(self) -> dict[str, Any]:
        return {
            "target_efficiency": self.efficiency,
            "series": [each.record for each in self.series],
        }

    def describe(self) -> Description:
        runs = sum(len(run.repeats) for each in self.series for run in each.runs)
        curves = [each for each in self.series if len(each.fastest) > 1 and not each.looks_weak]
        kinds = listed(sorted({"weak" if each.weak else "strong" for each in curves}))
        subject = counted(runs, "run")
        subject += f" in {len(self.series)} series" if len(self.series) > 1 else ""
        return Description(
            title="Scaling",
            subject=f"{kinds.capitalize()} scaling, {subject}" if kinds else subject,
            findings=[finding for each in self.series for finding in findings_of(each)],
            tables=list(_tables(self.series)),
            figures=list(figures_of(self.series)),
        )


def _tables(study: Sequence[ScalingSeries]) -> Iterator[Table]:
    name = Field("series", "Series" if len(study) > 1 else "", Unit.TEXT)
    sizes = [run.size or 0 for series in study if series.parameter for run in series.runs]
    are_whole = all(size == round(size) for size in sizes)
    size = Field("size", "Size" if sizes else "", Unit.COUNT if are_whole else Unit.NUMBER)
    runs = [{"series": series.name} | run for series in study for run in series.record["runs"]]
    yield _runs(study, runs, name, size)
    yield from _efficiencies(runs, name, size)

    losses, shown = _ranked(study, [series.record["losses"] for series in study], "loss_s")
    title = "Time lost in the largest run, on its busiest worker"
    columns = columns_of(losses, name, *_REGION, *_LOSSES)
    yield Table("losses", title, columns, shown=shown, detail=not shown)
    yield _imbalance(study, name)
    laws = columns_of([series.record for series in study], *_LAWS)
    yield Table("laws", "Fitted laws", laws, detail=True)


def _has(records: Records, key: str, above: float = 0) -> bool:
    return any((record[key] or 0) > above for record in records)


def _runs(study: Sequence[ScalingSeries], runs: Records, name: Field, size: Field) -> Table:
    is_hybrid = _has(runs, "ranks", above=1) and _has(runs, "threads", above=1)
    has_variants = any(len({run.name.variant for run in each.runs}) > 1 for each in study)
    has_startup = any((run["startup_s"] or 0) > _NOTABLE * run["time_s"] for run in runs)
    columns = columns_of(
        runs,
        name,
        _WORKERS,
        Field("ranks", "Ranks" if is_hybrid else "", Unit.COUNT),
        "threads",
        size,
        Field("time_s", "Time", Unit.SECONDS),
        Field("startup_s", "Start-up" if has_startup else "", Unit.SECONDS, optional=True),
        Field("steps", "Steps", Unit.COUNT),
        Field("speedup", "Speedup", Unit.NUMBER),
        Field("efficiency", "Efficiency", Unit.FRACTION),
        Field("serial_efficiency", "Over serial", Unit.FRACTION),
        Field("karp_flatt", "Karp–Flatt", Unit.FRACTION, optional=True),
        Field("load_imbalance", "Imbalance", Unit.NUMBER, optional=True),
        Field("repeats", "Repeats" if _has(runs, "repeats", 1) else "", Unit.COUNT, optional=True),
        Field("spread", "Spread", Unit.FRACTION, optional=True),
        Field("variant", "Variant" if has_variants else "", Unit.TEXT, optional=True),
        "weak_efficiency superlinear balance_gain_s busiest_rank busiest_thread",
    )
    is_weak = any(series.weak for series in study)
    note = "In a weak series, the speedup counts the larger problem." if is_weak else ""
    # Against itself, a lone run has a speedup of 1 and nothing else to tell.
    is_lone = len(runs) == 1 and not runs[0]["serial_efficiency"]
    return Table("runs", "Runs", columns, note, detail=is_lone and bool(runs[0]["pop"]))


def _efficiencies(all_runs: Records, name: Field, size: Field) -> Iterator[Table]:
    runs = [run | run["pop"] | run["counters"] for run in all_runs if run["pop"]]
    io = " × I/O" if _has(runs, "io_efficiency") else ""
    is_compared = _has(runs, "global_efficiency")
    note = "Global = parallel × computation. " if is_compared else ""
    note += f"Parallel = balance × communication{io}."
    is_bare = not (is_compared or _has(runs, "load_balance") or _has(runs, "workers", above=1))
    columns = columns_of(runs, name, _WORKERS, "ranks", size, *_POP)
    yield Table("pop", "POP efficiencies", columns, note, detail=is_bare)

    title, columns = "POP efficiencies of MPI and OpenMP", columns_of(runs, name, *_HYBRID)
    note = f"Parallel = MPI × OMP{io}. Each is its load balance (LB) × its communication."
    is_hybrid = any(run["ranks"] > 1 and run["threads"] > 1 for run in runs)
    yield Table("pop_hybrid", title, columns, note, detail=not is_hybrid)

    if runs := [run for run in runs if run["instructions"] or run["cycles"]]:
        note = "Computation = instructions × IPC × frequency, each against the baseline."
        note = note if _has(runs, "computation_scalability") else ""
        columns = columns_of(runs, name, _WORKERS, size, *_COUNTERS)
        is_bare = not (note or _has(runs, "cycles"))
        yield Table("computation", "Counters in useful time", columns, note, detail=is_bare)


def _ranked(
    study: Sequence[ScalingSeries], rankings: list[Records], by: str
) -> tuple[Records, list[int]]:
    """All records, and the rows of each series' first few."""
    records: list[dict[str, Any]] = []
    shown = []
    for series, ranking in zip(study, rankings, strict=True):
        for place, record in enumerate(ranking):
            if place < _SHOWN_REGIONS and record[by] > _VISIBLE * series.largest.time_s:
                shown.append(len(records))
            records.append({"series": series.name} | record)
    return records, shown


def _imbalance(study: Sequence[ScalingSeries], name: Field) -> Table:
    largest = [series.largest_record for series in study]
    records, shown = _ranked(study, [run["regions"] for run in largest], "balance_gain_s")
    columns = columns_of(
        records,
        name,
        *_REGION,
        Field("mean_s", "Mean", Unit.SECONDS),
        Field("max_s", "Max", Unit.SECONDS),
        Field("max_rank", "Rank" if _has(largest, "ranks", above=1) else "", Unit.INDEX),
        Field("max_thread", "Thread" if _has(largest, "threads", above=1) else "", Unit.INDEX),
        Field("imbalance", "Imbalance", Unit.NUMBER, optional=True),
        Field("balance_gain_s", "Gain", Unit.SECONDS),
        "is_serial",
    )
    title = "Load imbalance in the largest run, and what balance would gain"
    return Table("imbalance", title, columns, shown=shown, detail=not shown)

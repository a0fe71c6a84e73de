"""The tables of a scaling study."""

from collections.abc import Sequence
from typing import Any

from cubetools.analysis.scaling.efficiency import region_balance
from cubetools.analysis.scaling.records import law_record, run_record
from cubetools.analysis.scaling.series import ScalingSeries
from cubetools.results.description import Table
from cubetools.results.records import Field, columns_of
from cubetools.units import Unit

Records = Sequence[dict[str, Any]]

_SHOWN_REGIONS = 5
_VISIBLE, _NOTABLE = 0.005, 0.05
"""As shares of the run's time."""
_WORKERS = Field("workers", "Workers", Unit.COUNT)
_REGION = (Field("region", "Region", Unit.TEXT), Field("caller", "Called from", Unit.TEXT, True))


def tables_of(study: Sequence[ScalingSeries], efficiency: float) -> list[Table]:
    name = Field("series", "Series" if len(study) > 1 else "", Unit.TEXT)
    runs = [
        {"series": series.name} | run_record(point) for series in study for point in series.points
    ]
    points = (point for series in study for point in series.points)
    profiled = [
        record | vars(point.pop) | point.factors._asdict() | point.run.load.computation.data()
        for record, point in zip(runs, points, strict=True)
        if point.pop and point.run.load
    ]
    return [
        _runs(study, name, runs),
        *_pop(study, name, profiled),
        *_computation(
            study, name, [each for each in profiled if each["instructions"] or each["cycles"]]
        ),
        _losses(study, name),
        _imbalance(study, name),
        _laws(study, efficiency),
    ]


def _passes_one(records: Records, key: str) -> bool:
    return any(record[key] not in (1, None) for record in records)


def _size(study: Sequence[ScalingSeries]) -> Field:
    sizes = [point.run.size or 0 for series in study if series.parameter for point in series.points]
    are_whole = all(size == round(size) for size in sizes)
    return Field("size", "Size" if sizes else "", Unit.COUNT if are_whole else Unit.NUMBER)


def _runs(study: Sequence[ScalingSeries], name: Field, records: Records) -> Table:
    is_hybrid = _passes_one(records, "ranks") and _passes_one(records, "threads")
    has_variants = any(len({p.run.name.variant for p in each.points}) > 1 for each in study)
    has_startup = any((each["startup_s"] or 0) > _NOTABLE * each["time_s"] for each in records)
    has_repeats = _passes_one(records, "repeats")
    columns = columns_of(
        records,
        name,
        _WORKERS,
        Field("ranks", "Ranks" if is_hybrid else "", Unit.COUNT),
        Field("threads", "", Unit.COUNT),
        _size(study),
        Field("time_s", "Time", Unit.SECONDS),
        Field("startup_s", "Start-up" if has_startup else "", Unit.SECONDS, optional=True),
        Field("steps", "Steps", Unit.COUNT),
        Field("speedup", "Speedup", Unit.NUMBER),
        Field("efficiency", "Efficiency", Unit.FRACTION),
        Field("serial_efficiency", "Over serial", Unit.FRACTION),
        Field("karp_flatt", "Karp–Flatt", Unit.FRACTION, optional=True),
        Field("load_imbalance", "Imbalance", Unit.NUMBER, optional=True),
        Field("repeats", "Repeats" if has_repeats else "", Unit.COUNT, optional=True),
        Field("spread", "Spread", Unit.FRACTION, optional=True),
        Field("variant", "Variant" if has_variants else "", Unit.TEXT, optional=True),
        Field("weak_efficiency", "", Unit.FRACTION),
        Field("superlinear", "", Unit.TEXT),
        Field("balance_gain_s", "", Unit.SECONDS),
        Field("busiest_rank", "", Unit.INDEX),
        Field("busiest_thread", "", Unit.INDEX),
    )
    is_weak = any(series.weak for series in study)
    note = "In a weak series, the speedup counts the larger problem." if is_weak else ""
    # Against itself, a lone run has a speedup of 1 and nothing else to tell.
    is_lone = len(records) == 1 and records[0]["serial_efficiency"] is None
    return Table(
        "runs", "Runs", columns, note, detail=is_lone and study[0].points[0].pop is not None
    )


def _pop(study: Sequence[ScalingSeries], name: Field, records: Records) -> list[Table]:
    overall = columns_of(
        records,
        name,
        _WORKERS,
        Field("ranks", "", Unit.COUNT),
        _size(study),
        Field("global_efficiency", "Global", Unit.FRACTION),
        Field("parallel_efficiency", "Parallel", Unit.FRACTION),
        Field("load_balance", "Balance", Unit.FRACTION),
        Field("communication_efficiency", "Communication", Unit.FRACTION),
        Field("serialisation_efficiency", "Serialisation", Unit.FRACTION),
        Field("transfer_efficiency", "Transfer", Unit.FRACTION),
        Field("io_efficiency", "I/O", Unit.FRACTION),
        Field("computation_scalability", "Computation", Unit.FRACTION),
    )
    factors = {
        "parallel_efficiency": "",
        "load_balance": " LB",
        "communication_efficiency": " comm",
    }
    hybrid = columns_of(
        records,
        name,
        Field("ranks", "Ranks", Unit.COUNT),
        Field("threads", "Threads", Unit.COUNT),
        *(
            Field(f"{model}_{factor}", model.upper() + title, Unit.FRACTION)
            for model in ("mpi", "omp")
            for factor, title in factors.items()
        ),
    )
    loads = (point.run.load for series in study for point in series.points)
    is_hybrid = any(load and load.ranks > 1 and load.threads > 1 for load in loads)
    io = " × I/O" if any(record["io_efficiency"] for record in records) else ""
    is_compared = any(record["global_efficiency"] for record in records)
    return [
        Table(
            "pop",
            "POP efficiencies",
            overall,
            "Global = parallel × computation. " * is_compared
            + f"Parallel = balance × communication{io}.",
            detail=not any(record["load_balance"] or is_compared for record in records)
            and all(record["workers"] == 1 for record in records),
        ),
        Table(
            "pop_hybrid",
            "POP efficiencies of MPI and OpenMP",
            hybrid,
            f"Parallel = MPI × OMP{io}. Each is its load balance (LB) × its communication.",
            detail=not is_hybrid,
        ),
    ]


def _computation(study: Sequence[ScalingSeries], name: Field, records: Records) -> list[Table]:
    columns = columns_of(
        records,
        name,
        _WORKERS,
        _size(study),
        Field("computation_scalability", "Computation", Unit.FRACTION),
        Field("instruction_scalability", "Instructions", Unit.FRACTION),
        Field("ipc_scalability", "IPC", Unit.FRACTION),
        Field("frequency_scalability", "Frequency", Unit.FRACTION),
        Field("instructions", "", Unit.COUNT),
        Field("ipc", "Per cycle", Unit.NUMBER),
        Field("frequency_hz", "Clock", Unit.HERTZ),
    )
    is_compared = any(record["computation_scalability"] for record in records)
    note = "Computation = instructions × IPC × frequency, each against the baseline." * is_compared
    is_bare = not (is_compared or any(record["cycles"] for record in records))
    table = Table("computation", "Counters in useful time", columns, note, detail=is_bare)
    return [table] if records else []


def _ranked(
    rankings: Sequence[tuple[ScalingSeries, Sequence[Any]]], by: str
) -> tuple[list[dict[str, Any]], list[int]]:
    """All records, and the rows of each series' first few."""
    records: list[dict[str, Any]] = []
    shown = []
    for series, ranking in rankings:
        last = series.fastest[-1]
        for place, each in enumerate(ranking):
            if place < _SHOWN_REGIONS and getattr(each, by) > _VISIBLE * last.time_s:
                shown.append(len(records))
            records.append({"series": series.name, "workers": last.workers} | vars(each))
    return records, shown


def _losses(study: Sequence[ScalingSeries], name: Field) -> Table:
    records, shown = _ranked([(series, series.losses) for series in study], "loss_s")
    columns = columns_of(
        records,
        name,
        *_REGION,
        Field("cause", "Cause", Unit.TEXT),
        Field("time_s", "Time", Unit.SECONDS),
        Field("ideal_s", "Ideal", Unit.SECONDS),
        Field("loss_s", "Lost", Unit.SECONDS),
    )
    title = "Time lost in the largest run, on its busiest worker"
    return Table("losses", title, columns, shown=shown, detail=not shown)


def _imbalance(study: Sequence[ScalingSeries], name: Field) -> Table:
    loads = [(series, series.fastest[-1].run.load) for series in study]
    rankings = [(series, region_balance(load)) for series, load in loads if load]
    records, shown = _ranked(rankings, "balance_gain_s")
    has_ranks = any(load and load.ranks > 1 for _, load in loads)
    has_threads = any(load and load.threads > 1 for _, load in loads)
    columns = columns_of(
        records,
        name,
        *_REGION,
        Field("mean_s", "Mean", Unit.SECONDS),
        Field("max_s", "Max", Unit.SECONDS),
        Field("max_rank", "Rank" if has_ranks else "", Unit.INDEX),
        Field("max_thread", "Thread" if has_threads else "", Unit.INDEX),
        Field("imbalance", "Imbalance", Unit.NUMBER, optional=True),
        Field("balance_gain_s", "Gain", Unit.SECONDS),
        Field("is_serial", "", Unit.TEXT),
    )
    title = "Load imbalance in the largest run, and what balance would gain"
    return Table("imbalance", title, columns, shown=shown, detail=not shown)


def _laws(study: Sequence[ScalingSeries], efficiency: float) -> Table:
    columns = columns_of(
        [law_record(series, efficiency) for series in study],
        Field("name", "Series", Unit.TEXT),
        Field("law", "Law", Unit.TEXT),
        Field("growth_exponent", "Exponent", Unit.NUMBER),
        Field("law_fits", "", Unit.TEXT),
        Field("serial_fraction", "Serial", Unit.FRACTION),
        Field("serial_fraction_low", "From", Unit.FRACTION),
        Field("serial_fraction_high", "To", Unit.FRACTION),
        Field("speedup_limit", "Limit", Unit.NUMBER),
        Field("max_workers_measured", "Efficient to", Unit.COUNT),
        Field("max_workers_by_law", "By the law", Unit.COUNT),
    )
    return Table("laws", "Fitted laws", columns, detail=True)

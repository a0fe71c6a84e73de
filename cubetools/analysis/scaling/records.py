"""A series as plain records, which JSON and the tables share."""

from typing import Any

from cubetools.analysis.scaling.efficiency import region_balance
from cubetools.analysis.scaling.series import Point, ScalingSeries
from cubetools.profile.region import Category


def law_record(series: ScalingSeries, efficiency: float) -> dict[str, Any]:
    fit = series.fit
    low, high = fit.interval if fit and fit.interval else (None, None)
    return {
        "name": series.name,
        "scaling": "size" if series.parameter else "weak" if series.weak else "strong",
        "growth_exponent": series.growth and series.growth.exponent,
        "law": fit and fit.law,
        "law_fits": fit and fit.holds,
        "objection": fit and (fit.objection or None),
        "serial_fraction": fit and fit.alpha,
        "serial_fraction_low": low,
        "serial_fraction_high": high,
        "misfit": fit and fit.misfit,
        "speedup_limit": fit and fit.limit,
        "max_workers_measured": series.most_efficient_workers(efficiency)
        if series.points[0].has_baseline
        else None,
        "max_workers_by_law": fit and fit.most_workers(efficiency),
    }


def run_record(point: Point) -> dict[str, Any]:
    run = point.run
    return {
        "workers": run.workers,
        "ranks": run.ranks,
        "threads": run.threads,
        "size": run.size,
        "variant": run.name.variant or None,
        "path": str(run.load.path) if run.load else None,
        "time_s": point.time_s,
        "startup_s": run.load and run.load.wall_time_s - run.load.time_s,
        "steps": run.steps,
        "time_per_step_s": run.step_s,
        "repeats": len(point.repeats),
        "spread": point.repeats.spread,
        "speedup": point.speedup if point.has_baseline else None,
        "efficiency": point.efficiency if point.has_baseline else None,
        "weak_efficiency": point.weak_efficiency if point.has_baseline else None,
        "serial_efficiency": point.serial_efficiency,
        "karp_flatt": point.karp_flatt,
        "superlinear": point.superlinear,
        **vars(point.balance),
    }


def series_data(series: ScalingSeries, efficiency: float) -> dict[str, Any]:
    return law_record(series, efficiency) | {
        "runs": [run_record(point) | _profile_data(point) for point in series.points],
        "losses": [vars(loss) for loss in series.losses],
    }


def _profile_data(point: Point) -> dict[str, Any]:
    if not (point.pop and (load := point.run.load)):
        return dict.fromkeys(("pop", "categories", "counters", "io")) | {
            "useful_s": [],
            "regions": [],
        }
    return {
        "pop": vars(point.pop) | point.factors._asdict(),
        "counters": load.computation.data(),
        "io": load.files and load.files._asdict() | {"bandwidth": load.files.bandwidth},
        "categories": {each.key: float(load.category_s[each]) for each in Category},
        "useful_s": load.useful_s,
        "regions": [vars(region) for region in region_balance(load)],
    }

import math
from typing import Unpack

from cubetools.analysis.filter.choice import Budget, Limits, choose
from cubetools.analysis.filter.result import FilterResult
from cubetools.analysis.inputs.profiles import Measurement, load
from cubetools.errors import InputError
from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.output import output_file
from cubetools.narrowing import Narrow
from cubetools.profile.overhead import overhead_warning
from cubetools.quantities import as_bytes, as_fraction, as_seconds
from cubetools.workers import Scheduler


def filter(
    run: Measurement,
    output: StrPath | None = None,
    *,
    max_time: float | str | None = None,
    min_share: float | str | None = None,
    max_size: float | str | None = None,
    max_memory: float | str | None = None,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    **narrow: Unpack[Narrow],
) -> FilterResult:
    """A Score-P filter file for the short, frequent functions. It is written to `output`, if given.

    By default, what measuring costs the run decides. Given either limit, a function goes if it has
    at most `max_time` seconds of its own per visit (1e-6), and at least `min_share` of the visits
    of the busiest process (1 %). More go until the whole trace has at most `max_size` bytes, and
    needs a `SCOREP_TOTAL_MEMORY` of at most `max_memory`.
    """
    limits = None
    if max_time is not None or min_share is not None:
        limits = Limits(
            1e-6 if max_time is None else as_seconds(max_time),
            0.01 if min_share is None else as_fraction(min_share),
        )
        if not limits.max_time > 0 or not 0 <= limits.min_share <= 1:
            raise InputError("The time per visit must be above 0, and the share from 0 to 1.")
    budget = Budget(
        *(math.inf if each is None else as_bytes(each) for each in (max_size, max_memory))
    )
    if not all(each > 0 for each in budget):
        raise InputError("A size must be above 0.")
    profile = load(run, jobs=jobs, scheduler=scheduler, **narrow)
    applied = profile.path.with_name("scorep.filter")  # Score-P keeps a copy of what it applied.
    result = FilterResult(
        subject=profile.subject,
        choice=choose(profile, limits, budget),
        budget=budget,
        total_visits=profile.total_visits or 0,
        limits=limits,
        output=None if output is None else output_path(output),
        earlier=applied.read_text("utf-8", "replace").strip("\n") if applied.is_file() else "",
        narrowed=(profile.narrowing,),
        warnings=tuple(each for each in profile.warnings if each not in overhead_warning(profile)),
    )
    if result.output:
        with output_file(result.output, [profile.path, applied]) as file:
            file.write(result.text.encode())
    return result

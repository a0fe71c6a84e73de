"""What to tell a user whose measurement cannot carry advice."""

from dataclasses import dataclass

from cubetools.analysis.tasks.statistics import Flaw
from cubetools.results.description import Finding

_TAG = """\
cubetools header -o cubetools_depth.h

#include "cubetools_depth.h"
#pragma omp task
{
    CUBETOOLS_DEPTH(depth);   /* 0 in the outermost tasks */
    ...
}

scorep --user gcc -fopenmp ...
SCOREP_TOTAL_MEMORY=3900M SCOREP_PAGE_SIZE=4M ./program"""

_TRACE = "SCOREP_ENABLE_TRACING=true SCOREP_TOTAL_MEMORY=2G ./program SMALL_INPUT"
_UNTIE = (
    "Remove the untied clause, or have OPARI2 tie every task:",
    "scorep --thread=omp:opari2 --opari=--omp-task-untied=no-warn gcc ...",
    "Measure again without the untied clause.",
)
_TRACE_OR_TAG = (
    "Trace a small input with SCOREP_ENABLE_TRACING=true, or tag each task with a region per "
    "depth (`cubetools header`)."
)

# The cause, the reason, the action, its code, and the action as a warning.
_ADVICE = {
    Flaw.TICKS: (
        "its times are clock ticks, not seconds",
        "Score-P's thread_tuple format writes them so. Only the task counts are sound.",
        "Measure again in the default format:",
        "SCOREP_PROFILING_FORMAT=cube4 ./program",
        "Measure again with SCOREP_PROFILING_FORMAT=cube4.",
    ),
    Flaw.NO_TIME: (
        "its tasks took no time at all",
        "The timer is too coarse for them. Only the task counts are sound.",
        "Measure again with a finer timer:",
        "SCOREP_TIMER=clock_gettime ./program",
        "Measure again with SCOREP_TIMER=clock_gettime.",
    ),
    Flaw.UNTIED: (
        "its times are impossible",
        "Score-P cannot follow a task that moves between threads. Only the number of tasks and "
        "their total time, taken from the stubs, are sound.",
        *_UNTIE,
    ),
    Flaw.MIGRATED: (
        "its tasks cannot be followed",
        "Some stop and go on out of turn or on another thread, as untied tasks do. So there is "
        "no task graph, and only the number of tasks is sound.",
        *_UNTIE,
    ),
    Flaw.INCOMPLETE: (
        "some of its task events are missing",
        "Not every task has its creation, start and end: the trace is a cut, recording was "
        "paused, or tasks were cancelled. So there is no task graph, and the numbers are those of "
        "the recorded creations.",
        "Trace a whole run on a small input:",
        _TRACE,
        "Trace a whole run.",
    ),
    Flaw.NO_DEPTHS: (
        "it records no depths",
        "Score-P never puts a task's depth in a profile by itself. The totals are sound.",
        "Trace a small input, which needs no change to the code. Or tag the depth in each task "
        "with `cubetools header`, and profile again.",
        _TRACE,
        _TRACE_OR_TAG,
    ),
    Flaw.SOME_DEPTHS: (
        "some of its tasks have no depth",
        "The totals are sound.",
        "Tag the depth as the first statement of every task of the recursion, and measure again:",
        _TAG,
        _TRACE_OR_TAG,
    ),
    Flaw.WRONG_DEPTHS: (
        "its depths are wrong",
        "Some Score-P releases book a depth parameter wrongly on worker threads, and a tag that "
        "does not change by one with each level looks the same. The totals are sound.",
        "Tag each task once, with a region for each depth, and measure again:",
        _TAG,
        _TRACE_OR_TAG,
    ),
}


@dataclass(frozen=True)
class Withheld:
    what: str
    """What cannot be given: `No cut-off for queens.c:33`."""
    flaw: Flaw
    evidence: str = ""

    @property
    def finding(self) -> Finding:
        cause, reason, action, code, _ = _ADVICE[self.flaw]
        reason = f"{self.evidence} {reason}".strip()
        return Finding(f"{self.what}: {cause}.", reason, action, code, tone="problem")

    @property
    def warning(self) -> str:
        """The same in short, for scripts that read only warnings."""
        return f"{self.finding.headline} {_ADVICE[self.flaw][-1]}"

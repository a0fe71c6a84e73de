"""`report` on large profiles and on a trace: its time, and the size of its page."""

from functools import partial
from pathlib import Path

from benchmarks import profile_inputs, trace_inputs
from benchmarks.case import Case, Program, Scratch, cubetools, python
from benchmarks.peers import cube_calltree, pycubexr

_REPORT_AND_WEIGH = """
import os, sys, cubetools
cubetools.report(sys.argv[1], output=sys.argv[2])
size = os.path.getsize(sys.argv[2])
sys.exit(f"the page has {size:,} bytes, over 8 MB" if size > 8e6 else 0)
"""


def _reports(path: Path, page: Path) -> list[Program]:
    return [
        cubetools("report", path, "-o", page),
        python("cubetools.report, page under 8 MB", _REPORT_AND_WEIGH, path, page),
    ]


def profile(shape: str, scratch: Scratch) -> Case:
    path, about = profile_inputs.profile(scratch, shape), str(profile_inputs.shape(scratch, shape))
    ours = _reports(path, scratch.folder / f"{shape}.html")
    if shape == "large":
        return Case(about, ours, most_s=5)
    return Case(about, ours, [pycubexr(path), *([cube_calltree(path)] if shape == "wide" else [])])


def trace(scratch: Scratch) -> Case:
    anchor, about = trace_inputs.otf2_trace(scratch, 20_000_000, 64)
    return Case(about, _reports(anchor, scratch.folder / "trace.html"), most_s=10)


CASES = {f"report-{shape}": partial(profile, shape) for shape in ("large", "tall", "wide")} | {
    "report-trace": trace
}

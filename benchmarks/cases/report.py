"""`report` on large profiles: its time, and the size of its page."""

from functools import partial

from benchmarks import profile_inputs
from benchmarks.case import Case, Scratch, cubetools, python

_REPORT_AND_WEIGH = """
import os, sys, cubetools
cubetools.report(sys.argv[1], output=sys.argv[2])
size = os.path.getsize(sys.argv[2])
sys.exit(f"the page has {size:,} bytes, over 5 MB" if size > 5e6 else 0)
"""


def report(shape: str, most_s: float | None, scratch: Scratch) -> Case:
    path, page = profile_inputs.profile(scratch, shape), scratch.folder / f"{shape}.html"
    ours = [
        cubetools("report", path, "-o", page),
        python("cubetools.report, page under 5 MB", _REPORT_AND_WEIGH, path, page),
    ]
    return Case(str(profile_inputs.shape(scratch, shape)), ours, most_s=most_s)


CASES = {
    f"report-{shape}": partial(report, shape, most_s)
    for shape, most_s in (("large", 5.0), ("tall", None), ("wide", None))
}

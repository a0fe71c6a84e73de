"""The largest pages in a browser: each opens in a second, and answers a click in 100 ms."""

from functools import partial
from pathlib import Path

import cubetools
from benchmarks import page_timing, profile_inputs, trace_inputs
from benchmarks.case import Case, Scratch, python


def page(shape: str, scratch: Scratch) -> Case:
    if shape == "trace":
        path, about = trace_inputs.otf2_trace(scratch, 20_000_000, 64)
    else:
        path = profile_inputs.profile(scratch, shape)
        about = str(profile_inputs.shape(scratch, shape))
    file = scratch.folder / f"{shape}.html"
    cubetools.report(path, output=file)
    name = "opens in 1 s, clicks in 100 ms"
    return Case(about, [python(name, Path(page_timing.__file__), file)], most_s=30)


CASES = {f"page-{shape}": partial(page, shape) for shape in ("large", "tall", "wide", "trace")}

"""`export` of every value as CSV, of a difference as CUBE, and of timelines."""

from dataclasses import replace
from functools import partial

from benchmarks import profile_inputs, trace_inputs
from benchmarks.case import Case, Program, Scratch, cubetools
from benchmarks.peers import pycubexr, pycubexr_to_csv


def by_location(scratch: Scratch) -> Case:
    size = profile_inputs.Shape(scratch.scaled(1_250), 256, 8)
    path = scratch.made("export.cubex", partial(profile_inputs.write_profile, size=size))

    def export(ending: str) -> Program:
        output = scratch.folder / f"export.{ending}"
        return cubetools("export", path, "--by-location", "-o", output, name=f"export to {ending}")

    peers = [
        pycubexr_to_csv(path, scratch.folder / "peer.csv"),
        replace(export("parquet"), target=1.5),
    ]
    return Case(str(size), [export("csv")], peers, most_mb=250)


def difference(scratch: Scratch) -> Case:
    base, other = (profile_inputs.profile(scratch, "large", seed) for seed in (1, 2))
    ours = cubetools("export", other, "--minus", base, "-o", scratch.folder / "difference.cubex")
    peers = [
        pycubexr(base, target=2.6, name="pycubexr, one profile"),
        Program("cube_diff", ["cube_diff", "-o", scratch.folder / "peer", other, base], target=0.1),
    ]
    return Case(f"two of {profile_inputs.shape(scratch, 'large')}", [ours], peers, most_mb=300)


def timeline(events: int, ranks: int, scratch: Scratch) -> Case:
    """No peer converts a trace, but one prints it."""
    anchor, about = trace_inputs.otf2_trace(scratch, events, ranks)
    ours = cubetools("export", anchor, "-o", scratch.folder / "export.perfetto.json.gz")
    return Case(about, [ours], [Program("otf2-print", ["otf2-print", anchor])], most_mb=400)


CASES = {
    "export-by-location": by_location,
    "export-difference": difference,
    "export-timeline": partial(timeline, 3_000_000, 4),
    "export-timeline-window": partial(timeline, 20_000_000, 64),
}

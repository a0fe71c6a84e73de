"""`export` of every value, as CSV, against a script and against our own Parquet."""

from dataclasses import replace
from functools import partial

from benchmarks import profile_inputs
from benchmarks.case import Case, Program, Scratch, cubetools
from benchmarks.peers import pycubexr_to_csv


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


CASES = {"export-by-location": by_location}

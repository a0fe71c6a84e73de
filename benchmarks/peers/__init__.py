"""Programs that do a case's work with another tool."""

from pathlib import Path

from benchmarks.case import HALF, Program, python

_HERE = Path(__file__).parent


def pycubexr(*profiles: Path, target: float = HALF, name: str = "pycubexr") -> Program:
    return python(name, _HERE / "pycubexr_totals.py", *profiles, target=target)


def pycubexr_to_csv(profile: Path, output: Path) -> Program:
    return python("pycubexr and pandas", _HERE / "pycubexr_csv.py", profile, output)


def numpy_floor(profile: Path) -> Program:
    return python("NumPy floor", _HERE / "numpy_floor.py", profile, target=None)


def cube_calltree(profile: Path, target: float = HALF) -> Program:
    return Program("cube_calltree", ["cube_calltree", "-m", "time", profile], target=target)


def otf2_print(anchor: Path, target: float = HALF) -> Program:
    return Program("otf2-print --silent", ["otf2-print", "--silent", anchor], target=target)

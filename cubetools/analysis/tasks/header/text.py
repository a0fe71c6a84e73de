"""The C and C++ header that tags tasks with their depth."""

from importlib.resources import files


def depth_header() -> str:
    return files(__package__).joinpath("cubetools_depth.h").read_text("ascii")

from importlib.resources import files

from cubetools.file_names import output_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.output import output_file


def header(output: StrPath | None = None) -> str:
    """The C and C++ header that tags task depths and sizes. Given `output`, also writes it."""
    text = files(__package__).joinpath("cubetools_depth.h").read_text("ascii")
    if output is not None:
        with output_file(output_path(output)) as file:
            file.write(text.encode())
    return text

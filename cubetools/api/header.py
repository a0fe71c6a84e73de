from cubetools.file_names import user_path
from cubetools.readers.experiment import StrPath
from cubetools.writers.header import depth_header
from cubetools.writers.output import whole_output


def header(output: StrPath | None = None) -> str:
    """The C and C++ header that tags tasks with their depth. Given `output`, also writes it."""
    text = depth_header()
    if output is not None:
        with whole_output(user_path(output)) as draft:
            draft.write_text(text, "ascii")
    return text

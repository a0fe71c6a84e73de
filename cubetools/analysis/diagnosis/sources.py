"""The text of a source line, where the program's files are at hand."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from cubetools.results.description import Place
from cubetools.signatures import function_name

# A measurement can name any file, and a report is sent around.
_SOURCE = re.compile(
    r".*\.(c|cc|cpp|cxx|c\+\+|cu|h|hh|hpp|hxx|py|f|for|ftn|fpp|f\d\d)", re.IGNORECASE
)
_LONGEST_LINE = 200
# A compiler may give a function the line of its brace, or of its first statement.
_LINES_ABOVE = 3


def source_line(place: Place, measurement: Path) -> str:
    """`cg.c:44: #pragma omp for`. It is empty where the file does not have what was measured."""
    if not place.file or not place.line:
        return ""
    recorded = PurePath(place.file)
    is_directive = place.region.startswith("!$omp")
    expected = "omp" if is_directive else function_name(place.region).rpartition(":")[2].strip("_")
    folder = measurement.absolute().parent
    for file in (Path(recorded), *(each / recorded.name for each in (folder.parent, Path()))):
        with suppress(OSError, ValueError):
            if not file.is_file() or not _SOURCE.fullmatch(file.resolve().name):
                continue
            with file.open(encoding="utf-8", errors="replace") as text:
                first = max(place.line - 1 - _LINES_ABOVE * (not is_directive), 0)
                lines = list(enumerate(islice(text, first, place.line), first + 1))
            for number, line in lines[::-1]:
                if expected.casefold() in line.casefold():
                    return f"{recorded.name}:{number}: {line.strip()[:_LONGEST_LINE]}"
    return ""

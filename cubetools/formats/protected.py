"""Tells the files of a measurement, which no output may replace."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

_ENDING = re.compile(
    r"\.(cubex?|otf2|def|evt|prv|pcf|row|mpit)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE
)
_CONTENT = re.compile(
    rb"""
      .{257}ustar                        # A CUBE4 profile, or a tarred run
    | <\?xml[^>]*>\s*<cube\b             # CUBE3
    | \x03[\x42\x23]                     # Any file of OTF2: a chunk's mark and its byte order
    | (\xef\xbb\xbf)?\#Paraver | DEFAULT_OPTIONS\s | LEVEL\ \w+\ SIZE\ \d
    | Stage\ Name,Event\ Name, | size\ =\ \d+\s+LocalTimes  # PETSc's logs
    """,
    re.VERBOSE | re.DOTALL,
)
# Outside a run's folder these names are free: users call their own filter scorep.filter.
_RECORDS_OF_A_RUN = ("scorep.cfg", "scorep.filter", "scorep.log", "scout.log", "MANIFEST.md")
_SIGNS_OF_A_RUN = ("scorep.cfg", "profile.cubex", "profile.cubex.gz", "traces.otf2")
_START_BYTES = 4096
OUR_NAME = "cubetools"
"""It owns the members of the profiles that we write. They are outputs, and may be replaced."""
_OWNER_AT = 265


def is_measurement(file: Path) -> bool:
    """Of a regular file, by its name or its content."""
    file = file.resolve()
    if file.name in _RECORDS_OF_A_RUN:
        return any(file.with_name(name).exists() for name in _SIGNS_OF_A_RUN)
    with file.open("rb") as stream:
        start = stream.read(_START_BYTES)
    with suppress(zlib.error):
        start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, _START_BYTES)
    is_ours = start.startswith(f"{OUR_NAME}\0".encode(), _OWNER_AT)
    return not is_ours and bool(_ENDING.search(file.name) or _CONTENT.match(start))

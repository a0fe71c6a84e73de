"""Writes a file or folder whole or not at all, and never over an input or a measurement."""

import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from cubetools.errors import OutputError
from cubetools.file_names import STANDARD_OUTPUT, is_open_as, is_standard_output

_DESCRIPTOR = re.compile(r"/(?:dev|proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40
_DRAFT = ".cubetools-"
_MEASURED_ENDING = re.compile(
    r"\.(cubex?|otf2|def|evt|prv|pcf|row|mpit)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE
)
_MEASURED_START = re.compile(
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


@contextmanager
def output_file(target: Path, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A file is replaced once the new one is whole. A stream is written to where it stands."""
    with _naming(target):
        # Unlike `exists`, this lets a loop of links be an error.
        with suppress(FileNotFoundError):
            target.stat()
            if target.is_dir() or target.is_block_device():
                raise OutputError(f"{target} is not a regular file. Give the name of a file.")
            if any(source.exists() and target.samefile(source) for source in inputs):
                raise OutputError(f"{target} is an input. Choose another name for the output.")
            if not is_stream(target) and is_measurement(target):
                raise OutputError(f"{target} belongs to a measurement. Choose another name.")
        if is_standard_output(target):
            if not hasattr(sys.stdout, "buffer"):
                problem = "Standard output is closed, or takes only text."
                raise OutputError(f"{problem} Give the name of a file.")
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif (descriptor := _descriptor(target)) is not None and descriptor >= 0:
            # Opening its name again would start at a position of our own.
            with open(descriptor, "wb", closefd=False) as file:
                yield file
        elif is_stream(target):
            with target.open("ab") as file:
                yield file
        else:
            yield from _replacing(Path(os.path.realpath(target)))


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
    return not is_ours and bool(_MEASURED_ENDING.search(file.name) or _MEASURED_START.match(start))


def is_stream(target: Path) -> bool:
    """A pipe, a terminal or another character device, or a file that is open for us already."""
    is_special = target.is_fifo() or target.is_char_device()
    return is_special or is_standard_output(target) or _descriptor(target) is not None


@contextmanager
def output_folder(target: Path) -> Iterator[Path]:
    """Yields an empty folder by its absolute path. Its content moves to the new or empty target."""
    with _naming(target):
        if target == STANDARD_OUTPUT or (target.exists() and not target.is_dir()):
            raise OutputError(f"{target} is not a folder. Give the name of a new folder.")
        place = Path(os.path.realpath(target))
        # One that exists is kept: it has its mode, and may be a working directory or a mount.
        is_new = not place.exists()
        if not is_new:
            _check_empty(target)
        with TemporaryDirectory(dir=place.parent if is_new else place, prefix=_DRAFT) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            try:
                yield draft
            except OutputError as error:
                # An output inside this one would name the draft, which the user never sees.
                raise OutputError(str(error).replace(str(draft), str(target))) from error
            if is_new:
                draft.rename(place)
                return
            _check_empty(target, but=draft.parent.name)
            with ExitStack() as undo:
                for each in list(draft.iterdir()):
                    undo.callback(each.rename(place / each.name).rename, each)
                undo.pop_all()


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # Its reader has had enough, which needs no message.
    except OSError as error:
        raise OutputError(f"Cannot write {target}: {error.strerror or error}.") from error


def _check_empty(folder: Path, but: str = "") -> None:
    if held := next((each.name for each in folder.iterdir() if each.name != but), None):
        raise OutputError(f"The folder {folder} is not empty: it holds {held}. Name a new one.")


def _descriptor(target: Path) -> int | None:
    """The number of the open file that a path leads to, or -1 for another process's."""
    if is_open_as(target, 2):
        return 2
    for _ in range(_MOST_LINKS):
        target = Path(os.path.realpath(target.parent), target.name)
        if found := _DESCRIPTOR.fullmatch(str(target)):
            return int(found["number"]) if found["process"] in (None, str(os.getpid())) else -1
        if not target.is_symlink():
            break
        target = target.parent / target.readlink()
    return None


def _replacing(place: Path) -> Iterator[BinaryIO]:
    if place.exists():
        # A rename would get round the file's own write protection.
        os.close(os.open(place, os.O_WRONLY))
    with TemporaryDirectory(dir=place.parent, prefix=_DRAFT) as scratch:
        draft = Path(scratch, "draft")
        with draft.open("wb") as file:
            yield file
        # There may be no old file, only root may give one away, and some file systems have
        # neither owners nor modes.
        with suppress(OSError):
            os.chown(draft, -1, place.stat().st_gid)
            os.chown(draft, place.stat().st_uid, -1)
        with suppress(OSError):
            shutil.copystat(place, draft)  # Unlike `copymode`, it brings the access control list.
            os.utime(draft)
        draft.replace(place)

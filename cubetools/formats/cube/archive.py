"""The tar archive of a `.cubex` file: where each member's bytes lie."""

import gzip
import io
import os
import re
import weakref
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from pycubexr.utils.custom_tarinfo import nti

from cubetools.errors import InputError, cannot_read
from cubetools.formats.cube import limits
from cubetools.formats.faults import damaged, incomplete, stand_in, unpack_first

ANCHOR = "anchor.xml"

_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK = 512
_PAX_SIZE = re.compile(rb"(?:^|\n)\d+ size=(\d+)\n")


class Member(NamedTuple):
    offset: int
    size: int


@dataclass(frozen=True)
class Archive:
    """Needs no closing: it opens the file for each read."""

    path: Path
    members: Mapping[str, Member]
    is_whole: bool
    """Whether it has its end mark. If not, members may be lost."""
    source: str
    version: tuple[int, int]
    unpacked: IO[bytes] | None
    """Keeps the temporary copy of a gzipped file in being."""

    def open(self) -> io.FileIO:
        try:
            file = io.FileIO(self.source)
        except OSError as error:
            raise cannot_read(self.path, error) from error
        if _version(os.fstat(file.fileno())) != self.version:
            file.close()
            raise InputError(f"{self.path} has changed since it was opened. Load it again.")
        return file

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        member = self.members[name]
        left = max(member.size - start, 0)
        with self.open() as file:
            file.seek(member.offset + start)
            return file.read(left if size is None else min(size, left))

    def anchor(self) -> bytes:
        what = "bytes of definitions"
        limits.check(self.members[ANCHOR].size, limits.ANCHOR_BYTES, what)
        text = self.read(ANCHOR)
        if not text.startswith(_GZIP_MAGIC):
            return text
        try:
            _gunzip(io.BytesIO(text), unpacked := io.BytesIO(), limits.ANCHOR_BYTES, what)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise damaged(self.path, f"{ANCHOR} cannot be gunzipped ({error})") from error
        return unpacked.getvalue()


def open_archive(path: Path) -> Archive:
    try:
        if not path.is_file() and path.exists():
            raise InputError(f"{path} is not a regular file. Give a scorep-* folder or a .cubex.")
        with path.open("rb") as file:
            unpacked = _gunzipped(path, file) if file.peek(2).startswith(_GZIP_MAGIC) else None
            status = os.fstat((unpacked or file).fileno())
            members, is_whole = _list_members(path, unpacked or file, status.st_size)
    except OSError as error:
        raise cannot_read(path, error) from error
    if ANCHOR not in members:
        if is_whole and not any(name.endswith((".data", ".index")) for name in members):
            raise unpack_first(path, "tar -xf")
        raise incomplete(path, f"it has no {ANCHOR}, which Score-P writes last")
    source = unpacked.name if unpacked else str(path.absolute())
    return Archive(path, members, is_whole, source, _version(status), unpacked)


def _list_members(path: Path, file: IO[bytes], length: int) -> tuple[dict[str, Member], bool]:
    # `tarfile` rejects the wrong checksums of several CubeW releases, stops at the empty block
    # that CubeW puts after a member of whole blocks, and takes longer than all the rest of
    # opening an ordinary profile.
    members: dict[str, Member] = {}
    offset, empty_blocks, pax_size = 0, 0, None
    for entry in range(limits.MEMBERS + 2):
        limits.check(entry, limits.MEMBERS, "archive members")
        file.seek(offset)
        header = file.read(_BLOCK)
        offset += _BLOCK
        if entry == 0:
            _check_kind(path, header)
        empty_blocks = empty_blocks + 1 if header == bytes(_BLOCK) else 0
        if len(header) < _BLOCK or empty_blocks == 2:
            break
        if empty_blocks:
            continue
        name = header[:100].partition(b"\0")[0].rpartition(b"/")[2].decode(errors="replace")
        size, pax_size = pax_size or _size(header), None
        if size < 0:
            raise damaged(path, f"its archive has a broken header at byte {offset - _BLOCK:,}")
        if offset + size > length:
            raise incomplete(path, f"it is cut short in {name}")
        kind = header[156:157]
        # A member of 8 GB or more has its size in a header of its own.
        if kind == b"x" and (found := _PAX_SIZE.search(file.read(min(size, _BLOCK)))):
            pax_size = int(found[1])
        elif kind in b"0\0":
            members[name] = Member(offset, size)
        offset += size + -size % _BLOCK
    # Zeros with more behind them are a hole in the file, not its end.
    file.seek(max(offset, length - 32 * _BLOCK))
    return members, empty_blocks == 2 and not file.read().strip(b"\0")


def _size(header: bytes) -> int:
    try:
        return int(nti(header[124:136]))
    except ValueError:
        return -1


def _check_kind(path: Path, start: bytes) -> None:
    if start.startswith(b"<?xml") and b'<cube version="3' in start:
        raise InputError(f"{path} is a CUBE3 profile. Convert it with CubeLib's cube3to4.")
    if not start:
        raise incomplete(path, "it is empty")
    if len(start) < _BLOCK or _size(start) < 0:
        raise stand_in(path) or InputError(
            f"{path} is not a CUBE4 profile. Give a scorep-* folder or its profile.cubex."
        )


def _gunzipped(path: Path, file: IO[bytes]) -> IO[bytes]:
    import tempfile

    copy = tempfile.NamedTemporaryFile(prefix="cubetools-", delete=False)  # noqa: SIM115
    # Unlike the file's own removal, this also runs at exit if the profile is never collected.
    weakref.finalize(copy, Path(copy.name).unlink, missing_ok=True)
    try:
        _gunzip(file, copy, limits.GZIPPED_FILE_BYTES, "gzipped bytes", "Unpack it with gunzip.")
    except EOFError as error:
        raise incomplete(path, "it is cut short, and cannot be gunzipped") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise damaged(path, f"it cannot be gunzipped ({error})") from error
    copy.flush()
    return copy


def _gunzip(source: IO[bytes], target: IO[bytes], most: int, what: str, advice: str = "") -> None:
    with gzip.open(source) as stream:
        while target.write(stream.read(1 << 20)):
            limits.check(target.tell(), most, what, advice)


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns

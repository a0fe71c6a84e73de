"""The tar archive of a `.cubex` file: where each member's bytes lie."""

import os
import tarfile
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pycubexr.utils.custom_tarinfo import TarInfoWithoutCheck

from cubetools.errors import InputError

ANCHOR = "anchor.xml"


@dataclass(frozen=True)
class Member:
    offset: int
    size: int


@dataclass(frozen=True)
class Archive:
    """Holds no open file, so that it pickles and needs no closing."""

    path: Path
    members: Mapping[str, Member]

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        member = self.members[name]
        left = max(member.size - start, 0)
        with self.path.open("rb") as file:
            file.seek(member.offset + start)
            return file.read(left if size is None else min(size, left))

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path} is damaged: {cause}. Copy it again, or measure again.")


def open_archive(path: Path) -> Archive:
    try:
        # Several CubeW releases write wrong header checksums; pycubexr's headers warn of each.
        with (
            warnings.catch_warnings(action="ignore"),
            tarfile.open(path, "r:", tarinfo=TarInfoWithoutCheck) as tar,
        ):
            members = {
                os.path.normpath(entry.name): Member(entry.offset_data, entry.size)
                for entry in tar
                if entry.isfile()
            }
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (tarfile.TarError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole CUBE4 profile ({error}). Give a scorep-* folder or its "
            "profile.cubex."
        ) from error
    archive = Archive(path.absolute(), members)
    if ANCHOR not in members:
        raise archive.damaged(f"it has no {ANCHOR}, which Score-P writes last")
    return archive

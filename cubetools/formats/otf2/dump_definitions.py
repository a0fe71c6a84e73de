"""A program that writes an archive's global definitions to standard output, as JSON.

OTF2's C library trusts its input and reports faults on standard error, so it runs in a process
of its own, where a damaged file can do no harm. This imports nothing from the package.
"""

import json
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def dump(anchor: str, kinds: list[str]) -> dict[str, Any]:
    import _otf2

    # Latin-1 carries any bytes across, and names need not be valid UTF-8.
    _otf2.Config.encoding = "latin-1"
    reader = _otf2.Reader_Open(os.fsencode(anchor).decode("latin-1"))
    found: dict[str, Any] = {
        "creator": _otf2.Reader_GetCreator(reader),
        "substrate": _otf2.Reader_GetFileSubstrate(reader),
        "chunk_bytes": _otf2.Reader_GetChunkSize(reader),
        "declared": _otf2.Reader_GetNumberOfGlobalDefinitions(reader),
        "declared_locations": _otf2.Reader_GetNumberOfLocations(reader),
    }
    if found["substrate"] != _otf2.SUBSTRATE_POSIX:
        return found
    _otf2.Reader_SetSerialCollectiveCallbacks(reader)
    definitions = _otf2.Reader_GetGlobalDefReader(reader)
    callbacks = _otf2.GlobalDefReaderCallbacks_New()
    collectors = {kind: _collector(found.setdefault(kind, [])) for kind in kinds}
    for kind, collect in collectors.items():
        getattr(_otf2, f"GlobalDefReaderCallbacks_Set{kind}Callback")(callbacks, collect)
    _otf2.Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, None)
    found["read"] = _otf2.Reader_ReadAllGlobalDefinitions(reader, definitions)
    return found


def _collector(rows: list[tuple[Any, ...]]) -> Callable[..., None]:
    return lambda _, *fields: rows.append(fields)


def _enum_name(member: Any) -> str:
    return str(member._names.get(member.value, "UNKNOWN"))


def _confine(definition_bytes: int) -> None:
    """The library allocates whatever a damaged count asks for; this makes that fail at once."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    generous = 2**29 + 200 * definition_bytes
    with suppress(ValueError):  # a lower limit is in force already
        resource.setrlimit(resource.RLIMIT_AS, (generous, generous))


if __name__ == "__main__":
    _confine(int(sys.argv[2]))
    sys.stdout.write(json.dumps(dump(sys.argv[1], sys.argv[3:]), default=_enum_name))

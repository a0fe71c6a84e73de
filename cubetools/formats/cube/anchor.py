"""The definitions in `anchor.xml`."""

import gzip
import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from cubetools.errors import InputError
from cubetools.formats.cube import limits
from cubetools.formats.cube.archive import ANCHOR, GZIP_MAGIC, Archive
from cubetools.formats.cube.locations import parse_locations
from cubetools.formats.cube.markup import (
    Fragment,
    NothingRecorded,
    key_values,
    remembering,
    without_comments,
)
from cubetools.formats.cube.metrics import StoredMetric, parse_metrics
from cubetools.formats.cube.program import Program, parse_program
from cubetools.profile.locations import Locations


@dataclass(frozen=True)
class Anchor:
    attributes: Mapping[str, str]
    metrics: Mapping[str, StoredMetric]
    program: Program
    locations: Locations


def read_anchor(archive: Archive) -> Anchor:
    with translating_errors(archive):
        system = system_section(archive)
        text = system.text
        program = _section(text, b"program", system.start)
        metrics = _section(text, b"metrics", program.start)
        # The counts come first, so that a refusal is quick.
        head = Fragment(text, 0, metrics.start)
        head.limit(b"<attr", limits.ATTRIBUTES, "attributes")
        metrics.limit(b"<metric", limits.METRICS, "metrics")
        program.limit(b"<region", limits.REGIONS, "regions", limits.SMALLER_TREE)
        program.limit(b"<cnode", limits.CALL_PATHS, "call paths", limits.SMALLER_TREE)
        program.limit(b"<parameter", limits.PARAMETERS, "parameters", limits.SMALLER_TREE)
        for tag in (b"<location ", b"<locationgroup", b"<thread", b"<process"):
            system.limit(tag, limits.LOCATIONS, "locations", limits.FEWER_LOCATIONS)
        return Anchor(
            _parse_attributes(head),
            parse_metrics(metrics),
            parse_program(program),
            parse_locations(system),
        )


def program_section(archive: Archive) -> Fragment:
    system = system_section(archive)
    return _section(system.text, b"program", system.start)


def system_section(archive: Archive) -> Fragment:
    text = without_comments(_text(archive))
    if b"</cube>" not in text[-1024:]:
        raise ValueError("it is cut short")
    return _section(text, b"system", len(text))


@contextmanager
def translating_errors(archive: Archive) -> Iterator[None]:
    try:
        yield
    except limits.PastLimit as error:
        raise InputError(f"{archive.path} {error}") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise archive.damaged(f"{ANCHOR} cannot be gunzipped ({error})") from error
    except NothingRecorded as error:
        raise InputError(
            f"{archive.path} has no {error}, so nothing was recorded. Check the instrumentation "
            "and the filter."
        ) from error
    except KeyError as error:
        raise archive.damaged(f"in {ANCHOR}, a tag lacks its {error.args[0].decode()}") from error
    except ValueError as error:
        raise archive.damaged(f"in {ANCHOR}, {error}") from error


def _text(archive: Archive) -> bytes:
    def check(size: int) -> None:
        limits.check(size, limits.ANCHOR_BYTES, "bytes of definitions")

    check(archive.members[ANCHOR].size)
    text = archive.read(ANCHOR)
    if not text.startswith(GZIP_MAGIC):
        return text
    with gzip.open(io.BytesIO(text)) as stream, io.BytesIO() as unpacked:
        while unpacked.write(stream.read(1 << 20)):
            check(unpacked.tell())
        return unpacked.getvalue()


def _section(text: bytes, tag: bytes, before: int) -> Fragment:
    """What the element holds."""
    stop = text.rfind(b"</%b>" % tag, 0, before)
    opening = text.find(b"<" + tag, 0, max(stop, 0))
    if opening < 0:
        raise ValueError(f"there is no <{tag.decode()}>")
    return Fragment(text, text.find(b">", opening) + 1, stop)


@remembering
def _parse_attributes(head: Fragment) -> Mapping[str, str]:
    return key_values(head.copy())

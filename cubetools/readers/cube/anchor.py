"""The definitions in `anchor.xml`, as the file has them."""

import gzip
import zlib
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from pycubexr.parsers.xml_parser_helper import parse_attrs, parse_region

from cubetools.model.arrays import Ints
from cubetools.model.calltree import CallTree, Parameter
from cubetools.model.locations import Locations
from cubetools.model.region import UNKNOWN, Region
from cubetools.readers.cube.archive import ANCHOR, Archive
from cubetools.readers.cube.metrics import StoredMetric, parse_metrics

_GZIP_MAGIC = b"\x1f\x8b"
# Score-P 1.x has no paradigm element, and names the adapter in the description.
_OLD_PARADIGMS = {"mpi": "mpi", "pomp": "openmp", "compiler": "compiler", "user": "user"}


@dataclass(frozen=True)
class Anchor:
    attributes: dict[str, str]
    metrics: list[StoredMetric]
    tree: CallTree
    """In document order, and not yet in normal form."""
    locations: Locations


def read_anchor(archive: Archive) -> Anchor:
    text = archive.read(ANCHOR)
    try:
        cube = ElementTree.fromstring(gzip.decompress(text) if text[:2] == _GZIP_MAGIC else text)
        anchor = Anchor(
            parse_attrs(cube),
            parse_metrics(_section(cube, "metrics")),
            _call_tree(_section(cube, "program")),
            _locations(_section(cube, "system")),
        )
    except (ElementTree.ParseError, OSError, EOFError, zlib.error) as error:
        raise archive.damaged(f"{ANCHOR} cannot be parsed ({error})") from error
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise archive.damaged(f"{ANCHOR} has a missing or wrong definition ({error})") from error
    if not len(anchor.tree) or not len(anchor.locations):
        raise archive.damaged("it has no call path or no location, so nothing was recorded")
    return anchor


def _section(cube: Element, tag: str) -> Element:
    section = cube.find(tag)
    if section is None:
        raise KeyError(tag)
    return section


def _region(element: Element) -> Region:
    parsed = parse_region(element)
    return Region(
        name=parsed.name or "",
        paradigm=parsed.paradigm or _OLD_PARADIGMS.get(parsed.description, UNKNOWN),
        role=parsed.role or UNKNOWN,
        file=parsed.mod or "",
        line=parsed.begin if parsed.begin > 0 else None,
        end_line=parsed.end if parsed.end > 0 else None,
        mangled_name=parsed.mangled_name or "",
    )


def _call_tree(program: Element) -> CallTree:
    # Equal definitions become one region, so that a stub and its task tree share it.
    distinct: dict[Region, int] = {}
    by_id = {
        element.attrib["id"]: distinct.setdefault(_region(element), len(distinct))
        for element in program.findall("region")
    }
    records: list[tuple[int, int, int, int]] = []
    parameters: dict[int, dict[str, Parameter]] = {}
    pending = [(element, -1, 0) for element in reversed(program.findall("cnode"))]
    while pending:
        element, parent, level = pending.pop()
        node = len(records)
        records.append(
            (parent, level, by_id[element.attrib["calleeId"]], int(element.attrib["id"]))
        )
        if len(element):
            pending += [(child, node, level + 1) for child in reversed(element.findall("cnode"))]
            if found := element.findall("parameter"):
                parameters[node] = {each.attrib["parkey"]: _parameter(each) for each in found}
    parents, levels, regions, ids = np.array(records, np.int64).reshape(-1, 4).T.copy()
    return CallTree(parents, levels, regions, np.zeros_like(ids), ids, list(distinct), parameters)


def _parameter(element: Element) -> Parameter:
    value = element.attrib["parvalue"]
    if element.get("partype") != "numeric":
        return value
    number = float(value)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _locations(system: Element) -> Locations:
    records: list[tuple[int, int, int, int]] = []
    names: list[str] = []
    # Cube syntax 4.0 calls them `process` and `thread`.
    for group in (*system.iter("locationgroup"), *system.iter("process")):
        rank = int(group.findtext("rank", "0"))
        for thread, location in enumerate(group.findall("location") + group.findall("thread")):
            is_cpu = location.findtext("type", "thread") == "thread"
            records.append((int(location.attrib["Id"]), rank, thread, is_cpu))
            names.append(location.findtext("name", ""))
    ids, ranks, threads, is_cpus = np.array(records, np.int64).reshape(-1, 4).T
    order: Ints = np.argsort(ids, kind="stable")
    return Locations(ranks[order], threads[order], is_cpus[order], [names[at] for at in order])

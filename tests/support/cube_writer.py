"""Writes small CUBE4 files with planted values, sharing no code with the reader."""

import gzip
import io
import re
import struct
import tarfile
import zlib
from dataclasses import dataclass, field
from xml.sax.saxutils import escape, quoteattr

import numpy as np


@dataclass(eq=False)
class Node:
    """`time` is exclusive. Each value is one number for all locations, or one per location."""

    name: str
    time: object = 0.0
    visits: object = 1
    children: list = field(default_factory=list)
    role: str = "function"
    paradigm: str = "compiler"
    file: str = ""
    line: int = -1
    parameters: dict = field(default_factory=dict)
    metrics: dict = field(default_factory=dict)


def omp(directive, where, time=0.0, visits=1, children=(), role=None):
    """An OpenMP region as Score-P names it: `omp("create task", "a.c:3")`."""
    file, _, line = where.partition(":")
    role = role or {"create task": "task create", "for": "loop"}.get(directive, directive)
    name = f"!$omp {directive} @{where}"
    return Node(name, time, visits, list(children), role, "openmp", file, int(line or -1))


def task_holder(*task_trees):
    return Node("TASKS", 0.0, 0, list(task_trees), "artificial", "openmp")


@dataclass
class MetricSpec:
    name: str
    dtype: str = "DOUBLE"
    storage: str = "EXCLUSIVE"
    unit: str = ""
    ghost: bool = False
    parts: int = 0
    """How many of the metrics that follow it are nested in it."""
    cubepl: str = ""
    """Its formulas, as XML."""


def derived(name, storage, expression, init="", rowwise=True, **aggregations):
    xml = f"<cubepl{'' if rowwise else ' rowwise=false'}>{escape(expression)}</cubepl>"
    xml += f"<cubeplinit>{escape(init)}</cubeplinit>" if init else ""
    for kind, text in aggregations.items():
        xml += f"<cubeplaggr cubeplaggrtype={kind}>{escape(text)}</cubeplaggr>"
    return MetricSpec(name, storage=storage, cubepl=xml)


TIME = MetricSpec("time", "DOUBLE", "INCLUSIVE", "sec")
VISITS = MetricSpec("visits", "UINT64", "EXCLUSIVE", "occ")
MIN_TIME = MetricSpec("min_time", "MINDOUBLE", "EXCLUSIVE", "sec")
MAX_TIME = MetricSpec("max_time", "MAXDOUBLE", "EXCLUSIVE", "sec")
_CODES = {"UINT64": "u8", "INT64": "i8", "INTEGER": "i8", "INT16": "i2", "UINT32": "u4"}


def depth_first(roots):
    nodes, pending = [], list(reversed(roots))
    while pending:
        nodes.append(pending.pop())
        pending += reversed(nodes[-1].children)
    return nodes


def write_cube(
    path,
    roots,
    ranks=1,
    threads=1,
    metrics=(VISITS, TIME),
    byte_order="<",
    compressed=False,
    attributes=None,
):
    """Writes `path`, or `path/profile.cubex` unless it ends in .cubex. Ids are depth first."""
    roots = [roots] if isinstance(roots, Node) else roots
    members = {}
    for number, metric in enumerate(metrics):
        if "DERIVED" not in metric.storage:
            stem = f"ghost_{number}" if metric.ghost else str(number)
            rows = _rows(roots, metric, ranks * threads)
            members |= _members(stem, rows, metric, byte_order, compressed)
    anchor = _anchor(roots, metrics, ranks, threads, attributes or {}).encode()
    members["anchor.xml"] = gzip.compress(anchor) if compressed else anchor
    target = path if path.suffix == ".cubex" else path / "profile.cubex"
    target.parent.mkdir(parents=True, exist_ok=True)
    write_members(target, members)
    return path


def write_members(target, members):
    with tarfile.open(target, "w", format=tarfile.USTAR_FORMAT) as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def read_members(path):
    with tarfile.open(path) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar}


def rewrite(path, changes):
    """Replaces members of a .cubex: by bytes, by a function of the old ones, or by None."""
    members = read_members(path)
    for name, change in changes.items():
        members[name] = change(members[name]) if callable(change) else change
    write_members(path, {name: each for name, each in members.items() if each is not None})
    return path


def edit_anchor(path, *replacements):
    """Applies pairs of a regular expression and its replacement to the definitions."""

    def edited(text):
        for pattern, replacement in replacements:
            text, count = re.subn(pattern, replacement, text)
            assert count, pattern
        return text

    return rewrite(path, {"anchor.xml": edited})


def _rows(roots, metric, width):
    nodes = depth_first(roots)
    values = {}
    for node in reversed(nodes):
        own = {"time": node.time, "visits": node.visits, **node.metrics}.get(metric.name, 0)
        values[node] = np.broadcast_to(np.array(own, _CODES.get(metric.dtype, "f8")), width)
        if metric.storage == "INCLUSIVE":
            for child in node.children:
                if child.name != "TASKS":
                    values[node] = values[node] + values[child]
    if metric.storage == "INCLUSIVE":
        nodes = []
        for root in roots:
            nodes += [root, *(child for node in depth_first([root]) for child in node.children)]
    return {row: values[node] for row, node in enumerate(nodes) if values[node].any()}


def _members(stem, rows, metric, order, compressed):
    if not rows and metric.name not in ("time", "visits"):
        return {}
    index = b"CUBEX.INDEX" + struct.pack(f"{order}ihbi{len(rows)}i", 1, 0, 1, len(rows), *rows)
    plain = [row.astype(order + _CODES.get(metric.dtype, "f8")).tobytes() for row in rows.values()]
    data = b"CUBEX.DATA" + b"".join(plain)
    if compressed:
        # Stored backwards, so that only a reader that follows the offsets gets them right.
        packed, table, offset = [zlib.compress(row) for row in plain], [], 0
        for at in reversed(range(len(plain))):
            table.insert(0, struct.pack(f"{order}3q", at * len(plain[0]), offset, len(packed[at])))
            offset += len(packed[at])
        head = b"ZCUBEX.DATA" + struct.pack(f"{order}q", len(plain))
        data = head + b"".join(table) + b"".join(reversed(packed))
    return {f"{stem}.data": data, f"{stem}.index": index}


def _anchor(roots, metrics, ranks, threads, attributes):
    out = ['<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.4">']
    out += [f"<attr key={quoteattr(k)} value={quoteattr(v)}/>" for k, v in attributes.items()]
    out.append("<metrics>")
    for number, metric in enumerate(metrics):
        ghost = ' viztype="GHOST"' if metric.ghost else ""
        out.append(
            f'<metric id="{number}" type="{metric.storage}"{ghost}><disp_name>{metric.name}'
            f"</disp_name><uniq_name>{metric.name}</uniq_name><dtype>{metric.dtype}</dtype>"
            f"<uom>{metric.unit}</uom><url></url><descr></descr>{metric.cubepl}"
        )
        out += ["</metric>" for at, each in enumerate(metrics) if at + each.parts == number]
    out += ["</metrics><program>", *_program(roots), "</program><system>"]
    out.append('<systemtreenode Id="0"><name>machine</name><class>machine</class>')
    for rank in range(ranks):
        out.append(
            f'<locationgroup Id="{rank}"><name>MPI Rank {rank}</name><rank>{rank}</rank>'
            "<type>process</type>"
        )
        out += [
            f'<location Id="{rank * threads + thread}"><name>OMP thread {thread}</name>'
            f"<rank>{thread}</rank><type>thread</type></location>"
            for thread in range(threads)
        ]
        out.append("</locationgroup>")
    out.append("</systemtreenode></system></cube>")
    return "\n".join(out)


def _program(roots):
    regions, cnodes, count = {}, [], 0
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        if node is None:
            cnodes.append("</cnode>")
            continue
        key = (node.name, node.paradigm, node.role, node.file, node.line)
        cnodes.append(f'<cnode id="{count}" calleeId="{regions.setdefault(key, len(regions))}">')
        for name, value in node.parameters.items():
            kind = "string" if isinstance(value, str) else "numeric"
            cnodes.append(
                f'<parameter partype="{kind}" parkey={quoteattr(name)} '
                f"parvalue={quoteattr(str(value))}/>"
            )
        count += 1
        pending += [None, *reversed(node.children)]
    definitions = [
        f'<region id="{number}" mod={quoteattr(file)} begin="{line}" end="{line}">'
        f"<name>{escape(name)}</name><mangled_name>{escape(name)}</mangled_name>"
        f"<paradigm>{paradigm}</paradigm><role>{role}</role><url></url><descr></descr></region>"
        for (name, paradigm, role, file, line), number in regions.items()
    ]
    return definitions + cnodes

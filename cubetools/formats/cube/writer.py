"""Writes a profile as CUBE4, laid out as Score-P would. Values are streamed in bounded blocks."""

import struct
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO, NamedTuple

import numpy as np
from pycubexr.parsers.data_parser import DATA_HEADER
from pycubexr.parsers.index_parser import INDEX_HEADER

from cubetools.arrays import Floats, Ints, Mask
from cubetools.escapes import printable_lines
from cubetools.formats.cube.archive import ANCHOR
from cubetools.formats.cube.normal_form import ALL_ROOTS
from cubetools.formats.cube.notes import notes_of
from cubetools.formats.output import OUR_NAME
from cubetools.profile.calltree import CallTree, parents_of
from cubetools.profile.metric import IDLE_THREADS, Formula, Metric, Rows
from cubetools.profile.profile import Profile
from cubetools.profile.region import Region
from cubetools.profile.sweep import sweep
from cubetools.profile.system_tree import SystemTree

_TASKS = Region("TASKS", "openmp", "artificial", mangled_name="TASKS")
_NATIVE_SPARSE_INDEX = INDEX_HEADER + struct.pack("=ihb", 1, 0, 1)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_DATA_TYPES = {"min": "MINDOUBLE", "max": "MAXDOUBLE"}
_REFERENCES = {"systemtreenode": "stnId", "locationgroup": "lgId", "location": "locId"}
_SYNTAX = "Cube anchor.xml syntax version"


class _Layout(NamedTuple):
    tree: CallTree
    """As the file has it."""
    place: Ints
    """Where each of the profile's nodes stands in that tree."""
    added: dict[int, Mask]
    """The places of the nodes that were added, and their children among the profile's."""


def write_cube(file: BinaryIO, profile: Profile) -> None:
    """The file must be able to seek. A formula is written as such, without values."""
    layout = _layout(profile.tree)
    nested = [(_as_written(metric), level) for metric, level in _metric_tree(profile)]
    for number, (metric, _) in enumerate(nested):
        if not metric.formula:
            _write_values(file, number, profile, metric, layout)
    _write_member(file, ANCHOR, _anchor(profile, layout.tree, nested))
    file.write(bytes(2 * tarfile.BLOCKSIZE))


def _as_written(metric: Metric) -> Metric:
    """Only inclusive times let a root leave out `TASKS`, whose time stands in its stubs too."""
    is_time = metric.name == "time" or metric.unit == "sec"
    is_inclusive = metric.combines_by == "sum" and (is_time or metric.stored_inclusive)
    return replace(metric, stored_inclusive=is_inclusive)


def _metric_tree(profile: Profile) -> list[tuple[Metric, int]]:
    """Depth first, each with its level below the nearest of its ancestors that is written."""
    metrics = [each for each in profile.metrics.values() if each.formula or not each.unreadable]
    number = {metric.name: at for at, metric in enumerate(metrics)}
    paths = []
    for metric in metrics:
        names = [metric.name]
        while (parent := profile.metrics[names[-1]].parent or "") in profile.metrics:
            names.append(parent)
        paths.append([number[name] for name in reversed(names) if name in number])
    return [(metrics[path[-1]], len(path) - 1) for path in sorted(paths)]


def _layout(tree: CallTree) -> _Layout:
    """Task trees go under `TASKS`, below the root. Ids stay, unless CubeLib would meet a gap."""
    level, main = tree.level.copy(), int((~tree.in_task).sum())
    # By the node that they come before, the regions that are added.
    holders: dict[int, Region] = {}
    if len(tree.main_roots) > 1:
        holders[0] = ALL_ROOTS
        level[:main] += 1
    if 0 < main < len(tree):
        holders[main] = _TASKS
        level[main:] += 2
    before = np.array(list(holders), np.int64)
    place = np.arange(len(tree)) + before.searchsorted(np.arange(len(tree)), "right")
    level = np.insert(level, before, before > 0)
    free_ids = np.setdiff1d(np.arange(len(level)), tree.ids)[: len(before)][::-1]
    stored = CallTree(
        parent=parents_of(level),
        level=level,
        region=np.insert(tree.region, before, len(tree.regions) + np.arange(len(before))),
        kind=np.zeros_like(level),
        ids=np.insert(tree.ids, before, free_ids).argsort().argsort(),
        regions=[*tree.regions, *holders.values()],
        parameters={place.item(node): each for node, each in tree.parameters.items()},
    )
    is_root = tree.parent < 0
    added = {at + n: is_root & (tree.in_task == (at > 0)) for n, at in enumerate(before.tolist())}
    return _Layout(stored, place, added)


def _write_values(
    file: BinaryIO, number: int, profile: Profile, metric: Metric, layout: _Layout
) -> None:
    tree, width, rows = layout.tree, len(profile.locations), _stored_rows(profile, metric.name)
    # A metric without any row would count as lost.
    has_row = np.arange(len(tree)) == 0
    has_row[layout.place[rows.is_present]] = True
    order = np.arange(len(tree))
    if metric.stored_inclusive:
        has_row = tree.accumulate(has_row.astype(np.float64)) > 0
        order = tree.by_family()
    index = np.flatnonzero(has_row[order])
    listed = np.r_[len(index), index].astype(np.int32)
    _write_member(file, f"{number}.index", _NATIVE_SPARSE_INDEX + listed.tobytes())

    position = np.full(len(tree), -1)
    position[order[index]] = np.arange(len(index))
    size = len(DATA_HEADER) + 8 * width * len(index)
    file.write(_header(f"{number}.data", size) + DATA_HEADER)
    start = file.tell()

    def write(places: Ints, block: Floats) -> None:
        """Rows that are neighbours in the file go at once."""
        at = position[places]
        kept = at.argsort()[np.count_nonzero(at < 0) :]
        for run in np.split(kept, np.flatnonzero(np.diff(at[kept]) > 1) + 1) if len(kept) else ():
            file.seek(start + 8 * width * at.item(run[0]))
            file.write(block[run].data)

    # Unlike `profile.blocks`, this keeps flawed values, so that they are found again.
    blocks = sweep(profile.tree, rows, profile.metrics[metric.name], metric.stored_inclusive)
    sums = np.zeros((len(layout.added), width))
    for nodes, block in blocks:
        write(layout.place[nodes], block if metric.combines_by == "sum" else np.nan_to_num(block))
        for row, is_child in zip(sums, layout.added.values(), strict=True):
            row += block[is_child[nodes]].sum(axis=0) if metric.stored_inclusive else 0
    write(np.array(list(layout.added), np.int64), sums)
    file.seek(start + 8 * width * len(index))
    file.write(bytes(-size % tarfile.BLOCKSIZE))


def _stored_rows(profile: Profile, name: str) -> Rows:
    """The reader takes the idle threads out of the time, where a file has both."""
    own = profile.rows(profile.metrics[name])
    if name != "time" or not profile.has_idle_threads:
        return own
    idle = profile.rows(profile.metrics[IDLE_THREADS])
    return Rows(own.is_present | idle.is_present, own.width, lambda n: own.read(n) + idle.read(n))


def _write_member(file: BinaryIO, name: str, content: bytes) -> None:
    file.writelines(
        [_header(name, len(content)), content, bytes(-len(content) % tarfile.BLOCKSIZE)]
    )


def _header(name: str, size: int) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.size, entry.uname = size, OUR_NAME
    return entry.tobuf()


def _anchor(profile: Profile, tree: CallTree, metrics: Sequence[tuple[Metric, int]]) -> bytes:
    """CubeLib's parser wants the elements in just this order and spelling."""
    system = profile.system or SystemTree.plain(profile.locations)
    version = "4.7" if any("accelerator" in node.type for node in system.nodes) else "4.4"
    attributes = {**profile.attributes, _SYNTAX: version, **notes_of(profile)}
    sections = [
        [f'<?xml version="1.0" encoding="UTF-8"?>\n<cube version="{version}">\n'],
        [_attributes(attributes), "<doc>\n<mirrors>\n</mirrors>\n</doc>\n<metrics>\n"],
        _nested((level, "metric", _metric(at, each)) for at, (each, level) in enumerate(metrics)),
        ["</metrics>\n<program>\n"],
        _regions(tree),
        _nested(_call_paths(tree)),
        ["</program>\n<system>\n"],
        _system(system),
        ["</system>\n</cube>\n"],
    ]
    text = BytesIO()
    for section in sections:
        text.writelines(map(str.encode, section))
    return text.getvalue()


def _text(value: object) -> str:
    return printable_lines(str(value)).translate(_ENTITIES)


def _fields(fields: Mapping[str, object]) -> str:
    return "".join(f"<{tag}>{_text(value)}</{tag}>\n" for tag, value in fields.items())


def _attributes(attributes: Mapping[str, str]) -> str:
    return "".join(f'<attr key="{_text(k)}" value="{_text(v)}"/>\n' for k, v in attributes.items())


def _nested(elements: Iterable[tuple[int, str, str]]) -> Iterator[str]:
    """From each element's level, its tag, and what follows the tag's name."""
    ends: list[str] = []
    for level, tag, rest in elements:
        while len(ends) > level:
            yield ends.pop()
        yield f"<{tag} {rest}"
        ends.append(f"</{tag}>\n")
    yield from reversed(ends)


def _metric(number: int, metric: Metric) -> str:
    storage = "INCLUSIVE" if metric.stored_inclusive else "EXCLUSIVE"
    fields = {
        "disp_name": metric.title or metric.name,
        "uniq_name": metric.name,
        "dtype": "DOUBLE" if metric.formula else _DATA_TYPES.get(metric.combines_by, "DOUBLE"),
        "uom": metric.unit,
        **({"val": "VOID"} if metric.is_void else {}),
        "url": "",
        "descr": metric.description,
    }
    kind = metric.formula.type if metric.formula else storage
    formula = "".join(_formula(metric.formula)) if metric.formula else ""
    return f'id="{number}" type="{kind}">\n{_fields(fields)}{formula}'


def _formula(formula: Formula) -> Iterator[str]:
    # CubeLib takes no quotes around these attributes.
    for tag, marks, text in [
        ("cubepl", "" if formula.rowwise else " rowwise=false", formula.expression),
        ("cubeplinit", "", formula.init),
        ("cubeplaggr", " cubeplaggrtype=plus", formula.plus),
        ("cubeplaggr", " cubeplaggrtype=minus", formula.minus),
        ("cubeplaggr", " cubeplaggrtype=aggr", formula.aggr),
    ]:
        if text:
            yield f"<{tag}{marks}>{text.translate(_ENTITIES)}</{tag}>\n"


def _regions(tree: CallTree) -> Iterator[str]:
    for number, region in enumerate(tree.regions):
        lines = f'begin="{region.line or -1}" end="{region.end_line or -1}"'
        fields = {
            "name": region.name,
            "mangled_name": region.mangled_name,
            "paradigm": f"{region.paradigm}:{region.group}" if region.group else region.paradigm,
            "role": region.role,
            "url": "",
            "descr": "",
        }
        yield f'<region id="{number}" mod="{_text(region.file)}" {lines}>\n'
        former = {"cubetools::id": "256" if region.has_long_id else "0"}
        note = _attributes(former) if region.has_long_id != (number > 255) else ""
        yield f"{_fields(fields)}{note}</region>\n"


def _call_paths(tree: CallTree) -> Iterator[tuple[int, str, str]]:
    columns = tree.level.tolist(), tree.ids.tolist(), tree.region.tolist()
    for node, (level, number, region) in enumerate(zip(*columns, strict=True)):
        rest = f'id="{number}" calleeId="{region}">\n'
        for key, value in tree.parameters.get(node, {}).items():
            kind = "string" if isinstance(value, str) else "numeric"
            rest += (
                f'<parameter partype="{kind}" parkey="{_text(key)}" parvalue="{_text(value)}"/>\n'
            )
        yield level, "cnode", rest


def _system(system: SystemTree) -> Iterator[str]:
    """Without what holds only locations that were left out."""
    nodes = system.nodes
    numbers = {node: column for column, node in enumerate(system.locations.tolist())}
    is_kept = [at in numbers for at in range(len(nodes))] + [True]
    for at in reversed(range(len(nodes))):
        is_kept[nodes[at].parent] |= is_kept[at]
    elements, levels, counts = [], {-1: -1}, Counter[str]()
    for at, node in enumerate(nodes):
        if not is_kept[at]:
            continue
        number = numbers.setdefault(at, counts[node.element])
        counts[node.element] += 1
        levels[at] = levels[node.parent] + 1
        if node.element == "systemtreenode":
            fields = _fields({"name": node.name, "class": node.type, "descr": node.description})
        else:
            fields = _fields({"name": node.name, "rank": node.rank or 0, "type": node.type})
        rest = f'Id="{number}">\n{fields}{_attributes(node.attributes)}'
        elements.append((levels[at], node.element, rest))
    yield from _nested(elements)

    yield "<topologies>\n"
    for grid in system.topologies:
        yield f'<cart name="{_text(grid.name)}" ndims="{len(grid.dimensions)}">\n'
        for name, size, periodic in grid.dimensions:
            yield f'<dim name="{_text(name)}" size="{size}" periodic="{str(periodic).lower()}"/>\n'
        for at, place in zip(grid.nodes.tolist(), grid.coordinates.tolist(), strict=True):
            if is_kept[at]:
                reference = f'{_REFERENCES[nodes[at].element]}="{numbers[at]}"'
                yield f"<coord {reference}>{' '.join(map(str, place))}</coord>\n"
        yield "</cart>\n"
    yield "</topologies>\n"

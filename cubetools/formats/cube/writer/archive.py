"""The archive, with each metric's values streamed in bounded blocks."""

import struct
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np
from pycubexr.parsers.data_parser import DATA_HEADER
from pycubexr.parsers.index_parser import INDEX_HEADER

from cubetools.arrays import Floats, Ints, Mask
from cubetools.formats.cube.archive import ANCHOR
from cubetools.formats.cube.normal_form import ALL_ROOTS
from cubetools.formats.cube.writer.anchor import anchor_text
from cubetools.formats.protected import OUR_NAME
from cubetools.profile.calltree import CallTree, parents_of
from cubetools.profile.metric import IDLE_THREADS, Metric
from cubetools.profile.profile import Profile
from cubetools.profile.region import Region
from cubetools.profile.sweep import sweep

_TASKS = Region("TASKS", "openmp", "artificial", mangled_name="TASKS")
_NATIVE_SPARSE_INDEX = INDEX_HEADER + struct.pack("=ihb", 1, 0, 1)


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
    nested = [(_as_written(metric), level) for metric, level in _nested(profile)]
    for number, (metric, _) in enumerate(nested):
        if not metric.formula:
            _write_values(file, number, profile, metric, layout)
    _write_member(file, ANCHOR, anchor_text(profile, layout.tree, nested))
    file.write(bytes(2 * tarfile.BLOCKSIZE))


def _as_written(metric: Metric) -> Metric:
    """Only inclusive times let a root leave out `TASKS`, whose time stands in its stubs too."""
    is_time = metric.name == "time" or metric.unit == "sec"
    is_inclusive = metric.combines_by == "sum" and (is_time or metric.stored_inclusive)
    return replace(metric, stored_inclusive=is_inclusive)


def _nested(profile: Profile) -> list[tuple[Metric, int]]:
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
    main, is_root = int((~tree.in_task).sum()), tree.parent < 0
    has_top = int(len(tree.main_roots) > 1)
    has_tasks = int(0 < main < len(tree))
    before = np.array([0] * has_top + [main] * has_tasks, np.int64)
    place = np.arange(len(tree)) + has_top + has_tasks * tree.in_task
    level = tree.level + np.where(tree.in_task, 2 * has_tasks, has_top)
    level = np.insert(level, before, before > 0)
    free_ids = np.setdiff1d(np.arange(len(level)), tree.ids)[: len(before)][::-1]
    stored = CallTree(
        parent=parents_of(level),
        level=level,
        region=np.insert(tree.region, before, len(tree.regions) + np.arange(len(before))),
        kind=np.zeros_like(level),
        ids=np.insert(tree.ids, before, free_ids).argsort().argsort(),
        regions=[*tree.regions, *[ALL_ROOTS] * has_top, *[_TASKS] * has_tasks],
        parameters={place.item(node): each for node, each in tree.parameters.items()},
    )
    added = {at + n: is_root & (tree.in_task == (at > 0)) for n, at in enumerate(before.tolist())}
    return _Layout(stored, place, added)


def _write_values(
    file: BinaryIO, number: int, profile: Profile, metric: Metric, layout: _Layout
) -> None:
    parts = [profile.metrics[metric.name]]
    # The reader takes the idle threads out of the time, where a file has both.
    if metric.name == "time" and profile.has_idle_threads:
        parts.append(profile.metrics[IDLE_THREADS])
    tree, width = layout.tree, len(profile.locations)
    # A metric without any row would count as lost.
    has_row = np.arange(len(tree)) == 0
    for part in parts:
        has_row[layout.place[profile.rows(part).nodes]] = True
    order = np.arange(len(tree))
    if metric.stored_inclusive:
        has_row = tree.accumulate(has_row.astype(np.float64)) > 0
        order = np.argsort(np.where(tree.level, tree.parent, tree.root), kind="stable")
    index = np.flatnonzero(has_row[order])
    listed = np.r_[len(index), index].astype(np.int32)
    _write_member(file, f"{number}.index", _NATIVE_SPARSE_INDEX + listed.tobytes())

    position = np.full(len(tree), -1)
    position[order[index]] = np.arange(len(index))
    size = len(DATA_HEADER) + 8 * width * len(index)
    file.write(_header(f"{number}.data", size) + DATA_HEADER)
    start = file.tell()
    for places, block in _blocks(profile, parts, metric.stored_inclusive, layout):
        rows = np.flatnonzero(position[places] >= 0)
        rows = rows[position[places[rows]].argsort()]
        breaks = np.flatnonzero(np.diff(position[places[rows]]) > 1) + 1
        for run in np.split(rows, breaks) if len(rows) else ():
            file.seek(start + 8 * width * position.item(places[run[0]]))
            file.write(block[run].data)
    file.seek(start + 8 * width * len(index))
    file.write(bytes(-size % tarfile.BLOCKSIZE))


def _blocks(
    profile: Profile, parts: Sequence[Metric], inclusive: bool, layout: _Layout
) -> Iterator[tuple[Ints, Floats]]:
    """The sum of the parts, by place. Flawed values stay, so that they are found again."""
    tree, width = profile.tree, len(profile.locations)
    sums = np.zeros((len(layout.added), width))
    sweeps = [sweep(tree, profile.rows(part), part, inclusive, width) for part in parts]
    for (nodes, block), *others in zip(*sweeps, strict=True):
        block = sum((other for _, other in others), block)
        if parts[0].combines_by != "sum":
            block = np.nan_to_num(block)
        for row, is_child in zip(sums, layout.added.values(), strict=True):
            row += inclusive * block[is_child[nodes]].sum(axis=0)
        yield layout.place[nodes], block
    yield np.array(list(layout.added), np.int64), sums


def _write_member(file: BinaryIO, name: str, content: bytes) -> None:
    file.writelines(
        [_header(name, len(content)), content, bytes(-len(content) % tarfile.BLOCKSIZE)]
    )


def _header(name: str, size: int) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.size, entry.uname = size, OUR_NAME
    return entry.tobuf()

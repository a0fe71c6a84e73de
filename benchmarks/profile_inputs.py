"""Large CUBE4 profiles of an MPI and OpenMP program, laid out as Score-P writes them."""

import gzip
import io
import struct
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.case import Scratch

_DEEPEST = 30
_MOST_REGIONS = 5_000
_LIBRARY_REGIONS = [
    ("MPI_Allreduce", "mpi", "all2all"),
    ("MPI_Wait", "mpi", "point2point"),
    ("!$omp implicit barrier @solver.c:90", "openmp", "implicit barrier"),
]


@dataclass(frozen=True)
class Shape:
    call_paths: int
    ranks: int
    threads: int
    compressed: bool = False

    def __str__(self) -> str:
        size = f"{self.call_paths:,} call paths × {self.ranks * self.threads:,} locations"
        return f"{size}, compressed" if self.compressed else size


SHAPES = {
    "large": Shape(20_000, 256, 8),
    "tall": Shape(500_000, 1, 4),
    "wide": Shape(200, 25_000, 8),
    # pycubexr's time grows with the square of the compressed rows, so there are few.
    "compressed": Shape(1_000, 256, 8, compressed=True),
}


def shape(scratch: Scratch, name: str) -> Shape:
    """The scale multiplies a wide profile's ranks, and the others' call paths."""
    full = SHAPES[name]
    if full.ranks > full.call_paths:
        return Shape(full.call_paths, scratch.scaled(full.ranks), full.threads, full.compressed)
    return Shape(scratch.scaled(full.call_paths), full.ranks, full.threads, full.compressed)


def profile(scratch: Scratch, name: str = "large", seed: int = 1) -> Path:
    """A `.cubex` file of one of the `SHAPES`. Another seed gives the same tree other values."""
    return scratch.made(
        f"{name}-{seed}.cubex", lambda path: write_profile(path, shape(scratch, name), seed)
    )


def write_profile(path: Path, size: Shape, seed: int = 1) -> None:
    parent, level = _call_tree(size.call_paths)
    random = np.random.default_rng(seed)
    cells = (size.call_paths, size.ranks * size.threads)
    weight = np.random.default_rng(0).lognormal(-8, 2, (size.call_paths, 1))
    time = random.uniform(0.5, 1.5, cells)
    time *= weight
    for node in range(size.call_paths - 1, 0, -1):
        time[parent[node]] += time[node]
    # An inclusive metric keeps each node's children together.
    time = time[np.argsort(parent, kind="stable")]
    visits = random.integers(1, 1000, cells, np.uint64)
    index = b"CUBEX.INDEX" + struct.pack("<ihbi", 1, 0, 1, size.call_paths)
    index += np.arange(size.call_paths, dtype="<i4").tobytes()
    anchor = "".join(_anchor(level, size)).encode()
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for number, rows in enumerate((visits, time)):
            _add(tar, f"{number}.data", _data(rows, size.compressed))
            _add(tar, f"{number}.index", index)
        _add(tar, "anchor.xml", gzip.compress(anchor, 1) if size.compressed else anchor)


def _add(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    tar.addfile(entry, io.BytesIO(content))


def _call_tree(count: int) -> tuple[list[int], list[int]]:
    """Each node's parent and level, depth first."""
    parent, level, stack = [-1], [0], [0]
    for node, returns in enumerate(np.random.default_rng(0).geometric(0.49, count - 1) - 1, 1):
        del stack[max(1, min(len(stack) - returns, _DEEPEST)) :]
        parent.append(stack[-1])
        level.append(len(stack))
        stack.append(node)
    return parent, level


def _data(rows: NDArray[Any], compressed: bool) -> bytes:
    if not compressed:
        return b"".join([b"CUBEX.DATA", rows.data])
    packed = [zlib.compress(row, 1) for row in rows]
    sizes = np.array([len(row) for row in packed])
    table = np.c_[np.arange(len(rows)) * rows[0].nbytes, sizes.cumsum() - sizes, sizes]
    head = b"ZCUBEX.DATA" + struct.pack("<q", len(rows))
    return b"".join([head, table.astype("<i8").tobytes(), *packed])


def _anchor(level: list[int], size: Shape) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n\n<cube version="4.4">\n'
    yield '<attr key="Creator" value="cubetools benchmarks"/>\n<metrics>\n'
    metrics = [("visits", "EXCLUSIVE", "UINT64", "occ"), ("time", "INCLUSIVE", "DOUBLE", "sec")]
    for number, (name, storage, data_type, unit) in enumerate(metrics):
        yield (
            f'<metric id="{number}" type="{storage}">\n<disp_name>{name}</disp_name>\n'
            f"<uniq_name>{name}</uniq_name>\n<dtype>{data_type}</dtype>\n<uom>{unit}</uom>\n"
            "<url></url>\n<descr></descr>\n</metric>\n"
        )
    yield "</metrics>\n<program>\n"
    yield from _program(level)
    yield "</program>\n<system>\n"
    yield from _system(size)
    yield "<topologies>\n</topologies>\n</system>\n</cube>\n"


def _program(level: list[int]) -> Iterator[str]:
    functions = min(len(level), _MOST_REGIONS)
    regions = [(f"routine_{n}" if n else "main", "compiler", "function") for n in range(functions)]
    for number, (name, paradigm, role) in enumerate(regions + _LIBRARY_REGIONS):
        yield (
            f'<region id="{number}" mod="solver.c" begin="{number + 1}" end="-1">\n'
            f"<name>{name}</name>\n<mangled_name>{name}</mangled_name>\n"
            f"<paradigm>{paradigm}</paradigm>\n<role>{role}</role>\n"
            "<url></url>\n<descr></descr>\n</region>\n"
        )
    for node, (depth, following) in enumerate(zip(level, [*level[1:], 0], strict=True)):
        region = 1 + (node - 1) % (functions - 1) if node else 0
        # Only a last child calls a library, so that no two siblings are the same region.
        if following < depth and node % 2:
            region = functions + node % len(_LIBRARY_REGIONS)
        yield f'<cnode id="{node}" calleeId="{region}">\n' + "</cnode>\n" * (depth + 1 - following)


def _system(size: Shape) -> Iterator[str]:
    yield '<systemtreenode Id="0">\n<name>cluster</name>\n<class>machine</class>\n'
    for rank in range(size.ranks):
        yield (
            f'<locationgroup Id="{rank}">\n<name>MPI Rank {rank}</name>\n<rank>{rank}</rank>\n'
            "<type>process</type>\n"
        )
        for thread in range(size.threads):
            name = f"OMP thread {thread}" if thread else "Master thread"
            yield (
                f'<location Id="{rank * size.threads + thread}">\n<name>{name}</name>\n'
                f"<rank>{thread}</rank>\n<type>thread</type>\n</location>\n"
            )
        yield "</locationgroup>\n"
    yield "</systemtreenode>\n"

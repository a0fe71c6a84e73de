"""The placements worth running on a node, and how to bind ranks to each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from cubetools import units
from cubetools.analysis.contention.resources import Lattice
from cubetools.errors import InputError
from cubetools.formats.placement import Core, Node, Placement
from cubetools.results.description import Description, Finding, Table
from cubetools.results.records import Field, columns_of, listed
from cubetools.results.result import Result
from cubetools.units import Unit

if TYPE_CHECKING:
    import pandas as pd

Part = TypeVar("Part")


@dataclass(frozen=True)
class Binding:
    placement: Placement
    ranks: int
    cores: tuple[Core, ...]
    """One for each rank of a node."""

    @property
    def nodes(self) -> int:
        return self.ranks // len(self.cores)

    @property
    def slurm(self) -> str:
        cpus = ",".join(str(core.cpu) for core in self.cores)
        return (
            f"srun --exclusive -N {self.nodes} -n {self.ranks} "
            f"--ntasks-per-node={len(self.cores)} --cpu-bind=map_cpu:{cpus}"
        )

    @property
    def open_mpi_4(self) -> str:
        return (
            f"mpirun -n {self.ranks} --map-by ppr:{len(self.cores)}:node "
            f"--bind-to cpu-list:ordered --cpu-list {self._logical_cores}"
        )

    @property
    def open_mpi_5(self) -> str:
        return f"mpirun -n {self.ranks} --map-by pe-list={self._logical_cores}:ordered"

    @property
    def _logical_cores(self) -> str:
        return ",".join(str(core.logical) for core in self.cores)

    def record(self) -> dict[str, Any]:
        return self.placement._asdict() | {
            "ranks": self.ranks,
            "nodes": self.nodes,
            "cpus": [core.cpu for core in self.cores],
            "slurm": self.slurm,
            "open_mpi_4": self.open_mpi_4,
            "open_mpi_5": self.open_mpi_5,
        }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContentionPlan(Result):
    node: Node
    bindings: tuple[Binding, ...]
    resources: tuple[str, ...]

    @property
    def placements(self) -> pd.DataFrame:
        return self.tables["placements"]

    def data(self) -> dict[str, Any]:
        sockets, caches, cores = self.node.capacity
        return {
            "node": {
                "sockets": sockets,
                "caches_per_socket": caches,
                "cores_per_cache": cores,
                "cache_level": self.node.cache_level or None,
                "numa_domains": self.node.numa_domains,
            },
            "resources": self.resources,
            "placements": [binding.record() for binding in self.bindings],
            "penalties": [],
        }

    def describe(self) -> Description:
        sockets, caches, cores = self.node.capacity
        level = self.node.cache_level
        shared = f"{units.counted(caches, f'{level} cache')} × " if level else ""
        return Description(
            title="Plan for a contention study",
            subject=f"A node has {units.counted(sockets, 'socket')} × {shared}"
            f"{units.counted(cores, 'core')}. A placement is (sockets, caches, ranks per cache).",
            findings=self._findings(),
            tables=[self._placements(), self._template()],
            main_table="template",
        )

    def _findings(self) -> list[Finding]:
        if not self.bindings:
            return [
                Finding(
                    "A node with one core shares nothing, so there is nothing to run.",
                    action="Save `lscpu -p` on a compute node, and give that file.",
                )
            ]
        template = self._template()
        rows = [",".join(column.key for column in template.columns)]
        rows += [",".join(str(cell or "") for cell in row.values()) for row in template.records()]
        shared = listed([f"a {each.replace('_', ' ')}" for each in self.resources])
        nodes = sorted({binding.nodes for binding in self.bindings})
        return [
            Finding(
                f"Run these {len(self.bindings)} placements, five times each, to learn what "
                f"sharing {shared} costs.",
                reason=f"Each has {self.bindings[0].ranks} ranks, on {nodes[0]} to {nodes[-1]} "
                "whole nodes. With Slurm:",
                code=self._commands("slurm"),
            ),
            Finding("With Open MPI 4:", code=self._commands("open_mpi_4")),
            Finding("With Open MPI 5:", code=self._commands("open_mpi_5")),
            Finding(
                "Then fill in this table, and give it to `cubetools contention`.",
                reason="Add a row for each repeat, with its seconds or its Score-P folder. "
                "--format csv prints just the table.",
                code="\n".join(rows),
            ),
        ]

    def _commands(self, launcher: str) -> str:
        return "\n".join(
            f"# {binding.placement}\n{_continued(getattr(binding, launcher))} ./app"
            for binding in self.bindings
        )

    def _placements(self) -> Table:
        columns = columns_of(
            [binding.record() for binding in self.bindings],
            Field("sockets", "Sockets", Unit.COUNT),
            Field("caches", "Caches", Unit.COUNT),
            Field("ranks_per_cache", "Ranks/cache", Unit.COUNT),
            Field("ranks", "Ranks", Unit.COUNT),
            Field("nodes", "Nodes", Unit.COUNT),
            *(Field(key, "", Unit.TEXT) for key in ("slurm", "open_mpi_4", "open_mpi_5")),
        )
        return Table("placements", "Placements", columns, detail=True)

    def _template(self) -> Table:
        columns = columns_of(
            [each.record() | {"application": "app", "seconds": None} for each in self.bindings],
            Field("application", "application", Unit.TEXT),
            *(Field(key, key, Unit.INDEX) for key in (*Placement._fields, "ranks")),
            Field("seconds", "seconds", Unit.SECONDS),
        )
        return Table("template", "The table to fill in", columns, detail=True)


def plan_study(node: Node, ranks: int | None) -> ContentionPlan:
    """Halves each count of the fullest placement, since contention is worst on a full node."""
    levels = [frozenset({most // 2, most // 2 * 2} if most > 1 else {1}) for most in node.capacity]
    lattice = Lattice(levels[0], levels[1], levels[2], node.capacity.caches == 1)
    pairs = {resource: lattice.pairs(resource) for resource in lattice.resources}
    placements = sorted({each for found in pairs.values() for pair in found for each in pair})
    fullest = max((each.ranks_per_node for each in placements), default=1)
    if ranks is not None and (ranks < 1 or ranks % fullest):
        raise InputError(
            f"{ranks} ranks cannot fill all nodes alike. Take a multiple of {fullest}."
        )
    return ContentionPlan(
        node=node,
        bindings=tuple(Binding(each, ranks or fullest, _cores(node, each)) for each in placements),
        resources=tuple(resource for resource, found in pairs.items() if found),
    )


def _cores(node: Node, placement: Placement) -> tuple[Core, ...]:
    return tuple(
        core
        for socket in node.sockets[: placement.sockets]
        for cache in _spread(socket, placement.caches)
        for core in _spread(cache, placement.ranks_per_cache)
    )


def _spread(parts: Sequence[Part], count: int) -> list[Part]:
    """Evenly apart, so that they also use a socket's memory channels evenly."""
    return [parts[index * len(parts) // count] for index in range(count)]


def _continued(command: str, width: int = 68) -> str:
    """Breaks a long command before its list of cores."""
    if len(command) <= width:
        return command
    options, _, cores = command.rpartition(" --")
    return f"{options} \\\n  --{cores}"

"""The placements worth running on a node, and how to bind ranks to each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from cubetools.analysis.contention.resources import Lattice, noun
from cubetools.analysis.contention.result import PLACEMENT_FIELDS
from cubetools.errors import InputError
from cubetools.formats.placement import Node, Placement
from cubetools.results.description import Description, Finding, Table
from cubetools.results.records import Field, columns_of, listed
from cubetools.results.result import Frame, Result
from cubetools.units import Unit, counted

Part = TypeVar("Part")

_COUNTS = (Field("ranks", "Ranks", Unit.COUNT), Field("nodes", "Nodes", Unit.COUNT))
_TEMPLATE = (
    Field("application", "application", Unit.TEXT),
    *(Field(key, key, Unit.INDEX) for key in (*Placement._fields, "ranks")),
    Field("seconds", "seconds", Unit.SECONDS),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContentionPlan(Result):
    node: Node
    ranks: int
    bindings: dict[Placement, dict[str, Any]]
    resources: tuple[str, ...]

    placements = Frame()

    def data(self) -> dict[str, Any]:
        sockets, caches, cores = self.node.capacity
        counts = {"sockets": sockets, "caches_per_socket": caches, "cores_per_cache": cores}
        level, domains = self.node.cache_level or None, self.node.numa_domains
        return {
            "node": counts | {"cache_level": level, "numa_domains": domains},
            "resources": self.resources,
            "placements": list(self.bindings.values()),
            "penalties": [],
        }

    def describe(self) -> Description:
        (sockets, caches, cores), level = self.node.capacity, self.node.cache_level
        shared = f"{counted(caches, f'{level} cache')} × " if level else ""
        rows = [each | {"application": "app", "seconds": None} for each in self.bindings.values()]
        columns = columns_of(rows, *PLACEMENT_FIELDS, *_COUNTS, "slurm open_mpi_4 open_mpi_5")
        blank = columns_of(rows, *_TEMPLATE)
        template = Table("template", "The table to fill in", blank, detail=True)
        return Description(
            title="Plan for a contention study",
            subject=f"A node has {counted(sockets, 'socket')} × {shared}{counted(cores, 'core')}. "
            "A placement is (sockets, caches, ranks per cache).",
            findings=list(self._findings(template)),
            tables=[Table("placements", "Placements", columns, detail=True), template],
            main_table="template",
        )

    def _findings(self, template: Table) -> Iterator[Finding]:
        if not self.bindings:
            yield Finding(
                "A node with one core shares nothing, so there is nothing to run.",
                action="Save `lscpu -p` on a compute node, and give that file.",
            )
            return
        nodes = [each["nodes"] for each in self.bindings.values()]
        yield Finding(
            f"Run these {len(self.bindings)} placements, five times each, to learn what "
            f"sharing {listed([noun(each) for each in self.resources])} costs.",
            reason=f"Each has {self.ranks} ranks, on {min(nodes)} to {max(nodes)} whole nodes. "
            "With Slurm:",
            code=self._commands("slurm"),
        )
        yield Finding("With Open MPI 4:", code=self._commands("open_mpi_4"))
        yield Finding("With Open MPI 5:", code=self._commands("open_mpi_5"))
        rows = [",".join(column.key for column in template.columns)]
        rows += [",".join(str(cell or "") for cell in row.values()) for row in template.records()]
        yield Finding(
            "Then fill in this table, and give it to `cubetools contention`.",
            reason="Add a row for each repeat, with its seconds or its Score-P folder. "
            "--format csv prints just the table.",
            code="\n".join(rows),
        )

    def _commands(self, launcher: str) -> str:
        commands = ((place, _continued(each[launcher])) for place, each in self.bindings.items())
        return "\n".join(f"# {place}\n{command} ./app" for place, command in commands)


def plan_study(node: Node, ranks: int | None) -> ContentionPlan:
    """Halves each count of the fullest placement, since contention is worst on a full node."""
    levels = [{most // 2, most // 2 * 2} if most > 1 else {1} for most in node.capacity]
    lattice = Lattice(levels, node.capacity.caches == 1)
    pairs = {resource: lattice.pairs(resource) for resource in lattice.resources}
    placements = sorted({each for found in pairs.values() for pair in found for each in pair})
    fullest = max((each.ranks_per_node for each in placements), default=1)
    ranks = fullest if ranks is None else ranks
    if ranks < 1 or ranks % fullest:
        raise InputError(
            f"{ranks} ranks cannot fill all nodes alike. Take a multiple of {fullest}."
        )
    bindings = {each: _binding(node, each, ranks) for each in placements}
    resources = tuple(resource for resource, found in pairs.items() if found)
    return ContentionPlan(node=node, ranks=ranks, bindings=bindings, resources=resources)


def _binding(node: Node, placement: Placement, ranks: int) -> dict[str, Any]:
    cores = [
        core
        for socket in node.sockets[: placement.sockets]
        for cache in _spread(socket, placement.caches)
        for core in _spread(cache, placement.ranks_per_cache)
    ]
    nodes, cpus = ranks // len(cores), [core.cpu for core in cores]
    logical = ",".join(str(core.logical) for core in cores)
    return placement._asdict() | {
        "ranks": ranks,
        "nodes": nodes,
        "cpus": cpus,
        "slurm": f"srun --exclusive -N {nodes} -n {ranks} --ntasks-per-node={len(cores)} "
        f"--cpu-bind=map_cpu:{','.join(map(str, cpus))}",
        "open_mpi_4": f"mpirun -n {ranks} --map-by ppr:{len(cores)}:node "
        f"--bind-to cpu-list:ordered --cpu-list {logical}",
        "open_mpi_5": f"mpirun -n {ranks} --map-by pe-list={logical}:ordered",
    }


def _spread(parts: Sequence[Part], count: int) -> list[Part]:
    """Evenly apart, so that they also use a socket's memory channels evenly."""
    return [parts[index * len(parts) // count] for index in range(count)]


def _continued(command: str, width: int = 68) -> str:
    """Breaks a long command before its list of cores."""
    if len(command) <= width:
        return command
    options, _, cores = command.rpartition(" --")
    return f"{options} \\\n  --{cores}"

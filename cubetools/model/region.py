"""A named piece of a program, and the kind of time that is spent in it."""

import re
from dataclasses import dataclass
from enum import IntEnum


class Category(IntEnum):
    """What a region's exclusive time was spent on. Every moment has exactly one."""

    WORK = 0
    CREATION = 1
    """Creating OpenMP tasks."""
    WAITING = 2
    """OpenMP barriers, taskwaits and taskgroups, less the tasks that ran in them."""
    LOCKS = 3
    """Waiting to enter a critical, atomic or ordered section, and lock calls."""
    MPI = 4
    RUNTIME = 5
    """Other parallel libraries on the host: SHMEM, POSIX threads, accelerator calls."""
    MEASUREMENT = 6
    """Buffer flushes, and time with measurement switched off."""
    IDLE = 7
    """Time that a tool booked for an idle thread or device."""

    @property
    def key(self) -> str:
        return self.name.lower()


CATEGORY_NAMES = {
    Category.WORK: "work",
    Category.CREATION: "task creation",
    Category.WAITING: "waiting",
    Category.LOCKS: "locks",
    Category.MPI: "MPI",
    Category.RUNTIME: "other runtimes",
    Category.MEASUREMENT: "measurement",
    Category.IDLE: "idle",
}
_ACCELERATORS = frozenset({"cuda", "hip", "opencl", "openacc", "kokkos", "openmp target"})
_PARADIGMS_BY_NAME = (
    (re.compile(r"MPI_[A-Z]"), "mpi"),
    (re.compile(r"!\$omp |omp_"), "openmp"),
    (re.compile(r"shmem_"), "shmem"),
    (re.compile(r"pthread_"), "pthread"),
    (re.compile(r"(cuda|cu)[A-Z]"), "cuda"),
    (re.compile(r"cl[A-Z]"), "opencl"),
)
_DIRECTIVE = re.compile(r"!\$omp ([a-z ]*[a-z])")
_OPENMP_CATEGORIES = {
    "task create": Category.CREATION,
    "barrier": Category.WAITING,
    "implicit barrier": Category.WAITING,
    "taskwait": Category.WAITING,
    "taskgroup": Category.WAITING,
    "critical": Category.LOCKS,
    "atomic": Category.LOCKS,
    "ordered": Category.LOCKS,
    "flush": Category.LOCKS,
}
_ROLES_BY_DIRECTIVE = {
    "create task": "task create",
    "create untied task": "task create",
    "task untied": "untied task",
    "ibarrier": "implicit barrier",
    "for": "loop",
    "do": "loop",
}
_CATEGORIES_BY_NAME = {
    "TRACE BUFFER FLUSH": Category.MEASUREMENT,
    "BUFFER FLUSH": Category.MEASUREMENT,
    "MEASUREMENT OFF": Category.MEASUREMENT,
    "COMPUTE IDLE": Category.IDLE,
    "IDLE": Category.IDLE,
}
_LOCK_CALL = re.compile(r"omp_\w*lock")
UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Region:
    name: str
    paradigm: str = UNKNOWN
    """As CUBE files spell it: `openmp`, `mpi`, `compiler`, `user`, ..."""
    role: str = UNKNOWN
    """As CUBE files spell it: `function`, `task`, `task create`, `implicit barrier`, ..."""
    file: str = ""
    line: int | None = None
    end_line: int | None = None
    mangled_name: str = ""

    def __post_init__(self) -> None:
        # Old releases and other tools record neither, but follow the naming conventions.
        if self.paradigm == UNKNOWN:
            for pattern, paradigm in _PARADIGMS_BY_NAME:
                if pattern.match(self.name):
                    object.__setattr__(self, "paradigm", paradigm)
                    break
        if self.role == UNKNOWN and (directive := _DIRECTIVE.match(self.name)):
            object.__setattr__(self, "role", _ROLES_BY_DIRECTIVE.get(directive[1], directive[1]))

    @property
    def is_task(self) -> bool:
        return self.role in ("task", "untied task")

    @property
    def category(self) -> Category:
        if self.paradigm == "compiler":
            return Category.WORK
        if self.paradigm == "openmp":
            if _LOCK_CALL.match(self.name):
                return Category.LOCKS
            return _OPENMP_CATEGORIES.get(self.role, Category.WORK)
        if self.name in _CATEGORIES_BY_NAME:
            return _CATEGORIES_BY_NAME[self.name]
        if self.role == "artificial":
            return Category.WORK
        if self.paradigm == "mpi":
            return Category.MPI
        if self.paradigm == "shmem" or (self.paradigm == "pthread" and "pthread_" in self.name):
            return Category.RUNTIME
        # An accelerator's kernels have the role `function`; they are work.
        if self.paradigm in _ACCELERATORS and self.role not in ("function", "kernel", "user"):
            return Category.RUNTIME
        return Category.WORK

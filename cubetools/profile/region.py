"""A named piece of a program, and the kind of time that is spent in it."""

import re
from dataclasses import dataclass, field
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
    """Fork and join, and other parallel libraries: SHMEM, POSIX threads, calls to a device."""
    IO = 6
    """File calls, those of MPI included."""
    STARTUP = 7
    """Start-up and shutdown: `MPI_Init`, `MPI_Finalize`, and the time outside `main`."""
    MEASUREMENT = 8
    """Buffer flushes, and time with measurement switched off."""
    IDLE = 9
    """Time that a tool booked for an idle thread or device."""

    @property
    def key(self) -> str:
        return self.name.lower()


CATEGORY_NAMES = {each: each.key for each in Category} | {
    Category.CREATION: "task creation",
    Category.MPI: "MPI",
    Category.IO: "file I/O",
    Category.STARTUP: "start-up",
}
UNKNOWN = "unknown"
OFF = "MEASUREMENT OFF"

_ACCELERATORS = frozenset({"cuda", "hip", "opencl", "openacc", "kokkos", "openmp target"})
_ROLES_OF_DEVICE_WORK = frozenset({"function", "kernel", "user", "parallel", "phase"})
_PARADIGM_BY_NAME = re.compile(
    r"""(?P<mpi>P?MPI_[A-Z]|mpi_[a-z_]+_$)
    | (?P<openmp>!\$omp\ |omp_|OpenMP\ )
    | (?P<shmem>shmem_)
    | (?P<pthread>pthread_|sem_(wait|timedwait|trywait|post)$)
    | (?P<cuda>(cuda|cu)[A-Z])
    | (?P<hip>hip[A-Z])
    | (?P<opencl>cl[A-Z])
    | (?P<io>(p?(read|write)v?|f(read|write|open|dopen|reopen|close|seek|flush|sync|datasync)
        |open(at)?|creat|close|lseek|dup[23]?)(64)?$)""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"!\$omp ([a-z ]*[a-z])")
_ROLES_BY_DIRECTIVE = {
    "create task": "task create",
    "create untied task": "task create",
    "task untied": "untied task",
    "ibarrier": "implicit barrier",
    "for": "loop",
    "do": "loop",
}
_OPENMP_CATEGORIES = {
    "task create": Category.CREATION,
    **dict.fromkeys(("barrier", "implicit barrier", "taskwait", "taskgroup"), Category.WAITING),
    **dict.fromkeys(("critical", "atomic", "ordered", "flush"), Category.LOCKS),
}
_CATEGORIES_BY_NAME = {
    **dict.fromkeys(("TRACE BUFFER FLUSH", "BUFFER FLUSH", OFF), Category.MEASUREMENT),
    **dict.fromkeys(("COMPUTE IDLE", "IDLE"), Category.IDLE),
    "WAIT FOR COMMAND QUEUE": Category.RUNTIME,
    # EZTrace gives its regions no roles.
    "EZTrace finalize": Category.STARTUP,
    "OpenMP barrier": Category.WAITING,
    "OpenMP implicit barrier": Category.WAITING,
    "OpenMP Task wait": Category.WAITING,
    "OpenMP Task create": Category.CREATION,
    "OpenMP Untied Task create": Category.CREATION,
    "OpenMP acquire mutex": Category.LOCKS,
}
# For Paraver's states and calls that belong to no one paradigm.
_CATEGORIES_BY_ROLE = {
    each.key: each
    for each in (Category.RUNTIME, Category.STARTUP, Category.MEASUREMENT, Category.IDLE)
}
_STARTUP_CALL = re.compile(
    r"(p?mpi|shmem)_(session_)?(init|init_thread|finalize)_?$|start_pes$", re.IGNORECASE
)
_MPI_FILE_CALL = re.compile(r"p?mpi_file_", re.IGNORECASE)
_LOCK_CALL = re.compile(r"omp_\w*lock|OpenMP .* Lock$|pthread_(mutex|spin|rwlock)_")
_POLL = re.compile(
    r"(?i:p?mpi_(test(all|any|some)?|im?probe|request_get_status|win_test|parrived)_?)$"
    r"|(cuda|cu|hip)(Stream|Event)Query|shmem_\w*test"
)
# Where a sampled thread is found while it waits in libgomp, or in LLVM's or Intel's runtime.
_OPENMP_WAIT = re.compile(r"(gomp|GOMP|__kmpc?)_\w*(barrier|wait)")
_NO_PROGRAMS = ("TASKS", "THREADS", "KERNELS", "TRACE BUFFER FLUSH", OFF)
_NAMES_OF_MAIN = frozenset({"main", "MAIN__", "MAIN_", "_QQmain", "__main__:<module>"})


@dataclass(frozen=True, slots=True)
class Region:
    name: str
    paradigm: str = UNKNOWN
    """As CUBE files spell it, less the group: `openmp`, `mpi`, `compiler`, `user`, ..."""
    role: str = UNKNOWN
    """As CUBE files spell it: `function`, `task`, `task create`, `implicit barrier`, ..."""
    file: str = ""
    line: int | None = None
    end_line: int | None = None
    mangled_name: str = ""
    group: str = ""
    """What follows the paradigm in a profile: a Python module, a wrapped library, `HIP_SYNC`."""
    has_long_id: bool = field(default=False, compare=False)
    """Whether Score-P numbered it over 255, so that its events take a byte more in a trace."""

    def __post_init__(self) -> None:
        if self.paradigm == "compiler":
            return
        paradigm, _, group = self.paradigm.partition(":")
        # Old releases record no paradigm, and EZTrace calls whatever it wraps a user function.
        is_wrapped = paradigm in ("user", "none") and self.role == "function" and not self.line
        if paradigm == UNKNOWN or (is_wrapped and not group):
            paradigm = _paradigm_by_name(self.name) or paradigm
        object.__setattr__(self, "paradigm", paradigm)
        object.__setattr__(self, "group", group or self.group)
        if self.role == UNKNOWN and (directive := _DIRECTIVE.match(self.name)):
            object.__setattr__(self, "role", _ROLES_BY_DIRECTIVE.get(directive[1], directive[1]))

    @property
    def is_task(self) -> bool:
        return self.role in ("task", "untied task")

    @property
    def is_parallel(self) -> bool:
        """Whether it is an OpenMP parallel region. A Kokkos kernel has the same role."""
        return self.role == "parallel" and self.paradigm == "openmp"

    @property
    def is_program(self) -> bool:
        """Whether it is Score-P's root: named after the executable or, of old, `PARALLEL`."""
        is_own = self.paradigm == "measurement" and self.name not in _NO_PROGRAMS
        return self.role == "artificial" and (is_own or self.name == "PARALLEL")

    @property
    def is_main(self) -> bool:
        """Samples do not count: where unwinding fails, they fall outside `main`."""
        is_named = self.name in _NAMES_OF_MAIN or self.mangled_name in _NAMES_OF_MAIN
        return (is_named or self.name.startswith("int main(")) and self.paradigm != "sampling"

    @property
    def is_polling(self) -> bool:
        """Whether it asks if something is done, and returns at once."""
        return self.paradigm != "compiler" and bool(_POLL.match(self.name))

    @property
    def is_probe(self) -> bool:
        """A poll with no request to wait for. Programs make it between pieces of work."""
        return self.is_polling and "probe" in self.name.lower()

    @property
    def category(self) -> Category:
        """As far as the region alone tells. Its call path can change that: see `categories.py`."""
        name, paradigm = self.name, self.paradigm
        if paradigm == "compiler":
            return Category.WORK
        if name in _CATEGORIES_BY_NAME:
            return _CATEGORIES_BY_NAME[name]
        if self.role in _CATEGORIES_BY_ROLE:
            return _CATEGORIES_BY_ROLE[self.role]
        if self.role == "artificial":
            return Category.WORK
        if paradigm == "sampling":
            if _OPENMP_WAIT.match(name):
                return Category.WAITING
            # A Fortran program's own `mpi_setup_` looks like a binding of MPI.
            paradigm = "" if name.endswith("_") else _paradigm_by_name(name)
        if paradigm in ("mpi", "shmem") and _STARTUP_CALL.match(name):
            return Category.STARTUP
        if paradigm == "io" or self.role.startswith("file io"):
            return Category.IO
        if paradigm == "mpi":
            return Category.IO if _MPI_FILE_CALL.match(name) else Category.MPI
        if paradigm in ("openmp", "pthread") and _LOCK_CALL.match(name):
            return Category.LOCKS
        if paradigm == "pthread" and name == "pthread_barrier_wait":
            return Category.WAITING
        if paradigm == "openmp":
            return _OPENMP_CATEGORIES.get(self.role, Category.WORK)
        if paradigm in _ACCELERATORS:
            return Category.WORK if self._is_device_work(paradigm) else Category.RUNTIME
        # Score-P gives the paradigm `pthread` to a thread's start routine too.
        is_thread_call = paradigm == "pthread" and _paradigm_by_name(name) == paradigm
        return Category.RUNTIME if paradigm == "shmem" or is_thread_call else Category.WORK

    def _is_device_work(self, paradigm: str) -> bool:
        """A kernel or a range that the user marked, rather than a call to the device's runtime."""
        if self.role == "kernel" or "_KERNEL" in self.file or "_KERNEL" in self.group:
            return True
        return self.role in _ROLES_OF_DEVICE_WORK and _paradigm_by_name(self.name) != paradigm


def _paradigm_by_name(name: str) -> str:
    found = _PARADIGM_BY_NAME.match(name)
    return found.lastgroup or "" if found else ""

"""Finds the user's program in a command, and how to build it with Score-P."""

import mmap
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cubetools.errors import InputError

# Names of symbols, of libraries and of compilers. A static binary has them too.
_MARKS = {
    "scorep": (b"SCOREP_", b"libscorep"),
    "mpi": (b"MPI_Init", b"mpi_init"),
    "openmp": (b"GOMP_", b"__kmpc_", b"libnvomp", b"libcraymp"),
    "fortran": (b"_gfortran_", b"MAIN_\0", b"_FortranA", b"for_set_reentrancy"),
    "c++": (b"libstdc++", b"libc++", b"__gxx_personality"),
    "intel": (b"Intel(R) oneAPI", b"__intel_new_feature_proc_init"),
    "nvidia": (b"libnvc.so",),
    "cray": (b"libcraymath",),
    "llvm": (b"clang version", b"flang version"),
}
# For C, C++ and Fortran, and then OpenMP's flag. Any binary has GCC's mark, from its C library.
_COMPILERS = {
    "cray": ("cc", "CC", "ftn", "-fopenmp"),
    "intel": ("icx", "icpx", "ifx", "-qopenmp"),
    "nvidia": ("nvc", "nvc++", "nvfortran", "-mp"),
    "llvm": ("clang", "clang++", "flang", "-fopenmp"),
    "gnu": ("gcc", "g++", "gfortran", "-fopenmp"),
}
_MPI_COMPILERS = ("mpicc", "mpicxx", "mpif90")
_MAKE_VARIABLES = ("CC", "CXX", "FC")


@dataclass(frozen=True)
class Program:
    word: str
    marks: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return re.sub(r"[^\w.-]", "_", Path(self.word).name)

    @property
    def how_to_build(self) -> str:
        marks = self.marks
        vendor = next((each for each in _COMPILERS if each in marks), "gnu")
        language = 2 if "fortran" in marks else int("c++" in marks)
        is_wrapped = "mpi" in marks and vendor != "cray"
        compiler = (_MPI_COMPILERS if is_wrapped else _COMPILERS[vendor])[language]
        ompt = " --thread=omp:ompt" if vendor == "llvm" and "openmp" in marks else ""
        openmp = f" {_COMPILERS[vendor][-1]}" if "openmp" in marks else ""
        prefix = f"scorep --io=posix{ompt} {compiler} -g"
        target = shlex.quote(self.word) if "binary" in marks else "PROGRAM"
        return (
            f"`{prefix} -O2{openmp} SOURCES -o {target}`, "
            f'or `make -B {_MAKE_VARIABLES[language]}="{prefix}"`'
        )


def find_program(command: Sequence[str], may_be_elsewhere: bool) -> Program:
    """It refuses only a program that surely cannot be measured. A script may start anything."""
    if not command:
        raise InputError("Give the command to measure: cubetools record -- ./app ARGUMENTS")
    if not (may_be_elsewhere or shutil.which(command[0])):
        raise InputError(f"Cannot run {command[0]}: {_why_not(command[0])}.")
    # Launchers also look in the working directory.
    files = {word: shutil.which(word) or shutil.which(f"./{word}") for word in command}
    found = [Program(word, _marks_of(file)) for word, file in files.items() if file]
    if measured := [each for each in found if "scorep" in each.marks]:
        return measured[0]
    parallel = [each for each in found if each.marks & {"mpi", "openmp"}]
    is_preloaded = "LD_PRELOAD" in " ".join(command) or "scorep" in os.getenv("LD_PRELOAD", "")
    if parallel and not is_preloaded and all("binary" in each.marks for each in found):
        program = parallel[-1]
        raise InputError(
            f"{program.word} was built without Score-P. Build it with {program.how_to_build}."
        )
    named = [each for each in found if os.sep in each.word]
    return (parallel or named or found or [Program(command[0])])[-1]


def _why_not(word: str) -> str:
    if shutil.which(f"./{word}"):
        return f"it is not in PATH. Write ./{word}"
    if os.path.lexists(word):
        return "it is not an executable file"
    if re.search(r"[\s=]", word):
        return "there is no shell here. Leave out the quotes, and set variables before cubetools"
    return "there is no such program"


def _marks_of(file: str) -> frozenset[str]:
    try:
        with Path(file).open("rb") as opened:
            if opened.read(4) != b"\x7fELF":
                return frozenset()
            with mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
                has = [
                    key for key, marks in _MARKS.items() if any(data.find(m) >= 0 for m in marks)
                ]
    except OSError:
        return frozenset()
    return frozenset(["binary", *has])

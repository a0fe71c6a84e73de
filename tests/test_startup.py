import subprocess
import sys

import pytest

from tests.support.paths import FIXTURES

QUEENS = str(FIXTURES / "tasks/scorep-queens-2t")
HEAVY = {"numba", "pandas", "networkx", "scipy", "matplotlib"}
HEAVY |= {"cubetools.formats.tables.reader", "cubetools.formats.cube.system_tree"}


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", "-m", "cubetools", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_loads_no_numpy():
    loaded = imported_by("--help")
    assert "click" in loaded
    assert "numpy" not in loaded


@pytest.mark.parametrize(
    "words", [["tree"], ["tasks"], ["cutoff"], ["diff", QUEENS]], ids=lambda w: w[0]
)
def test_profile_commands_load_only_what_they_use(words):
    loaded = imported_by(*words, QUEENS)
    assert "numpy" in loaded
    assert not loaded & HEAVY

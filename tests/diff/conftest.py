from itertools import count

import pytest

from tests.support.cube_writer import Node, write_cube


@pytest.fixture
def plant(tmp_path):
    numbers = count()
    return lambda roots, **how: write_cube(tmp_path / f"run-{next(numbers)}", roots, **how)


@pytest.fixture
def repeats(tmp_path):
    """A folder of runs with these wall times."""

    def write(name, *times):
        for at, time in enumerate(times):
            write_cube(tmp_path / name / f"r{at}", Node("main", 0.0, 1, [Node("solve", time)]))
        return tmp_path / name

    return write

"""The values of SCOREP_PROFILING_FORMAT that put several threads in one location."""

import struct

import pytest

import cubetools
from cubetools import InputError
from tests.support.cube_writer import (
    MAX_TIME,
    TIME,
    VISITS,
    MetricSpec,
    Node,
    omp,
    rewrite,
    write_cube,
)
from tests.support.paths import FIXTURES


def test_summed_extremes_are_withheld():
    profile = cubetools.load(FIXTURES / "layouts/scorep-v8-thread-sum")
    assert not profile.has("max_time")
    with pytest.raises(InputError, match="added up the extremes"):
        profile.totals("min_time")
    with pytest.raises(InputError, match="sums over threads"):
        cubetools.tree(profile, threads=0)


@pytest.mark.parametrize("counts", [[1, 1, 1, 5], [1, 7]], ids=["key", "cluster"])
def test_locations_stand_for_their_number_of_threads(tmp_path, counts):
    region = omp("parallel", "a.c:1", [2.0 * count for count in counts], counts)
    region.metrics = {"number_of_threads": counts, "max_time": 2.0}
    main = Node("main", [1.0] + [0.0] * (len(counts) - 1), 1, [region])
    metrics = [VISITS, TIME, MAX_TIME, MetricSpec("number_of_threads", "UINT64", unit="threads")]
    path = write_cube(tmp_path / "run.cubex", main, threads=len(counts), metrics=metrics)
    profile = cubetools.load(path)
    assert (profile.locations.workers, profile.total_time_s, profile.wall_time_s) == (8, 17, 3)
    assert profile.totals("max_time")[1] == 2

    with pytest.raises(InputError, match="how many there were"):
        cubetools.load(rewrite(path, {"3.index": None, "3.data": None}))


def test_tuples_of_counters_are_inclusive_and_those_of_events_are_not(tmp_path):
    def members(number, sums):
        rows = {row: value for row, value in enumerate(sums) if value}
        index = struct.pack(f"<ihbi{len(rows)}i", 1, 0, 1, len(rows), *rows)
        data = b"".join(struct.pack("<I4d", 3, 0, 0, value, 0) for value in rows.values())
        return {f"{number}.index": b"CUBEX.INDEX" + index, f"{number}.data": b"CUBEX.DATA" + data}

    stored = {"visits": [1, 6], "time": [900, 600], "cycles": [50, 30], "bytes": [0, 8]}
    metrics = [MetricSpec(name, "TAU_ATOMIC") for name in stored]
    path = write_cube(tmp_path / "run.cubex", Node("main", 0, 0, [Node("f")]), metrics=metrics)
    for number, sums in enumerate(stored.values()):
        rewrite(path, members(number, sums))
    profile = cubetools.load(path)
    own = [profile.totals(name).tolist() for name in stored]
    assert own == [[1, 6], [300, 600], [20, 30], [0, 8]]
    assert (profile.locations.workers, profile.total_time_s) == (3, None)

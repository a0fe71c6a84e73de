"""Other people's profiles, against the values that CubeLib's cube_dump gave for them."""

import csv
import gzip
from collections import defaultdict

import numpy as np
import pytest
from pycubexr import CubexParser

import cubetools


def rows_of(path):
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(csv.DictReader(file))


def test_totals_and_every_call_path_match_cube_dump(shared, run_json):
    public = shared / "public"
    by_file = defaultdict(dict)
    for row in rows_of(public / "expected-cnodes.csv.gz"):
        by_file[row["file"]][int(row["cnode"])] = float(row["inclusive_time_s"])
    expected = rows_of(public / "expected.csv")
    assert len(expected) == len(list(public.rglob("*.cubex")))
    for row in expected:
        found = run_json("tree", public / row["file"])
        assert (found["cnodes"], found["locations"]) == (int(row["cnodes"]), int(row["locations"]))
        if not row["total_time_s"]:
            assert found["total_time_s"] is found["total_visits"] is None
            continue
        assert found["total_time_s"] == pytest.approx(float(row["total_time_s"]), rel=1e-9)
        assert found["total_visits"] == int(row["total_visits"])
        times = {node["id"]: node["inclusive"] for node in found["nodes"]}
        assert times == pytest.approx(by_file[row["file"]], rel=1e-5, abs=0), row["file"]
        assert all("COLLAPSE" in each or "cubetools filter" in each for each in found["warnings"])


def test_every_stored_metric_can_be_shown(shared):
    unreadable = set()
    for path in (shared / "public").rglob("*.cubex"):
        profile = cubetools.load(path)
        for name, metric in profile.metrics.items():
            if metric.unreadable:
                unreadable.add(name)
            else:
                assert name in cubetools.tree(profile, name).description.tables[0].title
    assert unreadable == {"COMPLEX", "HISTOGRAM5", "NDOUBLES10", "RATE", "SCALE_FUNC3"}


@pytest.mark.filterwarnings("ignore:Detected invalid checksum")
@pytest.mark.parametrize(
    "name",
    ["scorep-1.3-compressed", "scorep-1.4-big-endian", "scorep-7.0-counters", "scalasca-summary"],
)
def test_counters_match_pycubexr_location_by_location(shared, name):
    profile = cubetools.load(shared / "public/profiles" / name)
    compared = 0
    with CubexParser(profile.path) as cube:
        for metric in cube.all_metrics():
            ours = profile.metrics[metric.name]
            matrix = np.nan_to_num(profile.values(ours.name, ours.stored_inclusive))
            if ours.name == "time" and profile.has("omp_idle_threads"):
                matrix += profile.values("omp_idle_threads", inclusive=True)
            # pycubexr finds no ghost metric, and keeps the minima that were never set.
            if matrix.any() and not ours.per_visit:
                if f"{metric.id}.index" not in cube._tar_file_members():
                    continue
                theirs = cube.get_metric_values(metric)
                rows = [theirs.cnode_values(cube.get_cnode(id)) for id in profile.tree.ids]
                assert matrix == pytest.approx(np.array(rows, float)), metric.name
                compared += 1
    assert compared > 3


def test_a_device_belongs_to_its_process(shared):
    locations = cubetools.load(shared / "public/profiles/scorep-8.0-cuda").locations
    assert (locations.ranks, locations.workers) == (1, 1)
    assert not locations.is_cpu.all()

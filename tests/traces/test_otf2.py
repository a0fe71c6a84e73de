import csv
import pickle
import shutil

import pytest
from otf2.enums import Paradigm, RegionRole

from benchmarks.trace_inputs import write_otf2
from cubetools import load_trace
from cubetools.model.trace import Kind
from cubetools.profile.region import Category
from cubetools.workers import Workers
from tests.support.paths import FIXTURES, SHARED
from tests.support.trace_samples import assembled, every_record
from tests.support.traces import mpi_trace, our_rows, package_rows

ANCHORS = [*sorted(FIXTURES.glob("traces/*/*.otf2")), *sorted(SHARED.rglob("*.otf2"))]
# The package's reader refuses EZTrace's repeated definitions: see test_eztrace.py.
RECORDED = [anchor for anchor in ANCHORS if anchor.name != "eztrace_log.otf2"]


def assert_equals_the_package(anchor):
    trace, expected = load_trace(anchor), package_rows(anchor)
    assert our_rows(trace) == expected
    assert trace.start == min(rows[0][0] for rows in expected.values())
    assert trace.end == max(rows[-1][0] for rows in expected.values())
    return trace


@pytest.mark.parametrize("anchor", RECORDED, ids=lambda anchor: anchor.parent.name)
def test_recorded_events_equal_the_packages(anchor):
    assert_equals_the_package(anchor)


def test_published_counts_and_durations(shared):
    with (shared / "public/expected-traces.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        trace = load_trace(shared / "public" / row["file"])
        assert len(trace.locations) == int(row["locations"])
        assert sum(batch.records for batch in trace.batches()) == int(row["events"])
        assert trace.duration_s == pytest.approx(float(row["duration_s"]), abs=1e-9)


def test_every_kind_of_record_and_location(tmp_path):
    trace = assert_equals_the_package(every_record(tmp_path))
    kinds = {row[1] for rows in our_rows(trace).values() for row in rows}
    assert kinds == set(Kind) - {Kind.MARK}  # Only Extrae has user events.
    assert [(each.name, each.rank, each.thread, each.type) for each in trace.locations] == [
        ("thread", 0, 0, "cpu"),
        ("sleeper", 0, 1, "cpu"),
        ("meter", 0, 0, "metric"),
        ("thread", 1, 0, "cpu"),
        ("stream", 1, 0, "gpu"),
    ]
    assert trace.warnings == ()


@pytest.mark.parametrize("order", ["little", "big"])
def test_mapping_tables_clock_drift_and_unknown_records(tmp_path, order):
    anchor = assembled(tmp_path, order)
    rows = our_rows(load_trace(anchor))[1]
    # The package passes over the two records that it does not know.
    assert [row for row in rows if row[1] != Kind.OTHER] == package_rows(anchor)[1]
    assert len(rows) == 10
    assert rows[3][:2] == (70333, Kind.RECEIVE)
    assert rows[2][1:] == (Kind.SEND, ("second", [1]), 0, 0x010203, 5, -1)


def test_events_run_on_over_chunks_and_batches(tmp_path):
    planted = write_otf2(tmp_path, events=90_000, ranks=1, iterations=50)
    assert (tmp_path / "traces/0.evt").stat().st_size > 2**20
    trace = assert_equals_the_package(planted.path)
    assert sum(batch.records for batch in trace.batches()) == planted.events


def test_regions_use_the_words_of_profiles(tmp_path):
    roles = [RegionRole.TASK_WAIT, RegionRole.TASK_CREATE, RegionRole.TASK_UNTIED]
    with mpi_trace(tmp_path, 1) as t:
        for line, role in enumerate(roles, 1):
            place = {"source_file": "größe.c", "begin_line_number": line}
            t.define.region("x", region_role=role, paradigm=Paradigm.OPENMP, **place)
        t.ranks[0].enter(1, t.main)
    definitions = tmp_path / "traces.def"
    definitions.write_bytes(definitions.read_bytes().replace(b"work", b"w\xf6rk"))
    _, work, mpi, wait, create, task = load_trace(tmp_path).regions
    assert (wait.role, wait.category, wait.file) == ("taskwait", Category.WAITING, "größe.c")
    assert (create.role, create.category, create.line) == ("task create", Category.CREATION, 2)
    assert task.is_task
    assert (mpi.paradigm, mpi.role) == ("mpi", "point2point")
    assert work.name == "w\ufffdrk"


def test_a_folder_may_have_any_name(tmp_path):
    folder = shutil.copytree(FIXTURES / "traces/scorep-few-steps", tmp_path / "-größe 1.5")
    assert load_trace(folder).end == load_trace(FIXTURES / "traces/scorep-few-steps").end


def locations_and_events(part):
    return list(part.locations), sum(batch.records for batch in part.batches())


@pytest.mark.parametrize("jobs", [1, 3, 50])
def test_parts_pickle_and_cover_each_location_once(tmp_path, monkeypatch, jobs):
    planted = write_otf2(tmp_path / "run", events=5000, ranks=21, iterations=5)
    monkeypatch.chdir(tmp_path)
    trace = pickle.loads(pickle.dumps(load_trace("run", jobs)))
    monkeypatch.chdir(tmp_path / "run")
    parts = pickle.loads(pickle.dumps(trace.parts(jobs)))
    locations, events = zip(*Workers(jobs).map(locations_and_events, parts, ""), strict=True)
    assert [location for some in locations for location in some] == list(range(21))
    assert sum(events) == planted.events
    assert load_trace(trace) is trace

import gzip
import pickle
from collections import Counter
from itertools import pairwise

import pytest

from cubetools import InputError, load_trace
from cubetools.formats.paraver import events
from cubetools.model.trace import Kind
from cubetools.profile.region import Category
from tests.support.paths import FIXTURES
from tests.support.traces import calls, our_rows, paraver_trace

RING = FIXTURES / "traces/paraver-ring/ring.prv"
STEP = """
    1:1:1:1:1:0:40:1  1:2:1:2:1:0:100:1  2:1:1:1:1:10:60000019:1:42000050:7
    3:1:1:1:1:20:21:2:1:2:1:15:30:4096:5
    1:1:1:1:1:40:50:13  2:1:1:1:1:40:50000002:10:70000001:3
    2:1:1:1:1:50:50000002:0  1:1:1:1:1:50:60:1  1:1:1:1:1:60:70:12  1:1:1:1:1:70:100:1
    2:1:1:1:1:90:60000019:0
"""


def test_states_show_only_where_calls_do_not_explain_the_time(tmp_path):
    trace = load_trace(paraver_trace(tmp_path, STEP))
    assert calls(trace) == [
        (0, "+Running"), (10, "-Running"), (10, "+solve"),
        (40, "+MPI_Allreduce"), (50, "-MPI_Allreduce"), (60, "+I/O"), (70, "-I/O"),
        (90, "-solve"), (90, "+Running"), (100, "-Running"),
    ]  # fmt: skip
    assert calls(trace, 1) == [(0, "+Running"), (100, "-Running")]
    assert (10, Kind.METRIC, "PAPI_TOT_INS", 0, 7.0) in our_rows(trace)[0]
    assert (20, Kind.SEND, None, 1, 4096, 5, -1) in our_rows(trace)[0]
    batch = next(trace.batches())
    ends = (batch.receiver, batch.posted, batch.arrival)
    assert [column[batch.kind == Kind.SEND].tolist() for column in ends] == [[1], [15], [30]]
    assert sum(batch.records for batch in trace.batches()) == len(STEP.split())
    categories = {region.name: region.category for region in trace.regions}
    assert (categories["MPI_Allreduce"], categories["solve"]) == (Category.MPI, Category.WORK)
    assert (trace.duration_s, trace.warnings) == (1e-7, ())


def test_calls_that_overlap_are_nested(tmp_path):
    records = """2:1:1:1:1:1:60000019:2 2:1:1:1:1:2:50000002:99 2:1:1:1:1:3:60000019:0
                 2:1:1:1:1:4:50000002:10 2:1:1:1:1:100:50000002:0:60000019:0"""
    function, unnamed = "__mesh_MOD_refine_levels", "MPI collective"
    assert calls(load_trace(paraver_trace(tmp_path, records))) == [
        (1, f"+{function}"), (2, f"+{unnamed}"),
        (3, f"-{unnamed}"), (3, f"-{function}"), (3, f"+{unnamed}"),
        (4, f"-{unnamed}"), (4, "+MPI_Allreduce"), (100, "-MPI_Allreduce"),
    ]  # fmt: skip


def test_flushes_and_locks(tmp_path):
    records = """2:1:1:1:1:5:40000003:1 2:1:1:1:1:9:40000003:0 2:1:1:1:1:20:60000006:3
                 2:1:1:1:1:30:60000006:6 2:1:1:1:1:40:60000006:5 2:1:1:1:1:100:60000006:0"""
    trace = load_trace(paraver_trace(tmp_path, records))
    assert our_rows(trace)[0][0] == (5, Kind.FLUSH, None, 0, 9)
    assert calls(trace) == [
        (20, "+OpenMP lock"), (30, "-OpenMP lock"), (40, "+OpenMP unlock"), (100, "-OpenMP unlock"),
    ]  # fmt: skip


def test_a_deep_recursion(tmp_path):
    depth = 40_000
    records = "2:1:1:1:1:1:60000019:1 " * depth + "2:1:1:1:1:100:60000019:0 " * depth
    trace = load_trace(paraver_trace(tmp_path, records))
    assert calls(trace) == [(1, "+solve")] * depth + [(100, "-solve")] * depth


@pytest.mark.parametrize(
    ("duration", "seconds"), [("100", 1e-4), ("100_us", 1e-4), ("100_ms", 0.1)]
)
def test_time_units(tmp_path, duration, seconds):
    assert load_trace(paraver_trace(tmp_path, STEP, duration)).duration_s == seconds


def test_threads_are_numbered_within_their_task(tmp_path):
    path = paraver_trace(tmp_path, "1:1:1:2:2:0:100:1", tasks="2(1:1,2:1)")
    path.with_suffix(".row").write_text("LEVEL THREAD SIZE 3\na\nb\nCUDA-D1.S1\n")
    trace = load_trace(path)
    assert [(each.rank, each.thread, each.type) for each in trace.locations] == [
        (0, 0, "cpu"),
        (1, 0, "cpu"),
        (1, 0, "gpu"),
    ]
    assert list(our_rows(trace)) == [2]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("run.v2.prv.gz", gzip.compress),
        ("run.v2.prv", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")),
        ("run.v2.prv", lambda text: text.replace(b"\n2:", b"\n\n# a note\n2:") + b"\n   \n"),
        ("run.v2.prv", lambda text: text.rstrip()),
    ],
)
def test_the_way_a_file_was_saved_does_not_matter(tmp_path, name, save):
    path = paraver_trace(tmp_path, STEP + "2:1:1:1:1:100:42000050:12")
    expected, text = our_rows(load_trace(path)), path.read_bytes()
    path.unlink()
    (tmp_path / name).write_bytes(save(text))
    trace = load_trace(tmp_path)
    assert (our_rows(trace), trace.warnings) == (expected, ())


def test_blocks_and_parts_do_not_matter(monkeypatch):
    trace = load_trace(RING)
    expected = our_rows(trace)
    for name, size in [("BLOCK_BYTES", 32), ("_LARGEST_BLOCK", 32), ("_SMALLEST_PART_BYTES", 1)]:
        monkeypatch.setattr(events, name, size)
    parts = pickle.loads(pickle.dumps(trace.parts(4)))
    assert [{batch.location for batch in part.batches()} for part in parts] == [{0}, {1}]
    monkeypatch.setattr(type(trace), "parts", lambda _: parts)
    assert our_rows(trace) == expected


@pytest.mark.parametrize(
    ("name", "records"), [("epoch-mpi", 6985 + 8147 + 1156), ("imagemagick-omp", 114293 + 114298)]
)
def test_time_at_work_is_the_running_state_in_extraes_traces(shared, name, records):
    trace = load_trace(shared / f"public/traces/prv-{name}")
    running = Counter()
    with gzip.open(trace.path, "rt") as file:
        for fields in (line.strip().split(":") for line in file):
            if fields[0] == "1" and fields[7] == "1":
                running[int(fields[3]) + int(fields[4]) - 2] += int(fields[6]) - int(fields[5])
    work = {each.name for each in trace.regions if each.category == Category.WORK}
    for location in (0, 1):
        stack, at_work = [], 0
        for (time, call), (then, _) in pairwise(calls(trace, location)):
            if call[0] == "+":
                stack.append(call[1:])
            else:
                assert stack.pop() == call[1:]
            at_work += (then - time) * (bool(stack) and stack[-1] in work - {"I/O", "Others"})
        assert at_work == running[location]
    assert sum(batch.records for batch in trace.batches()) == records


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ("1:1:1:3:1:0:100:1", "names a thread that the header lacks"),
        ("1:1:1:1:1:0:1x0:1", "malformed"),
        ("2:1:1:1:1:100:60000019", "malformed"),
        ("1:1:1:1:1:50:100:1 1:1:1:1:1:0:50:1", "out of order"),
        ("2:1:1:1:1:101:1:1", "after the trace's end"),
        ("", "no records"),
    ],
)
def test_bad_records_are_refused(tmp_path, records, cause):
    with pytest.raises(InputError, match=cause):
        our_rows(load_trace(paraver_trace(tmp_path, records)))


def test_a_file_that_is_cut_short_says_so(tmp_path):
    text, path = RING.read_bytes(), tmp_path / "ring.prv"
    (tmp_path / "ring.pcf").write_bytes(RING.with_suffix(".pcf").read_bytes())
    for size in range(len(text) // 2, len(text) // 2 + 70):
        path.write_bytes(text[:size])
        trace = load_trace(path)
        assert "cut short" in trace.warnings[0]
        assert sum(batch.records for batch in trace.batches()) == text[:size].count(b"\n") - 2
    path.with_suffix(".prv.gz").write_bytes(gzip.compress(text)[:-200])
    with pytest.raises(InputError, match="cut short"):
        our_rows(load_trace(path.with_suffix(".prv.gz")))


def test_without_its_pcf_calls_keep_their_kind(tmp_path):
    path = paraver_trace(tmp_path, STEP)
    path.with_suffix(".pcf").unlink()
    trace = load_trace(path)
    assert "run.v2.pcf is missing" in trace.warnings[0]
    assert (40, "+MPI collective") in calls(trace)

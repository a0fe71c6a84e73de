import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.trace_inputs import write_otf2
from cubetools import InputError, load_trace
from tests.support.paths import FIXTURES, PROJECT
from tests.support.traces import Assembler, mpi_trace

MEMBERS = ["traces.otf2", "traces.def", "traces/1.def", "traces/1.evt"]


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(FIXTURES / "traces/scorep-few-steps", tmp_path / "run"))


def read(path):
    return sum(batch.records for batch in load_trace(path).batches())


@pytest.mark.parametrize("share", [0, 0.5, 0.95])
@pytest.mark.parametrize("member", MEMBERS)
def test_a_member_that_is_cut_short_is_named(copy, capfd, member, share):
    data = (copy / member).read_bytes()
    (copy / member).write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=member):
        read(copy)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("member", MEMBERS[1:])
def test_a_missing_member_is_named(copy, member):
    (copy / member).unlink()
    with pytest.raises(InputError, match=f"{member} is missing"):
        read(copy)


def test_a_cut_between_chunks_and_a_lost_chunk_are_noticed(tmp_path):
    write_otf2(tmp_path, events=160_000, ranks=1)
    events = tmp_path / "traces/0.evt"
    data = events.read_bytes()
    events.write_bytes(data[: 2**20])
    with pytest.raises(InputError, match="cut short"):
        load_trace(tmp_path)
    events.write_bytes(data[: 2**20] + data[2**21 :])
    with pytest.raises(InputError, match="events stand where there should be"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("times", "region", "cause"), [((1, 9, 5), 0, "out of order"), ((1, 2, 3), 3, "not defined")]
)
def test_impossible_events_are_refused(tmp_path, times, region, cause):
    with mpi_trace(tmp_path, 1) as t:
        t.ranks[0].enter(1, t.main)
    a = Assembler("little")
    events = [a.at(time) + a.bare(12, region) for time in times]
    (tmp_path / "traces/0.evt").write_bytes(a.file(events, 3))
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_an_impossible_chunk_size_is_refused(copy):
    anchor = bytearray((copy / "traces.otf2").read_bytes())
    anchor[17] = 0x26
    (copy / "traces.otf2").write_bytes(anchor)
    with pytest.raises(InputError, match="chunk size"):
        read(copy)


def test_a_location_that_lost_its_events_brings_a_warning(copy):
    (copy / "traces/1.evt").write_bytes(Assembler("little").file([]))
    assert "1.evt" in load_trace(copy).warnings[0]


def test_other_files_are_not_taken_for_traces(copy):
    with pytest.raises(InputError, match="is not a trace"):
        load_trace(FIXTURES / "tables/overflow.csv")
    with pytest.raises(InputError, match="no trace"):
        load_trace(FIXTURES / "tasks/scorep-fib-1t")


def test_mutations_stay_in_bounds(tmp_path_factory):
    # Kernels with bounds checks need a cache of their own, which must not outlive their source.
    inlined = [*PROJECT.glob("cubetools/trace/*.py"), *PROJECT.glob("cubetools/formats/*/*.py")]
    source = b"".join(path.read_bytes() for path in sorted(inlined))
    cache = tmp_path_factory.getbasetemp().parent / f"numba-{hashlib.sha1(source).hexdigest()}"
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.trace_fuzz", "300"],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache)},
        cwd=PROJECT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stderr) == (0, "")
    read, refused = map(int, done.stdout.split())
    assert min(read, refused) > 50


def test_an_endless_last_line_is_named(tmp_path):
    records = (FIXTURES / "traces/paraver-ring/ring.prv").read_bytes()
    (tmp_path / "ring.prv").write_bytes(records + bytes(2**23))
    with pytest.raises(InputError, match="ends in a line of more than"):
        load_trace(tmp_path / "ring.prv")

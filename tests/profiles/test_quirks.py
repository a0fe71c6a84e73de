"""What real writers do that a reader could get wrong, each planted in a small file."""

import gzip
import pickle
import struct
import tarfile

import numpy as np
import pytest

import cubetools
from cubetools import InputError
from tests.support.cube_writer import (
    MAX_TIME,
    MIN_TIME,
    TIME,
    VISITS,
    MetricSpec,
    Node,
    edit_anchor,
    read_members,
    rewrite,
    write_cube,
)

OWN_TIMES = [[1, 2], [3, 4], [5, 6], [7, 8]]


def program():
    return Node(
        "main", [1, 2], 1, [Node("a", [3, 4], 2, [Node("b", [5, 6], 3)]), Node("c", [7, 8])]
    )


@pytest.fixture
def path(tmp_path):
    return write_cube(tmp_path / "run.cubex", program(), threads=2)


def assert_as_planted(path):
    profile = cubetools.load(path)
    assert profile.values("time").tolist() == OWN_TIMES
    assert profile.totals("visits").tolist() == [2, 4, 6, 2]
    assert profile.warnings == ()
    return profile


def header(name, size, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo(name)
    entry.size, entry.type = size, kind
    return entry.tobuf(tarfile.USTAR_FORMAT)


def test_wrong_checksums_and_an_empty_block_after_a_member_of_whole_blocks(path):
    with path.with_name("other.cubex").open("wb") as file:
        for name, content in {"remapping.spec": b"x" * 1024, **read_members(path)}.items():
            head = header(name, len(content))
            file.write(head[:148] + b"000001\0 " + head[156:])
            file.write(content + bytes(512 - len(content) % 512))
        file.write(bytes(1024))
    assert_as_planted(path.with_name("other.cubex"))


def test_members_behind_one_of_more_than_8_gb(path):
    size, rest = 2**33 + 512, path.read_bytes()
    record = b"19 size=%d\n" % size
    with path.open("wb") as file:
        file.write(header("PaxHeader/9.data", len(record), tarfile.XHDTYPE))
        file.write(record.ljust(512, b"\0") + header("9.data", 1))
        file.seek(size, 1)
        file.write(rest)
    assert_as_planted(path)
    path.unlink()


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_unpacked_and_packed_again(path, tmp_path, format):
    (tmp_path / "parts").mkdir()
    for name, content in read_members(path).items():
        (tmp_path / "parts" / name).write_bytes(content)
    with tarfile.open(path, "w", format=format) as tar:
        tar.add(tmp_path / "parts", ".")
    assert_as_planted(path)


def test_gzipped_as_a_whole(path):
    packed = path.with_name("run.cubex.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    assert_as_planted(packed)


def test_dense_index(path):
    dense = b"CUBEX.INDEX" + struct.pack("<ihb", 1, 0, 3)
    assert_as_planted(rewrite(path, {"0.index": dense, "1.index": dense}))


def test_one_more_row_than_the_index_lists(path):
    assert_as_planted(rewrite(path, {"1.data": lambda data: data + struct.pack("<2d", 9, 9)}))


def test_old_system_tree(path):
    edit_anchor(
        path,
        (b"systemtreenode", b"machine"),
        (b"locationgroup", b"process"),
        (b"location", b"thread"),
        (rb"<type>\w+</type>", b""),
    )
    assert assert_as_planted(path).locations.thread.tolist() == [0, 1]


def test_an_old_paradigm_survives_cubelibs_tools(path):
    """Score-P 1.x names the adapter in the description, and CubeLib adds `unknown` beside it."""
    old = b"<paradigm>unknown</paradigm><descr>compiler</descr>"
    edit_anchor(path, (rb"<paradigm>\w+</paradigm>", old))
    assert {each.paradigm for each in assert_as_planted(path).tree.regions} == {"compiler"}


def test_columns_follow_ids_not_the_order_of_the_system_tree(tmp_path):
    path = write_cube(tmp_path / "run.cubex", program(), ranks=2)
    edit_anchor(path, (rb'<location Id="(\d)"', lambda m: b'<location Id="%d"' % (1 - int(m[1]))))
    assert assert_as_planted(path).locations.rank.tolist() == [1, 0]


def test_ranks_come_from_the_rank_since_sequence_definitions_repeat_names(tmp_path):
    path = write_cube(tmp_path / "run.cubex", program(), ranks=2)
    edit_anchor(path, (rb"MPI Rank \d", b"MPI Rank 0"))
    assert assert_as_planted(path).locations.ranks == 2


def test_devices_between_the_processes(tmp_path):
    path = write_cube(tmp_path / "run.cubex", Node("main", 1.0), ranks=4)
    device = (
        rb'\1<type>accelerator</type><attr key="Creating location group" value="MPI Rank %d"/>'
        rb"\2<type>accelerator stream"
    )
    edit_anchor(
        path,
        *(
            (
                rb"(Rank %d</name><rank>\d</rank>)<type>process</type>(\n.*?)<type>thread" % at,
                device % (at - 1),
            )
            for at in (1, 3)
        ),
    )
    locations = cubetools.load(path).locations
    assert locations.rank.tolist() == [0, 0, 1, 1]
    assert locations.thread.tolist() == [0, 1, 0, 1]
    assert locations.is_cpu.tolist() == [True, False, True, False]


def test_ids_out_of_document_order(path):
    edit_anchor(path, (rb'<cnode id="(\d)"', lambda m: b'<cnode id="%d"' % (3 - int(m[1]))))
    assert assert_as_planted(path).tree.ids.tolist() == [3, 2, 1, 0]


def test_other_spellings_of_the_same_xml(path):
    edit_anchor(
        path,
        (rb'<cnode id="(\d)" calleeId="(\d)">', rb"<cnode  calleeId='\2' mod='a>b' id='\1' >"),
        (rb"(id='[23]' )>\n</cnode>", rb"\1/>"),
        (rb"<url></url>", b"<url />"),
        (rb"<name>a</name>", b"<!-- <name>x</name> --><name><![CDATA[a<&amp;>]]></name>"),
        (rb"<name>b</name>", b"<name>&#955;&#x3bc;&amp;lt;</name>"),
        (rb"\n", b"\r\n  "),
    )
    assert assert_as_planted(path).tree.names.tolist() == ["main", "a<&amp;>", "λμ&lt;", "c"]


def test_names_that_no_xml_parser_takes(path, run):
    edit_anchor(
        path,
        (b"<name>a<", b"<name>caf\xe9\x1b[2J<"),
        (b"<name>b<", b"<name>operator<(T&copy)<"),
    )
    assert assert_as_planted(path).tree.names[1:3].tolist() == [
        "caf\\xe9\x1b[2J",
        "operator<(T&copy)",
    ]
    assert "caf\\xe9\\x1b[2J" in run("tree", path).stdout


def test_a_metric_without_a_type_is_exclusive(path):
    assert_as_planted(edit_anchor(path, (b' type="EXCLUSIVE"', b"")))


def test_nested_ghost_inclusive_and_empty_metrics(tmp_path):
    main = program()
    main.children[1].metrics = {"mpi": 4, "hidden": -5, "count": 7}
    metrics = [
        MetricSpec("time", "DOUBLE", "INCLUSIVE", "sec", parts=1),
        MetricSpec("mpi", "DOUBLE", "EXCLUSIVE", "sec"),
        MetricSpec("visits", "UINT64", "INCLUSIVE"),
        MetricSpec("hidden", "INT16", ghost=True),
        MetricSpec("count", "UINT32", "SIMPLE"),
        MetricSpec("bytes_put", "UINT64"),
    ]
    path = write_cube(tmp_path, main, threads=2, metrics=metrics, byte_order=">")
    profile = assert_as_planted(path)
    assert [each.parent for each in profile.metrics.values()] == [None, "time", *[None] * 4]
    totals = [profile.totals(name, True)[0] for name in ("mpi", "hidden", "count", "bytes_put")]
    assert totals == [8, -10, 14, 0]


def test_unreadable_metrics_are_named_and_stop_no_other(tmp_path, run, run_json):
    extra = [MetricSpec("ipc", storage="POSTDERIVED"), MetricSpec("bins", "HISTOGRAM(5)")]
    metrics = [*extra, MetricSpec("off"), VISITS, TIME]
    path = write_cube(tmp_path / "run.cubex", program(), threads=2, metrics=metrics)
    edit_anchor(
        path,
        (b"ipc</uniq_name>", b"ipc</uniq_name><cubepl locationwise=false>1 &lt;</cubepl>"),
        (b"off</uniq_name>", b"off</uniq_name><val>VOID</val>"),
    )
    assert_as_planted(path)
    assert "3 metrics cannot be read: ipc, bins and off" in run("tree", path).stdout
    reasons = {each["name"]: each["unreadable"] for each in run_json("tree", path)["metrics"]}
    for name, word in {"ipc": "CubePL", "bins": "HISTOGRAM", "off": "VOID"}.items():
        refused = run("tree", path, "--metric", name)
        assert refused.exit_code == 2
        assert word in refused.stderr
        assert word in reasons[name]


def test_a_counter_that_ran_backwards_is_zero(tmp_path):
    main = Node("main", 1.0, metrics={"misses": [2**64 - 3000, 2**40]})
    path = write_cube(tmp_path, main, threads=2, metrics=[MetricSpec("misses", "UINT64")])
    assert cubetools.load(path).values("misses").tolist() == [[0, 2**40]]


def test_extremes_of_visits_are_never_summed_nor_taken_from_callees(tmp_path):
    never_set = 2**64 / 2.6e9
    leaf = Node("leaf", metrics={"min_time": [0.25, 0], "max_time": [0.5, 0], "heap": [9, 7]})
    main = Node("main", 1.0, 1, [leaf])
    main.metrics = {"min_time": [3, never_set], "max_time": [4, 5], "heap": [1, 2]}
    metrics = [TIME, MIN_TIME, MAX_TIME, MetricSpec("heap", "MAXDOUBLE")]
    profile = cubetools.load(write_cube(tmp_path, main, threads=2, metrics=metrics))
    for inclusive in (False, True):
        assert profile.totals("min_time", inclusive).tolist() == [3, 0.25]
        assert profile.totals("max_time", inclusive).tolist() == [5, 0.5]
        assert np.isnan(profile.values("min_time", inclusive)[:, 1]).all()
    assert profile.totals("heap", inclusive=True).tolist() == [9, 9]
    assert profile.values("heap", inclusive=True).tolist() == [[9, 7], [9, 7]]


def test_collapsed_call_paths_get_a_warning(tmp_path):
    main = Node("main", 1.0, 1, [Node("COLLAPSE", 2.0, role="unknown", paradigm="user")])
    (warning,) = cubetools.load(write_cube(tmp_path, main)).warnings
    assert "SCOREP_PROFILING_MAX_CALLPATH_DEPTH" in warning


def test_other_units_of_time_are_not_seconds(path):
    profile = cubetools.load(edit_anchor(path, (b"<uom>sec", b"<uom>usec")))
    assert profile.total_time_s is None
    assert "usec" in profile.warnings[0]


def test_a_profile_travels_but_notices_a_new_file(path):
    profile = cubetools.load(path)
    assert pickle.loads(pickle.dumps(profile)).total_time_s == 36
    write_cube(path, [program()] * 40, threads=2)
    with pytest.raises(InputError, match="has changed"):
        profile.totals("time")


def test_runs_with_the_same_definitions_share_nothing_that_can_change(path):
    cubetools.load(path).graph.clear()
    profile = cubetools.load(path)
    assert len(profile.graph) == 4
    with pytest.raises(ValueError, match="read-only"):
        profile.tree.parent[0] = 1

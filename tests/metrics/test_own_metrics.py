"""The user's formulas, the presets, and what counters explain. All answers are planted."""

import pandas as pd
import pytest

import cubetools
from cubetools.errors import InputError
from tests.support.cube_writer import TIME, VISITS, MetricSpec, Node, edit_anchor, write_cube

PAPI = ("PAPI_TOT_INS", "PAPI_TOT_CYC")
IPC = "PAPI_TOT_INS / PAPI_TOT_CYC"


def counted(name, time, instructions, cycles, children=(), names=PAPI, **more):
    counts = dict(zip(names, (instructions, cycles), strict=True))
    return Node(name, time, 1, list(children), metrics=counts, **more)


def write(folder, main, ranks, names=PAPI):
    counters = [MetricSpec(name, "UINT64", "INCLUSIVE", "#") for name in names]
    return write_cube(folder, main, ranks, metrics=(VISITS, TIME, *counters))


@pytest.fixture
def hand_made(tmp_path):
    """`kernel` has two callers. `MPI_Wait` spins, at an IPC of 4."""
    first, second = counted("kernel", [1, 3], [10, 30], [10, 10]), counted("kernel", 2, 20, 40)
    wait = counted("MPI_Wait", [2, 0], [400, 0], [100, 0], paradigm="mpi")
    callers = [counted("a", 0, 0, 0, [first]), counted("b", 1, 5, 10, [second]), wait]
    return write(tmp_path, counted("main", 0, 0, 0, callers), ranks=2)


def column(rows, key):
    return [row[key] for row in rows]


def test_a_ratio_is_taken_after_summing_at_every_level(hand_made, run_json):
    found = run_json("tree", hand_made, "--metric", IPC, "--flat", "--spread", "--by-rank")
    assert found["total"] == pytest.approx(490 / 220)
    assert column(found["nodes"], "inclusive") == pytest.approx([490 / 220, 2, 2, 0.5, 0.5, 4])
    assert column(found["nodes"], "exclusive")[:3] == [None, None, 2]
    kernel = found["regions"][0]
    assert (kernel["name"], kernel["exclusive"], kernel["share"]) == ("kernel", 0.8, None)
    assert (kernel["min"], kernel["mean"], kernel["max"], kernel["max_rank"]) == (0.6, 0.8, 1, 1)
    assert column(found["by_rank"], "inclusive") == pytest.approx([435 / 160, 55 / 60])
    assert cubetools.tree(hand_made, IPC, root="kernel", ranks=1).to_dict()["total"] == 1
    assert cubetools.load(hand_made, root="b").total(IPC) == 0.5


def test_a_sum_of_metrics_has_shares(hand_made, run_json):
    found = run_json("tree", hand_made, "--metric", "time - mpi::time")
    assert (found["total"], found["unit"], found["regions"][0]["share"]) == (10, "sec", 0.8)
    assert run_json("tree", hand_made, "--metric", "1e3 * TIME")["total"] == 12_000


def test_presets_leave_waiting_out(hand_made, run, run_json):
    found = run_json("tree", hand_made, "--metric", "ipc", "--metric", "frequency")
    assert found["totals"] == {"ipc": 0.75, "frequency": 12}
    assert column(found["nodes"], "frequency_exclusive")[2:] == [5, 10, 20, None]
    assert "ipc" in column(found["metrics"], "name")
    refused = run("tree", hand_made, "--metric", "l2_miss_ratio")
    assert refused.exit_code == 2 and "PAPI_L2_DCM,PAPI_L2_DCA" in refused.stderr


def test_perfs_names_need_no_quotes(tmp_path):
    names = ("instructions", "cpu-cycles")
    profile = cubetools.load(write(tmp_path, counted("main", 1, 6, 4, names=names), 1, names))
    assert profile.total("instructions/cpu-cycles") == profile.total("IPC") == 1.5
    assert profile.total("instructions-cpu-cycles") == 2


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("time /", "ends too soon"),
        ("time / PAPI_TOT_CY", "Did you mean PAPI_TOT_CYC"),
        ("exec(time)", "no function exec"),
        ("time / -2 * 3", "parentheses"),
        ("1 + 1", "names no metric"),
        ("", "no metric"),
        ("work::ipc", "does not add up"),
    ],
)
def test_a_wrong_formula_is_refused(hand_made, formula, said):
    with pytest.raises(InputError, match=said):
        cubetools.tree(hand_made, formula).to_dict()


def test_flat_spread_sums_a_regions_call_paths_on_each_location(hand_made):
    regions = cubetools.tree(hand_made, flat=True, spread=True).regions.set_index("name")
    assert list(regions.loc["kernel", ["min", "mean", "max", "max_rank"]]) == [3, 4, 5, 1]
    regions = cubetools.tree(hand_made, flat=True, spread=True, exclusive=False).regions
    assert list(regions.set_index("name").loc["a", ["min", "max"]]) == [1, 3]


def test_a_region_by_rank_and_host(hand_made, run):
    second_node = b'</systemtreenode><systemtreenode Id="1"><name>node n2</name><class>node</class>'
    edit_anchor(hand_made / "profile.cubex", (b'(?=<locationgroup Id="1")', second_node))
    table = cubetools.tree(hand_made, root="b").by_rank
    assert table.to_numpy().tolist() == [[0, "machine", 3, 1, 1], [1, "n2", 3, 1, 1]]
    assert "on rank 1, on n2" in run("tree", hand_made, "--root", "kernel", "--by-rank").stdout
    assert "n2" in run("tree", hand_made, "--table", "ranks").stdout


def test_a_paraver_trace_names_its_hosts(tmp_path):
    head = "#Paraver (01/01/2024 at 10:00):9_ns:2(2,1):1:3(1:2,1:1,1:2)\n"
    states = "".join(f"1:1:1:{task}:1:0:9:1\n" for task in (1, 2, 3))
    (tmp_path / "run.prv").write_text(head + states)
    (tmp_path / "run.row").write_text("LEVEL NODE SIZE 2\nalpha\nbeta\n")
    assert list(cubetools.tree(tmp_path / "run.prv").by_rank.host) == ["beta", "alpha", "beta"]


def test_export_takes_a_formula_and_prunes_by_time(hand_made, tmp_path):
    path = cubetools.export(hand_made, tmp_path / "out.csv", metric=IPC, min_share=0.2)
    table = pd.read_csv(path)
    assert list(table.name) == ["main", "a", "kernel", "b", "kernel"]
    assert list(table[f"{IPC}_inclusive"])[1:] == [2, 2, 0.5, 0.5]


def test_the_table_of_metrics_is_a_tree(tmp_path, run):
    nested = [MetricSpec("all", parts=2), MetricSpec("some", parts=1), MetricSpec("few"), TIME]
    path = write_cube(tmp_path, Node("main", 1.0), metrics=nested)
    lines = run("tree", path, "--table", "metrics").stdout.splitlines()[3:]
    assert [line.split("  ")[0] for line in lines] == ["all", "· some", "· · few", "time"]


def test_bytes_of_nested_file_calls_count_once(tmp_path, run_json):
    def writing(name, time, children=(), **more):
        return Node(name, time, 1, list(children), metrics={"io_bytes_written": 6e6}, **more)

    inner = writing("pwrite", 2.0, paradigm="io")
    main = Node("main", 1.0, 1, [writing("MPI_File_write", 1.0, [inner], paradigm="mpi")])
    written = MetricSpec("io_bytes_written", "UINT64", unit="bytes")
    path = write_cube(tmp_path, main, ranks=2, metrics=(VISITS, TIME, written))
    found = run_json("tree", path, "--metric", "io_bytes", "--metric", "io_bandwidth")
    assert found["totals"] == {"io_bytes": 12e6, "io_bandwidth": 2e6}
    assert "write 12.0 MB in 6.00 s, at 2.00 MB/s" in str(cubetools.tree(path).findings)
    (only,) = run_json("scaling", path)["series"][0]["runs"]
    assert only["io"] == {"bytes_read": 0, "bytes_written": 12e6, "time_s": 6, "bandwidth": 2e6}


def run_on(folder, ranks, instructions, ipc, hertz):
    """Each rank has its share of the instructions, and spins in MPI for a second."""
    cycles = instructions / ranks / ipc
    work = counted("solve", cycles / hertz, instructions / ranks, cycles)
    wait = counted("MPI_Barrier", 1.0, 9e9, 3e9, paradigm="mpi")
    return write(folder / f"run-{ranks}r", counted("main", 0, 0, 0, [work, wait]), ranks)


@pytest.mark.parametrize(
    ("instructions", "ipc", "hertz", "cause"),
    [
        (16e9, 2, 2e9, "because of more instructions."),
        (8e9, 1, 2e9, "because of a lower IPC."),
        (8e9, 2, 1e9, "because of fewer cycles per second."),
        (12e9, 0.5, 2.5e9, "because of a lower IPC and more instructions."),
    ],
)
def test_counters_say_why_the_work_grew(tmp_path, instructions, ipc, hertz, cause):
    base, other = run_on(tmp_path, 1, 8e9, 2, 2e9), run_on(tmp_path, 4, instructions, ipc, hertz)
    factors = {
        "instruction_scalability": 8e9 / instructions,
        "ipc_scalability": ipc / 2,
        "frequency_scalability": hertz / 2e9,
    }
    scaled, compared = cubetools.scaling(base, other, weak=False), cubetools.diff(base, other)
    pop = scaled.to_dict()["series"][0]["runs"][1]["pop"]
    for found in pop, compared.to_dict()["counters"]:
        assert {key: found[key] for key in factors} == pytest.approx(factors)
    assert pop["computation_scalability"] == pytest.approx(8e9 / instructions * ipc * hertz / 4e9)
    for result in scaled, compared:
        assert any(each.headline.endswith(cause) for each in result.findings)


def test_a_weak_series_may_have_more_instructions(tmp_path):
    runs = run_on(tmp_path, 1, 8e9, 2, 2e9), run_on(tmp_path, 4, 32e9, 2, 2e9)
    result = cubetools.scaling(*runs, weak=True)
    assert list(result.tables["computation"].instruction_scalability) == [1, 1]
    assert "because of" not in result.render()


def test_diff_compares_ratios_of_sums(tmp_path, run_json):
    base, other = run_on(tmp_path, 1, 8e9, 2, 2e9), run_on(tmp_path, 2, 8e9, 1, 2e9)
    found = run_json("diff", base, other, "--metric", IPC, "--metric", "time")
    assert found["totals"][IPC] == pytest.approx({"base": 17 / 7, "other": 26 / 14})
    top = found["nodes"][0]
    assert (top["name"], top["base"], top["other"], top["time_delta"]) == ("solve", 2, 1, 2)

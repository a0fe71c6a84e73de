from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import Node, write_cube
from tests.support.paths import FIXTURES

TABLE = FIXTURES / "tables" / "contention.csv"
CUBE = list(product((1, 2), repeat=3))


def write_table(path, times, extra=""):
    rows = [",".join(map(str, (*placement, time))) for placement, time in times]
    path.write_text("\n".join([f"sockets,caches,ranks_per_cache,seconds{extra}", *rows]))
    return path


def ranges(result):
    return {each["resource"]: (each["min"], each["max"]) for each in result["penalties"]}


def pairs_of(result, resource):
    (penalty,) = (each for each in result["penalties"] if each["resource"] == resource)
    return {(tuple(pair["base"]), tuple(pair["shared"])) for pair in penalty["pairs"]}


def test_planted_penalties_survive_outliers(run_json):
    found = run_json("contention", TABLE)
    assert {
        (each["application"], each["resource"]): [each["min"], each["max"]]
        for each in found["penalties"]
    } == {
        ("ocean", "cache"): pytest.approx([0.24, 0.24], abs=1e-3),
        ("ocean", "socket"): pytest.approx([0.50, 0.71], abs=1e-3),
        ("ocean", "node"): pytest.approx([0.05, 0.05], abs=1e-3),
        ("mesh", "cache"): pytest.approx([0.03, 0.03], abs=1e-3),
        ("mesh", "socket"): pytest.approx([0.22, 0.41], abs=1e-3),
        ("mesh", "node"): pytest.approx([0, 0], abs=1e-3),
    }
    assert all(0 < each["noise"] < 0.03 for each in found["penalties"])
    assert found["missing"] == found["warnings"] == []


def test_the_pairs_are_those_of_hood_et_al(run_json, tmp_path):
    found = run_json("contention", write_table(tmp_path / "t.csv", [(each, 1) for each in CUBE]))
    assert pairs_of(found, "cache") == {((1, 2, 1), (1, 1, 2)), ((2, 2, 1), (2, 1, 2))}
    assert pairs_of(found, "socket") == {((2, 1, 1), (1, 2, 1)), ((2, 1, 2), (1, 2, 2))}
    assert pairs_of(found, "node") == {((1, c, r), (2, c, r)) for c in (1, 2) for r in (1, 2)}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.tuples(*[st.floats(0.9, 2)] * 3))
def test_each_pair_isolates_its_resource_on_a_large_node(tmp_path, factors):
    cache, socket, node = factors

    def time(sockets, caches, ranks):
        """Each doubling of the ranks on a resource costs that resource's factor."""
        sharing = (ranks, caches * ranks, sockets * caches * ranks)
        doublings = [each.bit_length() - 1 for each in sharing]
        return cache ** doublings[0] * socket ** doublings[1] * node ** doublings[2]

    times = [(each, f"{time(*each):.12f}") for each in product((1, 2, 4), repeat=3)]
    found = ranges(cubetools.contention(write_table(tmp_path / "t.csv", times)).to_dict())
    for resource, factor in zip(("cache", "socket", "node"), factors, strict=True):
        assert found[resource] == pytest.approx(sorted([factor - 1, factor**2 - 1]), abs=1e-9)


def test_with_one_cache_a_socket_the_cache_is_part_of_it(run_json, tmp_path):
    times = [((2, 1, 2), 10), ((1, 1, 4), 15), ((1, 1, 2), 10), ((2, 1, 4), 15)]
    table = write_table(tmp_path / "t.csv", times)
    found = run_json("contention", table, "--architecture", "numa")
    assert ranges(found) == {"cache": (None, None), "socket": (0.5, 0.5), "node": (0, 0)}
    assert found["penalties"][1]["hardware"] == "L3 and memory controller"
    assert found["missing"] == []
    assert ranges(run_json("contention", table, "--architecture", "uma"))["socket"] == (None, None)


def test_a_missing_placement_is_named(run, run_json, tmp_path):
    table = write_table(tmp_path / "t.csv", [(each, 1) for each in CUBE if each != (1, 2, 2)])
    (missing,) = run_json("contention", table)["missing"]
    assert list(missing.values()) == ["t", 1, 2, 2, ["socket", "node"]]
    assert "still needs 1 run: (1,2,2) for socket and node" in run("contention", table).stdout


def test_one_placement_alone_gives_no_penalty_but_runs_to_make(run_json, tmp_path):
    found = run_json("contention", write_table(tmp_path / "t.csv", [((2, 2, 2), 1)]))
    assert set(ranges(found).values()) == {(None, None)}
    needed = {resource for each in found["missing"] for resource in each["resources"]}
    assert needed == {"cache", "socket", "node"}


def test_a_penalty_within_the_noise_is_no_finding(tmp_path):
    times = [((1, 1, 1), each) for each in (9, 10, 11)] + [
        ((2, 1, 1), each) for each in (9, 11, 12)
    ]
    finding = cubetools.contention(write_table(tmp_path / "t.csv", times)).findings[0]
    assert "no penalty beyond the noise" in finding.headline


@pytest.mark.parametrize(("column", "values"), [("ranks", (16, 32)), ("nodes", (4, 4))])
def test_different_rank_counts_are_refused(run, tmp_path, column, values):
    times = [((1, 1, 1), f"1,{values[0]}"), ((2, 1, 1), f"1,{values[1]}")]
    outcome = run("contention", write_table(tmp_path / "t.csv", times, f",{column}"))
    assert outcome.exit_code == 2
    assert "different numbers of ranks" in outcome.stderr


def folder(path, stream_s, ranks=4):
    write_cube(path, Node("app", 0, children=[Node("dgemm", 6.0), Node("stream", stream_s)]), ranks)
    return path.name


def test_folders_say_which_regions_pay(tmp_path):
    times = [((2, 1, 1), folder(tmp_path / "a", 4.0)), ((1, 2, 1), folder(tmp_path / "b", 7.0))]
    result = cubetools.contention(write_table(tmp_path / "t.csv", [*times, ((1, 1, 1), 10)]))
    socket = result.to_dict()["penalties"][1]
    assert socket["max"] == pytest.approx(0.3)
    assert (socket["regions"][0]["region"], socket["regions"][0]["extra_s"]) == ("stream", 3)
    assert "stream (3.00 s)" in result.findings[0].reason


def test_folders_with_different_rank_counts_are_refused(tmp_path):
    times = [((2, 1, 1), folder(tmp_path / "a", 4.0)), ((1, 2, 1), folder(tmp_path / "b", 7.0, 8))]
    with pytest.raises(cubetools.InputError, match=r"4 \(line 2\) and 8 \(line 3\)"):
        cubetools.contention(write_table(tmp_path / "t.csv", times))


def test_a_folder_that_is_not_there_names_its_line(tmp_path):
    with pytest.raises(cubetools.InputError, match="line 2: 'gone' is neither a time"):
        cubetools.contention(write_table(tmp_path / "t.csv", [((1, 1, 1), "gone")]))


def test_figure_frames_and_width():
    result = cubetools.contention(TABLE)
    assert result.description.figures[0].series[1].high == pytest.approx([0.24, 0.71, 0.05], 1e-2)
    assert (len(result.penalties), len(result.pairs)) == (6, 16)
    assert max(map(len, result.render().splitlines())) <= 80

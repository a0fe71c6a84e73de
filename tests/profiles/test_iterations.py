import pytest

import cubetools
from cubetools import InputError
from tests.support.cube_writer import Node, write_cube
from tests.support.paths import FIXTURES

CLUSTERED = FIXTURES / "layouts/scorep-v8-clustered"


@pytest.mark.parametrize("options", [[], ["--iterations"]])
def test_totals_are_kept(run_json, options):
    found = run_json("tree", CLUSTERED, *options)
    assert found["total_visits"] == 212
    assert found["total_time_s"] == pytest.approx(0.142338, rel=1e-5)
    assert sum(node["exclusive"] for node in found["nodes"]) == pytest.approx(0.142338, rel=1e-5)
    assert len({node["id"] for node in found["nodes"]}) == len(found["nodes"])


def test_every_tenth_step_saves(run):
    nodes = cubetools.tree(CLUSTERED, iterations=True).nodes.set_index("id")
    saving = nodes.loc[nodes[nodes.name == "save"].parent]
    assert saving.name.tolist() == [f"iteration={step}" for step in range(9, 100, 10)]
    assert (nodes[nodes.name == "solve"].visits == 1).sum() == 100
    assert run("tree", CLUSTERED, "--iterations").stdout.count("iteration=") == 100


def two_ranks(tmp_path, mapping):
    clusters = [
        Node("instance=1", [2, 1], [2, 1], [Node("solve", [8, 3], [4, 2])]),
        Node("instance=2", [1, 4], [1, 2], [Node("save", [5, 12], [1, 2]), Node("solve", [1, 2])]),
    ]
    main = Node("main", 1, 1, [Node("step", 0, 0, clusters), Node("end", 7)])
    attributes = {"CLUSTERING": "ON", "CLUSTER ROOT CNODE ID": "1", "CLUSTER ITERATION COUNT": "3"}
    attributes |= {f"CLUSTER MAPPING {at}": each for at, each in enumerate(mapping)}
    return write_cube(tmp_path, main, ranks=2, attributes=attributes)


def test_each_rank_follows_its_own_mapping(tmp_path):
    profile = cubetools.load(two_ranks(tmp_path, ["2,2", "2,4", "4,4"]), iterations=True)
    assert list(zip(profile.tree.names, profile.values("time").tolist(), strict=True)) == [
        ("main", [1, 1]),
        ("step", [0, 0]),
        ("iteration=0", [1, 1]),
        ("solve", [4, 3]),
        ("iteration=1", [1, 2]),
        ("solve", [4, 1]),
        ("save", [0, 6]),
        ("iteration=2", [1, 2]),
        ("solve", [1, 1]),
        ("save", [5, 6]),
        ("end", [7, 7]),
    ]


@pytest.mark.parametrize("mapping", [["2,2", "2,4"], ["2,2", "2,9", "4,4"], ["2", "2", "4"]])
def test_a_broken_mapping_spoils_only_the_listing(tmp_path, mapping):
    path = two_ranks(tmp_path, mapping)
    assert cubetools.load(path).total_time_s == 55
    with pytest.raises(InputError, match="mapping"):
        cubetools.load(path, iterations=True)

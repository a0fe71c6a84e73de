"""A recursion 5,000 calls deep goes through every command that takes a profile."""

import pytest

from tests.support.cube_writer import Node, write_cube

DEPTH = 5000


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    node = Node("leaf", 1000.0)
    for _ in range(DEPTH - 1):
        node = Node("recurse", 1.0, 1, [node])
    return write_cube(tmp_path_factory.mktemp("deep"), node, threads=2)


def test_values(deep, run_json):
    found = run_json("tree", deep, "--spread")
    assert found["total_time_s"] == 2 * (DEPTH - 1 + 1000)
    assert [node["max"] for node in found["nodes"]] == list(range(DEPTH + 999, 999, -1))
    assert len(found["hot_path"]) == DEPTH
    assert found["regions"][0]["inclusive"] == found["total_time_s"]


@pytest.mark.parametrize(
    "words",
    [
        "tree RUN",
        "tree RUN --hot-path",
        "tree RUN --exclusive --format markdown",
        "tree RUN --root leaf --format csv",
        "filter RUN",
        "diff RUN RUN",
        "scaling RUN",
        "export RUN -o OUT.csv",
        "export RUN -o OUT.dot",
        "export RUN -o OUT.graphml",
        "export RUN -o OUT.speedscope.json",
        "report RUN -o OUT.html",
    ],
)
def test_commands(deep, run, tmp_path, words):
    places = words.replace("RUN", str(deep)).replace("OUT", str(tmp_path / "out"))
    outcome = run(*places.split())
    assert outcome.exit_code == 0, outcome.stderr
    if words.startswith("tree") and "--format" not in words:
        assert max(map(len, outcome.stdout.splitlines())) <= 80

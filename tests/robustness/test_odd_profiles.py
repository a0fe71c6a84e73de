"""Valid task profiles of shapes that no usual program has, and recorded ones with odd values."""

import random
import struct

import pytest

from tests.support.cube_writer import (
    Node,
    omp,
    read_members,
    task_holder,
    write_cube,
    write_members,
)
from tests.support.paths import FIXTURES

PLACE = "a.c:9"


def program(trees, calls):
    single = omp("single sblock", "a.c:2", 0.0, [1, 0], calls)
    return Node(
        "main", 0.1, [1, 0], [task_holder(*trees), omp("parallel", "a.c:1", 1, 1, [single])]
    )


def creating(place, count=2):
    return omp("create task", place, 1e-6, [count, 0])


def recursion(place, time_s, depths=3):
    tags = [Node(f"depth={at}", time_s, 1, role="user", paradigm="user") for at in range(depths)]
    for tag in tags[:-1]:
        tag.children = [creating(place)]
    return omp("task", place, 0.0, depths, tags)


def test_tasks_created_at_every_level_of_a_deep_tree(run_json, tmp_path):
    calls = []
    for level in range(2000):
        calls = [Node(f"f{level}", 1e-4, 1, [creating(PLACE), omp("taskwait", "a.c:10"), *calls])]
    write_cube(tmp_path, program([omp("task", PLACE, 1.0, 2000)], calls), threads=2)
    assert [each["tasks"] for each in run_json("tasks", tmp_path)["constructs"]] == [4000]


def test_a_long_chain_of_constructs_against_source_order(run_json, tmp_path):
    places = [f"a.c:{line}" for line in range(410, 10, -1)]
    children = [[creating(place)] for place in places[1:]] + [[]]
    trees = [omp("task", at, 1e-3, 1, below) for at, below in zip(places, children, strict=True)]
    write_cube(tmp_path, program(trees, [creating(places[0])]), threads=2)
    assert [each["tasks"] for each in run_json("tasks", tmp_path)["constructs"]] == [2] * 400


@pytest.mark.parametrize("command", ["tasks", "cutoff"])
def test_tasks_without_time_get_no_advice(run, tmp_path, command):
    write_cube(tmp_path, program([recursion(PLACE, 0.0)], [creating(PLACE)]), threads=2)
    outcome = run(command, tmp_path)
    assert outcome.exit_code == 0
    assert "took no time" in outcome.stdout


def test_too_many_figures_for_one_picture_or_page(run, tmp_path, monkeypatch):
    places = [f"a.c:{line}" for line in range(10, 30)]
    trees = [recursion(place, 1e-3) for place in places]
    write_cube(tmp_path, program(trees, list(map(creating, places))), threads=2)
    for renderer in ("figures", "html.sections"):
        monkeypatch.setattr(f"cubetools.results.renderers.{renderer}.MOST_FIGURES", 1)
    assert "has 10 figures" in run("cutoff", tmp_path, "--plot", tmp_path / "all.svg").stderr
    assert "9 more figures" in run("cutoff", tmp_path, "--format", "html").stdout


def test_tasks_without_a_cpu_thread(run, tmp_path):
    members = read_members(FIXTURES / "tasks/scorep-flat-1t/profile.cubex")
    members["anchor.xml"] = members["anchor.xml"].replace(b">thread</type>", b">metric</type>")
    write_members(tmp_path / "profile.cubex", members)
    assert "no CPU thread" in run("tasks", tmp_path).stderr


@pytest.mark.parametrize("seed", range(20))
def test_odd_values_give_a_result_or_a_cause(run, tmp_path, seed):
    draw = random.Random(seed)
    source = draw.choice(sorted(FIXTURES.glob("tasks/*/profile.cubex")))
    members, name = read_members(source), f"{draw.randrange(4)}.data"
    value = struct.pack("<d", draw.choice([0, 1e-300, 1e3, 1e300, -1, float("nan")]))
    data = bytearray(members[name])
    for start in draw.sample(range(len("CUBEX.DATA"), len(data), 8), 3):
        data[start : start + 8] = value
    write_members(odd := tmp_path / "odd.cubex", members | {name: bytes(data)})
    for words in (["tasks"], ["cutoff"], ["scaling"], ["diff", source]):
        outcome = run(*words, odd)
        assert outcome.exit_code == 0 or outcome.stderr.startswith("error: ")
        assert not {"nan", "inf"} & set(outcome.stdout.split())

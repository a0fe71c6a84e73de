"""Damage gives a refusal, a warning or the clean file's numbers, and never a traceback."""

import gzip
import os
import random
import struct

import pytest

import cubetools
from cubetools import InputError
from tests.support.cube_writer import (
    MetricSpec,
    Node,
    edit_anchor,
    read_members,
    rewrite,
    write_cube,
    write_members,
)
from tests.support.paths import FIXTURES

RECORDED = FIXTURES / "layouts/scorep-v8-param/profile.cubex"
ROUNDS = int(os.environ.get("CUBETOOLS_FUZZ_ROUNDS", "150"))


def numbers(path):
    """None for a refusal or a warning."""
    try:
        found = cubetools.tree(path).to_dict()
    except InputError as error:
        assert path.name in str(error)
        return None
    values = [(node["inclusive"], node["exclusive"], node["visits"]) for node in found["nodes"]]
    totals = [found[key] for key in ("total_time_s", "total_visits", "locations", "cnodes")]
    is_told = found["warnings"] or any(metric["unreadable"] for metric in found["metrics"])
    return None if is_told else (totals, values)


@pytest.fixture(params=["recorded", "compressed"])
def clean(request, tmp_path):
    if request.param == "recorded":
        return RECORDED
    main = Node("main", [1, 2, 3], 1, [Node(f"f{at}", [at, 1, 2], at + 1) for at in range(9)])
    return write_cube(tmp_path / "clean.cubex", main, threads=3, compressed=True)


@pytest.fixture
def broken(tmp_path):
    return tmp_path / "broken.cubex"


@pytest.mark.parametrize("anchor_first", [False, True])
def test_cut_short_anywhere(clean, broken, anchor_first):
    members = read_members(clean)
    write_members(broken, {"anchor.xml": b""} | members if anchor_first else members)
    whole, expected = broken.read_bytes(), numbers(clean)
    outcomes = []
    for length in [*range(0, len(whole), 512), *range(1, len(whole), 997)]:
        broken.write_bytes(whole[:length])
        outcomes.append(numbers(broken))
    assert all(outcome in (None, expected) for outcome in outcomes)
    assert None in outcomes


def test_a_cut_between_members_loses_no_metric_quietly(tmp_path, broken):
    main = Node("main", 1.0, metrics={"flops": 5})
    specs = [MetricSpec("time", unit="sec"), MetricSpec("flops")]
    members = read_members(write_cube(broken, main, metrics=specs))
    write_members(broken, {"anchor.xml": b""} | members)
    whole = broken.read_bytes()
    cut = whole.index(b"1.data")
    for content in (whole[:cut], whole[:cut] + bytes(1024) + whole[cut + 1024 :]):
        broken.write_bytes(content)
        profile = cubetools.load(broken)
        assert profile.total_time_s == 1
        assert not profile.has("flops")
        assert "flops" in profile.warnings[0]


@pytest.mark.parametrize(
    "change",
    [
        None,
        b"",
        lambda old: old[: len(old) // 2],
        lambda old: old[:-1],
        lambda old: bytes(len(old)),
    ],
    ids=["removed", "emptied", "halved", "a byte short", "zeroed"],
)
def test_a_member_that_is_needed(clean, broken, change):
    for names in (
        ["0.index"],
        ["0.data"],
        ["1.index"],
        ["1.data"],
        ["0.index", "0.data"],
        ["1.index", "1.data"],
    ):
        write_members(broken, read_members(clean))
        assert numbers(rewrite(broken, dict.fromkeys(names, change))) is None, names
    write_members(broken, read_members(clean))
    assert numbers(rewrite(broken, {"anchor.xml": change})) in (None, numbers(clean))


def test_a_time_that_has_parts_is_not_zero(broken):
    specs = [MetricSpec("mpi", unit="sec", parts=1), MetricSpec("mpi_wait", unit="sec")]
    write_cube(broken, Node("main", metrics={"mpi": 2, "mpi_wait": 1}), metrics=specs)
    with pytest.raises(InputError, match="missing"):
        cubetools.tree(rewrite(broken, {"0.index": None, "0.data": None}), "mpi")


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 1e300, -5.0, 0.0])
def test_an_impossible_time_of_the_root(broken, value):
    write_cube(broken, Node("main", 1.0, 1, [Node("f", 2.0)]))
    rewrite(broken, {"1.data": lambda old: old[:10] + struct.pack("<d", value) + old[18:]})
    assert numbers(broken) is None


def test_a_lost_line_of_the_definitions(broken):
    members, expected = read_members(RECORDED), numbers(RECORDED)
    lines = members["anchor.xml"].split(b"\n")
    for at, line in enumerate(lines):
        # Nothing shows that these are missing, and they decide what is a task or what is time.
        if not line.startswith((b"<name>", b"<role>", b"<uniq_name>")):
            write_members(
                broken, members | {"anchor.xml": b"\n".join(lines[:at] + lines[at + 1 :])}
            )
            assert numbers(broken) in (None, expected), line


def test_a_broken_region_with_many_parts_is_refused_at_once(broken):
    write_cube(broken, Node("main", 1.0))
    edit_anchor(broken, (b"</region>", b"<role>function</role>" * 200 + b"</regio>"))
    with pytest.raises(InputError, match="a region is broken"):
        cubetools.load(broken)


def mutated(content, chance):
    at = chance.randrange(len(content))
    span = chance.choice([1, 1, 1, 4, 30])
    filler = chance.choice(
        [chance.randbytes(span), b"\xff" * span, b"9" * span, content[at // 2 :][:span]]
    )
    return content[:at] + filler + content[at + chance.choice([span, span, span, 0]) :]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", ["param", "clustered", "thread-tuple", "thread-sum"])
def test_mutations_never_give_a_traceback(broken, layout):
    source = FIXTURES / f"layouts/scorep-v8-{layout}/profile.cubex"
    members, chance = read_members(source), random.Random(layout)
    refusals = 0
    for _ in range(ROUNDS):
        name = chance.choice([*members, "anchor.xml", "anchor.xml", "anchor.xml", None, None])
        if name:
            write_members(broken, members | {name: mutated(members[name], chance)})
        else:
            broken.write_bytes(mutated(source.read_bytes(), chance))
        try:
            profile = cubetools.load(broken, iterations=layout == "clustered")
            cubetools.tree(profile, spread=True).render()
            cubetools.tree(profile, chance.choice([None, *profile.metrics])).render("json")
            cubetools.filter(profile)
        except InputError:
            refusals += 1
    assert refusals


def test_mutations_of_compressed_values_never_change_a_number(tmp_path, broken):
    main = Node("main", [1, 2], 1, [Node(f"f{at}", [at, 1], at + 1) for at in range(9)])
    clean = write_cube(tmp_path / "clean.cubex", main, threads=2, compressed=True)
    members, expected, chance = read_members(clean), numbers(clean), random.Random(1)
    for _ in range(2 * ROUNDS):
        name = chance.choice(list(members))
        write_members(broken, members | {name: mutated(members[name], chance)})
        assert numbers(broken) in (None, expected), name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"depth,tasks\n" * 100, "not a CUBE4 profile"),
        (gzip.compress(RECORDED.read_bytes())[:-50], "gunzipped"),
        (gzip.compress(b'<?xml version="1.0"?>\n<cube version="3.0">'), "cube3to4"),
        (RECORDED.read_bytes()[:-3000], "cut short in anchor.xml"),
    ],
    ids=["empty", "text", "half a gzip", "CUBE3", "cut"],
)
def test_the_cause_is_named(broken, run, content, cause):
    broken.write_bytes(content)
    outcome = run("tree", broken)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert cause in outcome.stderr


def test_a_pipe_is_refused_without_waiting_for_it(broken):
    os.mkfifo(broken)
    with pytest.raises(InputError, match="not a regular file"):
        cubetools.load(broken)

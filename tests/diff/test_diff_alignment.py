"""Which call paths `diff` takes for the same."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import Node, omp, write_cube
from tests.support.planted_runs import chain, program, task_run


def by_path(base, other):
    nodes = cubetools.diff(base, other).to_dict()["nodes"]
    return {node["path"]: (node["base"], node["other"]) for node in nodes}


def loops(lines, file="a.c"):
    """A loop on each line, whose time tells which one it is."""
    return Node("main", 0.0, 1, [omp("for", f"{file}:{line}", time) for line, time in lines])


def test_one_sided_paths_count_as_zero(plant):
    base = plant(Node("main", 1.0, 1, [Node("old", 2.0)]))
    other = plant(Node("main", 1.0, 1, [Node("new", 5.0)]), ranks=2)
    nodes = cubetools.diff(base, other).nodes
    assert nodes[["path", "delta", "status"]].to_numpy().tolist() == [
        ["main / new", 10.0, "added"],
        ["main / old", -2.0, "removed"],
        ["main", 1.0, "both"],
    ]


@pytest.mark.parametrize(
    ("after", "file"),
    [
        ([(19, 1), (25, 2), (31, 3)], "a.c"),
        ([(22, 1), (28, 2), (34, 3)], "a.c"),
        ([(16, 1), (40, 2), (41, 3)], "a.c"),
        ([(16, 1), (22, 2), (28, 3)], "renamed.c"),
    ],
)
def test_lines_that_moved_even_onto_each_other(plant, after, file):
    paths = by_path(plant(loops([(16, 1), (22, 2), (28, 3)])), plant(loops(after, file)))
    assert sorted(paths.values()) == [(0, 0), (1, 1), (2, 2), (3, 3)]


def test_a_loop_that_was_put_in_pushes_the_others_down(plant):
    before = loops([(10, 1), (20, 2), (33, 3), (50, 4)])
    after = loops([(10, 1), (20, 9), (27, 2), (40, 3), (57, 4)])
    paths = by_path(plant(before), plant(after))
    assert sorted(paths.values()) == [(0, 0), (0, 9), (1, 1), (2, 2), (3, 3), (4, 4)]
    assert paths["main / !$omp for @a.c:20|27"] == (2, 2)


def test_loops_of_different_functions_are_not_paired(plant):
    def calling(**lines):
        inner = [Node(name, 0.0, 1, [omp("for", f"a.c:{at}", at)]) for name, at in lines.items()]
        return plant(Node("main", 0.0, 1, inner))

    assert by_path(calling(f=10, g=20), calling(g=20, h=30))["main / g / !$omp for @a.c:20"] == (
        20,
        20,
    )


def test_task_constructs_that_moved(plant):
    result = cubetools.diff(plant(task_run(4, 2, 1)), plant(task_run(4, 3, 1, line=17, name="v2")))
    assert set(result.nodes.status) == {"both"}
    assert result.constructs[["name", "delta_creation_s"]].to_numpy().tolist() == [
        ["!$omp task @q.c:10|17", 1.0]
    ]


def test_addresses_change_in_every_repeat(plant):
    def at(start):
        names = (f"!$omp task @{start + offset:#x}" for offset in (0x10, 0x80))
        return plant(Node("main", 0.0, 1, [Node(n, t + 1.0) for t, n in enumerate(names)]))

    result = cubetools.diff([at(0x7F0000001000), at(0x7FAB00002000)], at(0x5600ABCD0000))
    assert sorted(result.nodes.other) == [0, 1, 2]
    assert not result.nodes.delta.any()


@pytest.mark.parametrize(
    ("base", "other"),
    [
        (["slow.x", "main"], ["fast.x", "main"]),
        (["main"], ["app.x", "main"]),
        (["MAIN__"], ["app.x", "bt_mz"]),
        (["MAIN__"], ["main"]),
    ],
)
def test_roots_of_other_names_and_releases(plant, base, other):
    def rooted(names, time):
        node = Node(names[-1], 1.0, 1, [Node("read", 1.0), Node("solve", time)])
        return plant(program(names[0], node) if len(names) > 1 else node)

    one, another = rooted(base, 2.0), rooted(other, 5.0)
    nodes = cubetools.diff(one, another).nodes
    assert nodes.name[0] == "solve" and nodes.delta.tolist() == [3] + [0] * (len(nodes) - 1)
    assert nodes[nodes.parent.isna()].base_inclusive.tolist() == [4]
    assert by_path(another, one) == {k: v[::-1] for k, v in by_path(one, another).items()}


def test_a_tree_5000_deep_has_short_distinct_paths(plant, run, run_json):
    base, other = plant(chain(5000)), plant(chain(4000, 2.0))
    nodes = run_json("diff", base, other)["nodes"]
    assert Counter(node["delta"] for node in nodes) == {1: 4000, -1: 1000}
    assert len({node["path"] for node in nodes}) == 5000
    assert max(len(node["path"]) for node in nodes) < 500
    assert run("diff", base, other).exit_code == 0


def trees(names):
    def node(children):
        return st.builds(Node, st.sampled_from(names), st.integers(0, 9), st.just(1), children)

    below = st.recursive(node(st.just([])), lambda inner: node(st.lists(inner, max_size=3)))
    return st.builds(Node, st.just("main"), st.just(1), st.just(1), st.lists(below, max_size=4))


def sums(node, above=""):
    found = Counter({above + node.name: node.time})
    for child in node.children:
        found.update(sums(child, f"{above}{node.name} / "))
    return found


@given(trees("abc"), trees("abc"))
def test_values_are_those_of_a_plain_walk(tmp_path_factory, base, other):
    runs = [write_cube(tmp_path_factory.mktemp("run"), root) for root in (base, other)]
    ours, theirs = sums(base), sums(other)
    assert by_path(*runs) == {path: (ours[path], theirs[path]) for path in {*ours, *theirs}}


_SITES = ["f", *(f"!$omp {what} @a.c:{line}" for what in ("for", "single") for line in (1, 3, 5))]


@given(trees(_SITES), trees(_SITES))
def test_swapping_flips_every_sign(tmp_path_factory, base, other):
    runs = [write_cube(tmp_path_factory.mktemp("run"), root) for root in (base, other)]
    there, back = (cubetools.diff(*pair).nodes for pair in (runs, runs[::-1]))
    assert sorted(zip(there.path, there.delta, strict=True)) == sorted(
        zip(back.path, -back.delta, strict=True)
    )
    assert there.base.sum() == sums(base).total()

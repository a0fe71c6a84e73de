"""The definitions that a writer needs: the machine, its topologies and the formulas."""

import gzip
from xml.etree import ElementTree

import pytest
from pycubexr.parsers.xml_parser_helper import parse_system_tree_nodes

import cubetools
from cubetools import InputError
from cubetools.formats.cube.archive import open_archive
from tests.support.cube_writer import TIME, VISITS, MetricSpec, Node, edit_anchor, write_cube

RECORDED = [
    "waits/hybrid/profile.cubex",
    "cases/reading/hip-grouped.cubex",
    "cases/reading/cubelib/mean.cubex",
    "public/profiles/scorep-8.0-cuda/profile.cubex",
    "public/profiles/scalasca-summary/summary.cubex",
    "public/series/lulesh-weak/lulesh.p343.size25.r1/profile.cubex",
]
GRID = b"""<topologies><cart name="ring &amp; row"  ndims="2">
<dim name="x" size="3" periodic="true"/><dim size="1" periodic="false"/>
<coord locId="2">2 0</coord><coord lgId="0">1 0</coord><coord stnId="1">0 0</coord>
</cart></topologies></system>"""


def anchor_xml(path):
    text = open_archive(path).read("anchor.xml")
    return ElementTree.fromstring(gzip.decompress(text) if text[0] == 0x1F else text)


@pytest.fixture
def two_hosts(tmp_path):
    """Each rank on a node of its own, and the locations' ids against the order of the file."""
    return edit_anchor(
        write_cube(tmp_path / "run.cubex", Node("main", [1, 2, 3, 4]), ranks=2, threads=2),
        (rb'(?<=<location Id=")\d', lambda found: b"%d" % (3 - int(found[0]))),
        (
            rb'(?s)<locationgroup Id="(\d)">.*?</locationgroup>',
            lambda found: (
                b'<systemtreenode Id="%d"><name>node n%b</name><class>node</class>%b'
                b"</systemtreenode>" % (int(found[1]) + 1, found[1], found[0])
            ),
        ),
        (rb"</system>", GRID),
    )


def test_hosts_follow_the_columns(two_hosts):
    profile = cubetools.load(two_hosts)
    assert profile.locations.rank.tolist() == [1, 1, 0, 0]
    assert profile.system.hosts == ["n1", "n1", "n0", "n0"]
    assert profile.only([3, 0]).only([1]).system.hosts == ["n1"]


def test_a_topology_places_locations_processes_and_nodes(two_hosts):
    system = cubetools.load(two_hosts).system
    [grid] = system.topologies
    assert (grid.name, grid.dimensions) == ("ring & row", (("x", 3, True), ("", 1, False)))
    names = [system.nodes[at].name for at in grid.nodes]
    assert names == ["OMP thread 1", "MPI Rank 0", "node n0"]
    assert grid.coordinates.tolist() == [[2, 0], [1, 0], [0, 0]]


@pytest.mark.parametrize(
    "edit",
    [(b'locId="2"', b'locId="9"'), (b">2 0<", b">2<"), (b">2 0<", b">a b<"), (b' size="3"', b"")],
)
def test_a_broken_topology_is_refused_only_when_asked_for(two_hosts, edit):
    profile = cubetools.load(edit_anchor(two_hosts, edit))
    assert profile.total_time_s == 10
    with pytest.raises(InputError, match="damaged"):
        _ = profile.system


@pytest.mark.parametrize("name", RECORDED)
def test_the_tree_is_pycubexrs(shared, name):
    expected = {}

    def visit(node, above):
        above = [*above, node.name]
        for group in node._location_group_children:
            for each in group.all_locations():
                expected[each.id] = ([*above, group.name, each.name], each.type, int(each.rank))
        for child in node._system_tree_node_children:
            visit(child, above)

    roots = parse_system_tree_nodes(anchor_xml(shared / name))
    for root in roots:
        visit(root, [])
    system = cubetools.load(shared / name).system

    def names(at):
        return [*names(system.nodes[at].parent), system.nodes[at].name] if at >= 0 else []

    found = [(names(at), system.nodes[at].type, system.nodes[at].rank) for at in system.locations]
    assert found == [expected[number] for number in sorted(expected)]
    assert system.nodes[0].attributes == roots[0].attrs


@pytest.mark.parametrize("name", RECORDED)
def test_topologies_are_an_xml_parsers(shared, name):
    system = cubetools.load(shared / name).system
    carts = list(anchor_xml(shared / name).iter("cart"))
    assert carts
    for grid, cart in zip(system.topologies, carts, strict=True):
        assert grid.name == cart.get("name")
        sizes = [int(each.get("size")) for each in cart.iter("dim")]
        assert [each.size for each in grid.dimensions] == sizes
        assert list(zip(grid.nodes, grid.coordinates.tolist(), strict=True)) == [
            (system.locations[int(each.get("locId"))], list(map(int, each.text.split())))
            for each in cart.iter("coord")
        ]


def test_the_system_tree_of_cube_4_0(shared):
    system = cubetools.load(shared / "public/profiles/scorep-1.1-old-system-tree").system
    assert system.hosts == ["lxa3"] * 4
    assert [each.type for each in system.nodes[:4]] == ["machine", "node", "process", "thread"]


def test_formulas_are_an_xml_parsers(shared):
    path = shared / "cases/reading/cubelib/formulas.cubex"
    expected = {
        each.findtext("uniq_name"): (
            each.get("type"),
            each.findtext("cubepl"),
            each.findtext("cubeplinit", ""),
        )
        for each in anchor_xml(path).iter("metric")
        if each.find("cubepl") is not None
    }
    formulas = {name: each.formula for name, each in cubetools.load(path).metrics.items()}
    assert len(expected) == 52
    assert {name: (f.type, f.expression, f.init) for name, f in formulas.items() if f} == expected


def test_a_formulas_unquoted_attributes(tmp_path):
    metrics = (VISITS, TIME, MetricSpec("peak", storage="PREDERIVED_INCLUSIVE"))
    # As CubeLib's Metric::writeXML has them.
    texts = (
        b"<cubepl rowwise=false>metric::time() &gt; 1</cubepl><cubeplinit>{ return 0; }"
        b"</cubeplinit><cubeplaggr cubeplaggrtype=plus>max(arg1, arg2)</cubeplaggr>"
        b"<cubeplaggr cubeplaggrtype=aggr>arg1 + arg2</cubeplaggr>"
    )
    path = write_cube(tmp_path / "run.cubex", Node("main", 1), metrics=metrics)
    edit_anchor(path, (rb"(?=</metric>\s*</metrics>)", texts))
    assert cubetools.load(path).metrics["peak"].formula._asdict() == {
        "type": "PREDERIVED_INCLUSIVE",
        "rowwise": False,
        "expression": "metric::time() > 1",
        "init": "{ return 0; }",
        "plus": "max(arg1, arg2)",
        "minus": "",
        "aggr": "arg1 + arg2",
    }

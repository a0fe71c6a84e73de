"""CUBE files, opened by pycubexr and by ourselves."""

import io
import shutil
import subprocess
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycubexr import CubexParser
from pytest import approx

import cubetools
from cubetools.errors import InputError, OutputError
from tests.support.cube_writer import MAX_TIME, TIME, VISITS, MetricSpec, Node, rewrite, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import AWKWARD_NAMES, awkward, task_run

TRACE = FIXTURES / "phases/scorep-two-loops"
PROFILES = sorted(FIXTURES.glob("[lb]*/*/profile.cubex"))
OWN_TIME = MetricSpec("time", "DOUBLE", "EXCLUSIVE", "sec")


@pytest.fixture
def export(tmp_path):
    return lambda run, **how: cubetools.export(run, tmp_path / "out.cubex", warn=len, **how)


def by_path(path, name="time"):
    """Exclusive values on each location, as pycubexr reads them."""
    found = {}
    with CubexParser(path) as cube:
        values = cube.get_metric_values(cube.get_metric_by_name(name))
        pending = [((), root) for root in cube.get_root_cnodes()]
        while pending:
            above, node = pending.pop()
            names = (*above, node.region.name)
            found[names] = values.cnode_values(node, convert_to_exclusive=True).tolist()
            pending += [(names, child) for child in node.get_children()]
    return found


def assert_same(back, original):
    assert back.tree.names.tolist() == original.tree.names.tolist()
    assert back.tree.kind.tolist() == original.tree.kind.tolist()
    assert back.category.tolist() == original.category.tolist()
    assert back.locations.threads.tolist() == original.locations.threads.tolist()
    assert back.run_time_s == approx(original.run_time_s)
    assert len(back.warnings) == len(original.warnings)
    for name in filter(original.has, original.metrics):
        for inclusive in (False, True):
            due = original.totals(name, inclusive)
            assert back.totals(name, inclusive) == approx(due, abs=1e-9, nan_ok=True), name


@pytest.mark.parametrize("path", PROFILES, ids=lambda path: path.parent.name)
def test_every_layout_reads_back_the_same(export, path):
    back, original = cubetools.load(export(path)), cubetools.load(path)
    assert_same(back, original)
    assert back.tree.ids.tolist() == original.tree.ids.tolist()
    assert back.system.nodes == original.system.nodes


@pytest.mark.parametrize("name", ["time", "visits"])
def test_pycubexr_finds_what_score_p_wrote(export, name):
    path = FIXTURES / "tasks/scorep-queens-2t/profile.cubex"
    ours, theirs = by_path(export(path), name), by_path(path, name)
    assert ours.keys() == theirs.keys()
    for names, values in theirs.items():
        assert ours[names] == approx(values, abs=1e-9), names


@pytest.mark.parametrize(
    ("path", "narrow"),
    [
        (TRACE / "traces.otf2", {}),
        (TRACE, {"from_": 0.5, "to": 0.6}),
        (TRACE, {"root": "MPI_Allreduce"}),
        (FIXTURES / "task-traces/scorep-queens/traces.otf2", {}),
        (FIXTURES / "both/scorep-user-api/traces.otf2", {}),
        (FIXTURES / "traces/paraver-ring", {}),
    ],
)
def test_traces_and_parts_read_back_the_same(export, path, narrow):
    original, written = cubetools.load(path, **narrow), export(path, **narrow)
    assert_same(cubetools.load(written), original)
    with CubexParser(written) as cube:
        times = cube.get_metric_values(cube.get_metric_by_name("time"))
        assert times.cnode_values(*cube.get_root_cnodes()).sum() == approx(original.total_time_s)


def grids(system):
    return [(each.name, each.dimensions, each.coordinates.tolist()) for each in system.topologies]


def test_a_trace_gives_the_hosts_and_topologies_of_its_profile(export):
    ours, theirs = (cubetools.load(each).system for each in (export(TRACE / "traces.otf2"), TRACE))
    assert [node[:5] for node in ours.nodes] == [node[:5] for node in theirs.nodes]
    assert grids(ours) == grids(theirs) != []


def test_some_ranks_keep_their_numbers_hosts_and_coordinates(export):
    whole, part = cubetools.load(TRACE), cubetools.load(export(TRACE, ranks=1))
    assert part.locations.rank.tolist() == [1]
    assert part.values()[:, 0] == approx(whole.values()[:, 1])
    assert part.system.hosts == whole.system.hosts[1:]
    assert part.system.topologies[0].coordinates.tolist() == [[1, 0]]


@pytest.mark.parametrize("ranks", ["2", "0,5-9", "1-0", "x", ""])
def test_ranks_that_the_run_lacks_are_refused(export, ranks):
    with pytest.raises(InputError, match="no rank"):
        export(TRACE, ranks=ranks)


def test_names_stay_text_and_several_roots_stay_apart(export, tmp_path):
    written = export(write_cube(tmp_path / "run", [awkward(), Node("thread", 2.0)]))
    assert {names[-1] for names in by_path(written)} >= set(AWKWARD_NAMES)
    assert_same(cubetools.load(written), cubetools.load(tmp_path / "run"))


trees = st.recursive(
    st.just([]),
    lambda children: st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(0, 9), children), max_size=3
    ),
    max_leaves=6,
)
runs = st.tuples(trees, st.sampled_from([TIME, OWN_TIME]))


@given(st.lists(runs, min_size=1, max_size=2), st.lists(runs, max_size=2), st.integers(1, 2))
def test_means_and_differences_of_planted_runs(tmp_path_factory, repeats, bases, base_threads):
    folder, due = tmp_path_factory.mktemp("runs"), defaultdict(lambda: np.zeros(2))

    def planted(names, time, children, threads, weight):
        times = [float(time * (1 + at)) for at in range(threads)]
        due[names][:threads] += np.array(times) * weight
        below = [planted((*names, name), *rest, threads, weight) for name, *rest in children]
        return Node(names[-1], times, 1, below)

    def side(given, threads, sign):
        return [
            write_cube(
                folder / f"{sign}-{at}",
                planted(("main",), 1, tree, threads, sign / len(given)),
                threads=threads,
                metrics=(VISITS, time),
            )
            for at, (tree, time) in enumerate(given)
        ]

    # A single run is written as it is, with namesakes among siblings.
    ours = side(repeats if bases else repeats * 2, 2, 1)
    minus = side(bases, base_threads, -1)
    written = cubetools.export(ours, folder / "out.cubex", mean=True, minus=minus)
    assert by_path(written) == {names: approx(each, abs=1e-9) for names, each in due.items()}
    assert cubetools.load(written).values().sum(axis=0) == approx(sum(due.values()), abs=1e-9)


def test_a_difference_counts_tasks_once_though_their_line_moved(export, tmp_path):
    base = write_cube(tmp_path / "base", task_run(4, 1, 1))
    other = write_cube(tmp_path / "other", task_run(3, 5, 1, threads=2, line=12), threads=2)
    back = cubetools.load(export(other, minus=base))
    assert back.total_time_s == approx(3)
    assert back.category_totals[:3] == approx([-1, 4, 0])


def test_a_mean_keeps_the_extremes_and_needs_repeats(export, tmp_path):
    def run(name, longest, **how):
        main = Node("main", 1.0, metrics={"max_time": longest})
        return write_cube(tmp_path / name, main, metrics=(TIME, MAX_TIME), **how)

    repeats = [run("a", 2.0), run("b", 6.0)]
    assert cubetools.load(export(repeats, mean=True)).totals("max_time").tolist() == [6]
    assert not cubetools.load(export(repeats[0], minus=repeats[1])).has("max_time")
    with pytest.raises(InputError, match="--mean"):
        export(repeats)
    with pytest.raises(InputError, match="not repeats"):
        export([repeats[0], run("c", 1.0, threads=2)], mean=True)


def test_a_chosen_ratio_stays_a_formula_and_a_sum_becomes_values(export, tmp_path):
    run = write_cube(tmp_path / "run", Node("main", 1.0, 1, [Node("f", 5.0, 2)]))
    back = cubetools.load(export(run, metric="work::time / visits"))
    assert back.totals("work_time_visits", inclusive=True).tolist() == [2, 2.5]
    assert by_path(export(run, metric="2 * time"), "2_time")["main", "f"] == [10]


@pytest.mark.parametrize("name", ["formulas", "summaryq", "halo-scout"])
def test_formulas_and_the_metric_tree_survive(export, shared, name):
    original = cubetools.load(shared / f"cases/reading/cubelib/{name}.cubex")
    back = cubetools.load(export(original))
    assert_same(back, original)
    for each in back.metrics.values():
        assert each.formula == original.metrics[each.name].formula
        assert each.parent == original.metrics[each.name].parent


def test_a_formula_that_one_run_lacks(export, shared, tmp_path):
    one, other = (
        cubetools.load(shared / f"cases/reading/cubelib/{n}.cubex") for n in ("formulas", "remap")
    )
    table = pd.read_csv(cubetools.export(one, tmp_path / "a.csv", minus=other, warn=len))
    assert {"mpi_exclusive", "comp_exclusive"}.isdisjoint(table)
    assert cubetools.load(export(one, minus=other)).total("mpi") == approx(one.total("mpi"))


def test_wait_metrics_are_written_like_any_others(export):
    written, due = export(TRACE, waits=True), cubetools.waits(TRACE).to_dict()["totals"]
    assert cubetools.waits(written).to_dict()["totals"] == approx(due)
    late = sum(map(sum, by_path(written, "mpi_latesender").values()))
    assert late == approx(due["mpi_latesender"]) and late > 0
    assert cubetools.load(written).system.hosts == cubetools.load(TRACE).system.hosts
    part = cubetools.load(export(TRACE, waits=True, root="MPI_Allreduce"))
    assert part.total("mpi_wait_nxn") == approx(due["mpi_wait_nxn"])
    assert part.total("mpi_latesender") == 0


def test_it_replaces_its_own_output_but_no_measurement(export, tmp_path, run):
    first = export(TRACE).read_bytes()
    assert export(TRACE).read_bytes() == first
    assert run("export", TRACE, "-o", "-", "--format", "cubex").stdout_bytes == first
    with pytest.raises(OutputError, match="is an input"):
        export(TRACE, minus=tmp_path / "out.cubex")
    shutil.copy(TRACE / "profile.cubex", tmp_path / "out.cubex")
    with pytest.raises(OutputError, match="belongs to a measurement"):
        export(TRACE)


def test_a_note_that_does_not_fit_is_damage(export):
    written = export(FIXTURES / "layouts/scorep-v8-thread-sum")
    rewrite(
        written,
        {"anchor.xml": lambda text: text.replace(b'location" value="', b'location" value="x')},
    )
    with pytest.raises(InputError, match="damaged"):
        cubetools.load(written)


@pytest.mark.skipif(not shutil.which("cube_dump"), reason="CubeLib is not installed")
def test_cubelib_gives_our_values(export):
    written = export(FIXTURES / "task-traces/scorep-queens/traces.otf2")
    text = subprocess.check_output(["cube_dump", "-m", "time", "-t", "aggr", "-s", "csv2", written])
    profile = cubetools.load(written)
    times = pd.read_csv(io.BytesIO(text), index_col=0).time[profile.tree.ids]
    assert times.tolist() == approx(profile.totals("time"), rel=1e-5, abs=1e-9)

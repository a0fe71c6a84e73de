"""Series whose runs differ in steps or in size, and runs that only look like before and after."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import Node, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import program


def solver(path, ranks, steps, step_s, exchange_s=1e-3, rounds=1):
    calls = steps * rounds
    reduce = Node("MPI_Allreduce", steps * exchange_s, calls, role="all2all", paradigm="mpi")
    main = Node("main", children=[Node("sweep", steps * step_s, calls), reduce])
    return write_cube(path, program("app", main), ranks=ranks)


def study(*runs, **options):
    return cubetools.scaling(*runs, **options).to_dict()["series"]


@given(st.integers(10, 5000), st.floats(1.1, 3), st.booleans())
def test_runs_with_other_steps_are_compared_per_step(tmp_path_factory, steps, factor, weak):
    folder, more = tmp_path_factory.mktemp("study"), round(steps * factor)
    solver(folder / "p2", 2, steps, 0.08, 0)
    solver(folder / "p16", 16, more, 0.08 / (1 if weak else 8), 0.02 / (1 if weak else 8))
    (series,) = study(folder, weak=weak)
    assert [run["steps"] for run in series["runs"]] == [steps, more]
    assert series["runs"][1]["efficiency"] == pytest.approx(0.8)
    assert series["runs"][1]["pop"]["computation_scalability"] == pytest.approx(1)
    assert series["losses"][0]["region"] == "MPI_Allreduce"


def test_a_check_in_every_fifth_step_does_not_hide_the_steps(tmp_path):
    for ranks, steps in (1, 27), (2, 34), (4, 48):
        check = Node("MPI_Allreduce", 0.01, -(-steps // 5), role="all2all", paradigm="mpi")
        main = Node("main", children=[Node("relax", steps / ranks, steps), check])
        write_cube(tmp_path / f"p{ranks}", main, ranks=ranks)
    assert [run["steps"] for run in study(tmp_path)[0]["runs"]] == [27, 34, 48]


@pytest.mark.parametrize("rounds", [lambda ranks: ranks, lambda ranks: 64 // ranks])
def test_calls_that_follow_the_ranks_are_no_steps(tmp_path, rounds):
    for ranks in 2, 4, 16:
        solver(tmp_path / f"p{ranks}", ranks, 10, 1 / ranks, 0, rounds(ranks))
    (series,) = study(tmp_path)
    assert [(run["steps"], run["efficiency"]) for run in series["runs"]] == [
        (None, pytest.approx(1))
    ] * 3


def test_lulesh_is_judged_per_step(shared):
    folder = shared / "public" / "series" / "lulesh-weak"
    (series,) = study(folder, weak=True)
    assert [series["runs"][at]["steps"] for at in (0, -1)] == [2588, 6314]
    assert series["runs"][-1]["efficiency"] == pytest.approx(0.96, abs=0.005)
    verdict = cubetools.scaling(folder).findings[0]
    assert "96 % efficient per step" in verdict.headline
    assert "--weak" in verdict.action


@pytest.mark.parametrize("name", ["app.p1.size{}.r1", "app.edge{}", "app.p1.t{}", "app-{}"])
def test_a_series_over_size_gets_its_exponent(tmp_path, name):
    for edge in 12, 16, 24:
        solver(tmp_path / name.format(edge), 1, 100, 1e-6 * edge**3, 0)
    (series,) = study(tmp_path)
    assert (series["scaling"], series["growth_exponent"]) == ("size", pytest.approx(3))
    assert [(run["size"], run["speedup"]) for run in series["runs"]] == [
        (edge, None) for edge in (12, 16, 24)
    ]


def test_a_parameter_with_a_best_value_has_no_exponent(tmp_path):
    for tile, step_s in (8, 0.4), (32, 0.1), (128, 0.5):
        solver(tmp_path / f"app.tile{tile}", 2, 100, step_s)
    result = cubetools.scaling(tmp_path)
    assert result.to_dict()["series"][0]["growth_exponent"] is None
    assert "fastest with tile 32" in result.findings[0].headline


def test_hpccg_grows_with_the_cube_of_its_size(shared):
    (series,) = study(shared / "cases" / "reading" / "hpccg-sizes")
    assert series["growth_exponent"] == pytest.approx(3, abs=0.2)


def test_runs_whose_calls_differ_are_no_repeats(tmp_path):
    for name, steps in ("run1", 100), ("run2", 1000), ("run3", 100):
        solver(tmp_path / name, 2, steps, 0.01)
    assert [[run["repeats"] for run in each["runs"]] for each in study(tmp_path)] == [[2], [1]]


def test_sizes_that_outgrow_the_workers_get_a_hint(tmp_path):
    runs = [solver(tmp_path / f"run-{ranks}", ranks, 10, 1) for ranks in (1, 2, 4)]
    assert "--weak" in cubetools.scaling(runs, sizes=[10, 50, 900]).warnings[0]


def sections(*runs):
    return [(part.analysis, part.label) for part in cubetools.report(*runs).parts]


def test_two_sizes_are_not_before_and_after():
    large, small = FIXTURES / "tasks/scorep-queens-2t", FIXTURES / "task-traces/scorep-queens"
    found = sections(large, small)
    assert {("cutoff", large.name), ("cutoff", small.name)} <= set(found)
    assert "diff" not in dict(found)
    first = cubetools.diff(large, small).findings[0]
    assert "different amounts of work" in first.headline
    assert first.stake_s is None


def test_sizes_in_the_names_are_not_before_and_after(tmp_path):
    runs = [solver(tmp_path / f"app.size{edge}", 1, 10, edge**2) for edge in (10, 20)]
    assert "diff" not in dict(sections(*runs))


@pytest.mark.parametrize("program", ["queens-cut1", "queens-cut3", "bisect-cut2"])
def test_a_cut_off_is_before_and_after(program):
    before, after = (FIXTURES / f"tasks/scorep-{n}-2t" for n in (program.split("-")[0], program))
    assert "diff" in dict(sections(before, after))

"""Which runs are repeats, and which are series of their own."""

from pathlib import Path

import pytest

import cubetools
from cubetools.analysis.runs.run_name import read_run_name
from tests.support.cube_writer import Node, write_cube


@pytest.mark.parametrize(
    ("name", "stem", "parameters", "variant"),
    [
        ("heat2d.p16.size25.r1", "heat2d", {"p": 16, "size": 25}, ""),
        ("app.ranks16.rows100", "app", {"ranks": 16, "rows": 100}, ""),
        ("app.p16,eps0,5,r2", "app", {"p": 16, "eps": 0.5}, ""),
        ("app.x12.fast.r1", "app-fast", {"x": 12}, ""),
        ("x2.5y10", "", {"x": 2.5, "y": 10}, ""),
        ("scorep_bt_mz_4p16x8_sum", "bt_mz", {}, "4 per node"),
        ("scorep_fib_Ox8_trace_r03", "fib", {}, "traced"),
        ("scorep_fib_16_c2_r1", "fib", {}, ""),
        ("scorep-20270102_1015_123456", "", {}, ""),
        ("scorep-queens-cut3-8t-run12", "queens-cut3", {}, ""),
        ("mesh_400_16x8", "", {"mesh": 400}, ""),
    ],
)
def test_folder_names(name, stem, parameters, variant):
    found = read_run_name(Path("study", name, "profile.cubex"), {16, 8, 128})
    assert (found.stem, found.parameters, found.variant) == (stem, parameters, variant)


@pytest.fixture
def shape(tmp_path):
    """Makes a run for each name and rank count, and gives the repeats along each series."""

    def repeats(runs, **options):
        paths = [write_cube(tmp_path / name, Node("app", 8 / ranks), ranks) for name, ranks in runs]
        result = cubetools.scaling(paths, **options)
        return {each.name: [len(run.repeats) for run in each.runs] for each in result.series}

    return repeats


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("app.p{p}.r{k}", {"app": [2, 2, 2]}),
        ("app.n{p}.r{k}", {"app": [2, 2, 2]}),
        ("scorep_app_{p}_sum_r{k}", {"app": [2, 2, 2]}),
        ("scorep-20270102_1015_{p}{k}", {"app": [2, 2, 2]}),
        ("scorep_app_{p}_c0{k}", {"app": [2, 2, 2]}),
        ("np{p}/try{k}", {"app": [2, 2, 2]}),
        ("rep{k}/{p}ranks", {"app": [2, 2, 2]}),
        ("job_77{p}{k}", {"app": [2, 2, 2]}),
        ("run{p}{k}", {"app": [2, 2, 2]}),
        ("out{p}{k}", {"app": [2, 2, 2]}),
        ("app.n{p}0.r{k}", {"app": [2, 2, 2]}),
        ("app.p{p}.size{k}00", {"app size=100": [1, 1, 1], "app size=200": [1, 1, 1]}),
        (
            "app.size{k}.p{p}/scorep-20270102_1015_1",
            {"app size=1": [1, 1, 1], "app size=2": [1, 1, 1]},
        ),
        ("app.p{p}.block{k}", {"app block=1": [1, 1, 1], "app block=2": [1, 1, 1]}),
        ("v{k}/scorep-{p}p", {"app v1": [1, 1, 1], "app v2": [1, 1, 1]}),
        ("case{k}_p{p}", {"app case=1": [1, 1, 1], "app case=2": [1, 1, 1]}),
        ("app-O{k}-{p}p", {"app-O1": [1, 1, 1], "app-O2": [1, 1, 1]}),
        ("scorep_app_{k}p{p}_sum", {"app 1 per node": [1, 1, 1], "app 2 per node": [1, 1, 1]}),
    ],
)
def test_series_and_repeats(shape, pattern, expected):
    runs = [(pattern.format(p=ranks, k=k), ranks) for ranks in (4, 8, 16) for k in (1, 2)]
    assert shape(runs) == expected


@pytest.mark.parametrize("pattern", ["{name}{p}", "{name}_p{p}", "{name}.p{p}.r1"])
def test_words_tell_series_apart(shape, pattern):
    runs = [(pattern.format(name=name, p=p), p) for name in ("old", "new") for p in (1, 2)]
    assert shape(runs) == {"app new": [1, 1], "app old": [1, 1]}


def test_the_traced_configuration_of_a_multi_run_is_no_repeat(shape, tmp_path):
    (tmp_path / "scorep_app_1_multi-run_c3").mkdir()
    (tmp_path / "scorep_app_1_multi-run_c3" / "traces.otf2").touch()
    runs = [(f"scorep_app_1_multi-run_c{number}", 1) for number in (1, 2, 3)]
    assert shape(runs) == {"app": [2], "app traced": [1]}


def test_a_grid_of_parameters_on_one_worker_gives_curves_over_the_first(shape):
    runs = [(f"mm.x{x}y{y}", 1) for x in (1, 10, 25) for y in (1, 10)]
    assert shape(runs) == {"app y=1": [1, 1, 1], "app y=10": [1, 1, 1]}


def test_sizes_from_options(shape):
    runs = [("a", 1), ("b", 2), ("c", 1), ("d", 2)]
    assert shape(runs, sizes=[5, 5, 7, 7]) == {"app size=5": [1, 1], "app size=7": [1, 1]}


def test_different_programs_are_never_one_series(tmp_path):
    write_cube(tmp_path / "a", Node("fib", children=[Node("add", 2)]), 1)
    write_cube(tmp_path / "b", Node("sort", children=[Node("merge", 1)]), 2)
    assert [each.name for each in cubetools.scaling(tmp_path).series] == ["fib", "sort"]

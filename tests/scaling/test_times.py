"""Studies that are given as a table of times."""

import pytest

import cubetools
from cubetools.formats.tables.placements import is_placement_table
from cubetools.formats.tables.scaling import is_scaling_table
from tests.support.paths import FIXTURES

TABLES = FIXTURES / "tables"


@pytest.fixture
def study(tmp_path, run_json):
    def analysed(header, rows, *options):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (table := tmp_path / "times.csv").write_text("\n".join(lines))
        return run_json("scaling", table, *options)

    return analysed


def column(series, key):
    return [run[key] for run in series["runs"]]


def test_overflow_is_superlinear_series_by_series(run_json):
    packed, spread = run_json("scaling", TABLES / "overflow.csv")["series"]
    assert (packed["name"], spread["name"]) == ("8ppn", "4ppn")
    assert column(packed, "superlinear") == [False, True, True, True, True]
    assert column(spread, "superlinear") == [False, True, True, False, False]
    assert packed["runs"][-1]["speedup"] == pytest.approx(16.24 / 0.74)
    assert packed["serial_fraction"] is spread["serial_fraction"] is None
    assert set(column(packed, "karp_flatt") + column(packed, "load_imbalance")) == {None}


def test_amdahl_with_shuffled_repeats_and_outliers(study):
    rows = [(p, (10 + 90 / p) * slow) for slow in (3, 1, 0.99) for p in (16, 1, 1024, 4)]
    (series,) = study("cores,time", rows, "--efficiency", 0.5, "--serial-time", 80)["series"]
    assert column(series, "workers") == [1, 4, 16, 1024]
    assert column(series, "speedup")[2:] == pytest.approx([6.4, 9.9], abs=0.02)
    assert column(series, "karp_flatt")[1:] == pytest.approx([0.1] * 3)
    assert column(series, "serial_efficiency")[:3:2] == pytest.approx([0.8, 0.32])
    assert series["speedup_limit"] == pytest.approx(10)
    assert (series["max_workers_measured"], series["max_workers_by_law"]) == (4, 11)


def test_gustafson_from_times(study):
    rows = [(p, p / (0.1 + 0.9 * p)) for p in (1, 4, 16, 1024)]
    (series,) = study("workers,seconds", rows, "--weak")["series"]
    assert series["serial_fraction"] == pytest.approx(0.1)
    assert column(series, "speedup")[2:] == pytest.approx([14.5, 921.7])


def test_sizes_decide_between_strong_and_weak(study):
    weak = study("workers,size,seconds", [(p, 100 * p, 2) for p in (1, 2, 4)])["series"]
    assert [each["scaling"] for each in weak] == ["weak"]
    grid = [(p, size, size / p) for p in (1, 2, 4) for size in (100, 200)]
    strong = study("workers,size,seconds", grid)["series"]
    assert [each["name"] for each in strong] == ["times size=100", "times size=200"]


def test_a_weak_study_whose_size_lags_gets_no_law(study):
    found = study("workers,size,seconds", [(1, 10, 1), (4, 11, 1), (16, 12, 1)], "--weak")
    assert found["series"][0]["serial_fraction"] is None
    assert "does not grow in step" in found["warnings"][0]


def test_layouts_of_one_size_are_no_repeats(study):
    rows = [(1, 1, 100), (4, 1, 32.5), (1, 4, 50), (4, 4, 15.625)]
    (series,) = study("ranks,threads,seconds", rows)["series"]
    assert column(series, "workers") == [1, 4, 4, 16]
    assert series["serial_fraction"] == pytest.approx(0.1)


def test_a_slow_first_repeat_is_still_a_repeat(study):
    rows = [(run, p, (12 if run == 1 else 8) / p) for run in (1, 2, 3) for p in (1, 2, 4)]
    (series,) = study("run,workers,seconds", rows)["series"]
    assert column(series, "time_s") == [8, 4, 2]


def test_two_tables_of_any_name_are_two_series(tmp_path):
    for name in ("before.log", "after.log"):
        (tmp_path / name).write_text("series,workers,seconds\nmesh,1,2\nmesh,2,1\n")
    assert len(cubetools.scaling(tmp_path.iterdir()).series) == 2


def test_nodes_times_ranks_per_node_are_the_workers(study):
    rows = [(1, 1, 16), (1, 4, 4), (2, 4, 2), (4, 4, 1)]
    (series,) = study("nodes,ppn,seconds", rows)["series"]
    assert column(series, "workers") == column(series, "speedup") == [1, 4, 8, 16]


def test_packed_and_spread_runs_are_no_repeats(study):
    rows = [(16, 2, 16.24), (32, 4, 6.96), (16, 4, 7.29), (32, 8, 3.4)]
    spread, packed = study("ranks,nodes,seconds", rows)["series"]
    assert (packed["name"], column(packed, "time_s")) == ("times 8 per node", [16.24, 6.96])
    assert column(spread, "time_s") == [7.29, 3.4]


def test_a_row_without_a_time_is_reported(study):
    found = study("workers,seconds", [(1, 2), (2, ""), (4, 1)])
    assert "line 3 has no time" in found["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"efficiency": 80}, "such as 0.8"),
        ({"serial_time": 3}, "belongs to one series"),
        ({"sizes": [1, 2]}, "one size"),
        ({"size_parameter": "rows"}, "No run's name"),
    ],
)
def test_unusable_options(options, message):
    with pytest.raises(cubetools.InputError, match=message):
        cubetools.scaling(TABLES / "overflow.csv", **options)


def test_tables_are_told_apart():
    names = ("overflow.csv", "contention.csv", "nqueens-depths.csv")
    assert [is_scaling_table(TABLES / name) for name in names[:2]] == [True, False]
    assert [is_placement_table(TABLES / name) for name in names] == [False, True, False]

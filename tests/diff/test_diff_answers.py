"""What `diff` says about planted and recorded runs."""

import csv
import io

import pytest
from pytest import approx

import cubetools
from tests.support.cube_writer import TIME, VISITS, MetricSpec, Node, omp
from tests.support.paths import FIXTURES
from tests.support.planted_runs import mpi, program, task_run

TASKS, LAYOUTS = FIXTURES / "tasks", FIXTURES / "layouts"


def test_on_the_talks_figures_work_stayed_the_same_and_management_grew(plant, run_json):
    one = plant(task_run(108.18, 56.11, 2.47))
    four = plant(task_run(112.43, 322.47, 24.93, threads=4), threads=4)
    data = run_json("diff", one, four)
    expected = {"work": (108.18, 112.43), "creation": (56.11, 322.47), "waiting": (2.47, 24.93)}
    for key, category in data["categories"].items():
        assert (category["base_s"], category["other_s"]) == approx(expected.get(key, (0, 0)))
    assert data["findings"][0]["headline"] == (
        "The work stayed the same and management grew: "
        "task creation by 266 s and waiting by 22.5 s."
    )
    assert data["findings"][0]["stake_s"] == approx((266.36 + 22.46) / 4)
    assert data["wall_time"]["other_s"] == approx(459.83 / 4)
    assert data["nodes"][0]["path"] == "!$omp task @q.c:10 / !$omp create task @q.c:10"
    assert data["constructs"][0]["delta_creation_s"] == approx(266.36)
    assert "management shrank" in cubetools.diff(four, one).findings[0].headline


@pytest.mark.parametrize(
    ("work", "messages", "headline"),
    [
        (10, 5, "The work stayed the same, but MPI grew by 4.00 s."),
        (14, 1, "The extra 4.00 s went into work (4.00 s)."),
        (10.5, 1, "The extra 500 ms went into work (500 ms)."),
        (6, 1, "The saving of 4.00 s came from work (4.00 s)."),
        (6, 3, "Work shrank by 4.00 s; MPI grew by 2.00 s."),
        (10.01, 1, "Each category took the same time in both runs."),
    ],
)
def test_the_headline_names_what_moved(plant, work, messages, headline):
    base = plant(Node("main", 10.0, 1, [mpi("MPI_Recv", 1.0)]))
    other = plant(Node("main", work, 1, [mpi("MPI_Recv", messages)]))
    assert cubetools.diff(base, other).findings[0].headline == headline


def test_time_that_moved_within_a_category_is_named(plant):
    base, other = (plant(Node("main", 9.0 - f, 1, [Node("f", f)])) for f in (1.0, 5.0))
    assert "moved between call paths" in cubetools.diff(base, other).findings[0].headline


def test_a_serial_part_shows_as_idle_threads():
    strong = FIXTURES / "scaling" / "strong"
    first = cubetools.diff(strong / "scorep_amdahl_Ox1_sum", strong / "scorep_amdahl_Ox8_sum")
    assert "idle outside parallel regions" in first.findings[0].headline
    # Seven of eight threads wait through the serial 0.2 s.
    assert first.findings[0].stake_s == approx(0.2 * 7 / 8, rel=0.05)


@pytest.mark.parametrize(
    "names",
    [
        ("tasks/scorep-fib-1t", "tasks/scorep-fib-2t"),
        ("tasks/scorep-flat-1t", "tasks/scorep-flat-2t"),
        ("tasks/scorep-msort-2t", "layouts/scorep-v8-ompt-untied"),
        ("layouts/scorep-v4-bare", "layouts/scorep-v8-thread-sum"),
        ("layouts/scorep-v8-clustered", "layouts/scorep-v8-ompt"),
    ],
)
def test_categories_and_call_paths_add_up_to_each_total(run_json, names):
    data = run_json("diff", *(FIXTURES / name for name in names))
    for side, name in zip(("base", "other"), names, strict=True):
        total = cubetools.load(FIXTURES / name).total_time_s
        assert sum(each[f"{side}_s"] for each in data["categories"].values()) == approx(total)
        assert sum(node[side] or 0 for node in data["nodes"]) == approx(total, rel=0.01)
    changes = [abs(node["delta"]) for node in data["nodes"] if node["delta"] is not None]
    assert changes == sorted(changes, reverse=True)


def test_depths_that_a_cut_off_removed():
    depths = cubetools.diff(TASKS / "scorep-queens-2t", TASKS / "scorep-queens-cut3-2t").depths
    # Twelve columns to try for each way of placing 0, 1, 2 and 3 queens on a board of twelve.
    assert depths.base_tasks.tolist()[:4] == [12, 12 * 12, 110 * 12, 756 * 12]
    assert depths.other_tasks.tolist() == [12, 144, 1320] + [0] * 9
    assert depths.status.tolist() == ["both"] * 3 + ["removed"] * 9


def test_depths_meet_however_they_were_tagged():
    depths = cubetools.diff(LAYOUTS / "scorep-v8-region", LAYOUTS / "scorep-v8-param").depths
    assert depths.depth.tolist() == list(range(10))
    assert not depths.delta_tasks.any()


@pytest.mark.parametrize(
    ("other", "flaw"), [("scorep-v7-param-2t", "wrong depths"), ("scorep-v8-untagged", "no depths")]
)
def test_flawed_depths_are_not_compared(run_json, other, flaw):
    data = run_json("diff", LAYOUTS / "scorep-v7-param-1t", LAYOUTS / other)
    assert data["constructs"][0]["depths"] == []
    assert data["constructs"][0]["delta_tasks"] == 0
    assert any(other in each and flaw in each for each in data["warnings"])


def test_other_metrics_and_unequal_metric_sets(plant, run, run_json):
    sent = MetricSpec("bytes_sent", "UINT64", unit="bytes")
    base = plant(Node("main", 1.0, metrics={"bytes_sent": 100}), metrics=(VISITS, TIME, sent))
    other = plant(Node("main", 1.0, metrics={"bytes_sent": 400}), metrics=(sent, TIME))
    data = run_json("diff", base, other, "--metric", "bytes_sent")
    assert data["nodes"][0]["delta"] == 300
    assert (data["base"]["own_metrics"], data["other"]["own_metrics"]) == (["visits"], [])
    refused = run("diff", base, other, "--metric", "visits")
    assert refused.exit_code == 2 and str(other) in refused.stderr


def test_ticks_are_not_compared_with_seconds(run, run_json):
    runs = LAYOUTS / "scorep-v8-param", LAYOUTS / "scorep-v8-thread-tuple"
    refused = run("diff", *runs)
    assert refused.exit_code == 2 and "ticks" in refused.stderr
    assert run_json("diff", *runs, "--metric", "visits")["wall_time"]["delta_s"] is None
    assert run("diff", *runs, "--metric", "visits", "--fail-above", 0.1).exit_code == 2


def test_unrelated_programs_get_a_warning(plant):
    one = plant(program("a", Node("solve", 5.0)))
    another = plant(program("b", omp("parallel", "b.c:3", 5.0)))
    assert "runs of one program" in cubetools.diff(one, another).warnings[0]


def test_the_terminal_fits_and_csv_is_complete(run):
    runs = TASKS / "scorep-fib-1t", TASKS / "scorep-fib-2t"
    assert max(map(len, run("diff", *runs).stdout.splitlines())) <= 80
    rows = list(csv.DictReader(io.StringIO(run("diff", *runs, "--format", "csv").stdout)))
    assert len(rows) >= len(cubetools.load(runs[1]).tree)
    assert len({row["path"] for row in rows}) == len(rows)

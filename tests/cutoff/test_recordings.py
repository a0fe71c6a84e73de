import csv
from statistics import mean

import pytest

import cubetools
from tests.support.paths import FIXTURES

TALK = FIXTURES / "tables/nqueens-depths.csv"
PROGRAMS = ("queens", "fib", "msort", "bisect", "halves")


def advice(*runs, **options):
    (found,) = cubetools.cutoff(*(FIXTURES / run for run in runs), **options).to_dict()[
        "recommendations"
    ]
    return found


def loss(program, cutoff):
    """How much slower than at its best the uninstrumented program ran at this cut-off."""
    text = (FIXTURES / ("bots" if program == "nqueens" else "tasks") / "sweeps.csv").read_text()
    rows = [row for row in csv.DictReader(text.splitlines()) if row["program"] == program]
    seconds = {int(row["cutoff"]): float(row["seconds"]) for row in rows}
    return seconds[cutoff] / min(seconds.values()) - 1


def test_the_talks_bands_and_cutoff(run_json):
    (found,) = run_json("cutoff", TALK, "--threads", 8, "--creation-cost", "0.85us")[
        "recommendations"
    ]
    assert found["bands"] == {"5": 2, "10": 4, "20": 6, "100": 11}
    assert found["cutoff"] == found["safe_range"][0] == 3
    assert min(point["relative_time"] for point in found["predicted"]) == 1


@pytest.mark.parametrize("measured_on", ["1t", "2t"])
def test_advice_is_near_the_measured_best(measured_on):
    runs = {program: f"tasks/scorep-{program}-{measured_on}" for program in PROGRAMS}
    runs["nqueens"] = "bots/scorep-nqueens-2t"
    found = {program: advice(run, threads=2) for program, run in runs.items()}
    losses = [loss(program, each["cutoff"]) for program, each in found.items()]
    assert max(losses) <= 0.05
    assert mean(losses) <= 0.02
    for program, each in found.items():
        low, high = each["safe_range"]
        assert max(loss(program, cutoff) for cutoff in range(low, high + 1)) <= 0.05


def test_two_constructs_of_one_recursion_share_a_recommendation():
    found = advice("tasks/scorep-fib-2t")
    assert found["constructs"] == ["!$omp task @fib.c:14", "!$omp task @fib.c:20"]


def test_a_run_that_is_cut_too_early_goes_deeper():
    result = cubetools.cutoff(FIXTURES / "tasks/scorep-bisect-cut2-2t")
    assert loss("bisect", result.cutoff) <= 0.05
    assert result.findings[0].headline.startswith("Go deeper")


@pytest.mark.parametrize("cutoff", [1, 3])
def test_a_run_that_is_cut_well_is_told_so(cutoff):
    result = cubetools.cutoff(FIXTURES / f"tasks/scorep-queens-cut{cutoff}-2t")
    assert result.cutoff == cutoff
    assert "cut well" in result.findings[0].reason


@pytest.mark.parametrize("program", [*PROGRAMS, "queens-cut1", "bisect-cut2"])
def test_more_threads_need_a_deeper_cut(program):
    cutoffs = [advice(f"tasks/scorep-{program}-2t", threads=n)["cutoff"] for n in (2, 8, 64)]
    assert cutoffs == sorted(cutoffs)
    assert cutoffs[0] < cutoffs[-1]


def test_one_thread_needs_no_tasks_and_is_told_how_to_ask_for_more():
    result = cubetools.cutoff(FIXTURES / "tasks/scorep-queens-1t")
    assert result.cutoff == 0
    assert "--threads" in result.warnings[0]


def test_a_second_run_gives_the_cost_of_a_task():
    found = advice("tasks/scorep-queens-cut3-2t", "tasks/scorep-queens-2t")
    assert found["cost_between_runs_s"] == pytest.approx((9.51 - 0.094) / 10_102_392, rel=0.05)
    assert loss("queens", found["cutoff"]) <= 0.05


def test_runs_of_another_input_are_not_mixed_in():
    result = cubetools.cutoff(
        FIXTURES / "tasks/scorep-queens-2t", FIXTURES / "layouts/scorep-v8-param"
    )
    assert "scorep-v8-param" in result.warnings[0]
    assert result.to_dict()["recommendations"] == [advice("tasks/scorep-queens-2t")]


@pytest.mark.parametrize(
    "layout",
    [
        "v4-bare",
        "v7-param-1t",
        "v7-region",
        "v8-functions",
        "v8-ompt",
        "v8-param",
        "v8-region",
        "v8-thread-sum",
    ],
)
def test_every_layout_gives_a_shallow_cutoff(layout):
    assert advice(f"layouts/scorep-{layout}", threads=2)["cutoff"] in (1, 2, 3)


@pytest.mark.parametrize(
    ("layout", "flaw", "cure"),
    [
        ("v7-param-2t", "wrong depths", "cubetools header"),
        ("v8-untagged", "no depths", "cubetools header"),
        ("v8-thread-tuple", "times in ticks", "SCOREP_PROFILING_FORMAT=cube4"),
        ("v8-ompt-untied", "impossible times", "untied"),
    ],
)
def test_a_flawed_run_gets_no_advice(run_json, layout, flaw, cure):
    result = run_json("cutoff", FIXTURES / f"layouts/scorep-{layout}")
    (found,) = result["recommendations"]
    assert (found["cutoff"], found["safe_range"], found["predicted"]) == (None, None, [])
    assert found["flaw"] == flaw
    assert cure in result["warnings"][0]


def test_a_crashed_run_is_refused(run):
    outcome = run("cutoff", FIXTURES / "layouts/scorep-v8-bare-crashed")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "crashed" in outcome.stderr


@pytest.mark.parametrize("run", ["tasks/scorep-flat-2t", "bots/scorep-sparselu-2t"])
def test_no_recursion_no_cutoff(run):
    result = cubetools.cutoff(FIXTURES / run)
    assert result.to_dict()["recommendations"] == []
    assert "no recursion" in result.findings[0].headline

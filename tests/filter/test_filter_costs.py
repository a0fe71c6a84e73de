"""What measuring costs decides whether a filter is needed."""

import pytest

import cubetools
from tests.support.cube_writer import Node, omp, write_cube

FINE = "Nothing needs filtering."


def loop(folder, *calls, gap_s=1e-7, other_s=0.0, **layout):
    """`main` calls functions that are given as (name, visits, seconds per visit)."""
    nodes = [Node(name, visits * each_s, visits) for name, visits, each_s in calls]
    main = Node("main", gap_s * sum(call[1] for call in calls), 1, [*nodes, Node("work", other_s)])
    return cubetools.filter(write_cube(folder, main, **layout))


@pytest.mark.parametrize(
    ("visits", "each_s", "gap_s", "other_s", "goes"),
    [
        (10**5, 2e-6, 2e-6, 1, True),  # slow events, as with counters
        (10**5, 2e-6, 1e-7, 0, True),  # a tenth of the run
        (10**7, 8e-6, 1e-7, 0, True),  # 240 MB of trace
        (10**6, 1e-7, 1e-7, 1e4, True),  # no time, but 24 MB
        (10**4, 1e-7, 1e-7, 100, False),  # short, but it costs nothing
        (10**5, 8e-6, 1e-7, 0, False),
        (10**7, 1e-3, 1e-3, 0, False),  # a long run has a long trace
    ],
)
def test_a_function_goes_if_it_distorts_or_floods(tmp_path, visits, each_s, gap_s, other_s, goes):
    result = loop(tmp_path, ("f", visits, each_s), gap_s=gap_s, other_s=other_s)
    assert result.regions.name.tolist() == ["f"] * goes
    assert (result.findings[0].headline == FINE) != goes


def test_many_functions_under_one_percent_add_up(tmp_path):
    result = loop(tmp_path, *((f"f{at}", 10**5, 1e-7) for at in range(200)), ("rare", 5, 1e-7))
    assert set(result.regions.name) == {f"f{at}" for at in range(200)}


def test_the_planted_cost_of_a_visit_is_found(tmp_path):
    found = loop(tmp_path, ("empty", 10**6, 3e-7), gap_s=3e-7, other_s=0.6).to_dict()
    assert found["visit_cost_s"] == pytest.approx(6e-7, rel=1e-3)
    assert found["overhead"] == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(("functions", "cost_s"), [(10, 7e-6), (2, 1e-6)])
def test_a_slow_timer_shows_where_many_functions_have_the_same_gap(tmp_path, functions, cost_s):
    short = [(f"f{at}", 10**5, 3.5e-6 + at * 1e-7) for at in range(functions)]
    found = loop(tmp_path, *short, gap_s=3.5e-6).to_dict()
    assert found["visit_cost_s"] == pytest.approx(cost_s, rel=1e-3)


def test_a_run_that_no_filter_helps_is_not_called_fine(tmp_path):
    main = Node("main", 0.1, 1, [omp("atomic", "a.c:3", 0.1, 10**6)])
    result = cubetools.filter(write_cube(tmp_path, main))
    assert result.regions.empty
    assert result.findings[0].tone != "fine"


def test_python_functions_go_and_a_level_outside_tasks_is_no_tag(tmp_path):
    name = "logging:getEffectiveLevel"
    main = Node("main", 1.0, 1, [Node(name, 1.0, 10**6, paradigm="user:logging")])
    assert cubetools.filter(write_cube(tmp_path, main)).regions.name.tolist() == [name]


@pytest.mark.parametrize(("case", "name"), [("is-filter", "randlc"), ("user-group", "mymod:tiny")])
def test_recorded_floods(shared, case, name):
    assert cubetools.filter(shared / "cases/reading" / case).regions.name.tolist() == [name]


def test_the_estimate_matches_a_run_with_and_without_a_filter(shared):
    before, after = (
        cubetools.filter(shared / "cases/public/btmz-filter" / run)
        for run in ("unfiltered", "filtered")
    )
    found = before.to_dict()
    assert found["overhead"] == pytest.approx(1 - 12.4 / 40.4, abs=0.05)
    assert found["total_visits"] - found["removed_visits"] == pytest.approx(
        after.total_visits, 0.01
    )
    assert after.findings[0].headline == FINE


def test_the_estimate_matches_a_recorded_trace(shared):
    run = shared / "apps/is-2r"
    size = max(path.stat().st_size for path in run.glob("traces/*.evt"))
    assert cubetools.filter(run).to_dict()["trace_bytes"] == pytest.approx(size, 0.01)


@pytest.mark.parametrize(
    ("summary", "profile"),
    [
        ("cases/reading/cubelib/summary4.cubex", "scaling/strong/scorep_amdahl_Ox4_sum"),
        ("cases/reading/cubelib/summaryq.cubex", "tasks/scorep-queens-2t"),
        ("public/profiles/scalasca-summary", "public/profiles/scorep-8.0-bad-checksum"),
    ],
)
def test_a_summary_gives_the_filter_of_its_profile(shared, summary, profile):
    assert cubetools.filter(shared / summary).text == cubetools.filter(shared / profile).text

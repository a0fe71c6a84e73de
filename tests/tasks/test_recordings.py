import csv

import pytest

import cubetools
from tests.support.paths import FIXTURES

EXPECTED = list(csv.DictReader((FIXTURES / "expected-tasks.csv").read_text().splitlines()))


def constructs(run, **options):
    return cubetools.tasks(FIXTURES / run, **options).to_dict()["constructs"]


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["run"])
def test_counts_by_depth(row):
    found = constructs(row["run"])
    by_depth = [0] * int(row["depths"])
    for construct in found:
        for level in construct["depths"]:
            by_depth[level["depth"]] += level["tasks"]
    assert sum(construct["tasks"] for construct in found) == int(row["tasks"])
    assert by_depth == [int(count) for count in row["tasks_by_depth"].split()]


@pytest.mark.parametrize("run", ["scorep-flat-1t", "scorep-flat-2t"])
def test_flat_constructs_get_their_own_advice(run):
    small, fine, few = constructs(f"tasks/{run}")
    assert [each["line"] for each in (small, fine, few)] == [16, 22, 28]
    assert [each["verdict"] for each in (small, fine, few)] == ["too small", "ok", "too few"]
    assert small["creation_cost_s"] / (small["batch"] * small["mean_s"]) < 0.05
    assert small["tasks"] / small["batch"] >= 40
    assert few["max_s"] / few["split"] < 0.1 * few["time_s"]


def test_tasks_run_at_once_are_not_creation():
    # On the creating thread, `create task` took 68.74 ms, of which 22.6 ms ran tasks.
    assert constructs("tasks/scorep-flat-2t")[0]["creation_s"] == pytest.approx(0.04614, rel=0.01)


def test_a_lone_creator_is_named():
    found = cubetools.tasks(FIXTURES / "tasks/scorep-flat-2t").findings
    (named,) = [each for each in found if "bottleneck" in each.reason]
    assert "flat.c:16" in named.headline


def test_a_task_that_starts_the_others_is_not_too_few():
    assert [each["verdict"] for each in constructs("bots/scorep-sparselu-2t")] == ["ok"] * 4


@pytest.mark.parametrize(
    ("run", "verdict"),
    [("queens-2t", "too small"), ("queens-cut3-2t", "ok"), ("bisect-cut2-2t", "too few")],
)
def test_recursive_verdicts(run, verdict):
    assert [each["verdict"] for each in constructs(f"tasks/scorep-{run}")] == [verdict]


@pytest.mark.parametrize("run", ["queens-2t", "fib-2t", "bisect-2t", "halves-2t", "msort-2t"])
def test_dispatching_is_not_taken_for_idling(run):
    findings = cubetools.tasks(FIXTURES / f"tasks/scorep-{run}").findings
    assert [each.cause for each in findings if each.tone == "problem"] == ["tasks_too_small"]


def test_time_outside_the_tags_is_in_no_depth():
    (queens,) = constructs("tasks/scorep-queens-2t")
    tagged = sum(level["time_s"] for level in queens["depths"])
    assert tagged + queens["untagged_time_s"] == pytest.approx(queens["time_s"])
    assert queens["untagged_time_s"] / queens["time_s"] == pytest.approx(2 / 3, abs=0.02)


def test_ompt_creation_is_an_estimate_and_never_zero():
    result = cubetools.tasks(FIXTURES / "layouts/scorep-v8-ompt")
    (queens,) = result.to_dict()["constructs"]
    assert (queens["creation_s"], queens["creation_cost_source"]) == (None, "estimated")
    assert 1e-7 < queens["creation_cost_s"] < 3e-6
    assert queens["verdict"] == "too small"
    assert "estimate" in result.warnings[0]


@pytest.mark.parametrize(
    ("layout", "tasks", "has_times", "has_depths"),
    [
        ("v7-param-2t", 348150, True, False),
        ("v8-untagged", 348150, True, False),
        ("v8-thread-tuple", 348150, False, True),
        ("v8-ompt-untied", 8190, False, False),
    ],
)
def test_what_is_sound_in_a_flawed_run_is_reported(layout, tasks, has_times, has_depths):
    (construct,) = constructs(f"layouts/scorep-{layout}")
    assert construct["tasks"] == tasks
    assert (construct["time_s"] is not None) == has_times
    assert (construct["verdict"] is not None) == has_times
    assert bool(construct["depths"]) == has_depths
    assert all(level["time_s"] is None for level in construct["depths"])


@pytest.mark.parametrize("command", ["tasks", "cutoff"])
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*/profile.cubex")), ids=lambda path: path.parent.name
)
def test_every_run_prints_in_every_format(run, command, path):
    result = getattr(cubetools, command)(path)
    assert max(map(len, result.render().splitlines())) <= 80
    assert len(result.render().splitlines()) <= 100
    assert "nan" not in result.render().replace("-", " ").split()
    assert result.render("markdown").startswith("## ")
    assert len({len(row) for row in csv.reader(result.render("csv").splitlines())}) == 1
    assert isinstance(result.to_dict()["warnings"], list)

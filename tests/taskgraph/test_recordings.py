"""Real Score-P traces, against the profiles of the same programs."""

import csv
import shutil

import pytest

import cubetools
from cubetools.errors import InputError
from tests.support.paths import FIXTURES

TRACES = FIXTURES / "task-traces"
QUEENS = TRACES / "scorep-queens"


@pytest.fixture(params=["queens", "bisect-ompt"])
def folder(request):
    root = FIXTURES if request.param == "queens" else request.getfixturevalue("shared")
    return root / "task-traces" / f"scorep-{request.param}"


def _rows(name):
    with (FIXTURES / name).open() as file:
        return list(csv.DictReader(file))


def test_counts_and_times_are_those_of_the_profiles(folder, run_json):
    (traced,) = run_json("tasks", folder)["constructs"]
    (tagged,) = run_json("tasks", f"{folder}-tagged")["constructs"]
    (profiled,) = run_json("tasks", folder / "profile.cubex")["constructs"]
    counts = [[(row["depth"], row["tasks"]) for row in each["depths"]] for each in (traced, tagged)]
    assert counts[0] == counts[1]
    assert sum(row["time_s"] for row in traced["depths"]) == pytest.approx(profiled["time_s"], 1e-3)
    assert (traced["creation_s"] or 0) == pytest.approx(profiled["creation_s"] or 0, 1e-3)
    assert traced["min_s"] < traced["median_s"] < traced["p90_s"] < traced["max_s"]


def test_the_replay_takes_as_long_as_the_run_did(folder, run_json):
    result = run_json("tasks", folder)
    assert result["replayed_s"] == pytest.approx(result["traced_s"], 0.1)


def test_the_advice_is_near_the_best_of_the_sweep(folder):
    program = folder.name.split("-")[1]
    rows = [row for row in _rows("tasks/sweeps.csv") if row["program"] == program]
    seconds = {int(row["cutoff"]): float(row["seconds"]) for row in rows}
    assert seconds[cubetools.cutoff(folder).cutoff] < 1.05 * min(seconds.values())


@pytest.mark.parametrize(
    ("folder", "parallelism"),
    [
        (TRACES / "scorep-sync-chain-ompt", 1),
        (FIXTURES / "traces/scorep-sync-group-ompt", 4),
        (TRACES / "scorep-sync-loop-ompt", 12),
    ],
)
def test_parallelism_honours_each_kind_of_wait(folder, parallelism, run_json):
    result = run_json("tasks", folder)
    assert result["parallelism"] == pytest.approx(parallelism, 0.12)
    (finding,) = [each for each in result["findings"] if "span" in each["headline"]]
    assert ("ordering" in [each["cause"] for each in result["findings"]]) == (parallelism == 1)
    assert "depend" in finding["reason"]


@pytest.mark.parametrize("command", ["tasks", "cutoff"])
def test_every_format_works_and_fits(command, run, tmp_path):
    for output_format in ("csv", "markdown", "html"):
        assert "queens.c:33" in run(command, QUEENS, "--format", output_format).stdout
    text = run(command, QUEENS / "traces.otf2", "--jobs", 1, "--plot", tmp_path / "f.svg").stdout
    assert "nest" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_damaged_trace_leaves_the_profile(run_json, tmp_path):
    copy = shutil.copytree(QUEENS, tmp_path / "run")
    (copy / "traces/0.evt").write_bytes(b"")
    result = run_json("tasks", copy)
    assert (result["source"], result["constructs"][0]["tasks"]) == ("profile", 15_720)
    assert "0.evt" in result["warnings"][0]


def test_a_tagged_profile_goes_before_its_trace(run_json, tmp_path):
    copy = shutil.copytree(QUEENS, tmp_path / "run")
    shutil.copy(TRACES / "scorep-queens-tagged/profile.cubex", copy)
    assert run_json("tasks", copy)["source"] == "profile"


def test_what_a_trace_cannot_give_is_refused():
    with pytest.raises(InputError, match="profile"):
        cubetools.tasks(QUEENS / "traces.otf2", by="size")
    with pytest.raises(InputError, match="Paraver"):
        cubetools.tasks(FIXTURES / "traces/paraver-ring")

import csv
import shutil
import subprocess

import otf2
import pytest

import cubetools
from tests.support.paths import FIXTURES

PHASES = FIXTURES / "phases"


def check(folder, name, run_json):
    with (folder / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["run"] == name]
    found = run_json("phases", folder / name)
    assert found["events"] == int(rows[0]["events"])
    assert found["duration_s"] == pytest.approx(float(rows[0]["duration_s"]), abs=1e-6)
    assert len(found["perturbed"]) == int(rows[0]["flushes"])
    ends = [0, *(phase["end_s"] for phase in found["phases"])]
    assert [*(phase["start_s"] for phase in found["phases"]), found["duration_s"]] == ends

    loops = [phase for phase in found["phases"] if phase["kind"] == "periodic"]
    for loop, row in zip(loops, [row for row in rows if row["iterations"]], strict=True):
        assert loop["iterations"] == int(row["iterations"])
        bounds = float(row["start_s"]), float(row["end_s"])
        assert (loop["start_s"], loop["end_s"]) == pytest.approx(bounds, abs=loop["period_s"] / 4)
        assert loop["signal_period_s"] == pytest.approx(loop["period_s"], rel=0.05)
        inner = [str(child["iterations"]) for child in loop["children"]]
        assert inner == row["inner_iterations"].split()
        window = loop["representative"]
        assert window["error"] <= 0.05
        assert loop["start_s"] <= window["start_s"] < window["end_s"] <= loop["end_s"]
        assert all(b < window["start_s"] or window["end_s"] < a for a, b in found["perturbed"])


@pytest.mark.parametrize("name", ["aperiodic", "few-steps", "two-loops", "hybrid"])
def test_the_heat_solver(name, run_json):
    check(PHASES, f"scorep-{name}", run_json)


@pytest.mark.parametrize("name", ["steady", "nested", "flushing"])
def test_the_larger_heat_runs(name, shared, run_json):
    check(shared / "phases", f"scorep-{name}", run_json)


@pytest.mark.parametrize(
    ("name", "iterations"),
    [
        ("otf2-partdiff", [1000]),
        ("otf2-ping-pong-papi", [8]),
        ("otf2-hip-metrics", []),
        ("otf2-apex", []),
    ],
)
def test_other_peoples_traces(name, iterations, shared):
    result = cubetools.phases(shared / "public" / "traces" / name)
    assert [loop.iterations for loop in result.loops] == iterations


def time_by_region(anchor, start_s, end_s):
    """Exclusive time from the makers' own reader."""
    with otf2.reader.open(str(anchor)) as trace:
        second, times, stacks, clocks, origin = trace.timer_resolution, {}, {}, {}, None
        for location, event in trace.events:
            origin = event.time if origin is None else origin
            now = min(max((event.time - origin) / second, start_s), end_s)
            stack = stacks.setdefault(location, ["(outside any region)"])
            times[stack[-1]] = times.get(stack[-1], 0) + now - clocks.get(location, now)
            clocks[location] = now
            if isinstance(event, otf2.events.Enter):
                stack.append(event.region.name)
            elif isinstance(event, otf2.events.Leave):
                stack.pop()
    return times


def test_time_shares_and_error_agree_with_the_otf2_package():
    anchor = PHASES / "scorep-few-steps" / "traces.otf2"
    [loop] = cubetools.phases(anchor).loops
    whole = time_by_region(anchor, loop.start_s, loop.end_s)
    assert {each["region"]: each["time_s"] for each in loop.time_shares} == pytest.approx(
        {name: time for name, time in whole.items() if time}
    )
    window = time_by_region(anchor, loop.representative.start_s, loop.representative.end_s)
    error = sum(
        abs(window[at] / sum(window.values()) - whole[at] / sum(whole.values())) for at in whole
    )
    assert loop.representative.error == pytest.approx(error)


def test_a_cut_holds_each_loops_window(tmp_path, run_json):
    found = run_json("phases", PHASES / "scorep-two-loops", "--cut", tmp_path / "cut")
    assert {cut["path"] for cut in found["cuts"]} == {
        str(tmp_path / "cut" / "traces.otf2"),
        str(tmp_path / "cut" / "phase-2" / "traces.otf2"),
    }
    assert found["size_reduction"] > 2
    for cut in found["cuts"]:
        with otf2.reader.open(cut["path"]) as trace:
            events = [event for _, event in trace.events]
        assert len(events) == cut["events"]
        reductions = sum(isinstance(event, otf2.events.MpiCollectiveEnd) for event in events)
        iterations = found["phases"][int(cut["phase"]) - 1]["representative"]["iterations"]
        assert reductions == pytest.approx(2 * iterations, abs=2)
        if shutil.which("otf2-print"):
            printed = subprocess.run(["otf2-print", "--silent", cut["path"]], capture_output=True)
            assert (printed.returncode, printed.stderr) == (0, b"")


def test_a_run_without_a_loop_is_not_cut(tmp_path, run):
    outcome = run("phases", PHASES / "scorep-aperiodic", "--cut", tmp_path / "cut")
    assert (outcome.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "aperiodic" in outcome.stderr


@pytest.mark.parametrize("target", ["", "traces", "traces.otf2", "traces.def"])
def test_a_cut_never_replaces_anything(target, tmp_path, run):
    folder = shutil.copytree(PHASES / "scorep-few-steps", tmp_path / "run")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert run("phases", folder, "--cut", folder / target).exit_code == 2
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_every_output_works_and_fits(run):
    trace = PHASES / "scorep-two-loops"
    text = run("phases", trace).stdout
    assert "80 iterations" in text and "30 iterations" in text
    assert max(map(len, text.splitlines())) <= 80
    assert len(run("phases", trace, "--format", "csv").stdout.splitlines()) == 1 + 5
    result = cubetools.phases(trace)
    assert len(result.tables["iterations"]) == 80 + 3 + 30
    assert result.signals["computing"].between(0, 2 + 1e-6).all()
    figures = {figure.key: figure for figure in result.description.figures}
    assert [mark.label for mark in figures["signal"].marks][:2] == ["phase 2", "phase 3"]
    assert [mark.label for mark in figures["signal"].marks].count("chosen window") == 2
    assert figures["autocorrelation"].series[0].y[0] == pytest.approx(1)


def test_the_number_of_jobs_changes_nothing():
    one, two = (cubetools.phases(PHASES / "scorep-hybrid", jobs=jobs) for jobs in (1, 2))
    assert one.render() == two.render()

"""A trace gives the profile that Score-P recorded beside it, or the one that was planted."""

import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest
from otf2.enums import MeasurementMode, MetricMode, Paradigm, RegionRole

import cubetools
from cubetools.profile.region import Category
from cubetools.trace import paths, to_profile
from tests.support.paths import FIXTURES, SHARED
from tests.support.traces import mpi_trace, paraver_trace

BOTH = FIXTURES / "both"
PATTERNS = ("apps/*", "waits/*", "task-traces/*", "phases/*", "cases/reading/*", "cases/tasks/*/*")
RECORDED = [
    anchor.parent
    for pattern in PATTERNS
    for anchor in sorted(SHARED.glob(f"{pattern}/traces.otf2"))
    if anchor.with_name("profile.cubex").exists()
] + [BOTH / "scorep-pthreads", BOTH / "scorep-sampled"]


def by_path(profile, metric="time", inclusive=False):
    """Each call path's values by location, without the root's name and without empty rows."""
    tree, found = profile.tree, defaultdict(float)
    for node, row in enumerate(np.nan_to_num(profile.values(metric, inclusive))):
        if row.any():
            found["/".join(tree.names[tree.path(node)[not tree.in_task[node] :]])] += row
    return {path: row.tolist() for path, row in found.items()}


def as_scorep_books_it(profile, inclusive):
    """Fork, join and polling are the caller's own time there."""
    times = defaultdict(float)
    for path, row in by_path(profile, "time", inclusive).items():
        caller, _, name = path.rpartition("/")
        if name not in ("(fork and join)", "(between polls)"):
            times[path] += np.array(row)
        elif not inclusive:
            times[caller] += np.array(row)
    return times


def assert_close(ours, theirs, but=(), slack_s=1e-9):
    for path in {*ours, *theirs} - {*but}:
        np.testing.assert_allclose(
            ours.get(path, 0), theirs.get(path, 0), 0.01, slack_s, err_msg=path
        )


def both(folder):
    return cubetools.load(folder / "traces.otf2"), cubetools.load(folder)


@pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: folder.name)
def test_it_equals_the_recorded_profile(folder):
    ours, theirs = both(folder)
    assert (ours.is_from_trace, theirs.is_from_trace) == (True, False)
    assert (ours.subject, ours.flaws, len(ours.warnings)) == (
        theirs.subject,
        (),
        len(theirs.warnings),
    )
    for metric in ("visits", "bytes_sent", "bytes_received", "io_bytes_read", "io_bytes_written"):
        expected = by_path(theirs, metric) if theirs.has(metric) else {}
        assert (by_path(ours, metric) if ours.has(metric) else {}) == expected
    assert_close(as_scorep_books_it(ours, True), by_path(theirs, inclusive=True))
    assert_close(as_scorep_books_it(ours, False), by_path(theirs), slack_s=2e-6)
    for metric in ("min_time", "max_time"):
        # Score-P gives a worker extremes also above its parallel region, where it made no visit.
        expected = by_path(theirs, metric)
        for path, row in by_path(ours, metric).items():
            np.testing.assert_allclose(row, np.array(expected[path]) * np.sign(row), 0.01)


def test_nested_teams():
    ours, theirs = both(BOTH / "scorep-nested-teams")
    visits, expected = by_path(ours, "visits"), by_path(theirs, "visits")
    # Score-P loses the visit of a thread that is a worker there and, later, in a team below.
    outer = "main/outer/!$omp parallel @nested.c:10"
    assert visits.pop(outer)[:2] == [2, 1]
    assert expected.pop(outer)[:2] == [2, 0]
    assert visits == expected
    assert_close(as_scorep_books_it(ours, True), by_path(theirs, inclusive=True), but=[outer])


def test_parameters_and_recording_off():
    ours, theirs = both(BOTH / "scorep-user-api")
    visits, expected = by_path(ours, "visits"), by_path(theirs, "visits")
    # Score-P drops the calls that come before a parameter is set.
    assert visits.pop("main/two/leaf") == [3, 0]
    assert expected.pop("main/quiet/MEASUREMENT OFF") == [1, 0]
    assert visits == expected
    [off_s, _] = by_path(theirs)["main/quiet/MEASUREMENT OFF"]
    assert ours.total_time_s == pytest.approx(theirs.total_time_s - off_s, 0.001)
    [warning] = ours.warnings
    assert "switched off from 14.3 ms to 34.4 ms" in warning


def test_recording_that_stays_off_has_no_end(tmp_path):
    with mpi_trace(tmp_path, ranks=1) as t:
        [rank] = t.ranks
        rank.enter(0, t.main)
        rank.measurement_on_off(2 * 10**6, MeasurementMode.OFF)
    profile = cubetools.load(tmp_path)
    assert profile.total_time_s == pytest.approx(2)
    assert any("switched off from 2.00 s to the end." in each for each in profile.warnings)


def test_samples_are_counted():
    ours, theirs = both(BOTH / "scorep-sampled")
    # One sample could not be unwound, and is not in the trace.
    assert by_path(ours, "hits") | {"": [1, 0]} == by_path(theirs, "hits")


@pytest.mark.parametrize("depth", [256, 1025, 100_000])
def test_main_gets_its_time_after_a_deep_recursion(tmp_path, depth):
    with mpi_trace(tmp_path, ranks=1) as t:
        [rank] = t.ranks
        rank.enter(0, t.main)
        for tick in range(depth):
            rank.enter(tick, t.work)
        for tick in range(depth):
            rank.leave(depth + tick + 1, t.work)
        rank.leave(2 * depth + 10**6, t.main)
    profile = cubetools.load(tmp_path)
    assert profile.tree.level.max() == depth + 1
    regions = cubetools.tree(profile).regions.set_index("name")
    assert regions.exclusive["main"] == pytest.approx(1)
    assert regions.exclusive["work"] == pytest.approx(2e-6 * depth)
    assert regions.visits["work"] == depth


@pytest.mark.parametrize("seed", range(5))
def test_unbalanced_events_against_a_list(tmp_path, seed):
    random = np.random.default_rng(seed)
    times, visits, stack = Counter(), Counter({"": 1}), []
    with mpi_trace(tmp_path, ranks=1) as t:
        regions = [t.define.region(name) for name in "abcde"]
        for tick in range(2000):
            times["/".join(stack)] += 1e-6 * (tick > 0)
            region = regions[random.integers(len(regions))]
            if random.random() < 0.55:
                t.ranks[0].enter(tick, region)
                stack.append(region.name)
                visits["/".join(stack)] += 1
            else:
                t.ranks[0].leave(tick, region)
                while region.name in stack and stack.pop() != region.name:
                    pass
    profile = cubetools.load(tmp_path)
    assert by_path(profile, "visits") == {path: [count] for path, count in visits.items()}
    assert_close(by_path(profile), times)


def test_counters_and_levels(tmp_path):
    with mpi_trace(tmp_path, ranks=1) as t:
        modes = {"cycles": MetricMode.ACCUMULATED_START, "heap": MetricMode.ABSOLUTE_POINT}
        counters = t.define.metric_class(
            [t.define.metric_member(name, metric_mode=mode) for name, mode in modes.items()]
        )
        t.define.metric_member("never read")
        [rank] = t.ranks
        calls = [(rank.enter, t.main), (rank.enter, t.work), (rank.leave, t.work)]
        readings = [(1000, 1), (1010, 5), (1310, 9), (1312, 2)]
        for tick, (event, region) in enumerate([*calls, (rank.leave, t.main)]):
            rank.metric(tick, counters, readings[tick])
            event(tick, region)
    profile = cubetools.load(tmp_path)
    assert by_path(profile, "cycles") == {"main": [12], "main/work": [300]}
    assert by_path(profile, "heap") == {"main": [5], "main/work": [9]}
    assert not profile.has("never read")


def test_one_function_in_several_definitions(tmp_path):
    places = [("a.c", 1), ("a.c", 7), ("b.c", 1)]
    with mpi_trace(tmp_path, ranks=3) as t:
        for rank, (file, line) in zip(t.ranks, places, strict=True):
            for region in (
                t.define.region("solve", source_file=file * (line == 1) and "s.c"),
                t.define.region("helper", source_file=file, begin_line_number=line),
            ):
                rank.enter(0, region)
            rank.leave(5, region)
    tree = cubetools.load(tmp_path).tree
    assert [(each.name, each.file) for each in map(tree.region_of, range(1, len(tree)))] == [
        ("solve", "s.c"),
        ("helper", "a.c"),
        ("helper", "b.c"),
    ]


def test_a_resumed_untied_task_is_no_waiting(tmp_path):
    with mpi_trace(tmp_path, ranks=1) as t:
        [thread] = t.ranks
        openmp = {"paradigm": Paradigm.OPENMP}
        barrier = t.define.region("barrier", region_role=RegionRole.BARRIER, **openmp)
        task = t.define.region("task", region_role=RegionRole.TASK_UNTIED, **openmp)
        thread.enter(0, barrier)
        thread.thread_task_switch(1, t.world, 0, 1)
        thread.enter(1, task)
        thread.thread_task_switch(11, t.world, 0, 0)
        thread.thread_task_switch(13, t.world, 0, 1)
        thread.leave(113, task)
        thread.thread_task_complete(113, t.world, 0, 1)
        thread.thread_task_switch(113, t.world, 0, 0)
        thread.leave(117, barrier)
    profile = cubetools.load(tmp_path)
    assert profile.category_totals[[Category.WORK, Category.WAITING]] == pytest.approx(
        [110e-6, 7e-6]
    )
    assert "untied" in profile.warnings[0]


def test_many_stretches_without_measurement(tmp_path):
    with mpi_trace(tmp_path) as t:
        for late, rank in enumerate(t.ranks):
            rank.enter(0, t.main)
            for second in range(1, 10, 2):
                rank.measurement_on_off(second * 10**6 + late, MeasurementMode.OFF)
                rank.measurement_on_off((second + 1) * 10**6 + late, MeasurementMode.ON)
            rank.leave(11 * 10**6, t.main)
    result = cubetools.tree(tmp_path)
    assert result.to_dict()["total_time_s"] == pytest.approx(12)
    assert "from 5.00 s to 6.00 s, and 2 more times" in result.warnings[0]


def test_paraver_workers_hang_under_the_parallel_region(tmp_path):
    records = [
        "2:1:1:1:1:0:60000019:1",
        "2:1:1:1:1:10:60000001:1:60000018:1",
        "2:2:1:1:2:12:60000018:1",
        "2:2:1:1:2:30:60000018:0",
        "2:1:1:1:1:40:60000018:0:60000001:0",
        "2:1:1:1:1:50:60000019:0",
        "2:1:1:1:1:60:60000001:1:60000018:1",
        "2:2:1:1:2:61:60000018:1",
        "2:2:1:1:2:65:60000018:0",
        "2:1:1:1:1:70:60000018:0:60000001:0",
    ]
    path = paraver_trace(tmp_path, " ".join(records), tasks="1(2:1)")
    path.with_suffix(".pcf").write_text("")
    times = by_path(cubetools.load(path))
    assert times["User function/!$omp parallel/Parallel function"] == pytest.approx([30e-9, 18e-9])
    assert times["!$omp parallel/Parallel function"] == pytest.approx([10e-9, 4e-9])


@pytest.mark.parametrize(
    "anchor",
    [
        FIXTURES / "traces/paraver-ring/ring.prv",
        FIXTURES / "phases/scorep-few-steps/traces.otf2",
        SHARED / "waits/patterns/traces.otf2",
        SHARED / "cases/public/prv-mandelbrot",
    ],
    ids=lambda path: path.parent.name,
)
def test_categories_are_those_of_phases(anchor):
    if not anchor.exists():
        pytest.skip("../shared/data is absent")
    ours, theirs = cubetools.load(anchor).category_totals, cubetools.phases(anchor).to_dict()
    # A profile has no time for a thread before its first event, or outside its teams.
    for category in set(Category) - {Category.STARTUP, Category.IDLE}:
        assert ours[category] == pytest.approx(theirs["categories"][category.key], 0.01, 1e-6)


@pytest.mark.parametrize("name", ["nested-teams", "user-api", "sampled", "pthreads"])
def test_windows_add_up_to_the_whole(name):
    trace = cubetools.load_trace(BOTH / f"scorep-{name}")
    # A window that begins in a team does not know which sampled calls forked it.
    chosen = [0] if name == "sampled" else range(len(trace.locations))
    summed = defaultdict(float)
    for start, end in [(0, 0.3), (0.3, 0.55), (0.55, 0.9), (0.9, 1)]:
        window = cubetools.load(trace, from_=start * trace.duration_s, to=end * trace.duration_s)
        for path, row in by_path(window.only(chosen)).items():
            summed[path] += np.array(row)
    assert_close(summed, by_path(cubetools.load(trace).only(chosen)))


@pytest.mark.parametrize("name", ["phases/scorep-hybrid/traces.otf2", "traces/paraver-ring"])
def test_a_cut_equals_its_window(tmp_path, name):
    anchor = FIXTURES / name
    result = cubetools.phases(anchor, cut=tmp_path / "cut")
    [window] = [each.representative for each in result.phases if each.representative]
    narrowed = cubetools.load(anchor, from_=window.start_s, to=window.end_s)
    assert_close(by_path(cubetools.load(tmp_path / "cut")), by_path(narrowed))


def test_the_number_of_cores_changes_nothing():
    anchor = BOTH / "scorep-nested-teams/traces.otf2"
    assert cubetools.tree(anchor, jobs=1).to_dict() == cubetools.tree(anchor, jobs=5).to_dict()


def test_commands_take_folders_of_traces(tmp_path, run, run_json):
    for repeat in ("heat.r1", "heat.r2"):
        shutil.copytree(FIXTURES / "traces/scorep-few-steps", tmp_path / "runs" / repeat)
    runs, one = tmp_path / "runs", tmp_path / "runs/heat.r1"
    trace = cubetools.load_trace(one)
    assert run_json("diff", runs, one) == cubetools.diff(runs, trace).to_dict()
    assert run_json("scaling", one) == cubetools.scaling(trace).to_dict()
    assert len(run_json("scaling", runs)["series"]) == 1
    assert "SCOREP_REGION_NAMES_BEGIN" in run("filter", one).stdout
    assert "MPI_Allreduce" in cubetools.export(trace, tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(
    ("module", "limit"), [(paths, "MOST_CALL_PATHS"), (to_profile, "MOST_VALUES")]
)
def test_limits(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 9)
    with pytest.raises(cubetools.InputError, match="has over 9 "):
        cubetools.load(BOTH / "scorep-nested-teams/traces.otf2")

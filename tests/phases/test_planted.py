import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from cubetools.analysis.phases.analyse import find_phases
from cubetools.analysis.phases.by_calls import log
from cubetools.analysis.phases.by_calls.locations import search_calls
from cubetools.model.trace import Kind
from cubetools.workers import Workers
from tests.support import planted_loops_programs as programs
from tests.support import planted_loops_solvers as solvers
from tests.support.planted_loops import TICKS, Run, write_otf2, write_paraver
from tests.support.planted_loops_programs import MACHINES, MS, faults, play

_TIMES_ONLY = "Only the times tell the steps, and the calls make a loop without them."
KNOWN_MISSES = {
    (programs.two_reductions, True): _TIMES_ONLY,
    (programs.long_bursts, True): _TIMES_ONLY,
    (programs.conjugate_gradient, False): "The set-up makes the calls of one more iteration.",
    (programs.nest_then_flat, True): "The nest takes the first round of the flat loop.",
    (programs.nest_then_flat, False): "The nest takes the first round of the flat loop.",
}


def analysed(run):
    return cubetools.phases(run.trace(), jobs=1)


@pytest.mark.parametrize("functions", [True, False], ids=["functions", "library calls"])
@pytest.mark.parametrize("program", MACHINES, ids=lambda program: program.__name__)
def test_unlike_programs(program, functions, request):
    if reason := KNOWN_MISSES.get((program, functions)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    run, inner = play(program, 40 if functions else 12, functions=functions)
    assert faults(analysed(run), run, inner) == []


@given(st.integers(5, 60), st.integers(3, 12), st.floats(1e-5, 1), st.integers(0, 999))
def test_counts_are_exact_at_any_scale(steps, sweeps, seconds, seed):
    run = Run(2, seed=seed, jitter=0.1, functions=False)
    with run.main(20 * seconds):
        for _ in run.loop(steps):
            for _ in range(sweeps):
                run.exchange()
                run.work("sweep", seconds)
            run.collective()
    [loop] = analysed(run).loops
    assert (loop.iterations, [child.iterations for child in loop.children]) == (steps, [sweeps])


def test_a_hundred_thousand_iterations():
    run = Run(1)
    with run.main():
        for _ in run.loop(100_000):
            run.work("kernel", 2e-6)
    [loop] = analysed(run).loops
    assert (loop.iterations, loop.period_s) == (100_000, pytest.approx(2.2e-6, rel=0.01))
    assert loop.representative.iterations < 20


def test_otf2_and_paraver_files(tmp_path):
    run, inner = play(programs.hybrid, 20)
    assert faults(cubetools.phases(write_otf2(run, tmp_path / "otf2")), run, inner) == []
    run, inner = play(programs.sweeps, 20)
    result = cubetools.phases(write_paraver(run, tmp_path), cut=tmp_path / "cut")
    assert faults(result, run, inner) == []
    window = result.loops[0].representative
    cut = cubetools.load_trace(tmp_path / "cut")
    assert (cut.format, cut.duration_s) == ("paraver", pytest.approx(window.end_s - window.start_s))


def test_a_paraver_trace_of_nothing_but_running_bursts(tmp_path):
    head = "#Paraver (01/01/2025 at 12:00):40000000_ns:1(1):1:1(1:1)"
    bursts = [f"1:1:1:1:1:{at}:{at + 1200}:1" for at in range(0, 40_000_000, 2000)]
    (tmp_path / "bursts.prv").write_text("\n".join([head, *bursts, ""]))
    [loop] = cubetools.phases(tmp_path / "bursts.prv").loops
    assert (loop.iterations, loop.period_s) == (20_000, pytest.approx(2e-6, rel=1e-3))


def test_an_extra_step_and_varying_sweeps_are_named():
    [loop] = analysed(play(programs.output_from_step_zero, 100)[0]).loops
    assert (loop.iterations, loop.extra_steps) == (100, [{"region": "output", "every": 10}])
    result = analysed(play(solvers.dynamics, 50)[0])
    assert [(*each.values(),) for each in result.loops[0].extra_steps] == [
        ("neighbours", 20),
        ("dump", 100),
    ]
    [cost] = [each.headline for each in result.findings if each.evidence == "slow_iterations"]
    assert "25 slow iterations, which come in step with neighbours" in cost
    [loop] = analysed(play(programs.varying_sweeps, 200)[0]).loops
    assert loop.children[0].iterations_range == (4, 24)


def test_where_the_time_goes_who_is_loaded_and_what_is_slow():
    run = Run(4, jitter=0.005)
    with run.main():
        for step in run.loop(100):
            run.work("solve", MS, loads=[6, 1, 3, 2])
            run.work("tidy", 0.01 * MS + 30 * MS * (step in (17, 60)))
            run.collective()
    result = analysed(run)
    [loop] = result.loops
    shares = {each["region"]: each["share"] for each in loop.time_shares}
    assert shares["solve"] == pytest.approx(300 / 661, abs=0.01)
    assert loop.balance.load_imbalance == pytest.approx(661 / 361, rel=0.01)
    assert loop.balance.busiest_location == "rank 0"
    assert [(slow.iteration, slow.region) for slow in loop.slow_iterations] == [
        (17, "tidy"),
        (60, "tidy"),
    ]
    stakes = sorted(finding.stake_s for finding in result.findings if finding.stake_s)
    assert stakes == pytest.approx([60 * MS, 300 * MS], rel=0.03)


def test_a_trend_is_told():
    [finding, *_] = analysed(play(solvers.shrinking, 40)[0]).findings
    assert "They shrink from about 3" in finding.reason
    [finding, *_] = analysed(play(programs.stencil, 40)[0]).findings
    assert "They " not in finding.reason


@pytest.mark.parametrize(
    ("program", "name"),
    [
        (programs.stencil, "rank 0"),
        (programs.threaded, "thread 0"),
        (programs.hybrid, "rank 0, thread 0"),
    ],
)
def test_locations_are_named_by_what_tells_them_apart(program, name):
    assert analysed(play(program, 20)[0]).loops[0].witness == name


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "program", [solvers.single_in_a_parallel_loop, solvers.dynamic_schedule], ids=["single", "for"]
)
def test_the_schedulers_choices_make_no_outer_loop(program, seed):
    run, _ = play(program, 40, seed, functions=False, jitter=0.12)
    assert [loop.iterations for loop in analysed(run).loops] == [40]


def test_a_worker_thread_does_not_add_the_warm_up():
    run = Run(1, 4)
    with run.main():
        for _ in range(2):
            run.parallel(10, MS)
        run.work("tune", 25 * MS)
        for _ in run.loop(50):
            run.parallel(10, MS)
    assert faults(analysed(run), run) == []


@pytest.mark.parametrize(
    ("late_in", "slow"), [("read_mesh", [(0, "MPI_Waitall")]), ("MPI_Init", [])]
)
def test_a_wait_for_a_late_rank_is_a_slow_first_iteration_or_start_up(late_in, slow):
    run = Run(4)
    with run.region("main"):
        run.work(late_in, 7 * MS, who=[2])
        programs.stencil(run, 20)
    [loop] = analysed(run).loops
    assert loop.iterations == 20
    assert [(each.iteration, each.region) for each in loop.slow_iterations] == slow


@pytest.mark.parametrize(
    ("step", "stall"), [(-1, 20 * MS), (40, 0.7 * MS)], ids=["set-up", "brief"]
)
def test_system_calls_are_no_preemption(step, stall):
    run = Run(1)
    run.metrics = ("PAPI_TOT_CYC",)
    with run.main(5 * MS):
        run.emit(0, Kind.METRIC, 0, 0)
        run.work("prepare", 30 * MS)
        run.emit(0, Kind.METRIC, 0, 90_000_000)
        run.work("read_mesh", stall * (step < 0))
        run.emit(0, Kind.METRIC, 0, 0)
        for at in run.loop(100):
            run.work("sweep", 0.1 * MS + stall * (at == step))
            run.emit(0, Kind.METRIC, 0, 300_000)
    assert analysed(run).perturbed == []


def test_regions_that_no_sampled_location_calls_are_still_named():
    run = Run(6)
    with run.main():
        for name in range(50):
            run.work(f"prepare{name}", 1e-6)
        for _ in run.loop(30):
            run.work("common", MS)
            run.work("special", 5 * MS, who=[3])
            run.collective()
    assert "special" in [each["region"] for each in analysed(run).loops[0].time_shares]


def flush(run):
    run.flush(2, 20 * MS)


def switch_off(run):
    run.emit(1, Kind.MEASUREMENT_OFF)
    run.clock[1] += 20 * MS
    run.emit(1, Kind.MEASUREMENT_ON)


def preempt(run):
    run.clock[3] += 20 * MS


def clog(run):
    run.exchange(seconds=20 * MS)


@pytest.mark.parametrize(
    ("disturb", "cause"),
    [
        (flush, "flushing"),
        (switch_off, "measurement off"),
        (preempt, "preemption"),
        (clog, "stall"),
    ],
)
def test_perturbed_regions_are_reported_and_left_out(disturb, cause):
    run = Run(4, jitter=0.01)
    run.metrics = ("PAPI_TOT_CYC",) if disturb is preempt else ()

    def read(cycles):
        for rank in range(4) if run.metrics else ():
            run.emit(rank, Kind.METRIC, 0, cycles)

    with run.main():
        for step in run.loop(100):
            run.exchange()
            read(0)
            if step == 40:
                start = run.now
                disturb(run)
            run.work("sweep", MS)
            read(3_000_000)
            run.collective()
    result = analysed(run)
    [region], [loop] = result.perturbations, result.loops
    assert region.cause == cause
    assert (region.start_s, region.end_s) == pytest.approx((start, start + 20 * MS), abs=1.1 * MS)
    assert (loop.iterations, loop.period_s) == (100, pytest.approx(MS, rel=0.03))
    window = loop.representative
    assert window.end_s <= region.start_s or region.end_s <= window.start_s


def test_matching_the_period_beats_an_arbitrary_interval():
    run = Run(2, jitter=0.01)
    with run.main():
        for _ in run.loop(200):
            for name, length in (("fluxes", 3), ("solve", 5), ("update", 1), ("boundary", 2)):
                run.work(name, length * MS)
    trials = {trial["periods"]: trial for trial in analysed(run).loops[0].intervals}
    for periods in (0.25, 0.5, 0.75, 1.25, 1.5):
        assert 3 * trials[1]["multiplexing_error"] < trials[periods]["multiplexing_error"]
        assert 3 * trials[1]["single_error"] < trials[periods]["single_error"]


@pytest.mark.parametrize(
    ("program", "n", "inner"),
    [(programs.stencil, 3000, []), (programs.sweeps, 200, [7]), (programs.three_levels, 40, [4])],
)
def test_more_calls_than_fit_in_memory(program, n, inner, monkeypatch):
    monkeypatch.setattr(log, "ROOM", 2**20)
    run, _ = play(program, n)
    [loop] = search_calls(run.trace(), Workers(1)).loops
    assert (loop.iterations, [child.iterations for child in loop.children]) == (n, inner)
    assert (loop.start / TICKS, loop.end / TICKS) == pytest.approx(run.loops[0][1:], abs=MS)


def test_folds_can_travel():
    def map_pickled(function, parts, doing):
        function, parts = pickle.loads(pickle.dumps((function, parts)))
        return (pickle.loads(pickle.dumps(function(part))) for part in parts)

    run, inner = play(programs.sweeps, 10)
    result = find_phases(run.trace(), SimpleNamespace(count=2, map=map_pickled))
    assert faults(result, run, inner) == []


@given(st.integers(0, 9999), st.integers(2, 400), st.integers(1, 5), st.sampled_from([1, 3, 10**6]))
def test_any_events_at_all_give_phases_that_tile_the_run(seed, events, regions, longest_gap):
    random, run = np.random.default_rng(seed), Run(2)
    kinds = (
        [Kind.ENTER] * 6
        + [Kind.LEAVE] * 6
        + [Kind.FLUSH, Kind.MEASUREMENT_OFF, Kind.MEASUREMENT_ON]
    )
    for _ in range(events):
        rank = random.integers(2)
        run.clock[rank] += random.integers(longest_gap + 1) / TICKS
        ends = round(run.clock[rank] * TICKS) + 2
        run.emit(rank, random.choice(kinds), f"region{random.integers(regions)}", ends)
    run.emit(0, Kind.JOIN, at=run.now + 1e-9)
    found = analysed(run).to_dict()
    bounds = [(phase["start_s"], phase["end_s"]) for phase in found["phases"]]
    assert [0, *(end for _, end in bounds)] == [
        *(start for start, _ in bounds),
        found["duration_s"],
    ]
    assert all(start < end for start, end in bounds)

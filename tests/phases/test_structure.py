"""The loops that the order of calls gives, on generated programs and on real ones."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cubetools
from cubetools.model.trace import Kind
from tests.support import planted_loops_programs as programs
from tests.support import planted_loops_solvers as solvers
from tests.support.paths import FIXTURES
from tests.support.planted_loops import MS, Run, write_paraver
from tests.support.traces import paraver_trace


def analysed(run, **options):
    return cubetools.phases(run.trace(), jobs=1, **options)


def structure(loops):
    return [(loop.iterations, structure(loop.children)) for loop in loops]


def text(result):
    return " ".join(f"{each.headline} {each.reason}" for each in result.findings)


@settings(max_examples=20)
@given(
    st.sampled_from(
        [
            *(programs.three_levels, programs.varying_sweeps, programs.output_from_step_zero),
            *(programs.two_inner_loops, programs.other_body_next, solvers.converging_newton),
        ]
    ),
    st.booleans(),
    st.integers(0, 999),
)
def test_the_same_events_give_the_same_loops_however_their_times_are_stretched(
    program, functions, seed
):
    run = Run(2, seed=seed, functions=functions)
    program(run, 12)
    before = [loop.iterations for loop in analysed(run).loops]
    ticks = np.unique([event[0] for events in run.events for event in events])
    gaps = np.random.default_rng(seed).lognormal(8, 1.5, len(ticks))
    later = dict(zip(ticks.tolist(), np.cumsum(gaps + 1).astype(int).tolist(), strict=True))
    run.events = [[(later[tick], *rest) for tick, *rest in events] for events in run.events]
    assert [loop.iterations for loop in analysed(run).loops] == before
    assert before == pytest.approx([count for count, *_ in run.loops], abs=1)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 5), min_size=2, max_size=12), st.integers(9, 40), st.integers(0, 99))
def test_any_body_with_a_call_of_its_own_is_counted(body, steps, seed):
    run = Run(1, seed=seed)
    with run.region("main"):
        for name in run.random.integers(0, 6, 3):
            run.work(f"part{name}", MS)
        for _ in range(steps):
            for name in [*body, "last"]:
                run.work(f"part{name}", MS)
    assert [loop.iterations for loop in analysed(run).loops] == [pytest.approx(steps, abs=1)]


def test_a_loop_lies_within_one_function():
    run = Run(1)
    with run.region("main"):
        for caller in ("relax", "measure"):
            with run.region(caller):
                for _ in range(30):
                    run.work("sweep", MS)
    assert structure(analysed(run).loops) == [(30, []), (30, [])]


def test_messages_tell_the_levels_of_a_cycle_apart():
    run = Run(1, functions=False)
    for _ in range(6):
        for level in (0, 1, 2, 3, 2, 1):
            with run.region("MPI_Sendrecv"):
                run.emit(0, Kind.SEND, value=4096 >> level)
            run.work(None, MS)
    assert [loop.iterations for loop in analysed(run, method="calls").loops] == [6]


def test_steps_between_outputs_are_reported_though_they_take_no_time():
    run = Run(1)
    with run.region("main"):
        for _ in range(8):
            for _ in range(10):
                run.work("step", 0.01 * MS)
            run.work("analyse", 20 * MS)
    assert structure(analysed(run).loops) == [(8, [(10, [])])]


def test_posting_messages_to_each_neighbour_makes_no_steps():
    run = Run(1, functions=False)
    for _ in range(12):
        for name in ["MPI_Irecv", "MPI_Isend"] * 26 + ["MPI_Waitall", "MPI_Reduce"]:
            run.work(name, 0.1 * MS)
    assert structure(analysed(run).loops) == [(12, [(26, [])])]


def test_two_steps_are_two_steps():
    run = Run(2, functions=False)
    programs.sweeps(run, 2)
    assert structure(analysed(run).loops) == [(2, [(7, [])])]


@pytest.mark.parametrize(
    ("outer", "inner"), [("!$omp for @a.c:1", "chunk"), (None, "omp_set_lock")]
)
def test_chunks_and_locks_are_no_iterations(outer, inner):
    run = Run(1)
    with run.region("main"), run.region(outer):
        for _ in range(300):
            run.work(inner, MS * run.random.exponential())
    assert analysed(run).loops == ()


def test_a_hundred_loops_are_summarised():
    run = Run(1)
    with run.region("main"):
        for loop in range(100):
            for _ in range(20):
                run.work(f"stage{loop}", MS)
                run.work("shared", MS)
    result = analysed(run)
    assert [loop.iterations for loop in result.loops] == [pytest.approx(20, abs=1)] * 100
    assert "100 loops" in result.findings[0].headline
    assert len(result.render().splitlines()) < 80


@pytest.mark.parametrize("ends", [True, False])
def test_user_events_mark_steps(tmp_path, ends):
    marks = [f"2:1:1:1:1:{4 * step}:1000:{step + 1}" for step in range(25)]
    marks = [
        f"{each} 2:1:1:1:1:{4 * at + 3}:1000:0" if ends else each for at, each in enumerate(marks)
    ]
    path = paraver_trace(tmp_path, " ".join(["1:1:1:1:1:0:100:1", *marks]), "100_ms", "1(1:1)")
    path.with_suffix(".pcf").write_text("EVENT_TYPE\n0 1000 Step\n")
    [loop] = cubetools.phases(path).loops
    assert (loop.iterations, loop.marker, loop.period_s) == (25, "Step", pytest.approx(4 * MS))


def sampled(run):
    for at in range(3000):
        run.emit(0, Kind.SAMPLE, "assemble" if at % 100 < 20 else "solve", at=at * MS)


def counters(run):
    run.metrics = ("PAPI_TOT_INS",)
    for at in range(3000):
        run.emit(0, Kind.METRIC, 0, 100 if at % 100 < 20 else 300, at=at * MS)


@pytest.mark.parametrize("record", [sampled, counters])
def test_the_signal_carries_what_has_no_calls(record):
    record(run := Run(1))
    [loop] = analysed(run).loops
    assert (loop.source, loop.period_s) == ("signal", pytest.approx(0.1, rel=0.01))
    assert loop.iterations == pytest.approx(30, abs=1)
    assert "agrees" not in text(analysed(run))
    assert analysed(run, method="calls").loops == ()


def test_the_signal_finds_the_steps_in_states_alone(tmp_path):
    run = Run(2, jitter=0.01)
    for _ in range(40):
        run.work("solve", MS, loads=[1, 3])
        run.collective()
    [loop] = cubetools.phases(write_paraver(run, tmp_path), method="signal").loops
    assert (loop.iterations, loop.period_s) == pytest.approx((40, 3 * MS), rel=0.03)


def test_either_method_runs_alone(run_json):
    for method in ("calls", "signal"):
        found = run_json("phases", FIXTURES / "phases/scorep-hybrid", "--method", method)
        [loop] = [each for each in found["phases"] if each["iterations"]]
        assert (loop["source"], loop["iterations"]) == (method, pytest.approx(100, abs=2))
    with pytest.raises(cubetools.InputError, match="calls or signal"):
        cubetools.phases(FIXTURES / "phases/scorep-hybrid", method="wavelet")


def test_the_autocorrelation_can_disagree():
    run, _ = programs.play(programs.two_reductions, 40)
    assert "agrees" not in text(result := analysed(run))
    assert "the signals repeat every 1.2" in text(result)


def test_an_imbalance_that_moves_is_found_and_its_function_named():
    run = Run(4, jitter=0.001)
    for step in range(40):
        run.work("solve", 2 * MS)
        run.work("push", MS, loads=np.roll([5, 1, 1, 1], step).tolist())
        run.collective()
    result = analysed(run)
    [loop] = result.data()["phases"][:1]
    assert loop["load_imbalance"] == pytest.approx(1, abs=0.01)
    assert loop["iteration_imbalance"] == pytest.approx(7 / 4, abs=0.01)
    assert loop["parallel_efficiency"] == pytest.approx(4 / 7, abs=0.01)
    [finding] = [each for each in result.findings if each.stake_s]
    assert finding.stake_s == pytest.approx(40 * 3 * MS, rel=0.02)
    assert "moves" in finding.headline and "push" in finding.reason


@pytest.mark.parametrize("has_counters", [True, False])
def test_multiplexing_comes_up_only_with_counters(has_counters):
    run = Run(1)
    run.metrics = ("PAPI_TOT_INS",) * has_counters
    for _ in range(50):
        for name, count in (("fluxes", 900), ("update", 100)):
            run.work(name, MS)
            if has_counters:
                run.emit(0, Kind.METRIC, 0, count)
    result = analysed(run)
    assert ("multiplex" in text(result)) == has_counters
    assert len(result.tables["intervals"])


def test_the_mini_apps(shared):
    with (shared / "apps" / "loops.csv").open() as file:
        for row in csv.DictReader(file):
            loops = cubetools.phases(shared / "apps" / row["trace"]).loops
            assert len(loops) == (100 if row["trace"] == "hundred-loops" else 1), row
            for loop in loops:
                assert loop.iterations == pytest.approx(int(row["iterations"]), abs=1), row
            if row["inner_iterations"]:
                [inner] = loops[0].children
                assert inner.iterations == pytest.approx(int(row["inner_iterations"]), abs=1)


@pytest.mark.parametrize(
    ("path", "iterations"),
    [
        ("cases/public/prv-lulesh", [2]),
        ("cases/public/prv-mandelbrot", []),
        # Ten particle pushes of 0.85 s. Every second step repeats the same exchange for output.
        ("public/traces/prv-epoch-mpi", [10]),
        ("cases/reading/extrae/userevents.prv", [50]),
        ("public/traces/prv-imagemagick-omp", []),
    ],
)
def test_paraver_recordings(shared, path, iterations):
    assert [loop.iterations for loop in cubetools.phases(shared / path).loops] == iterations


def test_the_main_loop_comes_first_and_shows_its_inner_loop_at_its_usual_speed():
    run = Run(1, jitter=0)
    with run.region("main"):
        for _ in range(30):
            run.work("read_block", MS)
        for step in range(11):
            run.work("prepare", MS)
            for _ in range(20):
                run.work("sweep", 5 * MS if step == 5 else MS)
    result = analysed(run)
    assert "a loop of 11 iterations" in result.findings[0].headline
    assert result.loops[-1].children[0].period_s == pytest.approx(MS, rel=0.02)

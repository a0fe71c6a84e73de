"""Timelines, replayed by the rules of the Trace Event format and of Perfetto's importer."""

import gzip
import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from otf2 import events as e
from pytest import approx

import cubetools
from cubetools.analysis.export import timeline
from tests.support.paths import FIXTURES
from tests.support.traces import mpi_trace, package_events

LOOPS = FIXTURES / "phases/scorep-two-loops"


class Replay:
    """Slices as (thread, names from the outermost, start, end), and arrows between their names."""

    def __init__(self, path, folder, **how):
        self.warnings = []
        out = cubetools.export(
            path, folder / "t.perfetto.json.gz", warn=self.warnings.append, **how
        )
        self.events = json.loads(gzip.decompress(out.read_bytes()))["traceEvents"]
        self.slices, self.arrows = [], []
        stacks, last, begun, waiting = defaultdict(list), {}, {}, defaultdict(list)
        timed = (each for each in self.events if each["ph"] in "BEXsf")
        # Perfetto puts the ends of one moment first.
        for event in sorted(timed, key=lambda each: (each["ts"], each["ph"] != "E")):
            phase, thread, now = event["ph"], event["tid"], event["ts"]
            stack = stacks[thread]
            if phase in "BX":
                stack.append((event["name"], now))
                last[thread] = event["name"], now
                self.arrows += [
                    (each, (event["pid"], *last[thread])) for each in waiting.pop(thread, [])
                ]
            if phase in "EX":
                self.slices.append((thread, tuple(name for name, _ in stack), stack.pop()[1], now))
            if phase in "sf":
                name = (
                    last[thread][0] if last.get(thread, "xx")[1] == now else stack and stack[-1][0]
                )
                here = event["pid"], name, now
                if phase == "s":
                    assert begun.setdefault(event["id"], here) is here
                elif event.get("bp") == "e":
                    self.arrows.append((begun.pop(event["id"]), here))
                else:
                    waiting[thread].append(begun.pop(event["id"]))
        assert not (any(stacks.values()) or begun or waiting)


@pytest.mark.parametrize("run", ["phases/scorep-hybrid", "task-traces/scorep-queens"])
def test_every_call_and_arrow_of_a_recording(tmp_path, run):
    replay = Replay(FIXTURES / run, tmp_path)
    events = [x for each in package_events(FIXTURES / run / "traces.otf2").values() for x in each]
    calls = Counter(names[-1] for _, names, _, _ in replay.slices)
    sends = sum(isinstance(each, e.MpiSend | e.MpiIsend) for each in events)
    entered = Counter(each.region.name for each in events if isinstance(each, e.Enter))
    assert calls == entered + Counter(send=sends, receive=sends)
    tasks = sum(isinstance(each, e.ThreadTaskCreate) for each in events)
    kinds = Counter((a[1].split(" @")[0], b[1].split(" @")[0]) for a, b in replay.arrows)
    assert kinds == Counter(
        {("send", "receive"): sends, ("!$omp create task", "!$omp task"): tasks}
    )


@pytest.mark.parametrize("run", ["both/scorep-sampled/traces.otf2", "traces/paraver-ring"])
def test_samples_and_states_last_as_long_as_in_the_profile(tmp_path, run):
    spent = defaultdict(float)
    for _, names, start, end in Replay(FIXTURES / run, tmp_path).slices:
        spent[names[-1]] += (end - start) / 1e6
    profile = cubetools.load(FIXTURES / run)
    times = profile.totals("time", inclusive=True)
    # In a profile, the callers of a parallel region have its workers' time too.
    callers = profile.tree.names[profile.tree.parent[1:]]
    for name in set(profile.tree.names) - {*callers, "(fork and join)"}:
        assert spent[name] == approx(times[profile.tree.names == name].sum(), abs=1e-6), name


@given(st.lists(st.tuples(st.integers(0, 1), st.booleans()), max_size=30))
def test_calls_that_share_a_moment_keep_their_lengths(tmp_path_factory, steps):
    folder, due, stack, now = tmp_path_factory.mktemp("moments"), [], [], 1
    with mpi_trace(folder / "trace", ranks=1) as trace:
        for at, (gap, enters) in enumerate([(0, True), *steps, *[(1, False)] * 31]):
            now += gap
            if enters:
                stack.append((trace.define.region(f"f{at}"), now - 1))
                trace.ranks[0].enter(now, stack[-1][0])
            elif stack:
                region, start = stack.pop()
                trace.ranks[0].leave(now, region)
                due.append((region.name, start, now - 1))
    slices = Replay(folder / "trace", folder).slices
    assert sorted((names[-1], start, end) for _, names, start, end in slices) == sorted(due)


@pytest.fixture
def messages(tmp_path):
    """Rank 0 sends at 10, 20 (in `work`) and 30. They arrive at 25, 26 and, by its clock, 29."""
    with mpi_trace(tmp_path / "trace", ranks=3) as trace:
        sender, receiver, _ = trace.ranks
        counter = trace.define.metric("flops", unit="#")
        for rank in trace.ranks:
            rank.enter(100, trace.main)
        for sent, arrived in (110, 125), (120, 126), (130, 129):
            sender.enter(sent, trace.work if sent == 120 else trace.wait)
            sender.mpi_send(sent, 1, trace.world, 0, sent)
            sender.leave(sent + 1, trace.work if sent == 120 else trace.wait)
            receiver.mpi_recv(arrived, 0, trace.world, 0, sent)
            receiver.metric(arrived, counter, sent)
        for rank in trace.ranks:
            rank.leave(140, trace.main)
    return tmp_path / "trace"


@pytest.mark.parametrize(
    ("how", "arrows", "sends"),
    [
        ({}, [(10, 25), (20, 26)], 3),
        ({"from_": "15us"}, [(20, 26)], 2),
        ({"to": "26us"}, [(10, 25)], 2),
        ({"ranks": "0,2"}, [], 3),
        ({"root": "work"}, [], 1),
    ],
)
def test_an_arrow_needs_both_ends_in_order(tmp_path, messages, how, arrows, sends):
    replay = Replay(messages, tmp_path, **how)
    assert replay.arrows == [((1, "send", a), (2, "receive", b)) for a, b in arrows]
    assert sum(names[-1] == "send" for _, names, _, _ in replay.slices) == sends


def test_counters_have_their_readings(tmp_path, messages):
    counters = [each for each in Replay(messages, tmp_path).events if each["ph"] == "C"]
    found = [(each["name"], each["pid"], each["ts"], each["args"]["#"]) for each in counters]
    assert found == [("flops on thread 0", 2, *each) for each in ((25, 110), (26, 120), (29, 130))]


def test_calls_too_deep_for_perfetto_are_left_out(tmp_path):
    with mpi_trace(tmp_path / "trace", ranks=1) as trace:
        for now in range(1200):
            (trace.ranks[0].enter if now < 600 else trace.ranks[0].leave)(now, trace.work)
    replay = Replay(tmp_path / "trace", tmp_path)
    assert sorted(each[2:] for each in replay.slices) == [(at, 1199 - at) for at in range(500)]
    assert "500 deep" in replay.warnings[0]


def test_a_long_trace_gives_its_representative_window(tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 5000)
    replay = Replay(LOOPS, tmp_path)
    loops = [each for each in cubetools.phases(LOOPS).to_dict()["phases"] if each["representative"]]
    window = max(loops, key=lambda each: each["end_s"] - each["start_s"])["representative"]
    times = np.array([each[2:] for each in replay.slices]) / 1e6
    assert [times.min(), times.max()] == approx([window["start_s"], window["end_s"]], abs=1e-6)
    assert "representative" in replay.warnings[0]


@pytest.mark.parametrize(("most", "arrows"), [(8000, 1080), (1000, 0)])
def test_a_chosen_window_keeps_every_call(tmp_path, monkeypatch, most, arrows):
    due = {
        each for each in Replay(LOOPS, tmp_path).slices if each[1][-1] not in ("send", "receive")
    }
    monkeypatch.setattr(timeline, "MOST_EVENTS", most)
    replay = Replay(LOOPS, tmp_path, from_=0)
    assert due <= set(replay.slices)
    assert len(replay.arrows) == arrows
    assert "shorter window" in replay.warnings[0]


def test_a_long_trace_without_a_loop_gives_what_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 5000)
    replay = Replay(FIXTURES / "task-traces/scorep-queens", tmp_path)
    assert 2500 < len(replay.events) < 5050
    assert "beginning" in replay.warnings[0]

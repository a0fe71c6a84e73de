import pytest

from benchmarks import verdicts
from benchmarks.case import Case, Program
from benchmarks.measure import Run, Timing

OURS, PEER = Program("ours", ["ours"]), Program("peer", ["peer"])
CASE = Case("an input", [OURS], [PEER], most_mb=100)


def timed(program, seconds, peak_mb=50, failure=""):
    run = Run(seconds, seconds, peak_mb, failure)
    return Timing(program, run, [] if failure else [run])


@pytest.mark.parametrize(
    ("name", "ours", "fails", "shown"),
    [
        ("other", timed(OURS, 1), False, "÷ peer: 0.25 (at most 0.5: met)"),
        ("other", timed(OURS, 3), True, "÷ peer: 0.75 (at most 0.5: **MISSED**)"),
        ("slow", timed(OURS, 3), False, "÷ peer: 0.75 (at most 0.5: known miss)"),
        ("slow", timed(OURS, 3, peak_mb=120), True, "peak MB: 120 (at most 100: **MISSED**)"),
        ("slow", timed(OURS, 0, failure="exit status 2"), True, "**FAILED**"),
    ],
)
def test_only_a_known_miss_is_excused(monkeypatch, name, ours, fails, shown):
    monkeypatch.setattr(verdicts, "KNOWN_MISSES", {("slow", "peer"): "It is slow."})
    timings = [ours, timed(PEER, 4)]
    assert verdicts.fails(name, CASE, timings) == fails
    assert shown in verdicts.summary_table([(name, CASE, timings)])


def test_a_target_without_its_peer_is_not_called_met():
    assert "÷ peer: not measured" in verdicts.summary_table([("any", CASE, [timed(OURS, 1)])])


def test_a_case_needs_a_target():
    with pytest.raises(ValueError, match="no target"):
        Case("an input", [OURS], [Program("floor", ["floor"], target=None)], most_mb=100)

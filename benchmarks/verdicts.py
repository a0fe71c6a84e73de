"""Sets timings beside their targets, and prints both as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from benchmarks.case import Case
from benchmarks.known_misses import KNOWN_MISSES
from benchmarks.measure import Timing

SECONDS, PEAK_MB = "seconds", "peak MB"


@dataclass(frozen=True)
class Verdict:
    """One of our programs against one target."""

    case: str
    ours: Timing
    against: str
    """A peer's name, `SECONDS` or `PEAK_MB`."""
    value: float | None
    """None if the peer failed or is not installed."""
    most: float | None

    @property
    def is_missed(self) -> bool:
        return self.value is not None and self.most is not None and self.value > self.most

    @property
    def known_cause(self) -> str:
        return KNOWN_MISSES.get((self.case, self.against), "")

    @property
    def is_new_miss(self) -> bool:
        return self.is_missed and not self.known_cause

    def __str__(self) -> str:
        what = self.against if self.against in (SECONDS, PEAK_MB) else f"÷ {self.against}"
        if self.value is None:
            return f"{what}: not measured"
        figure = f"{what}: {self.value:,.{2 if self.value < 20 else 0}f}"
        if self.most is None:
            return figure
        outcome = "**MISSED**" if self.is_new_miss else "known miss" if self.is_missed else "met"
        return f"{figure} (at most {self.most:.3g}: {outcome})"


def verdicts(name: str, case: Case, timings: Sequence[Timing]) -> Iterator[Verdict]:
    done = [timing for timing in timings if not timing.failure]
    seconds = {timing.program.name: timing.best.seconds for timing in done}
    for ours in (timing for timing in done if timing.program in case.ours):
        for peer in case.peers:
            ratio = ours.best.seconds / seconds[peer.name] if peer.name in seconds else None
            yield Verdict(name, ours, peer.name, ratio, peer.target)
        if case.most_s is not None:
            yield Verdict(name, ours, SECONDS, ours.best.seconds, case.most_s)
        if case.most_mb is not None:
            yield Verdict(name, ours, PEAK_MB, ours.peak_mb, case.most_mb)


def fails(name: str, case: Case, timings: Sequence[Timing]) -> bool:
    has_failed = any(timing.failure for timing in timings if timing.program in case.ours)
    return has_failed or any(each.is_new_miss for each in verdicts(name, case, timings))


def timings_table(timings: Sequence[Timing]) -> str:
    rows = [
        (
            each.program.name,
            each.best.seconds,
            each.best.cpu_seconds,
            each.peak_mb,
            each.first.seconds,
        )
        for each in timings
        if not each.failure
    ]
    headers = ["program", SECONDS, "CPU seconds", PEAK_MB, "first run"]
    return tabulate(rows, headers, "github", floatfmt=("", ".3f", ".2f", ",.0f", ".2f"))


def summary_table(results: Sequence[tuple[str, Case, Sequence[Timing]]]) -> str:
    """A row for each of our programs in each case."""
    rows = []
    for name, case, timings in results:
        judged = list(verdicts(name, case, timings))
        for ours in (timing for timing in timings if timing.program in case.ours):
            start = [name, case.about, ours.program.name]
            if ours.failure:
                rows.append([*start, "", "", "**FAILED**", ""])
                continue
            own = [each for each in judged if each.ours is ours]
            causes = dict.fromkeys(each.known_cause for each in own if each.is_missed)
            figures = [f"{ours.best.seconds:.2f}", f"{ours.peak_mb:,.0f}"]
            rows.append([*start, *figures, "; ".join(map(str, own)), " ".join(causes)])
    headers = ["case", "input", "program", SECONDS, PEAK_MB, "targets", "cause of a known miss"]
    return tabulate(rows, headers, "github", disable_numparse=True)

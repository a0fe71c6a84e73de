"""Sets one case's timings beside its targets."""

from collections.abc import Iterator, Sequence

from tabulate import tabulate

from benchmarks.case import Case
from benchmarks.measure import Timing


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
    headers = ["program", "seconds", "CPU seconds", "peak MB", "first run"]
    return tabulate(rows, headers, floatfmt=("", ".3f", ".2f", ",.0f", ".2f"))


def verdicts(case: Case, timings: Sequence[Timing]) -> Iterator[tuple[str, bool]]:
    """Lines to print, each with whether it is in order."""
    for timing in timings:
        if timing.failure:
            yield f"{timing.program.name} failed, {timing.failure}", timing.program in case.peers
    done = [timing for timing in timings if not timing.failure]
    peers = [timing for timing in done if timing.program in case.peers]
    for ours in (timing for timing in done if timing.program in case.ours):
        name = ours.program.name
        for peer in peers:
            ratio = ours.best.seconds / peer.best.seconds
            yield _against(f"{name} ÷ {peer.program.name}", ratio, peer.program.target)
        if case.most_s is not None:
            yield _against(f"{name}, seconds", ours.best.seconds, case.most_s)
        if case.most_mb is not None:
            yield _against(f"{name}, peak MB", ours.peak_mb, case.most_mb)


def _against(what: str, value: float, most: float | None) -> tuple[str, bool]:
    line = f"{what}: {value:,.{2 if value < 100 else 0}f}"
    if most is None:
        return line, True
    return f"{line} (at most {most:g}: {'met' if value <= most else 'MISSED'})", value <= most

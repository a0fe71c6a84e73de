"""Splits each phase's communication efficiency into serialisation and transfer."""

from collections.abc import Callable
from dataclasses import replace

from cubetools.analysis.phases.phase import Balance, Phase
from cubetools.analysis.phases.result import PhasesResult
from cubetools.model.trace import Trace
from cubetools.workers import Workers

_LARGEST_BYTES = 50_000_000
"""A replay holds every message, which would end the bounded memory of `phases`."""


def with_transfer(result: PhasesResult, trace: Trace, workers: Workers) -> PhasesResult:
    balances = [result.balance, *(phase.balance for phase in result.phases)]
    communicates = any(each and each.communication_efficiency for each in balances)
    if not communicates or trace.size > _LARGEST_BYTES or trace.narrowing.root:
        return result
    from cubetools.trace.waits.analysis import find_dependences

    found = find_dependences(trace.whole or trace, workers)
    if not found.communicates:
        return result
    saved_by = found.ideal_network()
    ends = trace.seconds(trace.start), trace.seconds(trace.end)
    return replace(
        result,
        balance=_split(result.balance, saved_by(ends[1]) - saved_by(ends[0])),
        phases=_of_phases(result.phases, saved_by),
    )


def _of_phases(phases: tuple[Phase, ...], saved_by: Callable[[float], float]) -> tuple[Phase, ...]:
    return tuple(
        replace(
            each,
            balance=_split(each.balance, saved_by(each.end_s) - saved_by(each.start_s)),
            children=_of_phases(each.children, saved_by),
        )
        for each in phases
    )


def _split(balance: Balance | None, saved_s: float) -> Balance | None:
    if not balance or not balance.communication_efficiency:
        return balance
    transfer = min(max(1 - saved_s / balance.runtime_s, balance.communication_efficiency), 1.0)
    return replace(balance, transfer_efficiency=transfer)

"""What the penalties say in words."""

from collections.abc import Iterator

from cubetools import units
from cubetools.analysis.contention.penalties import Application, Pair, Penalty
from cubetools.analysis.contention.resources import (
    CACHE,
    NODE,
    SOCKET,
    SOCKET_AND_NODE,
    Architecture,
    hardware_name,
)
from cubetools.results.description import Finding
from cubetools.results.records import listed

_NEGLIGIBLE = 0.03
_BANDWIDTH = (
    "It is probably short of memory bandwidth. Move less data, or put fewer ranks on each socket."
)
_ACTIONS = {
    CACHE: "Its working set probably fits a cache alone, but not beside others. Block its loops, "
    "or spread the ranks over all caches.",
    SOCKET: _BANDWIDTH,
    SOCKET_AND_NODE: _BANDWIDTH,
    NODE: "Check that each rank's memory is on its own socket, and whether the ranks of a node "
    "queue for its network port.",
}


def findings_of(application: Application, architecture: Architecture | None) -> Iterator[Finding]:
    if measured := [(each, each.worst) for each in application.penalties if each.worst]:
        yield _verdict(application, measured, architecture)
    if application.missing:
        runs = [
            f"{placement}" + (f" for {listed(resources)}" if resources else "")
            for placement, resources in application.missing.items()
        ]
        unknown = [each.resource for each in application.penalties if not each.pairs]
        yield Finding(
            f"{application.name} still needs {units.counted(len(runs), 'run')}: "
            f"{'; '.join(runs[:8])}{'; ...' if len(runs) > 8 else ''}.",
            reason=f"Until then, the penalty for {listed(unknown)} is unknown."
            if unknown
            else "Until then, the ranges rest on fewer pairs, and may be too narrow.",
            action="Run these placements with the same ranks, where the node has room for them.",
            evidence="missing",
        )


def _verdict(
    application: Application,
    measured: list[tuple[Penalty, Pair]],
    architecture: Architecture | None,
) -> Finding:
    measured.sort(key=lambda each: -each[1].penalty)
    real = [each for each in measured if each[1].is_clear and each[1].penalty >= _NEGLIGIBLE]
    if not real:
        is_noisy = measured[0][1].penalty >= _NEGLIGIBLE
        return Finding(
            f"{application.name} shows no penalty beyond the noise of its repeats."
            if is_noisy
            else f"{application.name} loses under {units.percent(_NEGLIGIBLE)} to any sharing "
            "that was measured.",
            reason=f"Sharing {listed([_cost(each) for each, _ in measured])}.",
            action="Add repeats, on nodes of your own." if is_noisy else "",
            evidence="penalties",
            tone="note" if is_noisy else "fine",
        )
    penalty, pair = real[0]
    others = [_cost(each) for each, _ in measured if each is not penalty]
    reason = (
        f"That is the {hardware_name(penalty.resource, architecture)}. From {pair.base} to "
        f"{pair.shared}, the time goes from {units.seconds(pair.base_s)} to "
        f"{units.seconds(pair.shared_s)}.{_payers(penalty)}"
    )
    return Finding(
        f"{application.name} loses most by sharing a {_noun(penalty)}: {span(penalty)}.",
        reason=reason + (f" Sharing {listed(others)}." if others else ""),
        action=_ACTIONS[penalty.resource],
        stake_s=pair.shared_s - pair.base_s,
        evidence="penalties",
        tone="problem",
    )


def span(penalty: Penalty) -> str:
    low, high = (
        units.Unit.FRACTION.show(round(each or 0, 3)) for each in (penalty.min, penalty.max)
    )
    return high if low == high else f"{low.removesuffix(' %')} to {high}"


def _noun(penalty: Penalty) -> str:
    return penalty.resource.replace("_", " ")


def _cost(penalty: Penalty) -> str:
    is_noise = not any(pair.is_clear for pair in penalty.pairs)
    return f"a {_noun(penalty)} costs {span(penalty)}{' (within noise)' if is_noise else ''}"


def _payers(penalty: Penalty) -> str:
    extra_s = sum(region.extra_s for region in penalty.regions if region.extra_s > 0)
    payers = [
        f"{region.region} ({units.seconds(region.extra_s)})"
        for region in penalty.regions[:3]
        if region.extra_s > 0.1 * extra_s
    ]
    return f" The extra time is in {listed(payers)}." if payers else ""

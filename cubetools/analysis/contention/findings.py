"""What the penalties say in words."""

from collections.abc import Iterator

from cubetools.analysis.contention import resources
from cubetools.analysis.contention.penalties import Application, Penalty
from cubetools.analysis.contention.resources import Architecture, hardware_name, noun
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.units import counted, percent, seconds

_NOISY_REPEATS = 0.1
_NEGLIGIBLE = 0.03
_BANDWIDTH = (
    "It is probably short of memory bandwidth. Move less data, or put fewer ranks on each socket."
)
_ACTIONS = {
    resources.CACHE: "Its working set probably fits a cache alone, but not beside others. Block "
    "its loops, or spread the ranks over all caches.",
    resources.SOCKET: _BANDWIDTH,
    resources.SOCKET_AND_NODE: _BANDWIDTH,
    resources.NODE: "Check that each rank's memory is on its own socket, and whether the ranks of "
    "a node queue for its network port.",
}


def findings_of(application: Application, architecture: Architecture | None) -> Iterator[Finding]:
    if any(penalty.pairs for penalty in application.penalties):
        yield _verdict(application, architecture)
    if application.missing:
        runs = [
            f"{placement} for {listed(shared)}" if shared else str(placement)
            for placement, shared in application.missing.items()
        ]
        unknown = [each.resource for each in application.penalties if not each.pairs]
        yield Finding(
            f"{application.name} still needs {counted(len(runs), 'run')}: "
            f"{'; '.join(runs[:8])}{'; ...' if len(runs) > 8 else ''}.",
            reason=f"Until then, the penalty for {listed(unknown)} is unknown."
            if unknown
            else "Until then, the ranges rest on fewer pairs, and may be too narrow.",
            action="Run these placements with the same ranks, where the node has room for them.",
            evidence="missing",
        )


def _verdict(application: Application, architecture: Architecture | None) -> Finding:
    measured = [penalty for penalty in application.penalties if penalty.pairs]
    measured.sort(key=lambda penalty: -(penalty.max or 0))
    for penalty in measured:
        pair = max(penalty.pairs, key=lambda pair: pair.penalty)
        if pair.is_clear and pair.penalty >= _NEGLIGIBLE:
            others = [each for each in measured if each is not penalty]
            shared = noun(penalty.resource)
            return Finding(
                f"{application.name} loses most by sharing {shared}: {_span(penalty)}.",
                reason=f"That is the {hardware_name(penalty.resource, architecture)}. From "
                f"{pair.base} to {pair.shared}, the time goes from {seconds(pair.base_s)} to "
                f"{seconds(pair.shared_s)}.{_payers(penalty)} {_costs(others)}".strip(),
                action=_ACTIONS[penalty.resource],
                stake_s=pair.shared_s - pair.base_s,
                evidence="penalties",
                tone="problem",
            )
    if (measured[0].max or 0) >= _NEGLIGIBLE:
        headline = f"{application.name} shows no penalty beyond the noise of its repeats."
        action = "Add repeats, on nodes of your own."
        return Finding(headline, _costs(measured), action, evidence="penalties")
    little = percent(_NEGLIGIBLE)
    headline = f"{application.name} loses under {little} to any sharing that was measured."
    return Finding(headline, _costs(measured), evidence="penalties", tone="fine")


def _span(penalty: Penalty) -> str:
    low, high = (percent(round(each or 0, 3)) for each in (penalty.min, penalty.max))
    return high if low == high else f"{low.removesuffix(' %')} to {high}"


def _costs(penalties: list[Penalty]) -> str:
    costs = [
        f"{noun(each.resource)} costs {_span(each)}"
        + ("" if any(pair.is_clear for pair in each.pairs) else " (within noise)")
        for each in penalties
    ]
    return f"Sharing {listed(costs)}." if costs else ""


def _payers(penalty: Penalty) -> str:
    extra_s = sum(max(region["extra_s"], 0) for region in penalty.regions)
    largest = [region for region in penalty.regions[:3] if region["extra_s"] > 0.1 * extra_s]
    payers = [f"{region['region']} ({seconds(region['extra_s'])})" for region in largest]
    return f" The extra time is in {listed(payers)}." if payers else ""


def noise_warnings(application: Application) -> Iterator[str]:
    name, times = application.name, application.times
    if single := [str(placement) for placement in times if len(times[placement]) == 1]:
        where = "each placement" if len(single) == len(times) else listed(single)
        yield f"{name} ran {where} once, so its noise is unknown. Repeat each five times."
    if noisy := [str(each) for each in times if (times[each].spread or 0) > _NOISY_REPEATS]:
        yield (
            f"The repeats of {name} at {listed(noisy)} differ by more than "
            f"{percent(_NOISY_REPEATS)}. If they are different programs or inputs, "
            "tell them apart in the column 'application'."
        )

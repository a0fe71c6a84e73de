"""One finding for each cause at each place, from all that is known of one run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cubetools.analysis.diagnosis.growth import more_work
from cubetools.analysis.diagnosis.overhead import measurement_overhead
from cubetools.analysis.diagnosis.ranks import Ranks
from cubetools.analysis.diagnosis.threads import Threads
from cubetools.analysis.diff.times import Times
from cubetools.analysis.runs.account import Account
from cubetools.analysis.runs.cores import FALSIFYING, shared_cores
from cubetools.profile.profile import Profile
from cubetools.results.description import Cause, Finding

_NEED_A_TRACE: tuple[Cause, ...] = ("rank_imbalance", "serialisation", "transfer")


@dataclass(frozen=True, eq=False)
class Diagnosis:
    account: Account
    findings: Sequence[Finding]
    """The largest stake first."""


def diagnose(
    profile: Profile,
    of_tasks: Sequence[Finding] = (),
    of_waits: Sequence[Finding] | None = None,
    since: Times | None = None,
) -> Diagnosis:
    """The findings are those of `tasks` and `waits`. `since` compares the run with another."""
    account = Account(profile)
    distorting = [*measurement_overhead(account), *shared_cores(account)]
    if sum(each.stake_s or 0 for each in distorting) >= FALSIFYING * account.time_s:
        return Diagnosis(account, _notable(distorting, account))
    threads = Threads(account)
    ranks = Ranks(account, threads.stalled_s)
    found = [*distorting, *threads.findings(), *ranks.file_calls()]
    if of_waits is None:
        found += [*ranks.imbalance(), *ranks.communication()]
    else:
        found = [_with_replayed_stake(each, of_waits) for each in found]
        found += [each for each in of_waits if each.cause in _NEED_A_TRACE]
        found += _beyond_the_replay(list(ranks.imbalance()), of_waits)
    found += [each for each in of_tasks if each.tone == "problem"]
    found += more_work(since) if since else []
    return Diagnosis(account, _one_for_each_place(_notable(found, account)))


def _beyond_the_replay(uneven: list[Finding], told: Sequence[Finding]) -> list[Finding]:
    """It misses waiting without a partner, as in a fence, and that for many small functions."""
    told_s, uneven_s = (sum(each.stake_s or 0 for each in some) for some in (told, uneven))
    places = {each.places[:1] for each in told}
    return [each for each in uneven if 2 * told_s < uneven_s and each.places[:1] not in places]


def _notable(findings: list[Finding], account: Account) -> list[Finding]:
    notable = [each for each in findings if (each.stake_s or 0) >= account.notable_s]
    return sorted(notable, key=lambda each: -(each.stake_s or 0))


def _with_replayed_stake(finding: Finding, of_waits: Sequence[Finding]) -> Finding:
    """A replay also knows what would hold the run up next."""
    path = finding.places[0].path if finding.places else None
    same = [
        each.stake_s or 0
        for each in of_waits
        if each.cause == finding.cause
        and path
        and any(place.path[: len(path)] == path for place in each.places[:1])
    ]
    return replace(finding, stake_s=sum(same)) if same and finding.cause != "io" else finding


def _one_for_each_place(findings: list[Finding]) -> list[Finding]:
    """What one thread of one rank does alone is also that rank's imbalance."""
    kept: list[Finding] = []
    for finding in findings:
        place = finding.places[0] if finding.places else None
        is_twin = finding.cause == "serial" and any(
            place and each.cause in ("serial", "rank_imbalance") and place in each.places[:1]
            for each in kept
        )
        if not is_twin:
            kept.append(finding)
    return kept

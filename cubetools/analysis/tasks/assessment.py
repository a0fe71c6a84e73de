"""One verdict and one cause for each construct. `tasks` and `cutoff` both speak from it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from cubetools.analysis.tasks.cutoff.advise import Advice
from cubetools.analysis.tasks.cutoff.findings import advice_finding
from cubetools.analysis.tasks.cutoff.recommend import advise
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.granularity import Granularity
from cubetools.analysis.tasks.holdups import HeldUp, held_up
from cubetools.analysis.tasks.recursions import Recursion, find_recursions
from cubetools.analysis.tasks.statistics import Holdup, TaskStatistics, ThreadTimes

MOST_IN_DETAIL, _MOST_SHOWN = 4, 12
# The cut-off model knows neither, so its call for more tasks means nothing beside them.
_NOT_MODELLED = (Holdup.LOCK, Holdup.DEPENDENCES)
# Too few tasks look the same, where a profile does not show when threads were idle.
_LIKE_TOO_FEW = (Holdup.LONG_TASKS, Holdup.UNKNOWN)
_NOT_THE_TASKS = (Holdup.SERIAL, Holdup.PREEMPTION, Holdup.ABSENCE)


class Assessment:
    """`advice` is by a recursion's place. Without it, each recursion gets its own."""

    def __init__(
        self, stats: TaskStatistics, goal: Goal, advice: Mapping[str, Advice] | None = None
    ) -> None:
        self.stats, self.goal = stats, goal
        # Nothing is too few for one thread, yet nobody writes tasks for one.
        self.threads = max(goal.threads or stats.threads, 2)
        self.recursions = find_recursions(stats)
        self.granularity = Granularity(stats, goal, self.threads, self.recursions)
        self.judgements = [self.granularity.judge(at) for at in range(len(stats.constructs))]
        self.advice: dict[Recursion, Advice] = {}
        """Of the recursions for which no other cause overrules it."""
        for recursion in (each for each in self.recursions if not each.flaw):
            if advice is None:
                self._follow(
                    recursion, advise(stats, recursion, replace(goal, threads=self.threads))
                )
            elif given := advice.get(stats.places(recursion.constructs)):
                self._follow(recursion, given)
        self.held_up = [found for times in stats.thread_times for found in self._hold_up(times)]

    def recursion_of(self, construct: int) -> Recursion | None:
        return next((each for each in self.recursions if construct in each.constructs), None)

    @cached_property
    def notable(self) -> list[int]:
        """All of a few constructs. Of many, those with the most at stake or the most time."""
        constructs = self.stats.constructs
        if len(constructs) <= MOST_IN_DETAIL:
            return list(range(len(constructs)))
        weights = [
            (judged.stake_s or 0, each.time_s if each.time_s > 0 else 0)
            for judged, each in zip(self.judgements, constructs, strict=True)
        ]
        return sorted(range(len(weights)), key=weights.__getitem__, reverse=True)[:_MOST_SHOWN]

    def _follow(self, recursion: Recursion, advice: Advice) -> None:
        members = [self.judgements[at] for at in recursion.constructs]
        if not all(each.verdict for each in members):
            return
        finding = advice_finding(advice)
        if members[0].cause == "clause_cutoff":
            better = f" {finding.headline}" * (advice.verdict == "too small")
            for at, judged in zip(recursion.constructs, members, strict=True):
                self.judgements[at] = replace(judged, action=judged.action + better)
            return
        self.advice[recursion] = advice
        for at, judged in zip(recursion.constructs, members, strict=True):
            self.judgements[at] = replace(
                judged,
                verdict=advice.verdict,
                reason=judged.reason if judged.verdict == advice.verdict else finding.reason,
                cause=finding.cause,
                action=finding.action,
                stake_s=finding.stake_s,
            )

    def _hold_up(self, times: ThreadTimes) -> list[HeldUp]:
        """Withdraws the verdicts that another cause makes wrong."""
        judgements, constructs = self.judgements, times.constructs
        found = held_up(self.stats, times, self.threads, judgements)
        self._add_dispatching(times)
        if any(judgements[at].cause == "clause_cutoff" for at in constructs):
            # Measuring the undeferred calls takes most of the time, and distorts all waiting.
            return [each for each in found if each.loss.holdup == Holdup.LOCK]
        is_seen = self.stats.traced and self.threads == self.stats.threads
        has_enough = is_seen and all(each.loss.holdup != Holdup.LONG_TASKS for each in found)
        if any(judgements[at].verdict == "too few" for at in constructs):
            alike = _LIKE_TOO_FEW if self.stats.traced else (*_LIKE_TOO_FEW, Holdup.TASKWAIT)
            found = [each for each in found if each.loss.holdup not in alike]
        for each in found:
            if each.loss.holdup == Holdup.LONG_TASKS:
                self._blame_longest(each)
            elif each.loss.holdup not in _NOT_THE_TASKS:
                wrong = ["ok"] + ["too few"] * bool(has_enough or each.loss.holdup in _NOT_MODELLED)
                for at in (at for at in constructs if judgements[at].verdict in wrong):
                    judgements[at] = replace(
                        judgements[at],
                        verdict=None,
                        reason=each.finding.headline,
                        cause=each.finding.cause,
                        action="",
                        stake_s=None,
                        split=None,
                    )
                    self._overrule(at)
        return [each for each in found if each.loss.holdup != Holdup.LONG_TASKS]

    def _add_dispatching(self, times: ThreadTimes) -> None:
        """Tiny tasks cost their creation, and the waiting that has no other cause."""
        stats, judgements = self.stats, self.judgements
        tiny = [
            at
            for at in times.constructs
            if judgements[at].cause == "tasks_too_small"
            and self.recursion_of(at) not in self.advice
        ]
        unnamed = () if stats.traced else (Holdup.UNKNOWN, Holdup.ABSENCE, Holdup.DEPENDENCES)
        named_s = sum(e.idle_s for e in times.losses if e.holdup not in (*unnamed, Holdup.LOCK))
        dispatching_s = max(float(times.waiting_s.sum()) / stats.ranks - named_s, 0) / stats.threads
        for at in tiny:
            share = stats.constructs[at].tasks / max(float(times.tasks.sum()), 1)
            stake_s = (judgements[at].stake_s or 0) + share * dispatching_s
            judgements[at] = replace(judgements[at], stake_s=stake_s)

    def _blame_longest(self, held: HeldUp) -> None:
        fine = [at for at in held.constructs if self.judgements[at].verdict == "ok"]
        working = [at for at in fine if self.stats.constructs[at] in self.granularity.pools[at]]
        if working:
            longest = max(working, key=lambda at: self.stats.constructs[at].max_s)
            recursion = self.recursion_of(longest)
            for at in recursion.constructs if recursion else [longest]:
                self.judgements[at] = self.granularity.too_few(at, self.judgements[at], held.share)
            self._overrule(longest)

    def _overrule(self, construct: int) -> None:
        if recursion := self.recursion_of(construct):
            self.advice.pop(recursion, None)

"""One verdict and one cause for each construct. `tasks` and `cutoff` both speak from it."""

from collections.abc import Mapping

from cubetools.analysis.tasks.advice.choice import Advice
from cubetools.analysis.tasks.advice.findings import advice_finding
from cubetools.analysis.tasks.advice.recommend import advise
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.granularity import Judgement, judge_constructs
from cubetools.analysis.tasks.holdups import HeldUp, held_up
from cubetools.analysis.tasks.recursions import Recursion, find_recursions
from cubetools.analysis.tasks.statistics import Holdup, TaskStatistics, ThreadTimes

# The cut-off model knows none of these, so its call for more tasks means nothing beside them.
_NOT_MODELLED = (Holdup.LOCK, Holdup.DEPENDENCES, Holdup.NO_TEAM)
# Too few tasks look the same, where a profile does not show when threads were idle.
_LIKE_TOO_FEW = (Holdup.LONG_TASKS, Holdup.UNKNOWN)
_NOT_THE_TASKS = (Holdup.SERIAL, Holdup.PREEMPTION, Holdup.ABSENCE)


class Assessment:
    """`given` is advice by a recursion's place. Without it, each recursion gets its own."""

    def __init__(
        self, stats: TaskStatistics, goal: Goal, given: Mapping[str, Advice] | None = None
    ) -> None:
        self.stats, self.goal = stats, goal
        # Nothing is too few for one thread, yet nobody writes tasks for one.
        self.threads = max(goal.threads or stats.threads, 2)
        self.recursions = find_recursions(stats)
        self.judgements = judge_constructs(stats, goal, self.threads, self.recursions)
        self.advice: dict[Recursion | None, Advice] = {}
        """Of the recursions for which no other cause overrules it."""
        for each in (each for each in self.recursions if not each.flaw):
            if given is None:
                self._follow(each, advise(each, each, self.threads, goal))
            elif each.place in given:
                self._follow(each, given[each.place])
        self.held_up = [found for times in stats.thread_times for found in self._hold_up(times)]

    def _follow(self, recursion: Recursion, advice: Advice) -> None:
        members = [self.judgements[each] for each in recursion.constructs]
        if not all(each.verdict for each in members):
            return
        finding = advice_finding(advice)
        if members[0].cause != "clause_cutoff":
            self.advice[recursion] = advice
            for each in members:
                if each.verdict != advice.verdict:
                    each.verdict, each.reason = advice.verdict, finding.reason
                each.cause, each.action, each.stake_s = (
                    finding.cause,
                    finding.action,
                    finding.stake_s,
                )
        elif advice.verdict == "too small":
            for each in members:
                each.action += f" {finding.headline}"

    def _hold_up(self, times: ThreadTimes) -> list[HeldUp]:
        """Withdraws the verdicts that another cause makes wrong."""
        members = [self.judgements[each] for each in times.constructs]
        found = held_up(self.stats, times, self.threads, members)
        self._add_dispatching(times, members)
        if any(each.cause == "clause_cutoff" for each in members):
            # Measuring the undeferred calls takes most of the time, and distorts all waiting.
            return [each for each in found if each.holdup == Holdup.LOCK]
        is_seen = self.stats.graph and self.threads == self.stats.threads
        has_enough = is_seen and all(each.holdup != Holdup.LONG_TASKS for each in found)
        if any(each.verdict == "too few" for each in members):
            alike = _LIKE_TOO_FEW if self.stats.graph else (*_LIKE_TOO_FEW, Holdup.TASKWAIT)
            found = [each for each in found if each.holdup not in alike]
        for held in found:
            if held.holdup == Holdup.LONG_TASKS:
                self._blame_longest(members, held.share)
            elif held.holdup not in _NOT_THE_TASKS:
                wrong = ("ok", "too few") if has_enough or held.holdup in _NOT_MODELLED else ("ok",)
                for each in (each for each in members if each.verdict in wrong):
                    each.reason, each.cause = held.finding.headline, held.finding.cause
                    each.verdict, each.action, each.stake_s, each.split = None, "", None, None
                    self.advice.pop(each.recursion, None)
        return [each for each in found if each.holdup != Holdup.LONG_TASKS]

    def _add_dispatching(self, times: ThreadTimes, members: list[Judgement]) -> None:
        """Tiny tasks cost their creation, and the waiting that has no other cause."""
        stats = self.stats
        unnamed = () if stats.graph else (Holdup.UNKNOWN, Holdup.ABSENCE, Holdup.DEPENDENCES)
        named_s = sum(e.idle_s for e in times.losses if e.holdup not in (*unnamed, Holdup.LOCK))
        dispatching_s = max(float(times.waiting_s.sum()) / stats.ranks - named_s, 0) / stats.threads
        for each in members:
            if each.cause == "tasks_too_small" and each.recursion not in self.advice:
                share = each.construct.tasks / max(float(times.tasks.sum()), 1)
                each.stake_s = (each.stake_s or 0) + share * dispatching_s

    def _blame_longest(self, members: list[Judgement], idling: float) -> None:
        if working := [e for e in members if e.verdict == "ok" and e.construct in e.pool]:
            longest = max(working, key=lambda each: each.construct.max_s)
            for each in longest.recursion.constructs if longest.recursion else [longest.construct]:
                self.judgements[each].too_few(idling)
            self.advice.pop(longest.recursion, None)

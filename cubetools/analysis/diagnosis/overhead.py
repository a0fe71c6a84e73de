"""What measuring added to a run."""

from collections.abc import Iterator

import numpy as np

from cubetools import units
from cubetools.analysis.filter.choice import Budget, choose
from cubetools.analysis.runs.account import Account
from cubetools.analysis.runs.places import place_of
from cubetools.profile.region import Category
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.signatures import function_name

_MOST_PLACES = 3


def measurement_overhead(account: Account) -> Iterator[Finding]:
    """What a filter would save, and the flushes of a trace. The rest cannot be helped."""
    profile, tree = account.profile, account.profile.tree
    flushed_s = account.of(Category.MEASUREMENT).sum()
    if flushed_s >= account.notable_s:
        yield Finding(
            f"Score-P took {units.seconds(flushed_s)} to write its trace buffer out.",
            "Threads and ranks that wait for that look like the program's fault.",
            "Raise SCOREP_TOTAL_MEMORY to what `cubetools filter` advises, and measure again.",
            stake_s=float(flushed_s),
            tone="problem",
            cause="measurement_overhead",
        )
    # A filter is Score-P's, and Paraver traces are Extrae's.
    if not profile.has("visits") or ".prv" in profile.path.suffixes:
        return
    choice = choose(profile, None, Budget())
    share = choice.before.time_share - choice.after.time_share
    share *= _share_outside_polling(account)
    if share * account.time_s < account.notable_s:
        return
    functions = [each for each in choice.functions if not each.kept_because][:_MOST_PLACES]
    nodes = [int((account.visits * tree.where(each.region.__eq__)).argmax()) for each in functions]
    _, *others = dict.fromkeys(function_name(each.region.name) for each in functions)
    names = [account.name(nodes[0]), *others]
    yield Finding(
        f"Measuring takes about {units.percent(share)} of this run, most of it in {listed(names)}.",
        f"Score-P records {units.counted(np.sum(account.visits), 'call')}, at about "
        f"{units.seconds(choice.visit_cost_s)} each. That distorts all other times.",
        "Leave those functions out, and measure again:",
        "cubetools filter RUN -o filter.txt\nSCOREP_FILTERING_FILE=filter.txt ./program",
        stake_s=share * account.time_s,
        tone="problem",
        cause="measurement_overhead",
        places=tuple(place_of(tree, each) for each in nodes),
    )


def _share_outside_polling(account: Account) -> float:
    """Of the calls of functions. Measuring a polling loop does not make the wait longer."""
    calls = account.visits * account.profile.tree.where(lambda each: each.category == Category.WORK)
    polling = calls[account.profile.category == Category.MPI].sum()
    return float(1 - polling / max(calls.sum(), 1))

"""Finds the nodes of task trees that carry a tag such as `depth=3`."""

import re

import numpy as np

from cubetools.analysis.tasks.statistics import DEPTH
from cubetools.profile.calltree import CallTree, Parameter

_NAMED_VALUE = re.compile(r"(\w[\w ]*?)\s*=\s*(.+)")
_DEPTH_KEY = r"(?:(?:task|recursion|rec)[ _]?)?(?:depth|level)"
_NAMED_DEPTH = re.compile(rf"({_DEPTH_KEY})[ _:]*(\d+)", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}")


def task_tags(tree: CallTree) -> dict[str, dict[int, Parameter]]:
    """By key in lower case, the tagged nodes and their values.

    A tag is a Score-P parameter, or a user region that is named after its value.
    """
    tags: dict[str, dict[int, Parameter]] = {}
    for node in np.flatnonzero(tree.in_task).tolist():
        found = dict(tree.parameters.get(node, {}))
        region = tree.region_of(node)
        if region.paradigm in ("user", "unknown"):
            name = region.name.strip()
            if match := _NAMED_VALUE.fullmatch(name) or _NAMED_DEPTH.fullmatch(name):
                found[match[1]] = match[2]
        for key, value in found.items():
            is_whole = isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value.strip())
            tags.setdefault(key.strip().casefold(), {})[node] = int(value) if is_whole else value
    return tags


def depth_tags(tags: dict[str, dict[int, Parameter]]) -> dict[int, Parameter]:
    """The tags that say `depth` or, failing those, one of its usual other names."""
    keys = [DEPTH] if DEPTH in tags else [key for key in tags if re.fullmatch(_DEPTH_KEY, key)]
    return {
        node: value for key in keys for node, value in tags[key].items() if isinstance(value, int)
    }

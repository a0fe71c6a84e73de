"""Tells which regions belong to one task construct."""

import re
from collections.abc import Iterable

from cubetools.profile.region import Region

_DIRECTIVE = re.compile(r"^!\$omp (?:create )?(?:untied )?task(?: untied)?\s*")


def construct_key(region: Region) -> tuple[str, str]:
    """The same for a construct's task region and its `create task` region."""
    return _DIRECTIVE.sub("", region.name), region.file


def in_source_order(regions: Iterable[Region]) -> list[Region]:
    """One task region for each construct."""
    by_key = {construct_key(region): region for region in regions}
    return sorted(by_key.values(), key=lambda region: (region.file, region.line or 0, region.name))

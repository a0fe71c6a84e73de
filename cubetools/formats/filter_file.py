"""Score-P's filter files."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from cubetools.profile.region import Region

# What `fnmatch` or Score-P's tokenizer gives a meaning, and a name that is a keyword.
_SPECIAL = re.compile(
    r"[ #*?\[\]!]|^(?=(?:EXCLUDE|INCLUDE|MANGLED|DEMANGLED|SCOREP_\w+_NAMES_(?:BEGIN|END))$)"
)
_WIDTH = 78


def filter_text(notes: Iterable[str], excluded: Iterable[tuple[Region, str]], earlier: str) -> str:
    """Each region comes with a note. `earlier` is a filter that stays in force."""
    lines = [line for note in notes for line in _comment(note)]
    if earlier:
        lines += ["", *_comment("The filter that the run was measured with:"), earlier]
    lines += ["", "SCOREP_REGION_NAMES_BEGIN", "  EXCLUDE"]
    for region, note in excluded:
        form = "MANGLED" if region.mangled_name else "DEMANGLED"
        pattern = _SPECIAL.sub(r"\\\g<0>", region.mangled_name or region.name)
        lines += [*_comment(f"{region.name}: {note}", "    "), f"    {form} {pattern}"]
    return "\n".join([*lines, "SCOREP_REGION_NAMES_END", ""])


def can_spell(name: str) -> bool:
    # A backslash stands for a byte that was not UTF-8.
    return bool(name) and name.isprintable() and "\\" not in name


def _comment(text: str, indent: str = "") -> Iterator[str]:
    visible = "".join(letter if letter.isprintable() else " " for letter in text)
    for line in textwrap.wrap(visible, _WIDTH - len(indent), break_on_hyphens=False):
        yield f"{indent}# {line}"

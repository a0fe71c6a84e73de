"""The exceptions that users see. Each message names the file, the cause and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import PurePath


class CubetoolsError(Exception):
    """The request cannot be carried out. The command line prints it and exits with 2."""


class InputError(CubetoolsError):
    """An input file or an argument cannot be used."""


class OutputError(CubetoolsError):
    """An output file cannot be written."""


def cannot_read(path: PurePath | str, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}.")


def suggest(wrong: str, known: Iterable[str], most: int = 8) -> str:
    """A sentence that offers the known names nearest to a mistyped one."""
    by_folded = {name.casefold(): name for name in known}
    typed = wrong.casefold()
    near = get_close_matches(typed, by_folded, n=most) + [key for key in by_folded if typed in key]
    if near:
        return (
            f"Did you mean {', '.join(by_folded[key] for key in list(dict.fromkeys(near))[:most])}?"
        )
    names = list(by_folded.values())
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return f"There are: {', '.join(names[:most])}{rest}." if names else "There are none."

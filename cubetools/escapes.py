"""Keeps users' text from steering a terminal or a spreadsheet, or breaking a file's format."""

import re

# Controls, marks that reorder a line, undecodable bytes, and the two that XML forbids besides.
_BEYOND_ASCII = r"\x80-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_CONTROL = re.compile(rf"[\x00-\x1f\x7f{_BEYOND_ASCII}]")
_CONTROL_BUT_LAYOUT = re.compile(rf"[\x00-\x08\x0b-\x1f\x7f{_BEYOND_ASCII}]")
_LEFT_RAW_BY_JSON = re.compile(rf"[{_BEYOND_ASCII}]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t")


def printable(text: str) -> str:
    """Spells out control characters, which would steer a terminal, and undecodable bytes."""
    return _CONTROL.sub(_spelled, text)


def printable_lines(text: str) -> str:
    """Likewise, but tabs and line feeds stay."""
    return text if text.isprintable() else _CONTROL_BUT_LAYOUT.sub(_spelled, text)


def printable_json(text: str) -> str:
    """The same document, with JSON's own escapes for the control characters that it allows."""
    if text.isascii():
        return text
    return _LEFT_RAW_BY_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def csv_cell(text: str) -> str:
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    text = printable_lines(f"'{text}" if text.startswith(_FORMULA_STARTS) else text)
    needs_quotes = "," in text or '"' in text or "\n" in text
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _spelled(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()

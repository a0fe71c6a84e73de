"""Sentences as HTML. Everything in them is text, but for the commands in backticks."""

import re

from markupsafe import Markup, escape

from cubetools.escapes import printable

_CODE = re.compile(r"`([^`]+)`")
_UNIT = re.compile(r"(?<=\d) (?=%|[nµm]?s\b)")


def prose(text: str) -> Markup:
    return Markup(_CODE.sub(r"<code>\1</code>", _UNIT.sub("\xa0", escape(printable(text)))))


def lines(text: str) -> Markup:
    return escape("\n".join(map(printable, text.split("\n"))))


def as_text(value: object) -> object:
    """Whatever a template prints passes through here."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

"""Sentences as HTML. Everything in them is text, but for the commands in backticks."""

import re

from markupsafe import Markup, escape

from cubetools.reporters.cells import printable

_CODE = re.compile(r"`([^`]+)`")
_UNIT = re.compile(r"(?<=\d) (?=%|[nµm]?s\b)")


def prose(text: str) -> Markup:
    return Markup(_CODE.sub(r"<code>\1</code>", _UNIT.sub("\xa0", escape(printable(text)))))

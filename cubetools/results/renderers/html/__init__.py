"""One page that needs no network, and the same content as a notebook's output."""

import re
from functools import cache

import jinja2
from markupsafe import Markup, escape

from cubetools import __version__
from cubetools.escapes import printable
from cubetools.results.description import Description
from cubetools.results.renderers.html.sections import sections_of
from cubetools.results.result import Result
from cubetools.units import seconds

_PAGE_ROWS = 4_000
_NOTEBOOK_ROWS = 600
_CODE = re.compile(r"`([^`]+)`")
_UNIT = re.compile(r"(?<=\d) (?=%|[nµm]?s\b)")


def render(result: Result, table: str | None = None) -> str:
    return _fill("page.html", result, table, _PAGE_ROWS)


def fragment(result: Result) -> str:
    return _fill("content.html", result, None, _NOTEBOOK_ROWS)


def _fill(template: str, result: Result, table: str | None, most_rows: int) -> str:
    page = result.description
    if table:
        page = Description(page.title, page.subject, tables=[result.table(table)])
    sections = sections_of(page, result.warnings, most_rows)
    filled = _templates().get_template(template)
    return filled.render(page=page, sections=sections, version=__version__)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"lines": _lines, "prose": _prose, "seconds": seconds}
    return environment


def _prose(text: str) -> Markup:
    """Everything in a sentence is text, but for the commands in backticks."""
    return Markup(_CODE.sub(r"<code>\1</code>", _UNIT.sub("\xa0", escape(printable(text)))))


def _lines(text: str) -> Markup:
    return escape("\n".join(map(printable, text.split("\n"))))


def _as_text(value: object) -> object:
    """Whatever a template prints passes through here."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

"""One page that needs no network, and the same content as a notebook's output."""

from functools import cache

import jinja2

from cubetools import __version__
from cubetools.results.renderers.html.markup import as_text, lines, prose
from cubetools.results.renderers.html.sections import page_view
from cubetools.results.result import Result
from cubetools.units import seconds

_PAGE_ROWS = 4_000
_NOTEBOOK_ROWS = 600


def render(result: Result, table: str | None = None) -> str:
    return _fill("page.html", result, table, _PAGE_ROWS)


def fragment(result: Result) -> str:
    return _fill("content.html", result, None, _NOTEBOOK_ROWS)


def _fill(template: str, result: Result, table: str | None, most_rows: int) -> str:
    page = page_view(result, table, most_rows)
    return _templates().get_template(template).render(page=page, version=__version__)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        finalize=as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"lines": lines, "prose": prose, "seconds": seconds}
    return environment

"""One page that needs no network, and the same content as a notebook's output."""

import re
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from cubetools import __version__
from cubetools.escapes import printable
from cubetools.results.renderers.html.packing import packed
from cubetools.results.renderers.html.sections import sections_of
from cubetools.results.result import Part, Result
from cubetools.units import count, seconds

_PAGE_BYTES = 4_400_000
_NOTEBOOK_BYTES = 400_000
_CODE = re.compile(r"`([^`]+)`")
_UNIT = re.compile(r"(?<=\d) (?=%|[nµm]?s\b)")
_CODE_OR_OPTION = re.compile(
    r"`[^`]+`|(?<=\s)(--(?:table|metric|figure) [a-z_]*[a-z]|--[a-z][a-z-]+(?: [A-Z]+\b| \d+\b)?)"
)
_IMPORT = re.compile(r'^import [^;]* from "\./([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def render(result: Result, table: str | None = None) -> str:
    return _fill("page.html", result, table, _PAGE_BYTES)


def fragment(result: Result) -> str:
    return _fill("content.html", result, None, _NOTEBOOK_BYTES)


def _fill(template: str, result: Result, table: str | None, room: int) -> str:
    sections, script = sections_of(result, table, room), Markup(_module("start.js", set()))
    filled = _TEMPLATES.get_template(template)
    return filled.render(
        page=result.description, sections=sections, script=script, version=__version__
    )


def _module(name: str, done: set[str]) -> str:
    """Its text after that of the modules which it imports. A page cannot load them."""
    done.add(name)
    text = (files(__name__) / "script" / name).read_text(encoding="utf-8")
    imported = "".join(_module(each, done) for each in _IMPORT.findall(text) if each not in done)
    return imported + _EXPORT.sub("", _IMPORT.sub("", text))


def _prose(text: str, part: Part | None = None) -> Markup:
    """A sentence is text, but for commands in backticks. A part's options get its command."""

    def completed(match: re.Match[str]) -> str:
        words = match[0].strip("`")
        return f"`{part.command} {words}`" if part and words.startswith("--") else match[0]

    pieces = _CODE.split(_CODE_OR_OPTION.sub(completed, text))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if at % 2 else _UNIT.sub("\xa0", piece)
        for at, piece in enumerate(map(printable, pieces))
    )


def _lines(text: str) -> Markup:
    return escape("\n".join(map(printable, text.split("\n"))))


def _as_text(value: object) -> object:
    """Whatever a template prints passes through here."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(lines=_lines, prose=_prose, packed=packed, seconds=seconds, whole=count)

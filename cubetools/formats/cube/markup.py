"""Takes `anchor.xml` apart. What does not fit raises ValueError.

An XML parser will not do. CubeW copies names byte for byte, control characters and all, and writes
some attributes without quotes. And a tree of elements takes twenty times the memory of its text.
"""

import html
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.cube import limits

Parsed = TypeVar("Parsed")

ATTRIBUTE = rb"""\w+\s*=\s*(?:"[^"]*"|'[^']*')"""
NUMBER = rb"""\s*=\s*["'](\d{1,18})["']"""

_ATTRIBUTES = re.compile(rb"(?:\s+%b){0,32}(?=\s*/?>)" % ATTRIBUTE)
_KEY_AND_VALUE = re.compile(rb"""\s(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ENTITY = re.compile(r"&(?:lt|gt|amp|apos|quot|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_COMMENT_OR_LITERAL = re.compile(rb"<!(?:--.*?(?:-->|\Z)|\[CDATA\[(.*?)(?:\]\]>|\Z))", re.DOTALL)
_CHUNK_BYTES = 1 << 20
_REMEMBERED_BYTES = 1 << 20


class Fragment(NamedTuple):
    """A part of the text, which is not copied until it is needed."""

    text: bytes
    start: int
    stop: int

    def copy(self) -> bytes:
        return self.text[self.start : self.stop]

    def cut_at(self, mark: bytes) -> tuple["Fragment", "Fragment"]:
        """What comes before the mark, and the rest."""
        at = self.text.find(mark, self.start, self.stop)
        at = self.stop if at < 0 else at
        return Fragment(self.text, self.start, at), Fragment(self.text, at, self.stop)

    def chunks(self, mark: bytes) -> Iterator[bytes]:
        """Bounded pieces, all but the first of which begin with the mark."""
        start = self.start
        while start < self.stop:
            stop = Fragment(self.text, start + _CHUNK_BYTES, self.stop).cut_at(mark)[0].stop
            limits.check(stop - start, limits.DEFINITION_BYTES, "bytes in one definition")
            yield self.text[start:stop]
            start = stop

    def limit(self, mark: bytes, most: int, what: str, advice: str = "") -> None:
        # No whole element is shorter than twice its mark.
        if self.stop - self.start > most * 2 * len(mark):
            limits.check(self.text.count(mark, self.start, self.stop), most, what, advice)


def remembering(parse: Callable[[Fragment], Parsed]) -> Callable[[Fragment], Parsed]:
    """The runs of a study repeat their definitions, so the last few small ones are kept."""

    @lru_cache(maxsize=8)
    def parse_small(text: bytes) -> Parsed:
        return parse(Fragment(text, 0, len(text)))

    def parse_any(fragment: Fragment) -> Parsed:
        is_small = fragment.stop - fragment.start <= _REMEMBERED_BYTES
        return parse_small(fragment.copy()) if is_small else parse(fragment)

    return parse_any


def sections(text: bytes) -> tuple[Fragment, Fragment, Fragment, Fragment]:
    """The head, and what `<metrics>`, `<program>` and `<system>` hold."""
    Fragment(text, 0, len(text)).limit(b"<!", limits.COMMENTS, "comments")
    # Comments go, and CDATA sections become ordinary text.
    text = _COMMENT_OR_LITERAL.sub(
        lambda found: (found[1] or b"").replace(b"&", b"&amp;").replace(b"<", b"&lt;"), text
    )
    if b"</cube>" not in text[-1024:]:
        raise ValueError("it is cut short")
    system = _section(text, b"system", len(text))
    program = _section(text, b"program", system.start)
    metrics = _section(text, b"metrics", program.start)
    head = Fragment(text, 0, metrics.start)
    # The counts come first, so that a refusal is quick.
    head.limit(b"<attr", limits.ATTRIBUTES, "attributes")
    metrics.limit(b"<metric", limits.METRICS, "metrics")
    program.limit(b"<region", limits.REGIONS, "regions", limits.SMALLER_TREE)
    program.limit(b"<cnode", limits.CALL_PATHS, "call paths", limits.SMALLER_TREE)
    program.limit(b"<parameter", limits.PARAMETERS, "parameters", limits.SMALLER_TREE)
    for tag in (b"<location ", b"<locationgroup", b"<thread", b"<process"):
        system.limit(tag, limits.LOCATIONS, "locations", limits.FEWER_LOCATIONS)
    return head, metrics, program, system


def _section(text: bytes, tag: bytes, before: int) -> Fragment:
    stop = text.rfind(b"</%b>" % tag, 0, before)
    opening = text.find(b"<" + tag, 0, max(stop, 0))
    if opening < 0:
        raise ValueError(f"there is no <{tag.decode()}>")
    return Fragment(text, text.find(b">", opening) + 1, stop)


def levels(closed: Ints, what: str) -> Ints:
    """Of nested elements, from how many are closed between each one's tag and the next one's."""
    still_open = (1 - closed).cumsum()
    if still_open[-1] or still_open.min() < 0:
        raise ValueError(f"the {what} are not each opened and closed once")
    return np.asarray(still_open - 1 + closed)


def nothing_recorded(missing: str) -> limits.Refusal:
    return limits.Refusal(
        f"has no {missing}, so nothing was recorded. Check the instrumentation and the filter."
    )


def plain(raw: bytes) -> str:
    limits.check(len(raw), limits.NAME_BYTES, "bytes in one name or value")
    text = raw.decode(errors="backslashreplace")
    return _ENTITY.sub(lambda found: html.unescape(found[0]), text) if "&" in text else text


def attributes(element: bytes) -> dict[bytes, str]:
    """Of an element whose name has been cut off."""
    if not (found := _ATTRIBUTES.match(element)):
        raise ValueError(f"a tag is broken at {excerpt(element)}")
    return {key: plain(one or other) for key, one, other in _KEY_AND_VALUE.findall(found[0])}


def key_values(text: bytes) -> dict[str, str]:
    """Those of its `attr` elements."""
    return {each[b"key"]: each[b"value"] for each in map(attributes, text.split(b"<attr")[1:])}


def field(element: bytes, tag: bytes) -> str:
    """The text of the first child of that name, or nothing."""
    before, closing, _ = element.partition(b"</%b>" % tag)
    _, opening, content = before.partition(b"<%b>" % tag)
    if bool(opening) != bool(closing):
        raise ValueError(f"a <{tag.decode()}> is not whole in {excerpt(element)}")
    return plain(content)


def numbers(digits: list[bytes]) -> Ints:
    return np.fromstring(b" ".join(digits), np.int64, sep=" ")


def are_distinct(values: Ints) -> bool:
    ordered = np.sort(values)
    return not (ordered[1:] == ordered[:-1]).any()


def excerpt(text: bytes) -> str:
    return repr(" ".join(text[:200].decode(errors="replace").split())[:50])

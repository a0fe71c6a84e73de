"""Shortens names to the room that they have, and keeps what tells them apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cubetools.signatures import function_name

CUT = "…"
CALLS = " > "
_LONGEST_TEXT = 400
_LONG_SIGNATURE = 80

_SITE = re.compile(r"(!\$omp )?(?:([^@]+) @)?([^@ ]+)(:[\d|-]+(?: [^@]*)?)")
# C++'s and Score-P's `::`, Intel Fortran's `_mp_`, and Python's and Fortran's `.` and `:`.
_SCOPE = re.compile(r"(?:::|_mp_|(?<!\d)\.(?!\w{1,3}$)|:)(?=[^\W\d]|[~<{])")
_ANONYMOUS = re.compile(r"[<{]|operator\b")
_ANGLE_OPERATOR = re.compile(r"operator[<=>-]+|->")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+|[*&]")
_SHORTEST_FILE = 4
_SHORTEST_STEM = 6


def short_names(rooms: Mapping[str, int], whole_up_to: int = 0) -> dict[str, str]:
    """A text for each name that fits the name's room and is no other name's text.

    A signature that is longer than `whole_up_to` is reduced to the function's name. Where that
    loses what tells names apart, the words that do follow: `max [double]`.
    """

    def is_whole(name: str) -> bool:
        return len(name) <= min(rooms[name], whole_up_to)

    texts = {name: name for name in rooms}
    if all(map(is_whole, rooms)):
        return texts
    least = min(room for name, room in rooms.items() if not is_whole(name))
    alike = defaultdict(list)
    for name in rooms:
        alike[_fitted(name, least)].append(name)
    for names in alike.values():
        words = [_words(name) if len(names) > 1 else [] for name in names]
        for name, own, places in zip(names, words, telling_places(words), strict=True):
            if not is_whole(name):
                texts[name] = _with_hint(name, rooms[name], own, places)
    return _numbered(texts, rooms)


def fitting_names(rooms: Mapping[str, int]) -> dict[str, str]:
    """For names that are seen together: all keep their signatures, or none."""
    is_roomy = all(len(name) <= room for name, room in rooms.items())
    return {name: name for name in rooms} if is_roomy else short_names(rooms)


def roomy_names(names: Sequence[str], whole_up_to: int = _LONG_SIGNATURE) -> list[str]:
    """For a page. Even where there is room, a long signature hides its function's name."""
    short = short_names(dict.fromkeys(names, _LONGEST_TEXT), whole_up_to)
    return [short[name] for name in names]


def telling_places(sequences: Sequence[Sequence[str]]) -> list[list[int]]:
    """For each sequence, the places at which it parts from others that were equal so far."""
    places: list[list[int]] = [[] for _ in sequences]
    pending = [(0, list(range(len(sequences))))]
    while pending:
        place, members = pending.pop()
        branches = defaultdict(list)
        for at in members:
            branches[sequences[at][place] if place < len(sequences[at]) else None].append(at)
        for item, branch in branches.items():
            if item is not None and len(branches) > 1:
                for at in branch:
                    places[at].append(place)
            if item is not None and len(branch) > 1:
                pending.append((place + 1, branch))
    return places


def without_middle(text: str, room: int = _LONGEST_TEXT) -> str:
    tail = (room - 1) // 2
    return text if len(text) <= room else text[: room - tail - 1] + CUT + text[len(text) - tail :]


def _bare(name: str) -> str:
    return CALLS.join(map(function_name, _calls(name))) if CALLS in name else function_name(name)


def _calls(name: str) -> list[str]:
    """The names in `solve > norm`. Nested templates have ` > ` too."""
    calls: list[str] = []
    depth = 0
    for part in name.split(CALLS):
        calls.append(calls.pop() + CALLS + part if depth > 0 else part)
        brackets = _ANGLE_OPERATOR.sub("", part)
        depth = max(depth - 1, 0) + brackets.count("<") - brackets.count(">")
    return calls


def _fitted(name: str, room: int) -> str:
    """Gives up the least telling parts first."""
    bare = _bare(name)
    if len(bare) <= room:
        return bare
    outer, *inner = _calls(bare)
    if inner and (left := room - len(CALLS)) >= 2 * _SHORTEST_STEM:
        outer = _fitted(outer, max(left - len(inner[-1]), left // 2))
        return outer + CALLS + _fitted(inner[-1], left - len(outer))
    form = bare
    for form in _shorter_forms(bare, room):
        if len(form) <= room:
            return form
    return without_middle(form.removeprefix(CUT), room)


def _shorter_forms(name: str, room: int) -> Iterator[str]:
    if ":" in name and (site := _SITE.fullmatch(name)):
        prefix, construct, path, line = site.groups("")
        file, construct = path.rpartition("/")[2], construct and f"{construct} @"
        yield f"{prefix}{construct}{file}{line}"
        yield f"{construct}{file}{line}"
        left = room - len(construct) - len(line)
        yield f"{construct}{without_middle(file, left) if left >= _SHORTEST_FILE else ''}{line}"
        if construct:
            yield f"{without_middle(construct[:-2], max(room - len(line), 1))}{line}"
        return
    for scope in _SCOPE.finditer(name, 0, len(name.partition(" ")[0])):
        # A lambda or an operator says little without its owner.
        if not _ANONYMOUS.match(name, scope.end()):
            yield CUT + name[scope.end() :]


def _words(name: str) -> list[str]:
    """Those of the function's name, then those of its signature with the return type last."""
    bare = _bare(name)
    start = max(name.find(bare.partition("::")[0]), 0)
    rest = _WORD.findall(f"{name[start:]} {name[:start]}") if bare != name else []
    return [*_WORD.findall(bare), "", *rest]


def _with_hint(name: str, room: int, words: list[str], places: list[int]) -> str:
    """The fitted name and, in brackets, those of its words at `places` that it no longer shows."""
    text, hint = _fitted(name, room), ""
    most = min(room - min(len(text), _SHORTEST_STEM), max(room // 2 + 3, room - len(text))) - 3
    if not places or most < 1:
        return text
    end_of_name = words.index("")
    # The hint takes room from the name, which may hide more of it.
    for _ in range(2):
        visible = set(_WORD.findall(text))
        lost = (words[at] for at in places if at > end_of_name or words[at] not in visible)
        if telling := " ".join(filter(None, lost)):
            hint = f" [{telling if len(telling) <= most else _last_words(telling, most)}]"
        if len(text) + len(hint) <= room:
            break
        text = _fitted(name, room - len(hint))
    return text + hint


def _last_words(hint: str, room: int) -> str:
    _, space, whole_words = hint[-room - 1 :].partition(" ")
    return whole_words if space else hint.rpartition(" ")[2][:room]


def _numbered(texts: dict[str, str], rooms: Mapping[str, int]) -> dict[str, str]:
    """The last resort, for names that differ in more than there is room for."""
    counts = Counter(texts.values())
    number = 0
    for name, text in texts.items():
        while text != name and counts[text] > 1 and (texts[name] == text or texts[name] in counts):
            number += 1
            mark = f" #{number}"
            texts[name] = _fitted(name, max(rooms[name] - len(mark), 1)) + mark
    return texts

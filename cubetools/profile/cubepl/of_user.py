"""A formula that the user typed: CubePL, in which a metric's bare name stands for it."""

import re

import numpy as np

from cubetools.errors import InputError
from cubetools.profile.cubepl import checks
from cubetools.profile.cubepl.syntax import FormulaError, Node, found_in, metrics_in, parse
from cubetools.profile.metric import Formula, Metric
from cubetools.profile.profile import Profile

_CUBEPL = (
    r'"(?:\\.|[^"\\])*"|\$\s*\{[^{}]*\}|=~\s*/(?:\\.|[^/\\])*/|metric::[^()]+\([ie*,\s]*\)'
    r"|[\w:]+\s*\(|[ie*]\s*\)(?<=,[ie*]\))|(?:return|else|and|or|xor|s?eq|true|false)\b"
)
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_QUOTIENTS = {"sec/occ": "sec", "bytes/occ": "bytes", "bytes/sec": "bytes/sec"}
_SIGNED_OPERAND = re.compile(r"[/^]\s*-")


def defined_by(profile: Profile, name: str, text: str) -> Metric:
    """It is taken after summing, like a post-derived metric."""
    expression = _as_cubepl(profile, text)
    try:
        program = parse(expression)
        checks.check(program, is_by_location=False)
        if _SIGNED_OPERAND.search(text):
            raise FormulaError("a negative divisor or exponent needs parentheses")
        used = [profile.metric(each) for each in metrics_in(program)]
        if not used:
            raise FormulaError("it names no metric")
    except FormulaError as error:
        raise InputError(
            f"{name[:200]!r} is no metric of {profile.path}, and no formula: {error}."
        ) from error
    is_linear = checks.degree(program, lambda n: profile.metric(n).adds_up, set()) == 1
    return Metric(
        name,
        title=text,
        unit=_unit(program, [each.unit for each in used], is_linear),
        combines_by="sum" if is_linear else "formula",
        formula=Formula("POSTDERIVED", True, expression, "", "", "", ""),
    )


def _unit(program: Node, units: list[str], is_linear: bool) -> str:
    if found_in(program, "constant"):
        return ""
    if is_linear and len(set(units)) == 1:
        return units[0]
    is_quotient = len(units) == 2 and program.children[0] == "/"
    return _QUOTIENTS.get("/".join(units), "") if is_quotient else ""


def _as_cubepl(profile: Profile, text: str) -> str:
    # Counters such as `cpu-cycles` would read as differences.
    odd = [name for name in profile.metrics if name in text and re.search(r"[^\w:]", name)]
    known = "".join(rf"{re.escape(name)}(?!\w)|" for name in sorted(odd, key=len, reverse=True))
    words = rf"(?P<kept>{_CUBEPL})|(?P<name>(?:\w+::)?(?:{known}[^\W\d][\w:.]*))|{_NUMBER}"

    def translated(word: re.Match[str]) -> str:
        if word["name"]:
            return f"metric::{word[0]}()"
        return word["kept"] or np.format_float_positional(float(word[0]), trim="-")

    return re.sub(words, translated, text)

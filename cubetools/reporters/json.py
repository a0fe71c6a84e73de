"""One strict JSON object. It folds and thins nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import orjson

from cubetools.analysis.description import Table
from cubetools.analysis.result import Result

_ROWS_AT_ONCE = 2_000


def render(result: Result, table: str | None = None) -> str:
    return "".join(pieces(result, table))


def pieces(result: Result, table: str | None = None) -> Iterator[str]:
    """The text, a part at a time. A `Table` among the result's keys is a list of its rows."""
    data = {table: result.table(table)} if table else result.data()
    findings = [
        {
            "headline": finding.headline,
            "reason": finding.reason,
            "action": finding.action,
            "code": finding.code,
            "stake_s": finding.stake_s,
        }
        for finding in result.findings
    ]
    separator = "{\n"
    for key, value in {**data, "findings": findings, "warnings": result.warnings}.items():
        yield separator
        if isinstance(value, Table):
            yield f"  {_dumps(key)}: ["
            yield from _rows(value)
            yield "\n  ]"
        else:
            yield _dumps({key: value}, orjson.OPT_INDENT_2)[len("{\n") : -len("\n}")]
        separator = ",\n"
    yield "\n}\n"


def _rows(table: Table) -> Iterator[str]:
    """One on each line. As Python objects, all rows at once would take ten times the memory."""
    for start in range(0, len(table), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        columns = [replace(each, values=each.values[some]) for each in table.columns]
        rows = map(_dumps, replace(table, columns=columns).records())
        yield (",\n    " if start else "\n    ") + ",\n    ".join(rows)


def _dumps(value: Any, option: int = 0) -> str:
    # orjson writes NaN and infinity as null, which is our spelling of "unknown".
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | option).decode()

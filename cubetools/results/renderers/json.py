"""One strict JSON object. It folds and thins nothing."""

from collections.abc import Iterator
from typing import Any

import orjson

from cubetools.escapes import printable_json
from cubetools.results.description import Table
from cubetools.results.records import record_of
from cubetools.results.result import Result

_FINDING_KEYS = "headline reason action code stake_s cause places ranks"


def render(result: Result, table: str | None = None) -> Iterator[str]:
    """The text, a part at a time. A `Table` among the result's keys is a list of its rows."""
    data: dict[str, Any] = {table: result.table(table)} if table else dict(result.data())
    if result.table_columns:
        data["table_columns"] = [each.data() for each in result.table_columns]
    if any(result.narrowed):
        data["narrowed"] = result.narrowed
    data["findings"] = [record_of(each, _FINDING_KEYS) for each in result.findings]
    data["warnings"] = result.warnings
    for number, (key, value) in enumerate(data.items()):
        yield ",\n" if number else "{\n"
        if isinstance(value, Table):
            yield f"  {_dumps(key)}: ["
            for at, batch in enumerate(value.batches()):
                rows = ",\n    ".join(map(_dumps, value.records_of(batch)))
                yield f"{',' if at else ''}\n    {rows}"
            yield "\n  ]"
        else:
            yield _dumps({key: value}, orjson.OPT_INDENT_2)[len("{\n") : -len("\n}")]
    yield "\n}\n"


def _dumps(value: Any, option: int = 0) -> str:
    # orjson writes NaN and infinity as null, which is our spelling of "unknown".
    option |= orjson.OPT_SERIALIZE_NUMPY
    try:
        text = orjson.dumps(value, option=option)
    except orjson.JSONEncodeError:
        text = orjson.dumps(_as_unicode(value), option=option)
    return printable_json(text.decode())


def _as_unicode(value: Any) -> Any:
    """A file's name may hold bytes that are no text, and that JSON has no place for."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_as_unicode(key): _as_unicode(each) for key, each in value.items()}
    return list(map(_as_unicode, value)) if isinstance(value, list | tuple) else value

"""One strict JSON object. It folds and thins nothing."""

import orjson

from cubetools.analysis.result import Result


def render(result: Result, table: str | None = None) -> str:
    data = {table: result.table(table).records()} if table else result.data()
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
    # orjson writes NaN and infinity as null, which is our spelling of "unknown".
    return orjson.dumps(
        {**data, "findings": findings, "warnings": result.warnings},
        option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE,
    ).decode()

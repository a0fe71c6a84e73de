"""Metric definitions, and how each one's values are laid out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pycubexr.utils.metric_formats import METRIC_FORMATS

from cubetools.formats.cube.markup import Fragment, attributes, field, plain, remembering
from cubetools.profile.metric import VOID, Formula, Metric

_COMBINES_BY: dict[str, Literal["sum", "min", "max"]] = {"MINDOUBLE": "min", "MAXDOUBLE": "max"}
_TUPLE = "TAU_ATOMIC"
_ATTRIBUTES = frozenset({b"id", b"type", b"viztype", b"convertible", b"cacheable"})
# CubeLib writes these tags' attributes without quotes.
_CUBEPL = re.compile(rb"<cubepl(init)?(?:aggr\s+cubeplaggrtype\W+(\w+))?([^<>]*)>")


@dataclass(frozen=True)
class StoredMetric:
    metric: Metric
    stem: str
    """Its members are `stem.index` and `stem.data`."""
    data_type: str
    rows_by_family: bool
    """Whether rows are numbered with each node's children together, rather than depth first."""

    @property
    def is_tuple(self) -> bool:
        return self.data_type == _TUPLE

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = np.dtype(METRIC_FORMATS[self.data_type])
        # A counter that ran backwards is stored as a huge unsigned number.
        return np.dtype(np.int64) if dtype == np.uint64 else dtype

    @property
    def is_unsigned(self) -> bool:
        return METRIC_FORMATS[self.data_type] is np.uint64


@remembering
def parse_metrics(section: Fragment) -> Mapping[str, StoredMetric]:
    found: dict[str, StoredMetric] = {}
    enclosing: list[str] = []
    stray, *elements = section.copy().split(b"<metric")
    for element in elements:
        stored = _metric(element, enclosing[-1] if enclosing else None)
        # Score-P gives two metrics one name if only their descriptions differ.
        if stored.metric.name in found:
            name = f"{stored.metric.name}_{stored.stem}"
            stored = replace(stored, metric=replace(stored.metric, name=name))
        found[stored.metric.name] = stored
        enclosing.append(stored.metric.name)
        if (left_open := len(enclosing) - element.count(b"</metric>")) < 0:
            raise ValueError("a metric is closed that was not opened")
        del enclosing[left_open:]
    if stray.strip() or enclosing or len({stored.stem for stored in found.values()}) < len(found):
        raise ValueError("the metrics are not each defined once and whole")
    return found


def _metric(element: bytes, parent: str | None) -> StoredMetric:
    marks = attributes(element)
    # CubeLib takes a metric without a type for exclusive.
    storage = marks.get(b"type", "" if marks.keys() <= _ATTRIBUTES else "unknown") or "EXCLUSIVE"
    name, data_type = field(element, b"uniq_name"), field(element, b"dtype").strip()
    combines_by = _COMBINES_BY.get(data_type, "sum")
    metric = Metric(
        name=name,
        title=field(element, b"disp_name"),
        unit=field(element, b"uom"),
        description=field(element, b"descr"),
        stored_inclusive=storage in ("INCLUSIVE", "PREDERIVED_INCLUSIVE"),
        combines_by=combines_by,
        per_visit=name in ("min_time", "max_time") and combines_by != "sum",
        parent=parent,
        unreadable=_why_unreadable(storage, data_type, field(element, b"val")),
        formula=_formula(element, storage) if "DERIVED" in storage else None,
    )
    ghost = "ghost_" if marks.get(b"viztype") == "GHOST" else ""
    return StoredMetric(metric, f"{ghost}{int(marks[b'id'])}", data_type, storage == "INCLUSIVE")


def _formula(element: bytes, storage: str) -> Formula:
    parts = _CUBEPL.split(element)
    texts = {
        (init or aggregation or b"expression").decode(): plain(rest.partition(b"</cubepl")[0])
        for init, aggregation, rest in zip(parts[1::4], parts[2::4], parts[4::4], strict=True)
    }
    is_rowwise = not any(b"false" in marks.lower() for marks in parts[3::4])
    named = (texts.get(name, "") for name in ("expression", "init", "plus", "minus", "aggr"))
    return Formula(storage, is_rowwise, *named)


def _why_unreadable(storage: str, data_type: str, state: str) -> str:
    if state == "VOID":
        return VOID
    if "DERIVED" in storage:
        return "it is a CubePL formula, with no stored values"
    if storage not in ("EXCLUSIVE", "INCLUSIVE", "SIMPLE"):
        return "it is stored neither inclusive nor exclusive"
    layout = METRIC_FORMATS.get(data_type)
    is_number = isinstance(layout, type) and np.dtype(layout).kind in "iuf"
    return "" if is_number or data_type == _TUPLE else f"its type {data_type} is not one number"

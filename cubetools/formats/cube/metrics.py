"""Metric definitions, and how each one's values are laid out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from pycubexr.utils.metric_formats import METRIC_FORMATS

from cubetools.formats.cube.markup import Fragment, attributes, field, levels, plain, remembering
from cubetools.profile.calltree import parents_of
from cubetools.profile.metric import VOID, Formula, Metric

_COMBINES_BY: dict[str, Literal["sum", "min", "max"]] = {"MINDOUBLE": "min", "MAXDOUBLE": "max"}
TUPLE = "TAU_ATOMIC"
_ATTRIBUTES = frozenset({b"id", b"type", b"viztype", b"convertible", b"cacheable"})
# CubeLib writes these tags' attributes without quotes.
_CUBEPL = re.compile(rb"<cubepl(init)?(?:aggr\s+cubeplaggrtype\W+(\w+))?([^<>]*)>")


class StoredMetric(NamedTuple):
    metric: Metric
    stem: str
    """Its members are `stem.index` and `stem.data`."""
    data_type: str


@remembering
def parse_metrics(section: Fragment) -> Mapping[str, StoredMetric]:
    stray, *elements = section.copy().split(b"<metric")
    closed = np.array([element.count(b"</metric>") for element in elements])
    found: dict[str, StoredMetric] = {}
    parents = parents_of(levels(closed, "metrics")) if elements else ()
    for element, parent in zip(elements, parents, strict=True):
        metric, stem, data_type = _metric(element, list(found)[parent] if parent >= 0 else None)
        # Score-P gives two metrics one name if only their descriptions differ.
        while metric.name in found:
            metric = replace(metric, name=f"{metric.name}_{stem}")
        found[metric.name] = StoredMetric(metric, stem, data_type)
    if stray.strip() or len({stored.stem for stored in found.values()}) < len(found):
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
    return StoredMetric(metric, f"{ghost}{int(marks[b'id'])}", data_type)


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
    return "" if is_number or data_type == TUPLE else f"its type {data_type} is not one number"

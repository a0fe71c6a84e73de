"""Metric definitions, and how each one's values are laid out."""

from dataclasses import dataclass
from typing import Any, Literal
from xml.etree.ElementTree import Element

import numpy as np
from pycubexr.utils.metric_formats import METRIC_FORMATS

from cubetools.model.metric import Metric

_COMBINES_BY: dict[str, Literal["min", "max"]] = {"MINDOUBLE": "min", "MAXDOUBLE": "max"}
_TUPLE = "TAU_ATOMIC"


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
        return dtype


def parse_metrics(section: Element) -> list[StoredMetric]:
    # pycubexr's parser stops at the first derived metric, and drops the ghost marker.
    parents = {
        child: parent.findtext("uniq_name")
        for parent in section.iter("metric")
        for child in parent.findall("metric")
    }
    return [_metric(element, parents.get(element)) for element in section.iter("metric")]


def _metric(element: Element, parent: str | None) -> StoredMetric:
    storage = element.get("type", "EXCLUSIVE")
    data_type = element.findtext("dtype", "").strip()
    metric = Metric(
        name=element.findtext("uniq_name", ""),
        title=element.findtext("disp_name", ""),
        unit=element.findtext("uom", ""),
        description=element.findtext("descr", ""),
        stored_inclusive=storage == "INCLUSIVE",
        combines_by=_COMBINES_BY.get(data_type, "sum"),
        parent=parent,
        unreadable=_why_unreadable(storage, data_type),
    )
    ghost = "ghost_" if element.get("viztype") == "GHOST" else ""
    return StoredMetric(metric, ghost + element.attrib["id"], data_type, storage == "INCLUSIVE")


def _why_unreadable(storage: str, data_type: str) -> str:
    if "DERIVED" in storage:
        return "it is a CubePL formula, with no stored values"
    layout = METRIC_FORMATS.get(data_type)
    is_number = isinstance(layout, type) and np.dtype(layout).kind in "iuf"
    return "" if is_number or data_type == _TUPLE else f"its type {data_type} is not one number"

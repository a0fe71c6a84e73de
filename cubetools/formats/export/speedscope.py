"""A flame graph for speedscope. Events, unlike samples, take linear space in a deep tree."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from cubetools.errors import InputError
from cubetools.escapes import printable_json
from cubetools.formats.export.columns import Selection

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"
_UNITS = {"sec": "seconds", "bytes": "bytes"}


def speedscope(selection: Selection) -> Iterator[str]:
    profile, metric = selection.profile, selection.metrics[0]
    tree = profile.tree
    widths = np.nan_to_num(profile.totals(metric.name))
    if profile.has("time") and metric.unit != "occ":
        widths = np.where(profile.counted, widths, 0.0)  # Tasks stand twice in the tree.
    if metric.combines_by != "sum" or (widths < -1e-6 * np.abs(widths).sum()).any():
        raise InputError(
            f"{profile.path}: a flame graph cannot show {metric.name}, which has negative values "
            "or does not add up. Choose another metric, or export a table."
        )
    starts = np.append(0, np.cumsum(np.maximum(widths, 0)))
    nodes = selection.nodes[starts[tree.end[selection.nodes]] > starts[selection.nodes]]

    frames: dict[tuple[str, str, int | None], int] = {}
    frame_of = []
    for name, at in zip(tree.names[nodes], tree.region[nodes].tolist(), strict=True):
        region = tree.regions[at]
        frame_of.append(frames.setdefault((name, region.file, region.line), len(frames)))
    # Where one subtree ends and the next begins, the frames close first, from the inside out.
    places = np.r_[nodes, tree.end[nodes]]
    order = np.lexsort((np.r_[nodes, -nodes - 1], places))
    events = zip(
        np.where(order < len(nodes), "O", "C").tolist(),
        np.tile(frame_of, 2)[order].tolist(),
        starts[places[order]].tolist(),
        strict=True,
    )
    flame = {
        "type": "evented",
        "name": f"{metric.name} over all locations",
        "unit": _UNITS.get(metric.unit, "none"),
        "startValue": 0,
        "endValue": float(starts[-1]),
        "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events],
    }
    document = {
        "$schema": _SCHEMA,
        "name": profile.subject,
        "exporter": "cubetools",
        "shared": {"frames": [_frame(*frame) for frame in frames]},
        "profiles": [flame],
    }
    yield printable_json(orjson.dumps(document).decode()) + "\n"


def _frame(name: str, file: str, line: int | None) -> dict[str, Any]:
    place = {"file": file, "line": line}
    return {"name": name} | {key: value for key, value in place.items() if value}

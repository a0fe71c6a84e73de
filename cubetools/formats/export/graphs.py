"""GraphML and DOT, written row by row: a graph library would hold every node twice."""

import math
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from cubetools.escapes import printable_lines
from cubetools.formats.export.columns import Selection
from cubetools.profile.calltree import NodeKind
from cubetools.profile.metric import unit_of
from cubetools.units import percent

_GRAPHML_TYPES = {"O": "string", "i": "long", "f": "double", "b": "boolean"}
# In a label, Graphviz reads both backslash escapes and HTML entities.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
# Graphviz refuses a quoted string of over 16 kB, but joins several.
_DOT_PIECE = 2_000
_DOT_STYLES = {NodeKind.STUB: ', style="filled,dashed"', NodeKind.TASK: ", peripheries=2"}


def graphml(selection: Selection) -> Iterator[str]:
    columns = selection.columns(with_paths=False)
    ids = columns.pop("id").tolist()
    del columns["parent"]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for at, (name, values) in enumerate(columns.items()):
        kind = _GRAPHML_TYPES[values.dtype.kind]
        yield f'<key id="d{at}" for="node" attr.name={quoteattr(printable_lines(name))} '
        yield f'attr.type="{kind}"/>\n'
    yield '<key id="kind" for="edge" attr.name="kind" attr.type="string"/>\n'
    yield '<graph edgedefault="directed">\n'
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    for node, row in zip(ids, rows, strict=True):
        yield f'<node id="{node}">{"".join(map(_data, range(len(row)), row))}</node>\n'
    for source, target, kind in _edges(selection):
        yield f'<edge source="{source}" target="{target}">'
        yield f'<data key="kind">{kind}</data></edge>\n'
    yield "</graph>\n</graphml>\n"


def _data(key: int, value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    text = escape(printable_lines(value)) if isinstance(value, str) else str(value).lower()
    return f'<data key="d{key}">{text}</data>'


def dot(selection: Selection) -> Iterator[str]:
    profile, metric = selection.profile, selection.metrics[0]
    tree = profile.tree
    values = profile.totals(metric.name, inclusive=True)
    sizes = selection.sizes()
    shares = np.nan_to_num(sizes / (sizes[tree.main_roots].sum() or np.inf)).tolist()
    unit = unit_of(metric)
    yield "digraph calls {\nrankdir=LR;\n"
    yield 'node [shape=box, style=filled, fontname="Helvetica"];\n'
    for node in selection.nodes.tolist():
        share = shares[node]
        label = _quoted(f"{tree.names[node]}\n{unit.show(values[node])}, {percent(share)}")
        fill = f'"0.1 {0.7 * min(abs(share), 1):.2f} 1"'
        style = _DOT_STYLES.get(tree.kind[node], "")
        yield f"{tree.ids[node]} [label={label}, fillcolor={fill}{style}];\n"
    for source, target, kind in _edges(selection):
        yield f"{source} -> {target}{' [style=dashed]' if kind == 'runs' else ''};\n"
    yield "}\n"


def _quoted(text: str) -> str:
    text = printable_lines(text)
    pieces = (text[at : at + _DOT_PIECE] for at in range(0, len(text), _DOT_PIECE))
    return " + ".join(f'"{piece.translate(_DOT_ESCAPES)}"' for piece in pieces)


def _edges(selection: Selection) -> Iterator[tuple[int, int, str]]:
    tree = selection.profile.tree
    ids, is_chosen = tree.ids.tolist(), selection.is_chosen
    for node in np.flatnonzero(is_chosen & (tree.parent >= 0)).tolist():
        yield ids[tree.parent[node]], ids[node], "calls"
    for stub, task in tree.runs:
        if is_chosen[stub] and is_chosen[task]:
            yield ids[stub], ids[task], "runs"

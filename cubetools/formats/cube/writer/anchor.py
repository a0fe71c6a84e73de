"""The text of `anchor.xml`. CubeLib's parser wants the elements in just this order and spelling."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO

from cubetools.escapes import printable_lines
from cubetools.formats.cube.notes import notes_of
from cubetools.profile.calltree import CallTree
from cubetools.profile.metric import Formula, Metric
from cubetools.profile.profile import Profile
from cubetools.profile.system_tree import SystemTree

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_DATA_TYPES = {"min": "MINDOUBLE", "max": "MAXDOUBLE"}
_REFERENCES = {"systemtreenode": "stnId", "locationgroup": "lgId", "location": "locId"}
_SYNTAX = "Cube anchor.xml syntax version"


def anchor_text(profile: Profile, tree: CallTree, metrics: Sequence[tuple[Metric, int]]) -> bytes:
    """The metrics come depth first, each with its level."""
    system = profile.system or SystemTree.plain(profile.locations)
    version = "4.7" if any("accelerator" in node.type for node in system.nodes) else "4.4"
    attributes = {**profile.attributes, _SYNTAX: version, **notes_of(profile)}
    sections = [
        [f'<?xml version="1.0" encoding="UTF-8"?>\n<cube version="{version}">\n'],
        [_attributes(attributes), "<doc>\n<mirrors>\n</mirrors>\n</doc>\n<metrics>\n"],
        _nested((level, "metric", _metric(at, each)) for at, (each, level) in enumerate(metrics)),
        ["</metrics>\n<program>\n"],
        _regions(tree),
        _nested(_call_paths(tree)),
        ["</program>\n<system>\n"],
        _system(system),
        ["</system>\n</cube>\n"],
    ]
    text = BytesIO()
    for section in sections:
        text.writelines(map(str.encode, section))
    return text.getvalue()


def _text(value: object) -> str:
    return printable_lines(str(value)).translate(_ENTITIES)


def _fields(fields: Mapping[str, object]) -> str:
    return "".join(f"<{tag}>{_text(value)}</{tag}>\n" for tag, value in fields.items())


def _attributes(attributes: Mapping[str, str]) -> str:
    return "".join(f'<attr key="{_text(k)}" value="{_text(v)}"/>\n' for k, v in attributes.items())


def _nested(elements: Iterable[tuple[int, str, str]]) -> Iterator[str]:
    """From each element's level, its tag, and what follows the tag's name."""
    ends: list[str] = []
    for level, tag, rest in elements:
        while len(ends) > level:
            yield ends.pop()
        yield f"<{tag} {rest}"
        ends.append(f"</{tag}>\n")
    yield from reversed(ends)


def _metric(number: int, metric: Metric) -> str:
    storage = "INCLUSIVE" if metric.stored_inclusive else "EXCLUSIVE"
    fields = {
        "disp_name": metric.title or metric.name,
        "uniq_name": metric.name,
        "dtype": "DOUBLE" if metric.formula else _DATA_TYPES.get(metric.combines_by, "DOUBLE"),
        "uom": metric.unit,
        **({"val": "VOID"} if metric.is_void else {}),
        "url": "",
        "descr": metric.description,
    }
    kind = metric.formula.type if metric.formula else storage
    formula = "".join(_formula(metric.formula)) if metric.formula else ""
    return f'id="{number}" type="{kind}">\n{_fields(fields)}{formula}'


def _formula(formula: Formula) -> Iterator[str]:
    # CubeLib takes no quotes around these attributes.
    for tag, marks, text in [
        ("cubepl", "" if formula.rowwise else " rowwise=false", formula.expression),
        ("cubeplinit", "", formula.init),
        ("cubeplaggr", " cubeplaggrtype=plus", formula.plus),
        ("cubeplaggr", " cubeplaggrtype=minus", formula.minus),
        ("cubeplaggr", " cubeplaggrtype=aggr", formula.aggr),
    ]:
        if text:
            yield f"<{tag}{marks}>{text.translate(_ENTITIES)}</{tag}>\n"


def _regions(tree: CallTree) -> Iterator[str]:
    for number, region in enumerate(tree.regions):
        lines = f'begin="{region.line or -1}" end="{region.end_line or -1}"'
        fields = {
            "name": region.name,
            "mangled_name": region.mangled_name,
            "paradigm": f"{region.paradigm}:{region.group}" if region.group else region.paradigm,
            "role": region.role,
            "url": "",
            "descr": "",
        }
        yield f'<region id="{number}" mod="{_text(region.file)}" {lines}>\n'
        former = {"cubetools::id": "256" if region.has_long_id else "0"}
        note = _attributes(former) if region.has_long_id != (number > 255) else ""
        yield f"{_fields(fields)}{note}</region>\n"


def _call_paths(tree: CallTree) -> Iterator[tuple[int, str, str]]:
    columns = tree.level.tolist(), tree.ids.tolist(), tree.region.tolist()
    for node, (level, number, region) in enumerate(zip(*columns, strict=True)):
        rest = f'id="{number}" calleeId="{region}">\n'
        for key, value in tree.parameters.get(node, {}).items():
            kind = "string" if isinstance(value, str) else "numeric"
            rest += (
                f'<parameter partype="{kind}" parkey="{_text(key)}" parvalue="{_text(value)}"/>\n'
            )
        yield level, "cnode", rest


def _system(system: SystemTree) -> Iterator[str]:
    """Without what holds only locations that were left out."""
    nodes = system.nodes
    numbers = {node: column for column, node in enumerate(system.locations.tolist())}
    is_kept = [at in numbers for at in range(len(nodes))] + [True]
    for at in reversed(range(len(nodes))):
        is_kept[nodes[at].parent] |= is_kept[at]
    elements, levels, counts = [], {-1: -1}, Counter[str]()
    for at, node in enumerate(nodes):
        if not is_kept[at]:
            continue
        number = numbers.setdefault(at, counts[node.element])
        counts[node.element] += 1
        levels[at] = levels[node.parent] + 1
        if node.element == "systemtreenode":
            fields = _fields({"name": node.name, "class": node.type, "descr": node.description})
        else:
            fields = _fields({"name": node.name, "rank": node.rank or 0, "type": node.type})
        rest = f'Id="{number}">\n{fields}{_attributes(node.attributes)}'
        elements.append((levels[at], node.element, rest))
    yield from _nested(elements)

    yield "<topologies>\n"
    for grid in system.topologies:
        yield f'<cart name="{_text(grid.name)}" ndims="{len(grid.dimensions)}">\n'
        for name, size, periodic in grid.dimensions:
            yield f'<dim name="{_text(name)}" size="{size}" periodic="{str(periodic).lower()}"/>\n'
        for at, place in zip(grid.nodes.tolist(), grid.coordinates.tolist(), strict=True):
            if is_kept[at]:
                reference = f'{_REFERENCES[nodes[at].element]}="{numbers[at]}"'
                yield f"<coord {reference}>{' '.join(map(str, place))}</coord>\n"
        yield "</cart>\n"
    yield "</topologies>\n"

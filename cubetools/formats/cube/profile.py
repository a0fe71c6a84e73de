"""Opens a `.cubex` file: its definitions now, and its values when they are asked for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cubetools.errors import InputError
from cubetools.formats.cube import limits, markup, normal_form, notes
from cubetools.formats.cube.archive import ANCHOR, Archive, open_archive
from cubetools.formats.cube.metrics import TUPLE, StoredMetric, parse_metrics
from cubetools.formats.cube.program import Program, parse_program, regions_as_written
from cubetools.formats.cube.rows import MetricFile
from cubetools.formats.cube.system import parse_locations, parse_system_tree
from cubetools.formats.faults import damaged
from cubetools.profile.metric import Metric, Rows
from cubetools.profile.profile import Profile
from cubetools.profile.system_tree import SystemTree

_NEVER_ALL_ZERO = ("time", "visits")


def read_profile(path: Path) -> Profile:
    with _translating_errors(path):
        archive = open_archive(path)
        head, metric_section, program_section, system = markup.sections(archive.anchor())
        attributes, stored = _parse_attributes(head), parse_metrics(metric_section)
        program, locations = parse_program(program_section), parse_locations(system)
        metrics = {name: each.metric for name, each in stored.items()}
        has_formulas = any(each.formula for each in metrics.values())
        regions = regions_as_written(program_section) if has_formulas else {}
        lost = _lost_metrics(archive, stored)
        for name in lost:
            metrics[name] = replace(
                metrics[name], unreadable="its values are missing from the file"
            )
        profile = Profile(
            path=path,
            tree=program.tree,
            locations=locations,
            metrics=metrics,
            rows=_Values(archive, stored, program, len(locations)),
            cnodes=len(program.stored),
            attributes=dict(attributes),
            flaws=_flaws(archive, lost),
            read_system=partial(_read_system, archive),
        )
        profile = notes.with_notes(profile)
    tuples = [name for name, each in stored.items() if each.data_type == TUPLE]
    if all(name in tuples for name in _NEVER_ALL_ZERO):
        counts = MetricFile(archive, stored["visits"], program, len(locations), "n").rows()
        profile = normal_form.from_thread_tuples(profile, tuples, counts)
    else:
        has_tasks_under_root = program.stored.level[program.depth_first < 0].any()
        profile = normal_form.as_measured(profile, bool(has_tasks_under_root))
        if notes.THREADS not in attributes:
            profile = normal_form.from_thread_sums(profile)
    if has_formulas:
        from cubetools.profile.cubepl.of_file import with_formulas

        return with_formulas(profile, program.stored, regions)
    return profile


def _read_system(archive: Archive) -> SystemTree:
    with _translating_errors(archive.path):
        return parse_system_tree(markup.sections(archive.anchor())[-1])


@contextmanager
def _translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except limits.Refusal as error:
        raise InputError(f"{path} {error}") from error
    except KeyError as error:
        raise damaged(path, f"in {ANCHOR}, a tag lacks its {error.args[0].decode()}") from error
    except ValueError as error:
        raise damaged(path, f"in {ANCHOR}, {error}") from error


@markup.remembering
def _parse_attributes(head: markup.Fragment) -> Mapping[str, str]:
    return markup.key_values(head.copy())


@dataclass(eq=False)
class _Values:
    """Opens each metric's rows once."""

    archive: Archive
    stored: Mapping[str, StoredMetric]
    program: Program
    width: int
    opened: dict[str, Rows] = field(default_factory=dict)

    def __call__(self, metric: Metric) -> Rows:
        if (name := metric.name) not in self.opened:
            file = MetricFile(self.archive, self.stored[name], self.program, self.width, "sum")
            self.opened[name] = file.rows()
        return self.opened[name]


def _lost_metrics(archive: Archive, stored: Mapping[str, StoredMetric]) -> list[str]:
    """A metric without members is all zero, unless the file shows that it cannot be."""
    stems = {name.partition(".")[0] for name in archive.members}
    # A part of the time is included in its parent.
    parts = (each.metric for each in stored.values() if each.stem in stems)
    has_parts = {part.parent for part in parts if part.unit == "sec"}
    return [
        name
        for name, each in stored.items()
        if each.stem not in stems
        and not each.metric.unreadable
        and (name in _NEVER_ALL_ZERO or name in has_parts or not archive.is_whole)
    ]


def _flaws(archive: Archive, lost: list[str]) -> tuple[str, ...]:
    if not lost:
        return ()
    names = ", ".join(lost[:6]) + (", ..." if len(lost) > 6 else "")
    state = "lacks" if archive.is_whole else "is cut short, and may have lost"
    return (f"{archive.path} {state} the values of {names}. Copy it again, or measure again.",)

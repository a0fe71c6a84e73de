"""A file's formulas see its own call paths and regions, not those of the normal form."""

import numpy as np

from cubetools.formats.cube.anchor import program_section
from cubetools.formats.cube.archive import Archive
from cubetools.formats.cube.program import call_paths
from cubetools.formats.cube.regions import as_written
from cubetools.profile.calltree import CallTree, parents_of
from cubetools.profile.cubepl.of_file import with_formulas
from cubetools.profile.cubepl.syntax import FormulaError
from cubetools.profile.cubepl.variables import by_id, reserved_variables
from cubetools.profile.profile import Profile
from cubetools.profile.region import UNKNOWN


def with_derived_metrics(profile: Profile, archive: Archive) -> Profile:
    definitions, calls = program_section(archive).cut_at(b"<cnode")
    ids, callees, level, _ = call_paths(calls)
    regions = as_written(definitions)
    files, begins, ends, names, mangled, paradigms, roles, descriptions = zip(
        *regions.values(), strict=True
    )
    columns = {
        "mod": [each[1:-1] for each in files],
        "begin::line": [float(each or -1) for each in begins],
        "end::line": [float(each or -1) for each in ends],
        "name": names,
        "mangled::name": mangled,
        "paradigm": [each or UNKNOWN for each in paradigms],
        "role": [each or UNKNOWN for each in roles],
        "description": descriptions,
    }
    stored = CallTree(parents_of(level), level, callees, np.zeros_like(ids), ids, ())
    try:
        variables = reserved_variables(stored, profile.locations)
        for name, values in columns.items():
            variables[f"cube::region::{name}"] = by_id(np.array(list(regions)), values, object)
    except FormulaError:
        return profile
    variables["cube::#regions"] = np.array([len(regions)], float)
    return with_formulas(profile, variables)

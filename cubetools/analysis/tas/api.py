import math
import os
from collections.abc import Iterable

from cubetools.analysis.inputs.arguments import flattened
from cubetools.analysis.tas.findings import warnings_of
from cubetools.analysis.tas.race import can_race, race
from cubetools.analysis.tas.result import TasResult
from cubetools.analysis.tas.series import named_series
from cubetools.arrays import grouped
from cubetools.errors import InputError
from cubetools.file_names import user_path
from cubetools.formats.experiment import StrPath
from cubetools.formats.tables import Named
from cubetools.formats.tables.convergence import read_refinements
from cubetools.quantities import as_fraction


def tas(
    *logs: StrPath | Iterable[StrPath],
    dim: int | None = None,
    accuracy: float | str | None = None,
    columns: Named | None = None,
) -> TasResult:
    """Time-accuracy-size analysis of PETSc logs, or of tables of size, error and time.

    `dim`, the mesh's dimension, gives the order of convergence. `accuracy` is the error that the
    methods race to; by default, the smallest that all of them reach. `columns` names a table's
    columns, as in `{"error": "H1"}`.
    """
    accuracy = as_fraction(accuracy)
    if dim is not None and dim < 1:
        raise InputError(f"The dimension must be 1 or more, not {dim}.")
    if accuracy is not None and not 0 < accuracy < math.inf:
        raise InputError(f"The accuracy is an error above 0, such as 1e-6, not {accuracy:g}.")
    named: list[StrPath] = flattened(logs)
    paths = {os.path.realpath(user_path(log)): log for log in named}
    if not paths:
        raise InputError("Give at least one PETSc log, or a table of size, error and time.")
    files = [read_refinements(path, columns) for path in paths.values()]
    studies = [study for found, _, _ in files for study in found]
    errors = [level.error for study in studies for level in study.levels if level.error]
    if accuracy and accuracy >= 1 and accuracy > max(errors, default=math.inf):
        raise InputError(
            f"The accuracy is an error, and every level is below {accuracy:g}. "
            f"For {accuracy:g} digits, give {10**-accuracy:.3g}."
        )
    series = tuple(named_series(studies, dim))
    by_field = grouped(filter(can_race, series), lambda each: each.field).values()
    rivals = [group for group in by_field if accuracy or len(group) > 1]
    remarks = (remark for *_, said in files for remark in said)
    return TasResult(
        series=series,
        comparisons=tuple(race(group, accuracy) for group in rivals),
        dim=dim,
        table_columns=tuple(each for _, used, _ in files for each in used),
        warnings=tuple(dict.fromkeys((*remarks, *warnings_of(series, rivals)))),
    )

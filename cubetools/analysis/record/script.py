"""The result of a dry run: the same steps as lines for a batch script."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cubetools.analysis.record.study import Run, Study, ample_memory
from cubetools.results.description import Description, Finding
from cubetools.results.result import Result
from cubetools.runtime.launch import forwarding


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Script(Result):
    study: Study
    page: Path | None

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def data(self) -> dict[str, Any]:
        return {"folder": str(self.study.folder), "script": self.text}

    def describe(self) -> Description:
        steps = Finding("Nothing was run. These are the steps.", code=self.text)
        return Description("Record", findings=[steps], verbatim=self.text)

    def _lines(self) -> Iterator[str]:
        study, memory = self.study, ample_memory()
        first, folder = study.profiles[0], study.folder.absolute()
        yield "set -e"
        yield _line("mkdir", "-p", folder)
        yield _line("mkdir", study.unfiltered.parent.absolute())
        yield "# Profile once, and filter the functions whose measurement distorts the run."
        yield self._run(replace(first, folder=study.unfiltered))
        yield _line("cubetools", "filter", study.unfiltered, "-o", study.profile_filter)
        yield "# Profile with the filter."
        for run in study.profiles:
            yield self._run(replace(run, filter_file=study.profile_filter))
        if study.max_size:
            yield "# Trace, if that fits the budget."
            budget = ("--max-size", round(study.max_size), "--max-memory", memory)
            fits = _line("cubetools", "filter", first.folder, "-o", study.trace_filter, *budget)
            yield f"if {fits}; then"
            yield self._run(
                replace(study.trace, filter_file=study.trace_filter, memory_bytes=memory)
            )
            yield "fi"
        yield _line("cubetools", "report", folder, *(("-o", self.page) if self.page else ()))

    def _run(self, run: Run) -> str:
        settings = [f"{name}={shlex.quote(value)}" for name, value in run.variables.items()]
        return " \\\n    ".join([*settings, _line(*forwarding(self.study.command, run.variables))])


def _line(*words: object) -> str:
    return shlex.join(str(each.absolute() if isinstance(each, Path) else each) for each in words)

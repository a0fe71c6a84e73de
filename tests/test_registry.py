"""A new analysis is a folder of its own and one line of the registry."""

import sys

import pytest

import cubetools
from cubetools.commands import registry
from tests.support import generated
from tests.support.paths import FIXTURES

QUEENS = FIXTURES / "tasks/scorep-queens-2t"
FOLDER = {
    "__init__.py": "",
    "api.py": """
import cubetools
from cubetools.results.description import Description, Finding
from cubetools.results.result import Result

def toy(run, *, noun="locations"):
    count = len(cubetools.load(run).locations)

    class Counted(Result):
        def describe(self):
            return Description("Toy", findings=[Finding(f"There are {count} {noun}.")])

        def data(self):
            return {noun: count}

    return Counted()
""",
    "command.py": """
import click
from cubetools.commands.options import prints_result

@click.command("toy")
@click.argument("run")
@click.option("--noun", default="locations", help="What to call them.")
@prints_result
def command():
    "Count the locations."
""",
    "section.py": """
from cubetools.commands.section import Section

SECTION = Section("It needs a toy's profile.", on_each="profile")
""",
}


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy_analysis").mkdir()
    for name, text in FOLDER.items():
        (tmp_path / "toy_analysis" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(registry.COMMANDS, "toy", "toy_analysis")
    yield
    for name in [name for name in sys.modules if name.startswith("toy_analysis")]:
        del sys.modules[name]


def test_it_is_a_function():
    assert cubetools.toy(QUEENS).to_dict()["locations"] == 2
    assert "from toy_analysis.api import toy as toy" in generated.type_stub()


def test_it_is_a_command(run, run_json):
    assert "Count the locations." in run("--help").stdout
    assert run_json("toy", QUEENS, "--noun", "threads")["threads"] == 2


def test_it_is_in_the_option_reference():
    page = generated.option_reference()
    assert "## `toy RUN`\n\n- `--noun TEXT`: What to call them." in page
    assert page.count("`--plot FILE`") == 1


def test_it_is_a_section_of_a_report():
    report = cubetools.report(QUEENS)
    assert report["toy"].to_dict()["locations"] == 2
    assert 'id="toy"' in report.render("html")
    left_out = cubetools.report(FIXTURES / "tables/overflow.csv").to_dict()["left_out"]
    assert {"analysis": "toy", "input": "", "reason": "It needs a toy's profile."} in left_out

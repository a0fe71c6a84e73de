"""Runs the commands and the code that the manual shows, and compares what they print."""

import doctest
import re
import shlex

import pytest

from tests.support import generated
from tests.support.paths import FIXTURES, PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


COMMANDS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page, "console"), 1)
]


@pytest.fixture
def beside_fixtures(tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("block", COMMANDS)
def test_commands_print_what_is_shown(block, run, beside_fixtures):
    for session in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
        command, *shown = session.splitlines()
        program, *words = shlex.split(command, comments=True)
        assert program == "cubetools"
        outcome = run(*words)
        assert outcome.exit_code == 0 or "--fail-above" in words, outcome.output
        printed = iter(line.rstrip() for line in outcome.output.splitlines())
        for line in shown:
            assert line.strip() in ("", "...") or line.rstrip() in printed, outcome.output


def test_no_python_example_goes_unchecked():
    unchecked = [page.name for page in PAGES if blocks(page, "python")]
    assert not unchecked, "Write them as pycon blocks, with >>> and what they print."


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.stem)
def test_python_prints_what_is_shown(page, beside_fixtures):
    """A page's `pycon` blocks are one doctest, in which `...` stands for any text."""
    session = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(session, {}, page.name, page.name, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    differences = []
    runner.run(examples, out=differences.append)
    assert not differences, "".join(differences)
    assert any(example.want for example in examples.examples), "Show what an example prints."


@pytest.mark.parametrize("path", generated.FILES)
def test_generated_files_are_current(path):
    is_current = (PROJECT / path).read_text("utf-8") == generated.FILES[path]()
    assert is_current, f"{path} is out of date. Run: {generated.REGENERATE}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

"""Every command meets every wrong kind of input. The `run` fixture lets a traceback through."""

import json
import os
import random
import shutil

import pytest

from tests.support.paths import FIXTURES

PROFILE = FIXTURES / "tasks/scorep-queens-2t"
COMMANDS = [
    "tree", "tasks", "cutoff", "diff", "scaling", "phases", "waits", "tas", "contention", "filter",
    "contention --plan --lscpu", "export -o out.csv", "report -o out.html",
]  # fmt: skip
ENDINGS = ("cubex", "otf2", "prv", "prv.gz", "csv")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words(command, path):
    return [*command.split(), *[path] * (2 if command == "diff" else 1)]


@pytest.mark.parametrize("command", COMMANDS)
def test_what_is_no_input_is_refused_by_name(run, tmp_path, command):
    for ending in ENDINGS:
        (tmp_path / f"junk.{ending}").write_bytes(random.Random(0).randbytes(5000))
        (tmp_path / f"empty.{ending}").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "dangling").symlink_to("gone")
    (tmp_path / "loop").symlink_to("loop")
    shutil.copytree(FIXTURES / "layouts/scorep-v8-bare-crashed", "crashed")
    made = sorted(tmp_path.iterdir())
    for name in [*(each.name for each in made), "missing", "~no-such-user/run", "x" * 300]:
        outcome = run(*words(command, name))
        assert (outcome.exit_code, outcome.stdout) == (2, ""), name
        assert name in outcome.stderr
    assert sorted(tmp_path.iterdir()) == made


@pytest.mark.parametrize("command", ["tasks", "cutoff", "scaling", "phases"])
@pytest.mark.parametrize("name", ["pipe.cubex", "pipe.otf2", "pipe.prv"])
def test_a_pipe_is_not_waited_for_as_a_measurement(run, command, name):
    os.mkfifo(name)
    assert "not a regular file" in run(command, name).stderr


def test_a_profile_is_not_taken_for_a_badly_saved_table(run):
    assert "is a measurement" in run("tas", PROFILE / "profile.cubex").stderr


def test_a_report_names_the_crashed_run_beside_a_table(run, tmp_path):
    shutil.copytree(FIXTURES / "layouts/scorep-v8-bare-crashed", "study/lost")
    shutil.copy(FIXTURES / "tables/overflow.csv", "study")
    outcome = run("report", "study", "-o", "out.html")
    assert outcome.exit_code == 0
    assert "study/lost" in outcome.stderr


@pytest.mark.parametrize("command", ["diff", "scaling", "tas"])
def test_undecodable_bytes_in_a_name(run, command):
    name = os.fsdecode(b"caf\xe9")
    if command == "tas":
        name = shutil.copy(FIXTURES / "tas/fd2_mg.csv", f"{name}.csv")
    else:
        shutil.copytree(PROFILE, name)
    for form in ("table", "csv", "markdown", "json"):
        outcome = run(*words(command, name), "--format", form)
        assert outcome.exit_code == 0
        text = outcome.stdout_bytes.decode("utf-8")
    assert "caf" in json.dumps(json.loads(text))


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("tasks", "tasks/scorep-queens-2t/profile.cubex"),
        ("scaling", "tables/overflow.csv"),
        ("contention", "tables/contention.csv"),
        ("cutoff --threads 4 --creation-cost 1us", "tables/nqueens-depths.csv"),
        ("contention --plan --lscpu", "tables/lscpu-2x2x2.txt"),
        ("tas", "tas/fd2_mg.csv"),
        ("tas", "tas/two_fields.py.log"),
    ],
)
def test_files_cut_short(run, tmp_path, command, source):
    whole, cut = (FIXTURES / source).read_bytes(), tmp_path / (FIXTURES / source).name
    statuses = set()
    for length in range(0, len(whole), len(whole) // 15):
        cut.write_bytes(whole[:length])
        outcome = run(*command.split(), cut)
        statuses.add(outcome.exit_code)
        assert bool(outcome.stdout) == (outcome.exit_code == 0)
    assert statuses - {0} == {2}


def test_paraver_labels_cut_short(run, tmp_path):
    shutil.copytree(FIXTURES / "traces/paraver-ring", "ring")
    assert run("phases", "ring").stderr == ""
    os.truncate("ring/ring.pcf", 60)
    assert "ring.pcf ends in the middle of a line" in run("phases", "ring").stderr


def test_a_paraver_head_without_end(run, tmp_path, monkeypatch):
    monkeypatch.setattr("cubetools.formats.paraver.text._MOST_HEAD_LINES", 10)
    header, records = (FIXTURES / "traces/paraver-ring/ring.prv").read_text().split("\n", 1)
    (tmp_path / "run.prv").write_text(header + "\n#" * 20 + "\n" + records)
    assert "limit of 10 lines" in run("phases", "run.prv").stderr

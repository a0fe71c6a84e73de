"""Any file of a run stands for the run, and a file that cannot be read gets its true cause."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cubetools
from tests.support.paths import FIXTURES, PROJECT

PROFILED = FIXTURES / "tasks/scorep-queens-2t"
TRACED = FIXTURES / "traces/scorep-few-steps"
PROFILE_COMMANDS = ["tree", "tasks", "cutoff", "scaling", "filter", "diff"]
NOTES = ["scorep.cfg", "MANIFEST.md", "scorep.filter", "scorep.log", "scorep.score"]
TRACE_FILES = ["traces.def", "traces", "traces/0.evt", "traces/1.def"]
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9999\n"


@pytest.fixture(autouse=True)
def both(tmp_path, monkeypatch):
    """A folder `run` in the working directory, with a profile and a trace."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(TRACED, "run")
    shutil.copy(PROFILED / "profile.cubex", "run")
    for name in NOTES:
        Path("run", name).touch()
    return Path("run")


def words(command, path):
    return [command, *[path] * (2 if command == "diff" else 1)]


def refusal(run, *words):
    outcome = run(*words)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    return outcome.stderr


@pytest.mark.parametrize("command", [*PROFILE_COMMANDS, "phases"])
def test_any_file_stands_for_its_run(run_json, both, command):
    expected = run_json(*words(command, both))
    others = ["profile.cubex"] * (command == "phases")
    for name in NOTES + TRACE_FILES + others:
        assert run_json(*words(command, both / name)) == expected, name


@pytest.mark.parametrize("name", ["scorep.log", "MANIFEST.md", "traces/0.evt"])
def test_a_report_on_any_file_has_the_whole_run(both, name):
    assert [each.kind for each in cubetools.report(both / name).inputs] == ["profile", "trace"]


def test_names_without_a_folder(both, monkeypatch):
    monkeypatch.chdir(both)
    assert cubetools.load("scorep.cfg").path == Path("profile.cubex")
    monkeypatch.chdir("traces")
    assert cubetools.load_trace("0.evt").end == cubetools.load_trace(TRACED).end


def test_paraver_labels_stand_for_their_own_trace():
    shutil.copytree(FIXTURES / "traces/paraver-ring", "two")
    Path("two/other.prv.gz").write_bytes(gzip.compress(Path("two/ring.prv").read_bytes()))
    shutil.copy("two/ring.pcf", "two/other.pcf")
    Path("two/ring.row").touch()
    assert cubetools.load_trace("two/other.pcf").path == Path("two/other.prv.gz")
    assert cubetools.load_trace("two/ring.row").path == Path("two/ring.prv")


def test_a_stranger_in_the_folder_does_not_stand_for_the_run(run, both):
    shutil.copy(both / "profile.cubex", both / "older.cubex")
    (both / "notes.bin").write_bytes(b"notes")
    assert "no trace" in refusal(run, "phases", both / "older.cubex")
    assert "not a CUBE4 profile" in refusal(run, "tree", both / "notes.bin")


def test_a_study_of_gzipped_profiles(run_json):
    shutil.copytree(FIXTURES / "scaling/strong", "study")
    expected = run_json("scaling", "study")
    for number, path in enumerate(sorted(Path("study").glob("*/profile.cubex"))):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        if number:
            path.unlink()
    for found in (run_json("scaling", "study"), run_json("scaling", *Path().glob("study/*/*.gz"))):
        assert [(each["name"], each["serial_fraction"]) for each in found["series"]] == [
            (each["name"], each["serial_fraction"]) for each in expected["series"]
        ]


@pytest.mark.parametrize("command", [*PROFILE_COMMANDS, "phases", "report"])
@pytest.mark.parametrize(
    ("format", "advice"),
    [
        ("tar", "tar -xf 'a run.tar'"),
        ("gztar", "tar -xf 'a run.tar.gz'"),
        ("xztar", "tar -xf 'a run.tar.xz'"),
        ("zip", "unzip 'a run.zip'"),
    ],
)
def test_a_packed_run_gets_the_command_to_unpack_it(run, command, format, advice):
    name = Path(shutil.make_archive("a run", format, ".", "run")).name
    output = ["-o", "page.html"] if command == "report" else []
    assert advice in refusal(run, *words(command, name), *output)


def test_other_ways_to_pack(run, both):
    Path("packed").mkdir()
    shutil.copy(shutil.make_archive("packed/one", "gztar", ".", "run"), "download")
    assert "tar -xf packed/one.tar.gz" in refusal(run, "scaling", "packed")
    assert "tar -xf download" in refusal(run, "tree", "download")
    (both / "traces.otf2").rename(both / "traces.otf2.gz")
    assert "gunzip -r run" in refusal(run, "phases", both)
    (both / "profile.cubex").rename(both / "profile.cubex.xz")
    assert "unxz run/profile.cubex.xz" in refusal(run, "tree", both)
    assert "gunzip -r run" in refusal(run, "phases", both / "traces.otf2.gz")


@pytest.mark.parametrize(
    "name", ["profile.cubex", "traces.otf2", "traces.def", "traces/0.evt", "traces/1.def"]
)
@pytest.mark.parametrize("cause", ["git lfs pull", "web page", "still being written"])
def test_what_is_not_damage_is_not_called_so(run, both, name, cause):
    whole = (both / name).read_bytes()
    (both / name).write_bytes(
        {
            "git lfs pull": LFS_POINTER.encode(),
            "web page": b"\n<!DOCTYPE html>\n<html>" + b"<p>Sign in</p>" * 99,
            "still being written": b"" if name == "traces.otf2" else whole[: len(whole) // 2],
        }[cause]
    )
    message = refusal(run, "tree" if name == "profile.cubex" else "phases", both)
    assert name in message and cause in message and "damaged" not in message


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("scorep.cfg", "SCOREP_ENABLE_PROFILING=true\n", "error output"),
        ("scorep.cfg", "SCOREP_ENABLE_PROFILING=false\nSCOREP_ENABLE_TRACING=false\n", "off"),
        ("scorep.cfg", "SCOREP_PROFILING_FORMAT='tau_snapshot'\n", "FORMAT=cube4"),
        ("scorep.log", "Out of memory. Please increase SCOREP_TOTAL_MEMORY=16384000", "memory"),
    ],
)
def test_a_run_without_result_is_blamed_only_on_evidence(run, file, text, cause):
    shutil.copytree(FIXTURES / "layouts/scorep-v8-bare-crashed", "lost")
    Path("lost", file).write_text(text)
    message = refusal(run, "tree", "lost")
    assert cause in message
    assert ("memory" in message.lower()) == (cause == "memory")


def test_an_older_otf2_on_the_python_path_is_passed_over(both):
    for name in ("_otf2", "otf2", "otf2-2.3.dist-info"):
        Path("module", name).mkdir(parents=True)
        Path("module", name, "__init__.py").write_text("raise ImportError('too old')")
    Path("module/otf2-2.3.dist-info/METADATA").write_text("Name: otf2\nVersion: 2.3\n")
    done = subprocess.run(
        [sys.executable, "-c", "import cubetools; print(cubetools.load_trace('run').end)"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(PROJECT), "module"])},
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout) == ("", f"{cubetools.load_trace(both).end}\n")

"""Every command that writes, aimed at streams, links, folders and files that must survive."""

import gzip
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import cubetools
from cubetools.formats.output import is_measurement, output_folder
from tests.support.paths import FIXTURES

PROFILE = FIXTURES / "tasks/scorep-queens-2t"
TRACE = FIXTURES / "phases/scorep-two-loops"
WRITERS = {
    "filter": (["filter", PROFILE, "-o"], "out.filter"),
    "header": (["header", "-o"], "out.h"),
    "export": (["export", PROFILE, "--format", "csv", "-o"], "out.csv"),
    "report": (["report", PROFILE, "-o"], "out.html"),
    "plot": (["cutoff", PROFILE, "--plot"], "out.svg"),
}
HEADER = cubetools.header().encode()


def process(*words, **options):
    command = [sys.executable, "-m", "cubetools", *map(str, words)]
    subprocess.run(command, check=True, timeout=120, **options)


@pytest.mark.parametrize("writer", ["filter", "header", "export", "report"])
def test_a_dash_prints_what_the_file_would_hold(run, tmp_path, monkeypatch, writer):
    monkeypatch.chdir(tmp_path)
    words, name = WRITERS[writer]
    run(*words, name)
    assert run(*words, "-").stdout_bytes == Path(name).read_bytes()
    assert [each.name for each in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "words", [["export", PROFILE, "-o"], ["cutoff", PROFILE, "--plot"], ["phases", TRACE, "--cut"]]
)
def test_a_dash_that_cannot_be_served_makes_no_file(run, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    outcome = run(*words, "-")
    assert (outcome.exit_code, outcome.stdout, list(tmp_path.iterdir())) == (2, "", [])


def test_a_file_can_still_be_named_dash(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("header", "-o", "./-")
    assert Path("-").read_bytes() == HEADER


@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/stderr", "/dev/fd/{fd}", "{link}", "{log}"])
def test_a_log_keeps_what_comes_before_and_after(tmp_path, name, mode):
    log, link = tmp_path / "job.log", tmp_path / "link"
    with log.open(mode, buffering=0) as file:
        fd = file.fileno()
        link.symlink_to(f"/dev/fd/{fd}")
        streams = {"/dev/stdout": "stdout", "/dev/stderr": "stderr", "{log}": "stdout"}
        how = {streams[name]: file} if name in streams else {"pass_fds": [fd]}
        file.write(b"before\n")
        process("header", "-o", name.format(fd=fd, link=link, log=log), **how)
        file.write(b"after\n")
    assert log.read_bytes() == b"before\n" + HEADER + b"after\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_log_of_another_process_is_added_to(tmp_path):
    with (tmp_path / "job.log").open("ab", buffering=0) as file:
        file.write(b"before\n")
        process("header", "-o", f"/proc/{os.getpid()}/fd/{file.fileno()}")
    assert (tmp_path / "job.log").read_bytes() == b"before\n" + HEADER


def test_a_filter_joins_a_log_without_the_advice(run, tmp_path):
    (tmp_path / "job.log").write_text("before\n")
    with (tmp_path / "job.log").open("ab") as file:
        process("filter", PROFILE, "-o", "/dev/stdout", stdout=file)
    assert (tmp_path / "job.log").read_text() == "before\n" + run("filter", PROFILE).stdout


def test_a_named_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        cubetools.header(tmp_path / "pipe")
        assert reader.read() == HEADER
    assert (tmp_path / "pipe").is_fifo()


def test_a_terminal_is_written_to():
    ours, theirs = os.openpty()
    cubetools.header(os.ttyname(theirs))
    assert os.read(ours, 10) == HEADER[:10].replace(b"\n", b"\r\n")[:10]
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("writer", WRITERS)
def test_an_overwritten_file_keeps_its_mode_and_links(run, tmp_path, writer):
    words, name = WRITERS[writer]
    file = tmp_path / "private"
    file.write_text("old")
    file.chmod(0o640)
    os.utime(file, (0, 0))
    (tmp_path / name).symlink_to(file)
    (tmp_path / "snapshot").hardlink_to(file)
    assert run(*words, tmp_path / name).exit_code == 0
    assert (tmp_path / name).is_symlink() and (tmp_path / "snapshot").read_text() == "old"
    status = file.stat()
    assert stat.S_IMODE(status.st_mode) == 0o640 and status.st_size > 3 and status.st_mtime > 0


def test_root_keeps_the_owner_and_others_respect_write_protection(run, tmp_path):
    file = tmp_path / "out.h"
    file.write_text("old")
    file.chmod(0o444)
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
        assert run("header", "-o", file).exit_code == 0
        assert (file.stat().st_uid, file.stat().st_gid) == (1234, 5678)
    else:
        assert (run("header", "-o", file).exit_code, file.read_text()) == (2, "old")


def test_a_loop_of_links_stays(run, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert run("header", "-o", tmp_path / "loop").exit_code == 2
    assert (tmp_path / "loop").is_symlink()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_profile_under_any_name_survives(run, tmp_path, writer):
    words, name = WRITERS[writer]
    profile = shutil.copyfile(PROFILE / "profile.cubex", tmp_path / name)
    assert "belongs to a measurement" in run(*words, profile).stderr
    assert profile.read_bytes() == (PROFILE / "profile.cubex").read_bytes()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_each_kind_of_recording_is_told_by_its_content(tmp_path, pack):
    for pattern in ("*.cubex", "*.otf2", "*.def", "*.evt", "*.prv", "tas/fd2*"):
        (tmp_path / "renamed").write_bytes(pack(min(FIXTURES.rglob(pattern)).read_bytes()))
        assert is_measurement(tmp_path / "renamed"), pattern


@pytest.mark.parametrize("name", ["other.cubex.gz", "A.CUBEX", "a.prv.xz", "a.pcf", "old.cube"])
def test_a_damaged_recording_is_told_by_its_name(run, tmp_path, name):
    (tmp_path / name).write_text("cut short")
    assert run("filter", PROFILE, "-o", tmp_path / name).exit_code == 2
    assert (tmp_path / name).read_text() == "cut short"


def test_a_filter_may_be_rewritten_except_in_a_run(run, tmp_path):
    assert [run("filter", PROFILE, "-o", tmp_path / "scorep.filter").exit_code for _ in "12"] == [
        0,
        0,
    ]
    (tmp_path / "scorep.cfg").touch()
    for name in ("scorep.filter", "scorep.cfg"):
        assert run("filter", PROFILE, "-o", tmp_path / name).exit_code == 2


def test_a_cut_fills_the_working_directory_in_place(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inode = tmp_path.stat().st_ino
    assert run("phases", TRACE, "--cut", ".").exit_code == 0
    names = {"traces", "traces.def", "traces.otf2", "phase-2"}
    assert tmp_path.stat().st_ino == inode and {each.name for each in Path().iterdir()} == names
    assert cubetools.load_trace("traces.otf2").duration_s > 0
    assert "not empty" in run("phases", TRACE, "--cut", ".").stderr


def test_what_reaches_the_folder_meanwhile_survives(tmp_path):
    with pytest.raises(cubetools.OutputError, match="not empty"), output_folder(tmp_path) as draft:
        (draft / "a").write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]

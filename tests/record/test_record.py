import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cubetools
from cubetools.errors import CubetoolsError
from cubetools.runtime.launch import forwarding
from tests.support.paths import FIXTURES, PROJECT

HEALTHY, WAITING = FIXTURES / "holdups/healthy", FIXTURES / "holdups/few"
SLOWED = FIXTURES / "layouts/scorep-v8-functions"
CUBETOOLS = [sys.executable, "-m", "cubetools"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(PROJECT))
    for name in [each for each in os.environ if each.startswith(("SCOREP_", "OMP"))]:
        monkeypatch.delenv(name)


def app(plain, *words, filtered=HEALTHY):
    stand_in = Path(__file__).with_name("stand_in.py")
    return [sys.executable, *map(str, [stand_in, plain, filtered]), *words]


def calls():
    return [json.loads(line) for line in Path("calls.jsonl").read_text().splitlines()]


def seen(name):
    return [call.get(name) for call in calls()]


def executable(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    Path(name).chmod(0o755)
    return f"./{name}"


def test_a_healthy_program_runs_once_and_gets_its_report():
    result = cubetools.record(app(HEALTHY), folder="runs", output="page.html")
    assert seen("SCOREP_ENABLE_TRACING") == ["false"]
    assert result.findings == cubetools.report("runs").findings
    assert result.to_dict()["inputs"][0]["path"] == "runs/profile/profile.cubex"
    assert "<html" in Path("page.html").read_text()


def test_waiting_is_traced_with_enough_memory():
    result = cubetools.record(app(WAITING), folder="runs")
    assert seen("SCOREP_ENABLE_TRACING") == ["false", "true"]
    assert seen("SCOREP_PAGE_SIZE") == ["256k", "8k"]
    needed = cubetools.filter(WAITING).to_dict()["memory_bytes"]
    assert int(seen("SCOREP_TOTAL_MEMORY")[1].removesuffix("M")) << 20 >= needed
    # The trace is evidence on the profiled run, and no second run to compare it with.
    assert [each.cause for each in result.findings if each.cause] == ["too_few_tasks"]
    assert "diff" not in [part.analysis for part in result.parts]
    assert any("traces.otf2" in part.command for part in result.parts if part.analysis == "tasks")


def test_overhead_is_filtered_and_stays_out_of_the_report():
    result = cubetools.record(app(SLOWED), folder="runs")
    assert seen("SCOREP_FILTERING_FILE") == [None, str(Path("runs/profile.filter").absolute())]
    assert "MANGLED is_safe" in Path("runs/profile/scorep.filter").read_text()
    assert Path("runs/superseded/unfiltered/profile.cubex").exists()
    assert [each["path"] for each in result.to_dict()["inputs"]] == ["runs/profile/profile.cubex"]


@pytest.mark.parametrize(("size", "warned"), [("100B", True), (0, False)])
def test_no_trace_beyond_the_budget(size, warned):
    result = cubetools.record(app(WAITING), max_size=size)
    assert seen("SCOREP_ENABLE_TRACING") == ["false"]
    assert any("No trace was recorded" in each for each in result.warnings) == warned


def test_more_is_filtered_where_that_makes_the_trace_fit():
    size = cubetools.filter(WAITING).to_dict()["total_trace_bytes"]
    cubetools.record(app(WAITING, filtered=WAITING), folder="runs", max_size=size - 1)
    assert seen("SCOREP_FILTERING_FILE") == [None, str(Path("runs/trace.filter").absolute())]
    assert "EXCLUDE" in Path("runs/trace/scorep.filter").read_text()


def test_a_study_takes_turns_and_is_announced(run):
    outcome = run("record", "--threads", "1,2", "--repeats", 2, "--folder", "s", *app(HEALTHY))
    assert seen("OMP_NUM_THREADS") == ["2", "1", "2", "1"]
    assert sorted(each.name for each in Path("s").iterdir()) == [
        f"profile-{threads}t-r{repeat}" for threads in (1, 2) for repeat in (1, 2)
    ]
    assert "4 to 6 times" in outcome.stderr.splitlines()[0]
    assert "OMP_NUM_THREADS was 1, but the program ran on" in outcome.stderr


def test_two_repeats_are_no_before_and_after():
    result = cubetools.record(app(HEALTHY), repeats=2)
    assert "diff" not in [part.analysis for part in result.parts]


def test_nothing_is_overwritten():
    command = executable("app", f"#!/bin/sh\n{shlex.join(app(HEALTHY))}\n".encode())
    for _ in range(2):
        cubetools.record(command)
    first, second = (Path(each).parent.name for each in seen("SCOREP_EXPERIMENT_DIRECTORY"))
    assert (first, second) == ("record-app", "record-app-2")
    with pytest.raises(CubetoolsError, match="record-app exists"):
        cubetools.record(command, folder=first)
    assert len(calls()) == 2


def test_the_users_variables_stay_unless_they_would_spoil_the_runs(run, monkeypatch):
    Path("mine.filter").write_text("# mine\n")
    kept = {"SCOREP_METRIC_PAPI": "PAPI_TOT_INS", "SCOREP_TOTAL_MEMORY": "77M"}
    replaced = {"SCOREP_ENABLE_PROFILING": "false", "SCOREP_PROFILING_FORMAT": "none"}
    for name, value in (kept | replaced | {"SCOREP_FILTERING_FILE": "mine.filter"}).items():
        monkeypatch.setenv(name, value)
    outcome = run("record", *app(HEALTHY))
    (call,) = calls()
    assert kept.items() <= call.items()
    assert [call[name] for name in replaced] == ["true", "cube4"]
    assert call["SCOREP_FILTERING_FILE"] == str(Path("mine.filter").absolute())
    assert "Your SCOREP_PROFILING_FORMAT=none does not apply" in outcome.stderr


def test_no_shell_reads_the_arguments(run):
    words = ["$HOME", "a b; touch made", "*", "--threads", ""]
    run("record", "--", *app(HEALTHY, *words))
    assert seen("words") == [words]


@pytest.mark.parametrize("is_pipe", [True, False])
def test_every_run_gets_the_input_and_json_stays_clean(is_pipe):
    text = "0123456789\n" * 20_000
    Path("input").write_text(text)
    command = [*CUBETOOLS, "record", "--repeats=2", "--format=json", *app(HEALTHY, "read")]
    with Path("input").open() as file:
        source = {"input": text} if is_pipe else {"stdin": file}
        done = subprocess.run(command, capture_output=True, text=True, check=True, **source)
    assert seen("input") == [text, text]
    assert "findings" in json.loads(done.stdout)
    assert done.stderr.count("the program's own output") == 2


@pytest.mark.parametrize(("word", "status", "runs"), [("fail-2", 7, 2), ("unhappy", 3, 1)])
def test_a_failure_stops_the_study_and_keeps_what_was_measured(run, word, status, runs):
    outcome = run("record", "--repeats", 3, "--folder", "runs", *app(HEALTHY, word))
    assert (outcome.exit_code, len(calls())) == (2, runs)
    assert f"exit status {status}" in outcome.stderr
    assert "cubetools report runs" in outcome.stderr
    assert cubetools.report("runs").to_dict()["inputs"]


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interruption_ends_the_program_and_keeps_what_was_measured(send, number):
    command = [*CUBETOOLS, "record", "--repeats=3", "--folder=runs", *app(HEALTHY, "hang-2")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        child = next(int(line.split()[1]) for line in process.stdout if "hanging" in line)
        send(process.pid, number)
        assert "cubetools report runs" in process.stderr.read()
    assert process.returncode == -number
    assert Path("runs/profile-r1/profile.cubex").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


@pytest.mark.parametrize(
    ("marks", "line"),
    [
        (b"GOMP_parallel", "gcc -g -O2 -fopenmp SOURCES -o ./app"),
        (b"GOMP_parallel libstdc++", "g++ -g -O2 -fopenmp"),
        (b"GOMP_parallel _gfortran_st_write", "gfortran -g -O2 -fopenmp"),
        (b"__kmpc_fork_call clang version 16", "--thread=omp:ompt clang -g -O2 -fopenmp"),
        (b"MPI_Init", "mpicc -g -O2 SOURCES"),
        (b"mpi_init_ _gfortran_st_write GOMP_parallel", 'FC="scorep --io=posix mpif90 -g"'),
    ],
)
def test_a_plain_build_gets_its_compilers_line_without_running(run, marks, line):
    outcome = run("record", "env", executable("app", b"\x7fELF" + marks))
    assert outcome.exit_code == 2
    assert "./app was built without Score-P" in outcome.stderr
    assert line in outcome.stderr
    assert [each.name for each in Path().iterdir()] == ["app"]


def test_a_run_that_measures_nothing_names_both_causes(run):
    outcome = run("record", "--repeats", 3, "--folder", "runs", *app(HEALTHY, "unmeasured"))
    assert (outcome.exit_code, len(calls())) == (2, 1)
    assert "scorep --io=posix" in outcome.stderr
    assert "--export=ALL" in outcome.stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["./absent"], "no such program"),
        (["A=1", "true"], "no shell"),
        (["--threads", "1,x", *app(HEALTHY)], "as 1,2,4"),
        (["--threads", "0", *app(HEALTHY)], "at least 1"),
        (["-o", "page.txt", *app(HEALTHY)], "ends in .html"),
        (["-o", "absent/page.html", *app(HEALTHY)], "no folder absent"),
    ],
)
def test_mistakes_are_refused_before_any_run(run, words, message):
    outcome = run("record", *words)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert not list(Path().iterdir())


def test_open_mpi_alone_is_told_what_to_pass_on(monkeypatch):
    monkeypatch.setenv("SCOREP_TIMER", "tsc")
    mpirun, options = executable("bin/mpirun", b""), ["-x", "A", "-x", "SCOREP_TIMER"]
    assert forwarding([mpirun, "a"], {"A": "1"}) == [mpirun, "a"]
    executable("bin/ompi_info", b"")
    both = forwarding(["time", mpirun, "a", ":", "b"], {"A": "1"})
    assert both == ["time", mpirun, *options, "a", ":", *options, "b"]


def test_a_dry_run_prints_a_script_that_does_the_same(run, monkeypatch):
    words = ["it's", "$(touch made)"]
    command = app(SLOWED, *words, filtered=WAITING)
    script = run("record", "--dry-run", "--folder", "my runs", *command).stdout
    assert not list(Path().iterdir())
    executable("bin/cubetools", f'#!/bin/sh\nexec "{sys.executable}" -m cubetools "$@"\n'.encode())
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)
    assert seen("SCOREP_ENABLE_TRACING") == ["false", "false", "true"]
    assert seen("words") == [words] * 3
    assert "MANGLED is_safe" in Path("my runs/trace/scorep.filter").read_text()

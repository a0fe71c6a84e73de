"""Which analyses `report` runs on which inputs, and what it says about the rest."""

import shlex
import shutil

import pytest

import cubetools
from tests.support.cube_writer import Node, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import chain, program

TASKS, SCALING, TABLES = FIXTURES / "tasks", FIXTURES / "scaling", FIXTURES / "tables"
HYBRID = FIXTURES / "phases" / "scorep-hybrid"
ANALYSES = {"tree", "tasks", "cutoff", "diff", "scaling", "phases", "waits", "contention", "tas"}


def keys(report):
    return " ".join(part.key for part in report.parts)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ([TASKS / "scorep-queens-1t"], "tree tasks cutoff"),
        (
            [TASKS / "scorep-queens-2t", TASKS / "scorep-queens-1t"],
            "tree tree-2 tasks cutoff diff scaling",
        ),
        (
            [TASKS / "scorep-queens-1t", TASKS / "scorep-fib-1t"],
            "tree tree-2 tasks tasks-2 cutoff cutoff-2",
        ),
        ([TASKS / "scorep-flat-1t"] * 2, "tree tasks cutoff"),
        ([SCALING / "strong"], "tree diff scaling"),
        ([SCALING / "weak"], "tree scaling"),
        ([FIXTURES / "traces" / "paraver-ring"], "tree scaling phases waits"),
        ([TABLES / "contention.csv", TABLES / "overflow.csv"], "scaling contention"),
        ([FIXTURES / "layouts" / "scorep-v8-thread-tuple"], "tree tasks cutoff"),
    ],
)
def test_the_inputs_pick_the_analyses(inputs, expected):
    report = cubetools.report(inputs)
    assert keys(report) == expected
    explained = {each.analysis for each in report.left_out if each.reason}
    assert explained | {part.analysis for part in report.parts} == ANALYSES


@pytest.mark.parametrize(
    ("inputs", "narrow"),
    [([HYBRID / "traces.otf2"], {}), ([HYBRID], {"from_": 0.01}), ([HYBRID], {"phase": 2})],
)
def test_a_trace_stands_for_a_profile(run, inputs, narrow):
    report = cubetools.report(inputs, **narrow)
    assert keys(report) == "tree scaling phases waits"
    assert [each.kind for each in report.inputs].count("trace") == 1
    for part in report.parts:
        assert run(*shlex.split(part.command)[1:]).stdout == part.result.render()


def test_runs_that_name_no_program_are_not_taken_for_one(tmp_path):
    for name in ("ours", "theirs"):
        write_cube(tmp_path / name, program("program", Node(f"solve_{name}", 1.0)))
    assert keys(cubetools.report(tmp_path / "ours", tmp_path / "theirs")) == "tree tree-2"


def test_fewer_workers_are_the_base():
    report = cubetools.report(TASKS / "scorep-queens-2t", TASKS / "scorep-queens-1t")
    assert report["diff"].description.subject == "queens on 1 thread → queens on 2 threads"


def test_two_folders_of_repeats_are_compared(tmp_path):
    for side, times in {"before": (1.0, 1.1, 0.9), "after": (2.0, 2.1, 1.9)}.items():
        for at, time in enumerate(times):
            write_cube(tmp_path / side / f"r{at}", program("app", Node("solve", time)))
    wall = cubetools.report(tmp_path / "before", tmp_path / "after")["diff"].to_dict()["wall_time"]
    assert (wall["delta_s"], wall["significant"]) == (1.0, True)


def test_tables_of_depths_and_of_errors(tmp_path):
    errors = tmp_path / "errors.csv"
    errors.write_text("dofs,error,time_s\n100,1e-2,0.1\n400,2.5e-3,0.4\n1600,6e-4,1.7\n")
    report = cubetools.report(TABLES / "nqueens-depths.csv", errors, threads=8, creation_cost=85e-8)
    assert keys(report) == "cutoff tas"
    assert report["cutoff"].to_dict()["recommendations"][0]["cutoff"] == 3


def test_column_names_the_headings_of_a_table(run, tmp_path):
    table = tmp_path / "times.csv"
    table.write_text("gangs,lap\n1,8\n2,5\n4,4\n")
    refused = run("report", table, "-o", tmp_path / "page.html")
    assert refused.exit_code == 2 and "--column" in refused.stderr
    named = ["--column", "workers=gangs", "--column", "time=lap"]
    assert run("report", table, *named, "-o", tmp_path / "page.html").exit_code == 0
    (part,) = cubetools.report(table, columns={"workers": "gangs", "time": "lap"}).parts
    assert [each["speedup"] for each in part.result.to_dict()["series"][0]["runs"]] == [1, 1.6, 2]
    assert run(*shlex.split(part.command)[1:]).stdout == part.result.render()


@pytest.mark.parametrize(
    ("source", "cause"),
    [(TABLES / "overflow.csv", "No column is read as"), (TASKS / "scorep-flat-1t", "no input is")],
)
def test_a_column_that_fits_no_input_is_refused(source, cause):
    with pytest.raises(cubetools.InputError, match=cause):
        cubetools.report(source, columns={"colour": "red"})


def test_one_problem_is_one_finding_with_one_stake():
    report = cubetools.report(TASKS / "scorep-msort-1t", TASKS / "scorep-msort-2t")
    (finding,) = [each for each in report.findings if each.cause == "tasks_too_small"]
    assert finding is report.findings[0]
    shown = {each.stake_s for part in report.parts for each in part.description.findings}
    assert shown - {None} == {finding.stake_s}


def test_each_sections_command_gives_its_result(run):
    report = cubetools.report(SCALING / "strong", TASKS / "scorep-queens-2t", threads=8, weak=False)
    for part in report.parts:
        assert run(*shlex.split(part.command)[1:]).stdout == part.result.render()


def test_bad_runs_in_a_folder_are_left_out_and_named(run, tmp_path):
    study = shutil.copytree(SCALING / "strong", tmp_path / "study")
    (study / "scorep_amdahl_Ox4_sum" / "profile.cubex").unlink()
    (study / "scorep_amdahl_Ox8_sum" / "profile.cubex").write_bytes(b"cut short")
    outcome = run("report", study, "-o", tmp_path / "page.html")
    assert outcome.exit_code == 0
    for text in (outcome.stderr, (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "Ox4_sum" in text and "Ox8_sum" in text


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (FIXTURES / "nowhere", "does not exist"),
        (FIXTURES / "layouts" / "scorep-v8-bare-crashed", "crashed"),
        (FIXTURES / "programs" / "fib.c", "fib.c"),
        (TABLES / "nqueens-depths.csv", "--threads"),
    ],
)
def test_a_named_input_that_is_of_no_use_is_refused(run, tmp_path, bad, cause):
    outcome = run("report", TASKS / "scorep-flat-1t", bad, "-o", tmp_path / "page.html")
    assert outcome.exit_code == 2 and cause in outcome.stderr
    assert not any(tmp_path.iterdir())


def test_a_wrong_option_is_refused():
    with pytest.raises(cubetools.InputError, match="fraction"):
        cubetools.report(TASKS / "scorep-flat-1t", target=5)


def test_a_table_of_something_else_is_refused(tmp_path):
    (tmp_path / "fruit.csv").write_text("fruit,price\napple,3\n")
    with pytest.raises(cubetools.InputError, match="no table or log that an analysis reads"):
        cubetools.report(tmp_path / "fruit.csv")


def test_the_output_is_a_page_and_never_an_input(run, tmp_path):
    profile = write_cube(tmp_path / "run.cubex", Node("main", 1.0))
    before = profile.read_bytes()
    (tmp_path / "link.html").symlink_to(profile)
    for output in (profile, tmp_path / "link.html"):
        assert run("report", profile, "-o", output).exit_code == 2
    assert profile.read_bytes() == before


def test_a_large_tree_is_thinned_to_its_heavy_paths(tmp_path):
    groups = [
        Node(f"group{at}", 0.0, 1, [Node(f"leaf{at}_{k}_{'x' * 200}", 1e-3) for k in range(100)])
        for at in range(100)
    ]
    groups[70].children[3].children = [Node("the_needle", 50.0)]
    page = cubetools.report(write_cube(tmp_path / "run", Node("main", 0.0, 1, groups))).render(
        "html"
    )
    assert len(page.encode()) < 2_000_000
    assert ">the_needle" in page and "of 10,102 rows" in page


def test_a_tree_5000_deep(run, tmp_path):
    runs = [write_cube(tmp_path / f"run{time}", chain(5000, time)) for time in (1, 2)]
    assert run("report", *runs, "-o", tmp_path / "page.html").exit_code == 0
    assert (tmp_path / "page.html").stat().st_size < 5_000_000

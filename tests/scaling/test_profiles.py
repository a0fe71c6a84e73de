"""Studies of Score-P profiles."""

import shutil

import pytest

import cubetools
from cubetools.analysis.runs import region_loads
from tests.support.cube_writer import Node, omp, task_holder, write_cube
from tests.support.paths import FIXTURES

RUNS = FIXTURES / "scaling"


def mpi(name, time):
    return Node(name, time, paradigm="mpi")


def team(call):
    return omp("parallel", "a.c:1", children=[call])


def only_run(path):
    return cubetools.scaling(path).to_dict()["series"][0]["runs"][0]


@pytest.mark.parametrize(("study", "law"), [("strong", "amdahl"), ("weak", "gustafson")])
def test_recorded_studies_have_a_serial_tenth(run_json, study, law):
    (series,) = run_json("scaling", RUNS / study, f"--{study}")["series"]
    assert (series["law"], series["law_fits"]) == (law, True)
    assert series["serial_fraction"] == pytest.approx(0.1, rel=0.03)
    assert [run["workers"] for run in series["runs"]] == [1, 2, 4, 8, 16, 32]
    assert series["runs"][4]["speedup"] == pytest.approx(6.4 if law == "amdahl" else 14.5, 0.01)


def test_two_studies_given_together_stay_apart():
    runs = sorted([*RUNS.glob("strong/*"), *RUNS.glob("weak/*")], key=lambda path: path.name[::-1])
    laws = cubetools.scaling(runs, runs[0]).laws
    assert list(laws["law"]) == ["amdahl", "gustafson"]


def test_the_serial_function_is_blamed():
    result = cubetools.scaling(RUNS / "strong")
    (series,) = result.series
    worst = series.losses[0]
    assert (worst.caller, worst.cause) == ("read_input", "serial")
    assert result.findings[1].cause == "serial"
    assert worst.loss_s == pytest.approx(0.2 * 31 / 32, rel=0.01)
    assert sum(each.loss_s for each in series.losses) == pytest.approx(series.lost_s, rel=0.01)
    assert [each.key for each in result.description.figures] == ["speedup", "efficiencies", "load"]
    assert max(map(len, result.render().splitlines())) <= 80


def test_global_efficiency_follows_from_the_times():
    runs = cubetools.scaling(RUNS / "strong").to_dict()["series"][0]["runs"]
    first = runs[0]["pop"]["parallel_efficiency"]
    expected = [first * run["efficiency"] for run in runs]
    assert [run["pop"]["global_efficiency"] for run in runs] == pytest.approx(expected)


def test_one_recorded_run_has_an_imbalance_of_two():
    run = only_run(cubetools.load(RUNS / "scorep-skewed-4t"))
    assert run["load_imbalance"] == pytest.approx(2, rel=0.01)
    assert run["balance_gain_s"] == pytest.approx(0.3, rel=0.01)
    assert run["regions"][0]["caller"] == "solve_block"


def test_the_box_packers_of_the_bioexcel_course(tmp_path):
    tree = Node("main", children=[Node("pack", [6, 1, 3, 2]), mpi("MPI_Barrier", [0, 5, 3, 4])])
    run = only_run(write_cube(tmp_path / "run", tree, ranks=4))
    assert (run["load_imbalance"], run["balance_gain_s"], run["time_s"]) == (2, 3, 6)


def hybrid_run(path):
    """Two ranks of two threads, for 10 s. Useful times are 8, 4, 5 and 3 s."""
    team = [omp("for", "a.c:2", [6, 4, 4, 3]), omp("implicit barrier", "a.c:3", [0, 2, 1, 2])]
    calls = [
        Node("set_up", [2, 0, 1, 0]),
        omp("parallel", "a.c:1", children=team),
        mpi("MPI_Allreduce", [2, 0, 4, 0]),
    ]
    return write_cube(path, Node("main", children=calls), ranks=2, threads=2)


def test_the_hybrid_hierarchy(tmp_path):
    assert only_run(hybrid_run(tmp_path / "run"))["pop"] == pytest.approx(
        {
            "global_efficiency": None,
            "parallel_efficiency": 0.5,
            "load_balance": 5 / 8,
            "communication_efficiency": 0.8,
            "serialisation_efficiency": None,
            "transfer_efficiency": None,
            "io_efficiency": None,
            "computation_scalability": None,
            "instruction_scalability": None,
            "ipc_scalability": None,
            "frequency_scalability": None,
            "mpi_parallel_efficiency": 0.7,
            "mpi_load_balance": 7 / 8,
            "mpi_communication_efficiency": 0.8,
            "omp_parallel_efficiency": 5 / 7,
            "omp_load_balance": 5 / 7,
            "omp_communication_efficiency": 1,
        }
    )


def test_a_profile_read_in_slabs_gives_the_same(tmp_path, monkeypatch):
    whole = only_run(hybrid_run(tmp_path / "run"))
    monkeypatch.setattr(region_loads, "_MOST_VALUES_AT_ONCE", 16)
    assert only_run(tmp_path / "run") == whole


def test_creating_tasks_is_not_useful(tmp_path):
    barrier = omp("implicit barrier", "a.c:9", children=[omp("task", "a.c:5", 10)])
    main = Node("main", children=[omp("parallel", "a.c:1", children=[barrier])])
    tasks = task_holder(omp("task", "a.c:5", 3, children=[omp("create task", "a.c:5", 7)]))
    run = only_run(write_cube(tmp_path / "run", [main, tasks], threads=2))
    assert run["pop"]["parallel_efficiency"] == pytest.approx(0.3)
    assert run["categories"]["creation"] == 7


def test_tasks_are_not_blamed_for_a_function_that_also_runs_outside_them():
    findings = cubetools.scaling(FIXTURES / "holdups" / "serial").findings
    (uneven,) = (each for each in findings if each.evidence == "imbalance")
    assert "read_item" in uneven.action


def test_losses_are_ranked_and_name_causes_not_victims(tmp_path):
    for ranks in (1, 4):
        skew = [1] * ranks if ranks == 1 else [2.5, 0.5, 0.5, 0.5]
        calls = [
            Node("even", 40 / ranks),
            Node("skewed", [each * 8 / ranks for each in skew]),
            Node("repeated", 2),
            mpi("MPI_Allreduce", [0] if ranks == 1 else [1, 5, 5, 5]),
        ]
        write_cube(tmp_path / f"{ranks}", Node("main", children=calls), ranks)
    losses = cubetools.scaling(tmp_path).losses[:3]
    assert losses[["region", "cause", "loss_s"]].to_numpy().tolist() == [
        ["skewed", "imbalance", 3],
        ["repeated", "more work", 1.5],
        ["MPI_Allreduce", "mpi", 1],
    ]


@pytest.mark.parametrize(
    ("call", "times", "ranks", "threads", "cause"),
    [
        (lambda times: Node("solve", times), [7, 3], 2, 1, "rank_imbalance"),
        (lambda times: Node("solve", times), [9, 9], 2, 1, "more_work"),
        (lambda times: mpi("MPI_Allreduce", times), [9, 9], 2, 1, None),
        (lambda times: team(omp("for", "a.c:2", times)), [7, 3], 1, 2, "loop_imbalance"),
        (lambda times: team(Node("solve", times)), [7, 3], 1, 2, None),
    ],
)
def test_a_cause_is_given_where_a_profile_decides(tmp_path, call, times, ranks, threads, cause):
    write_cube(tmp_path / "a", Node("main", children=[call(10)]))
    write_cube(tmp_path / "b", Node("main", children=[call(times)]), ranks, threads)
    finding = cubetools.scaling(tmp_path, weak=False).findings[1]
    assert (finding.evidence, finding.cause) == ("losses", cause)


def test_mpi_and_hybrid_builds_mix(tmp_path):
    write_cube(tmp_path / "a", Node("app_mpi", children=[Node("solve", 8), Node("io", 1)]), 2)
    loop = omp("parallel", "a.c:1", children=[omp("for", "a.c:2", 2)])
    calls = [Node("solve", children=[loop]), Node("io", [1, 0, 0, 0] * 2)]
    write_cube(tmp_path / "b", Node("app_hybrid", children=calls), 2, 4)
    (series,) = cubetools.scaling(tmp_path).series
    assert [series.speedup(run) for run in series.runs] == [1, 3]
    assert [(each.region, each.loss_s) for each in series.losses if each.loss_s] == [("io", 0.75)]


def test_a_crashed_run_is_reported(tmp_path):
    shutil.copytree(RUNS / "strong", tmp_path / "study")
    (tmp_path / "study" / "scorep_amdahl_Ox4_sum" / "profile.cubex").unlink()
    result = cubetools.scaling(tmp_path / "study")
    assert len(result.runs) == 5
    assert "Ox4_sum has no profile" in result.warnings[0]


def test_a_table_can_name_the_folders(tmp_path):
    rows = [f"mine,{path}" for path in RUNS.glob("strong/*")]
    (table := tmp_path / "study.csv").write_text("\n".join(["series,folder", *rows]))
    (series,) = cubetools.scaling(table).series
    assert (series.name, len(series.runs)) == ("mine", 6)


def test_processes_give_what_one_job_gives_and_pass_on_errors(tmp_path):
    for run in range(18):
        write_cube(tmp_path / f"a.p{run % 3 + 1}.r{run}", Node("a", 1 + run / 100), run % 3 + 1)
    assert (
        cubetools.scaling(tmp_path, jobs=2).to_dict()
        == cubetools.scaling(tmp_path, jobs=1).to_dict()
    )
    (tmp_path / "a.p2.r4" / "profile.cubex").write_bytes(b"cut short")
    with pytest.raises(cubetools.InputError, match=r"a\.p2\.r4"):
        cubetools.scaling(tmp_path, jobs=2)


def test_summed_threads_give_no_imbalance(shared):
    run = only_run(shared / "layouts" / "scorep-v8-thread-sum")
    assert (run["workers"], run["load_imbalance"], run["pop"]["load_balance"]) == (2, None, None)

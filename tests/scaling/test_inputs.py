"""Series whose runs differ in steps or in size, and runs that only look like before and after."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import Node, omp, write_cube
from tests.support.paths import FIXTURES
from tests.support.planted_runs import program
from tests.support.traces import paraver_trace


def solver(path, ranks, steps, step_s, exchange_s=1e-3, rounds=1):
    calls = steps * rounds
    reduce = Node("MPI_Allreduce", steps * exchange_s, calls, role="all2all", paradigm="mpi")
    main = Node("main", children=[Node("sweep", steps * step_s, calls), reduce])
    return write_cube(path, program("app", main), ranks=ranks)


def study(*runs, **options):
    return cubetools.scaling(*runs, **options).to_dict()["series"]


@given(st.integers(10, 5000), st.floats(1.1, 3), st.booleans())
def test_runs_with_other_steps_are_compared_per_step(tmp_path_factory, steps, factor, weak):
    folder, more = tmp_path_factory.mktemp("study"), round(steps * factor)
    solver(folder / "p2", 2, steps, 0.08, 0)
    solver(folder / "p16", 16, more, 0.08 / (1 if weak else 8), 0.02 / (1 if weak else 8))
    (series,) = study(folder, weak=weak)
    assert [run["steps"] for run in series["runs"]] == [steps, more]
    assert series["runs"][1]["efficiency"] == pytest.approx(0.8)
    assert series["runs"][1]["pop"]["computation_scalability"] == pytest.approx(1)
    assert series["losses"][0]["region"] == "MPI_Allreduce"


def test_layouts_with_other_steps_are_compared_per_step(tmp_path):
    solver(tmp_path / "scorep_app_4p2_sum", 2, 10, 0.4, 0)
    solver(tmp_path / "scorep_app_4p8_sum", 8, 30, 0.1, 0)
    solver(tmp_path / "scorep_app_8p8_sum", 8, 15, 0.125, 0)
    finding = cubetools.scaling(tmp_path, weak=False).findings[-1]
    assert "4 per node" in finding.headline
    assert "8 per node it takes 1.25× as long" in finding.reason


def test_a_check_in_every_fifth_step_does_not_hide_the_steps(tmp_path):
    for ranks, steps in (1, 27), (2, 34), (4, 48):
        check = Node("MPI_Allreduce", 0.01, -(-steps // 5), role="all2all", paradigm="mpi")
        main = Node("main", children=[Node("relax", steps / ranks, steps), check])
        write_cube(tmp_path / f"p{ranks}", main, ranks=ranks)
    assert [run["steps"] for run in study(tmp_path)[0]["runs"]] == [27, 34, 48]


@pytest.mark.parametrize("rounds", [lambda ranks: ranks, lambda ranks: 64 // ranks])
def test_calls_that_follow_the_ranks_are_no_steps(tmp_path, rounds):
    for ranks in 2, 4, 16:
        solver(tmp_path / f"p{ranks}", ranks, 10, 1 / ranks, 0, rounds(ranks))
    (series,) = study(tmp_path)
    assert [(run["steps"], run["efficiency"]) for run in series["runs"]] == [
        (None, pytest.approx(1))
    ] * 3


def test_lulesh_is_judged_per_step(shared):
    folder = shared / "public" / "series" / "lulesh-weak"
    (series,) = study(folder, weak=True)
    assert [series["runs"][at]["steps"] for at in (0, -1)] == [2588, 6314]
    assert series["runs"][-1]["efficiency"] == pytest.approx(0.96, abs=0.005)
    verdict = cubetools.scaling(folder).findings[0]
    assert "96 % efficient per step" in verdict.headline
    assert "--weak" in verdict.action


@pytest.mark.parametrize(
    "name",
    ["app.p1.size{}.r1", "app.edge{}", "app.p1.t{}", "app-{}", "size_{}", "n={}", "grid-{0}x{0}"],
)
def test_a_series_over_size_gets_its_exponent(tmp_path, name):
    for edge in 12, 24, 96:
        solver(tmp_path / name.format(edge), 1, 100, 1e-6 * edge**3, 0)
    (series,) = study(tmp_path)
    assert (series["scaling"], series["growth_exponent"]) == ("size", pytest.approx(3))
    assert [(run["size"], run["speedup"]) for run in series["runs"]] == [
        (edge, None) for edge in (12, 24, 96)
    ]


def test_a_parameter_with_a_best_value_has_no_exponent(tmp_path):
    for tile, step_s in (8, 0.4), (32, 0.1), (128, 0.5):
        solver(tmp_path / f"app.tile{tile}", 2, 100, step_s)
    result = cubetools.scaling(tmp_path)
    assert result.to_dict()["series"][0]["growth_exponent"] is None
    assert "fastest with tile 32" in result.findings[0].headline


def test_hpccg_grows_with_the_cube_of_its_size(shared):
    (series,) = study(shared / "cases" / "reading" / "hpccg-sizes")
    assert series["growth_exponent"] == pytest.approx(3, abs=0.2)


def test_runs_whose_calls_differ_are_no_repeats(tmp_path):
    for name, steps in ("run1", 100), ("run2", 1000), ("run3", 100):
        solver(tmp_path / name, 2, steps, 0.01)
    assert [[run["repeats"] for run in each["runs"]] for each in study(tmp_path)] == [[2], [1]]


def test_sizes_that_outgrow_the_workers_get_a_hint(tmp_path):
    runs = [solver(tmp_path / f"run-{ranks}", ranks, 10, 1) for ranks in (1, 2, 4)]
    assert "--weak" in cubetools.scaling(runs, sizes=[10, 50, 900]).warnings[0]


def sections(*runs):
    return [(part.analysis, part.label) for part in cubetools.report(*runs).parts]


def test_two_sizes_are_not_before_and_after():
    large, small = FIXTURES / "tasks/scorep-queens-2t", FIXTURES / "task-traces/scorep-queens"
    found = sections(large, small)
    assert {("cutoff", large.name), ("cutoff", small.name)} <= set(found)
    assert "diff" not in dict(found)
    first = cubetools.diff(large, small).findings[0]
    assert "different amounts of work" in first.headline
    assert first.stake_s is None


def test_sizes_in_the_names_are_not_before_and_after(tmp_path):
    runs = [solver(tmp_path / f"app.size{edge}", 1, 10, edge**2) for edge in (10, 20)]
    assert "diff" not in dict(sections(*runs))


@pytest.mark.parametrize("program", ["queens-cut1", "queens-cut3", "bisect-cut2"])
def test_a_cut_off_is_before_and_after(program):
    before, after = (FIXTURES / f"tasks/scorep-{n}-2t" for n in (program.split("-")[0], program))
    assert "diff" in dict(sections(before, after))


def test_set_up_is_not_spread_over_the_steps_of_a_threaded_program(tmp_path):
    """A second of set-up, then steps of 8 cells that take 10 ms each."""
    for threads, steps in (1, 100), (2, 120), (8, 240):
        master = [1] + [0] * (threads - 1)
        cells = Node("cell", steps * 0.08 / threads, steps * 8 // threads)
        region = omp("parallel", "a.c:3", 0, steps, [cells])
        calls = [
            Node("setup", master, master),
            Node("step", 0, [steps * m for m in master], [region]),
        ]
        write_cube(tmp_path / f"t{threads}", Node("main", 0, master, calls), threads=threads)
    (series,) = study(tmp_path)
    assert [run["time_per_step_s"] for run in series["runs"]] == pytest.approx([0.08, 0.04, 0.01])
    assert series["serial_fraction"] == pytest.approx(1 / 9)
    assert (series["losses"][0]["region"], series["losses"][0]["loss_s"]) == ("setup", 7 / 8)


def posix_run(path, threads, generations=1):
    """The main thread reads for 1 s, and then waits while its threads share 8 s of work."""
    created = threads * generations
    main, others = [1] + [0] * created, [0] + [1] * created
    join = Node("pthread_join", [8 / threads * m for m in main], main, [], "wrapper", "pthread")
    work = Node("work", [8 / created * each for each in others], others)
    holder = Node("THREADS", 0, 0, [work], "artificial", "pthread")
    root = program("app", holder, Node("main", main, main, [join]))
    return write_cube(path, root, threads=created + 1)


def test_a_main_thread_that_only_joins_is_no_worker(tmp_path):
    (series,) = study([posix_run(tmp_path / f"n{threads}", threads) for threads in (1, 2, 4)])
    assert [(run["workers"], run["speedup"]) for run in series["runs"]] == [
        (1, 1),
        (2, 1.8),
        (4, 3),
    ]
    assert series["runs"][-1]["useful_s"] == [3, 2, 2, 2]


def test_threads_that_are_created_anew_are_not_counted(tmp_path):
    with pytest.raises(cubetools.InputError, match="EXPERIMENTAL_REUSE"):
        study(posix_run(tmp_path / "run", 2, generations=10))


def test_diff_names_more_steps_on_more_ranks(tmp_path):
    runs = solver(tmp_path / "a", 1, 15, 0.04), solver(tmp_path / "b", 4, 30, 0.01)
    findings = cubetools.diff(*runs).findings
    assert "sweep is called 15 and 120 times" in findings[0].reason
    assert not any("got slower" in each.action for each in findings)


@pytest.mark.parametrize(
    ("text", "workers", "times_s"),
    [
        ("threads,timeMillis\n1,1000\n2,520", [1, 2], [1, 0.52]),
        ("threads,time,unit\n1,2.0,s\n2,600,ms", [1, 2], [2, 0.6]),
        ("nodes,threads,time\n1,32,10\n2,64,6", [32, 64], [10, 6]),
        ("nodes,threads,time\n1,32,10\n2,32,6", [32, 64], [10, 6]),
        ("nodes,gpus_per_node,time\n1,2,10\n2,4,3", [2, 8], [10, 3]),
        ("size,time\n100,1\n200,8", [1, 1], [1, 8]),
    ],
)
def test_units_and_counts_of_tables(tmp_path, text, workers, times_s):
    (table := tmp_path / "times.csv").write_text(text)
    (series,) = study(table)
    assert [run["workers"] for run in series["runs"]] == workers
    assert [run["time_s"] for run in series["runs"]] == pytest.approx(times_s)


def test_a_folder_of_paraver_traces_is_a_study(tmp_path):
    paraver_trace(tmp_path, "1:1:1:1:1:0:100:1", tasks="1(1:1)", name="app-1")
    paraver_trace(tmp_path, "1:1:1:1:1:0:80:1 1:2:1:2:1:0:20:1", "80_ns", name="app-2")
    result = cubetools.scaling(tmp_path)
    assert result.runs.speedup.tolist() == pytest.approx([1, 1.25])
    assert "code outside the recorded functions" in result.findings[1].headline
    with pytest.raises(cubetools.InputError, match=r"Name one: app-1\.prv, app-2\.prv"):
        cubetools.phases(tmp_path)

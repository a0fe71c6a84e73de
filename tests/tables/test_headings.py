"""Which column is which, and which rows are series."""

import random

import pytest

import cubetools
from cubetools import InputError
from cubetools.formats.lscpu import read_node
from cubetools.formats.tables import is_table
from tests.support.paths import FIXTURES

TABLES = FIXTURES / "tables"
TIMES = {1: 100, 2: 52, 4: 28, 8: 16}


@pytest.fixture
def write(tmp_path):
    def written(header, rows, name="times.csv", separator=","):
        lines = [header, *(separator.join(map(str, row)) for row in rows)]
        (path := tmp_path / name).write_text("\n".join(lines) + "\n")
        return path

    return written


@pytest.fixture
def study(write):
    return lambda header, rows, **options: cubetools.scaling(
        write(header, rows), **options
    ).to_dict()


def curves(found):
    return {
        series["name"]: {run["workers"]: run["time_s"] for run in series["runs"]}
        for series in found["series"]
    }


@pytest.mark.parametrize(
    "heading",
    [
        *("nprocs", "Num MPI ranks", "numThreads", "n_cores", "#procs", "OMP_NUM_THREADS", "NP"),
        *(
            "Number of Processors",
            "thread_count",
            "MPIRanks",
            "OpenMP Threads",
            "world_size",
            "nGPUs",
        ),
    ],
)
def test_headings_of_workers(study, heading):
    assert curves(study(f"{heading},seconds", TIMES.items())) == {"times": TIMES}


@pytest.mark.parametrize(
    ("heading", "per_second"),
    [(each, 1) for each in ("MeanTime", "elapsed_sec", "avg_wall_time", "walltime", "time/s")]
    + [(each, 1) for each in ("Total execution time [s]", "time_taken", "max_time", "T_par", "avg")]
    + [(each, 1000) for each in ("mean_ms", "time_ms_median", "ElapsedMs", "sort time (in ms)")]
    + [("runtime_h", 1 / 3600), ("Time (min)", 1 / 60)],
)
def test_headings_of_time(study, heading, per_second):
    rows = [(p, time * per_second, time / 50, 100 / time) for p, time in TIMES.items()]
    found = study(f"threads,{heading},time_std,speedup", rows)
    assert curves(found) == {"times": pytest.approx(TIMES)}
    assert found["table_columns"][0]["used"] == {"threads": "threads", "seconds": heading}
    assert found["table_columns"][0]["ignored"] == ["time_std", "speedup"]


@pytest.mark.parametrize(
    "heading",
    [
        *(
            "time_std",
            "speedup",
            "comm_time",
            "time per step",
            "time/iter",
            "serial_time",
            "cpu_time",
        ),
        *("timestamp", "GB/s", "cells_per_second", "Time (std)", "start_time", "MPITime"),
    ],
)
def test_what_is_not_the_run_time(study, heading):
    with pytest.raises(InputError, match=r"no column 'seconds'|is in 'std'"):
        study(f"threads,{heading}", TIMES.items())
    rows = [(p, 7 + p, time) for p, time in TIMES.items()]
    assert curves(study(f"threads,{heading},elapsed", rows)) == {"times": TIMES}


def test_a_total_of_workers_is_no_time(study):
    with pytest.raises(InputError, match="no column 'seconds'"):
        study("MPI,OMP,Total", [(1, 2, 2), (2, 2, 4)])


def test_one_of_several_parts_is_not_taken_for_the_whole(study):
    with pytest.raises(InputError, match="--column seconds=solve_time or"):
        study("ranks,solve_time,comm_time", [(1, 9, 1), (2, 5, 2)])


def test_two_times_are_asked_about_and_can_be_named(write, run_json):
    table = write("threads,time,wall", [(p, 99 + p, time) for p, time in TIMES.items()])
    with pytest.raises(InputError, match="--column seconds=wall or --column seconds=time"):
        cubetools.scaling(table)
    found = run_json("scaling", table, "--column", "time=wall")
    assert found["series"][0]["runs"][-1]["speedup"] == 6.25
    text = cubetools.scaling(table, columns={"seconds": "Wall"}).render()
    assert "'wall' as seconds. Ignored: 'time'." in " ".join(text.split())


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"time": "wal"}, "no column 'wal'. Did you mean wall"), ({"sconds": "wall"}, "seconds")],
)
def test_a_mistyped_name_is_refused(study, columns, message):
    with pytest.raises(InputError, match=message):
        study("threads,wall", TIMES.items(), columns=columns)


def test_the_other_commands_take_names_too(write):
    levels = write("m,L2,H1,t", [(10**k, 100.0**-k, 10.0**-k, k) for k in (1, 2, 3)])
    found = cubetools.tas(levels, columns={"dofs": "m", "error": "H1"}, accuracy="1e-2").to_dict()
    assert [each["convergence_slope"] for each in found["series"]] == pytest.approx([1])
    for function, name, heading, options in (
        (cubetools.contention, "contention.csv", "seconds", {}),
        (cubetools.cutoff, "nqueens-depths.csv", "depth", {"threads": 4, "creation_cost": 1e-6}),
    ):
        renamed = write((TABLES / name).read_text().replace(heading, "x"), [], name)
        found = function(renamed, columns={heading: "x"}, **options).to_dict()
        assert found["table_columns"][0]["used"][heading] == "x"
        assert found["findings"] == function(TABLES / name, **options).to_dict()["findings"]


@pytest.mark.parametrize(
    ("header", "counts", "workers"),
    [
        ("gpus,ranks", [(1, 8), (1, 16), (1, 32)], [8, 16, 32]),
        ("gpus,ranks", [(1, 1), (2, 1), (4, 1)], [1, 2, 4]),
        ("gpu,threads", [("A100", 1), ("A100", 2), ("A100", 4)], [1, 2, 4]),
        ("cores,threads", [(64, 1), (64, 2), (64, 4)], [1, 2, 4]),
        ("cores,threads", [(4, 1), (4, 2), (4, 8)], [1, 2, 8]),
        ("p,threads", [(1, 4), (2, 4), (4, 4)], [4, 8, 16]),
        ("nprocs,nthreads", [(2, 2), (4, 2), (8, 2)], [4, 8, 16]),
        ("ranks,total_threads", [(1, 2), (2, 4), (4, 8)], [2, 4, 8]),
        ("nodes,edges,threads", [(900, 5000, p) for p in (1, 2, 4)], [1, 2, 4]),
    ],
)
def test_the_workers_among_several_counts(study, header, counts, workers):
    found = study(f"{header},seconds", [(*each, 8 / 2**at) for at, each in enumerate(counts)])
    assert list(curves(found)["times"]) == workers


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("compiler", ("gcc", "icc")),
        ("experiment", ("a", "b")),
        ("path", ("in/a", "in/b")),
        ("chunk", (1, 2)),
        ("learning_rate", (0.1, 0.5)),
        ("tolerance", (0.1, 0.01)),
        ("max_iter", (50, 100)),
        ("time_steps", (50, 100)),
        ("host", ("laptop", "cluster")),
    ],
)
def test_a_setting_makes_series_even_where_the_curves_cross(study, heading, values):
    crossing = [TIMES, {1: 92, 2: 52, 4: 32, 8: 19}]
    rows = [(v, *run) for v, curve in zip(values, crossing, strict=True) for run in curve.items()]
    assert curves(study(f"{heading},workers,seconds", rows)) == {
        f"{heading}={value}": curve for value, curve in zip(values, crossing, strict=True)
    }


def test_serial_variants_beside_one_curve_are_no_repeats(study):
    rows = [(name, 1, 90) for name in "abcde"] + [("omp", *run) for run in TIMES.items()]
    assert curves(study("impl,threads,time", rows))["impl=omp"] == TIMES


@pytest.mark.parametrize(
    ("heading", "value"),
    [(each, "{repeat}") for each in ("run", "RunID", "trial_no", "seed", "iteration", "GFlops")]
    + [(each, "x{repeat}") for each in ("notes", "SLURM_JOB_ID", "run_date")]
    + [("when", "2024-05-0{repeat}"), ("tag", "run{repeat}"), ("hash", "f{repeat}a{p}")]
    + [("score", "{p}.{repeat}5"), ("host", "n{repeat}{p}")],
)
def test_what_counts_repeats_or_was_measured_makes_no_series(study, heading, value):
    rows = [
        (value.format(repeat=repeat, p=p), p, time * slow)
        for repeat, slow in enumerate((1.5, 1, 0.99), 1)
        for p, time in TIMES.items()
    ]
    assert curves(study(f"{heading},workers,seconds", rows)) == {"times": TIMES}


def test_the_user_decides_on_series(study):
    rows = [(run, name, *each) for run in (1, 2) for name in "ab" for each in TIMES.items()]
    found = study("run,cc,workers,seconds", rows, columns={"series": ["run"], "ignore": "cc"})
    assert curves(found) == {"1": TIMES, "2": TIMES}


@pytest.mark.parametrize(
    ("header", "sizes"),
    [
        ("MatrixSize", ["100", "200", "400"]),
        ("num_particles", ["500k", "1M", "2M"]),
        ("grid", ["64x64", "128x64", "128x128"]),
        ("nx,ny", ["64,64", "128,64", "128,128"]),
    ],
)
def test_sizes_that_grow_with_the_workers_make_a_weak_study(study, header, sizes):
    found = study(f"ranks,{header},time", zip((1, 2, 4), sizes, (5, 5, 6), strict=True))
    assert [each["scaling"] for each in found["series"]] == ["weak"]


def test_an_unknown_column_that_grows_with_the_workers_is_pointed_out(study):
    found = study("ranks,photons,time", [(p, 1000 * p, 5) for p in (1, 2, 4)])
    assert "give --weak or --column size='photons'" in found["warnings"][0]


@pytest.mark.parametrize("separator", ["\t", ";", "|", " "])
def test_a_point_among_whole_seconds_is_ambiguous(write, separator):
    header = f"workers{separator}seconds"
    with pytest.raises(InputError, match=r"could be 1\.005 or 1005"):
        cubetools.scaling(write(header, [(1, "1.005"), (2, 523)], separator=separator))


def test_three_decimals_throughout_are_decimals(write):
    table = write("workers\tseconds", [(1, "2.010"), (2, "1.005")], separator="\t")
    assert list(cubetools.scaling(table).runs["time_s"]) == [2.01, 1.005]


def test_the_last_of_many_rows_can_show_the_decimal_mark(write):
    rows = [(1, "4,125"), (2, "2,125")] * 600 + [(4, "0,125")]
    table = write("workers;seconds", rows, separator=";")
    assert list(cubetools.scaling(table).runs["time_s"]) == [4.125, 2.125, 0.125]


def test_spellings_of_one_count_are_repeats(study):
    found = study("workers,seconds", [(1, 9), (2, 4), (2, 5), ("2.0", 9)])
    assert curves(found) == {"times": {1: 9, 2: 5}}


def test_options_take_units(study):
    found = study("workers,seconds", TIMES.items(), efficiency="85%", serial_time="80000ms")
    assert found["series"][0]["max_workers_measured"] == 4
    assert found["series"][0]["runs"][0]["serial_efficiency"] == 0.8


def test_a_table_of_any_name_serves_every_command(write, tmp_path):
    depths = write((TABLES / "nqueens-depths.csv").read_text(), [], "depths.out")
    assert cubetools.cutoff(depths, threads=4, creation_cost=1e-6).recommendations
    assert is_table(write("np,time", TIMES.items(), "results"))
    assert not is_table(write("This took a long time", [], "README"))
    assert not is_table(write("int run(int depth, double time) {", [("f(1, 2);",)], "main.c"))
    (tmp_path / "scorep.cfg").touch()
    assert not is_table(write("type time[s]", [("ALL", 3)], "scorep.score", " "))
    assert not is_table(write("# Experiment directory overview", [], "MANIFEST.md"))


def test_the_shared_cases(shared):
    cases = shared / "cases" / "reading"
    assert list(curves(cubetools.scaling(cases / "tables/one-gpu.csv").to_dict())["one-gpu"]) == [
        8,
        16,
        32,
    ]
    assert len(cubetools.scaling(cases / "tables/crossing.csv").series) == 2
    for name in ("thousands.tsv", "two-times.csv"):
        with pytest.raises(InputError, match="could"):
            cubetools.scaling(cases / "tables" / name)
    assert read_node(cases / "lscpu-cluster.txt").capacity == (2, 1, 4)


def test_clusters_stand_for_sockets(write):
    saved = TABLES / "lscpu-2x2x2.txt"
    arm = write(saved.read_text().replace("Socket", "Cluster"), [], "arm.txt")
    assert cubetools.contention(lscpu=arm).to_dict() == cubetools.contention(lscpu=saved).to_dict()


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", "."), (" ", ".")])
@pytest.mark.parametrize("is_untidy", [False, True])
def test_a_large_table_gives_its_planted_medians(write, separator, mark, is_untidy):
    rng, header = random.Random(1), separator.join(["cc", "job", "np", "time"])
    offsets = [0]
    offsets += [sign * step / 4096 for step in range(1, 2001) for sign in (1, -1)]
    rows = [
        (name, rng.randrange(10**6), p, f"{time * factor + offset:.6f}".replace(".", mark))
        for offset in rng.sample(offsets, len(offsets))
        for name, factor in (("1.1", 1), ("1.10", 2))
        for p, time in TIMES.items()
    ]
    if is_untidy:
        rows[9000:9000] = [(), ("#", *"abcdefgh"), (header,), ("---",)]
        rows += [("1.1", 7, 2, "n/a"), ("Total", 0, 0, 0)]
    table = write(header, rows, separator=separator)
    assert table.stat().st_size > 600_000
    found = cubetools.scaling(table).to_dict()
    assert curves(found) == {"cc=1.1": TIMES, "cc=1.10": {p: 2 * t for p, t in TIMES.items()}}
    assert {run["repeats"] for each in found["series"] for run in each["runs"]} == {4001}
    assert is_untidy == any(f"line {len(rows)} has no time" in each for each in found["warnings"])


@pytest.mark.parametrize(
    ("row", "message"),
    [((2, -3.5), "must be above 0"), ((2, "oops"), "neither a time"), ((2, 3, 5, 6), "no heading")],
)
def test_a_large_table_names_the_line_of_a_fault(write, row, message):
    rows = [(1 + at % 2, 1 + at / 7) for at in range(40_000)]
    rows[30_000] = row
    with pytest.raises(InputError, match=f"line 30002: .*{message}"):
        cubetools.scaling(write("workers,seconds", rows))

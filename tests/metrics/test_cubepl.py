"""The expected values are worked out by hand, or printed by CubeLib 4.8.2's `cube_dump`."""

import csv
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cubetools
from cubetools.profile.cubepl import interpreter
from tests.support.cube_writer import TIME, VISITS, MetricSpec, Node, derived, write_cube

POST, EXCLUSIVE, INCLUSIVE = "POSTDERIVED", "PREDERIVED_EXCLUSIVE", "PREDERIVED_INCLUSIVE"
HERE = "${calculation::callpath::id}"
PER_VISIT = "metric::time() / metric::visits()"
EACH_CALL_PATH = "${i} = 0; while (${i} < ${cube::#callpaths}) { %s ${i} = ${i} + 1; };"


def load(folder, *metrics):
    send = Node("MPI_Send", [1, 3], [2, 2], paradigm="mpi")
    main = Node(
        "main", [2, 0], [1, 0], [Node("solve", [4, 8], [1, 3], [send]), Node("out", [1, 0])]
    )
    return cubetools.load(write_cube(folder, main, ranks=2, metrics=(VISITS, TIME, *metrics)))


@pytest.mark.parametrize(
    ("storage", "exclusive", "inclusive"),
    [
        (POST, [2, 3, 1, 0.5], [19 / 11, 2, 1, 0.5]),
        (EXCLUSIVE, [2, 20 / 3, 2, 1], [35 / 3, 26 / 3, 2, 1]),
    ],
)
def test_a_ratio_is_taken_after_or_before_summing(tmp_path, storage, exclusive, inclusive):
    profile = load(tmp_path, derived("x", storage, PER_VISIT))
    assert profile.totals("x") == pytest.approx(exclusive)
    assert profile.totals("x", inclusive=True) == pytest.approx(inclusive)
    assert profile.values("x")[1] == pytest.approx([4, 8 / 3])


def test_an_inclusive_formula_gives_its_callees_part_away(tmp_path):
    profile = load(tmp_path, derived("x", INCLUSIVE, "max(metric::time(), 4)"))
    assert profile.values("x", inclusive=True).tolist() == [[8, 11], [5, 11], [4, 4], [4, 4]]
    assert profile.totals("x").tolist() == [-5, 8, 8, 8]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2^3^2 - -2^2", 68),
        ("8 / -2 * 2", -2),
        ("0 / 0 + sqrt(-1) + log(-1) + metric::missing()", 0),
        ("1 / 0", math.nan),
        ("pos(1 / 0) + sgn(1 / 0) + max(3, 1 / 0) + min(1, 1 / 0)", 4),
        ("sizeof(cube::region::name)", 4),
        ("|1 - 4| + pos(-2) + neg(-2) + sgn(7) + floor(2.5) + ceil(2.5) // remark", 7),
        ("{ ${a} = 0; if (true or false and false) { ${a} = 1; }; return ${a}; }", 0),
        ('{ ${a}[2] = "12.5x"; ${a} = 1; return ${a}[2] + ${a}[0] + ${a}[9]; }', 13.5),
        ("${cube::region::begin::line}[0] + 1", 0),
        ("defined(time) + 2 * defined(nothing)", 1),
        ("${cube::#locations} * ${cube::#callpaths}", 8),
        ("metric::call::time(1, i) + metric::fixed::time()", 35),
    ],
)
def test_the_language(tmp_path, formula, expected):
    values = load(tmp_path, derived("x", EXCLUSIVE, formula)).values("x")
    assert values == pytest.approx(np.full((4, 2), expected), nan_ok=True)


def test_each_value_takes_its_own_branch_and_number_of_rounds(tmp_path):
    formula = """{ ${k} = 0; while (${k} < metric::visits()) { ${k} = ${k} + 2; };
        if (metric::time() > 3) { ${a} = 100; } elseif (metric::time() == 1) { ${a} = 10; }
        else { ${a} = 1000 * ${calculation::sysres::id}; }; return ${a} + ${k}; }"""
    values = load(tmp_path, derived("x", EXCLUSIVE, formula)).values("x")
    assert values.tolist() == [[2, 1000], [102, 104], [12, 1002], [12, 1002]]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "${name} = ${cube::region::name}[${cube::callpath::calleeid}[${i}]];"
            'if (${name} =~ /^MPI_[[:alpha:]]+$/ or ${name} seq "OUT") { ${m}[${i}] = 1; };',
            [0, 0, 1, 1],
        ),
        ("${m}[${i}] = ${m}[${cube::callpath::parent::id}[${i}]] + 1;", [1, 2, 3, 2]),
        ("${sum} = ${sum} + ${i}; ${m}[${i}] = ${sum};", [0, 1, 3, 6]),
        ("if (${i} != 2) { ${last} = ${i}; }; ${m}[${i}] = ${last};", [0, 1, 1, 3]),
        ("${m}[3 - ${i}] = ${i};", [3, 2, 1, 0]),
        ("if (${i} < 3) { ${m} = ${i}; };", [2, 0, 0, 0]),
    ],
)
def test_initialisation_loops_whose_rounds_may_depend_on_each_other(tmp_path, body, expected):
    init = f"{{ global(m); {EACH_CALL_PATH % body} return 0; }}"
    profile = load(tmp_path, derived("x", POST, f"${{m}}[{HERE}]", init))
    assert profile.totals("x").tolist() == expected


def test_an_operand_that_only_some_blocks_need(tmp_path, monkeypatch):
    monkeypatch.setattr("cubetools.profile.metric.BLOCK_VALUES", 2)
    profile = load(tmp_path, derived("x", POST, f"({HERE} == 1) * metric::time()"))
    assert profile.values("x", inclusive=True).tolist() == [[0, 0], [5, 11], [0, 0], [0, 0]]


def test_a_maximum_over_locations_is_summed_over_call_paths(tmp_path):
    profile = load(tmp_path, derived("x", EXCLUSIVE, "metric::time()", aggr="max(arg1, arg2)"))
    assert profile.totals("x", inclusive=True).tolist() == [14, 11, 3, 1]


def test_narrowing_keeps_the_files_masks(tmp_path):
    init = "{ global(m); ${m}[2] = 1; return 0; }"
    path = load(
        tmp_path,
        derived("mpi", EXCLUSIVE, f"${{m}}[{HERE}] * metric::time(e)", init),
        derived("rest", POST, "metric::time() - metric::mpi()"),
    ).path
    part = cubetools.load(path, root="solve")
    assert (part.total("mpi"), part.total("rest")) == (4, 12)
    assert cubetools.tree(path, "rest", ranks=1).to_dict()["total"] == 8


def test_formulas_see_the_idle_threads_that_time_leaves_out(tmp_path):
    idle = MetricSpec("omp_idle_threads", storage="INCLUSIVE", unit="sec")
    busy = derived("x", EXCLUSIVE, "metric::time(e) - metric::omp_idle_threads(e)")
    main = Node("main", [5, 5], metrics={"omp_idle_threads": [0, 4]})
    path = write_cube(tmp_path, main, threads=2, metrics=(TIME, idle, busy))
    assert cubetools.load(path).values("x").tolist() == [[5, 1]]


@pytest.mark.parametrize(
    ("formula", "init", "reason"),
    [
        ("{ while (true) { ${a} = ${a} + 1; }; return 0; }", "", "does not end within"),
        ("${m}", "{ global(m); while (true) { ${m} = 1; }; return 0; }", "does not end within"),
        ("${m}", "{ global(m); ${m}[10^15] = 1; return 0; }", "does not end within"),
        ("metric::x() + 1", "", "refers to itself"),
        ('env("HOME")', "", "no function env"),
        ("__import__('os').system('true')", "", "not understood"),
        ("-" * 5000 + "1", "", "nested over"),
        ("${cube::stn::name}", "", "not supported"),
        ("{ global(n); ${n} = ${n} + 1; return ${n}; }", "", "global variable n"),
        ('{ if ("a" =~ /(/) { }; return 0; }', "", "pattern"),
    ],
    ids=range(10),
)
def test_what_cannot_be_evaluated_is_named(tmp_path, monkeypatch, formula, init, reason):
    monkeypatch.setattr(interpreter, "_STEPS", 10_000)
    profile = load(
        tmp_path,
        derived("fine", POST, "2 * metric::time()", "{ ${a} = 1; return 0; }"),
        derived("x", EXCLUSIVE, formula, init),
        derived("user", POST, "metric::x()"),
        derived("later", POST, "3 * metric::time()", "{ ${a} = 1; return 0; }"),
    )
    assert reason in profile.metrics["x"].unreadable
    assert not profile.has("user")
    assert (profile.total("fine"), profile.total("later")) == (38, 57)


def test_a_pattern_that_backtracks_ends(tmp_path):
    formula = f'{{ ${{a}} = 2; if ("{"a" * 80}!" =~ /^(a+)+$/) {{ ${{a}} = 1; }}; return ${{a}}; }}'
    assert load(tmp_path, derived("x", POST, formula)).total("x") == 2


@settings(max_examples=25, deadline=None, derandomize=True)
@given(data=st.data(), parents=st.lists(st.integers(0, 30), min_size=1, max_size=12))
def test_any_rows_agree_with_the_whole_matrix(tmp_path_factory, data, parents):
    nodes = [Node("main", [1, 2], [1, 1])]
    for at, parent in enumerate(parents):
        nodes.append(Node(f"f{at}", [at, 1], [1, at]))
        nodes[parent % (at + 1)].children.append(nodes[-1])
    mixed = derived("x", EXCLUSIVE, "metric::visits(i) * metric::time(e)")
    path = write_cube(tmp_path_factory.mktemp("run"), nodes[0], 2, metrics=(VISITS, TIME, mixed))
    profile = cubetools.load(path)
    assert (profile.values("x") == profile.values("visits", True) * profile.values("time")).all()
    some = np.array(data.draw(st.lists(st.integers(0, len(parents)), min_size=1, unique=True)))
    for name in "visits", "time", "x", "x / time":
        for inclusive in True, False:
            rows = profile.read(profile.metric(name), some, inclusive)
            assert rows == pytest.approx(profile.values(name, inclusive)[some], nan_ok=True)


def test_score_ps_own_formulas(shared):
    folder = shared / "cases/reading/cubelib"
    profile = cubetools.load(folder / "formulas.cubex")
    with (folder / "formulas-totals.csv").open() as file:
        expected = {row["metric"]: float(row["total"]) for row in csv.DictReader(file)}
    names = [name for name, metric in profile.metrics.items() if metric.formula]
    assert len(names) == 52
    for name in names:
        total = pytest.approx(expected.get(name, 0), rel=1e-5)
        assert profile.total(name) == total
        assert profile.values(name, inclusive=True)[0].sum() == total

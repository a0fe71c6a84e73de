import csv
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cubetools
from cubetools.formats.tables.convergence import is_convergence_study
from tests.support.paths import FIXTURES

LOGS = FIXTURES / "tas"
KEYS = ("dofs", "error", "time_s", "doa", "dos", "doe")
with (LOGS / "expected.csv").open() as file:
    EXPECTED = list(csv.DictReader(file))


def assert_as_expected(result, name):
    found = [
        [series["field"], *(point[key] for key in KEYS)]
        for series in result["series"]
        for point in series["points"]
    ]
    expected = [
        [float(row[key]) for key in ("field", *KEYS)] for row in EXPECTED if row["file"] == name
    ]
    assert expected
    assert found == [pytest.approx(row, rel=1e-6) for row in expected]


def planted(path, **methods):
    """Each method has its order in two dimensions, its seconds per unknown, and its exponent."""
    rows = [
        f"{name},{size},{size ** (-order / 2)},{cost * size**exponent}"
        for name, (order, cost, exponent) in methods.items()
        for size in (100, 400, 1600, 6400, 25600)
    ]
    path.write_text("\n".join(["solver,Unknowns,L2 error,Time (s)", *reversed(rows)]))
    return path


@pytest.mark.parametrize(
    "name",
    [
        *("fd2_mg.csv", "fd2_cg_jacobi.csv", "two_fields.csv", "q1_2ranks.csv"),
        *("two_fields.py.log", "q1_2ranks.py.log"),
    ],
)
def test_logs_give_the_expected_digits(run_json, name):
    assert_as_expected(run_json("tas", LOGS / name), name.removesuffix(".log"))


@pytest.mark.parametrize("name", sorted({row["file"] for row in EXPECTED}))
def test_unabridged_logs_give_the_expected_digits(run_json, shared, name):
    assert_as_expected(run_json("tas", shared / "tas" / name), name)


def test_slopes_and_orders(run_json):
    series = run_json("tas", LOGS / "two_fields.csv", LOGS / "q1_2ranks.csv", "--dim", 2)["series"]
    assert [each["file"] for each in series] == ["two_fields.csv"] * 2 + ["q1_2ranks.csv"]
    slopes = [1.020, 2.041, 0.979]
    assert [each["convergence_slope"] for each in series] == pytest.approx(slopes, abs=5e-4)
    assert [each["order"] / 2 for each in series] == pytest.approx(slopes, abs=5e-4)
    efficacy = [each["efficacy_slope"] for each in series]
    assert efficacy == pytest.approx([0.10, 1.20, -0.15], abs=6e-3)


@pytest.mark.parametrize("name", ["bad_errors.csv", "bad_errors.py.log"])
def test_errors_that_are_not_finite_or_zero_give_no_digits(run_json, name):
    result = run_json("tas", LOGS / name)
    (series,) = result["series"]
    assert [point["doa"] is None for point in series["points"]] == [False, True, True, True, False]
    assert series["convergence_slope"] is None
    assert "1,089, 4,225 and 16,641" in result["warnings"][0]


def test_a_python_log_is_never_run(run_json, tmp_path):
    witness, log = tmp_path / "ran", tmp_path / "log.py"
    log.write_text(f"open({str(witness)!r}, 'w')\n" + (LOGS / "q1_2ranks.py.log").read_text())
    assert_as_expected(run_json("tas", log), "q1_2ranks.py")
    assert not witness.exists()


def test_a_time_stepper_counts_before_the_solves_inside_it(run_json, tmp_path):
    text = (LOGS / "fd2_mg.csv").read_text()
    (log := tmp_path / "ts.csv").write_text(text + "ConvEst Refinement Level 4,TSStep,0,9,7.5\n")
    assert run_json("tas", log)["series"][0]["points"][-1]["time_s"] == 7.5


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("fd2_mg.txt", str, "-log_view :log.csv:ascii_csv"),
        ("fd2_mg.csv", lambda text: text.replace("ConvEst R", "R"), "-snes_convergence_estimate"),
        ("q1_2ranks.csv", lambda text: text[: len(text) * 2 // 3], "has 1 of 2 ranks"),
        ("fd2_mg.csv", lambda text: text[: text.index("3.27404e-05") + 6], "cut short"),
        ("q1_2ranks.py.log", lambda text: text[: text.rindex('"error"')], "cut short"),
        ("fd2_mg.csv", lambda text: text + text, "one log in each file"),
    ],
)
def test_unusable_logs_say_what_to_do(run, tmp_path, name, edit, message):
    (log := tmp_path / name).write_text(edit((LOGS / name).read_text()))
    outcome = run("tas", log)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(order=st.floats(1, 6), exponent=st.floats(0.8, 2))
def test_planted_laws_are_recovered(tmp_path, order, exponent):
    (series,) = cubetools.tas(planted(tmp_path / "t.csv", a=(order, 1e-6, exponent)), dim=2).series
    assert series.order == pytest.approx(order)
    assert series.cost_exponent == pytest.approx(exponent)
    assert series.static_slope == pytest.approx(1 / exponent - 1, abs=1e-9)
    assert series.efficacy_slope == pytest.approx(order / (2 * exponent) - 1, abs=1e-9)


def test_the_winner_depends_on_the_accuracy(tmp_path):
    # At an error E, they take 1e-6 / E and 1e-4 / sqrt(E) seconds, which meet at E = 1e-4.
    table = planted(tmp_path / "t.csv", low=(2, 1e-6, 1), high=(4, 1e-4, 1))
    loose, tight = (cubetools.tas(table, accuracy=each).comparisons[0] for each in (1e-3, 5e-5))
    assert (loose.first, tight.first) == ("low", "high")
    assert [each.time_s for each in tight.arrivals] == pytest.approx([1e-4 / math.sqrt(5e-5), 0.02])
    assert [lead["method"] for lead in tight.leads] == ["low", "high"]
    assert tight.leads[0]["down_to_error"] == pytest.approx(1e-4, rel=0.05)


def test_times_are_not_extrapolated():
    result = cubetools.tas([LOGS / "fd2_mg.csv", LOGS / "fd2_cg_jacobi.csv"], accuracy=1e-9)
    assert result.comparisons[0].first is None
    assert result.findings[0].headline == "No measured level reaches an error of 1e-09."


def test_multigrid_beats_jacobi_whose_cost_is_flagged():
    findings = cubetools.tas(LOGS / "solvers.csv").findings
    assert findings[0].headline.startswith("multigrid reaches an error of 3.27e-05 first")
    assert [finding.tone for finding in findings[1:]] == ["fine", "problem"]


def test_a_floor_under_the_error_is_named(tmp_path):
    (table := tmp_path / "t.csv").write_text("n,e,t\n10,1e-2,1\n100,1e-4,10\n1000,9e-5,100\n")
    assert "stops converging" in cubetools.tas(table).findings[0].headline


def test_rows_of_one_size_with_other_errors_are_no_repeats(tmp_path):
    (table := tmp_path / "t.csv").write_text("dofs,error,time\n10,1e-2,1\n10,1e-4,1\n")
    with pytest.raises(cubetools.InputError, match="lines 2 and 3"):
        cubetools.tas(table)


def test_digits_given_as_the_accuracy_are_refused():
    with pytest.raises(cubetools.InputError, match=r"give 0\.0001"):
        cubetools.tas(LOGS / "solvers.csv", accuracy=4)


def test_the_three_diagrams_and_the_frames():
    result = cubetools.tas(LOGS / "two_fields.csv", LOGS / "bad_errors.csv")
    figures = result.description.figures
    assert [each.key for each in figures] == ["mesh_convergence", "static_scaling", "efficacy"]
    assert [len(curve.x) for curve in figures[0].series] == [5, 5, 2]
    assert len(result.points) == 15
    assert max(map(len, result.render().splitlines())) <= 80


def test_studies_are_told_from_other_tables():
    assert all(is_convergence_study(LOGS / name) for name in ("solvers.csv", "q1_2ranks.py.log"))
    assert not is_convergence_study(FIXTURES / "tables" / "overflow.csv")

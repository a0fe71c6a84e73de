import pytest

from tests.support.paths import FIXTURES

OPTIONS = ("--threads", 8, "--creation-cost", 0.85e-6)


def test_mean_times_in_any_order_give_the_same_advice(tmp_path, run_json):
    clean = FIXTURES / "tables/nqueens-depths.csv"
    rows = [line.split(",") for line in clean.read_text().splitlines()[1:]]
    lines = [f"{d};{float(t) / int(n) * 1e6:.4f};{n}".replace(".", ",") for d, n, t in rows[::-1]]
    typed = tmp_path / "typed.csv"
    typed.write_text("\n".join(["Depth level;Mean time (us);Number of tasks", *lines]))
    (ours,), (theirs,) = (
        run_json("cutoff", t, *OPTIONS)["recommendations"] for t in (typed, clean)
    )
    assert [ours[key] for key in ("cutoff", "bands")] == [
        theirs[key] for key in ("cutoff", "bands")
    ]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("0,2,1\n2,8,1", OPTIONS, "line 3: depth 2 follows depth 0"),
        ("0,2,1\n0,8,1", OPTIONS, "one row for each depth"),
        ("0,2,0", OPTIONS, "every time is 0"),
        ("0,2,1", OPTIONS[:2], "--creation-cost"),
        ("0,2,1", OPTIONS[2:], "--threads"),
        ("0,2,1", ("--threads", 8, "--creation-cost", 0.85), "in seconds"),
        ("0,2,1", (*OPTIONS, "--target", 5), "fraction"),
    ],
)
def test_unusable_input_names_its_cause(tmp_path, run, rows, options, cause):
    (tmp_path / "depths.csv").write_text(f"depth,tasks,time_s\n{rows}\n")
    outcome = run("cutoff", tmp_path / "depths.csv", *options)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert cause in outcome.stderr

"""`--plot`, `Result.plot` and what the figure reporter draws."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cubetools
from cubetools.results.description import Axis, Figure, Mark, Series
from cubetools.results.renderers.figures import draw, encode, inline_svg
from cubetools.results.renderers.figures.panel import Panel
from cubetools.units import Unit
from tests.support.paths import FIXTURES
from tests.support.planted_runs import AWKWARD_NAMES

QUEENS = [FIXTURES / "tasks" / f"scorep-queens-{threads}t" for threads in (1, 2)]
CONTENTION = FIXTURES / "tables" / "contention.csv"


def texts(svg):
    return {each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")}


def drawn(*series, x=Unit.NUMBER, y=Unit.NUMBER, log=False, marks=()):
    return draw(
        [Panel(Figure("key", "Title", Axis("x", x, log), Axis("y", y, log), series, marks))]
    )


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")]
)
def test_the_ending_picks_the_format(run, tmp_path, name, start):
    outcome = run("diff", *QUEENS, "--plot", tmp_path / name)
    assert outcome.stdout == run("diff", *QUEENS).stdout
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    "words",
    [
        ("tree", QUEENS[1]),
        ("tasks", QUEENS[1]),
        ("cutoff", QUEENS[1]),
        ("scaling", FIXTURES / "scaling" / "strong"),
        ("contention", CONTENTION),
        ("phases", FIXTURES / "traces" / "scorep-few-steps"),
    ],
    ids=lambda words: words[0],
)
def test_each_analysis_plots_all_its_figures(run, tmp_path, words):
    assert run(*words, "--plot", tmp_path / "a.svg").exit_code == 0
    figures = getattr(cubetools, words[0])(words[1]).description.figures
    assert {each.title for each in figures} <= texts((tmp_path / "a.svg").read_bytes())


def test_one_figure_can_be_picked(run, tmp_path):
    result = cubetools.tasks(QUEENS[1])
    first, second = result.description.figures[:2]
    run("tasks", QUEENS[1], "--plot", tmp_path / "a.svg", "--figure", second.key)
    seen = texts((tmp_path / "a.svg").read_bytes())
    assert second.title in seen and first.title not in seen
    assert result.figures[first.key].axes[0].get_title("left") == first.title


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--plot", "a.gif"], ".svg"),
        (["--plot", "a.svg", "--figure", "categoris"], "Did you mean categories"),
        (["--plot", "a.svg", "--table", "nonsense"], "no table"),
        (["--plot", "missing/a.svg"], "Cannot write"),
        (["--figure", "categories"], "--plot"),
    ],
)
def test_a_refusal_leaves_no_output(run, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    outcome = run("diff", *QUEENS, *options)
    assert (outcome.exit_code, outcome.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert cause in outcome.stderr


def test_a_plot_never_replaces_an_input(run, tmp_path):
    table = tmp_path / "runs.csv"
    table.write_bytes(CONTENTION.read_bytes())
    (tmp_path / "link.svg").symlink_to(table)
    assert run("contention", table, "--plot", tmp_path / "link.svg").exit_code == 2
    assert table.read_bytes() == CONTENTION.read_bytes()


def test_names_stay_text_whatever_the_users_settings():
    names = [name for name in AWKWARD_NAMES if len(name) < 30]
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        as_labels = drawn(*(Series(name, [1, 2], [1, 2]) for name in names))
        as_ticks = drawn(Series("", names, range(len(names)), "bars"), x=Unit.TEXT)
        assert all(texts(encode(each, "svg")) >= set(names) for each in (as_labels, as_ticks))
        assert matplotlib.rcParams["text.usetex"]


def test_axes_carry_their_units():
    line = Series("", [0, 0.004], [0.1, 0.5])
    assert {"X (ms)", "4", "50 %"} <= texts(
        encode(drawn(line, x=Unit.SECONDS, y=Unit.FRACTION), "svg")
    )
    line = Series("", [1, 3, 12], [1e-6, 1e-3, 1e-2])
    assert {"3", "12", "1 µs", "10 ms"} <= texts(
        encode(drawn(line, x=Unit.COUNT, y=Unit.SECONDS, log=True), "svg")
    )


def test_stacked_bars_start_where_the_last_ended():
    first, second = (Series(str(y), ["a", "b"], y, "stacked bars") for y in ([1, 2], [3, 4]))
    bars = drawn(first, second, x=Unit.TEXT).axes[0].patches
    assert [(bar.get_y(), bar.get_height()) for bar in bars] == [(0, 1), (0, 2), (1, 3), (2, 4)]
    assert bars[0].get_hatch() != bars[2].get_hatch()


def test_many_values_make_a_small_picture():
    values = np.random.default_rng(0).random(20_000)
    series = Series("", np.arange(len(values)), values, "points")
    assert len(inline_svg(Figure("key", "", Axis("x"), Axis("y"), [series]), "key")[0]) < 500_000


def test_the_same_result_gives_the_same_file(tmp_path):
    for name in ("a.svg", "b.svg"):
        cubetools.diff(*QUEENS).plot(tmp_path / name)
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()


_VALUES = st.lists(st.sampled_from([None, np.nan, np.inf, -1.0, 0.0, 1e-7, 3.0]), max_size=3)
_STYLES = ["line", "points", "joined points", "reference", "bars", "stacked bars"]


@settings(max_examples=25)
@given(_VALUES, st.sampled_from(_STYLES), st.sampled_from(Unit), st.booleans())
def test_gaps_and_zeros_never_stop_a_figure(values, style, unit, log):
    series = Series("s", values, values[::-1], style)
    picture = drawn(series, x=unit, y=Unit.SECONDS, log=log, marks=[Mark("m", 1.0, 2.0, "y")])
    assert "Title" in texts(encode(picture, "svg"))


def test_without_a_plot_matplotlib_stays_unloaded():
    code = "import sys, cubetools; print(cubetools.diff(*sys.argv[1:])); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, *QUEENS], text=True)
    assert {"matplotlib", "jinja2", "pandas", "numba"}.isdisjoint(output.split())

import ctypes
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import Node, edit_anchor, omp, task_holder, write_cube
from tests.support.paths import FIXTURES

MILLION = 10**6


def is_excluded(text, name, mangled=None):
    """Reads a filter by Score-P's grammar, and matches with the C library as Score-P does."""
    fnmatch = ctypes.CDLL(None).fnmatch
    code = "\n".join(re.split(r"(?<!\\)#", line)[0] for line in text.split("\n"))
    inside, rule, uses_mangled, excluded = False, None, False, False
    for token in filter(None, re.split(r"(?<!\\)[ \t\n]", code)):
        if token in ("SCOREP_REGION_NAMES_BEGIN", "SCOREP_REGION_NAMES_END"):
            assert inside == token.endswith("END")
            inside, rule = not inside, None
        elif token in ("EXCLUDE", "INCLUDE"):
            rule, uses_mangled = token, False
        elif token in ("MANGLED", "DEMANGLED"):
            uses_mangled = token == "MANGLED"
        else:
            assert inside and rule, token
            if (
                fnmatch(token.encode(), (mangled if uses_mangled and mangled else name).encode(), 0)
                == 0
            ):
                excluded = rule == "EXCLUDE"
    assert not inside
    return excluded


def brief(name, visits=MILLION, children=(), **more):
    return Node(name, 1e-7 * MILLION, visits, list(children), **more)


def test_only_short_frequent_user_functions_go(tmp_path, run, run_json):
    calls = [
        brief("getter", 4 * MILLION),
        Node("slow", 25.0, MILLION),
        Node("rare", 1e-6, 100),
        brief("poll", children=[brief("MPI_Test", paradigm="mpi")]),
        brief("sampled", paradigm="sampling"),
        brief("step", role="dynamic", paradigm="user"),
    ]
    path = write_cube(tmp_path / "run", Node("main", 1.0, 1, calls))
    text = run("filter", path).stdout
    names = [*(node.name for node in calls), "MPI_Test", "main"]
    assert [name for name in names if is_excluded(text, name)] == ["getter"]
    found = run_json("filter", path)
    assert found["visits_share"] == 4 * MILLION / (9 * MILLION + 101)
    assert "44 %" in text
    assert [each["name"] for each in found["kept"]] == ["poll"]
    assert found["filter"] == text


def test_the_limits_can_be_moved(tmp_path):
    main = Node("main", 1.0, 1, [Node("slow", 100.0, MILLION), Node("rare", 1e-6, 100)])
    path = write_cube(tmp_path, main)
    assert "Nothing needs filtering" in cubetools.filter(path).text
    assert cubetools.filter(path, max_time=1e-3).regions.name.tolist() == ["slow"]
    assert cubetools.filter(path, min_share=0).regions.name.tolist() == ["rare"]


def test_one_process_is_enough(tmp_path):
    calls = [Node("everywhere", 100.0, MILLION), Node("on_one", 1e-6, [20_000] + [0] * 63)]
    path = write_cube(tmp_path, Node("main", 1.0, 1, calls), ranks=32, threads=2)
    assert cubetools.filter(path, min_share=0.009).regions.name.tolist() == ["on_one"]
    assert cubetools.filter(path, min_share=0.011).regions.empty


def test_a_name_goes_only_if_all_its_functions_may(tmp_path):
    other = Node("helper", 1e-3, 1, [omp("barrier", "b.c:1")], file="b.c")
    path = write_cube(tmp_path, Node("main", 1.0, 1, [brief("helper", file="a.c"), other]))
    assert cubetools.filter(path).regions.empty


@pytest.mark.parametrize(
    "tag",
    [
        brief("depth=3", paradigm="user"),
        brief("level 3", paradigm="user"),
        brief("task_body", paradigm="user", parameters={"depth": 3}),
        brief("traced", parameters={"depth": 3}),
        brief("body", paradigm="user", children=[brief("d=3", paradigm="user", role="unknown")]),
    ],
    ids=lambda tag: tag.name,
)
def test_a_depth_tag_stays_even_on_leaves(tmp_path, tag):
    task = omp("task", "a.c:5", 0, MILLION, [tag, brief("max_depth"), brief("operator=")])
    result = cubetools.filter(write_cube(tmp_path, Node("main", 1.0, 1, [task_holder(task)])))
    assert sorted(result.regions.name) == ["max_depth", "operator="]


@pytest.mark.parametrize("layout", ["v8-region", "v8-param", "v4-bare", "v8-ompt", "v8-functions"])
def test_recorded_tags_stay(layout):
    result = cubetools.filter(FIXTURES / f"layouts/scorep-{layout}", max_time=1, min_share=0)
    assert set(result.regions.name) == ({"is_safe", "count_inline"} if "func" in layout else set())


@given(st.sampled_from(["EXCLUDE", "MANGLED"]) | st.text("ab *?[]!#<é-^", min_size=1, max_size=8))
def test_a_line_matches_its_name_and_no_other(tmp_path_factory, name):
    path = write_cube(tmp_path_factory.mktemp("run"), Node("main", 1.0, 1, [brief(name)]))
    text = cubetools.filter(path).text
    for other in (name, "a", "b", "ab", name + "a", name.replace("?", "a"), name.strip() or "a"):
        assert is_excluded(text, other) == (other == name)


def test_a_name_cannot_add_rules(tmp_path):
    calls = [brief("f\nEXCLUDE *"), brief("g\n*")]
    path = write_cube(tmp_path / "run.cubex", Node("main\n*", 1.0, 1, calls))
    edit_anchor(path, (rb"<mangled_name>g\n\*", b"<mangled_name>_Z1gv"))
    text = cubetools.filter(path).text
    assert is_excluded(text, "g", "_Z1gv")
    assert not is_excluded(text, "main")


def test_the_filter_of_the_run_stays_in_force(tmp_path):
    write_cube(tmp_path, Node("main", 1.0, 1, [brief("getter")]))
    applied = "SCOREP_REGION_NAMES_BEGIN EXCLUDE * INCLUDE main get* SCOREP_REGION_NAMES_END"
    (tmp_path / "scorep.filter").write_text(applied)
    text = cubetools.filter(tmp_path).text
    assert [is_excluded(text, name) for name in ("old", "getter", "main")] == [True, True, False]


def test_output_goes_to_a_file_but_never_over_the_run(tmp_path, run):
    path = write_cube(tmp_path / "run", Node("main", 1.0, 1, [brief("getter")]))
    outcome = run("filter", path, "-o", tmp_path / "my.filter")
    assert f"SCOREP_FILTERING_FILE={tmp_path / 'my.filter'}" in outcome.stdout
    assert is_excluded((tmp_path / "my.filter").read_text(), "getter")
    before = (path / "profile.cubex").read_bytes()
    assert run("filter", path, "-o", path / "profile.cubex").exit_code == 2
    assert (path / "profile.cubex").read_bytes() == before


def test_ticks_give_no_filter(run):
    outcome = run("filter", FIXTURES / "layouts/scorep-v8-thread-tuple")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "ticks" in outcome.stderr

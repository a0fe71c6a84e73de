"""What CubeLib's tools make of a profile."""

import pytest

import cubetools
from tests.support.cube_writer import (
    VISITS,
    MetricSpec,
    Node,
    edit_anchor,
    omp,
    rewrite,
    task_holder,
    write_cube,
)

EXCLUSIVE = (VISITS, MetricSpec("time", "DOUBLE", "EXCLUSIVE", "sec"))


def task(time, children=()):
    return omp("task", "a.c:3", time, children=children)


def test_an_all_zero_metric_has_an_index_without_a_count(tmp_path):
    path = write_cube(tmp_path / "mean.cubex", Node("main", 2.0, 7))
    empty = {"0.index": b"CUBEX.INDEX\1\0\0\0\0\0\1", "0.data": b"CUBEX.DATA"}
    profile = cubetools.load(rewrite(path, empty))
    assert (profile.total_visits, profile.total_time_s, profile.warnings) == (0, 2.0, ())
    # Rows without an index are still noticed.
    rewrite(path, {"0.data": b"CUBEX.DATA" + bytes(80)})
    with pytest.raises(cubetools.InputError, match="damaged"):
        cubetools.load(path).totals("visits")


@pytest.mark.parametrize("own", [1.0, 9.0])
def test_exclusive_times_have_the_tasks_taken_from_the_root(tmp_path, own):
    barrier = omp("implicit barrier", "a.c:9", 2.0, children=[task(5.0)])
    root = Node("a.out", own - 5.0, 1, [task_holder(task(5.0)), barrier])
    profile = cubetools.load(write_cube(tmp_path / "excl.cubex", root, metrics=EXCLUSIVE))
    assert (profile.total_time_s, profile.warnings) == (own + 7.0, ())
    assert profile.values("time")[0, 0] == own


def test_names_in_lower_case(tmp_path):
    root = Node("a.out", 1.0, 1, [task_holder(task(5.0)), Node("f", 2.0, 1, [task(5.0)])])
    path = write_cube(tmp_path / "canon.cubex", root)
    expected = cubetools.load(path).total_time_s
    edit_anchor(path, (b"<name>TASKS", b"<name>tasks"))
    assert cubetools.load(path).total_time_s == expected


def test_a_cut_at_a_task_counts_its_time_once(tmp_path):
    roots = [task(1.0, [Node("f", 4.0)]), task(2.0), task(3.0)]
    assert cubetools.tree(write_cube(tmp_path / "cut.cubex", roots)).data()["total_time_s"] == 5.0


def test_a_voided_rank_is_no_worker(tmp_path):
    path = write_cube(tmp_path / "part.cubex", Node("main", [3.0, 0.0, 3.0]), ranks=3)
    edit_anchor(path, (b"Rank 1</name>", b"Rank 1 &lt;VOID&gt;</name>"))
    assert cubetools.load(path).locations.workers == 2


@pytest.mark.parametrize(
    ("name", "time_s"),
    # From cube_dump.
    [("diff_same", 0.150017), ("mean", 2.00188), ("cutf", 0.493734), ("remap", 2.00188)],
)
def test_files_that_the_tools_wrote(shared, run, run_json, tmp_path, name, time_s):
    path = shared / f"cases/reading/cubelib/{name}.cubex"
    assert run_json("tree", path)["total_time_s"] == pytest.approx(time_s, rel=1e-5)
    for options in ([], ["--by-location"]):
        assert run("export", path, *options, "-o", tmp_path / "all.csv").exit_code == 0

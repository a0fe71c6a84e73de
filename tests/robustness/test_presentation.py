"""What is left out is said, and nothing is said twice."""

import cubetools
from tests.support.paths import FIXTURES


def test_a_shortened_table_counts_the_rows_that_it_leaves_out():
    result = cubetools.scaling(FIXTURES / "scaling/strong")
    note = f"{len(result.losses) - 1} more rows: --table losses shows all."
    assert note in result.render()
    assert note in result.render("markdown")
    assert "…" not in result.render()
    assert "more rows" not in result.render(table="losses")


def test_a_lone_run_has_no_speedup_row():
    result = cubetools.scaling(FIXTURES / "scaling/scorep-skewed-4t")
    assert "Speedup" not in result.render()
    assert len(result.runs) == 1


def test_a_report_on_a_task_trace_draws_the_overhead_once():
    page = cubetools.report(FIXTURES / "task-traces/scorep-queens").render("html")
    assert 'id="cutoff-figure-overhead"' in page
    assert 'id="tasks-figure-overhead"' not in page
    assert 'id="tasks-figure-task_time"' in page

"""Advice from replaying planted recursions."""

import random

import pytest

import cubetools
from tests.support.planted_tasks import WAIT, Task, planted, split, tree

FAULTS = set(random.Random(0).sample(range(8190), 200))


def _advice(*program, **options):
    (advice,) = cubetools.cutoff(planted(*program), **options).to_dict()["recommendations"]
    return advice


def _by(rows, key, value):
    return {row[key]: row[value] for row in rows}


def _speedups(advice, column):
    return _by(advice["speedup"], "threads", column)


def test_an_even_tree_follows_its_closed_form():
    # 2**c pieces on 8 threads, and 2 µs for each of the 2**(c + 1) - 2 tasks.
    # The form leaves out what uneven times and idle waiters lose.
    advice = _advice([tree(12, 20), []], threads=8)
    time = {c: 4096 * 20 / min(2**c, 8) + 2 * (2 ** (c + 1) - 2) / 8 for c in range(13)}
    predicted = _by(advice["predicted"], "cutoff", "relative_time")
    for cutoff, expected in time.items():
        assert predicted[cutoff] == pytest.approx(expected / min(time.values()), rel=0.1)
    assert 3 <= advice["cutoff"] <= 7
    # Eight equal pieces fit exactly; with more, the first thread may idle in its taskwait.
    assert _speedups(advice, "with_size_cut")[8] == pytest.approx(8, 0.01)
    assert 7 <= _speedups(advice, "with_cutoff")[8] <= 8
    assert _speedups(advice, "without_cutoff")[1] == pytest.approx(20 / 24, 0.02)
    assert not advice["size_cut"]["is_better"]


def test_a_lopsided_recursion_goes_deep_and_prefers_a_cut_by_size():
    result = cubetools.cutoff(planted([split(20_000, 0.1, 4), []]), threads=16)
    (advice,) = result.to_dict()["recommendations"]
    # The heaviest task holds 0.9**c of the work.
    predicted = _by(advice["predicted"], "cutoff", "relative_time")
    assert predicted[5] / predicted[0] == pytest.approx(0.9**5, 0.03)
    assert advice["cutoff"] > 15
    assert advice["size_cut"]["is_better"]
    assert _speedups(advice, "with_size_cut")[16] > _speedups(advice, "with_cutoff")[16]
    assert "cut by size" in result.findings[0].reason


def test_work_that_hides_far_down_one_branch_is_found():
    body = tree(8, 100)
    for _ in range(9):
        body = [Task([1]), Task(body), WAIT]
    assert _advice([body, []])["safe_range"][0] == 10


def test_a_run_that_was_cut_too_early_goes_deeper():
    advice = _advice([tree(2, 50_000)], threads=16)
    assert advice["cutoff"] >= 4
    assert _speedups(advice, "with_cutoff")[16] is None


def test_a_kept_half_is_said_to_stay_at_its_depth():
    def halves(levels):
        return [Task(halves(levels - 1)), *halves(levels - 1), WAIT] if levels else [5]

    result = cubetools.cutoff(planted([halves(10), []]))
    assert list(result.depths["tasks"][:3]) == [10, 45, 120]
    assert "keeps for itself" in result.findings[0].action
    assert "keeps" not in cubetools.cutoff(planted([tree(10, 5), []])).findings[0].action


def test_a_small_recursion_is_not_lost_beside_large_tasks():
    body = [Task([10**6], 30), WAIT, *tree(10, 5)]
    assert _advice([body, []])["cutoff"] >= 1


def test_a_starter_is_no_part_of_the_recursion():
    advice = _advice([[Task(tree(10, 5), 30)], []])
    assert advice["constructs"] == ["!$omp task @p.c:10"]
    assert (advice["depths"][0]["depth"], advice["safe_range"][0]) == (1, 2)


def test_one_interrupted_tiny_task_does_not_steer_the_advice():
    body = leaf = tree(12, 2)
    undisturbed = _advice([body, []], threads=8)
    while len(leaf) > 1:
        leaf = leaf[0].body
    leaf[0] = 4000
    advice = _advice([body, []], threads=8)
    assert advice["cutoff"] == undisturbed["cutoff"]
    assert _speedups(advice, "with_cutoff") == pytest.approx(
        _speedups(undisturbed, "with_cutoff"), rel=1e-3
    )


def test_rounds_with_few_tasks_are_too_few_though_tasks_abound():
    body = [step for _ in range(100) for step in (Task([500]), Task([500]), WAIT)]
    result = cubetools.tasks(planted([body]), threads=8)
    assert result.constructs["verdict"][0] == "too few"
    assert result.parallelism == pytest.approx(2)
    assert any("speedup of at most 2.00×" in each.headline for each in result.findings)


def _with_long_tasks(body, is_long):
    """Gives 60 µs more to the tasks that `is_long` picks by their number and their body."""
    tasks = [step for step in body if isinstance(step, Task)]
    for task in tasks:
        tasks += [step for step in task.body if isinstance(step, Task)]
    for number, task in enumerate(tasks):
        task.body[:0] = [60] * is_long(number, task.body)
    return body


def test_page_faults_all_over_the_tree_are_no_work():
    body = _with_long_tasks(tree(12, 0.5), lambda number, _: number in FAULTS)
    (advice,) = cubetools.cutoff(planted([body, []])).recommendations
    # They add 12 ms to 2 ms of work. Those that strike side by side stay.
    assert advice.work_s < 4e-3


def test_rare_long_leaves_are_work():
    body = _with_long_tasks(tree(12, 0.5), lambda number, body: len(body) == 1 and number % 16 == 0)
    (advice,) = cubetools.cutoff(planted([body, []], creation=0.1)).recommendations
    assert advice.work_s > 256 * 60e-6


def test_long_leaves_in_one_corner_are_work_even_among_page_faults():
    def is_long(number, body):
        return number >= 8190 - 128 or number in FAULTS

    result = cubetools.cutoff(planted([_with_long_tasks(tree(12, 0.5), is_long), []]))
    # The last 128 of 4,096 leaves, which lie below one task of depth 4, hold 80 % of the work.
    assert result.cutoff >= 6


def test_the_advice_does_not_rely_on_a_lucky_fit():
    advice = _advice([tree(4, 5, fan_out=8), []])
    assert advice["safe_range"][0] == 1
    assert advice["cutoff"] == 2


def _halved(leaves, threshold, work):
    """`work` gives each leaf's microseconds. No range under the threshold is split."""
    if len(leaves) < max(threshold, 2):
        return [sum(map(work, leaves))]
    middle = len(leaves) // 2
    return [Task(_halved(part, threshold, work)) for part in (leaves[:middle], leaves[middle:])]


def test_a_threshold_is_raised_no_further_than_its_hot_stretch_allows():
    def work(leaf):
        return 200 if 1024 <= leaf < 1024 + 128 else 1

    factor = _advice([_halved(range(8192), 2, work), []], threads=8)["threshold_factor"]
    # Eight threads need the 128 long leaves in eight parts at least.
    assert 4 <= 2 * factor <= 32


def test_a_threshold_that_is_too_high_is_lowered():
    advice = _advice([split(100_000, 0.3, 20_000)], threads=16)
    # Leaves of up to a fifth of the work must shrink to under a sixteenth.
    assert advice["verdict"] == "too few"
    assert 0.001 < advice["threshold_factor"] < 5 / 16


def test_a_long_list_needs_all_its_tasks():
    body = [100]
    for _ in range(300):
        body = [Task(body), 100]
    predicted = _by(_advice([body, []])["predicted"], "cutoff", "relative_time")
    # Two threads share the first c nodes, and one does the rest.
    assert [predicted[c] for c in (0, 100, 200)] == pytest.approx([2, 5 / 3, 4 / 3], rel=0.05)
    advice = _advice([body], threads=2)
    assert (advice["verdict"], advice["branch"]) == ("ok", None)

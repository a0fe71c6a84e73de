import random

import pytest
from otf2.enums import CollectiveOp, RegionRole
from pytest import approx

import cubetools
from cubetools.errors import InputError
from cubetools.writers.subtrace import write_subtrace
from tests.support.planted_waits import LATENCY, barrier, ranks_of, ring, team_of_two
from tests.support.traces import paraver_trace

US = 1e-6
SLOW_THIRD = [[100, 100, 300, 100]] * 20


def microseconds(result):
    return {name: round(seconds / US, 2) for name, seconds in result.totals.items() if seconds}


def first_cause(result):
    cause = result.to_dict()["causes"][0]
    return cause["path"][-1], cause["ranks"], cause["cause"]


def test_a_delay_is_charged_through_a_chain(tmp_path):
    with ranks_of(tmp_path, 3) as (first, second, third):
        first.work("solve", 1000)
        second.receive(0, first.send(1))
        third.receive(1, second.send(2))
    result = cubetools.waits(tmp_path)
    totals = microseconds(result)
    assert totals["mpi_latesender"] == 2002
    # The third waits 1002, of which the second's own wait explains 1000.
    assert (totals["delay_latesender"], totals["delay_latesender_longterm"]) == (1002, 1000)
    assert totals["critical_path"] == 10 + 1000 + 2 * LATENCY
    [cause] = result.to_dict()["causes"]
    assert (cause["path"][-2:], cause["ranks"]) == (["main", "solve"], [0])
    assert cause["cost_s"] == approx(2000 * US)


@pytest.mark.parametrize("seed", range(6))
def test_the_gain_is_that_of_the_run_without_the_fault(tmp_path, seed):
    rng = random.Random(seed)
    count, extra = rng.randrange(3, 7), rng.randrange(100, 400)
    slow = rng.randrange(count)
    loads = [[100 + extra * (at == slow) for at in range(count)]] * 12
    real_s = ring(tmp_path / "slow", loads) - ring(tmp_path / "fixed", [[100] * count] * 12)
    result = cubetools.waits(tmp_path / "slow")
    assert first_cause(result) == ("solve", [slow], "rank_imbalance")
    assert result.causes[0].forecast.gain_s == approx(real_s, rel=0.02)
    assert f"makes {count - 1} ranks wait" in result.findings[0].headline
    assert cubetools.waits(tmp_path / "fixed").causes == ()


def test_ranks_that_take_turns_are_no_imbalance(tmp_path):
    with ranks_of(tmp_path, 4) as ranks:
        for _ in range(5):
            arrival = 0
            for at, rank in enumerate(ranks):
                if at:
                    rank.receive(at - 1, arrival)
                rank.work("solve", 100)
                arrival = rank.send(at + 1) if at < 3 else 0
            barrier(ranks)
    result = cubetools.waits(tmp_path)
    assert result.findings[0].cause == "serialisation"
    # Each round takes 400 on an ideal network, and four latencies more on this one.
    assert result.pop["serialisation_efficiency"] == approx(1 / 4)
    assert result.pop["transfer_efficiency"] == approx(400 / (400 + 4 * LATENCY))
    for other in (
        cubetools.scaling(tmp_path).to_dict()["series"][0]["runs"][0]["pop"],
        cubetools.phases(tmp_path).to_dict(),
    ):
        for key in ("serialisation_efficiency", "transfer_efficiency"):
            assert other[key] == approx(result.pop[key], rel=0.005)


@pytest.mark.parametrize(
    "clock",
    [lambda time: time + 700, lambda time: time - 700, lambda time: 1.1 * time],
    ids=["ahead", "behind", "drifting"],
)
def test_a_wrong_clock_is_corrected(tmp_path, clock):
    ring(tmp_path / "true", SLOW_THIRD)
    ring(tmp_path / "skewed", SLOW_THIRD, {0: clock})
    true, skewed = (cubetools.waits(tmp_path / name) for name in ("true", "skewed"))
    assert first_cause(skewed) == first_cause(true)
    assert skewed.causes[0].cost_s == approx(true.causes[0].cost_s, rel=0.1)
    assert skewed.to_dict()["unsound"]["clock_violations"] > 0
    assert "are corrected" in skewed.warnings[0]
    assert true.warnings == ()


@pytest.mark.parametrize(
    ("flaw", "counted"),
    [
        ({"lost_send": (3, 2)}, {"unmatched_receives": 1}),
        ({"lost_receive": (3, 3)}, {"unmatched_sends": 1}),
        ({"is_left": False}, {"missing_leaves": 80}),
    ],
)
def test_a_flaw_is_counted_and_spoils_nothing_else(tmp_path, flaw, counted):
    ring(tmp_path / "whole", SLOW_THIRD)
    ring(tmp_path / "flawed", SLOW_THIRD, **flaw)
    whole, flawed = (cubetools.waits(tmp_path / name) for name in ("whole", "flawed"))
    assert {key: count for key, count in flawed.to_dict()["unsound"].items() if count} == counted
    lost = whole.totals["mpi_latesender"] - flawed.totals["mpi_latesender"]
    assert lost == approx(0 if "is_left" in flaw else 200 * US, abs=10 * US)
    assert first_cause(flawed) == first_cause(whole)


def test_windows_add_up_and_a_cut_keeps_its_cause(tmp_path):
    ring(tmp_path / "run", SLOW_THIRD)
    whole = cubetools.waits(tmp_path / "run")
    halves = [
        cubetools.waits(tmp_path / "run", **edge) for edge in ({"to": 0.003}, {"from_": 0.003})
    ]
    for name in ("mpi_latesender", "mpi_barrier_wait"):
        assert sum(half.totals[name] for half in halves) == approx(whole.totals[name])
    assert sum(half.to_dict()["messages"]["count"] for half in halves) == 80
    trace = cubetools.load_trace(tmp_path / "run")
    cut = write_subtrace(trace, trace.tick(0.002), trace.tick(0.006), tmp_path / "cut")
    for part in (*halves, cubetools.waits(cut.path)):
        assert first_cause(part) == first_cause(whole)
    with pytest.raises(InputError, match="--phase"):
        cubetools.waits(tmp_path / "run", root="solve")


def test_a_spinning_probe_and_a_nonblocking_collective_wait(tmp_path):
    with ranks_of(tmp_path, 2) as (late, early):
        late.work("solve", 100)
        arrival = late.send(1)
        while early.now < arrival:
            early.work("MPI_Iprobe", 1)
            # Once, the system interrupts the loop.
            early.now += 30 if early.now == 1041 else 1
        early.receive(0, arrival)
        late.work("solve", 500)
        for rank in (late, early):
            with rank.call("MPI_Iallreduce"):
                rank.event("non_blocking_collective_request", 7)
        early.work("overlapped", 200)
        waited, end = late.now - early.now, late.now + LATENCY
        for rank in (late, early):
            with rank.call("MPI_Wait"):
                fields = CollectiveOp.ALLREDUCE, rank.run.world, 2**32 - 1, 8, 8, 7
                rank.event("non_blocking_collective_complete", *fields, at=end)
    totals = microseconds(cubetools.waits(tmp_path))
    assert totals["mpi_wait_polling"] == 100
    assert totals["mpi_wait_nonblocking_collective"] == waited
    assert "mpi_latesender" not in totals


@pytest.mark.parametrize(("call_us", "waited_us"), [(1, 3000), (20, 0)])
def test_a_polling_loop_waits_through_its_own_functions(tmp_path, call_us, waited_us):
    with ranks_of(tmp_path, 2) as (late, early):
        late.work("solve", 3000)
        arrival = late.send(1)
        with early.call("await_halo"):
            while early.now < arrival:
                with early.call("progress"):
                    early.work("MPI_Iprobe", 1)
                early.work("is_done", call_us)
            early.receive(0, arrival)
    totals = microseconds(cubetools.waits(tmp_path))
    assert totals.get("mpi_wait_polling", 0) == approx(waited_us, abs=2)


def test_a_loop_of_two_kinds_of_poll_waits_as_one(tmp_path):
    with ranks_of(tmp_path, 2) as (late, early):
        late.work("solve", 300)
        arrival = late.send(1)
        while early.now < arrival:
            for poll in ("MPI_Test", "MPI_Iprobe"):
                early.now += 1
                early.work(poll, 1)
        early.receive(0, arrival)
    assert microseconds(cubetools.waits(tmp_path))["mpi_wait_polling"] == approx(300, abs=2)
    assert cubetools.phases(tmp_path).categories["work"] == approx(300 * US, abs=3 * US)


@pytest.mark.parametrize(
    "call", ["MPI_Sendrecv", "MPI_Win_fence", "MPI_Neighbor_alltoall", "MPI_File_write_all"]
)
def test_a_call_without_partners_in_the_trace_still_shows_the_imbalance(tmp_path, call):
    with ranks_of(tmp_path, 2) as (late, early):
        for _ in range(10):
            late.work("solve", 400)
            early.work("solve", 100)
            late.work(call, 1)
            early.work(call, 301)
        barrier([late, early])
    first = cubetools.report(tmp_path).findings[0]
    assert (first.cause, first.ranks, first.places[0].region) == ("rank_imbalance", (0,), "solve")
    assert first.stake_s == approx(1500 * US, rel=0.01)
    found = cubetools.waits(tmp_path).findings[0]
    assert found.tone != "fine" and not found.cause


@pytest.mark.parametrize(
    ("takes_turns", "atmosphere_us", "cause", "gain_us"),
    [
        (False, 300, "rank_imbalance", 3000),
        (False, 0, "rank_imbalance", 4500),
        (True, 900, "serialisation", 0),
    ],
)
def test_a_function_that_only_some_ranks_run(tmp_path, takes_turns, atmosphere_us, cause, gain_us):
    with ranks_of(tmp_path, 4) as ranks:
        for _ in range(10):
            for rank in ranks[:2]:
                rank.work("ocean", 900)
            if takes_turns:
                barrier(ranks)
            for rank in ranks[2:]:
                rank.work("atmosphere", atmosphere_us)
            barrier(ranks)
    first = cubetools.waits(tmp_path).to_dict()["causes"][0]
    assert (first["cause"], first["gain_s"]) == (cause, approx(gain_us * US, abs=50 * US))


def test_a_consumer_can_take_on_only_as_much_as_it_waits(tmp_path):
    with ranks_of(tmp_path, 2) as (producer, consumer):
        for _ in range(100):
            producer.work("produce", 500)
            consumer.receive(0, producer.send(1))
            consumer.work("consume", 100)
    assert cubetools.waits(tmp_path).findings[0].stake_s == approx(100 * 200 * US, rel=0.02)


def test_an_imbalance_of_many_small_functions_is_laid_to_their_caller(tmp_path):
    with ranks_of(tmp_path, 2) as ranks:
        for _ in range(10):
            for rank, load in zip(ranks, (80, 30), strict=True):
                with rank.call("step"):
                    for number in range(20):
                        rank.work(f"kernel{number}", load)
            barrier(ranks)
    first = cubetools.report(tmp_path).findings[0]
    assert (first.cause, first.places[0].region) == ("rank_imbalance", "step")
    assert first.stake_s == approx(5000 * US)


def test_a_matched_probe_waits_though_its_receive_has_no_record(tmp_path):
    with ranks_of(tmp_path, 2) as (late, early):
        late.work("solve", 100)
        with early.call("MPI_Mprobe", late.send(1)):
            pass
        early.work("MPI_Mrecv", 1)
    result = cubetools.waits(tmp_path)
    assert (microseconds(result)["mpi_wait_probe"], result.warnings) == (100, ())


def rooted(ranks, name, ends, size=10**6):
    """Rank 0 is the root."""
    for at, (rank, end) in enumerate(zip(ranks, ends, strict=True)):
        is_receiver = (at == 0) == (name == "Gather")
        amounts = (0, size) if is_receiver else (size, 0)
        with rank.call(f"MPI_{name}", role=RegionRole.COLL_OTHER):
            rank.event("mpi_collective_begin")
            fields = getattr(CollectiveOp, name.upper()), rank.run.world, 0, *amounts
            rank.event("mpi_collective_end", *fields, at=end)


@pytest.mark.parametrize(
    ("name", "slow", "is_held"),
    [("Gather", 0, [0, 1, 1]), ("Scatter", 2, [1, 0, 0]), ("Gather", 0, [0, 0, 0])],
)
def test_a_late_receiver_holds_up_a_rooted_collective(tmp_path, name, slow, is_held):
    with ranks_of(tmp_path, 3) as ranks:
        for _ in range(5):
            for at, rank in enumerate(ranks):
                rank.work("solve", 1000 if at == slow else 100)
            until = [ranks[slow if held else at].now + LATENCY for at, held in enumerate(is_held)]
            rooted(ranks, name, until)
            barrier(ranks)
    result = cubetools.waits(tmp_path)
    assert microseconds(result).get("mpi_wait_rooted", 0) == 5 * 900 * sum(is_held)
    assert first_cause(result) == ("solve", [slow], "rank_imbalance")
    assert result.causes[0].forecast.gain_s == approx(5 * 900 * US, rel=0.02)


@pytest.mark.parametrize(("size", "advice"), [(10**9, "Send less data"), (8, "Make fewer")])
def test_a_long_collective_is_told_by_its_size(tmp_path, size, advice):
    with ranks_of(tmp_path, 2) as ranks:
        rooted(ranks, "Scatter", [10**6] * 2, size)
    assert cubetools.waits(tmp_path).findings[0].action.startswith(advice)


def test_running_tasks_in_a_barrier_is_no_wait(tmp_path):
    with team_of_two(tmp_path) as region:
        busy, helper = region.threads
        busy.work("solve", 1000)
        with helper.call("!$omp barrier", 2001, RegionRole.BARRIER):
            helper.event("thread_task_switch", region.team, 0, 1)
            with helper.call("!$omp task", 1900, RegionRole.TASK):
                pass
            helper.event("thread_task_complete", region.team, 0, 1)
            helper.event("thread_task_switch", region.team, 1, 0)
        with busy.call("!$omp barrier", 2001, RegionRole.BARRIER):
            pass
    assert microseconds(cubetools.waits(tmp_path))["omp_ebarrier_wait"] == 100


def test_paraver_has_late_senders_and_collectives(tmp_path):
    path = paraver_trace(
        tmp_path,
        """1:1:1:1:1:0:60:1  1:2:1:2:1:0:10:1  2:1:1:1:1:0:60000019:1  2:2:1:2:1:10:50000001:2
        2:1:1:1:1:60:60000019:0:50000001:1  3:1:1:1:1:60:61:2:1:2:1:10:64:8:0
        2:1:1:1:1:62:50000001:0  1:1:1:1:1:62:90:1  2:2:1:2:1:64:50000001:0  1:2:1:2:1:64:70:1
        2:2:1:2:1:70:50000002:10  2:1:1:1:1:90:50000002:10
        2:1:1:1:1:100:50000002:0  2:2:1:2:1:100:50000002:0""",
    )
    with path.with_suffix(".pcf").open("a") as labels:
        labels.write(
            "\nEVENT_TYPE\n9 50000001 MPI Point-to-point\nVALUES\n1 MPI_Send\n2 MPI_Recv\n"
        )
    result = cubetools.waits(path)
    assert (result.totals["mpi_latesender"], result.totals["mpi_wait_nxn"]) == approx((5e-8, 2e-8))
    assert first_cause(result)[:2] == ("solve", [0])
    # The receive waits from 10 to 60 ns.
    for edge, waited_s in (({"to": 3e-8}, 2e-8), ({"from_": 3e-8}, 3e-8), ({"from_": 8e-8}, 0)):
        window = cubetools.waits(path, **edge)
        assert window.totals["mpi_latesender"] == approx(waited_s)
        assert not any(window.to_dict()["unsound"].values())
    assert result.to_dict()["messages"]["partners"] == [
        {"sender": 0, "receiver": 1, "messages": 1, "bytes": 8}
    ]


def test_messages_are_counted_and_drawn(tmp_path):
    ring(tmp_path / "run", SLOW_THIRD)
    result = cubetools.waits(tmp_path / "run")
    messages = result.to_dict()["messages"]
    assert [tuple(each.values()) for each in messages["partners"]] == [
        (rank, (rank + 1) % 4, 20, 2000) for rank in range(4)
    ]
    assert messages["sizes"] == [{"from_bytes": 64, "to_bytes": 127, "messages": 80, "bytes": 8000}]
    assert [(each["path"][-1], each["bytes_sent"]) for each in messages["paths"]] == [
        ("MPI_Send", 8000),
        ("MPI_Recv", 0),
    ]
    cells = result.plot(figure="partners").axes[0].collections[0].get_array()
    assert (cells[0, 1], cells.count()) == (2000, 4)


def test_wait_metrics_are_metrics_of_the_profile(tmp_path, run_json):
    ring(tmp_path / "slow", SLOW_THIRD)
    ring(tmp_path / "even", [[100] * 4] * 20)
    slow, even = (cubetools.waits(tmp_path / name).totals for name in ("slow", "even"))
    metric = "--metric", "mpi_latesender"
    assert run_json("tree", tmp_path / "slow", *metric)["total"] == approx(slow["mpi_latesender"])
    nodes = run_json("diff", tmp_path / "even", tmp_path / "slow", *metric)["nodes"]
    assert max(each["delta"] for each in nodes) == approx(
        slow["mpi_latesender"] - even["mpi_latesender"]
    )
    stored = cubetools.export(tmp_path / "slow", tmp_path / "out.cubex", metric=["time", *slow])
    assert first_cause(cubetools.waits(stored)) == ("solve", [2], "rank_imbalance")

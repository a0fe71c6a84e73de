"""Thinning changes no answer: the page's data against the values that were planted."""

import numpy as np
import pytest

import cubetools
from tests.support.cube_writer import Node, write_cube
from tests.support.paths import FIXTURES
from tests.support.traces import mpi_trace


@pytest.mark.parametrize("seed", range(5))
def test_a_thinned_profile_keeps_functions_callers_and_extremes(tmp_path, seed):
    random = np.random.default_rng(seed)
    nodes, callers = [Node("main", random.random(200))], {}
    for _ in range(400):
        caller, name = nodes[random.integers(len(nodes))], f"f{random.integers(30)}"
        if name not in [each.name for each in caller.children]:
            nodes.append(Node(name, random.lognormal(0, 2) * random.random(200)))
            caller.children.append(nodes[-1])
            callers.setdefault(name, set()).add(caller.name)
    run = write_cube(tmp_path, nodes[0], ranks=50, threads=4)
    data = cubetools.tree(run).explorers()[0](12_000).data
    (time,) = (each for each in data["metrics"] if each["name"] == "time")
    names, calls = data["names"], data["calls"]

    assert len(data["parent"]) + data["merged"].sum() == len(nodes) > len(data["parent"])
    assert {names[at] for at in data["function"]} == {each.name for each in nodes}
    for at, name in enumerate(names):
        own = sum(each.time.sum() for each in nodes if each.name == name)
        assert time["flat"]["exclusive"][at] == pytest.approx(own)
        listed = (calls["callee"] == at).sum() + calls["more_callers"][at]
        assert listed == len(callers.get(name, ()))
    assert time["exclusive"].max() == pytest.approx(max(each.time.sum() for each in nodes))

    kept, by_location = [], time["locations"]["exclusive"]
    for at, (parent, function) in enumerate(zip(data["parent"], data["function"], strict=True)):
        among = kept[parent].children if parent >= 0 else nodes[:1]
        kept.append(next(each for each in among if each.name == names[function]))
        assert by_location["most_at"][at] == kept[at].time.argmax()
        assert by_location["least"][at] == pytest.approx(kept[at].time.min(), rel=1e-5, abs=1e-9)


def test_a_thinned_timeline_keeps_all_time_and_the_longest_calls(tmp_path):
    lengths = np.random.default_rng(0).integers(1, 1000, (2, 1000))
    with mpi_trace(tmp_path / "run") as trace:
        for rank, own in zip(trace.ranks, lengths, strict=True):
            rank.enter(0, trace.main)
            for step, length in enumerate(own.tolist()):
                rank.enter(1000 * step, trace.wait)
                rank.leave(1000 * step + length, trace.wait)
            rank.leave(10**6, trace.main)
    data = cubetools.report(tmp_path / "run").explorers()[0](10_000).data
    shares = {data["categories"][each["category"]]: each["values"] for each in data["shares"]}
    in_mpi_s = shares["MPI"].reshape(2, -1) @ np.diff(data["edges"]) / 255
    assert in_mpi_s == pytest.approx(lengths.sum(axis=1) / 1e6, rel=0.002)
    for lane, own in enumerate(lengths):
        kept = data["calls"]["start"][slice(*data["first_call"][lane : lane + 2])]
        longer = np.flatnonzero(own > data["merged_size"][lane] * 1e6 + 0.5)
        assert len(own) > len(kept) > len(longer) > 0
        assert set(longer) <= set(np.rint(kept * 1000))


def test_runs_are_listed_by_their_workers():
    inputs = cubetools.report(FIXTURES / "scaling/strong").tables["inputs"]
    assert [int(each.split()[-2]) for each in inputs.content] == [1, 2, 4, 8, 16, 32]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cubetools
from tests.support.cube_writer import Node, depth_first, write_cube

WIDTH = 3


@st.composite
def forests(draw):
    roots, nodes = [], []
    row = st.lists(st.integers(0, 1000), min_size=WIDTH, max_size=WIDTH)
    for number in range(draw(st.integers(1, 25))):
        node = Node(f"f{number}", draw(row), draw(row))
        parent = draw(st.integers(-1, number - 1))
        (nodes[parent].children if parent >= 0 else roots).append(node)
        nodes.append(node)
    return roots


@given(forests(), st.sampled_from("<>"), st.booleans(), st.integers(1, 40))
def test_planted_values_come_back(tmp_path_factory, roots, byte_order, compressed, block_values):
    path = tmp_path_factory.mktemp("run")
    write_cube(path, roots, threads=WIDTH, byte_order=byte_order, compressed=compressed)
    nodes = depth_first(roots)
    labels = np.arange(len(nodes)) % 3 - 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cubetools.profile.metric.BLOCK_VALUES", block_values)
        patch.setattr("cubetools.formats.cube.rows.BLOCK_VALUES", block_values)
        profile = cubetools.load(path)
        for metric in ("time", "visits"):
            own = np.array([getattr(node, metric) for node in nodes])
            whole = [np.sum([getattr(n, metric) for n in depth_first([top])], 0) for top in nodes]
            for inclusive, expected in ((False, own), (True, np.array(whole))):
                assert (profile.values(metric, inclusive) == expected).all()
                assert (profile.totals(metric, inclusive) == expected.sum(axis=1)).all()
                some = profile.only([2, 0])
                assert (some.values(metric, inclusive) == expected[:, [2, 0]]).all()
                rows = some.read(some.metric(metric), np.arange(len(nodes)), inclusive)
                assert (rows == expected[:, [2, 0]]).all()
            grouped = [own[labels == label].sum(axis=0) for label in (0, 1)]
            assert (profile.by_location(labels, 2, metric) == grouped).all()


@given(forests(), st.booleans(), st.integers(1, 200), st.integers(1, 200))
def test_every_way_of_reading_agrees(tmp_path_factory, roots, compressed, chunk_bytes, page_bytes):
    path = write_cube(tmp_path_factory.mktemp("run"), roots, ranks=WIDTH, compressed=compressed)
    nodes = depth_first(roots)
    own = np.array([node.time for node in nodes])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cubetools.formats.cube.markup._REMEMBERED_BYTES", 0)
        patch.setattr("cubetools.formats.cube.markup._CHUNK_BYTES", chunk_bytes)
        patch.setattr("cubetools.formats.cube.rows._PAGE_BYTES", page_bytes)
        patch.setattr("cubetools.formats.cube.rows.BLOCK_VALUES", 7)
        patch.setattr("cubetools.profile.metric.BLOCK_VALUES", 7)
        patch.setattr("cubetools.profile.sweep._VALUES_PER_CORE", 1)
        patch.setattr("cubetools.arrays._WIDE_ROW", 1)
        profile = cubetools.load(path, jobs=3)
        assert profile.tree.names.tolist() == [node.name for node in nodes]
        assert profile.tree.end.tolist() == [
            at + len(depth_first([node])) for at, node in enumerate(nodes)
        ]
        assert profile.locations.rank.tolist() == list(range(WIDTH))
        assert (profile.totals("time") == own.sum(axis=1)).all()
        assert (profile.only(np.array([2, 0])).values("time") == own[:, [2, 0]]).all()
        is_chosen = np.arange(len(nodes)) % 5 == 0
        grouped = profile.by_location(np.where(is_chosen, 0, -1), 1)
        assert (grouped == own[is_chosen].sum(axis=0)).all()

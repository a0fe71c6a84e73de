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
        patch.setattr("cubetools.model.sweep.BLOCK_VALUES", block_values)
        patch.setattr("cubetools.readers.cube.rows.BLOCK_VALUES", block_values)
        profile = cubetools.load(path)
        for metric in ("time", "visits"):
            own = np.array([getattr(node, metric) for node in nodes])
            whole = [np.sum([getattr(n, metric) for n in depth_first([top])], 0) for top in nodes]
            for inclusive, expected in ((False, own), (True, np.array(whole))):
                assert (profile.values(metric, inclusive) == expected).all()
                assert (profile.totals(metric, inclusive) == expected.sum(axis=1)).all()
            grouped = [own[labels == label].sum(axis=0) for label in (0, 1)]
            assert (profile.by_location(labels, 2, metric) == grouped).all()

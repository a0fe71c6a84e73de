import gzip
import re

import pytest

import cubetools
from cubetools import InputError
from cubetools.formats.cube import limits
from tests.support.cube_writer import Node, edit_anchor, write_cube
from tests.support.paths import PROJECT


@pytest.mark.parametrize(
    ("limit", "most", "what"),
    [
        ("MEMBERS", 3, "archive members"),
        ("GZIPPED_FILE_BYTES", 1000, "gzipped bytes"),
        ("ANCHOR_BYTES", 1000, "bytes of definitions"),
        ("DEFINITION_BYTES", 10, "bytes in one definition"),
        ("NAME_BYTES", 3, "bytes in one name"),
        ("ATTRIBUTES", 1, "attributes"),
        ("METRICS", 1, "metrics"),
        ("REGIONS", 1, "regions"),
        ("CALL_PATHS", 1, "call paths"),
        ("PARAMETERS", 1, "parameters"),
        ("LOCATIONS", 1, "locations"),
    ],
)
def test_each_limit_is_named(tmp_path, monkeypatch, limit, most, what):
    main = Node("main", 1.0, 1, [Node("f", parameters={"a": 1, "b": 2})])
    path = tmp_path / "run.cubex"
    write_cube(path, main, threads=2, compressed=True, attributes={"a": "1", "b": "2"})
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert cubetools.load(path).cnodes == 2
    monkeypatch.setattr("cubetools.formats.cube.markup._REMEMBERED_BYTES", 0)
    monkeypatch.setattr(limits, limit, most)
    with pytest.raises(InputError, match=f"run.cubex has over {most:,} {what}"):
        cubetools.load(path)


def test_nesting_past_the_limit(tmp_path):
    nested = b"".join(b'<cnode id="%d" calleeId="0">' % at for at in range(1, limits.DEPTH + 1))
    path = write_cube(tmp_path / "run.cubex", Node("main", 1.0))
    edit_anchor(path, (b"</cnode>", nested + b"</cnode>" * (limits.DEPTH + 1)))
    with pytest.raises(InputError, match="nested calls"):
        cubetools.load(path)


def test_the_manual_states_every_limit():
    manual = (PROJECT / "docs/profiles.md").read_text()
    for name, most in vars(limits).items():
        if re.fullmatch("[A-Z_]+", name) and isinstance(most, int):
            assert (f"{most // 10**6} MB" if "BYTES" in name else f"{most:,}") in manual, name

"""A damaged cache costs one compilation, and then works again."""

import importlib.util
import random
import sys

import numba
import pytest

MODULE = """
from cubetools.runtime.kernels import kernel

@kernel
def add(number):
    return number + {addend}
"""
ADDEND = 0x1234567


def flip_a_bit(content):
    at = random.Random(1).randrange(len(content))
    return content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Loads the kernel as a new process would. Gives its answer, and whether it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "adding.py").write_text(MODULE.format(addend=ADDEND))

    def called(number=1):
        spec = importlib.util.spec_from_file_location("adding", tmp_path / "adding.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "adding", module)
        spec.loader.exec_module(module)
        return module.add(number), bool(module.add.stats.cache_hits)

    return called


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        flip_a_bit,
    ],
    ids=["empty", "cut", "zeros", "bit"],
)
def test_a_damaged_file_is_compiled_again(call, tmp_path, pattern, damage):
    call()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert [call(), call()] == [(ADDEND + 1, False), (ADDEND + 1, True)]


def test_garbled_machine_code_never_runs(call, tmp_path):
    call()
    (file,) = tmp_path.rglob("*.nbc")
    constant = ADDEND.to_bytes(4, "little")
    file.write_bytes(file.read_bytes().replace(constant, bytes(4)))
    assert call()[0] == ADDEND + 1


def test_code_for_other_types_never_runs(call, tmp_path):
    call(1), call(0.5)
    for_int, for_float = sorted(tmp_path.rglob("*.nbc"))
    for_float.write_bytes(for_int.read_bytes())
    assert call(0.5) == (ADDEND + 0.5, False)

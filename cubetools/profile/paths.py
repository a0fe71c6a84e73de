"""Call paths as text, in space that is linear in the tree."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from cubetools.arrays import Ints
from cubetools.profile.calltree import CallTree

SEPARATOR = " / "
_FREE_CHARACTERS = 20_000_000
_CHARACTERS_PER_PATH = 400


class Paths(Sequence[str]):
    """The paths of some nodes, as `main / solve / MPI_Send`, spelled out when first read.

    Whole paths grow with the square of a tree's depth. Where they would be too large, a long
    beginning gives way to the id of the node that it ends in: `#4711 / solve / MPI_Send`.
    """

    def __init__(self, tree: CallTree, nodes: Ints) -> None:
        self._tree, self._nodes = tree, nodes

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[str]: ...
    def __getitem__(self, at: int | slice) -> str | Sequence[str]:
        return self._texts[at]

    @cached_property
    def _texts(self) -> list[str]:
        tree = self._tree
        names = tree.names.tolist()
        lengths = np.fromiter(map(len, names), np.int64, len(names)) + len(SEPARATOR)
        whole = lengths @ (tree.end - np.arange(len(tree)))
        fits = whole <= _FREE_CHARACTERS + _CHARACTERS_PER_PATH * len(tree)
        longest = int(whole) if fits else _CHARACTERS_PER_PATH
        paths: list[str] = []
        for name, parent in zip(names, tree.parent.tolist(), strict=True):
            if parent < 0:
                paths.append(name)
            else:
                above = paths[parent] if len(paths[parent]) <= longest else f"#{tree.ids[parent]}"
                paths.append(above + SEPARATOR + name)
        return [paths[node] for node in self._nodes.tolist()]

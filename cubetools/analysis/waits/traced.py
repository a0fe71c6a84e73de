"""What only a trace tells: efficiencies, messages, and what in it is unsound."""

from dataclasses import dataclass

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.results.description import Axis, Column, Figure, Series, Table
from cubetools.units import Unit, size

_MOST_CELLS = 128
"""Along one side of the matrix's picture."""


@dataclass(frozen=True)
class Traced:
    run_time_s: float
    useful_s: Floats
    """By worker."""
    transfer_efficiency: float | None
    partners: Ints
    """Rows of a sending and a receiving rank, messages and bytes. A pair can have several."""
    sizes: Ints
    """Messages and bytes, by the number of binary digits in a message's size."""
    unsound: dict[str, int]
    clock_gap_s: float | None
    critical_path: Ints
    """From the end, rows of a location and the tick until which the path is there."""
    longest_waits: Ints
    """Longest first, rows of a location, a node, and the ticks from which and until which."""

    def partner_table(self) -> Table:
        known = self.partners[(self.partners[:, :2] >= 0).all(axis=1)]
        pairs, pair = np.unique(known[:, 0] << 32 | known[:, 1], return_inverse=True)
        sums = np.zeros((len(pairs), 2), np.int64)
        np.add.at(sums, pair, known[:, 2:])
        columns = [
            Column("sender", "Sender", Unit.INDEX, pairs >> 32),
            Column("receiver", "Receiver", Unit.INDEX, pairs & 0xFFFFFFFF),
            *_amounts(sums),
        ]
        return Table("partners", "Messages by pair of ranks", columns, detail=True)

    def size_table(self) -> Table:
        digits = np.flatnonzero(self.sizes[:, 0])
        digits = np.arange(digits.min(initial=len(self.sizes)), digits.max(initial=0) + 1)
        columns = [
            Column("from_bytes", "From", Unit.BYTES, 2**digits // 2),
            Column("to_bytes", "Up to", Unit.BYTES, 2**digits - 1),
            *_amounts(self.sizes[digits]),
        ]
        return Table("sizes", "Messages by size", columns, detail=True)


def _amounts(sums: Ints) -> list[Column]:
    return [
        Column("messages", "Messages", Unit.COUNT, sums[:, 0]),
        Column("bytes", "Bytes", Unit.BYTES, sums[:, 1]),
    ]


def message_figures(partners: Table, sizes: Table, ranks: int) -> list[Figure]:
    if not len(partners):
        return []
    sender, receiver, messages, amount = (np.asarray(each.values) for each in partners.columns)
    edges = np.append(np.arange(0, ranks, -(-ranks // _MOST_CELLS)), ranks) - 0.5
    unit, weights = (Unit.BYTES, amount) if amount.any() else (Unit.COUNT, messages)
    cells = np.histogram2d(sender, receiver, (edges, edges), weights=weights)[0]
    matrix = Series("", edges, edges, shade=cells, shade_unit=unit)
    lows = [size(each) for each in sizes.columns[0].values]
    return [
        Figure(
            "partners",
            "Who sends how much to whom",
            Axis("Receiving rank", Unit.INDEX),
            Axis("Sending rank", Unit.INDEX),
            [matrix],
        ),
        Figure(
            "sizes",
            "Messages by size",
            Axis("Size, from", Unit.TEXT),
            Axis("Messages", Unit.COUNT),
            [Series("", lows, sizes.columns[2].values, "bars")],
        ),
    ]

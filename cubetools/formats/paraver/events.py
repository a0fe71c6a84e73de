"""Streams the events of some locations out of the one file that holds them all."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from cubetools.arrays import Int32s
from cubetools.errors import InputError
from cubetools.formats.paraver.labels import Vocabulary
from cubetools.formats.paraver.layout import Tokens
from cubetools.formats.paraver.text import read_blocks
from cubetools.formats.paraver.tokenizer import BYTES_A_TOKEN, group_by_location, tokenize
from cubetools.formats.paraver.translator import MEMORY, Stop, translate
from cubetools.model.trace import Batch, Columns
from cubetools.trace.stack import Stack

BLOCK_BYTES = 2**21
BATCH_ROWS = 2**15
# A block should bring each location enough to be worth a batch.
_BYTES_A_LOCATION = 2**16
_LARGEST_BLOCK = 2**25
# Every part reads the whole file and skips the others' lines, so many parts gain little.
_MOST_PARTS = 8
_SMALLEST_PART_BYTES = 2**22


@dataclass(frozen=True)
class ParaverSource:
    path: Path
    head: bytes
    """The header and the communicators."""
    companions: tuple[Path, ...]
    """The .pcf and .row, if they exist."""
    size: int
    end: int
    last_line_is_whole: bool
    tasks: Int32s
    """Each application's first rank, and then the number of ranks."""
    threads: Int32s
    """Each rank's first location, and then the number of locations."""
    vocabulary: Vocabulary

    def parts(self, workers: int) -> list["ParaverPart"]:
        locations = int(self.threads[-1])
        count = min(workers, locations, _MOST_PARTS, self.size // _SMALLEST_PART_BYTES + 1)
        bounds = [part * locations // count for part in range(count + 1)]
        return [ParaverPart(self, range(low, high)) for low, high in pairwise(bounds)]

    def blocks(self, locations: range | None = None) -> Iterator[tuple[bytearray, Tokens]]:
        """Whole lines, with the tokens of those locations. Both are reused for the next."""
        everywhere = range(self.threads[-1])
        block_bytes = max(BLOCK_BYTES, min(len(everywhere) * _BYTES_A_LOCATION, _LARGEST_BLOCK))
        room = empty_tokens(0)
        for text, end in read_blocks(
            self.path, len(self.head), block_bytes, self.last_line_is_whole
        ):
            if len(room.what) <= len(text) // BYTES_A_TOKEN:
                room = empty_tokens(len(text))
            yield text, self.tokens(text, end, locations or everywhere, room)

    def tokens(self, text: bytearray, end: int, locations: range, room: Tokens) -> Tokens:
        types = np.array([type.number for type in self.vocabulary.types], np.int64)
        block, low, high = np.frombuffer(text, np.uint8, end), locations.start, locations.stop
        rows, bad = tokenize(block, self.tasks, self.threads, low, high, types, room)
        if bad >= 0:
            raise self.refusal(text, bad, "is malformed, or names a thread that the header lacks")
        return Tokens._make(column[:rows] for column in room)

    def refusal(self, text: bytearray, line: int, cause: str) -> InputError:
        quoted = text[line : line + 50].splitlines()[0].decode(errors="replace")
        return InputError(f"In {self.path}, the record {quoted!r} {cause}. Merge the trace again.")


def empty_tokens(text_bytes: int) -> Tokens:
    types = (np.int32, np.int32, np.int64, np.int64, np.int64, np.int32)
    rows = text_bytes // BYTES_A_TOKEN + 1
    return Tokens._make(
        [*(np.empty(rows, dtype) for dtype in types), np.empty((rows, 4), np.int64)]
    )


@dataclass(frozen=True)
class ParaverPart:
    source: ParaverSource
    locations: range

    @property
    def bytes_to_read(self) -> int:
        return self.source.size

    def batches(self, finished: Container[int] = ()) -> Iterator[Batch]:
        translation = _Translation(self.source, self.locations)
        low, count = self.locations.start, len(self.locations)
        for text, tokens in self.source.blocks(self.locations):
            order, starts = group_by_location(tokens.location, low, count)
            for own in np.flatnonzero(np.diff(starts)).tolist():
                rows = order[starts[own] : starts[own + 1]]
                yield from translation.run(low + own, text, tokens, rows, is_last=False)
            if all(location in finished for location in self.locations):
                return
        nothing, no_rows = empty_tokens(0), np.empty(0, np.int32)
        for location in sorted(translation.stacks):
            yield from translation.run(location, bytearray(), nothing, no_rows, is_last=True)


class _Translation:
    """What each location has open, from one block to the next."""

    def __init__(self, source: ParaverSource, locations: range) -> None:
        self._source, self._low = source, locations.start
        self._memories = np.zeros((len(locations), len(MEMORY)), np.int64)
        types = len(source.vocabulary.types)
        self.stacks: dict[int, Stack] = defaultdict(lambda: Stack.empty(types, np.int32))
        self._columns = Columns.empty(BATCH_ROWS)

    def run(
        self, location: int, text: bytearray, tokens: Tokens, order: Int32s, is_last: bool
    ) -> Iterator[Batch]:
        source, memory = self._source, self._memories[location - self._low]
        meanings, stop = source.vocabulary.meanings, Stop.FULL.value
        stack = self.stacks[location] = self.stacks[location].with_room(len(order))
        while stop:
            columns = self._columns
            stop, done, rows, records = translate(
                tokens, order, source.end, is_last, meanings, memory, stack, columns
            )
            if stop > Stop.FULL:
                cause = "is out of order" if stop == Stop.UNSORTED else "lies after the trace's end"
                raise source.refusal(text, tokens.line[order[done]], cause)
            if rows or records:
                yield columns.batch(location, rows, records)
            if stop:
                order = order[done:]
                if 4 * stack.depth[0] > len(columns.time):
                    self._columns = Columns.empty(8 * int(stack.depth[0]))

"""Streams the events of some locations out of the one file that holds them all."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cubetools.arrays import Int32s, Ints
from cubetools.errors import InputError
from cubetools.formats.paraver.labels import Meanings
from cubetools.formats.paraver.layout import TOKEN
from cubetools.formats.paraver.text import read_blocks
from cubetools.formats.paraver.tokenizer import BYTES_A_TOKEN, tokenize
from cubetools.formats.paraver.translator import THREAD, translate
from cubetools.model.trace import Batch, Part
from cubetools.trace.paths import Records
from cubetools.trace.stack import Stack

BLOCK_BYTES = 2**21
BATCH_ROWS = 2**15
# A block should bring each location enough to be worth a batch.
_BYTES_A_LOCATION = 2**16
_LARGEST_BLOCK = 2**25
# Every part reads the whole file and skips the others' lines, so many parts gain little.
_MOST_PARTS = 8
_SMALLEST_PART_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class ParaverPart(Part):
    head: bytes
    """The header and the communicators."""
    end: int
    tasks: Int32s
    """Each application's first rank, and then the number of ranks."""
    threads: Int32s
    """Each rank's first location, and then the number of locations."""
    meanings: Meanings
    last_line_is_whole: bool = True

    def parts(self, workers: int) -> list["ParaverPart"]:
        locations = len(self.locations)
        count = min(workers, locations, _MOST_PARTS, self.bytes_to_read // _SMALLEST_PART_BYTES + 1)
        bounds = [part * locations // count for part in range(count + 1)]
        return [replace(self, locations=range(low, high)) for low, high in pairwise(bounds)]

    def blocks(self) -> Iterator[tuple[bytearray, Records]]:
        """Whole lines, with the tokens of its locations. Both are reused for the next."""
        size = max(BLOCK_BYTES, min(int(self.threads[-1]) * _BYTES_A_LOCATION, _LARGEST_BLOCK))
        room = np.empty(0, TOKEN)
        for text, end in read_blocks(self.path, len(self.head), size, self.last_line_is_whole):
            if len(room) <= len(text) // BYTES_A_TOKEN:
                room = np.empty(len(text) // BYTES_A_TOKEN + 1, TOKEN)
            yield text, self.tokens(text, end, room)

    def tokens(self, text: bytearray, end: int, room: Records) -> Records:
        block, low, high = (
            np.frombuffer(text, np.uint8, end),
            self.locations.start,
            self.locations.stop,
        )
        rows, bad = tokenize(block, self.tasks, self.threads, low, high, self.meanings.types, room)
        if bad >= 0:
            raise self._refusal(text, bad, "is malformed, or names a thread that the header lacks")
        return room[:rows]

    def batches(self, finished: Container[int] = ()) -> Iterator[Batch]:
        threads, out = np.zeros(len(self.locations), THREAD), Batch.empty(BATCH_ROWS)
        stacks: dict[int, Stack] = {}
        for location, text, tokens, order in self._by_location(finished):
            thread = threads[location - self.locations.start]
            stack = stacks.get(location) or Stack.empty(len(self.meanings.types), np.int32)
            stack = stacks[location] = stack.with_room(len(order))
            while True:
                if 4 * stack.depth[0] > len(out.time):
                    out = Batch.empty(8 * int(stack.depth[0]))
                done, is_bad = translate(tokens, order, self.end, self.meanings, thread, stack, out)
                if is_bad:
                    token = tokens[order[done]]
                    is_late = token["time"] > self.end
                    cause = "lies after the trace's end" if is_late else "is out of order"
                    raise self._refusal(text, token["line"], cause)
                if thread["rows"] or thread["records"]:
                    yield out.filled(location, int(thread["rows"]), int(thread["records"]))
                if not len(order := order[done:]):
                    break

    def _by_location(
        self, finished: Container[int]
    ) -> Iterator[tuple[int, bytearray, Records, Ints]]:
        """The rows of each location's tokens, block by block, and no rows at the end."""
        seen: set[int] = set()
        for text, tokens in self.blocks():
            # NumPy sorts small types in linear time.
            locations = tokens["location"].astype(np.min_scalar_type(self.locations.stop))
            order = locations.argsort(kind="stable")
            starts = np.flatnonzero(np.diff(locations[order])) + 1
            for rows in np.split(order, starts) if len(order) else ():
                seen.add(location := int(locations[rows[0]]))
                yield location, text, tokens, rows
            if all(location in finished for location in self.locations):
                return
        for location in sorted(seen):
            yield location, bytearray(), np.empty(0, TOKEN), np.empty(0, np.int64)

    def _refusal(self, text: bytearray, line: int, cause: str) -> InputError:
        quoted = text[line : line + 50].splitlines()[0].decode(errors="replace")
        return InputError(f"In {self.path}, the record {quoted!r} {cause}. Merge the trace again.")

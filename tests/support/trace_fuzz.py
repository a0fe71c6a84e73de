"""Feeds seeded mutations of small traces to the readers and the sub-trace writers.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=SOMEWHERE python -m tests.support.trace_fuzz ROUNDS

Each must be refused with InputError, or read as a stream that keeps the model's promises.
"""

import random
import shutil
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from cubetools import InputError, load_trace
from cubetools.analysis.inputs.profiles import load
from cubetools.formats.otf2 import reader
from cubetools.model.trace import Kind
from cubetools.writers.subtrace import write_subtrace
from tests.support.paths import FIXTURES
from tests.support.trace_samples import assembled, every_record

_TELLING_BYTES = b"\0\1\2\3\5\6\x08\x09\x0c\x1f\x7f\xfe\xff:\n-09"


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 1, 2, 9, 40])
        match rng.randrange(6):
            case 0:
                data[at : at + length] = rng.randbytes(length)
            case 1 | 2:
                data[at : at + length] = bytes([rng.choice(_TELLING_BYTES)]) * length
            case 3:
                del data[at : at + length]
            case 4:
                data[at:at] = data[max(at - length, 0) : at]
            case 5:
                del data[at:]
    return bytes(data)


def check_promises(trace):
    latest = {}
    limits = np.full(len(Kind), len(trace.communicators))
    limits[[Kind.ENTER, Kind.LEAVE, Kind.SAMPLE]] = len(trace.regions)
    limits[Kind.METRIC] = len(trace.metrics)
    limits[Kind.PARAMETER] = len(trace.parameters)
    for batch in trace.batches():
        times = np.concatenate([[latest.get(batch.location, trace.start)], batch.time, [trace.end]])
        assert (times[1:] >= times[:-1]).all()
        assert (batch.ref < limits[batch.kind]).all()
        assert (batch.ref[np.isin(batch.kind, [Kind.ENTER, Kind.LEAVE, Kind.METRIC])] >= 0).all()
        latest[batch.location] = times[-2]


def attempt(path, scratch):
    try:
        trace = load_trace(path, jobs=1)
        check_promises(trace)
        load(trace, jobs=1)
        third = (trace.end - trace.start) // 3
        write_subtrace(trace, trace.start + third, trace.end - third, scratch)
    except InputError:
        return "refused"
    shutil.rmtree(scratch)
    return "read"


def fuzz(path, files, rounds, scratch):
    outcomes = Counter()
    for seed in range(rounds):
        rng = random.Random(seed)
        file = rng.choice(files)
        sound = file.read_bytes()
        file.write_bytes(mutated(sound, rng))
        try:
            outcomes[attempt(path, scratch)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}, {file}")
            raise
        file.write_bytes(sound)
    return outcomes


def main(rounds):
    with tempfile.TemporaryDirectory() as name:
        folder, outcomes = Path(name), Counter()
        cut = folder / "cut"
        anchors = [every_record(folder / "every"), assembled(folder / "big", "big")]
        with mock.patch.object(reader, "read_definitions", cache(reader.read_definitions)):
            for anchor in anchors:
                outcomes += fuzz(anchor, sorted(anchor.parent.glob("traces/*")), rounds, cut)
        # These start a process each.
        heads = [anchors[0], anchors[0].with_suffix(".def")]
        outcomes += fuzz(anchors[0], heads, rounds // 20, cut)
        prv = Path(shutil.copytree(FIXTURES / "traces/paraver-ring", folder / "prv"), "ring.prv")
        outcomes += fuzz(prv, [prv] * 6 + sorted(prv.parent.iterdir()), rounds, cut)
    print(outcomes["read"], outcomes["refused"])


if __name__ == "__main__":
    main(int(sys.argv[1]))

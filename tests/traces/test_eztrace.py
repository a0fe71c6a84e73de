"""EZTrace's ids lie far apart, and it defines some of them twice."""

import _otf2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubetools import load_trace
from cubetools.formats.otf2 import decoder
from cubetools.formats.otf2.layout import id_table
from cubetools.model.trace import Kind
from tests.support.paths import FIXTURES, SHARED
from tests.support.traces import calls

HYBRID = FIXTURES / "traces/eztrace-hybrid/eztrace_log.otf2"
STEPS = 8


def library_calls(anchor):
    """By location id, as OTF2's C library reads them."""
    strings, regions, found = {}, {}, {}
    collect = {
        "String": lambda _, ref, text: strings.__setitem__(ref, text),
        "Region": lambda _, ref, name, *rest: regions.__setitem__(ref, name),
        "Location": lambda _, ref, *rest: found.__setitem__(ref, []),
    }
    reader = _otf2.Reader_Open(str(anchor))
    _otf2.Reader_SetSerialCollectiveCallbacks(reader)
    definitions = _otf2.Reader_GetGlobalDefReader(reader)
    callbacks = _otf2.GlobalDefReaderCallbacks_New()
    for kind, function in collect.items():
        getattr(_otf2, f"GlobalDefReaderCallbacks_Set{kind}Callback")(callbacks, function)
    _otf2.Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, None)
    _otf2.Reader_ReadAllGlobalDefinitions(reader, definitions)

    def noting(sign):
        return lambda location, time, _, __, region: found[location].append(
            (time, sign + strings[regions[region]])
        )

    _otf2.Reader_OpenEvtFiles(reader)
    for location in found:
        _otf2.Reader_GetEvtReader(reader, location)
    events, callbacks = (
        _otf2.Reader_GetGlobalEvtReader(reader),
        _otf2.GlobalEvtReaderCallbacks_New(),
    )
    enter, leave = noting("+"), noting("-")  # The library keeps no reference to them.
    _otf2.GlobalEvtReaderCallbacks_SetEnterCallback(callbacks, enter)
    _otf2.GlobalEvtReaderCallbacks_SetLeaveCallback(callbacks, leave)
    _otf2.Reader_RegisterGlobalEvtCallbacks(reader, events, callbacks, None)
    _otf2.Reader_ReadAllGlobalEvents(reader, events)
    _otf2.Reader_Close(reader)
    return found


def collectives(trace, rank):
    """The ranks that take part in each of one rank's collectives."""
    return [
        [trace.locations[member].rank for member in trace.communicators[ref].members]
        for batch in trace.batches()
        if trace.locations[batch.location].rank == rank
        for ref in batch.ref[batch.kind == Kind.COLLECTIVE]
    ]


@pytest.mark.parametrize("anchor", [HYBRID, *sorted(SHARED.rglob("eztrace_log.otf2"))])
def test_calls_equal_the_librarys(anchor):
    trace = load_trace(anchor)
    ours = {each.id: calls(trace, number) for number, each in enumerate(trace.locations)}
    assert ours == library_calls(anchor)
    assert all(ours.values())


def test_ranks_share_their_regions_and_communicators():
    trace = load_trace(HYBRID)
    assert [(each.rank, each.thread) for each in trace.locations] == list(np.ndindex(3, 2))
    assert [region.name for region in trace.regions].count("MPI_Barrier") == 1
    assert collectives(trace, 0) == collectives(trace, 2) == [[0, 2], [0, 1, 2]] * STEPS
    assert collectives(trace, 1) == [[1], [0, 1, 2]] * STEPS


def test_the_loop_is_found_and_cut(run_json, run, tmp_path):
    found = run_json("phases", HYBRID.parent, "--cut", tmp_path / "cut")
    assert [each["iterations"] for each in found["phases"] if each["kind"] == "periodic"] == [STEPS]
    cut = load_trace(tmp_path / "cut")
    assert library_calls(cut.path)[0] == calls(cut)
    assert collectives(cut, 0) == collectives(cut, 2)
    assert [0, 2] in collectives(cut, 0)
    assert run("report", HYBRID.parent, "-o", tmp_path / "page.html").exit_code == 0


IDS = st.integers(0, 12) | st.integers(0, 2**32 - 1)


@given(st.dictionaries(IDS, st.integers(-1, 2**31 - 1)), st.lists(IDS | st.integers(-1, 2**62)))
def test_a_table_of_ids_acts_like_a_dictionary(known, others):
    table, ids = id_table(list(known.items())), [*known, *others]
    expected = [known.get(id, -1) for id in ids]
    assert [decoder._look_up.py_func(table, id) for id in ids] == expected


def test_a_window_leaves_a_call_that_outlasts_its_team():
    # EZTrace ends a team just before it leaves the parallel region.
    whole = library_calls(HYBRID)[0]
    leave = next(time for time, call in whole if call == "-OpenMP Parallel")
    trace = load_trace(HYBRID)
    window = calls(load_trace(trace, to=trace.seconds(leave - 1)))
    assert window[-2:] == [(leave - 1, "-OpenMP Parallel"), (leave - 1, "-Working")]

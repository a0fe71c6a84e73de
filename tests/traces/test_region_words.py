"""A region is the same thing in a trace as in the profile beside it."""

import pytest
from otf2.enums import GroupType, Paradigm, RegionRole

from cubetools import load, load_trace
from tests.support.paths import FIXTURES, SHARED
from tests.support.traces import mpi_trace

WITH_BOTH = [
    anchor.parent
    for root in (FIXTURES, SHARED)
    for anchor in sorted(root.rglob("traces.otf2"))
    if anchor.with_name("profile.cubex").exists()
]
# From SCOREP_PublicTypes.h of Score-P 8.4 and 9.0, where the two formats' words differ.
PARADIGMS = {"MEASUREMENT_SYSTEM": "measurement", "OPENMP_TARGET": "openmp target"}
ROLES = {
    "COLL_ONE2ALL": "one2all",
    "COLL_ALL2ONE": "all2one",
    "COLL_ALL2ALL": "all2all",
    "COLL_OTHER": "other collective",
    "IMPLICIT_BARRIER": "implicit barrier",
    "CRITICAL_SBLOCK": "critical sblock",
    "TASK_UNTIED": "untied task",
    "TASK_WAIT": "taskwait",
    "THREAD_WAIT": "thread wait",
    "FILE_IO_METADATA": "file io metadata",
    "DATA_TRANSFER": "data transfer",
}
WITHOUT_PARADIGM = {"FILE_IO": "io", "REALLOCATE": "memory", "WRAPPER": "libwrap"}


def meaning(region):
    return region.name, region.paradigm, region.group, region.category, region.is_task


@pytest.mark.parametrize("folder", WITH_BOTH, ids=lambda folder: folder.name)
def test_a_profiles_regions_are_in_its_trace(folder):
    traced = load_trace(folder).regions
    names = {region.name for region in traced}
    shared = {meaning(region) for region in load(folder).tree.regions if region.name in names}
    assert shared
    assert shared <= set(map(meaning, traced))


def test_score_ps_words(tmp_path):
    with mpi_trace(tmp_path, 1) as t:
        for word in PARADIGMS:
            t.define.region(word, paradigm=getattr(Paradigm, word))
        for word in ROLES:
            t.define.region(word, region_role=getattr(RegionRole, word))
        for word in WITHOUT_PARADIGM:
            t.define.region(word, region_role=getattr(RegionRole, word), paradigm=Paradigm.NONE)
        t.define.group("solver", group_type=GroupType.REGIONS, members=[t.work])
        t.ranks[0].enter(1, t.main)
    found = {region.name: region for region in load_trace(tmp_path).regions}
    for words in (PARADIGMS, WITHOUT_PARADIGM):
        assert {word: found[word].paradigm for word in words} == words
    assert {word: found[word].role for word in ROLES} == ROLES
    assert (found["work"].group, found["main"].group) == ("solver", "")

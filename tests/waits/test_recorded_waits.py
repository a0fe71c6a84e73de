"""Against Scalasca 2.6's results, and against the causes that the recorded programs plant."""

import csv
import gzip
import shutil
from collections import defaultdict
from functools import cache

import pytest
from pytest import approx

import cubetools
from cubetools.profile.wait_metrics import CAUSED, FURTHER_WAITS, TITLES
from tests.support.paths import SHARED

pytestmark = pytest.mark.usefixtures("shared")
SCALASCAS = [name for name in TITLES if name not in FURTHER_WAITS and name != CAUSED]
TABLES = {
    "waits": "waits/expected.csv",
    "apps": "apps/waits.csv",
    "public/traces": "public/expected-waits.csv",
}


@cache
def result_of(trace):
    return cubetools.waits(SHARED / trace)


def rows_of(table):
    with (gzip.open if table.endswith(".gz") else open)(SHARED / table, "rt") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("folder", TABLES)
def test_totals_are_scalascas(folder):
    expected = defaultdict(dict)
    for row in rows_of(TABLES[folder]):
        expected[row["trace"]][row["metric"]] = float(row["seconds"])
    assert expected
    for trace, theirs in expected.items():
        ours = result_of(f"{folder}/{trace}").totals
        for name in SCALASCAS:
            assert ours[name] == approx(theirs.get(name, 0), rel=0.005, abs=1e-8), (trace, name)


def test_places_are_scalascas():
    expected = defaultdict(dict)
    for row in rows_of("waits/expected-by-place.csv.gz"):
        place = row["callpath"], int(row["rank"]), int(row["thread"])
        expected[row["trace"], row["metric"]][place] = float(row["seconds"])
    ours = defaultdict(dict)
    for trace in {trace for trace, _ in expected}:
        for each in result_of(f"waits/{trace}").to_dict()["places"]:
            place = " > ".join(each["path"]), each["rank"], each["thread"]
            ours[trace, each["metric"]][place] = each["seconds"]
    for key in (key for key in expected if key[1] in SCALASCAS):
        places = expected[key].keys() | ours[key].keys()
        apart = sum(abs(ours[key].get(at, 0) - expected[key].get(at, 0)) for at in places)
        assert apart < 0.01 * sum(expected[key].values()), key


def test_the_first_causes_are_the_planted_ones():
    planted = defaultdict(list)
    for row in rows_of("waits/causes.csv"):
        planted[row["trace"]] += [(row["function"], row["rank"])] * (row["function"] != "none")
    for trace, expected in planted.items():
        result = result_of(f"waits/{trace}")
        found = [
            (data["path"][-1], "moving" if each.moves else str(data["ranks"][0]))
            for each, data in zip(result.causes, result.to_dict()["causes"], strict=True)
        ]
        assert found[: len(expected) or None] == expected, trace


@pytest.mark.parametrize("trace", ["halo", "moving"])
def test_the_gain_is_near_the_difference_to_the_fixed_twin(trace):
    slow, fixed = (cubetools.load(SHARED / f"waits/{trace}{end}") for end in ("", "-fixed"))
    gain_s = result_of(f"waits/{trace}").causes[0].forecast.gain_s
    assert gain_s == approx(slow.run_time_s - fixed.run_time_s, rel=0.2)


@pytest.mark.parametrize(
    ("metric", "function", "waiters"),
    [
        ("mpi_wait_probe", "late_sender_probe", 3),
        ("mpi_wait_polling", "late_sender_test", 3),
        ("mpi_wait_alltoallv", "wait_at_alltoallv", 3),
        ("mpi_latereceiver_sendrecv", "late_receiver_sendrecv", 1),
    ],
)
def test_what_scalasca_misses_has_its_planted_length(metric, function, waiters):
    places = result_of("waits/patterns").to_dict()["places"]
    own = [each for each in places if each["metric"] == metric and function in each["path"]]
    # Two rounds of 80 ms.
    assert sum(each["seconds"] for each in own) == approx(waiters * 0.16, rel=0.06)


def test_scalascas_own_file_is_found_beside_the_profile(tmp_path):
    shutil.copy(SHARED / "waits/halo/profile.cubex", tmp_path)
    shutil.copy(SHARED / "cases/reading/cubelib/halo-scout.cubex", tmp_path / "scout.cubex")
    [cause] = cubetools.waits(tmp_path).to_dict()["causes"]
    assert (cause["path"][-1], cause["ranks"], cause["gain_s"]) == ("diffuse", [2], None)
    assert cubetools.tree(tmp_path, "mpi_latesender").to_dict()["total"] == approx(9.78562)
    assert cubetools.report(tmp_path)["waits"].findings[0].cause == "rank_imbalance"
    assert cubetools.waits(SHARED / "cases/public/tealeaf-scout").causes

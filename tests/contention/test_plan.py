import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cubetools
from tests.support.paths import FIXTURES

SAVED = FIXTURES / "tables" / "lscpu-2x2x2.txt"


def write_lscpu(path, sockets, caches, cores, level="L3"):
    """Two hardware threads a core, and CPU numbers that alternate between the sockets."""
    total = sockets * caches * cores
    lines, places = ["# CPU,Core,Socket,Node,,L1d,L1i,L2,L3"], {}
    for cpu in range(2 * total):
        core = cpu % total
        socket = core % sockets
        cache = socket * caches + core // sockets // cores
        l2, l3 = (core, cache) if level == "L3" else (cache, socket)
        lines.append(f"{cpu},{core},{socket},{socket},,{core},{core},{l2},{l3}")
        places[cpu] = socket, cache, core
    path.write_text("\n".join(lines))
    return places


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 4), st.integers(1, 12), st.integers(2, 9), st.sampled_from(["L2", "L3"]))
def test_bindings_give_their_placement_and_a_filled_plan_is_complete(
    tmp_path, sockets, caches, cores, level
):
    places = write_lscpu(tmp_path / "node.txt", sockets, caches, cores, level)
    plan = cubetools.contention(plan=True, lscpu=tmp_path / "node.txt")
    for run in plan.to_dict()["placements"]:
        cpus = [int(cpu) for cpu in run["slurm"].split("map_cpu:")[1].split(",")]
        used = [len({places[cpu][part] for cpu in cpus}) for part in range(3)]
        assert used == [run["sockets"], used[0] * run["caches"], used[1] * run["ranks_per_cache"]]
        assert run["nodes"] * len(cpus) == run["ranks"]

    (table := tmp_path / "filled.csv").write_text(plan.render("csv").replace(",\n", ",1.5\n"))
    result = cubetools.contention(table).to_dict()
    assert {each["resource"] for each in result["penalties"] if each["pairs"]} == set(
        plan.resources
    )
    assert not result["missing"] or sockets == 1


def test_open_mpi_counts_cores_along_the_hardware(run_json):
    runs = run_json("contention", "--plan", SAVED, "--ranks", 16)["placements"]
    assert len(runs) == 8
    (run,) = (each for each in runs if list(each.values())[:3] == [2, 1, 2])
    assert run["slurm"].endswith("-N 4 -n 16 --ntasks-per-node=4 --cpu-bind=map_cpu:0,2,1,3")
    assert run["open_mpi_4"].endswith("ppr:4:node --bind-to cpu-list:ordered --cpu-list 0,1,4,5")
    assert run["open_mpi_5"].endswith("pe-list=0,1,4,5:ordered")


@pytest.mark.parametrize(
    "text",
    [
        "# CPU,Core,Socket,Node,L1d:L1i:L2:L3\n0,0,0,0,0:0:0:0\n1,1,0,0,1:1:1:0\n2,,,,\n",
        "CPU SOCKET CORE L1d:L1i:L2:L3 ONLINE\n 0 0 0 0:0:0:0 yes\n 1 0 1 1:1:1:0 yes\n",
    ],
)
def test_caches_joined_by_colons_and_offline_cpus(run_json, tmp_path, text):
    (saved := tmp_path / "node.txt").write_text(text)
    node = run_json("contention", "--plan", "--lscpu", saved)["node"]
    assert (node["cores_per_cache"], node["cache_level"]) == (2, "L3")


@pytest.mark.skipif(not shutil.which("lscpu"), reason="lscpu is absent")
def test_this_machine(run_json):
    assert run_json("contention", "--plan")["node"]["sockets"] >= 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--plan", SAVED, "--ranks", 12], "multiple of 8"),
        (["--plan", FIXTURES / "tables" / "overflow.csv"], "lscpu -p > node.txt"),
        ([], "--plan"),
    ],
)
def test_refusals(run, words, message):
    outcome = run("contention", *words)
    assert outcome.exit_code == 2
    assert message in outcome.stderr

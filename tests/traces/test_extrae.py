"""Extrae's numbers. The expected meanings are those of its events.h and its merger."""

import pytest

import cubetools
from cubetools.model.trace import Kind
from tests.support.traces import calls, our_rows, paraver_trace


def labelled(folder, records, pcf, tasks="1(1:1)"):
    path = paraver_trace(folder, records, "100_ms", tasks)
    path.with_suffix(".pcf").write_text(pcf)
    return path


def spent_ms(path):
    return {key: round(1e3 * s) for key, s in cubetools.phases(path).categories.items() if s}


@pytest.mark.parametrize(
    ("category", "states"),
    [
        ("idle", [0, 2]),
        ("waiting", [5]),
        ("mpi", [3, 4, 6, 8, 9, 10, 11, 13, 16, 25, 26, 27, 28, 29]),
        ("runtime", [7, 15, 17, 20, 21, 22, 23, 24, 30, 31, 32, 33, 77]),
        ("io", [12]),
        ("measurement", [14, 18, 19]),
    ],
)
def test_only_running_is_work(tmp_path, category, states):
    inside = [f"1:1:1:1:1:{at}:{at + 1}:{state}" for at, state in enumerate(states, 10)]
    records = " ".join(["1:1:1:1:1:0:10:1", *inside, f"1:1:1:1:1:{10 + len(states)}:100:1"])
    path = labelled(tmp_path, records, "STATES\n1 Running\n")
    assert spent_ms(path) == {"work": 100 - len(states), category: len(states)}


@pytest.mark.parametrize(
    ("type", "title", "name", "category"),
    [
        (40000004, "I/O calls", "write()", "io"),
        (50000003, "MPI Other", "MPI_Init", "startup"),
        (50000005, "MPI I/O", "MPI_File_write_all", "io"),
        (52000000, "OpenSHMEM calls", "shmem_barrier_all", "runtime"),
        (52000000, "OpenSHMEM calls", "start_pes", "startup"),
        (60000024, "Instantiated OpenMP task function", "f._omp_fn.1", "creation"),
        (60000025, "Taskgroup calls", "End", "waiting"),
        (60000029, "OMP taskloop", "Begin", "creation"),
        (60000033, "OpenMP ordered section", "Waiting to enter", "locks"),
        (60000, "OpenMP RT Call", "GOMP_barrier", "waiting"),
        (60000, "OpenMP RT Call", "GOMP_task", "creation"),
        (60000, "OpenMP RT Call", "GOMP_critical_start", "locks"),
        (60000, "OpenMP RT Call", "GOMP_loop_end_nowait", "runtime"),
        (61000000, "pthread call", "pthread_mutex_*lock", "locks"),
        (61000000, "pthread call", "pthread_join", "runtime"),
        (63000000, "CUDA library call", "cudaDeviceSynchronize", "runtime"),
        (63000001, "CUDA library call", "cudaLaunch", "runtime"),
        (63500000, "HIP library call", "hipMemcpy", "runtime"),
        (64000000, "Host OpenCL call", "clFinish", "runtime"),
        (66000000, "OpenACC", "acc_ev_wait", "runtime"),
        (69000000, "GASPI call", "gaspi_barrier", "runtime"),
        (69000000, "GASPI call", "gaspi_proc_init", "startup"),
    ],
)
def test_calls(tmp_path, type, title, name, category):
    records = f"1:1:1:1:1:0:100:1 2:1:1:1:1:10:{type}:3 2:1:1:1:1:40:{type}:0"
    path = labelled(tmp_path, records, f"EVENT_TYPE\n0 {type} {title}\nVALUES\n3 {name}\n")
    assert spent_ms(path) == {"work": 70, category: 30}


def test_a_users_own_type_60000_is_no_openmp_call(tmp_path):
    records = "1:1:1:1:1:0:100:1 2:1:1:1:1:10:60000:3 2:1:1:1:1:40:60000:0"
    assert spent_ms(labelled(tmp_path, records, "EVENT_TYPE\n0 60000 Step\n")) == {"work": 100}


@pytest.mark.parametrize("row", ["CUDA-D1.S1", "GPU-D1.S1", "OpenCL-GPU-CQ1-node"])
def test_a_kernel_is_work_on_its_device_and_not_where_it_is_launched(tmp_path, row):
    records = """1:1:1:1:1:0:100:32 2:1:1:1:1:0:63000019:1 1:1:1:1:2:20:70:1
                 2:1:1:1:2:20:63000019:1 2:1:1:1:2:70:63000019:0 2:1:1:1:1:100:63000019:0"""
    pcf = "EVENT_TYPE\n0 63000019 CUDA kernel\nVALUES\n1 saxpy\n"
    path = labelled(tmp_path, records, pcf, "1(2:1)")
    path.with_suffix(".row").write_text(f"LEVEL THREAD SIZE 2\nTHREAD 1.1.1\n{row}\n")
    trace = cubetools.load_trace(path)
    assert (trace.locations[1].type, calls(trace, 1)) == ("gpu", [(20, "+saxpy"), (70, "-saxpy")])
    assert spent_ms(path) == {"work": 50, "runtime": 100, "idle": 50}


def test_counters_of_every_range_count_once(tmp_path):
    pcf = """EVENT_TYPE
7 42000050 PAPI_TOT_INS [Instr completed]
7 43000050 Absolute PAPI_TOT_INS [Instr completed]
7 43000059 Absolute PAPI_TOT_CYC [Total cycles]
7 44224275 LONGEST_LAT_CACHE:MISS [L3]
7 46096880 skx_unc_imc0::UNC_M_CAS_COUNT [DRAM]
0 45000001 System time used
0 46000004 Total memory in use
"""
    trace = cubetools.load_trace(labelled(tmp_path, "1:1:1:1:1:0:100:1", pcf))
    assert [(each.name, each.mode) for each in trace.metrics] == [
        ("PAPI_TOT_INS", "delta"),
        ("PAPI_TOT_CYC", "accumulated"),
        ("LONGEST_LAT_CACHE:MISS", "delta"),
        ("skx_unc_imc0::UNC_M_CAS_COUNT", "delta"),
    ]


def test_a_gap_between_states_is_idle_and_disabled_tracing_is_measurement_off(tmp_path):
    records = "1:1:1:1:1:0:10:1 1:1:1:1:1:30:50:1 1:1:1:1:1:50:90:14 1:1:1:1:1:90:100:1"
    path = labelled(tmp_path, records, "STATES\n1 Running\n")
    assert spent_ms(path) == {"work": 40, "idle": 20, "measurement": 40}
    rows = our_rows(cubetools.load_trace(path))[0]
    switches = [row[:2] for row in rows if row[1] > Kind.LEAVE]
    assert switches == [(50, Kind.MEASUREMENT_OFF), (90, Kind.MEASUREMENT_ON)]

"""Each region's category, as its producer's source defines the region."""

import pytest

from cubetools.profile.region import Region


@pytest.mark.parametrize(
    ("name", "paradigm", "role", "category"),
    [
        ("MPI_Init", "mpi", "function", "startup"),
        ("MPI_Init_thread", "mpi", "function", "startup"),
        ("MPI_Session_finalize", "mpi", "function", "startup"),
        ("MPI_Initialized", "mpi", "function", "mpi"),
        ("MPI_Send_init", "mpi", "point2point", "mpi"),
        ("shmem_init", "shmem", "wrapper", "startup"),
        ("shmem_barrier_all", "shmem", "barrier", "runtime"),
        ("MPI_File_write_all", "mpi", "file io", "io"),
        ("MPI_File_set_view", "mpi", "function", "io"),
        ("fsync", "io", "file io", "io"),
        ("write", "compiler", "function", "work"),
        ("MPI_Send", "compiler", "function", "work"),
        ("hipDeviceSynchronize", "hip:HIP_SYNC", "barrier", "runtime"),
        ("hipMemcpy", "hip:HIP_MEMCPY", "data transfer", "runtime"),
        ("hipAdd", "hip:HIP_KERNEL", "function", "work"),
        ("solve", "hip:ROCTX", "user", "work"),
        ("cudaMemcpy", "cuda", "function", "runtime"),
        ("cudaAdd", "cuda", "kernel", "work"),
        ("WAIT FOR COMMAND QUEUE", "opencl", "artificial", "runtime"),
        ("stencil", "kokkos:Kokkos parallel_for", "parallel", "work"),
        ("Kokkos::deep_copy", "kokkos:Kokkos deep copy", "data transfer", "runtime"),
        ("!$omp target @a.c:3", "openmp target", "taskwait", "runtime"),
        ("!$omp target (kernel execution) @a.c:3", "openmp target", "kernel", "work"),
        ("dgemm", "libwrap:BLAS", "wrapper", "work"),
        ("io:open", "user:io", "function", "work"),
        ("pthread_mutex_lock", "pthread", "wrapper", "locks"),
        ("pthread_join", "pthread", "thread wait", "runtime"),
        ("worker", "pthread", "function", "work"),
        # EZTrace
        ("MPI_Sendrecv", "user", "function", "mpi"),
        ("mpi_allreduce_", "user", "function", "mpi"),
        ("pthread_barrier_wait", "user", "function", "waiting"),
        ("OpenMP implicit barrier", "user", "function", "waiting"),
        ("OpenMP Set Lock", "user", "function", "locks"),
        ("pwrite", "user", "function", "io"),
        ("Working", "user", "function", "work"),
        # Samples
        ("PMPI_Allreduce", "sampling", "function", "mpi"),
        ("gomp_team_barrier_wait_end", "sampling", "function", "waiting"),
        ("mpi_setup_", "sampling", "function", "work"),
    ],
)
def test_category(name, paradigm, role, category):
    assert Region(name, paradigm, role).category.key == category


def test_a_users_own_region_is_work_whatever_its_name():
    assert Region("MPI_Exchange", "user", "user").category.key == "work"
    assert Region("read", "user", "function", "a.c", 12).category.key == "work"


def test_the_group_is_split_off():
    region = Region("mymod:tiny", "user:mymod", "function")
    assert (region.paradigm, region.group) == ("user", "mymod")

"""The metrics of waiting. They have Scalasca's names wherever it has the metric."""

import re
from collections.abc import Iterable

from cubetools.profile.profile import Profile

LOCK_WAITS = {
    "omp_lock_contention_critical": "Wait for critical section",
    "omp_lock_contention_api": "Wait for OpenMP lock",
    "pthread_lock_contention_mutex_lock": "Wait for mutex",
}
WAITS = {
    "mpi_latesender": "Late sender",
    "mpi_latereceiver": "Late receiver",
    "mpi_barrier_wait": "Wait at MPI barrier",
    "mpi_wait_nxn": "Wait at N×N collective",
    "mpi_latebroadcast": "Late broadcast",
    "mpi_earlyreduce": "Early reduce",
    "mpi_earlyscan": "Early scan",
    "mpi_finalize_wait": "Wait at MPI_Finalize",
    "omp_ebarrier_wait": "Wait at explicit OpenMP barrier",
    "omp_ibarrier_wait": "Wait at implicit OpenMP barrier",
    **LOCK_WAITS,
}
FURTHER_WAITS = {
    "mpi_wait_probe": "Late sender in a probe",
    "mpi_wait_polling": "Wait in a polling loop",
    "mpi_latereceiver_sendrecv": "Late receiver in MPI_Sendrecv",
    "mpi_latereceiver_waitall": "Late receiver after a late sender",
    "mpi_wait_rooted": "Late receiver in a rooted collective",
    "mpi_wait_alltoallv": "Wait at MPI_Alltoallv",
    "mpi_wait_nonblocking_collective": "Wait for non-blocking collective",
    "mpi_wait_neighbourhood": "Wait at neighbourhood collective",
    "mpi_wait_communicator": "Wait at creating a communicator",
    "omp_last_task_wait": "Wait for a barrier's last task",
}
"""Scalasca misses these."""
ALL_WAITS = WAITS | FURTHER_WAITS
"""No two of them overlap."""
DELAYS = ("latesender", "latereceiver", "barrier", "n2n", "12n", "n21", "ompbarrier", "ompidle")
LATE_SENDER, LATE_RECEIVER, BARRIER, N_TO_N, ONE_TO_N, N_TO_ONE, TEAM_BARRIER, IDLE, FINALIZE = (
    range(len(DELAYS) + 1)
)
"""The kinds of delay. Scalasca gives the last no cost."""
DELAY_COSTS = {
    f"delay_{kind}{term}": f"{title}-term delay cost: {kind}"
    for term, title in (("", "Short"), ("_longterm", "Long"))
    for kind in DELAYS
}
CAUSED = "waiting_caused"
TITLES = {
    **ALL_WAITS,
    "mpi_latesender_wo": "Late sender, messages in wrong order",
    "mpi_lswo_same": "Wrong order, same sender",
    "mpi_lswo_different": "Wrong order, different senders",
    "mpi_init_completion": "MPI_Init completion",
    "mpi_barrier_completion": "MPI barrier completion",
    "mpi_nxn_completion": "N×N completion",
    "omp_management": "Fork and join",
    "omp_fork": "Fork",
    **DELAY_COSTS,
    CAUSED: "Waiting caused, of every kind",
    "critical_path": "Critical path",
    "critical_imbalance_impact": "Impact of critical imbalance",
    "critical_path_imbalance": "Critical-path imbalance",
}
ROW = {name: row for row, name in enumerate(TITLES)}


def has_wait_metrics(profile: Profile) -> bool:
    return any(map(profile.has, WAITS))


def named_in(formulas: Iterable[str]) -> set[str]:
    return {word for each in formulas for word in re.findall(r"\w+", each.lower())} & TITLES.keys()

"""More programs: loops that are short, that shrink, or whose work a scheduler deals out."""

from tests.support.planted_loops import MS


def few_long_steps(run, n):
    for _ in run.loop(4 + n % 2):
        for _ in range(6):
            run.exchange()
            run.work("sweep", 8 * MS)
        run.work("diagnose", 20 * MS, who=[0])
        run.collective()
    return [6]


def five_plain_steps(run, n):
    for _ in run.loop(5):
        run.work("solve", 100 * MS * run.random.uniform(0.85, 1.15))
        run.collective()


def converging_newton(run, n):
    for step in run.loop(4):
        run.work("assemble", 3 * MS)
        run.collective("MPI_Bcast")
        for _ in range(60 >> step):
            run.exchange()
            run.work("matvec", MS)
            run.collective()


def newton_with_one_kind_of_reduction(run, n):
    for _ in run.loop(max(n, 6)):
        run.work("assemble", 3 * MS)
        run.collective()
        for _ in range(run.random.integers(6, 20)):
            run.exchange()
            run.work("matvec", MS)
            run.collective()


def barriers_in_set_up_and_loop(run, n):
    for _ in run.loop(n):
        run.exchange()
        run.work("sweep", MS)
        run.collective("MPI_Barrier")


def warm_up(run, n):
    for _ in range(2):
        run.exchange()
        run.work("sweep", MS)
    run.work("tune", 8 * MS)
    run.collective("MPI_Bcast")
    for _ in run.loop(max(n, 30)):
        run.exchange()
        run.work("sweep", MS)


def shrinking(run, n):
    for step in run.loop(max(n, 8)):
        run.work("update", MS * (max(n, 8) - step) ** 2 / n)
        run.collective("MPI_Bcast")


def doubling_messages(run, n):
    for step in run.loop(8):
        run.work("MPI_Send", 0.1 * MS * 2**step)
        run.work("MPI_Recv", 0.1 * MS * 2**step)


def triangular(run, n):
    size = min(max(n, 10), 20)
    for step in run.loop(size):
        run.work("factor", MS)
        run.collective("MPI_Bcast")
        for _ in range((size - step) ** 2):
            run.work("update", 0.2 * MS)
            run.collective("MPI_Sendrecv")


def cycles_without_a_call_of_their_own(run, n):
    for _ in run.loop(max(n, 8)):
        for level, sweeps, name in [(at, 2, "MPI_Gatherv") for at in range(4)] + [
            (at, 8 if at == 4 else 2, "MPI_Scatterv") for at in range(4, 0, -1)
        ]:
            for _ in range(sweeps):
                run.exchange()
                run.work("smooth", MS / 2**level)
            run.collective(name)


def same_calls_other_sweeps(run, n):
    for sweeps, length in ((3, 0.3), (8, 0.5)):
        for _ in run.loop(max(n, 8)):
            for _ in range(sweeps):
                run.exchange()
                run.work("sweep", length * MS)
            run.collective()


def ranks_that_differ(run, n):
    for _ in run.loop(n):
        for rank in range(run.ranks):
            for _ in range(1 + 2 * rank):
                run.work("MPI_Isend", 0.002 * MS, who=[rank])
                run.work("block", MS / (1 + rank), who=[rank])
        run.collective("MPI_Waitall")
        run.collective()


def dynamics(run, n):
    for step in run.loop(100 * max(n // 10, 2)):
        run.exchange()
        if step % 20 == 0:
            run.work("neighbours", 3 * MS)
            run.collective("MPI_Alltoall")
        run.work("forces", MS)
        if step % 100 == 0:
            run.work("dump", 5 * MS)
            run.collective("MPI_Gather")


def long_output_from_step_zero(run, n):
    for step in run.loop(200):
        run.exchange()
        run.work("forces", 0.1 * MS)
        if step % 20 == 0:
            run.work("neighbours", 3 * MS)
            run.collective("MPI_Alltoall")


def long_output_after_the_last_step(run, n):
    for step in run.loop(200):
        run.exchange()
        run.work("forces", 0.1 * MS)
        if step % 40 == 39:
            run.work("MPI_File_write_all", 2 * MS)


def frequent_sorting_at_random(run, n):
    for step in run.loop(max(n, 80)):
        run.exchange()
        run.work("push", MS)
        if 0 < step < max(n, 80) - 1 and run.random.random() < 0.25:
            run.collective("MPI_Alltoall", seconds=MS / 2)


def crowded_and_drifting(run, n):
    for step in run.loop(300):
        is_held_up = 3 < step < 296 and run.random.random() < 0.2
        run.work("sweep", MS * (1 + step / 100) * (1 + is_held_up * run.random.uniform(2, 8)))
        run.collective()


def single_in_a_parallel_loop(run, n):
    with run.team("parallel", 1):
        for _ in run.loop(max(n, 20)):
            run.deal("for", 2, [MS] * run.threads)
            run.deal("single", 3, [0.1 * MS], "!$omp single sblock @a.c:3")


def dynamic_schedule(run, n):
    """There are fewer chunks than threads, so some get none."""
    for _ in run.loop(max(n, 20)):
        with run.team("parallel", 1):
            run.deal("for", 2, [MS] * (run.threads - 1), "chunk")


def tasks_in_each_step(run, n):
    for _ in run.loop(n):
        with run.team("parallel", 1):
            lengths = run.random.uniform(0.1, 0.5, run.random.integers(2, 9)) * MS
            run.deal("taskwait", 2, lengths, "!$omp task @a.c:3")


def fibonacci(run, n):
    """Its calls are nearly periodic, at every scale."""

    def call(k):
        with run.region("fibonacci"):
            if k < 2:
                run.work(None, 0.1 * MS)
            else:
                call(k - 1), call(k - 2)

    call(14 + n % 3)


MPI = [
    *(few_long_steps, five_plain_steps, converging_newton, warm_up),
    *(newton_with_one_kind_of_reduction, barriers_in_set_up_and_loop),
    *(shrinking, doubling_messages, triangular, cycles_without_a_call_of_their_own),
    *(same_calls_other_sweeps, ranks_that_differ, dynamics, long_output_from_step_zero),
    *(long_output_after_the_last_step, frequent_sorting_at_random, crowded_and_drifting),
]
THREADED = [single_in_a_parallel_loop, dynamic_schedule, tasks_in_each_step]
MACHINES = dict.fromkeys(MPI, (4, 1)) | dict.fromkeys(THREADED, (1, 4)) | {fibonacci: (1, 1)}

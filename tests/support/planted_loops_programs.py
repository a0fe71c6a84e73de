"""Unlike programs. Each plays itself on a `Run`, and returns its inner loops' iterations."""

from tests.support import planted_loops_solvers as solvers
from tests.support.planted_loops import MS, Run


def bare_collective(run, n):
    for _ in run.loop(n):
        run.work("compute", MS)
        run.collective()


def stencil(run, n):
    for _ in run.loop(n):
        with run.region("step"):
            run.exchange()
            run.work("sweep", MS)
            run.collective()


def microseconds(run, n):
    for _ in run.loop(20 * n):
        run.work("kernel", 3e-6)
        run.collective()


def conjugate_gradient(run, n):
    run.exchange()
    run.work("matvec", MS)
    run.collective()
    run.work("precondition", 40 * MS)
    for _ in run.loop(n):
        run.exchange()
        run.work("matvec", MS)
        run.work("dot", 0.1 * MS)
        run.collective()
        run.work("axpy", 0.2 * MS)
        run.work("dot", 0.1 * MS)
        run.collective()


def two_reductions(run, n):
    for _ in run.loop(max(n, 8)):
        for length in (1, 0.25):
            run.work("part", length * MS)
            run.collective()


def sweeps(run, n):
    for _ in run.loop(n):
        for _ in range(7):
            run.exchange()
            run.work("sweep", 0.2 * MS)
        run.collective()
    return [7]


def varying_sweeps(run, n):
    for _ in run.loop(n):
        run.work("assemble", 0.5 * MS)
        run.collective("MPI_Bcast")
        for _ in range(run.random.integers(4, 25)):
            run.exchange()
            run.work("sweep", 0.1 * MS)
            run.collective()


def varying_plain_sweeps(run, n):
    for _ in run.loop(max(n, 12)):
        for _ in range(run.random.integers(3, 12)):
            run.work("sweep", 0.2 * MS)
            run.collective("MPI_Sendrecv")
        run.collective()


def two_inner_loops(run, n):
    for _ in run.loop(n):
        for _ in range(run.random.integers(5, 9)):
            run.exchange()
            run.work("smooth", 0.2 * MS)
        for _ in range(run.random.integers(5, 9)):
            run.work("dot", 0.1 * MS)
            run.collective()


def three_levels(run, n):
    for _ in run.loop(n):
        for _ in range(4):
            for _ in range(6):
                run.exchange()
                run.work("sweep", 0.05 * MS)
            run.work("residual", 0.1 * MS)
            run.collective()
        run.work("update", 0.3 * MS)
        run.collective("MPI_Bcast")
    return [4, 6]


def output_from_step_zero(run, n):
    for step in run.loop(max(n, 25)):
        run.exchange()
        run.work("sweep", MS)
        if step % 10 == 0:
            run.work("output", 2 * MS)
            run.collective("MPI_Gather")


def output_after_each_tenth(run, n):
    for step in run.loop(10 * max(n // 4, 5)):
        run.exchange()
        run.work("sweep", MS)
        if step % 10 == 9:
            with run.region("write_fields"):
                run.work("pack", 2 * MS)
                run.collective("MPI_Gather")


def rebalancing_at_random(run, n):
    for step in run.loop(n):
        run.exchange()
        run.work("sweep", MS)
        if 2 < step < n - 3 and run.random.random() < 0.06:
            run.collective("MPI_Alltoall", seconds=MS)
        run.collective()


def one_checkpoint(run, n):
    for step in run.loop(n):
        run.work("sweep", MS)
        run.collective()
        if step == n // 2:
            run.work("checkpoint", n / 10 * MS)
            run.collective("MPI_Barrier")


def rank_zero_prints(run, n):
    for step in run.loop(n):
        run.exchange()
        run.work("sweep", MS)
        run.collective()
        if step % 10 == 9:
            run.work("print", 0.05 * MS, who=[0])


def drift(run, n):
    for step in run.loop(max(n, 12)):
        run.work("compute", MS * (1 + 1.5 * step / max(n, 12)))
        run.collective()


def heavy_jitter(run, n):
    for _ in run.loop(max(n, 30)):
        run.work("compute", MS * run.random.uniform(0.5, 1.5))
        run.collective()


def outliers(run, n):
    for step in run.loop(max(n, 20)):
        run.work("compute", MS * (6 if step in (7, 16) else 1))
        run.collective()


def crowded_node(run, n):
    for _ in run.loop(max(n, 40)):
        run.exchange()
        run.work("sweep", MS / 10 + 3 * MS * (run.random.random() < 0.15))
        run.collective()


def crowded_plain(run, n):
    for step in run.loop(max(n, 40)):
        is_held_up = 3 < step < max(n, 40) - 3 and run.random.random() < 0.25
        run.work("sweep", MS + is_held_up * run.random.uniform(1, 5) * MS)
        run.collective()


def flushes(run, n):
    for step in run.loop(n):
        run.work("compute", MS)
        if step % 20 == 17:
            run.flush(0, 8 * MS)
        run.collective()


def polling(run, n):
    for _ in run.loop(n):
        run.work("MPI_Isend", 0.01 * MS)
        run.work("compute", MS)
        for rank in range(run.ranks):
            for _ in range(run.random.geometric(0.1)):
                run.work("MPI_Test", 0.001 * MS, who=[rank])
        run.collective("MPI_Wait")


def shuffled_body(run, n):
    for _ in run.loop(n):
        for name in run.random.permutation(["MPI_Send", "MPI_Recv", "MPI_Put", "MPI_Get"]):
            run.work("compute", 0.25 * MS)
            run.work(str(name), 0.02 * MS)
        run.collective()


def master_and_workers(run, n):
    for _ in run.loop(n):
        for worker in range(1, run.ranks):
            for _ in range(3):
                run.collective("MPI_Send", who=[0, worker])
                run.work("task", MS * run.random.uniform(0.2, 0.4), who=[worker])
                run.collective("MPI_Recv", who=[0, worker])
        run.collective("MPI_Bcast")


def idle_first_rank(run, n):
    others = range(1, run.ranks)
    for _ in run.loop(n):
        run.exchange(others)
        run.work("sweep", MS, others)
    run.collective("MPI_Reduce")


def coupled_models(run, n):
    ocean, air = range(run.ranks // 2), range(run.ranks // 2, run.ranks)
    for _ in run.loop(n):
        for _ in range(3):
            run.work("ocean", MS / 3, ocean)
            run.collective("MPI_Sendrecv", ocean)
        for _ in range(8):
            run.work("air", MS / 9, air)
            run.collective("MPI_Alltoall", air)
        run.collective("MPI_Bcast")


def other_body_next(run, n):
    stencil(run, n)
    for _ in run.loop(n + 7):
        run.work("transform", MS)
        run.collective("MPI_Alltoall")
        run.collective()


def slower_from_the_middle_on(run, n):
    for step in run.loop(max(n, 20)):
        run.work("compute", MS * (1 + (2 * step > n)))
        run.collective()


def remeshed_once(run, n):
    for step in run.loop(2 * n):
        run.exchange()
        run.work("sweep", MS)
        if step == n:
            run.work("remesh", 2 * MS)
            run.collective("MPI_Alltoall")


def nest_then_flat(run, n):
    sweeps(run, max(n, 8))
    for _ in run.loop(5 * max(n, 8)):
        run.exchange()
        run.work("sweep", 0.2 * MS)


def long_bursts(run, n):
    for step in run.loop(max(n, 8)):
        run.work("push", 5 * MS)
        for _ in range(20 if step % 2 else 29):
            run.work("push", 0.02 * MS)
            run.collective("MPI_Sendrecv")


def multigrid(run, n):
    def cycle(level):
        with run.region("cycle"):
            run.exchange()
            run.work("smooth", MS / 2**level)
            if level < 3:
                cycle(level + 1)
            run.exchange()
            run.work("smooth", MS / 2**level)

    for _ in run.loop(n):
        cycle(0)
        run.collective()


def threaded(run, n):
    for _ in run.loop(n):
        run.parallel(10, MS)
        run.work("serial", 0.2 * MS)
        run.parallel(20, 0.4 * MS)


def threaded_sweeps(run, n):
    for _ in run.loop(n):
        for _ in range(5):
            run.parallel(10, 0.2 * MS)
        run.parallel(20, 0.4 * MS)
    return [5]


def hybrid(run, n):
    for _ in run.loop(n):
        for _ in range(4):
            run.exchange()
            run.parallel(10, 0.2 * MS)
        run.collective()
    return [4]


def serial(run, n):
    for _ in run.loop(n):
        run.work("forces", MS)
        run.work("move", 0.3 * MS)


def tides(run, n):
    """Random calls at random times. Only the share of time that they take is periodic."""
    names = ["MPI_Send", "MPI_Recv", "MPI_Put", "MPI_Get", "MPI_Probe"]
    for _ in run.loop(max(n, 12)):
        for busy in (0.9, 0.2):
            until = run.now + 2 * MS
            for rank in range(run.ranks):
                while run.clock[rank] < until:
                    length = 0.1 * MS * run.random.exponential()
                    run.work(None, busy * length, [rank])
                    run.work(str(run.random.choice(names)), (1 - busy) * length, [rank])


def no_loop(run, n):
    for name in range(n):
        run.work(f"stage{name}", MS * run.random.lognormal(0, 1))
    run.collective()


def random_lengths(run, n):
    for _ in run.loop(max(n, 20)):
        run.work("compute", MS * run.random.exponential())
        run.collective()


def random_calls(run, n):
    names = ["MPI_Bcast", "MPI_Reduce", "MPI_Gather", "MPI_Scatter", "MPI_Scan", "MPI_Alltoall"]
    names = names[: run.random.integers(2, 7)]
    for _ in range(4 * n):
        run.work(None, MS * run.random.exponential())
        run.collective(str(run.random.choice(names)))


def recursion(run, n):
    def descend(depth):
        with run.region("descend"):
            run.work("visit", MS * run.random.exponential() / 10)
            for _ in range(run.random.integers(1, 4) if depth < 6 else 0):
                descend(depth + 1)

    descend(0)


MPI = [
    *(bare_collective, stencil, microseconds, conjugate_gradient, two_reductions, sweeps),
    *(varying_sweeps, varying_plain_sweeps, two_inner_loops, three_levels, output_from_step_zero),
    *(rebalancing_at_random, one_checkpoint, rank_zero_prints, drift, heavy_jitter, outliers),
    *(flushes, polling, shuffled_body, master_and_workers, idle_first_rank, coupled_models),
    *(
        other_body_next,
        slower_from_the_middle_on,
        remeshed_once,
        nest_then_flat,
        long_bursts,
        multigrid,
    ),
    *(
        output_after_each_tenth,
        crowded_node,
        crowded_plain,
        tides,
        no_loop,
        random_lengths,
        random_calls,
    ),
]
MACHINES = dict.fromkeys(MPI, (4, 1)) | {
    threaded: (1, 4),
    threaded_sweeps: (1, 4),
    hybrid: (3, 2),
    serial: (1, 1),
    recursion: (1, 1),
    **solvers.MACHINES,
}
"""The ranks and threads of each program."""


def play(program, n, seed=0, functions=True, jitter=0.03):
    ranks, threads = MACHINES[program]
    run = Run(ranks, threads, seed, jitter, functions or ranks * threads == 1)
    with run.main():
        inner = program(run, n)
    return run, inner


def faults(result, run, inner=None):
    """Counts must be right within one iteration, and bounds within one and a half."""
    if len(result.loops) != len(run.loops):
        return [f"{len(result.loops)} loops, not {len(run.loops)}"]
    found = []
    for loop, (iterations, start, end) in zip(result.loops, run.loops, strict=True):
        if abs(loop.iterations - iterations) > 1:
            found.append(f"{loop.iterations} iterations, not {iterations}")
        if max(abs(loop.start_s - start), abs(loop.end_s - end)) > 1.5 * (end - start) / iterations:
            found.append(f"from {loop.start_s:.4f} to {loop.end_s:.4f}, not {start:.4f} {end:.4f}")
        if loop.representative.error > 0.05:
            found.append(f"an error of {loop.representative.error}")
    for iterations in inner or []:
        loop = max(loop.children, key=lambda child: child.duration_s, default=None)
        if loop is None or loop.iterations != iterations:
            return [*found, f"no inner loop of {iterations}"]
    return found

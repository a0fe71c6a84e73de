"""`waits` on exchanges, on collectives of 10,000 ranks and on a hybrid run, each in two sizes."""

from functools import partial

from benchmarks.case import Case, Scratch, cubetools
from benchmarks.peers import otf2_print
from benchmarks.wait_inputs import PROGRAMS, wait_trace


def waits(program: str, times: int, scratch: Scratch) -> Case:
    anchor, about = wait_trace(scratch, program, 20_000_000 * times)
    return Case(about, [cubetools("waits", anchor)], [otf2_print(anchor, 2)], most_mb=600 * times)


CASES = {
    f"waits-{program}{suffix}": partial(waits, program, times)
    for suffix, times in (("", 1), ("-tenfold", 10))
    for program in PROGRAMS
}

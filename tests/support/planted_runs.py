"""Small planted programs for the tests of diff, export and report."""

from tests.support.cube_writer import Node, omp, task_holder

AWKWARD_NAMES = (
    "std::vector<T>",
    "</script><script>window.broken = 1</script>",
    "<img src=x onerror='window.broken = 1'>",
    '=HYPERLINK("a","b")',
    r"$\frac{a}{b$ costs $5",
    'say "hi" \\N \\',
    "a &amp; b, ü 数",
    "_hidden",
    "{{ 7 * 7 }}",
)


def program(name, *children, time=0.0):
    return Node(name, time, 1, list(children), "artificial", "measurement")


def mpi(name, time):
    return Node(name, time, role="point2point", paradigm="mpi")


def task_run(own, creation, waiting, threads=1, line=10, name="queens"):
    """One construct whose times, given over all threads, are spread evenly."""
    own, creation, waiting = (each / threads for each in (own, creation, waiting))
    place = f"q.c:{line}"
    inside = [omp("create task", place, creation, 99), omp("taskwait", f"q.c:{line + 4}", waiting)]
    stub = omp("task", place, own + creation + waiting, 100)
    barrier = omp("implicit barrier", f"q.c:{line + 20}", children=[stub])
    parallel = omp("parallel", f"q.c:{line + 15}", children=[omp("create task", place), barrier])
    return program(name, task_holder(omp("task", place, own, 100, inside)), parallel)


def chain(depth, time=1.0):
    node = Node("recurse_deeper", time)
    for _ in range(depth - 2):
        node = Node("recurse_deeper", time, children=[node])
    return Node("main", time, children=[node])


def awkward(scale=1.0):
    leaves = [Node(name, scale * (at + 1)) for at, name in enumerate(AWKWARD_NAMES)]
    return program("app</title>", *leaves)

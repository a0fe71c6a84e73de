"""The targets that are missed today, and why. They are printed, and do not fail the run."""

_OTF2_PRINT = "otf2-print --silent"
_NUMPY = "Starting Python and NumPy is a large part of the run."
_NUMBA = "Starting Python and Numba is a large part of the run."
_FEW_RANKS = "Starting Python and Numba alone takes half the peer's time."
_REPORT = "A report runs several analyses, and draws their figures."
_TASK_GRAPH = "The task graph is built and kept as well as read."
_MANY_STEPS = "Every third event is a fork, a barrier or a join, and each is kept and replayed."
_MESSAGES = "Every message is kept, paired and replayed."
_AT_THE_EDGE = "Some runs meet it, and others miss it narrowly."
_MANY_RANKS = "Each rank's small tables are held beside the joined ones."

KNOWN_MISSES: dict[tuple[str, str], str] = {
    ("export-timeline", "otf2-print"): "Starting Python and Numba takes half of the peer's time.",
    ("load-small", "pycubexr"): _NUMPY,
    ("phases-few-ranks", _OTF2_PRINT): _FEW_RANKS,
    ("phases-few-ranks-cut", _OTF2_PRINT): _FEW_RANKS,
    ("phases-first-run", _OTF2_PRINT): "The peer is done before Python has imported Numba.",
    ("phases-long-cut", _OTF2_PRINT): _FEW_RANKS,
    ("phases-paraver", "pandas.read_csv"): "The text is scanned twice, and by each worker.",
    ("phases-paraver", "peak MB"): "Each worker holds a block of text with its tokens.",
    ("phases-quarter", _OTF2_PRINT): f"{_NUMBA} {_AT_THE_EDGE}",
    ("report-tall", "pycubexr"): _REPORT,
    ("report-wide", "cube_calltree"): _REPORT,
    ("report-wide", "pycubexr"): _REPORT,
    ("scaling-tiny", "pycubexr, loading only"): "Each run is analysed, and has little to read.",
    ("tasks-trace", _OTF2_PRINT): _TASK_GRAPH,
    ("tree-compressed", "cube_calltree"): _NUMPY,
    ("tree-large", "cube_calltree"): _AT_THE_EDGE,
    ("tree-large", "pycubexr"): "As JSON, every call path is written out as well.",
    ("waits-blocking", _OTF2_PRINT): _NUMBA,
    ("waits-blocking-tenfold", _OTF2_PRINT): _MESSAGES,
    ("waits-collectives", "peak MB"): _MANY_RANKS,
    ("waits-collectives-tenfold", "peak MB"): _MANY_RANKS,
    ("waits-hybrid", _OTF2_PRINT): _MANY_STEPS,
    ("waits-hybrid", "peak MB"): _MANY_STEPS,
    ("waits-hybrid-tenfold", _OTF2_PRINT): _MANY_STEPS,
    ("waits-hybrid-tenfold", "peak MB"): _MANY_STEPS,
    ("waits-nonblocking", _OTF2_PRINT): _NUMBA,
    ("waits-nonblocking-tenfold", _OTF2_PRINT): _MESSAGES,
}
"""By the case's name, and a peer's name, `seconds` or `peak MB`."""

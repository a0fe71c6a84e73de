"""How large a profile may be. Each limit is checked before the memory for it is spent."""

MEMBERS = 100_000
GZIPPED_FILE_BYTES = 250_000_000
ANCHOR_BYTES = 300_000_000
DEFINITION_BYTES = 64_000_000
NAME_BYTES = 4_000_000
COMMENTS = 1_000_000
ATTRIBUTES = 1_000_000
METRICS = 10_000
REGIONS = 1_000_000
CALL_PATHS = 5_000_000
PARAMETERS = 2_000_000
DEPTH = 100_000
LOCATIONS = 2_500_000

SMALLER_TREE = "Measure again with a filter, or with a lower SCOREP_PROFILING_MAX_CALLPATH_DEPTH."
FEWER_LOCATIONS = "Measure on fewer ranks or threads."


class Refusal(Exception):
    """Its text continues a sentence that begins with the file's name."""


def check(count: int, most: int, what: str, advice: str = "") -> None:
    if count > most:
        raise Refusal(f"has over {most:,} {what}, the most that is read. {advice}".strip())

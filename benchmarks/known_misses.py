"""The targets that are missed today, and why. They are printed, and do not fail the run."""

KNOWN_MISSES: dict[tuple[str, str], str] = {}
"""By the case's name, and a peer's name, `seconds` or `peak MB`."""

"""Rebuilds the task graph of a trace, and replays it. Importing a module here loads Numba."""

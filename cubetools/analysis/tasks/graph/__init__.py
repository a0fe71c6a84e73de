"""Rebuilds the task graph of a trace, measures it and replays it. All of this loads Numba."""

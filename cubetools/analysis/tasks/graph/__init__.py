"""Rebuilds the task graph of a trace, and replays it. All but `model` load Numba."""

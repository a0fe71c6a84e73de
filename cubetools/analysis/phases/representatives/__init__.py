"""Chooses the iterations and the time slices that stand for a loop."""

"""Writes a window of an OTF2 trace as a trace of its own."""

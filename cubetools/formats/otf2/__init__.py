"""Reads OTF2 archives: definitions through the `otf2` package, events through kernels."""

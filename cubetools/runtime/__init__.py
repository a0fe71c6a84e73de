"""Compiled kernels, and the programs that we launch."""

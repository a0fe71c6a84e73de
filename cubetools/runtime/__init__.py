"""Where code runs: workers, compiled kernels, and the programs that we launch."""

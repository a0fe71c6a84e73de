"""Time-accuracy-size analysis of solvers."""

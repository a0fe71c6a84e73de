"""What was measured, in one form for every file format. No I/O and no printing."""

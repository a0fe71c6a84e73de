"""Which task constructs are too small or too few, and why."""

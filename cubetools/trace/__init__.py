"""What is made of a trace's events: call paths, matched messages, windows and a profile."""

"""Compares two runs, or two sets of repeats, and says where the extra time went."""

"""Finds loops in the order of the calls of a few sampled locations."""

"""A profile in normal form: call tree, locations, metrics and categories of time."""

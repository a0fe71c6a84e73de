"""Opens what a user passed to an analysis."""

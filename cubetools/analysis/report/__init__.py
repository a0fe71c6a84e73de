"""Gathers the results that some inputs allow, and ranks their findings."""

"""Finds the short, frequent functions whose measurement costs more than it tells."""

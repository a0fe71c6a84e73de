"""Writes a profile for another tool."""

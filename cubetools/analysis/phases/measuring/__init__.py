"""Reads all events into a timeline, and measures each phase on it."""

"""Reads Paraver traces: a .prv or .prv.gz, with its .pcf and .row."""

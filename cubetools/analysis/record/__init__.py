"""Measures a program with Score-P, and reports on it."""

"""Writes a profile as CUBE4, laid out as Score-P would."""

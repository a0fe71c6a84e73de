"""Splits the time of a run into useful work and losses, and gives each loss a cause and a place."""

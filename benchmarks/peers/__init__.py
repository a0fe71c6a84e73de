"""Scripts that do a case's work with another tool."""

from pathlib import Path

PYCUBEXR_TOTALS = Path(__file__).with_name("pycubexr_totals.py")
NUMPY_FLOOR = Path(__file__).with_name("numpy_floor.py")

"""The phases of a trace, after Casas (2012). The steps below work on plain arrays."""

from cubetools.analysis.phases.matching import cross_correlation, iteration_bounds, typicality
from cubetools.analysis.phases.morphology import closing, opening, perturbed_regions
from cubetools.analysis.phases.multiplexing import multiplexing_error
from cubetools.analysis.phases.period import autocorrelation, find_period
from cubetools.analysis.phases.selection import representative_window, simpoints
from cubetools.analysis.phases.structure import find_structure
from cubetools.analysis.phases.wavelet import high_frequency_regions

__all__ = [
    "autocorrelation",
    "closing",
    "cross_correlation",
    "find_period",
    "find_structure",
    "high_frequency_regions",
    "iteration_bounds",
    "multiplexing_error",
    "opening",
    "perturbed_regions",
    "representative_window",
    "simpoints",
    "typicality",
]

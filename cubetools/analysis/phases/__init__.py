"""The phases of a trace, after Casas (2012). The steps below work on plain arrays."""

from importlib import import_module

_STEPS = {
    "matching": ("cross_correlation", "iteration_bounds", "typicality"),
    "morphology": ("closing", "opening", "perturbed_regions"),
    "multiplexing": ("multiplexing_error",),
    "period": ("autocorrelation", "find_period"),
    "selection": ("representative_window", "simpoints"),
    "structure": ("find_structure",),
    "wavelet": ("high_frequency_regions",),
}


def __getattr__(name: str) -> object:
    # `--help` imports this package, and must not wait for NumPy.
    for module, steps in _STEPS.items():
        if name in steps:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

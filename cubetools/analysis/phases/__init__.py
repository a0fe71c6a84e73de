"""The phases of a trace, after Casas (2012). The steps below work on plain arrays."""

from importlib import import_module

_STEPS = {
    "by_signal.correlation": ("cross_correlation", "iteration_bounds", "typicality"),
    "by_signal.morphology": ("closing", "opening", "perturbed_regions"),
    "representatives.multiplexing": ("multiplexing_error",),
    "by_signal.period": ("autocorrelation", "find_period"),
    "representatives.selection": ("representative_window", "simpoints"),
    "by_signal.structure": ("find_structure",),
    "by_signal.wavelet": ("high_frequency_regions",),
}


def __getattr__(name: str) -> object:
    # `--help` imports this package, and must not wait for NumPy.
    for module, steps in _STEPS.items():
        if name in steps:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

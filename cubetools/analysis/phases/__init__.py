"""The phases of a trace. The steps below work on plain arrays."""

from importlib import import_module

_STEPS = {
    "by_signal.correlation": ("cross_correlation", "iteration_bounds", "typicality"),
    "by_signal.regions": ("closing", "opening", "perturbed_regions", "high_frequency_regions"),
    "by_signal.period": ("autocorrelation", "find_period"),
    "selection": ("representative_window", "simpoints", "multiplexing_error"),
    "by_signal.structure": ("find_structure",),
}


def __getattr__(name: str) -> object:
    # `--help` imports this package, and must not wait for NumPy.
    for module, steps in _STEPS.items():
        if name in steps:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

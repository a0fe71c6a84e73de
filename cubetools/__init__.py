"""Answers, with their evidence, from Score-P profiles and traces."""

from cubetools.commands import registry
from cubetools.errors import CubetoolsError, InputError, OutputError

__version__ = "0.1.0"

__all__ = ["CubetoolsError", "InputError", "OutputError"]
__all__ += registry.function_modules()


def __getattr__(name: str) -> object:
    if name not in registry.function_modules():
        raise AttributeError(f"module 'cubetools' has no attribute {name!r}")
    return registry.function(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

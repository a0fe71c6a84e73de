"""Lets a function take its inputs one by one, or as a list or a glob."""

from collections.abc import Iterable
from typing import TypeVar

Input = TypeVar("Input")


def flattened(arguments: Iterable[Input | Iterable[Input]]) -> list[Input]:
    found: list[Input] = []
    for each in arguments:
        if isinstance(each, Iterable) and not isinstance(each, str):
            found.extend(each)
        else:
            found.append(each)
    return found

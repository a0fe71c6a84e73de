"""Joins readers, analyses and reporters. One module per public function."""

from cubetools.analysis.result import Result
from cubetools.reporters import render

Result.renderer = render

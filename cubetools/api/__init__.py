"""Joins readers, analyses and reporters. One module per public function."""

from cubetools.analysis.result import Result
from cubetools.api.plots import plot
from cubetools.reporters import render, render_for_notebook

Result.renderer = render
Result.plotter = plot
Result.notebook_renderer = render_for_notebook

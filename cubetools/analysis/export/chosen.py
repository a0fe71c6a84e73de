"""A profile of the chosen metrics alone, in the forms that a CUBE file can hold."""

import re
from dataclasses import replace

import numpy as np

from cubetools.errors import InputError
from cubetools.profile.cubepl.evaluation import operands
from cubetools.profile.cubepl.syntax import metrics_in, parse
from cubetools.profile.metric import Metric, Rows
from cubetools.profile.profile import Profile


def only_metrics(profile: Profile, chosen: list[Metric]) -> Profile:
    """What adds up becomes values. A ratio stays a formula, and brings its operands along."""
    sources: dict[str, Metric] = {}
    metrics: dict[str, Metric] = {}

    def add(source: Metric) -> str:
        name = source.name
        if name not in profile.metrics:
            name = re.sub(r"\W+", "_", name).strip("_")
            while name in profile.metrics or sources.get(name, source) != source:
                name += "_"
        sources[name], formula = source, source.formula
        if formula and source.combines_by == "formula":
            if "${" in formula.expression:
                raise InputError(f"{source.name} needs the file's other formulas. Omit --metric.")
            text = formula.expression
            for used in dict.fromkeys(metrics_in(parse(text))):
                for new in [add(each) for each in operands(profile, source, used)][:1]:
                    text = text.replace(f"::{used}(", f"::{new}(") if new != used else text
            metrics[name] = replace(source, name=name, formula=formula._replace(expression=text))
        else:
            metrics[name] = replace(source, name=name, formula=None)
        return name

    def rows(metric: Metric) -> Rows:
        source = sources[metric.name]
        if source.name in profile.metrics and not source.is_postderived:
            return profile.rows(source)
        everywhere, width = np.ones(len(profile.tree), bool), len(profile.locations)
        return Rows(everywhere, width, lambda nodes: profile.read(source, nodes))

    for each in chosen:
        add(each)
    return replace(profile, metrics=metrics, rows=rows)

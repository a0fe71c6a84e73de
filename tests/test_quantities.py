"""The Python functions take times and fractions as the options do."""

from pathlib import Path

import numpy as np
import pytest

import cubetools
from cubetools.quantities import as_fraction, as_seconds

RUN = Path(__file__).parents[1] / "fixtures/tasks/scorep-msort-2t"
GOAL = {"target": ("10%", 0.1), "creation_cost": ("0.5us", 0.5e-6)}


@pytest.mark.parametrize(
    ("given", "seconds"),
    [("0.85us", 0.85e-6), ("0,85 µs", 0.85e-6), ("2MS", 2e-3), (3, 3), (np.float32(0.5), 0.5)],
)
def test_a_time_may_have_a_unit(given, seconds):
    assert as_seconds(given) == pytest.approx(seconds, rel=1e-12)


@pytest.mark.parametrize("given", ["", "five", "5us", "5%%", [5], True])
def test_what_is_no_fraction_is_an_input_error(given):
    with pytest.raises(cubetools.InputError, match=r"is not like 0\.05 or 5%"):
        as_fraction(given)


@pytest.mark.parametrize(
    ("name", "runs", "options"),
    [
        ("tasks", [RUN], GOAL),
        ("cutoff", [RUN], GOAL),
        ("report", [RUN], GOAL),
        ("tree", [RUN], {"threshold": ("20%", 0.2)}),
        ("diff", [RUN, RUN], {"fail_above": ("5 %", 0.05)}),
        ("filter", [RUN], {"max_time": ("2ms", 2e-3), "min_share": ("2%", 0.02)}),
    ],
)
def test_text_gives_what_the_number_gives(name, runs, options):
    typed, plain = (
        getattr(cubetools, name)(*runs, **{key: pair[side] for key, pair in options.items()})
        for side in (0, 1)
    )
    assert (str(typed), typed.to_dict()) == (str(plain), plain.to_dict())


def test_export_takes_a_percentage(tmp_path):
    typed = cubetools.export(RUN, tmp_path / "a.csv", min_share="20%")
    plain = cubetools.export(RUN, tmp_path / "b.csv", min_share=0.2)
    assert typed.read_text() == plain.read_text()

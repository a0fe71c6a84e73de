"""How a metric's values are shown."""

from cubetools.profile.metric import Metric
from cubetools.units import Unit

_UNITS = {"sec": Unit.SECONDS, "bytes": Unit.BYTES, "occ": Unit.COUNT, "#": Unit.COUNT}
_UNITS |= {"fraction": Unit.FRACTION, "Hz": Unit.HERTZ, "bytes/sec": Unit.BANDWIDTH}


def unit_of(metric: Metric) -> Unit:
    return _UNITS.get(metric.unit, Unit.NUMBER)

"""Each value of time and visits as a row of a CSV file, with pycubexr and pandas."""

import sys

import numpy as np
import pandas as pd
from pycubexr import CubexParser

if __name__ == "__main__":
    with CubexParser(sys.argv[1]) as cube:
        cnodes = cube.all_cnodes()
        for name in ("time", "visits"):
            values = cube.get_metric_values(cube.get_metric_by_name(name))
            rows = [values.cnode_values(each, convert_to_exclusive=True) for each in cnodes]
            frame = pd.DataFrame(np.array(rows), [each.region.name for each in cnodes]).stack()
            frame.to_csv(sys.argv[2], mode="w" if name == "time" else "a")

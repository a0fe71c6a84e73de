"""Time and visits of each call path of each profile, summed over locations, with pycubexr."""

import sys

from pycubexr import CubexParser

if __name__ == "__main__":
    for path in sys.argv[1:]:
        with CubexParser(path) as cube:
            for name in ("time", "visits"):
                values = cube.get_metric_values(cube.get_metric_by_name(name))
                print(sum(values.cnode_values(cnode).sum() for cnode in cube.all_cnodes()))

"""The least that NumPy needs for a plain profile: it sums the values, and parses nothing."""

import sys
import tarfile
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    block = np.empty(1 << 17)
    with tarfile.open(sys.argv[1]) as tar, Path(sys.argv[1]).open("rb", buffering=0) as file:
        for member in (each for each in tar if each.name.endswith(".data")):
            file.seek(member.offset_data + len(b"CUBEX.DATA"))
            total = 0
            for left in range(member.size // 8 - 1, 0, -len(block)):
                file.readinto(block[:left].data)
                total += block[:left].view(np.int64).sum(dtype=np.int64).item()
            print(total)

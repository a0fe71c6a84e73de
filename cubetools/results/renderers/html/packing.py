"""Turns data into text for the page's script. Base64 cannot end an attribute or an element."""

import base64
from typing import Any

import numpy as np
import orjson
from isal import isal_zlib

from cubetools.escapes import printable


def packed(data: dict[str, Any]) -> str:
    """Deflates a line of JSON, followed by the arrays that it refers to."""
    arrays = bytearray()

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        if isinstance(value, np.ndarray):
            array, start = _narrowest(value), len(arrays)
            # Like bytes of neighbours are alike, so they deflate better side by side.
            arrays.extend(array.view(np.uint8).reshape(-1, array.itemsize).T.tobytes())
            return {"array": array.dtype.name, "start": start, "length": len(array)}
        return printable(value) if isinstance(value, str) else value

    head = orjson.dumps(plain(data), option=orjson.OPT_SERIALIZE_NUMPY)
    return base64.b64encode(isal_zlib.compress(head + b"\n" + arrays, 2)).decode()


def _narrowest(array: Any) -> Any:
    """In the smallest type that holds it, of those that the script reads."""
    if array.dtype.kind == "f":
        return np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    least, most = array.min(initial=0), array.max(initial=0)
    kinds = ("u1", "<i2", "<i4")
    fitting = (each for each in kinds if np.iinfo(each).min <= least <= most <= np.iinfo(each).max)
    return np.ascontiguousarray(array, next(fitting, "<f8"))

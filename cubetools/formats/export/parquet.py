"""Apache Parquet, a row group for each block of values."""

from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from cubetools.formats.export.columns import Columns, Selection


def write_table(file: BinaryIO, selection: Selection) -> None:
    pq.write_table(pa.table(_arrays(selection.columns())), file)


def write_by_location(file: BinaryIO, selection: Selection) -> None:
    node_keys, location_keys = map(_arrays, selection.keys())
    groups = (
        pa.table(
            {key: each.take(nodes) for key, each in node_keys.items()}
            | {key: each.take(locations) for key, each in location_keys.items()}
            | {"metric": pa.repeat(metric, len(values)), "exclusive": values}
        )
        for metric, nodes, locations, values in selection.by_location()
    )
    first = next(groups)
    with pq.ParquetWriter(file, first.schema) as writer:
        for group in chain([first], groups):
            writer.write_table(group)


def _arrays(columns: Columns) -> dict[str, pa.Array]:
    return {
        key: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
        for key, values in columns.items()
    }

"""Apache Parquet, a row group for each block of values."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from cubetools.formats.export.columns import ByLocation, Columns


def write_table(file: BinaryIO, columns: Columns) -> None:
    pq.write_table(pa.table(_arrays(columns)), file)


def write_by_location(file: BinaryIO, table: ByLocation) -> None:
    groups = _row_groups(table)
    first = next(groups)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)


def _row_groups(table: ByLocation) -> Iterator[pa.Table]:
    nodes, locations = _arrays(table.nodes), _arrays(table.locations)
    for block in table.blocks:
        yield pa.table(
            {key: values.take(block.nodes) for key, values in nodes.items()}
            | {key: values.take(block.locations) for key, values in locations.items()}
            | {"metric": pa.repeat(block.metric, len(block.nodes)), "exclusive": block.exclusive}
        )


def _arrays(columns: Columns) -> dict[str, pa.Array]:
    return {
        key: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
        for key, values in columns.items()
    }

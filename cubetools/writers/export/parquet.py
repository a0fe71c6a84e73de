"""Apache Parquet, a row group for each block of columns."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cubetools.writers.export.columns import Columns


def write_parquet(path: Path, blocks: Iterator[Columns]) -> None:
    first = _table(next(blocks))
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for block in blocks:
            writer.write_table(_table(block))


def _table(columns: Columns) -> pa.Table:
    return pa.table(
        {
            key: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
            for key, values in columns.items()
        }
    )

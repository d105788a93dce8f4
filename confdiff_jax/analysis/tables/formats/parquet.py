"""Parquet. Rows count from 1."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from confdiff_jax.analysis.tables.formats import BLOCK_BYTES, BLOCK_CELLS, Block, typed
from confdiff_jax.analysis.tables.options import Options


def blocks(path: Path, options: Options) -> Iterator[Block]:
    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        first = 1
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            values = sum(group.column(i).num_values for i in range(group.num_columns))
            share = min(BLOCK_CELLS / max(1, values), BLOCK_BYTES / max(1, group.total_byte_size))
            size = max(1, int(share * group.num_rows))
            for batch in file.iter_batches(size, row_groups=[number], use_threads=False):
                columns = typed.columns(pa.Table.from_batches([batch]), str(path))
                yield Block(columns, np.arange(first, first + len(batch)))
                first += len(batch)

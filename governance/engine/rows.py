"""Each row's part in the result, for `--rows`: the one output that names rows. It is in no Assessment."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from governance.data import Sample
from governance.engine.measuring import with_queue
from governance.files import replacing
from governance.spec.model import Spec
from governance.table.blocks import ID, OUTCOME, QUEUE, Block, Table, prediction_column
from governance.table.memory import MemoryTable

_PREDICTED, _MISS = prediction_column(0), "miss"
# What a spreadsheet would run: = + - @ or their full-width forms, even after blanks. An id that opens
# with an apostrophe gets another, so that no two ids become one and dropping the first undoes it all.
_FORMULA = r"^(?:[\s\p{Z}\p{C}]*[-=+@\x{FF0B}\x{FF0D}\x{FF1D}\x{FF20}]|['\t\r\n])"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"  # without it, Excel reads UTF-8 in the local code page


def row_tables(spec: Spec, sample: Sample) -> Iterator[pa.Table]:
    """A piece at a time: each queue in its order or, with no queue, from the largest error down."""
    table = _with_ids(sample.table)
    if spec.queue:
        ordered = with_queue(spec, table).descending(_PREDICTED, QUEUE if sample.queues else None)
    else:
        table = table.extend([_MISS], lambda block: {_MISS: np.abs(block[OUTCOME] - block[_PREDICTED])})
        ordered = table.descending(_MISS)
    queues = pa.array([" / ".join(labels) for labels in sample.queues], pa.large_string())

    def written(block: Block) -> pa.Table:
        ids = pa.array(block[ID], pa.large_string()) if sample.ids is None else sample.ids.take(block[ID])
        columns: dict[str, Any] = {"id" if spec.data.id else "row": ids}
        columns |= {"observed": block[OUTCOME], "predicted": block[_PREDICTED]}
        if spec.cost:
            columns["error"] = block[OUTCOME] - block[_PREDICTED]
        if spec.queue:
            columns |= {"rank": block["rank"].astype(np.int64), "queue_share": block["queue_share"]}
        return pa.table(columns | ({"queue": queues.take(block[QUEUE])} if sample.queues else {}))

    return map(written, ordered.blocks())


def _with_ids(table: Table) -> Table:
    """In memory, the column ID has each row's place in `Sample.ids`."""
    if isinstance(table, MemoryTable):
        return MemoryTable({**table.columns, ID: np.arange(len(table))})
    from governance.table.spark import with_ids

    return with_ids(table, "--rows")


def stacked(models: Mapping[str, Iterator[pa.Table]]) -> Iterator[pa.Table]:
    """Several models' rows, with the model's name and every column that any of them has."""
    firsts = {name: next(tables) for name, tables in models.items()}
    blank = pa.unify_schemas([first.schema for first in firsts.values()]).empty_table()
    for name, tables in models.items():
        for table in chain([firsts.pop(name)], tables):
            widened = pa.concat_tables([blank, table], promote_options="default")
            yield widened.add_column(0, "model", pa.repeat(name, len(table)))


def write_rows(tables: Iterable[pa.Table], path: Path) -> None:
    """Parquet, with the ids untouched, if the name ends in .parquet; otherwise CSV for a spreadsheet."""
    with replacing(path) as draft, draft.open("wb") as file:
        (_write_parquet if path.suffix.lower() == ".parquet" else write_csv)(tables, file)


def write_csv(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    """Tables with the same columns, as one file in which a spreadsheet runs nothing."""
    from pyarrow import csv

    file.write(_BYTE_ORDER_MARK)
    for number, table in enumerate(tables):
        safe = pa.table([_as_text(column) for column in table.columns], table.column_names)
        # In one chunk, because Arrow writes stray bytes for an empty one.
        csv.write_csv(safe.combine_chunks(), file, csv.WriteOptions(include_header=number == 0))


def _write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    from pyarrow import parquet

    first = next(rest := iter(tables))
    with parquet.ParquetWriter(file, first.schema, use_dictionary=False) as writer:
        for table in chain([first], rest):
            writer.write_table(table)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_primitive(column.type):
        return column
    texts = column.cast(pa.large_string())
    if not pc.any(pc.match_substring_regex(texts, _FORMULA)).as_py():
        return texts
    return pc.replace_substring_regex(texts, _FORMULA, r"'\0")

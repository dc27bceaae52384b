"""A Parquet file, or a folder of them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

from governance.data.cells.text import contiguous
from governance.data.limits import MAX_ROWS_IN_MEMORY, too_large
from governance.data.sources.source import Header, Source, unreadable


def refuse_versioned(path: Path) -> None:
    if (path / "_delta_log").exists() or (path / ".hoodie").exists():
        message = (
            "This folder is a versioned table, whose files also hold deleted and replaced rows. "
            "Export it as Parquet, or give its catalog name to the Spark engine."
        )
        raise unreadable(message, str(path))


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        self.file = str(path)
        refuse_versioned(path)
        with self._explained():
            dataset = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
            if not dataset.files:
                raise unreadable("This folder is empty: it has no Parquet files.", self.file)
            if len(dataset.files) > 1:  # or the first file's types would be forced on the rest
                schemas = [dataset.schema, *(part.physical_schema for part in dataset.get_fragments())]
                schema = pa.unify_schemas(schemas, promote_options="permissive")
                dataset = pyarrow.dataset.dataset(path, schema, format="parquet", partitioning="hive")
            if dataset.count_rows() > MAX_ROWS_IN_MEMORY:
                message = f"This table is over the limit of {MAX_ROWS_IN_MEMORY:,} rows. Use --engine spark."
                raise too_large(message, self.file)
        self.dataset = dataset
        self.header = Header(self.file, tuple(dataset.schema.names))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        columns = []
        with self._explained():
            for at in positions:  # one at a time, so that only one is ever held twice
                columns.append(contiguous(self.dataset.to_table([self.header.names[at]]).column(0)))
                pa.default_memory_pool().release_unused()
        return columns

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OSError) as error:
            message = "This cannot be read as Parquet: a file is damaged, cut off or unlike the others."
            raise unreadable(message, self.file, rows=error) from None

"""Tables whose columns have types: Parquet, Delta, Feather, JSON Lines, Stata, SAS, and frames in memory."""

import json
import math
import os
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from governance.data.faults import MAX_ROWS_IN_MEMORY, too_large
from governance.data.sources.source import Header, Source, unreadable
from governance.data.text import TEXT, contiguous, from_cells
from governance.errors import GovernanceError
from governance.wording import Names

if TYPE_CHECKING:
    import pandas as pd

DELTA_LOG = "_delta_log"
_LOGS = (DELTA_LOG, ".hoodie", "_spark_metadata")
_NO_ROWS = ("_metadata", "_common_metadata")  # Parquet files that only describe the others
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_TRANSPORT_ZERO = 16.0**-65  # what pandas makes of a 0 in a SAS transport file


class Dataset(Source):
    """Files that Arrow reads a column at a time."""

    def __init__(self, dataset: Any, file: str, form: str, keys: Mapping[str, list[str | None]]) -> None:
        """`keys` has each file's value of the columns that come from folder names."""
        if (rows := dataset.count_rows()) > MAX_ROWS_IN_MEMORY:
            message = f"This table is over the limit of {MAX_ROWS_IN_MEMORY:,} rows. Use --engine spark."
            raise too_large(message, file)
        self.dataset, self.file, self.form, self.keys = dataset, file, form, keys
        self.ranges = _range_index(dataset, rows)
        names = (*dataset.schema.names, *self.ranges, *keys)
        self.header = Header(file, names, untyped=frozenset(range(len(names) - len(keys), len(names))))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        columns = []
        with _explained(self.form, self.file):
            for at in positions:  # one at a time, so that only one is ever held twice
                columns.append(self._column(self.header.names[at]))
                release_memory()
        return columns

    def _column(self, name: str) -> pa.Array:
        if name in self.ranges:
            return pa.array(self.ranges[name], pa.int64())
        if name not in self.keys:
            table = self.dataset.to_table([name])
            if _is_pandas_own(table.field(0)) and table.schema.pandas_metadata:
                types = json.dumps(table.schema.pandas_metadata | {"index_columns": []})
                frame = table.replace_schema_metadata({"pandas": types}).to_pandas()
                return from_pandas(frame.iloc[:, 0], numbers=False)
            return contiguous(table.column(0))
        sizes = [part.count_rows() for part in self.dataset.get_fragments()]
        return pa.array(self.keys[name], TEXT).take(np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))


def _range_index(dataset: Any, rows: int) -> dict[str, range]:
    """pandas stores a named index of consecutive numbers only in a file's metadata."""
    stored = (
        (dataset.schema.pandas_metadata or {}).get("index_columns", ()) if len(dataset.files) == 1 else ()
    )
    named = (each for each in stored if isinstance(each, dict) and each["name"] is not None)
    found = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in named}
    own = Names(dataset.schema.names)
    return {name: each for name, each in found.items() if len(each) == rows and not own.find(name)}


def _is_pandas_own(field: pa.Field) -> bool:
    """A period or an interval. Until pandas has registered their types, only the metadata names them."""
    stored = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", stored)).startswith("pandas.")


def read_parquet(path: Path) -> Source:
    """Arrow's own reading of folder names would overwrite a file's column, and take 01 for 1."""
    import pyarrow.dataset

    refuse_versioned(path)
    files = [file for file in _files(path) if not _is_hidden(file, path)]
    if not files:
        raise unreadable("This folder is empty: it has no Parquet files.", str(path))
    for file in files:
        if file.suffix != ".parquet" and not signature(file).startswith(b"PAR1"):
            message = f"A folder is read as Parquet, and {file.name} is not that. Give Parquet, or one file."
            raise unreadable(message, str(path))
    with _explained("Parquet", str(path)):
        # Spark's timestamps would be read as nanoseconds, in which 9999-12-31 wraps round to 1816.
        form = pyarrow.dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")
        dataset = pyarrow.dataset.dataset(list(map(str, files)), format=form)
        if len(files) > 1:  # or the first file's types would be forced on the rest
            schemas = [part.physical_schema for part in dataset.get_fragments()]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            dataset = pyarrow.dataset.dataset(dataset.files, schema, format=form)
        named = [_folder_keys(file.relative_to(path) if path.is_dir() else file) for file in files]
        own = Names(dataset.schema.names)
        keys = {
            key: [each.get(key) for each in named]
            for key in dict.fromkeys(chain(*named))
            if not own.find(key)
        }
        return Dataset(dataset, str(path), "Parquet", keys)


def refuse_versioned(path: Path) -> None:
    """Unless the Parquet files at this path are the table's rows: all of them, and no others."""
    files = _files(path)
    folders = {*path.resolve().parents, *(folder for file in files for folder in file.parents)}
    for folder in sorted(folders):
        if _is_versioned(folder):
            message = (
                f"{folder} is a versioned table, whose files also hold deleted and replaced rows.\n"
                "Export it, or give Spark its catalog name. Without Spark, a whole Delta table can be read."
            )
            raise unreadable(message, str(path))
    for file in files:
        if _is_hidden(file, path) and file.name not in _NO_ROWS and signature(file).startswith(b"PAR1"):
            message = (
                f"Readers skip a name that starts with _ or a dot, and {file.relative_to(path)} holds rows. "
                "Rename it or remove it."
            )
            raise unreadable(message, str(path))


class Delta(Source):
    """The table's latest version, without the rows that it has deleted."""

    def __init__(self, path: Path) -> None:
        self.file = str(path)
        if not find_spec("deltalake"):
            message = "A Delta table needs deltalake: install model-governance with its 'delta' extra."
            raise unreadable(message, self.file)
        from deltalake import DeltaTable

        with _explained("a Delta table", self.file):
            self.table = DeltaTable(path)
            self.header = Header(self.file, tuple(field.name for field in self.table.schema().fields))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        names = [self.header.names[at] for at in positions]
        with _explained("a Delta table", self.file):  # in one scan, since each has its own order of rows
            table = pa.table(self.table.scan(names))
        return [contiguous(table[name]) for name in names]


def read_feather(path: Path) -> Source:
    import pyarrow.dataset

    with _explained("Feather", str(path)):
        return Dataset(pyarrow.dataset.dataset(path, format="feather"), str(path), "Feather", {})


def read_json_lines(content: bytes, file: str) -> Source:
    from pyarrow.json import ParseOptions, read_json

    with _explained("JSON Lines, one object a line with one type for each key", file):
        table = read_json(pa.BufferReader(content))
        # JSON has no dates. Arrow guesses at them, which would change an id or a label.
        if dates := [at for at, field in enumerate(table.schema) if pa.types.is_timestamp(field.type)]:
            schema = pa.schema(
                field.with_type(TEXT) if at in dates else field for at, field in enumerate(table.schema)
            )
            table = read_json(pa.BufferReader(content), None, ParseOptions(explicit_schema=schema))
    return ArrowTable(table, file, dates)


class Stata(Source):
    """A value with a label is read as that label, since 999 may stand for 'Not known'."""

    def __init__(self, path: Path) -> None:
        import pandas as pd

        self.path = path
        with _explained("Stata", str(path)), pd.read_stata(path, iterator=True, compression=None) as reader:
            self.header = Header(str(path), tuple(reader.variable_labels()))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        import pandas as pd

        names = [self.header.names[at] for at in positions]
        with _explained("Stata", str(self.path)):  # only these, as pandas refuses some sets of labels
            frame = pd.read_stata(self.path, columns=names, compression=None).replace("", np.nan)
        return [
            from_pandas(frame[name], numbers=at in numbers) for at, name in zip(positions, names, strict=True)
        ]


def read_sas(path: Path, form: Literal["sas7bdat", "xport"]) -> Source:
    import pandas as pd

    with _explained("SAS", str(path)):
        if signature(path).startswith(b"HEADER RECORD*******LIBV8"):
            raise unreadable(
                "This SAS transport file is of version 8. Save it as version 5, or as CSV.", str(path)
            )
        encoding = "infer" if form == "sas7bdat" else None  # a transport file does not name its own
        reader: Any = pd.read_sas(path, format=form, encoding=encoding, compression=None, iterator=True)
        with reader:
            if form == "xport":  # pandas takes blanks within the last rows for padding, and drops rows
                filled = len(path.read_bytes().rstrip(b" ")) - reader.record_start
                reader.nobs = math.ceil(filled / reader.record_length)
            frame = reader.read()
        return PandasFrame(frame.replace({_TRANSPORT_ZERO: 0.0, b"": np.nan}), str(path))


def release_memory() -> None:
    """Arrow keeps what it has freed, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def signature(path: Path) -> bytes:
    """A file's first bytes."""
    if path.exists() and not path.is_file():
        return b""  # a pipe can be read only once
    with path.open("rb") as file:
        return file.read(32)


def _files(path: Path) -> list[Path]:
    def stop(error: OSError) -> None:
        raise error

    if not path.is_dir():
        return [path]
    return sorted(
        Path(folder, name)
        for folder, _, names in os.walk(path, onerror=stop, followlinks=True)
        for name in names
    )


def _is_hidden(file: Path, root: Path) -> bool:
    return any(part.startswith(("_", ".")) and "=" not in part for part in file.relative_to(root).parts)


def _is_versioned(folder: Path) -> bool:
    with suppress(PermissionError):  # a folder above the data may be closed to us
        iceberg = any((folder / "metadata").glob("*.metadata.json*"))
        return iceberg or any((folder / log).exists() for log in _LOGS)
    return False


def _folder_keys(file: Path) -> dict[str, str | None]:
    pairs = (unquote(part).split("=", 1) for part in file.parent.parts if "=" in part)
    return {key: None if value == _NO_KEY else value for key, value in pairs}


@contextmanager
def _explained(form: str, file: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except GovernanceError, MemoryError:
        raise
    except Exception as error:  # the readers raise many kinds
        message = f"This cannot be read as {form}: it is damaged or cut off, or its parts are not alike."
        raise unreadable(message, file, rows=error) from None


class PandasFrame(Source):
    """A named index counts as a column."""

    def __init__(self, frame: pd.DataFrame, file: str | None = None) -> None:
        self.frame = frame
        self.levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self.header = Header(file, tuple(map(str, [*frame.columns, *self.levels])))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        return [from_pandas(self._column(at), numbers=at in numbers) for at in positions]

    def _column(self, at: int) -> pd.Series[Any]:
        width = len(self.frame.columns)
        if at < width:
            return self.frame.iloc[:, at]
        return self.frame.index.get_level_values(str(self.levels[at - width])).to_series()


class ArrowTable(Source):
    def __init__(self, table: pa.Table, file: str | None = None, untyped: Collection[int] = ()) -> None:
        self.table = table
        self.header = Header(file, tuple(table.column_names), untyped=frozenset(untyped))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        return [contiguous(self.table.column(at)) for at in positions]


class PolarsFrame(Source):
    def __init__(self, frame: Any) -> None:
        self.frame = frame.lazy()
        self.header = Header(None, tuple(self.frame.collect_schema().names()))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        import polars

        chosen = self.frame.select(polars.nth(positions))
        # Arrow has no integers of 128 bits.
        wide = [name for name, kind in chosen.collect_schema().items() if "Int128" in str(kind)]
        table = chosen.cast(dict.fromkeys(wide, polars.String)).collect().to_arrow()
        return list(map(contiguous, table.columns))


def from_pandas(column: pd.Series[Any], *, numbers: bool) -> pa.Array:
    import pandas as pd

    if column.dtype == "float64":  # NaN can stay as it is, which spares a pass
        return pa.array(column.to_numpy())
    kind = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if isinstance(kind, pd.PeriodDtype | pd.IntervalDtype):
        column = column.astype("str").where(column.notna())
    # Arrow would quietly turn True into 1 or a date into a number to make mixed objects fit one type.
    if kind != "object" or pd.api.types.infer_dtype(column) in (
        "string",
        "floating",
        "date",
        "boolean",
        "decimal",
    ):
        with suppress(pa.ArrowException, TypeError):
            return contiguous(pa.array(column, from_pandas=True))
    return from_cells(column.astype(object).where(column.notna(), None).tolist(), numbers=numbers)

"""Tables that are already in memory: pandas, polars and Arrow."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from governance.data.cells.text import contiguous, from_cells
from governance.data.sources.source import Header, Source


class PandasFrame(Source):
    """A named index counts as a column."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self.header = Header(None, tuple(map(str, [*frame.columns, *self.levels])))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        return [from_pandas(self._column(at), numbers=at in numbers) for at in positions]

    def _column(self, at: int) -> "pd.Series[Any]":
        width = len(self.frame.columns)
        if at < width:
            return self.frame.iloc[:, at]
        return pd.Series(self.frame.index.get_level_values(str(self.levels[at - width])))


class ArrowTable(Source):
    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.header = Header(None, tuple(table.column_names))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        return [contiguous(self.table.column(at)) for at in positions]


class PolarsFrame(Source):
    def __init__(self, frame: Any) -> None:
        self.frame = frame.lazy()
        self.header = Header(None, tuple(self.frame.collect_schema().names()))

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        import polars

        return list(map(contiguous, self.frame.select(polars.nth(positions)).collect().to_arrow().columns))


def from_pandas(column: "pd.Series[Any]", *, numbers: bool) -> pa.Array:
    if column.dtype == "float64":  # NaN can stay as it is, which spares a pass
        return pa.array(column.to_numpy())
    kind = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if isinstance(kind, pd.PeriodDtype | pd.IntervalDtype):
        column = column.astype("str").where(column.notna())
    # Arrow would quietly turn True into 1 or a date into a number to make mixed objects fit one type.
    if kind != "object" or pd.api.types.infer_dtype(column) in ("string", "floating", "date", "boolean"):
        with suppress(pa.ArrowException, TypeError):
            return contiguous(pa.array(column, from_pandas=True))
    return from_cells(column.astype(object).where(column.notna(), None).tolist(), numbers=numbers)

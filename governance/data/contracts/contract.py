"""What the two kinds of contract have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from governance.data.cells.labels import iso_days
from governance.data.cells.natural import nullable_text
from governance.data.contracts.reading import ContractFile
from governance.data.faults import Fault, Rows
from governance.data.raw import Raw
from governance.errors import DataError


@dataclass(frozen=True)
class Result:
    """Of one check. The results of separate batches add up."""

    check: str
    column: str | None
    line: int | None
    warning: bool = False  # a failure does not stop the run
    passed: bool = True
    fault: Fault | None = None  # None for a check on the table or a column as a whole
    seen: int = 1  # how many values it was tried on
    crashed: bool = False
    detail: str = ""  # may quote the data

    def __add__(self, other: "Result") -> "Result":
        faults = [fault for fault in (self.fault, other.fault) if fault is not None]
        return replace(
            self,
            passed=self.passed and other.passed,
            fault=sum(faults, Fault()) if faults else None,
            seen=self.seen + other.seen,
            crashed=self.crashed or other.crashed,
            detail=self.detail or other.detail,
        )


@dataclass(frozen=True)
class Contract(ABC):
    """Making one checks that it means what it says, and raises DataError if not."""

    file: ContractFile

    @abstractmethod
    def wanted(self, names: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """The columns that it reads of a table with these names, and whether each must be there."""

    @abstractmethod
    def spelt(self) -> list[str]:
        """Column names that it mentions, whether or not it reads them."""

    @abstractmethod
    def run(self, bound: "Bound", raw: Raw, rows: Rows) -> list[Result]: ...


@dataclass(frozen=True)
class Bound:
    """A contract, matched to a table."""

    contract: Contract
    columns: Mapping[str, int]  # by the contract's name for each
    names: tuple[str, ...]  # all the table's, in the contract's spelling

    def run(self, raw: Raw, rows: Rows) -> list[Result]:
        return self.contract.run(self, raw, rows)


def series(column: pa.Array) -> Any:
    """A copy, so that nothing a contract does can reach the rows that are assessed."""
    return column.to_pandas().copy()


def as_dates(column: pa.Array) -> Any:
    """Text as timestamps, if it is ISO or can be read in only one way. Anything else stays as it is."""
    import pandas as pd

    if pa.types.is_timestamp(column.type):
        return series(column)
    text = nullable_text(column)
    days = iso_days(pc.unique(text).drop_null().to_pylist())
    try:
        return pd.to_datetime(series(text).map(days) if days else series(text), format="ISO8601")
    except ValueError:
        return series(column)


def is_date(limit: object) -> bool:
    return isinstance(limit, str) and bool(re.match(r"\d{4}-\d{2}-\d{2}", limit))


def holds_dates(column: pa.Array) -> bool:
    written = nullable_text(column[:1000])
    return bool(pc.any(pc.match_substring_regex(written, r"^\d{1,4}[-/.]\w{1,9}[-/.]\d{1,4}")).as_py())


def in_date_order(column: pa.Array, name: str, file: ContractFile) -> Any:
    """For a check on which comes first. As text, 25/01/2019 would come after 2024-01-01."""
    dates = as_dates(column)
    if dates.dtype.kind != "M" and dates.count():
        message = f"'{name}' is compared as dates, and cannot be read so in just one way. Use YYYY-MM-DD."
        raise DataError(file.problem(message))
    return dates

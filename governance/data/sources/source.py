"""A table whose column names are known, and whose columns are read only on request."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from governance.data.faults import Origin, first_line
from governance.data.limits import MAX_COLUMNS, too_large
from governance.errors import DataError, Problem


@dataclass(frozen=True)
class Header:
    file: str | None
    names: tuple[str, ...]
    line: int | None = None
    typed: bool = True  # False if its format has no column types
    comma_separated: bool = False

    def __post_init__(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise too_large(f"This table is over the limit of {MAX_COLUMNS:,} columns.", self.file, self.line)


class Source(ABC):
    header: Header

    @abstractmethod
    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        """Those columns, each in one piece. The ones in `numbers` will be read as numbers."""

    @property
    def origin(self) -> Origin:
        return Origin(self.header.file)


def unreadable(message: str, file: str | None, line: int | None = None, rows: object = "") -> DataError:
    """A library's own words go in `rows`, since they may quote a cell."""
    return DataError(Problem("unreadable", message, file, line, first_line(rows)))

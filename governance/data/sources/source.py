"""A table whose column names are known, and whose columns are read only on request."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from governance.data.faults import (
    MAX_COLUMNS,
    Example,
    Fault,
    Mask,
    Origin,
    first_line,
    labelled_totals,
    too_large,
    totals_row,
)
from governance.errors import DataError, Problem
from governance.table.blocks import Floats
from governance.wording import Names, loose


@dataclass(frozen=True)
class Header:
    file: str | None
    names: tuple[str, ...]
    line: int | None = None
    typed: bool = True  # False if its format has no column types
    comma_separated: bool = False
    untyped: frozenset[int] = frozenset()  # the columns with no type in a format that has types

    def __post_init__(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise too_large(f"This table is over the limit of {MAX_COLUMNS:,} columns.", self.file, self.line)

    def missing(self, wanted: Collection[str]) -> Problem | None:
        """If the file's first row is data. What was taken for names is then never shown."""
        if self.line and any(map(is_figure, self.names)) and not any(map(Names(self.names).find, wanted)):
            message = "This file has no header: its first row holds numbers. Add a row of column names."
            return Problem("missing-column", message, self.file, self.line)
        return None

    def is_typed(self, position: int) -> bool:
        return self.typed and position not in self.untyped


class Source(ABC):
    header: Header

    @abstractmethod
    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        """Those columns, each in one piece. The ones in `numbers` will be read as numbers."""

    def quoted_marks(self, position: int, column: pa.Array) -> Mask | None:
        """Which cells of a column that was read, if any, are text although they read like NA."""
        return None

    @property
    def origin(self) -> Origin:
        return Origin(self.header.file)


def unreadable(message: str, file: str | None, line: int | None = None, rows: object = "") -> DataError:
    """A library's own words go in `rows`, since they may quote a cell."""
    return DataError(Problem("unreadable", message, file, line, first_line(rows)))


HEAD_ROWS = 100
FAR_ROWS = 10_000  # how far a header is looked for, to explain a refusal
Row = Sequence[str]
Fit = tuple[int, bool, int]


def is_figure(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+($€£ ]*[0-9][0-9.,]*([eE][-+]?[0-9]+)?\)?", cell))


def find_header(rows: Sequence[Row], wanted: Collection[str]) -> tuple[Fit, int]:
    """The fit and place of the first row with the most wanted names, or else of the first full row."""
    names = set(map(loose, wanted))
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = sorted(filter(None, widths))[sum(map(bool, widths)) // 2] if any(widths) else 1
    best: tuple[Fit, int] = ((-1, False, 0), 0)
    for at, row in enumerate(rows):
        if widths[at]:
            # A blank first name is the index column that pandas and R write.
            full = widths[at] + (not row[0].strip() and usual > 2) >= usual
            fit = (len(names.intersection(map(loose, row))), full, usual)
            if fit > best[0]:
                best = fit, at
            if fit[:2] == (len(names), True):
                break
    return best


def column_names(rows: Sequence[Row], header: int, file: str) -> tuple[str, ...]:
    """Titles above the header are skipped. A row of data must never be."""
    names = [cell.strip() for cell in rows[header]]
    for at, row in enumerate(rows[:header]):
        filled = [cell.strip() for cell in row if cell.strip()]
        if len(filled) >= sum(map(bool, names)) and sum(map(is_figure, filled)) >= 2:
            message = "This looks like a row of data above the column names. Put the names first."
            raise unreadable(message, file, at + 1)
    while not names[-1]:
        names.pop()
    return tuple(names)


def refuse_far_header(rows: Sequence[Row], wanted: Collection[str], file: str) -> None:
    """For a file whose first rows have none of the wanted names."""
    (matches, *_), at = find_header(rows, wanted)
    if matches > 1 and at >= HEAD_ROWS:
        message = f"The header is here, and at most {HEAD_ROWS - 1} lines may stand above it. Remove them."
        raise unreadable(message, file, at + 1)


class LaidOut(Source):
    """A text file or a sheet."""

    @abstractmethod
    def lines(self, rows: Sequence[int]) -> list[int]: ...

    @abstractmethod
    def cells(self, row: int) -> Row:
        """All of a row's cells, whether or not their columns were read."""

    @property
    def origin(self) -> Origin:
        return Origin(self.header.file, lambda rows: ("line", self.lines(rows)))

    def refuse_extra_rows(self, numbers: Mapping[int, Floats]) -> None:
        """Call it after `read`, with the values of the number columns."""
        columns = list(numbers.values())
        if not columns or len(columns[0]) < 3:
            return
        if all(np.isnan(values[0]) and not np.isnan(values[1:HEAD_ROWS]).any() for values in columns):
            cells = self.cells(0)
            if any(cells[at].strip() for at in numbers) and not any(map(is_figure, cells)):
                message = "This looks like a row of units or a second header. Remove it."
                raise DataError(self.origin.problem("units-row", message, Fault(1, (self._example(0),))))
        for row in labelled_totals(columns, self.cells):
            raise DataError(totals_row(self.origin, self._example(row)))

    def _example(self, row: int) -> Example:
        return Example(row, value=", ".join(self.cells(row)))

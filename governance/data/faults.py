"""Rows that break a check, how a refusal names them, and the sizes past which data is refused."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from governance.errors import DataError, Problem
from governance.table.blocks import Floats
from governance.wording import fold

MAX_COLUMNS = 20_000
MAX_ROWS_IN_MEMORY = 200_000_000
MAX_TEXT_BYTES = 1_000  # of an id, a cluster or a label
MAX_SHEET_CELLS = 50_000_000
MAX_SPARSE_CELLS = 4_000_000  # of a sheet that is nearly all empty
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PACKING_RATIO = 250
_ALWAYS_UNPACKED = 64 * 2**20

_LEAST_SUMMED = 5
_ROWS_COMPARED = 100
_SUM = r"((grand|sub)[ -]?)?(total[es]?|totaal|sum|somme|(zwischen|gesamt)?summe|gesamt|(gesamt)?ergebnis)"
_NAMES_A_SUM = re.compile(rf"{_SUM}\b.*|.* {_SUM} ?:?")
_SUMMARY = re.compile(rf"({_SUM}|average|mean) ?:?")


def too_large(message: str, file: str | None, line: int | None = None) -> DataError:
    return DataError(Problem("too-large", message, file, line))


def check_unpacked(size: int, packed: int, file: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        message = f"This file's content is over the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. Use Parquet."
        raise too_large(message, file)
    if size > max(_ALWAYS_UNPACKED, MAX_PACKING_RATIO * packed):
        message = f"This file unpacks to over {MAX_PACKING_RATIO} times its size, which is the limit."
        raise too_large(f"{message} If it is the right file, save it as plain CSV or Parquet.", file)


EXAMPLES = 5
_EXPONENT = re.compile(r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+")
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Example:
    row: int | None = None  # counted from 0; Spark's rows have no number
    id: str | None = None
    value: str | None = None


@dataclass(frozen=True)
class Fault:
    count: int = 0
    examples: tuple[Example, ...] = ()

    def __add__(self, other: Fault) -> Fault:
        return Fault(self.count + other.count, (self.examples + other.examples)[:EXAMPLES])

    def __bool__(self) -> bool:
        return self.count > 0


def added[Key](one: Mapping[Key, Any], other: Mapping[Key, Any]) -> dict[Key, Any]:
    return {**one, **{key: one[key] + value if key in one else value for key, value in other.items()}}


def rows_phrase(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


@dataclass(frozen=True)
class Rows:
    """Names the rows of one batch."""

    ids: pa.Array | None = None
    numbered: bool = True

    def example(self, row: int, value: object = None) -> Example:
        named = None if self.ids is None else self.ids[row].as_py()
        return Example(row if self.numbered else None, named or None, None if value is None else str(value))

    def fault(self, failed: Mask, value: Callable[[int], object] = lambda row: None) -> Fault:
        rows = np.flatnonzero(failed)
        return Fault(len(rows), tuple(self.example(row, value(row)) for row in rows[:EXAMPLES].tolist()))


@dataclass(frozen=True)
class Origin:
    """Where a column came from."""

    file: str | None = None
    # For rows of the table: "line" or "row", and the number of each in the file.
    numbers: Callable[[Sequence[int]], tuple[str, list[int]]] = lambda rows: ("row", [r + 1 for r in rows])

    def problem(self, code: str, message: str, fault: Fault) -> Problem:
        word, numbers, listing = self.listing(fault)
        if code.endswith("-id") and any(_EXPONENT.fullmatch(each.id or "") for each in fault.examples):
            message += (
                "\nAn id is written with an exponent, as R and Excel write long numbers. Export ids as text."
            )
        return Problem(code, message, self.file, numbers[0] if numbers and word == "line" else None, listing)

    def listing(self, fault: Fault) -> tuple[str, list[int], str]:
        rows = [example.row for example in fault.examples if example.row is not None]
        word, numbers = self.numbers(rows) if rows else ("row", [])
        entries = []
        for at, example in enumerate(fault.examples):
            place = [f"{word} {numbers[at]}"] if numbers else []
            place += [f"id {_quoted(example.id)}"] if example.id else []
            value = [] if example.value is None else [_quoted(example.value)]
            entries.append(": ".join(filter(None, [", ".join(place), *value])))
        entries = list(filter(None, entries))
        if entries and fault.count > len(entries):
            entries.append(f"and {fault.count - len(entries):,} more")
        return word, numbers, "\n".join(entries)


def _quoted(text: str) -> str:
    """With control characters escaped, so that a cell cannot write to the terminal."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def first_line(text: object) -> str:
    """The start of a library's error or of a row, safe to print."""
    return "".join(c if c.isprintable() else " " for c in str(text).strip().partition("\n")[0][:300])


def totals_row(origin: Origin, example: Example) -> Problem:
    message = "This looks like a totals row: it is named as one, or holds the sum of others. Remove it."
    return origin.problem("totals-row", message, Fault(1, (example,)))


@dataclass(frozen=True)
class Largest:
    """The row with the largest outcome, and the totals to hold it against. It adds up over batches."""

    values: tuple[float, float] = (-np.inf, 0)  # its outcome and prediction
    example: Example = field(default_factory=Example)
    totals: tuple[float, float] = (0, 0)
    nonzero: int = 0
    subtotal: Example | None = None  # a row that holds the sums of all above it in its batch

    @classmethod
    def of(cls, outcome: Floats, prediction: Floats, rows: Rows) -> Largest:
        if not len(outcome):
            return cls()
        row = int(outcome.argmax())
        with np.errstate(all="ignore"):
            totals = float(outcome.sum()), float(prediction.sum())
        values = float(outcome[row]), float(prediction[row])
        subtotals = (rows.example(at, float(outcome[at])) for at in _subtotals(outcome, prediction))
        nonzero = int(np.count_nonzero(outcome != 0))
        return cls(values, rows.example(row, values[0]), totals, nonzero, next(subtotals, None))

    def __add__(self, other: Largest) -> Largest:
        larger = max(self, other, key=lambda each: each.values)
        totals = self.totals[0] + other.totals[0], self.totals[1] + other.totals[1]
        return Largest(
            larger.values,
            larger.example,
            totals,
            self.nonzero + other.nonzero,
            self.subtotal or other.subtotal,
        )

    @property
    def total(self) -> Example | None:
        """With no label to go by, both outcome and prediction must be a sum. Subtotals count rows again."""
        pairs = list(zip(self.values, self.totals, strict=True))
        depths = (1, 2, 3) if self.nonzero > _ROWS_COMPARED else (1,)  # of 1 to 7, the last is a quarter
        is_grand = any(all(_is_sum(depth * one, total - one) for one, total in pairs) for depth in depths)
        return self.example if is_grand and self.nonzero > _LEAST_SUMMED else self.subtotal


@np.errstate(all="ignore")
def _subtotals(outcome: Floats, prediction: Floats) -> Iterator[int]:
    """The rows whose outcome and prediction are the sums of all above them."""
    # Few rows can add up to no more than the largest, so most of a table need not be looked at.
    head = slice(int(np.fmin(100 + 50 * abs(outcome.max() / outcome.mean()), len(outcome))))
    amounts, predicted = (_is_sum(each[head][1:], each[head][:-1].cumsum()) for each in (outcome, prediction))
    rows: list[int] = (np.flatnonzero(amounts & predicted)[:100] + 1).tolist()
    return (row for row in rows if np.count_nonzero(outcome[:row]) >= _LEAST_SUMMED)


def labelled_totals(columns: Sequence[Floats], cells: Callable[[int], Sequence[str]]) -> Iterator[int]:
    """The rows of a text file or sheet that are named as a total, and hold one or end the table."""
    last = len(columns[0]) - 1

    def is_alone(row: int, at: int) -> bool:  # a loss or a disability may be Total
        others = (cells(other)[at] for other in range(min(last + 1, _ROWS_COMPARED)) if other != row)
        return fold(cells(row)[at]) not in map(fold, others)

    sums = Counter(row for values in columns[:2] for row in _running_sums(values))
    for row in sorted(sums):
        for at, cell in enumerate(cells(row)):
            if _NAMES_A_SUM.fullmatch(fold(cell)) and (sums[row] > 1 or is_alone(row, at)):
                yield row
    at, cell = next(((at, cell) for at, cell in enumerate(cells(last)) if cell.strip()), (0, ""))
    if _SUMMARY.fullmatch(fold(cell)) and is_alone(last, at):
        yield last


def _is_sum(value: Any, total: Any, rounding: Any = 0) -> Any:
    return abs(value - total) < 1e-4 * abs(value) + rounding


@np.errstate(all="ignore")
def _running_sums(values: Floats) -> list[int]:
    """The first rows that hold the sum of all above them, and the top row if it holds the sum of the rest."""
    running = np.cumsum(np.nan_to_num(values, posinf=0, neginf=0))
    near = _is_sum(values[2:], running[1:-1], rounding=0.51 * (abs(values[2:]) > 10))
    rows: list[int] = (np.flatnonzero(near)[:10] + 2).tolist()
    return rows + [0] * bool(_is_sum(values[0], running[-1] - values[0]))

"""Rows that break a check: how many, and the first few. Faults of separate batches add up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from governance.errors import Problem

EXAMPLES = 5
Mask = NDArray[np.bool_]
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Example:
    row: int | None = None  # counted from 0; Spark's rows have no number
    id: str | None = None
    value: str | None = None


@dataclass(frozen=True)
class Fault:
    count: int = 0
    examples: tuple[Example, ...] = ()

    def __add__(self, other: "Fault") -> "Fault":
        return Fault(self.count + other.count, (self.examples + other.examples)[:EXAMPLES])

    def __bool__(self) -> bool:
        return self.count > 0


def added(one: Mapping[_Key, Any], other: Mapping[_Key, Any]) -> dict[_Key, Any]:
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

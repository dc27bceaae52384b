"""A Table that lives in Spark, as parts that are each a table in memory. The kernels run on those."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from governance.errors import DataError, Problem, SpecError
from governance.table import passes
from governance.table.blocks import CLUSTER, ID, Block, Table
from governance.table.memory import Columns, MemoryTable, by_code
from governance.table.parts import Parts, parts_for

TASK_BUDGET = "GOVERNANCE_SPARK_TASK_MIB"
_DEFAULT_BUDGET = 320
_SAMPLE_ROWS = 200  # of each part, to find where to cut an order
_Pieces = Iterator[tuple[int, Columns]]
_Cut = tuple[int, float, float]  # a group, a value, and the share of the rows with both that go before


def changed() -> DataError:
    message = "The table changed while it was being read. Save a copy, and assess that."
    return DataError(Problem("unstable-data", message))


@dataclass(frozen=True)
class SparkTable:
    parts: Parts[MemoryTable]
    rows: int
    names: frozenset[str]
    by_cluster: bool = False  # whether each cluster lies in one part
    named: SparkTable | None = None  # the same rows with their ids, if they have any
    sampled: _Sampled | None = None  # shared with the tables that are made from this one

    def __len__(self) -> int:
        return self.rows

    def blocks(self) -> Iterator[Block]:
        rows = 0
        for part in self.parts:
            rows += len(part)
            yield from part.blocks()
        if rows != self.rows:
            raise changed()

    def fold[Summary](
        self, kernel: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary] = operator.add
    ) -> Summary:
        summaries = self.parts.map(lambda part: (len(part), part.fold(kernel, merge)))
        found = passes.reduced(summaries, lambda one, other: (one[0] + other[0], merge(one[1], other[1])))
        if not found or found[0] != self.rows:
            raise changed()
        return found[1]

    def extend(self, names: Sequence[str], kernel: Callable[[Block], Columns]) -> SparkTable:
        """The kernel runs as part of each later pass, until a shuffle stores its columns."""
        parts = self.parts.map(lambda part: part.extend(names, kernel))
        sampled = self._sampled if self._sampled.names.isdisjoint(names) else None
        return SparkTable(parts, self.rows, self.names.union(names), self.by_cluster, sampled=sampled)

    def clustered(self) -> SparkTable:
        if CLUSTER not in self.names or self.by_cluster:
            return self
        count = parts_for(self.rows)
        pieces = self.parts.map(lambda part: _scattered(part, part.columns[CLUSTER] % count))
        parts = pieces.shuffled(count, lambda number, found: _joined(number, found).clustered()).stored()
        return SparkTable(parts, self.rows, self.names, by_cluster=True, sampled=self._sampled)

    def descending(self, column: str, by: str | None = None) -> SparkTable:
        """A sample sort. Tied rows keep their order, so a part that is lost comes back the same."""

        def in_order(number: int, pieces: list[Columns]) -> MemoryTable:
            return MemoryTable(_sorted(_joined(number, pieces), column, by), (number,))

        cuts = self._cuts(column, by)
        pieces = self.parts.map(partial(_ranges, column=column, by=by, cuts=cuts))
        parts = pieces.shuffled(len(cuts) + 1, in_order).stored()
        return SparkTable(parts, self.rows, self.names, sampled=self._sampled)

    def expecting_sorts(self, columns: Sequence[str]) -> SparkTable:
        return self

    def together[Summary](self, jobs: Iterable[Callable[[], Summary]]) -> list[Summary]:
        return passes.together(jobs)

    def compute[Summary](self, work: Callable[[Table], Summary]) -> Summary:
        """If the columns fit the budget, one task gathers them and makes all the passes in memory."""
        rows = self.rows
        if not fits_one_task(rows, len(self.names)):
            return work(self.clustered())

        def whole(pieces: list[Columns]) -> list[Summary]:
            table = MemoryTable(_joined(0, pieces).columns)
            pa.default_memory_pool().release_unused()  # what an earlier task of this process left
            if len(table) != rows:
                raise changed()
            return [table.compute(work)]

        found = self.parts.map(lambda part: part.columns).gathered(whole).reduce(operator.add)
        if not found:
            raise changed()
        return found[0]

    def beside[Summary](
        self, others: Sequence[SparkTable], work: Callable[[list[Columns]], Summary]
    ) -> Parts[Summary]:
        """`work` gets each table's rows with some of the ids. A table that has none has no columns."""
        count, tables = parts_for(self.rows), 1 + len(others)

        def pieces(part: MemoryTable, side: int) -> Iterator[tuple[int, tuple[int, Columns]]]:
            numbers = pd.util.hash_array(part.columns[ID], categorize=False) % np.uint64(count)
            return ((number, (side, piece)) for number, piece in _scattered(part, numbers))

        def met(number: int, found: list[tuple[int, Columns]]) -> Summary:
            sides = ([piece for at, piece in found if at == side] for side in range(tables))
            return work([_joined(number, own).columns if own else {} for own in sides])

        first, *rest = (table.parts.map(partial(pieces, side=at)) for at, table in enumerate((self, *others)))
        return first.shuffled(count, met, rest).stored()

    @cached_property
    def _sampled(self) -> _Sampled:
        return self.sampled or _Sampled(self.parts, self.rows, self.names)

    def _cuts(self, column: str, by: str | None) -> list[_Cut]:
        if (count := parts_for(self.rows)) == 1:
            return []
        known = self._sampled.names.issuperset([column, by or column])
        sample = (self._sampled if known else _Sampled(self.parts, self.rows, self.names)).part
        return (
            passes.reduced(sample.map(partial(_cuts, column=column, by=by, count=count)), operator.add) or []
        )


@dataclass(frozen=True)
class _Sampled:
    """Every so many rows of a table. One pass then serves the sorts on all its columns."""

    parts: Parts[MemoryTable]
    rows: int
    names: frozenset[str]

    @cached_property
    def part(self) -> Parts[MemoryTable]:
        step = max(self.rows // (parts_for(self.rows) * _SAMPLE_ROWS), 1)
        pieces = self.parts.map(
            lambda part: [(0, {name: each[::step] for name, each in part.columns.items()})]
        )
        return pieces.shuffled(1, _joined).stored()


def _cuts(sample: MemoryTable, column: str, by: str | None, count: int) -> list[_Cut]:
    """Where an order is cut into parts. A cut may fall inside a tie, so a large tie is spread too."""
    keys, cuts = _Keys(_sorted(sample, column, by), column, by), []
    for at in np.arange(1, count) * len(sample) // count:
        code, value = int(keys.codes[at]), -float(keys.rising[at])
        start, end = keys.tie(code, value)
        cuts.append((code, value, float((at - start) / (end - start))))
    return cuts


class _Keys:
    """Of sorted columns."""

    def __init__(self, columns: Columns, column: str, by: str | None) -> None:
        self.rising = -columns[column]
        self.codes = columns[by].astype(np.int64) if by else np.zeros(len(self.rising), np.int64)

    def tie(self, code: int, value: float) -> tuple[int, int]:
        """The rows that have this code and value, or the place where they would be."""
        start, end = self.codes.searchsorted([code, code + 1])
        first, last = (
            start + self.rising[start:end].searchsorted(-value, side) for side in ("left", "right")
        )
        return int(first), int(last)


def _ranges(part: MemoryTable, column: str, by: str | None, cuts: list[_Cut]) -> _Pieces:
    columns = _sorted(part, column, by) if cuts else part.columns
    keys = _Keys(columns, column, by)
    ties = ((*keys.tie(code, value), share) for code, value, share in cuts)
    return _sliced(
        columns, [0, *(start + round((end - start) * share) for start, end, share in ties), len(part)]
    )


def _scattered(part: MemoryTable, numbers: NDArray[np.integer[Any]]) -> _Pieces:
    """The rows that go to each part, given each row's part."""
    return _sliced(part.taken(by_code(numbers)), [0, *np.bincount(numbers.astype(np.intp)).cumsum().tolist()])


def _sliced(columns: Columns, bounds: list[int]) -> _Pieces:
    for number, (start, end) in enumerate(pairwise(bounds)):
        if start < end:
            yield number, {name: values[start:end] for name, values in columns.items()}


def _sorted(table: MemoryTable, column: str, by: str | None) -> Columns:
    order = table.descending(column, by).order
    assert order is not None
    return table.taken(order)


def _joined(number: int, pieces: list[Columns]) -> MemoryTable:
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    pieces.clear()  # they take as much memory again
    return MemoryTable(columns, origin=(number,))


def fits_one_task(rows: int, columns: int, bytes_read: int = 0) -> bool:
    """A byte takes twice as much memory to measure as to hash, so the rows as read count by half."""
    given = os.environ.get(TASK_BUDGET) or str(_DEFAULT_BUDGET)
    if not given.isdecimal():
        raise SpecError(Problem("bad-value", f"{TASK_BUDGET} is a whole number of MiB, and not '{given}'."))
    return max(8 * rows * columns, bytes_read / 2) <= int(given) * 2**20


def with_ids(table: Table, feature: str) -> SparkTable:
    """A sample's table, with the column ID."""
    if isinstance(table, SparkTable) and table.named is not None:
        return table.named
    message = f"On Spark, {feature} needs data.id: rows there have no order, and so no number."
    raise SpecError(Problem("needs-id", message))

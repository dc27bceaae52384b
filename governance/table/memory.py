"""A Table of NumPy columns, worked on in blocks that fit the processor's cache."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from governance.table.blocks import CLUSTER, Block, Table, holds_codes

BLOCK_ROWS = 125_000
_LEAN_ROWS = 4_000_000  # past this, memory matters more than gathering a column twice
_SORT_ROWS = 65_536
_THREADS = min(os.process_cpu_count() or 1, 8)
_WORTH_THREADS = 100_000
Indices = NDArray[np.intp]
Columns = Mapping[str, NDArray[Any]]
_Order = tuple[Indices, NDArray[np.float64]]


@dataclass(frozen=True)
class MemoryBlock:
    columns: Columns
    rows: slice | Indices
    size: int
    position: tuple[int, ...]
    taken: dict[str, NDArray[Any]]  # kept for later passes, as gathering scattered rows is slow

    def __len__(self) -> int:
        return self.size

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> NDArray[Any]:
        if isinstance(self.rows, slice):
            return self.columns[column][self.rows]
        if column not in self.taken:
            self.taken[column] = self.columns[column].take(self.rows, mode="clip")
        return self.taken[column]


@dataclass(frozen=True)
class MemoryTable:
    """A sort moves no column: it is an order of row numbers, cut into blocks."""

    columns: Columns
    origin: tuple[int, ...] = ()  # its place in a larger table, whose engine then supplies the threads
    by_cluster: bool = False  # whether the columns themselves are in rising order of cluster
    order: Indices | None = None
    in_order: Columns = field(default_factory=dict)  # the columns that were gathered along with `order`
    expected: Mapping[str, Future[_Order]] = field(default_factory=dict)  # by column

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def blocks(self) -> Iterator[Block]:
        return iter(self._blocks)

    def fold[Summary](
        self, kernel: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary] = operator.add
    ) -> Summary:
        return reduce(merge, self._map(kernel))

    def extend(self, names: Sequence[str], kernel: Callable[[Block], Columns]) -> MemoryTable:
        added = {name: np.empty(len(self), np.int16 if holds_codes(name) else float) for name in names}

        def fill(block: MemoryBlock) -> None:
            for name, values in kernel(block).items():
                added[name][block.rows] = values

        self._map(fill)
        expected = {column: order for column, order in self.expected.items() if column not in added}
        return MemoryTable({**self.columns, **added}, self.origin, self.by_cluster, expected=expected)

    def clustered(self) -> MemoryTable:
        """The columns move once, and every table made from this one is then clustered for nothing."""
        if CLUSTER not in self.columns or self.by_cluster:
            return replace(self, order=None, in_order={})
        return MemoryTable(self.taken(np.argsort(self.columns[CLUSTER])), self.origin, by_cluster=True)

    def descending(self, column: str, by: str | None = None) -> MemoryTable:
        known = self.expected.get(column)
        order, values = known.result() if known else falling(self.columns[column])
        if by:
            within = by_code(self.columns[by].take(order))
            order = order.take(within)  # in turn, so that only one is held twice
            values = values.take(within)
        return replace(self, order=order, in_order={column: values})

    def expecting_sorts(self, columns: Sequence[str]) -> MemoryTable:
        """A sort needs no GIL, so it uses a core that the passes down the first order leave idle."""
        if not _WORTH_THREADS <= self._threaded_rows <= _LEAN_ROWS:
            return self
        pool, new = ThreadPoolExecutor(_THREADS), (each for each in columns if each not in self.expected)
        orders = {column: pool.submit(falling, self.columns[column]) for column in new}
        pool.shutdown(wait=False)
        return replace(self, expected={**self.expected, **orders})

    def together[Summary](self, jobs: Iterable[Callable[[], Summary]]) -> list[Summary]:
        return [job() for job in jobs]

    def compute[Summary](self, work: Callable[[Table], Summary]) -> Summary:
        return work(self.clustered())

    def taken(self, rows: Indices) -> Columns:
        moved = each(lambda values: values.take(rows), self.columns.values(), self._threaded_rows)
        return dict(zip(self.columns, moved, strict=True))

    @cached_property
    def _blocks(self) -> list[MemoryBlock]:
        starts = np.arange(0, len(self), BLOCK_ROWS)
        if self.by_cluster and self.order is None:  # each cut moves back to the start of its cluster
            starts = np.unique(self.columns[CLUSTER].searchsorted(self.columns[CLUSTER][starts]))
        return [self._block(slice(*ends)) for ends in pairwise([*starts.tolist(), len(self)])]

    def _block(self, span: slice) -> MemoryBlock:
        rows = span if self.order is None else self.order[span]
        taken = {column: values[span] for column, values in self.in_order.items()}
        return MemoryBlock(self.columns, rows, span.stop - span.start, (*self.origin, span.start), taken)

    @property
    def _threaded_rows(self) -> int:
        return 0 if self.origin else len(self)

    def _map[Result](self, kernel: Callable[[MemoryBlock], Result]) -> list[Result]:
        def run(block: MemoryBlock) -> Result:
            with np.errstate(all="ignore"):  # a total that is not finite is reported as undefined
                found = kernel(block)
            for column in block.taken.keys() - self.in_order.keys() if len(self) > _LEAN_ROWS else ():
                del block.taken[column]
            return found

        return each(run, self._blocks, self._threaded_rows)


def each[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """Work on several columns or blocks at once. NumPy, Arrow and hashlib all release the GIL."""
    if rows < _WORTH_THREADS:
        return list(map(work, items))
    _reuse_temporaries()
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, items))


@cache
def _reuse_temporaries() -> None:
    """Once glibc has freed a block this large, it reuses temporary arrays instead of mapping each anew."""
    np.empty(31 * 2**20, np.uint8)


def falling(values: NDArray[np.float64]) -> _Order:
    """The order from the highest value down, with ties in their own order; and the values in it.

    NumPy sorts plain integers several times faster than it sorts indices, so each value carries its row.
    """
    rows = len(values)
    index_mask = (1 << rows.bit_length()) - 1
    keys, ordered = np.empty(rows, np.int64), np.empty(rows)
    pieces = [slice(*ends) for ends in pairwise([*range(0, rows, _SORT_ROWS), rows])]

    def pack(piece: slice) -> None:
        """Integers in the order of the negated values, with the row's number in place of the last bits."""
        bits = (0.0 - values[piece]).view(np.int64)
        bits ^= (bits >> 63) & np.iinfo(np.int64).max
        bits &= ~index_mask
        np.bitwise_or(bits, np.arange(piece.start, piece.stop), out=keys[piece])

    def unpack(piece: slice) -> None:
        keys[piece] &= index_mask
        values.take(keys[piece], out=ordered[piece], mode="clip")

    each(pack, pieces, rows)
    sort_in_place(keys)
    each(unpack, pieces, rows)
    # Values that differ only in the bits given up may be out of order. They lie side by side, and a
    # stable sort is quick on what is nearly sorted.
    if (ordered[1:] > ordered[:-1]).any():
        mended = np.argsort(-ordered, kind="stable")
        moved = np.flatnonzero(mended != np.arange(rows))
        keys[moved], ordered[moved] = keys[mended[moved]], ordered[mended[moved]]
    return keys, ordered


def sort_in_place(keys: NDArray[np.integer[Any]]) -> None:
    """The two sides of the median are sorted at once."""
    if middle := len(keys) // 2:
        keys.partition(middle)
        each(np.ndarray.sort, (keys[:middle], keys[middle:]), len(keys))


def by_code(codes: NDArray[np.integer[Any]]) -> Indices:
    """The order of rising code, with ties in their own order. Narrow codes get a radix sort."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")

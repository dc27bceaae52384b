"""A Table of NumPy columns, worked on in blocks that fit the processor's cache."""

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from governance.errors import Problem, SpecError
from governance.metrics.blocks import CLUSTER, OUTCOME, Block, Summary, Table, holds_codes

BLOCK_ROWS = 32_768
_THREADS = min(os.cpu_count() or 1, 8)
_Result = TypeVar("_Result")
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class MemoryBlock:
    columns: Mapping[str, NDArray[Any]]
    rows: slice | Indices
    size: int
    group: int
    position: tuple[int, ...]
    taken: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.size

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self.taken:
            values = self.columns[column]
            self.taken[column] = values[self.rows] if isinstance(self.rows, slice) else values.take(self.rows)
        return self.taken[column]


@dataclass(frozen=True)
class MemoryTable:
    """Columns never move. An arrangement is an order of row numbers, cut into blocks."""

    columns: Mapping[str, NDArray[Any]]
    order: Indices | None = None
    by: str | None = None
    whole_clusters: bool = False
    origin: tuple[int, ...] = ()  # its place in a larger table, whose engine then supplies the threads

    def __len__(self) -> int:
        return len(self.columns[OUTCOME])

    def fold(
        self, kernel: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary] = operator.add
    ) -> dict[int, Summary]:
        return merged(zip((group for group, _, _ in self._cuts), self._map(kernel), strict=True), merge)

    def extend(
        self, names: Sequence[str], kernel: Callable[[Block], Mapping[str, NDArray[Any]]]
    ) -> "MemoryTable":
        added = {name: np.empty(len(self), np.int16 if holds_codes(name) else float) for name in names}

        def fill(block: MemoryBlock) -> None:
            for name, values in kernel(block).items():
                added[name][block.rows] = values

        self._map(fill)
        return MemoryTable({**self.columns, **added})

    def grouped(self, by: str | None) -> "MemoryTable":
        clustered = CLUSTER in self.columns
        order = np.argsort(self.columns[CLUSTER]) if clustered else None
        return MemoryTable(self.columns, self._within(by, order), by, clustered)

    def descending(self, column: str, by: str | None = None) -> "MemoryTable":
        return MemoryTable(self.columns, self._within(by, np.argsort(self.columns[column])[::-1]), by)

    def _within(self, by: str | None, order: Indices | None) -> Indices | None:
        if by is None:
            return order
        if order is None:
            return np.argsort(self.columns[by], kind="stable")
        return order[np.argsort(self.columns[by][order], kind="stable")]

    @cached_property
    def _cuts(self) -> list[tuple[int, int, int]]:
        """The group, start and end of each block."""
        sizes = np.bincount(self.columns[self.by]).tolist() if self.by else [len(self)]
        cuts = []
        for group, (start, end) in enumerate(pairwise(np.cumsum([0, *sizes]).tolist())):
            starts = np.arange(start, end, BLOCK_ROWS)
            if self.whole_clusters and len(starts) > 1 and self.order is not None:
                clusters = self.columns[CLUSTER][self.order[start:end]]
                starts = start + np.unique(np.searchsorted(clusters, clusters[starts - start]))
            cuts += [(group, *bounds) for bounds in pairwise([*starts.tolist(), end])]
        return cuts

    def _block(self, cut: tuple[int, int, int]) -> MemoryBlock:
        group, start, end = cut
        rows = slice(start, end) if self.order is None else self.order[start:end]
        return MemoryBlock(self.columns, rows, end - start, group, (*self.origin, start))

    def _map(self, kernel: Callable[[MemoryBlock], _Result]) -> list[_Result]:
        def run(cut: tuple[int, int, int]) -> _Result:
            with np.errstate(all="ignore"):  # a total that is not finite is reported as undefined
                return kernel(self._block(cut))

        if self.origin or len(self) <= 2 * BLOCK_ROWS:
            return list(map(run, self._cuts))
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(run, self._cuts))


def merged(
    summaries: Iterable[tuple[int, Summary]], merge: Callable[[Summary, Summary], Summary]
) -> dict[int, Summary]:
    by_group: dict[int, Summary] = {}
    for group, summary in summaries:
        by_group[group] = merge(by_group[group], summary) if group in by_group else summary
    return by_group


def in_memory(table: Table, feature: str) -> MemoryTable:
    if isinstance(table, MemoryTable):
        return table
    message = f"{feature} needs the rows on this machine, and with Spark only summaries leave the cluster."
    raise SpecError(Problem("needs-rows", message))

"""Whether rows are copies of one another, as after a bad join.

Values also repeat by nature: tariff cells share a prediction, and lump sums an amount. What marks copies is
that rows tied on one column agree on the other, far more often than rows that merely lie side by side.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from governance.table.blocks import CLUSTER, OUTCOME, Block, Floats, Table, prediction_column

_SAMPLED_ROWS = 20_000
_LEAST_SHARE = 0.1  # of the rows: fewer copies narrow an interval by about as little
_LEAST_CELLS = 12  # so many counts share a factor by chance once in 4,000 times
_Bits = NDArray[np.uint64]


def copied_share(table: Table, rows: int, *, amounts: bool) -> float | None:
    """About what share of the rows are copies that no cluster accounts for, if that is beyond doubt."""
    model = prediction_column(0)
    rate = min(_SAMPLED_ROWS / rows, 1)

    def kernel(block: Block) -> list[list[Floats]]:
        samples = [_sampled(block, model, OUTCOME, rate)]
        return [[*samples, _sampled(block, OUTCOME, model, rate)] if amounts else samples]

    by_prediction, *by_amount = (
        _Cells.of(np.hstack(parts)) for parts in zip(*table.fold(kernel), strict=True)
    )
    if by_prediction.has_set_fees:
        return None
    found = [by_prediction.paid_or_not().copied_share()]
    if by_amount and not by_prediction.has_lump_sums:
        found.append(by_amount[0].copied_share())
    if not any(found) and by_prediction.is_coarse:
        found = [1 - 1 / _common_multiple(table)]
    return max(found) if max(found) >= _LEAST_SHARE else None


def _hashed(values: Floats) -> _Bits:
    """Fibonacci hashing: the high bits depend on every bit of the value."""
    return (values + 0.0).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _sampled(block: Block, tied_on: str, other: str, rate: float) -> Floats:
    """Chosen by value, so that a row's copies come with it from every block."""
    keys = block[tied_on]
    chosen = _hashed(keys) <= np.uint64(min(int(rate * 2**64), 2**64 - 1))
    at = np.flatnonzero(chosen & (keys != 0))  # zero is the commonest of lump sums
    people = [block[CLUSTER][at] % 2**53] if CLUSTER in block else []
    return np.array([keys[at], block[other][at], *people], float)


@dataclass(frozen=True)
class _Cells:
    """The distinct pairs of values, in order of the first, with their rows."""

    tie: NDArray[np.intp]  # the rank of the first value
    other: NDArray[np.intp]  # and of the second
    rows: NDArray[np.intp]
    other_is_zero: NDArray[np.bool_]

    @staticmethod
    def of(sample: Floats) -> _Cells:
        (_, tie), (values, other), *person = (np.unique(column, return_inverse=True) for column in sample)
        width = sample.shape[1] + 1
        pairs = tie * width + other
        if person:  # a cluster accounts for its own copies
            distinct, pairs = np.unique(pairs, return_inverse=True)
            pairs = distinct[np.unique(pairs * width + person[0][1]) // width]
        distinct, rows = np.unique(pairs, return_counts=True)
        return _Cells(distinct // width, distinct % width, rows, values[distinct % width] == 0)

    @property
    def is_coarse(self) -> bool:
        """Whether ties are so large that copies would hide in them."""
        return bool(self.rows.sum() >= 4 * len(np.unique(self.tie)))

    @property
    def has_lump_sums(self) -> bool:
        """Whether each tie has its one amount, as where a policy pays its sum assured or nothing."""
        amounts = np.bincount(self.tie[~self.other_is_zero])
        return bool(10 * np.count_nonzero(amounts > 1) < np.count_nonzero(amounts))

    @property
    def has_set_fees(self) -> bool:
        """Whether most tied rows are in ties where one amount repeats, and several others occur once."""
        repeats, singles = (
            np.bincount(self.tie, ~self.other_is_zero & each) for each in (self.rows > 1, self.rows == 1)
        )
        size = np.bincount(self.tie, self.rows)
        return bool(size[(repeats == 1) & (singles > 2)].sum() > size[size > 1].sum() / 2)

    def paid_or_not(self) -> _Cells:
        """Where each tariff cell pays its own sum or nothing, only whether it pays can show copies."""
        paid = np.bincount(self.tie, self.rows * ~self.other_is_zero)
        size = np.bincount(self.tie, self.rows)
        repeated = (size > 1) & (paid > 0)
        if not self.has_lump_sums or 10 * np.count_nonzero(paid[repeated] < size[repeated]) <= repeated.sum():
            return self
        distinct, at = np.unique(2 * self.tie + ~self.other_is_zero, return_inverse=True)
        return _Cells(
            distinct // 2, distinct % 2, np.bincount(at, self.rows).astype(np.intp), distinct % 2 == 0
        )

    def copied_share(self) -> float:
        """With d the chance that two tied rows differ and e that rows of adjacent ties do, 1 - d / e of the
        tied rows are copies."""
        size = np.bincount(self.tie, self.rows)
        repeated = (size > 1) & (size <= 0.05 * size.sum())
        if not repeated.any():
            return 0.0
        differ_within = 1 - np.bincount(self.tie, self.rows * (self.rows - 1)) / (size * (size - 1))
        width = self.other.max() + 1
        keys = self.tie * width + self.other
        beside = np.searchsorted(keys, keys + width).clip(max=len(keys) - 1)
        alike = np.where(keys[beside] == keys + width, self.rows * self.rows[beside], 0)
        differ_from_next = 1 - np.bincount(self.tie, alike)[:-1] / (size[:-1] * size[1:])
        sides = np.pad(differ_from_next, 1, "edge")
        within, adjacent = differ_within[repeated].sum(), ((sides[1:] + sides[:-1]) / 2)[repeated].sum()
        if adjacent - within < max(adjacent / 2, 3 * math.sqrt(adjacent), 1):
            return 0.0
        return float((1 - within / adjacent) * (size[repeated] - 1).sum() / size.sum())


def _common_multiple(table: Table) -> int:
    """How many times the whole table is repeated: the factor that the count of every distinct row has."""

    def lowest(keys: _Bits, rows: NDArray[np.intp]) -> tuple[_Bits, NDArray[np.intp]]:
        return keys[:_SAMPLED_ROWS], rows[:_SAMPLED_ROWS]

    def kernel(block: Block) -> tuple[_Bits, NDArray[np.intp]]:
        keys = _hashed(block[prediction_column(0)]) ^ (_hashed(block[OUTCOME]) >> np.uint64(1))
        if CLUSTER in block:
            own = keys + block[CLUSTER].astype(np.uint64) * np.uint64(0xC2B2AE3D27D4EB4F)
            keys = keys[np.unique(own, return_index=True)[1]]
        return lowest(*np.unique(keys, return_counts=True))

    def merge(*parts: tuple[_Bits, NDArray[np.intp]]) -> tuple[_Bits, NDArray[np.intp]]:
        keys, rows = map(np.concatenate, zip(*parts, strict=True))
        distinct, at = np.unique(keys, return_inverse=True)
        return lowest(distinct, np.bincount(at, rows).astype(np.intp))

    rows = table.clustered().fold(kernel, merge)[1]
    return int(np.gcd.reduce(rows)) if len(rows) >= _LEAST_CELLS else 1

"""Exact summaries of an order at a few depths, and a way to find them that needs no sort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from governance.metrics import terms as t
from governance.table.blocks import Block, Floats, Table

ROUNDING = 1e-12  # in a sum of weights; it must not carry a depth into the next tie
MOST_KEY = 2**28
_BIN_BITS = 14


def share_above(depths: Floats, above: Floats, through: Floats, slack: Floats | float) -> Floats:
    shares = np.divide(
        depths - above, through - above, out=np.ones(depths.shape), where=depths < through - slack
    )
    shares[depths <= above + slack] = 0
    return shares


@dataclass(frozen=True)
class Quantiles:
    """The ties that lie at some depths of an order: a summary of it that is exact at those depths.

    A depth is measured from the top, in the first tally. `above` and `through` are by tally first.
    """

    scores: Floats
    above: Floats
    through: Floats
    slack: float  # rounding in the sums

    def __getitem__(self, index: Any) -> Quantiles:
        return Quantiles(self.scores[index], self.above[:, index], self.through[:, index], self.slack)

    def shares(self, depths: Floats) -> Floats:
        """The share of each of these ties that lies above its own depth."""
        return share_above(depths, self.above[0], self.through[0], self.slack)

    def ties_at(self, depths: Floats) -> Quantiles:
        return self[np.searchsorted(self.through[0, :-1], depths - self.slack)]

    def at(self, depths: Floats) -> Floats:
        """Each tally down to each depth; the tie there is shared evenly."""
        ties = self.ties_at(depths)
        shares = ties.shares(depths)
        return np.where(shares == 1, ties.through, ties.above + shares * (ties.through - ties.above))


def by_counting(
    table: Table, setting: t.Setting, key: t.Term, tallies: Sequence[t.Term], depths: Floats
) -> Quantiles:
    """For a key that is a whole number from 0 to MOST_KEY: a radix selection.

    One pass counts the rows in bins of keys. A second counts each key, in the bins where the depths lie.
    """
    bins = np.arange((MOST_KEY >> _BIN_BITS) + 1)

    def read(block: Block) -> tuple[NDArray[np.intp], list[Floats]]:
        rows = t.Rows(block, setting)
        return rows[key].astype(np.intp), [rows.weighted(rows[tally]) for tally in tallies]

    def by_bin(block: Block) -> Floats:
        keys, parts = read(block)
        keys >>= _BIN_BITS
        return np.array([np.bincount(keys, part, len(bins)) for part in parts])

    def by_key(block: Block) -> Floats:
        keys, parts = read(block)
        rows = np.flatnonzero(wanted.take(keys >> _BIN_BITS))
        return _tied(np.array([each[rows] for each in (keys, *parts)]))

    binned = np.vstack((bins << _BIN_BITS, table.fold(by_bin)))
    wanted = np.isin(binned[0], _falling(binned).ties_at(depths).scores)
    exact = table.fold(by_key, lambda one, other: _tied(np.hstack((one, other))))
    return _falling(_tied(np.hstack((exact, binned[:, ~wanted & (binned[1] > 0)])))).ties_at(np.sort(depths))


def _tied(rows: Floats) -> Floats:
    """The first row holds keys, and the rest tallies. This gives one column for each key, rising."""
    keys, tie = np.unique(rows[0], return_inverse=True)
    return np.array([keys, *(np.bincount(tie, tally) for tally in rows[1:])], float)


def _falling(ties: Floats) -> Quantiles:
    ties = ties[:, ties[1] > 0][:, ::-1]
    totals = np.pad(ties[1:].cumsum(axis=1), ((0, 0), (1, 0)))
    return Quantiles(ties[0], totals[:, :-1], totals[:, 1:], 2 * ROUNDING * totals[0, -1])

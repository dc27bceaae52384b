"""Review queues: how large each is, where it ends, and what they all hold at other capacities.

There is a queue for each combination of the `capacity_per` columns. Without those there is one, with code 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from governance.metrics import terms as t
from governance.metrics.quantiles import Quantiles
from governance.metrics.ranking import Indices, Ranking
from governance.table.blocks import Floats

CURVE_STEPS = 200
TALLIES = (t.CASES, t.EVENTS, t.OUTCOME, t.ROW_COUNT, t.PEOPLE, t.CLAIMANTS)
_ROWS = TALLIES.index(t.ROW_COUNT)


def whole_cases(cases: Any) -> Floats:
    """Rounded down. Ten weights of 0.1 are one case, whatever their sum rounds to."""
    whole: Floats = np.floor(cases * (1 + 1e-12))
    return whole


@dataclass(frozen=True)
class Capacity:
    """Arrays by queue."""

    cases: Floats
    rows: Floats
    sizes: Floats
    share: float | None  # of each queue's cases; None where all queues have one count, or a cutoff

    @staticmethod
    def of(cases: Floats, rows: Floats, declared: float, *, is_share: bool) -> Capacity:
        sizes = np.minimum(whole_cases(declared * cases) if is_share else declared, cases)
        return Capacity(cases, rows, sizes, declared if is_share else None)

    @property
    def slots_brought(self) -> Floats:
        """By queue: what one more case adds to its size, measured so that overflow sums to zero.

        Under a count, a case brings a slot only to a queue that takes all its rows.
        """
        if self.share is not None:
            return np.divide(self.sizes, self.cases, out=np.zeros(len(self.cases)), where=self.cases > 0)
        short = self.sizes >= self.cases
        brought: Floats = short + self.sizes[~short].sum() / self.cases.sum()
        return brought

    def steps(self, codes: Indices) -> Floats:
        """By queue and step: its size at each capacity from nothing to all, and last at the declared one."""
        cases = self.cases[codes, None]
        base = self.cases.max() if self.share is None else cases
        grid = np.minimum(whole_cases(base * (np.arange(CURVE_STEPS) / CURVE_STEPS)), cases)
        return np.hstack((grid, cases, self.sizes[codes, None]))

    def step_shares(self) -> Floats:
        """The share of all cases that each of `steps` stands for, before rounding down."""
        grid, whole = np.linspace(0, 1, CURVE_STEPS + 1), float(self.cases.sum())
        if self.share is not None:
            return np.array([*grid, self.share])
        sizes = [np.minimum(count, self.cases).sum() for count in self.cases.max() * grid]
        shares: Floats = np.array([*sizes, self.sizes.sum()]) / whole
        return shares

    def edges(self, *, moves: bool) -> Floats:
        """By queue: the depths of `terms.Queue`. The edge of a cutoff never `moves`.

        With k rows on the smaller side of an edge, the band is k^(2/3) rows either way. The edge's standard
        error is sqrt(k) rows. Among many queues such errors cancel, so one that has under a quarter of all
        the K rows takes only sqrt(4 k / K) of it.
        """
        per_row = self.cases / np.maximum(self.rows, 1)
        room = np.minimum(self.sizes, self.cases - self.sizes)
        rows = np.where(room > 0, np.maximum(room / per_row, 1), 0)
        band, error = rows ** (2 / 3), moves * 2 * np.sqrt(rows * np.minimum(4 * rows / (rows.sum() or 1), 1))
        depths = self.sizes + per_row * np.array([0 * band, -band, band, -error, error])
        return np.ascontiguousarray(depths.clip(0, self.cases).T)


class Tie(NamedTuple):
    """The rows tied at the edges, in all the queues together. Each holds TALLIES."""

    above: Floats  # in the queues, however the ties are broken
    best: Floats  # of the tied rows, those that the slots would hold with the largest outcomes first
    left_out: Floats  # those that they would leave with the smallest first
    tied: Floats


@dataclass(frozen=True)
class Ends:
    """Where one predictor's queues end."""

    ties: Quantiles  # by queue and edge, with TALLIES
    shares: Floats

    @staticmethod
    def ask(ranking: Ranking, depths: Floats) -> Callable[[], Ends]:
        asked = ranking.ask_quantiles(depths)
        return lambda: Ends(ties := asked(), ties.shares(depths))

    @property
    def queue(self) -> t.Queue:
        return t.Queue(*map(t.Edge, self.ties.scores.T.copy(), self.shares.T.copy(), strict=True))

    @property
    def _tie(self) -> Floats:
        return self.ties.through[..., 0] - self.ties.above[..., 0]

    @property
    def _split(self) -> Any:
        """By queue: whether its edge divides a tie of several rows."""
        return (self.shares[:, 0] > 0) & (self.shares[:, 0] < 1) & (self._tie[_ROWS] > 1.5)

    def tied_tallies(self) -> list[t.Term]:
        """TALLIES, of the model's rows in a divided tie; none if there is no such tie."""
        scores = np.where(self._split, self.ties.scores[:, 0], np.nan)
        inside = t.Term(lambda rows: (rows[t.PREDICTION] == scores[rows.queue]).astype(np.float64))
        return [t.product(inside, tally) for tally in TALLIES] if self._split.any() else []

    def tie(self, by_outcome: Ranking) -> Tie:
        """`by_outcome` has `tied_tallies`."""
        shares, tie, split = self.shares[:, 0], self._tie, self._split
        depths = (split * tie[0])[:, None] * np.stack((shares, 1 - shares, np.ones(len(shares))), axis=1)
        above = (self.ties.above[..., 0] + ~split * shares * tie).sum(axis=1)
        return Tie(above, *by_outcome.ask_totals(lambda codes: depths[codes])().T)

"""Running totals down a sorted table, with ties pooled even where they span blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from governance.metrics.blocks import Block, Floats
from governance.metrics.terms import Edge

Place = tuple[int, tuple[int, ...]]
# Marks sit this far inside, so that rounding in a sum of weights cannot carry one into the next tie.
_INSIDE = 1 - 1e-12


def place(block: Block) -> Place:
    return block.group, block.position


@dataclass(frozen=True)
class Span:
    """What other blocks need to know of this one. Each array has one entry per tally."""

    place: Place
    first_score: float
    last_score: float
    first_tie: Floats
    last_tie: Floats
    total: Floats


@dataclass(frozen=True)
class Carry:
    """What this block needs to know of the others in its group."""

    above_first_tie: Floats
    before: Floats
    rest_of_last_tie: Floats
    group_total: Floats


@dataclass(frozen=True)
class Run:
    """A sorted block, seen as one entry per distinct score."""

    block: Block
    column: str

    @cached_property
    def _starts(self) -> np.ndarray | None:
        """Where each tie starts; None if no two rows tie."""
        scores = self.block[self.column]
        differs = scores[1:] != scores[:-1]
        return None if differs.all() else np.flatnonzero(np.concatenate(([True], differs)))

    @cached_property
    def scores(self) -> Floats:
        scores: Floats = self.block[self.column]
        return scores if self._starts is None else scores[self._starts]

    def pooled(self, per_row: Floats) -> Floats:
        return per_row if self._starts is None else np.add.reduceat(per_row, self._starts)

    def per_row(self, per_tie: Floats) -> Floats:
        if self._starts is None:
            return per_tie
        return np.repeat(per_tie, np.diff(self._starts, append=len(self.block)))

    def span(self, tallies: Sequence[Floats]) -> Span:
        first, last, total = np.array([(tally[0], tally[-1], tally.sum()) for tally in tallies]).T
        return Span(place(self.block), self.scores[0], self.scores[-1], first, last, total)


def running(tallies: Sequence[Floats], carry: Carry) -> Floats:
    """For each pooled tally: [:-1] is its total strictly above each tie, and [1:] that down through it."""
    totals = np.empty((len(tallies), len(tallies[0]) + 1))
    for row, tally in zip(totals, tallies, strict=True):
        np.cumsum(tally, out=row[1:])
    totals += carry.before[:, None]
    totals[:, 0] = carry.above_first_tie
    totals[:, -1] += carry.rest_of_last_tie
    return totals


def carries(spans_by_group: dict[int, list[Span]]) -> dict[Place, Carry]:
    return {
        where: carry
        for spans in spans_by_group.values()
        for where, carry in _carries(sorted(spans, key=lambda span: span.place))
    }


def _carries(spans: list[Span]) -> Iterator[tuple[Place, Carry]]:
    before = np.cumsum([np.zeros_like(spans[0].total), *(span.total for span in spans)], axis=0)
    earlier = _spill(spans, lambda span: (span.first_score, span.last_score, span.last_tie))
    later = _spill(spans[::-1], lambda span: (span.last_score, span.first_score, span.first_tie))[::-1]
    for index, span in enumerate(spans):
        yield span.place, Carry(before[index] - earlier[index], before[index], later[index], before[-1])


def _spill(spans: list[Span], ends: Callable[[Span], tuple[float, float, Floats]]) -> list[Floats]:
    """For each span in turn, the part of the tie at its near end that lay in those already passed."""
    spills, nothing = [], np.zeros_like(spans[0].total)
    open_score, open_tie = np.nan, nothing
    for span in spans:
        near, far, far_tie = ends(span)
        spills.append(open_tie if near == open_score else nothing)
        open_score, open_tie = far, far_tie + (spills[-1] if near == far else nothing)
    return spills


@dataclass(frozen=True)
class Ladder:
    """The ties that hold some marks: a summary of a whole order that is exact at those marks.

    A mark is a depth from the top, measured in the first tally.
    """

    scores: Floats
    above: Floats
    through: Floats

    @staticmethod
    def of_block(scores: Floats, totals: Floats, marks: Floats) -> "Ladder":
        depths, inside = totals[0], marks * _INSIDE
        near = inside[(inside >= depths[0] * _INSIDE) & (inside * _INSIDE <= depths[-1])]
        ties = np.unique(np.searchsorted(depths[1:-1], near))
        return Ladder(scores[ties], totals[:, ties], totals[:, ties + 1])

    def __add__(self, other: "Ladder") -> "Ladder":
        scores = np.concatenate((self.scores, other.scores))
        kept = np.unique(-scores, return_index=True)[1]
        above, through = np.hstack((self.above, other.above)), np.hstack((self.through, other.through))
        return Ladder(scores[kept], above[:, kept], through[:, kept])

    def holding(self, marks: Floats) -> "Ladder":
        """The tie that holds each mark."""
        ties = np.searchsorted(self.through[0, :-1], marks * _INSIDE)
        return Ladder(self.scores[ties], self.above[:, ties], self.through[:, ties])

    def _taken(self, marks: Floats) -> tuple["Ladder", Floats]:
        ties = self.holding(marks)
        size = ties.through[0] - ties.above[0]
        share = np.divide(marks - ties.above[0], size, out=np.zeros(len(marks)), where=size > 0)
        return ties, np.where(marks >= ties.through[0] * _INSIDE, 1, np.maximum(share, 0))

    def at(self, marks: Floats) -> Floats:
        """Each tally down to each mark; the tie there is shared evenly."""
        ties, share = self._taken(marks)
        return np.where(share == 1, ties.through, ties.above + share * (ties.through - ties.above))

    def edge(self, mark: float) -> Edge:
        ties, share = self._taken(np.array([mark]))
        return Edge(float(ties.scores[0]), float(share[0]))

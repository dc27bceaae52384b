"""Running totals down a sorted table: its quantiles, and the terms that depend on a row's place in it.

A tie or a group may span blocks. A first pass finds what lies at each block's ends, and from that each block
gets the offsets that complete its own sums: a parallel prefix sum, which starts again in each group.
"""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from governance.metrics import terms as t
from governance.metrics.quantiles import ROUNDING, Quantiles, share_above
from governance.table import blocks
from governance.table.blocks import Block, Floats, Table

Indices = NDArray[np.intp]
Position = tuple[int, ...]
_KEY = "rank_key"
_DEPTHS_AT_ONCE = 100_000
# What each ranked term sums over pairs of rows.
_PAIRED = {t.EVENT_ORDER: t.RANKED_EVENTS, t.OUTCOME_ORDER: t.OUTCOME, t.PERFECT_ORDER: t.OUTCOME}
_CASES, _EVENTS = t.RANKED_CASES.of(0), t.RANKED_EVENTS.of(0)


class _End(NamedTuple):
    """The tie, or the group, at one end of a block, with the block's part of each tally in it."""

    key: tuple[float, ...]
    sums: Floats


class _Offsets(NamedTuple):
    """By tally: what other blocks hold of a block's first and last tie, and of its first and last group."""

    tie_before: Floats
    tie_after: Floats
    group_before: Floats
    group_after: Floats


def _ends(scores: Floats, codes: NDArray[Any] | None, tallies: Sequence[Floats]) -> list[_End]:
    """In the order of `_Offsets`."""
    first, last, first_group, last_group = 0, 0, len(scores), 0
    if codes is not None:
        first, last = codes[0], codes[-1]
        first_group, last_group = bisect_right(codes, first), bisect_left(codes, last)
    first_tie = bisect_right(scores, -scores[0], hi=first_group, key=operator.neg)
    last_tie = bisect_left(scores, -scores[-1], lo=last_group, key=operator.neg)
    keys = (first, scores[0]), (last, scores[-1]), (first,), (last,)
    spans = (0, first_tie), (last_tie, len(scores)), (0, first_group), (last_group, len(scores))
    sums = {span: np.array([tally[slice(*span)].sum() for tally in tallies]) for span in set(spans)}
    return [_End(key, sums[span]) for key, span in zip(keys, spans, strict=True)]


def _offsets(found: Sequence[tuple[Position, list[_End]]]) -> dict[Position, _Offsets]:
    def passed(ends: Iterable[tuple[_End, _End]]) -> list[Floats]:
        """For each block in turn, the part of what is at its near end that lay in those already passed."""
        spills: list[Floats] = []
        left_open = None
        for near, far in ends:
            spills.append(left_open.sums if left_open and left_open.key == near.key else 0 * near.sums)
            left_open = _End(far.key, far.sums + spills[-1] if near.key == far.key else far.sums)
        return spills

    columns = []
    for first, last in ((0, 1), (2, 3)):
        columns.append(passed((ends[first], ends[last]) for _, ends in found))
        columns.append(passed((ends[last], ends[first]) for _, ends in reversed(found))[::-1])
    return {position: _Offsets(*each) for (position, _), *each in zip(found, *columns, strict=True)}


class _Running(NamedTuple):
    """One tally down a block, counted from the block's first row."""

    totals: Floats  # above each tie, and then through the last; both end ties are completed from other blocks
    limits: Floats  # where each group starts, and then where the last one ends
    own: float  # the block's own total


def _running(own: Floats, firsts: Indices, offsets: _Offsets, at: int) -> _Running:
    """Completes `own`, the block's total above each tie and then through the last, in place."""
    limits, total = own[firsts], own[-1]
    own[0], own[-1] = -offsets.tie_before[at], total + offsets.tie_after[at]
    limits[0], limits[-1] = -offsets.group_before[at], total + offsets.group_after[at]
    return _Running(own, limits, total)


def _cumulative(values: Floats) -> Floats:
    totals = np.empty(len(values) + 1)
    totals[0] = 0
    np.cumsum(values, out=totals[1:])
    return totals


class _Ties:
    """A sorted block, seen as one entry for each distinct score in each group."""

    def __init__(
        self, rows: t.Rows, column: str, by: str | None, tallies: Sequence[t.Slot], offsets: _Offsets
    ) -> None:
        self.rows, self.tallies, self._offsets = rows, tallies, offsets
        self._scores, self._codes = rows.block[column], rows.block[by] if by else None
        self._opens = np.ones(len(self._scores) + 1, bool)
        np.not_equal(self._scores[1:], self._scores[:-1], out=self._opens[1:-1])
        starts, self.codes = np.zeros(1, np.intp), np.zeros(1, np.intp)
        if self._codes is not None:
            starts = np.append(0, np.flatnonzero(self._codes[1:] != self._codes[:-1]) + 1)
            self._opens[starts], self.codes = True, self._codes[starts]
        self._bounds = np.flatnonzero(self._opens)  # the row at which each tie starts, and then the end
        self._untied = len(self._bounds) > len(self._scores)
        self.firsts = self._bounds.searchsorted(
            np.append(starts, len(self._scores))
        )  # each group's first tie
        self._known: dict[int, _Running] = {}

    def scores(self, ties: slice | Indices = slice(-1)) -> Floats:
        return np.asarray(self._scores[self._bounds[ties]])

    def running(self, tally: t.Slot) -> _Running:
        values = self.rows.slot(tally)
        if id(values) not in self._known:  # without weights or clusters, several tallies are one array
            running = _running(self._own(values), self.firsts, self._offsets, self.tallies.index(tally))
            self._known[id(values)] = running
        return self._known[id(values)]

    def _own(self, values: Floats) -> Floats:
        weighted = self.rows.weighted(values)
        if weighted is self.rows[t.CASES]:
            return self._bounds.astype(np.float64)
        own = _cumulative(weighted)
        return own if self._untied else own.take(self._bounds, mode="clip")

    def own_above(self, tallies: Sequence[t.Slot], ties: Indices) -> Floats:
        """By tally first: the block's own total above each of those ties, which may include the end."""
        values = {id(each): each for each in map(self.rows.slot, tallies)}
        if ties.size > len(self._scores) // 16:
            sums = {key: self._own(each)[ties] for key, each in values.items()}
        else:  # adding up the pieces between a few cuts is much faster than a running total
            cuts = np.unique(np.append(ties, (0, len(self._bounds) - 1)))
            at, starts = cuts.searchsorted(ties), self._bounds[cuts[:-1]]
            pieces = {key: np.add.reduceat(self.rows.weighted(each), starts) for key, each in values.items()}
            sums = {key: _cumulative(each)[at] for key, each in pieces.items()}
        return np.array([sums[id(self.rows.slot(tally))] for tally in tallies])

    def around(self, tallies: Sequence[t.Slot], ties: Indices) -> Floats:
        """For ties by group and mark: each of the first tallies in its group, above and through them."""
        found = self.own_above(tallies, np.hstack((ties, ties + 1, self.firsts[:-1, None])))
        above, through = np.split(found[..., :-1] - found[..., -1:], 2, axis=-1)
        tie_before, tie_after, before, _ = (each[: len(tallies), None] for each in self._offsets)
        above[:, 0] += before - tie_before * (ties[0] == 0)
        through[:, 0] += before
        through[:, -1] += tie_after * (ties[-1] == len(self._bounds) - 2)
        return np.concatenate((above, through))

    def per_tie(self, per_group: Floats) -> Floats:
        return per_group if len(per_group) == 1 else per_group.repeat(np.diff(self.firsts))

    def per_row(self, per_tie: Floats) -> Floats:
        return per_tie if self._untied else per_tie.take(self._tie_of_row, mode="clip")

    @cached_property
    def _tie_of_row(self) -> Indices:
        return np.cumsum(self._opens[:-1].astype(np.intp)) - 1

    def locate(self, depths: Floats, groups: slice = slice(None)) -> tuple[Indices, Floats]:
        """For depths by group and mark: the block's nearest tie to each, and its share above the depth."""
        totals, limits, own = self.running(self.tallies[0])
        marks, slack = limits[:-1][groups, None] + depths, ROUNDING * (depths + own)
        ties = (totals.searchsorted(marks - slack) - 1).clip(
            self.firsts[:-1][groups, None], self.firsts[1:][groups, None] - 1
        )
        return ties, share_above(marks, totals[ties], totals[1:][ties], slack)

    def above_less_below(self, tally: t.Slot) -> Floats:
        totals, limits, _ = self.running(tally)
        net: Floats = totals[:-1] + totals[1:]
        net -= self.per_tie(limits[:-1] + limits[1:])
        return self.per_row(net)

    def precisions(self) -> list[Floats]:
        """Each tie's precision; how its events' sum rises with an event above, and falls with any row."""
        events, cases = (
            each.totals[1:] - self.per_tie(each.limits[:-1]) for each in map(self.running, (_EVENTS, _CASES))
        )
        own, at = np.diff(self.running(_EVENTS).totals), self.tallies.index(_EVENTS)
        own[0] -= self._offsets.tie_before[at]
        own[-1] -= self._offsets.tie_after[at]
        precision, rise = events / cases, own / cases
        return [precision, rise, rise * precision]

    def precision_ends(self) -> tuple[Position, list[_End]]:
        codes = None if self._codes is None else self._codes[self._bounds[:-1]]
        return self.rows.block.position, _ends(self.scores(), codes, self.precisions()[1:])

    def precision_effect(self, offsets: _Offsets) -> Floats:
        """What a row adds to the sum of all events' precisions: its own, and its effect on those below."""
        precision, *changes = self.precisions()
        below = (_running(_cumulative(each), self.firsts, offsets, at) for at, each in enumerate(changes))
        rise, fall = (self.per_tie(each.limits[1:]) - each.totals[:-1] for each in below)
        gained = self.rows.slot(_EVENTS) * self.per_row(precision + rise)
        return gained - _times_cases(self.rows, self.per_row(fall))


def _times_cases(rows: t.Rows, values: Floats) -> Floats:
    return rows.times_exposure(values) if rows.setting.ranks_rates else values


class Ranking:
    """A table in falling order of a column or a term, within each group of `by`.

    Each of `tallies` is summed, weighted, on the way down, and `ranked` gives the table with the terms in
    `ranks`. The `ask` methods return a function: all that is asked before one is called shares one pass.
    """

    def __init__(
        self,
        table: Table,
        key: str | t.Slot,
        setting: t.Setting,
        tallies: Sequence[t.Term] = (),
        by: str | None = None,
        ranks: Sequence[t.Slot] = (),
    ) -> None:
        if isinstance(key, str):
            column = key
        elif key == t.OUTCOME.of(0):
            column = blocks.OUTCOME
        elif key == t.PREDICTION.of(key.predictor):
            column = blocks.prediction_column(key.predictor)
        else:
            column, table = _KEY, table.extend([_KEY], lambda block: {_KEY: t.Rows(block, setting).slot(key)})
        self.table, self.column = table.descending(column, by), column
        self._shown, self._ranks = [term.of(0) for term in tallies], ranks
        self._asked: list[tuple[Callable[[_Ties], Any], list[Any]]] = []
        paired = [_PAIRED.get(slot.term, t.RANKED_EVENTS).of(0, slot.capping) for slot in ranks]
        slots = list(dict.fromkeys([*self._shown, *([_CASES, *paired] if ranks else [])]))

        def ends(block: Block) -> list[tuple[Position, list[_End]]]:
            rows = t.Rows(block, setting)
            summed = [rows.weighted(rows.slot(slot)) for slot in slots]
            return [(block.position, _ends(block[column], block[by] if by else None, summed))]

        offsets = _offsets(sorted(self.table.fold(ends), key=operator.itemgetter(0)))

        def ties_of(block: Block) -> _Ties:
            return _Ties(t.Rows(block, setting), column, by, slots, offsets[block.position])

        self._ties = ties_of  # kernels must not hold the Ranking itself, which Spark would have to send

    def _ask[Found](self, kernel: Callable[[_Ties], Found]) -> Callable[[], list[Found]]:
        """The kernel's result for each block, in the table's order."""
        answers: list[Found] = []
        self._asked.append((kernel, answers))

        def answered() -> list[Found]:
            if not answers:
                self._answer_all()
            return answers

        return answered

    def _answer_all(self) -> None:
        ties_of, kernels = self._ties, [kernel for kernel, _ in self._asked]

        def all_asked(block: Block) -> list[tuple[Position, list[Any]]]:
            ties = ties_of(block)
            return [(block.position, [kernel(ties) for kernel in kernels])]

        found = sorted(self.table.fold(all_asked), key=operator.itemgetter(0))
        for at, (_, answers) in enumerate(self._asked):
            answers.extend(each[at] for _, each in found)
        self._asked = []

    def quantiles(self, depths: Floats) -> Quantiles:
        """Of a ranking with no groups."""
        return self.ask_quantiles(np.sort(depths)[None])()[0]

    def ask_quantiles(self, depths: Floats) -> Callable[[], Quantiles]:
        """`depths` are by group and mark, and so is the result."""
        shown = self._shown

        def kernel(ties: _Ties) -> tuple[Indices, NDArray[np.bool_], Floats, float]:
            at, shares = ties.locate(depths[ties.codes])
            found = np.concatenate((ties.scores(at)[None], ties.around(shown, at)))
            return ties.codes, shares > 0, found, ties.running(shown[0]).own

        def gathered() -> Quantiles:
            found, seen = np.zeros((1 + 2 * len(shown), *depths.shape)), np.zeros(len(depths), bool)
            for codes, reached, ties, _ in by_block():  # a depth lies in the last block that it reaches
                found[:, codes] = np.where(reached | ~seen[codes, None], ties, found[:, codes])
                seen[codes] = True
            largest = depths.max() + max(total for *_, total in by_block())
            above, through = np.split(found[1:], 2)
            return Quantiles(found[0], above, through, ROUNDING * largest)

        by_block = self._ask(kernel)
        return gathered

    def ask_totals(self, depths: Callable[[Indices], Floats]) -> Callable[[], Floats]:
        """By tally and mark: what all groups together hold down to their depths, with ties shared evenly.

        `depths` takes some groups' codes, and gives an array by group and mark.
        """
        shown = self._shown

        def kernel(ties: _Ties) -> Floats:
            step = _DEPTHS_AT_ONCE // depths(ties.codes[:1]).size
            found = []
            for groups in (slice(start, start + step) for start in range(0, len(ties.codes), step)):
                at, shares = ties.locate(depths(ties.codes[groups]), groups)
                own = ties.own_above(shown, np.hstack((at, at + 1, ties.firsts[:-1][groups, None])))
                above, through = np.split(own[..., :-1], 2, axis=-1)
                found.append((above - own[..., -1:] + shares * (through - above)).sum(axis=1))
            totals: Floats = np.sum(found, axis=0)
            return totals

        by_block = self._ask(kernel)
        return lambda: np.sum(by_block(), axis=0)

    def ranked(self) -> Table:
        """The table with a column for each of `ranks`.

        With weights w, sizes x (1, or exposure) and values v, an order's total is the sum over pairs, with i
        above j, of w_i w_j (x_j v_i - x_i v_j). Its derivative in w_i is x_i V_i - v_i X_i, where V_i and X_i
        are the weighted sums above row i less those below it. For events these are DeLong's placements.
        """
        ties_of, ranks = self._ties, self._ranks
        needs_precision = any(slot.term is t.PRECISION_AT_EVENTS for slot in ranks)
        offsets = _offsets(self._ask(_Ties.precision_ends)()) if needs_precision else {}
        paired = {
            slot.column: _PAIRED[slot.term].of(0, slot.capping) for slot in ranks if slot.term in _PAIRED
        }
        others = [slot.column for slot in ranks if slot.term not in _PAIRED]

        def kernel(block: Block) -> dict[str, Floats]:
            ties = ties_of(block)
            rows, cases = ties.rows, ties.above_less_below(_CASES)
            return {
                name: _times_cases(rows, ties.above_less_below(tally)) - rows.slot(tally) * cases
                for name, tally in paired.items()
            } | {name: ties.precision_effect(offsets[block.position]) for name in others}

        return self.table.extend([*paired, *others], kernel) if ranks else self.table

    def above_each_row(self, tally: t.Term) -> Callable[[Block], Floats]:
        """Gives, for a block of `table`, how much of the tally lies above each row's tie in its group."""
        ties_of = self._ties

        def above(block: Block) -> Floats:
            ties = ties_of(block)
            totals, limits, _ = ties.running(tally.of(0))
            return ties.per_row(totals[:-1] - ties.per_tie(limits[:-1]))

        return above


def by_order(slots: Iterable[t.Slot], setting: t.Setting) -> dict[t.Slot, list[t.Slot]]:
    """The ranked ones among the slots, by what the rows must be sorted on to give them."""
    orders: dict[t.Slot, list[t.Slot]] = {}
    for slot in dict.fromkeys(slots):
        if slot.term is t.PERFECT_ORDER:
            key = (t.OBSERVED_RATE if setting.ranks_rates else t.OUTCOME).of(0, slot.capping)
        else:
            by_rate = setting.ranks_rates and slot.predictor not in setting.scores
            key = (t.RATE if by_rate else t.PREDICTION).of(slot.predictor)
        if slot.term.ranked:
            orders.setdefault(key, []).append(slot)
    return orders

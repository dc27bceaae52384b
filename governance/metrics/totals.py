"""The first pass over a table: totals, the values that formulas make of them, and their slopes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from governance.metrics import terms as t
from governance.metrics.intervals import expected_if_absent
from governance.metrics.metric import Metric
from governance.table import blocks
from governance.table.blocks import Block, Floats, Table
from governance.table.memory import by_code

_STEP = 1e-100
_UNSEEN = expected_if_absent(0.95)
Slopes = dict[t.Slot, Floats]  # each by group
Codes = NDArray[np.integer[Any]]
_Largest = tuple[Codes, Floats]  # in rising order of code


class Grouped:
    """A block with each group's rows side by side, in their own order. With no `by`, all are group 0.

    `rows` picks some rows of a block that is grouped already.
    """

    def __init__(self, block: Block, by: str | None, rows: NDArray[np.intp] | None = None) -> None:
        self.position = block.position
        self._block, self._order = block, rows
        self._taken: dict[str, NDArray[Any]] = {}
        sizes = np.bincount(self.arranged(block[by])) if by else np.array([len(self)])
        self.codes = np.flatnonzero(sizes)  # of the groups that the block has
        self.starts = (sizes.cumsum() - sizes)[self.codes]
        if by and rows is None and len(self.codes) > 1:
            self._order = by_code(block[by])

    def __len__(self) -> int:
        return len(self._block if self._order is None else self._order)

    def __contains__(self, column: str) -> bool:
        return column in self._block

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self._taken:
            self._taken[column] = self.arranged(self._block[column])
        return self._taken[column]

    def arranged(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self._order is None else values.take(self._order, mode="clip")


@dataclass(frozen=True)
class Sums:
    """By group code: each slot's weighted total, and the largest values of some slots, falling."""

    totals: dict[t.Slot, Floats]
    largest: dict[t.Slot, list[Floats]]


def add_up(
    table: Table,
    setting: t.Setting,
    slots: Sequence[t.Slot],
    tails: Sequence[t.Slot] = (),
    keep: int = 0,
    by: str | None = None,
) -> Sums:
    """The totals of `slots`, and the `keep` largest values of `tails`, in each group of the column `by`."""

    queued = {slot.predictor for slot in slots if slot.term.near_edge}

    def top(codes: Codes, pieces: Sequence[Floats]) -> _Largest:
        kept = [_largest(each, keep) for each in pieces]
        return codes.repeat([len(each) for each in kept]), np.concatenate(kept)

    def kernel(block: Block) -> tuple[Floats, list[_Largest]]:
        grouped = Grouped(block, by)
        rows, totals = t.Rows(grouped, setting), np.zeros((len(slots), grouped.codes[-1] + 1))
        near = {at: Grouped(grouped, by, np.flatnonzero(rows.of(at).near_edge())) for at in queued}
        parts = {None: (grouped, rows)} | {at: (each, t.Rows(each, setting)) for at, each in near.items()}
        for total, slot in zip(totals, slots, strict=True):
            part, its_rows = parts[slot.predictor if slot.term.near_edge else None]
            if len(part):
                total[part.codes] = np.add.reduceat(its_rows.weighted(its_rows.slot(slot)), part.starts)
        return totals, [top(grouped.codes, _cut(rows.slot(slot), grouped.starts)) for slot in tails]

    def merge_largest(one: _Largest, other: _Largest) -> _Largest:
        codes, values = np.concatenate((one[0], other[0])), np.concatenate((one[1], other[1]))
        order = by_code(codes)
        present, starts = np.unique(codes[order], return_index=True)
        return top(present, _cut(values[order], starts))

    def merge(*both: tuple[Floats, list[_Largest]]) -> tuple[Floats, list[_Largest]]:
        fewer, more = sorted((totals for totals, _ in both), key=lambda totals: totals.shape[1])
        totals = more.copy()
        totals[:, : fewer.shape[1]] += fewer
        return totals, list(map(merge_largest, both[0][1], both[1][1], strict=True))

    totals, largest = table.fold(kernel, merge)
    return Sums(
        {slot: total / slot.term.degree for slot, total in zip(slots, totals, strict=True)},
        {
            slot: [np.sort(each)[::-1] for each in _cut(values, codes.searchsorted(range(totals.shape[1])))]
            for slot, (codes, values) in zip(tails, largest, strict=True)
        },
    )


def _largest(values: Floats, keep: int) -> Floats:
    """In no order. A partition is slow, so a floor from the maxima of some rows first rules most out."""
    if len(values) > 16 * keep:
        maxima = values[: len(values) // (4 * keep) * 4 * keep].reshape(-1, 4 * keep).max(axis=0)
        floor = np.partition(maxima, -keep)[-keep]
        values = np.append(values[values > floor], np.full(keep, floor))
    return values if len(values) <= keep else np.partition(values, -keep)[-keep:]


def _cut(values: Floats, starts: Codes) -> list[Floats]:
    ends = [*starts.tolist(), len(values)]
    return [values[start:end] for start, end in pairwise(ends)]


@dataclass(frozen=True)
class View:
    """Totals as one predictor's formula sees them."""

    setting: t.Setting
    totals: dict[t.Slot, Any]
    predictor: int = 0
    capping: t.Capping = t.Capping.NONE

    def slot(self, term: t.Term) -> t.Slot:
        return term.of(self.predictor, self.capping)

    def __getitem__(self, term: t.Term) -> Any:
        return self.totals[self.slot(term)]


@dataclass(frozen=True)
class _Recorder:
    setting: t.Setting
    seen: dict[t.Term, None] = field(default_factory=dict)

    def __getitem__(self, term: t.Term) -> Any:
        self.seen[term] = None
        return np.nan


def formula_terms(metric: Metric, setting: t.Setting) -> list[t.Term]:
    recorder = _Recorder(setting)
    metric.formula(recorder)
    return list(recorder.seen)


def slots_of(metric: Metric, predictor: int, setting: t.Setting) -> list[t.Slot]:
    """Every total that the metric's value and interval are made from."""
    recorder = _Recorder(setting)
    for read in (metric.formula, *(case.when for case in metric.undefined + metric.no_interval)):
        read(recorder)
    terms = [*recorder.seen, *[t.SIZE] * metric.is_ratio_of_amounts]
    parts = {term.in_queue for term in terms if term.in_queue}
    terms += [near for (_, part), near in t.NEAR_EDGE.items() if parts and (part in parts or part is t.CASES)]
    plain = (*metric.kinds(setting), *((t.EXPOSURE, t.PREDICTION) if metric.rests_on_cap else ()))
    return [term.of(predictor, metric.capping) for term in terms] + [term.of(predictor) for term in plain]


def evaluate(metric: Metric, view: View) -> tuple[Floats, list[str | None]]:
    """The value in each group, and the reason wherever there is none."""
    values = metric.formula(view)
    reasons = [None if finite else "the numbers are too large to add up" for finite in np.isfinite(values)]
    if metric.share_of and "amounts" not in metric.needs:  # only rounding can carry it out of its range
        values = values.clip(*metric.range)
    for case in reversed(metric.undefined):
        for at in np.flatnonzero(case.when(view)):
            reasons[at] = case.reason
    return values, reasons


def slopes(metric: Metric, view: View) -> Slopes:
    """The formula's derivative in each total, by a complex step: f'(x) = Im f(x + ih) / h, to rounding.

    A queue's size is fixed, so a slot taken beyond those brought pushes out a marginal row. The slope of
    OVERFLOW is minus what that row, the average one in the band around the edge, adds to the formula.
    """
    found: Slopes = {}
    own = {view.slot(term): view[term] for term in formula_terms(metric, view.setting)}
    for slot in own:
        nudged = View(view.setting, own | {slot: own[slot] + _STEP * 1j}, view.predictor, view.capping)
        slope = np.imag(metric.formula(nudged)) / _STEP
        found[slot] = np.where(np.isfinite(slope), slope, 0)
        if part := slot.term.in_queue:
            overflow = view.slot(t.OVERFLOW)
            found[overflow] = found.get(overflow, 0) - found[slot] * _marginal(view, part)
    return found


def in_own_queues(slopes: Slopes, view: View) -> Slopes:
    """The slopes if each group had queues to itself, so that its rows pushed out only one another."""
    overflow, band = view.slot(t.OVERFLOW), view[t.BAND]
    own = np.divide(slopes[overflow] * band.sum(), band, out=np.zeros(len(band)), where=band > 0)
    return {slot: each for slot, each in slopes.items() if slot != overflow} | {
        view.slot(t.OWN_OVERFLOW): own
    }


def _marginal(view: View, part: t.Term) -> Any:
    """By group: its part of the average row in the band around the edge."""
    return view[t.NEAR_EDGE[t.BAND, part]] / (view[t.BAND].sum() or 1)


def edge_error(view: View, slopes: Slopes) -> Floats:
    """The standard error that a large amount or a tie at the very edge of the queue adds; slopes miss it.

    Move the edge two of its own standard errors either way. This is the larger remainder: the figure's
    change, less what the marginal row predicts. It counts in full, as a jump may lie just one row away.
    """
    parts = {slot.term.in_queue: slope for slot, slope in slopes.items() if slot.term.in_queue}
    if not parts:
        return np.zeros(len(view[t.CASES]))
    remainders = [
        sum(
            slope * (view[t.NEAR_EDGE[move, part]] - view[move].sum() * _marginal(view, part))
            for part, slope in parts.items()
        )
        for move in (t.EARLY, t.LATE)
    ]
    error: Floats = np.abs(remainders).max(axis=0)
    return error


class _Imagined(dict[str, Floats]):
    """A block of rows that are not in the table."""

    position = ()

    def __len__(self) -> int:
        return len(self[blocks.OUTCOME])


def per_large_loss(metric: Metric, view: View) -> Floats:
    """By group: what each row of a few that the sample may lack would add to the metric.

    They are as many as the rule of three allows at 95%. Each has a loss of four times the cap (the mean of
    those beyond it, in a Pareto tail of index 4/3), and is otherwise average.
    """
    plain = replace(view, capping=t.Capping.NONE)
    columns = {
        blocks.OUTCOME: np.full(len(plain[t.CASES]), 4 * view.setting.cap),
        blocks.EXPOSURE: plain[t.EXPOSURE] / plain[t.CASES],
        blocks.WEIGHT: plain[t.CASES] / plain[t.ROW_COUNT],
        blocks.prediction_column(view.predictor): plain[t.PREDICTION] / plain[t.CASES],
    }
    row = t.Rows(_Imagined(columns), view.setting)
    slots = map(view.slot, formula_terms(metric, view.setting))
    more = {slot: view.totals[slot] + _UNSEEN * row.weighted(row.slot(slot)) for slot in slots}
    moves: Floats = (metric.formula(replace(view, totals=more)) - metric.formula(view)) / _UNSEEN
    return moves

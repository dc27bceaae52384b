"""Per-row quantities. Every metric is a formula over their weighted totals."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from governance.table import blocks
from governance.table.blocks import Block, Floats


@dataclass(frozen=True)
class Edge:
    """Where each queue ends: the last score admitted, and the share of a slot that each such row gets."""

    scores: Floats
    shares: Floats

    def slots(self, rows: Rows) -> Floats:
        scores, last = rows[PREDICTION], self.scores[rows.queue]
        slots: Floats = (scores > last).astype(np.float64)
        np.copyto(slots, self.shares[rows.queue], where=scores == last)
        return slots


class Queue(NamedTuple):
    """One predictor's edge, and four more that show how the queue's contents change as that one moves."""

    edge: Edge
    inner: Edge  # the ends of a band whose average row stands for the marginal one
    outer: Edge
    early: Edge  # two standard errors of the edge's own position, either way
    late: Edge


@dataclass(frozen=True)
class Setting:
    """What formulas need to know beyond the rows."""

    amount_target: bool = True
    threshold: float = 1.0  # an outcome at or above it is an event
    cap: float = np.inf
    load: float = 0.0
    tweedie_power: float = 1.5
    cost_per_review: float = 0.0
    saving_per_outcome: float = 0.0  # per unit of the outcome in the queue
    centre: float = 0.0  # near the mean rate, so that sums of squares keep their digits
    ranks_rates: bool = False  # order by prediction over exposure, and weight by exposure
    scores: frozenset[int] = frozenset()  # predictors that are no amounts, and so are ordered as they stand
    queues: tuple[Queue, ...] = ()  # by predictor
    # By queue: the slots that one more case brings. None where the model's cutoff sets every queue's size.
    slots_brought: Floats | None = None


class Capping(IntEnum):
    """Which amounts a term sees, for an outcome y and a prediction p."""

    NONE = 0  # y and p
    OUTCOME = 1  # min(y, cap) and p / (1 + load)
    BOTH = 2  # min(y, cap) and min(p / (1 + load), cap)


@dataclass(frozen=True, eq=False)
class Term:
    """How much a total grows with one row's weight.

    For a plain sum that is the row's own value. A total over pairs of rows has `degree` 2: each pair
    is then counted from both ends.
    """

    compute: Callable[[Rows], Floats]
    shared: bool = False  # the same for every predictor
    cappable: bool = True
    degree: int = 1
    in_queue: Term | None = None  # set where this is that term's part in the queue
    near_edge: bool = False  # zero but for the few rows that `Rows.near_edge` picks
    ranked: str | None = None  # set where it depends on the row's place in an order: see `ranking`

    def of(self, predictor: int, capping: Capping = Capping.NONE) -> Slot:
        return _slot(self, predictor, capping)


class Slot(NamedTuple):
    """A term for one predictor, on plain or capped amounts."""

    term: Term
    predictor: int
    capping: Capping

    @property
    def column(self) -> str:
        """Where `ranking` leaves a ranked term."""
        return f"{self.term.ranked}_{self.predictor}_{self.capping.value}"


@lru_cache(maxsize=4096)
def _slot(term: Term, predictor: int, capping: Capping) -> Slot:
    """One slot stands for all that hold the same values."""
    if not term.cappable:
        capping = Capping.NONE
    return Slot(term, 0, min(capping, Capping.OUTCOME)) if term.shared else Slot(term, predictor, capping)


@dataclass
class Rows:
    """A block as one predictor sees it. `rows[term]` is computed once."""

    block: Block
    setting: Setting
    predictor: int = 0
    capping: Capping = Capping.NONE
    known: dict[Slot, Floats] = field(default_factory=dict)

    def __getitem__(self, term: Term) -> Floats:
        return self.slot(term.of(self.predictor, self.capping))

    def slot(self, slot: Slot) -> Floats:
        if slot not in self.known:
            self.known[slot] = slot.term.compute(self.of(slot.predictor, slot.capping))
        return self.known[slot]

    def of(self, predictor: int, capping: Capping = Capping.NONE) -> Rows:
        return Rows(self.block, self.setting, predictor, capping, self.known)

    @property
    def queue(self) -> Any:
        """Indexes an array by queue."""
        return self.block[blocks.QUEUE] if blocks.QUEUE in self.block else 0  # noqa: SIM401

    def near_edge(self) -> NDArray[np.bool_]:
        """Whether each row lies between the outermost edges of its queue."""
        edges, scores = [each.scores for each in self.setting.queues[self.predictor]], self[PREDICTION]
        near: NDArray[np.bool_] = scores >= np.min(edges, axis=0)[self.queue]
        near &= scores <= np.max(edges, axis=0)[self.queue]
        return near

    def weighted(self, values: Floats) -> Floats:
        return values * self.block[blocks.WEIGHT] if blocks.WEIGHT in self.block else values

    def per_exposure(self, values: Floats) -> Floats:
        return values / self[EXPOSURE] if blocks.EXPOSURE in self.block else values

    def times_exposure(self, values: Floats) -> Floats:
        return values * self[EXPOSURE] if blocks.EXPOSURE in self.block else values


def _fixed(compute: Callable[[Rows], Floats]) -> Term:
    """A term that no predictor and no cap changes."""
    return Term(compute, shared=True, cappable=False)


@lru_cache(maxsize=2)
def _ones(at_least: int) -> Floats:
    ones = np.ones(at_least)
    ones.flags.writeable = False
    return ones


def _outcome(rows: Rows) -> Floats:
    outcome = rows.block[blocks.OUTCOME]
    return np.minimum(outcome, rows.setting.cap) if rows.capping else outcome


def _prediction(rows: Rows) -> Floats:
    prediction = rows.block[blocks.prediction_column(rows.predictor)]
    if rows.capping and rows.setting.load:
        prediction = prediction / (1 + rows.setting.load)
    return np.minimum(prediction, rows.setting.cap) if rows.capping is Capping.BOTH else prediction


def _rate(rows: Rows, amounts: Floats) -> Floats:
    """To 11 digits, so that rows with one rate tie, however the division rounds."""
    if blocks.EXPOSURE not in rows.block:
        return amounts
    return ((rows.per_exposure(amounts).view(np.int64) + 2**15) & -(2**16)).view(np.float64)


CASES = _fixed(lambda rows: _ones(max(len(rows.block), 2**17))[: len(rows.block)])
ROW_COUNT = _fixed(  # weighted, it counts each row once
    lambda rows: 1 / rows.block[blocks.WEIGHT] if blocks.WEIGHT in rows.block else rows[CASES]
)
EXPOSURE = _fixed(lambda rows: rows.block[blocks.EXPOSURE] if blocks.EXPOSURE in rows.block else rows[CASES])
NEED = _fixed(lambda rows: rows.block[blocks.NEED])
OUTCOME = Term(_outcome, shared=True)
EVENTS = _fixed(lambda rows: (rows[OUTCOME] >= rows.setting.threshold).astype(np.float64))
NON_EVENTS = _fixed(lambda rows: 1 - rows[EVENTS])
NON_ZERO = _fixed(lambda rows: (rows[OUTCOME] != 0).astype(np.float64))
SIZE = Term(lambda rows: np.abs(rows[OUTCOME]), shared=True)
CENTRED = Term(lambda rows: rows[OUTCOME] - rows.setting.centre * rows[EXPOSURE], shared=True)
CENTRED_SQUARE = Term(lambda rows: rows.per_exposure(np.square(rows[CENTRED])), shared=True)
CAPPED_OUTCOME = _fixed(lambda rows: rows.of(0, Capping.OUTCOME)[OUTCOME])
EXCESS = _fixed(lambda rows: rows[OUTCOME] - rows[CAPPED_OUTCOME])
OBSERVED_RATE = Term(lambda rows: _rate(rows, rows[OUTCOME]), shared=True)

# Counts of people that add up over any set of rows, and never overcount: a cluster's rows share one person,
# and its rows with an amount share one claimant. `engine.measuring` adds the columns.
PERSON_SHARE, CLAIMANT_SHARE = "person_share", "claimant_share"
PEOPLE = _fixed(
    lambda rows: rows[ROW_COUNT] * rows.block[PERSON_SHARE] if PERSON_SHARE in rows.block else rows[ROW_COUNT]
)
CLAIMANTS = _fixed(
    lambda rows: (
        rows[ROW_COUNT] * (rows.block[CLAIMANT_SHARE] if CLAIMANT_SHARE in rows.block else rows[NON_ZERO])
    )
)

PREDICTION = Term(_prediction)
RATE = Term(lambda rows: _rate(rows, rows[PREDICTION]))
PREDICTED_SIZE = Term(lambda rows: np.abs(rows[PREDICTION]))
ERROR = Term(lambda rows: rows[OUTCOME] - rows[PREDICTION])
ABSOLUTE_ERROR = Term(lambda rows: np.abs(rows[ERROR]))
SHORTFALL = Term(lambda rows: np.maximum(rows[ERROR], 0))
SURPLUS = Term(lambda rows: rows[SHORTFALL] - rows[ERROR])
SQUARED_ERROR = Term(lambda rows: rows.per_exposure(np.square(rows[ERROR])))
BRIER_LOSS = Term(lambda rows: np.square(rows[EVENTS] - rows[PREDICTION]))

_TINY = np.finfo(np.float64).eps  # scikit-learn's clip


def _log_loss(rows: Rows) -> Floats:
    given_to_what_happened: Floats = np.abs(rows[NON_EVENTS] - rows[PREDICTION])
    return -np.log(np.clip(given_to_what_happened, _TINY, 1 - _TINY))


def _outside_deviance(rows: Rows) -> Floats:
    power, observed = rows.setting.tweedie_power, rows[OUTCOME]
    if power == 0:
        return np.zeros(len(observed))
    return ((rows[PREDICTION] <= 0) | (observed <= 0 if power >= 2 else observed < 0)).astype(np.float64)


def _deviance(rows: Rows) -> Floats:
    """Exposure times Tweedie's unit deviance of the rates y and p, which at power k is

    2 (y^(2-k) / ((1-k)(2-k)) - y p^(1-k) / (1-k) + p^(2-k) / (2-k)), or its limit at 1 and 2.
    """
    power = rows.setting.tweedie_power
    if power == 0:
        return rows[SQUARED_ERROR]
    observed, predicted = rows.per_exposure(rows[OUTCOME]), rows.per_exposure(rows[PREDICTION])
    if power == 1:
        half = observed * np.log(np.where(observed > 0, observed / predicted, 1)) - observed + predicted
    elif power == 2:
        half = np.log(predicted / observed) + observed / predicted - 1
    else:
        raised = predicted ** (2 - power)
        half = rows[_SATURATED] + raised * (1 / (2 - power) - observed / predicted / (1 - power))
    half[rows[OUTSIDE_DEVIANCE] > 0] = 0  # such rows are counted apart, and leave the metric undefined
    return rows.times_exposure(2 * half)


def _saturated(rows: Rows) -> Floats:
    power = rows.setting.tweedie_power
    return rows.per_exposure(rows[OUTCOME]) ** (2 - power) / ((1 - power) * (2 - power))


LOG_LOSS = Term(_log_loss)
CERTAIN = Term(
    lambda rows: ((rows[PREDICTION] <= _TINY) | (rows[PREDICTION] >= 1 - _TINY)).astype(np.float64)
)
OUTSIDE_DEVIANCE = Term(_outside_deviance)
DEVIANCE = Term(_deviance)
_SATURATED = Term(_saturated, shared=True)


def _in_order(term: Term) -> Term:
    """The term as a ranking weights it."""
    return _fixed(lambda rows: rows.times_exposure(rows[term]) if rows.setting.ranks_rates else rows[term])


def _ranked(name: str, *, shared: bool = False, degree: int = 2) -> Term:
    term: Term = Term(
        lambda rows: rows.block[term.of(rows.predictor, rows.capping).column],
        shared=shared,
        degree=degree,
        ranked=name,
    )
    return term


RANKED_CASES, RANKED_EVENTS, RANKED_NON_EVENTS = map(_in_order, (CASES, EVENTS, NON_EVENTS))
EVENT_ORDER = _ranked("event_order")
OUTCOME_ORDER = _ranked("outcome_order")
PERFECT_ORDER = _ranked("perfect_order", shared=True)
PRECISION_AT_EVENTS = _ranked("precision", degree=1)


def _between(upper: str, lower: str) -> Term:
    """The slots that a row gains as the queue's end moves from one of its edges to another."""

    def gained(rows: Rows) -> Floats:
        queue = rows.setting.queues[rows.predictor]
        start, end = (
            rows[QUEUED] if name == "edge" else getattr(queue, name).slots(rows) for name in (upper, lower)
        )
        return end - start

    return Term(gained, near_edge=True)


def product(one: Term, other: Term, in_queue: Term | None = None) -> Term:
    if other is CASES:
        return one
    return Term(lambda rows: rows[one] * rows[other], in_queue=in_queue, near_edge=one.near_edge)


def _overflow(rows: Rows) -> Floats:
    brought = rows.setting.slots_brought
    return rows[QUEUED] - (rows.of(0)[QUEUED] if brought is None else brought[rows.queue])


QUEUED = Term(lambda rows: rows.setting.queues[rows.predictor].edge.slots(rows), in_queue=CASES)
QUEUED_EVENTS, QUEUED_OUTCOME, QUEUED_NEED = (
    product(QUEUED, part, in_queue=part) for part in (EVENTS, OUTCOME, NEED)
)
# Where a baseline's queue differs from the model's.
DISPUTED = Term(lambda rows: np.abs(rows[QUEUED] - rows.of(0)[QUEUED]))
DISPUTED_AMOUNT = product(DISPUTED, SIZE)
# A row that takes more slots than it brings pushes a marginal row out of the queue.
OVERFLOW = Term(_overflow)
OWN_OVERFLOW = Term(lambda rows: rows[OVERFLOW])  # where it can only push out a row of its own group
BAND, EARLY, LATE = _between("inner", "outer"), _between("edge", "early"), _between("edge", "late")
NEAR_EDGE = {
    (move, part): product(move, part)
    for move in (BAND, EARLY, LATE)
    for part in (CASES, EVENTS, OUTCOME, NEED)
}

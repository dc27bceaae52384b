"""The figures that a report draws. No step or band holds fewer than 11 rows."""

from dataclasses import dataclass

from governance.metrics.measurement import Measurement

Series = tuple[float, ...]


@dataclass(frozen=True)
class Curve:
    """One order of the rows, at each of `QueueDetail.shares`. None where the spec or data cannot give it."""

    events: Series  # share of all events in the queue; also ROC's true positive rate
    non_events: Series  # share of all non-events in the queue: ROC's false positive rate
    precision: tuple[float | None, ...]
    amounts: Series | None  # share of the observed total in the queue
    net_value: Series | None
    return_on_investment: tuple[float | None, ...] | None  # net value over the cost of the reviews


@dataclass(frozen=True)
class Ties:
    """What the queue would hold if the rows tied at its edge were taken in the worst or the best order."""

    rows: int
    slots: float
    capture: tuple[float, float]
    amount_capture: tuple[float, float] | None


@dataclass(frozen=True)
class Band:
    """A tenth of the population, by prediction. Tied rows stay together, so there may be fewer bands."""

    rows: int
    share: float  # of the cases, or of the exposure
    predicted: float
    observed: Measurement
    baseline: float | None = None  # its mean prediction, in a double-lift band


@dataclass(frozen=True)
class Decomposition:
    """score = uncertainty - discrimination + miscalibration, for mean squared error or the Brier score."""

    score: float
    uncertainty: float  # the score of predicting the mean
    discrimination: float
    miscalibration: float  # what the best order-preserving recalibration would remove
    summary: str  # whether recalibrating would be enough


@dataclass(frozen=True)
class QueueDetail:
    size: float  # cases in the declared queue
    cases: float  # in the population: the rows, or the sum of their weights
    events: float
    shares: Series  # rising from 0 to 1; empty if there are too few rows to draw
    sizes: Series  # the queue's size at each share
    declared: int | None  # the index of the declared queue in `shares`
    best: int | None  # the index of the model's highest net value
    model: Curve | None
    baselines: dict[str, Curve]
    perfect: Curve | None
    ties: Ties | None
    reliability: tuple[Band, ...]  # for probabilities; lowest first
    decomposition: Decomposition | None


@dataclass(frozen=True)
class ErrorBin:
    """Rows whose error (observed less predicted) is from `low` up to `high`; None is an open end."""

    low: float | None
    high: float | None
    rows: int
    share: float


@dataclass(frozen=True)
class AboveCap:
    rows: int | None  # None, with the amounts, if from 1 to 10 rows exceed the cap
    amount: float | None  # the part of those rows' amounts that is above the cap
    share: float | None  # of the observed total


@dataclass(frozen=True)
class CostDetail:
    observed_total: float
    predicted_total: float
    deciles: tuple[Band, ...]  # lowest prediction first
    double_lift: dict[str, tuple[Band, ...]]  # by baseline; lowest ratio of model to baseline first
    errors: tuple[ErrorBin, ...]  # edges at 0 and at 1, 3, 10, 30... either side of it
    ten_largest_errors: float | None  # their share of all squared error
    above_cap: AboveCap | None
    tail_index: float | None  # Hill's; under 3, squared errors get no interval
    decomposition: Decomposition | None

"""The stored Assessment: all that reports, MLflow and approvals read.

Its fields are the keys of assessment.json. A field may be added, with a default; none may change or go.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_jsonable_python

MIN_ROWS = 11  # people (clusters, or else rows): a figure or a label on fewer could point to one
MIN_AMOUNTS = 3  # of people with an amount: from a sum of two, each could read the other's
PREDICTED_DECILE = "predicted_decile"  # a grouping that needs no column
SMALL_GROUPS = "(small groups)"  # the label of their pool
SHOWN_CONFIDENCE = 0.95  # for intervals that are shown and not judged
Output = Literal["score", "probability", "amount"]
Series = tuple[float, ...]
Verdict = Literal["pass", "fail", "inconclusive"]
Outcome = Verdict | Literal["clear"]  # a screen is clear where a requirement would pass
WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
# Findings that say that the figures may not mean what the spec thinks.
BLOCKING = (
    "leak",
    "constant",
    "reversed",
    "no-skill",
    "broken-baseline",
    "repeated-rows",
    "low-cap",
    "load-contradicted",
)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Nothing judged is nothing passed."""
    return min(verdicts, key=WORST_FIRST.index, default="inconclusive")


@dataclass(frozen=True)
class Measurement:
    """Whatever is absent is None, never NaN or 0, and `reason` then says why."""

    value: float | None = None
    se: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    # How much further down and up the bounds lie for large rows that the sample may lack.
    allowance_low: float | None = None
    allowance_high: float | None = None


@dataclass(frozen=True)
class DataCheck:
    """One check that ran. A failed one stops the run, unless its suite marks it as a warning."""

    source: str  # "spec" for the derived schema, or the contract's path as the spec gives it
    check: str
    column: str | None
    outcome: Literal["pass", "warning"]
    failed_rows: int | None  # None for a check on the table or a column as a whole


@dataclass(frozen=True)
class Finding:
    """Something that a reviewer should know. A blocking one keeps the uses that it touches from passing."""

    code: str
    message: str
    blocking: bool = False  # false once acknowledged
    acknowledged: str | None = None  # the spec's reason, where the finding would otherwise block
    uses: tuple[str, ...] = ()  # those that it touches; none named means all

    def touches(self, use: str) -> bool:
        return not self.uses or use in self.uses


@dataclass(frozen=True)
class Balance:
    """Actual against expected in one group: amounts for a use with amounts, or else events."""

    actual: float
    expected: float
    exposure: float  # or cases, where there is none
    count: float  # cases with an amount other than zero, or with an event
    ratio: Measurement  # expected over actual
    beyond_chance: bool | None  # allowing for the number of groups; None with no interval
    capped: bool = False  # actual is of capped amounts, and expected is without the load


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
    label: str | None = None  # of a predicted decile, as "7", or "1 to 3" where some are merged
    balance: Balance | None = None  # of a predicted decile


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
    queues: int = 1  # with `capacity_per`, sizes and curves are of all the queues together


@dataclass(frozen=True)
class ErrorBin:
    """Rows whose error (observed less predicted) is from `low` up to `high`; None is an open end."""

    low: float | None
    high: float | None
    rows: int
    share: float


@dataclass(frozen=True)
class AboveCap:
    rows: int | None  # None, with the amounts, if from 1 to 10 people exceed the cap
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
    loaded: bool = False  # each band's observed amount is capped, and then raised by the declared load


@dataclass(frozen=True)
class Judgement:
    verdict: Outcome
    reason: str  # a full sentence; if inconclusive, with what would settle it
    measured: Measurement  # at the requirement's confidence


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """A requirement or screen as limits: the one form that verdicts, floors and signed records share.

    The limits are on the metric or, with a `baseline`, on the model's lead (above zero, the model is better)
    or, with `relative_to`, on each group's value over that group's.
    """

    metric: str
    at_least: float | None
    at_most: float | None
    baseline: str | None
    per: str | None
    confidence: float | None  # None: judged on the bare value
    strict: bool = False  # a tie does not beat
    of_baseline: bool = False  # the lead is a share of the baseline's value
    relative_to: str | None = None
    excepted: tuple[str, ...] = ()

    def margin(self, value: float) -> float:
        """How far inside the limits the value is."""
        low, high = self.at_least, self.at_most
        return min(math.inf if low is None else value - low, math.inf if high is None else high - value)


@dataclass(frozen=True, kw_only=True)
class RequirementResult(Criterion):
    """Of a requirement or a screen. `measured` is the figure that the limits are on."""

    test: str  # as in "at least 20%", "beats prior_cost" or "between 0.7 and 1.3 per sex"
    verdict: Outcome
    reason: str
    measured: Measurement  # with `per`, that of the worst group
    groups: dict[str, Judgement]  # worst first; without those excepted, and the one compared with


@dataclass(frozen=True)
class GroupResult:
    rows: int | None  # None for a small group, whose figures are withheld
    metrics: dict[str, Measurement]
    includes: int = 0  # how many other groups are counted in with it, or are in the pool
    counted_in: str | None = None  # for a withheld group, the label whose figures include it
    balance: Balance | None = None
    # The metrics on which it differs from the average group by more than chance, allowing for their number.
    stands_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class BaselineResult:
    metrics: dict[str, Measurement]  # those that its output can bear
    differences: dict[str, Measurement]  # model minus baseline, paired


@dataclass(frozen=True)
class UseSettings:
    """The settings of a use, as the spec gives them."""

    cutoff: float | None = None
    cost_per_review: float | None = None
    effectiveness: float | None = None
    value_per_event: float | None = None
    large_loss_cap: float | None = None
    tweedie_power: float | None = None
    large_loss_load: float | None = None
    capacity_per: tuple[str, ...] = ()


@dataclass(frozen=True)
class UseResult:
    verdict: Verdict
    requirements: tuple[RequirementResult, ...]
    unproven: tuple[str, ...]
    metrics: dict[str, Measurement]
    not_measured: dict[str, str]  # metrics that the use admits and this spec cannot give, with the reason
    baselines: dict[str, BaselineResult]
    segments: dict[str, dict[str, GroupResult]]  # by column, the period's too, then by label
    queue: QueueDetail | None = None
    cost: CostDetail | None = None
    screens: tuple[RequirementResult, ...] = ()
    reasons: tuple[str, ...] = ()  # why it did not pass: blocking findings, requirements and screens
    settings: UseSettings | None = None
    observed_load: Measurement | None = None  # what losses above the cap add to capped ones, in this sample
    # By segment column and label: the share in need (`observed`) in bands of the score, lowest first.
    need_by_score: dict[str, dict[str, tuple[Band, ...]]] = field(default_factory=dict)


@dataclass(frozen=True)
class StatementResult:
    text: str | None
    asserts: str
    evidence: dict[str, Measurement]


@dataclass(frozen=True)
class Remark:
    """A place in a document: a warning, or a passage marked as the quotation of a mistake."""

    code: str
    message: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class ModelRecord:
    name: str
    column: str
    output: Output
    uri: str | None
    predictions: Literal["supplied", "reproduced"] = "supplied"


@dataclass(frozen=True)
class TargetRecord:
    column: str
    definition: str
    unit: str | None
    positive: str | None
    high_cost_threshold: float | None


@dataclass(frozen=True)
class DataRecord:
    population: str
    weight: str | None
    exposure: str | None
    cluster: str | None
    period: str | None
    checks: tuple[DataCheck, ...]
    need: str | None = None  # its definition


@dataclass(frozen=True)
class Digests:
    """SHA-256, in hex."""

    spec: str
    data: str
    model: str | None = None
    contracts: dict[str, str] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)
    baselines: dict[str, str] = field(default_factory=dict)  # of those that are MLflow models


@dataclass(frozen=True)
class Reference:
    """The population that later batches are compared with. Shares are of cases, and name no person."""

    people: int
    score_edges: Series  # rising and rounded; a prediction at an edge lies in the bin above it
    score_shares: Series  # one more than the edges
    queue_edge: float | None  # rounded: the prediction that the declared share of cases reaches
    queue_rate: float | None  # the share at or above it
    segments: dict[str, dict[str, float]]  # by column and label; labels not shown are under SMALL_GROUPS
    mean_score: float | None = None  # on the scale of the edges


@dataclass(frozen=True)
class Run:
    run_id: str


@dataclass(frozen=True)
class Assessment:
    format: Literal[1]
    verdict: Verdict
    rows: int
    confidence: float | None  # None for `confidence: none`; intervals are then shown at 95% and not judged
    model: ModelRecord
    target: TargetRecord
    data: DataRecord
    settings: UseSettings  # of all the uses together; where two differ, the first's
    uses: dict[str, UseResult]
    statements: tuple[StatementResult, ...]
    findings: tuple[Finding, ...]
    digests: Digests
    versions: dict[str, str]
    warnings: tuple[Remark, ...] = ()
    quotations: tuple[Remark, ...] = ()
    mlflow: Run | None = None
    assessed_on: str | None = None  # the day in UTC, as 2027-01-31
    baselines: dict[str, ModelRecord] = field(default_factory=dict)
    reference: Reference | None = None

    @property
    def ignores_chance(self) -> bool:
        """Whether any requirement was judged with `confidence: none`, which every output must say."""
        return any(each.confidence is None for use in self.uses.values() for each in use.requirements)

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = to_jsonable_python(self)
        return document


@dataclass(frozen=True)
class Contender:
    verdict: Verdict  # on its own requirements
    measured: Measurement
    leads: dict[str, Measurement]  # over each other contender, paired; above zero, this one is better


@dataclass(frozen=True)
class UseComparison:
    metric: str
    confidence: float | None
    better_supported: str | None
    reason: str
    models: dict[str, Contender]


@dataclass(frozen=True)
class Comparison:
    format: Literal[1]
    rows: int
    uses: dict[str, UseComparison]
    conclusions: tuple[str, ...]  # plain sentences: ordering, dollars, and what is unproven
    assessments: dict[str, Assessment]  # by model name
    mlflow: Run | None = None

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = to_jsonable_python(self)
        return document

"""The Assessment: all that reports and MLflow read. Its fields are the keys of assessment.json."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from governance.data.records import DataCheck, Finding
from governance.engine.charts import CostDetail, QueueDetail
from governance.metrics.measurement import Measurement
from governance.metrics.questions import Output, Use

FORMAT = 1
Verdict = Literal["pass", "fail", "inconclusive"]
WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Nothing judged is nothing passed."""
    return min(verdicts, key=WORST_FIRST.index, default="inconclusive")


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str  # a full sentence; if inconclusive, with what would settle it
    measured: Measurement  # at the requirement's confidence


@dataclass(frozen=True)
class RequirementResult:
    """Against a baseline, `measured` and the limits are the model's lead: above zero, the model is better."""

    metric: str
    test: str  # as in "at least 20%", "beats prior_cost" or "between 0.7 and 1.3 per sex"
    verdict: Verdict
    reason: str
    measured: Measurement  # with `per`, that of the worst group
    at_least: float | None
    at_most: float | None
    confidence: float | None  # None: judged on the bare value
    baseline: str | None
    per: str | None
    groups: dict[str, Judgement]  # worst first


@dataclass(frozen=True)
class GroupResult:
    rows: int | None  # None under 11 rows, where every figure is withheld
    metrics: dict[str, Measurement]


@dataclass(frozen=True)
class BaselineResult:
    metrics: dict[str, Measurement]  # those that its output can bear
    differences: dict[str, Measurement]  # model minus baseline, paired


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


@dataclass(frozen=True)
class UseSettings:
    """The settings of the uses, as the spec gives them."""

    cutoff: float | None = None
    cost_per_review: float | None = None
    effectiveness: float | None = None
    value_per_event: float | None = None
    large_loss_cap: float | None = None
    tweedie_power: float | None = None


@dataclass(frozen=True)
class Digests:
    """SHA-256, in hex."""

    spec: str
    data: str
    model: str | None = None
    contracts: dict[str, str] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)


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
    settings: UseSettings
    uses: dict[Use, UseResult]
    statements: tuple[StatementResult, ...]
    findings: tuple[Finding, ...]
    digests: Digests
    versions: dict[str, str]
    warnings: tuple[Remark, ...] = ()
    quotations: tuple[Remark, ...] = ()
    mlflow: Run | None = None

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
    uses: dict[Use, UseComparison]
    conclusions: tuple[str, ...]  # plain sentences: ordering, dollars, and what is unproven
    assessments: dict[str, Assessment]  # by model name
    mlflow: Run | None = None

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = to_jsonable_python(self)
        return document

"""The Spec: what a model is for, and what it must show."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PrivateAttr, create_model, model_validator

from governance import evidence
from governance.assessment import Criterion, Output
from governance.metrics.metric import Metric
from governance.metrics.registry import METRICS
from governance.spec import validation as v
from governance.spec.document import Document
from governance.spec.requirement import Requirement
from governance.spec.validation import Section
from governance.uses import USES


class Predictor(Section):
    column: v.Text = Field("", description="The column of predictions. Higher always means riskier.")
    output: Output = Field(description="What the predictions are.")
    uri: v.Text | None = Field(None, description="The MLflow model that makes these predictions.")
    features: tuple[v.Text, ...] = Field(
        (), description="What --predict passes; else the signature's inputs."
    )
    categorical: tuple[v.Text, ...] = Field((), description="The features to pass as categories.")
    output_column: v.Text | None = Field(None, description="Which to take, if the model puts out several.")
    per_exposure: v.Switch = Field(False, description="The model predicts a rate, to multiply by exposure.")

    @model_validator(mode="before")
    @classmethod
    def _name_column_after_model(cls, given: Any) -> Any:
        return {"column": given["uri"]} | given if isinstance(given, dict) and given.get("uri") else given


class Model(Predictor):
    name: v.Text


class Target(Section):
    column: v.Text
    definition: v.Text = Field(description="What the outcome is, in words that a reviewer can check.")
    unit: v.Text | None = Field(None, description="The currency of an amount target.")
    positive: v.Text | None = Field(None, description="The value that marks an event, for an event target.")
    high_cost_threshold: v.Amount | None = Field(None, description="An amount at or above this is an event.")

    @property
    def is_amount(self) -> bool:
        return self.positive is None


class Need(Section):
    column: v.Text
    positive: v.Text = Field(description="The value that marks a row in need.")
    definition: v.Text = Field(description="What need is, in words that a reviewer can check.")


class Data(Section):
    path: v.Text | None = Field(None, description="Relative to the spec. --data or data= takes its place.")
    population: v.Text = Field(description="Who the rows are, and how they were held out.")
    id: v.Text | None = Field(None, description="A column that is unique to each row.")
    cluster: v.Text | None = Field(None, description="Rows that share this value are not independent.")
    weight: v.Text | None = Field(None, description="How many cases each row stands for.")
    exposure: v.Text | None = Field(None, description="The time or volume at risk in each row.")
    segments: tuple[v.Text, ...] = Field((), description="Columns whose groups are each measured.")
    period: v.Text | None = Field(None, description="A column of periods, each measured like a segment.")
    need: Need | None = Field(
        None, description="Who needs the review, where the target only stands in for that."
    )
    contracts: tuple[v.Text, ...] = Field((), description="pandera YAML or Great Expectations JSON files.")
    join: tuple[v.Text, ...] = Field((), description="Files with more columns, matched one to one on id.")
    sheet: v.Text | None = Field(None, description="The sheet of a workbook.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, if the file leaves doubt.")

    @property
    def groupings(self) -> tuple[str, ...]:
        """The segment columns, then the period."""
        return tuple(dict.fromkeys([*self.segments, *([self.period] if self.period else [])]))


class Economics(Section):
    cost_per_review: v.Amount = Field(ge=0)
    effectiveness: v.Share = Field(description="The share of a reviewed row's cost that review saves.")
    value_per_event: v.Amount | None = Field(None, gt=0, description="An event's cost, for an event target.")


class UseSection(Section):
    require: tuple[Requirement, ...] = Field(min_length=1, description="What the data must show.")
    screen: tuple[Requirement, ...] = Field((), description="What the data must not show to be missed.")

    @property
    def tests(self) -> tuple[Requirement, ...]:
        return (*self.require, *self.screen)


class ReviewQueue(UseSection):
    capacity: v.Capacity | None = Field(None, description="The share (5%) or count (200) that is reviewed.")
    capacity_per: tuple[v.Text, ...] = Field((), description="Each combination of these has its own queue.")
    cutoff: v.Number | None = Field(None, description="Scores at or above this are reviewed.")
    economics: Economics | None = None


class CostEstimation(UseSection):
    large_loss_cap: v.Amount | None = Field(None, gt=0, description="Where capped metrics limit each amount.")
    large_loss_load: v.Load | None = Field(None, description="What losses above the cap add to capped ones.")
    tweedie_power: v.TweediePower = 1.5


if TYPE_CHECKING:
    IntendedUse = Section
else:
    IntendedUse = create_model(
        "IntendedUse",
        __base__=Section,
        **{
            name: ((ReviewQueue if use.has_queue else CostEstimation) | None, None)
            for name, use in USES.items()
        },
    )


class Acknowledgement(Section):
    finding: v.FindingCode
    reason: v.Text = Field(description="Why the figures can be trusted all the same.")


class Statement(Section):
    text: v.Text | None = None
    asserts: v.QuestionName
    cites: tuple[v.MetricName, ...] = Field(min_length=1)


class Spec(Section):
    version: v.Version
    model: Model
    target: Target
    data: Data
    baselines: dict[v.Text, Predictor] = Field(default_factory=dict)
    intended_use: IntendedUse
    statements: tuple[Statement, ...] = Field((), description="What people say of the model.")
    documents: tuple[v.Text, ...] = Field((), description="Model cards and memos, held to the same rule.")
    acknowledge: tuple[Acknowledgement, ...] = Field((), description="Blocking findings that are explained.")
    extends: v.Text | None = Field(None, description="A file of shared keys. Mappings merge; lists do not.")
    confidence: v.Confidence = Field(0.95, description="95% by default; none judges the bare value.")

    _source: Document = PrivateAttr()

    @property
    def source(self) -> Document:
        return self._source

    def resolve(self, path: str) -> Path:
        """A path in the spec is relative to the spec."""
        return self.source.path.parent / Path(path).expanduser()

    @property
    def files(self) -> list[Path]:
        """Every input that the spec names."""
        named = (self.data.path, *self.data.join, *self.data.contracts, *self.documents)
        return [self.resolve(path) for path in named if path]

    @property
    def uses(self) -> dict[str, ReviewQueue | CostEstimation]:
        return {use: section for use in USES if (section := getattr(self.intended_use, use))}

    @property
    def queue(self) -> ReviewQueue | None:
        return next((each for each in self.uses.values() if isinstance(each, ReviewQueue)), None)

    @property
    def cost(self) -> CostEstimation | None:
        """The first use that has amounts. Each spec of `surveys` has at most one."""
        return next((each for each in self.uses.values() if isinstance(each, CostEstimation)), None)

    @property
    def ranks_rates(self) -> bool:
        return all(USES[use].ranks_rates for use in self.uses)

    def with_uses(self, uses: Mapping[str, UseSection | None]) -> Self:
        """The same spec with those uses and no other."""
        sections = self.intended_use.model_copy(update=dict.fromkeys(USES) | dict(uses))
        return self.model_copy(update={"intended_use": sections})

    def only(self, uses: Collection[str]) -> Self:
        return self.with_uses({use: section for use, section in self.uses.items() if use in uses})

    @property
    def surveys(self) -> list[Self]:
        """The spec split so that the uses of each part share one order of the rows and one setting."""
        parts: list[list[str]] = []
        for name in self.uses:
            use = USES[name]
            for part in parts:
                if all(
                    USES[other].ranks_rates == use.ranks_rates and USES[other].has_queue != use.has_queue
                    for other in part
                ):
                    part.append(name)
                    break
            else:
                parts.append([name])
        return [self.only(part) for part in parts]

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        """The model, then its baselines."""
        return (self.model, *self.baselines.values())

    def predictor_number(self, baseline: str) -> int:
        return 1 + list(self.baselines).index(baseline)

    def criteria(self, use: str) -> tuple[list[Criterion], list[Criterion]]:
        """The use's requirements, and its screens."""
        section = self.uses[use]
        return (
            [each.criterion(self.confidence) for each in section.require],
            [each.criterion(self.confidence) for each in section.screen],
        )

    def lacks(self, metric: Metric, use: str | None = None) -> str | None:
        """What the spec must add to measure the metric under that use, or under any that admits it."""
        if use is None:
            fitting = [each for each in USES if evidence.admits(each, metric)]
            found = [self.lacks(metric, each) for each in fitting if each in self.uses]
            return (found[0] if all(found) else None) if found else self.lacks(metric, fitting[0])
        section, target = getattr(self.intended_use, use), self.target
        for need in metric.needs:
            match need:
                case "amounts" if not target.is_amount:
                    return "an amount target"
                case "threshold" if target.is_amount and target.high_cost_threshold is None:
                    return "target.high_cost_threshold"
                case "need" if not self.data.need:
                    return "data.need"
                case "economics" | "large_loss_cap" | "large_loss_load":
                    if section and need not in type(section).model_fields:
                        return f"a {need}, which {use} does not take"
                    if section is None or getattr(section, need) is None:
                        return f"{use}.{need}"
        return None

    def metrics(self, use: str, predictor: Predictor) -> list[Metric]:
        """What is measured of that predictor under that use."""
        return [
            metric
            for metric in METRICS.values()
            if evidence.admits(use, metric)
            and evidence.bears(predictor.output, metric)
            and not self.lacks(metric, use)
        ]

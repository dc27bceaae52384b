"""A requirement or screen: as typed, as a `Criterion`, and in words."""

from collections.abc import Iterable
from dataclasses import replace

from pydantic import Field

from governance.assessment import Criterion
from governance.metrics.metric import Metric, Scale
from governance.metrics.registry import METRICS
from governance.spec import validation as v
from governance.spec.validation import Section
from governance.wording import listed

TESTS = ("at_least", "at_most", "between", "beats", "no_worse_than")


def is_proportion(metric: Metric) -> bool:
    """Whether a percentage is a value of the metric itself."""
    return metric.range[1] == 1 or metric.ideal == 1


class Requirement(Section):
    metric: v.MetricName
    at_least: v.Limit | None = None
    at_most: v.Limit | None = None
    between: v.Band | None = None
    beats: v.Text | None = Field(None, description="The name of a baseline.")
    no_worse_than: v.Text | None = Field(None, description="The name of a baseline.")
    by: v.Limit | None = Field(
        None,
        description="A margin against the baseline. On money or deviance, 1% is of the baseline's value.",
    )
    per: v.Text | None = Field(
        None, description="A segment, the period or predicted_decile; every group must meet the test."
    )
    excepted: tuple[v.Text, ...] = Field((), alias="except", description="Groups left out, and so unproven.")
    relative_to: v.Text | None = Field(None, description="Test each group's value over this group's.")
    confidence: v.Confidence = Field(None, description="Takes the place of the spec's confidence.")

    @property
    def baseline(self) -> str | None:
        return self.beats or self.no_worse_than

    @property
    def limits(self) -> tuple[float | None, float | None]:
        if self.baseline:
            margin = self.by.value if self.by else 0
            return float(margin if self.beats else -margin), None
        low, high = self.between or (self.at_least, self.at_most)
        return float(low.value) if low else None, float(high.value) if high else None

    def criterion(self, confidence: float | None = None) -> Criterion:
        """`confidence` holds unless the requirement gives its own."""
        low, high = self.limits
        return Criterion(
            metric=self.metric.name,
            at_least=low,
            at_most=high,
            baseline=self.baseline,
            per=self.per,
            confidence=self.confidence if "confidence" in self.model_fields_set else confidence,
            strict=bool(self.beats) and low == 0,
            of_baseline=bool(self.by and self.by.percent and low) and not is_proportion(self.metric),
            relative_to=self.relative_to,
            excepted=self.excepted,
        )


def by_chance(
    metric: Metric, queue_share: float | None, event_rate: float | None, lift: float = 1.0
) -> float | None:
    """What a random order gives, or for R² the mean, where these two shares are enough to tell.

    A random order has a `lift` above 1 where the riskier queues get more of the slots.
    """
    name, fixed = metric.twin or metric.name, {"auc": 0.5, "gini": 0.0, "lift": 1.0, "r2": 0.0}
    in_queue = dict.fromkeys(("capture", "amount_capture", "need_capture"), queue_share)
    of_events = dict.fromkeys(("precision", "average_precision"), event_rate)
    value = (fixed | in_queue | of_events).get(name)
    return value * lift if value and name in ("capture", "lift", "precision") else value


def easy_mark(criterion: Criterion, unit: str | None) -> str:
    metric = METRICS[criterion.metric]
    naive = "Predicting the mean for every row" if metric.question.output else "A random order"
    return f"{naive} would meet {metric.title} {described(criterion, unit)}, so that shows no skill."


def implied(floor: Criterion, given: Iterable[Criterion]) -> bool:
    """Whether meeting all of `given` means meeting `floor`."""

    def subject(each: Criterion) -> tuple[object, ...]:
        return each.metric, each.baseline, each.per, each.relative_to

    low, high = floor.at_least, floor.at_most
    alike = [
        each
        for each in given
        if subject(each) == subject(floor)
        and set(each.excepted) <= set(floor.excepted)
        and (each.confidence or 0) >= (floor.confidence or 0)
        # Margins of different kinds compare only across zero.
        and (each.of_baseline == floor.of_baseline or (low or 0) <= 0 <= (each.at_least or 0))
    ]
    return (low is None or any(each.at_least is not None and each.at_least >= low for each in alike)) and (
        high is None or any(each.at_most is not None and each.at_most <= high for each in alike)
    )


def scale_of(criterion: Criterion, unit: str | None) -> Scale:
    """How to write the figure that the criterion's limits are on."""
    metric = METRICS[criterion.metric]
    if criterion.relative_to:
        metric = replace(metric, unit="times")
    elif criterion.of_baseline:
        metric, unit = replace(metric, unit="share"), None
    limits = tuple(end for end in (criterion.at_least, criterion.at_most) if end is not None)
    kind = _ShareOfBaseline if criterion.of_baseline else Scale
    return kind(metric, unit, bool(criterion.baseline), limits)


class _ShareOfBaseline(Scale):
    def _text(self, value: float, digits: int | None) -> str:
        return super()._text(value, digits).replace(" points", "%")


def goal(criterion: Criterion, unit: str | None = None) -> str:
    """The limits in words, as in "at least 20%" or "beats prior_cost"."""
    scale = scale_of(criterion, unit)
    if rival := criterion.baseline:
        margin = criterion.at_least or 0
        by = scale.limit(margin)[1:]
        if margin > 0 or criterion.strict:
            return f"beats {rival}" + (f" by {by}" if margin else "")
        return f"no worse than {rival}" + (f", within {by}" if margin else "")
    low, high = (None if end is None else scale.limit(end) for end in (criterion.at_least, criterion.at_most))
    limits = f"between {low} and {high}" if low and high else f"at least {low}" if low else f"at most {high}"
    return limits + (f" that of {criterion.relative_to}" if criterion.relative_to else "")


def described(criterion: Criterion, unit: str | None = None) -> str:
    """The limits and the groups, as in "between 0.7 and 1.3 per sex, except Unknown"."""
    groups = f" per {criterion.per}" if criterion.per else ""
    excepted = f", except {listed(criterion.excepted, 'and')}" if criterion.excepted else ""
    return goal(criterion, unit) + groups + excepted

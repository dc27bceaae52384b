"""A measurement and its interval in words, the same in every format."""

import math
from dataclasses import dataclass

from governance.engine.assessment import Assessment, RequirementResult
from governance.metrics.declaration import Metric
from governance.metrics.display import exact, figure, number
from governance.metrics.measurement import Measurement
from governance.metrics.registry import METRICS

NO_VALUE = "no value"
NO_INTERVAL = "no interval"


@dataclass(frozen=True)
class Scale:
    """How one metric's figures are written."""

    metric: Metric
    unit: str | None
    difference: bool = False  # signed, and in points where the metric is a share
    limits: tuple[float, ...] = ()

    def value(self, measured: Measurement) -> str:
        return NO_VALUE if measured.value is None else self.write(measured.value)

    def lead(self, measured: Measurement) -> str:
        """In words, since a lead of +5 on an error metric is a difference of -5."""
        if not measured.value:
            return NO_VALUE if measured.value is None else "the same"
        return f"{self.write(measured.value)[1:]} {'better' if measured.value > 0 else 'worse'}"

    def interval(self, measured: Measurement) -> str:
        if measured.low is None or measured.high is None:
            return "" if measured.value is None else NO_INTERVAL
        suffix = " points" if self.metric.unit == "share" else f" {self.unit}"
        return f"{self.write(measured.low).removesuffix(suffix)} to {self.write(measured.high)}"

    def write(self, value: float) -> str:
        """With as many digits as it takes: 0.7496 must not read as 0.750 beside a limit of 0.75."""
        digits = 3
        while digits < 12 and not all(_same_side(value, limit, digits) for limit in self.limits):
            digits += 1
        return self._text(value, digits)

    def limit(self, value: float) -> str:
        return self._text(value, None)

    def _text(self, value: float, digits: int | None) -> str:
        text = figure(self.metric, value, self.unit, digits)
        if not self.difference:
            return text
        if self.metric.unit == "share":
            text = f"{text.removesuffix('%')} points"
        return f"+{text}" if value > 0 else text


def _same_side(value: float, limit: float, digits: int) -> bool:
    if math.isclose(value, limit, rel_tol=1e-12):  # what is left is rounding in the sums
        return True
    rounded = float(number(value, digits).replace(",", ""))
    return (rounded > limit, rounded < limit) == (value > limit, value < limit)


def scale_of(assessment: Assessment, metric: str, *, difference: bool = False) -> Scale:
    return Scale(METRICS[metric], assessment.target.unit, difference)


def requirement_scale(assessment: Assessment, requirement: RequirementResult) -> Scale:
    limits = tuple(limit for limit in (requirement.at_least, requirement.at_most) if limit is not None)
    return Scale(METRICS[requirement.metric], assessment.target.unit, bool(requirement.baseline), limits)


def level(confidence: float | None) -> str:
    """The level of the intervals, which are shown at 95% where they are not judged."""
    return f"{exact(100 * (confidence or 0.95))}%"


def percent(share: float) -> str:
    return f"{number(100 * share)}%"


def round_percent(share: float) -> str:
    """'5%' for 713 rows of 14,266: a whole number of rows seldom makes a round share."""
    return f"{exact(float(f'{100 * share:.3g}'))}%"


def cases(count: float) -> str:
    """A number of rows or, with weights, of the cases that they stand for."""
    return f"{count:,.0f}" if float(count).is_integer() else number(count)


def typed_money(value: float, unit: str | None) -> str:
    return f"{exact(value)} {unit or ''}".rstrip()

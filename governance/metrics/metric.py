"""What a metric's declaration holds, and how its figures are written."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Literal, Protocol

from governance.assessment import Measurement
from governance.metrics import terms as t
from governance.metrics.questions import (
    RANKING,
    Question,
)
from governance.wording import exact, number

Need = Literal["amounts", "threshold", "economics", "large_loss_cap", "large_loss_load", "need"]
SettingKey = Literal["capacity", "large_loss_cap", "large_loss_load", "tweedie_power"]
AMOUNTS = (t.NON_ZERO, t.EXPOSURE)
NO_VALUE = "no value"
NO_INTERVAL = "no interval"


class Totals(Protocol):
    """Weighted totals, by term. Formulas use arithmetic alone, so that they can be differentiated."""

    @property
    def setting(self) -> t.Setting: ...

    def __getitem__(self, term: t.Term) -> Any: ...


@dataclass(frozen=True)
class Undefined:
    """A case in which a metric has no value, or no interval."""

    reason: str
    when: Callable[[Totals], Any]
    of_the_model: bool = False  # the predictions cause it, and not a lack of data


@dataclass(frozen=True)
class Metric:
    """A formula over totals, and the one question that it answers. It has a row in `intervals.ALLOWANCES`."""

    name: str
    title: str
    question: Question
    sentence: str
    formula: Callable[[Totals], Any]
    better: Literal["higher", "lower", "closer"]
    unit: Literal["number", "share", "times", "money"] = "number"
    range: tuple[float, float] = (-inf, inf)
    ideal: float = 0.0  # what "closer" is measured from
    other_names: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()  # of the spec
    settings: tuple[SettingKey, ...] = ()  # its value turns on these
    undefined: tuple[Undefined, ...] = ()
    no_interval: tuple[Undefined, ...] = ()
    # An interval needs enough rows of each of these kinds.
    rests_on: tuple[t.Term, ...] = ()
    # For a metric that averages over these kinds of row: one more could always be the worst or the best.
    share_of: tuple[t.Term, ...] = ()
    # The per-row loss, if a heavy tail can make its variance infinite and so rule out an interval.
    loss: t.Term | None = None
    twin: str | None = None  # the plain metric that this is, on the amounts that `capping` gives
    capping: t.Capping = t.Capping.NONE

    @property
    def rests_on_cap(self) -> bool:
        """Whether its interval keeps room for losses at the cap. An order has `share_of` for that."""
        return "large_loss_cap" in self.needs and self.question is not RANKING

    @property
    def is_ratio_of_amounts(self) -> bool:
        return self.ideal == 1 and self.question.output == "amount"

    def kinds(self, setting: t.Setting) -> tuple[t.Term, ...]:
        """`rests_on`, in that setting. With no queue, an order of amounts has no need of events."""
        if self.question is not RANKING or setting.queues or not setting.amount_target:
            return self.rests_on
        return (*self.rests_on, t.EXPOSURE) if "threshold" in self.needs else AMOUNTS


def figure(metric: Metric, value: float, unit: str | None, digits: int | None = 3) -> str:
    """A metric's value in its own unit. `digits=None` shows a limit as typed."""
    scaled = 100 * value if metric.unit == "share" else value
    text = exact(scaled) if digits is None else number(scaled, digits)
    suffix = {"share": "%", "times": "x", "money": f" {unit}" if unit else "", "number": ""}
    return text + suffix[metric.unit]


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

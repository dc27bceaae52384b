"""What a metric's declaration holds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from governance.metrics.questions import Question
from governance.metrics.terms import Setting, Term


class Totals(Protocol):
    """Weighted totals, by term. Formulas use arithmetic alone, so that they can be differentiated."""

    @property
    def setting(self) -> Setting: ...

    def __getitem__(self, term: Term) -> Any: ...


@dataclass(frozen=True)
class Undefined:
    """A case in which a metric has no value."""

    reason: str
    when: Callable[[Totals], Any]


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    question: Question
    sentence: str
    formula: Callable[[Totals], Any]
    better: Literal["higher", "lower", "closer"]
    unit: Literal["number", "share", "times", "money"] = "number"
    range: tuple[float, float] = (-math.inf, math.inf)
    ideal: float = 0.0  # what "closer" is measured from
    other_names: tuple[str, ...] = ()
    needs: Literal["amounts", "economics", "large_loss_cap"] | None = None
    undefined: tuple[Undefined, ...] = ()
    # An interval needs enough rows of each of these kinds.
    rests_on: tuple[Term, ...] = ()
    # How the metric grows with one large amount, which decides what a heavy tail does to its interval.
    tail: Literal["bounded", "linear", "deviance", "squared", "capped"] = "bounded"

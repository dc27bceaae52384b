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
    """A case in which a metric has no value, or no interval."""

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
    setting: Literal["capacity", "large_loss_cap", "tweedie_power"] | None = None  # its value turns on this
    undefined: tuple[Undefined, ...] = ()
    no_interval: tuple[Undefined, ...] = ()
    # An interval needs enough rows of each of these kinds.
    rests_on: tuple[Term, ...] = ()
    # For a metric that averages over these kinds of row: one more could always be the worst or the best.
    share_of: tuple[Term, ...] = ()
    # The per-row loss, if a heavy tail can make its variance infinite and so rule out an interval.
    loss: Term | None = None
    # An interval is widened for rows that the sample happens to lack: by `allowance` times the pull of the
    # most influential row or, if that is more, by `tail_allowance` times the unseen tail of the amounts (for
    # a value, and for a difference). Each is near the least with which benchmarks/coverage.py passes.
    allowance: float = 1
    tail_allowance: tuple[float, float] = (0, 0)

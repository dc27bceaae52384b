"""From a figure's standard error and skew to its interval, and the cases in which none can be trusted.

docs/methods.md works through every step.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from governance.assessment import Measurement
from governance.metrics import terms as t
from governance.table.blocks import Floats

UNBOUNDED = (-math.inf, math.inf)
MIN_PEOPLE = 30
MIN_OF_A_KIND = 20
MIN_AT_CAP = 5
MIN_SQUARED_TAIL = 3.0
# Errors can be heavy where amounts are not. Their index reads lower, as they start from zero.
MIN_ERROR_TAIL = 2.0
# Where the mean itself may be infinite, an interval is very wide rather than absent.
MOST_ALLOWANCE = 60.0


class Allowance(NamedTuple):
    """How far a 95% bound is moved out for large rows that the sample happens to lack:

        min(max(least, tail x unseen_tail(amounts)), MOST_ALLOWANCE) x the largest influence on that side

    `tail` is for a value and `paired_tail` for a difference. They apply to amounts, and not to events.
    """

    least: float
    tail: float = 0
    paired_tail: float = 0

    def times(self, unseen: float, *, paired: bool) -> float:
        tail = self.paired_tail if paired else self.tail
        return min(max(self.least, tail * unseen), MOST_ALLOWANCE) if tail else self.least


# Each is near the least with which benchmarks/coverage.py passes. A capped metric takes its twin's.
ALLOWANCES = {
    "auc": Allowance(0.5),
    "average_precision": Allowance(1),
    "gini": Allowance(0.5, 1.5, 1.5),
    "capture": Allowance(1),
    "precision": Allowance(1),
    "lift": Allowance(1),
    "amount_capture": Allowance(1, 0.3, 1.2),
    "net_value": Allowance(1, 1.3, 1.2),
    "selection_rate": Allowance(1),
    "need_capture": Allowance(1),
    "brier": Allowance(0.5),
    "log_loss": Allowance(0.5),
    "event_ratio": Allowance(0.5),
    "rmse": Allowance(2),
    "mae": Allowance(1, 1.3, 0.4),
    "deviance": Allowance(2, 3, 2.5),
    "r2": Allowance(2),
    "total_ratio": Allowance(1, 0.7, 0.3),
    "mean_error": Allowance(1, 1.3, 0.4),
    "observed_load": Allowance(1, 1.3),
    # No verdict rests on a chart's bands.
    "observed_amount": Allowance(0),
    "observed_events": Allowance(0),
    "observed_need": Allowance(0),
}


@dataclass(frozen=True)
class Sketched(Measurement):
    """In a monitored batch, a measurement comes with `Estimate.sketch`."""

    sketch: Floats | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Sealed(Measurement):
    """In a monitored batch, a figure that may not be published is followed all the same."""

    own: Sketched | None = field(default=None, compare=False, repr=False)


def withheld(measured: Measurement, reason: str) -> Measurement:
    return (
        Sealed(reason=reason, own=measured) if isinstance(measured, Sketched) else Measurement(reason=reason)
    )


class _Bounds(NamedTuple):
    low: float
    high: float
    # The same with no allowance.
    sampling_low: float
    sampling_high: float

    def measured(self, value: float, se: float, sketch: Floats | None) -> Measurement:
        # Two digits, since an allowance comes from one person's rows.
        down, up = (
            float(f"{max(each, 0):.2g}")
            for each in (self.sampling_low - self.low, self.high - self.sampling_high)
        )
        measured = Measurement(value, se, self.low, self.high, allowance_low=down, allowance_high=up)
        return measured if sketch is None else Sketched(**vars(measured), sketch=sketch)


@dataclass(frozen=True)
class Estimate:
    """A figure, with all that its interval needs at any confidence."""

    value: float | None
    reason: str | None = None  # why there is no value, or else no interval
    se: float = 0.0
    skew: float = 0.0
    people: int = 0
    range: tuple[float, float] = UNBOUNDED
    # How far down and up one person of a kind that the sample happens to lack could move the value.
    unseen: tuple[float, float] = (0.0, 0.0)
    # What is added below and above a 95% interval: see `Allowance`.
    allowance: tuple[float, float] = (0.0, 0.0)
    sketch: Floats | None = field(default=None, compare=False, repr=False)  # see `influence._sketches`

    def scaled(self, sign: int, shift: float = 0.0) -> Estimate:
        """sign x (this figure + shift)."""
        if self.value is None:
            return self
        least, most = sorted(sign * (end + shift) for end in self.range)
        moved = replace(self, value=sign * (self.value + shift) + 0.0, range=(least, most))
        if sign > 0:
            return moved
        sketch = None if self.sketch is None else -self.sketch
        return replace(
            moved, sketch=sketch, skew=-self.skew, unseen=self.unseen[::-1], allowance=self.allowance[::-1]
        )

    def at(self, confidence: float) -> Measurement:
        """The value with its two-sided interval."""
        if self.value is None or self.reason:
            return Measurement(self.value, reason=self.reason)
        return self.bounds(self.value, confidence).measured(self.value, self.se, self.sketch)

    def bounds(self, value: float, confidence: float) -> _Bounds:
        """The wider of Student's interval and Hall's, moved out by the allowance and for unseen people."""
        z = _t_quantile(confidence, self.people - 1)
        least, most = self.range if self.range[0] <= value <= self.range[1] else UNBOUNDED
        ends = (
            *_student(value, z * self.se, least, most),
            value - self.se * _hall(z, self.skew),
            value - self.se * _hall(-z, self.skew),
        )
        sampling = low, high = max(min(ends), least), min(max(ends), most)
        down, up = (
            each * expected_if_absent(confidence) / expected_if_absent(0.95) for each in self.allowance
        )
        low, high = low - _short_of(down, low - least), high + _short_of(up, most - high)
        # This keeps an interval open around a perfect score, where the standard error is zero.
        down, up = (each * expected_if_absent(confidence) for each in self.unseen)
        return _Bounds(max(min(low, value - down), least), min(max(high, value + up), most), *sampling)


@dataclass(frozen=True)
class Ratio:
    """One figure over another that is above zero, with an interval that is recovered from their own.

    This is Fieller's interval, with each figure's distance to its own bound in place of z x se (the method
    of variance estimates recovery, MOVER). So it keeps the skew and the allowances of both.
    """

    numerator: Estimate
    denominator: Estimate
    covariance: float
    whose: str  # names the denominator

    @property
    def value(self) -> float | None:
        top, bottom = self.numerator.value, self.denominator.value
        return None if top is None or bottom is None or bottom <= 0 else top / bottom

    @property
    def reason(self) -> str | None:
        """Why there is no value, or no interval at any confidence."""
        top, bottom = self.numerator, self.denominator
        if top.value is not None and bottom.value is not None and bottom.value <= 0:
            return f"the value for {self.whose} is not above zero, so nothing can be a share of it"
        if top.value is None or (top.reason and bottom.value is not None):
            return top.reason
        return f"for {self.whose}, {bottom.reason}" if bottom.reason else None

    def at(self, confidence: float) -> Measurement:
        """The value with its two-sided interval."""
        top, bottom = self.numerator, self.denominator
        if top.value is None or bottom.value is None or self.reason:
            return Measurement(self.value, reason=self.reason)
        x, y = top.value, bottom.value
        tops, bottoms = top.bounds(x, confidence), bottom.bounds(y, confidence)
        if bottoms.low <= 0:
            reason = f"the interval for {self.whose} reaches zero, so a share of it has no bound"
            return Measurement(x / y, reason=reason)
        correlation = min(max(self.covariance / (top.se * bottom.se), -1), 1) if top.se * bottom.se else 0.0

        def bound(side: int, *, allowing: bool) -> float:
            """The ratio R, on that side, at which (x - R y)^2 = d1^2 + R^2 d2^2 - 2 R c."""
            at = side if allowing else side + 2
            other = 1 - side if tops[at] >= 0 else side  # the side of y that moves the ratio the same way
            d1, d2 = abs(tops[at] - x), abs(bottoms[other if allowing else other + 2] - y)
            c = correlation * abs(tops[side + 2] - x) * abs(bottoms[other + 2] - y)  # allowances never cancel
            ratio, sign = x / y, 2 * side - 1
            a, b = y * y - d2 * d2, sign * (ratio * d2 * d2 - c)
            variance = max(d1 * d1 + (ratio * d2) ** 2 - 2 * ratio * c, 0)
            root = math.sqrt(max(b * b + a * variance, 0))
            if b > 0 and a > 0:
                return ratio + sign * (b + root) / a
            return ratio + sign * (variance / (root - b) if root > b else 0)

        found = _Bounds(*(bound(side, allowing=allowing) for allowing in (True, False) for side in (0, 1)))
        own, others = top.se, x / y * bottom.se
        sketch = (
            None if top.sketch is None or bottom.sketch is None else (top.sketch - x / y * bottom.sketch) / y
        )
        return found.measured(
            x / y, math.sqrt(max(own**2 + others**2 - 2 * correlation * own * others, 0)) / y, sketch
        )


Uncertain = Estimate | Ratio


def least(estimates: Sequence[Uncertain], confidence: float) -> Measurement:
    """The smallest of several figures. It is shown to clear a floor only if each of them is.

    Where there are several they make a lead, and the first is the difference, which no lead can exceed.
    """
    measured = [estimate.at(confidence) for estimate in estimates]
    smallest = min(measured, key=lambda each: -math.inf if each.value is None else each.value)
    if lacking := next((each for each in measured if each.reason), None):
        return Measurement(smallest.value, reason=lacking.reason)
    lows = [(each.low or 0.0, each.allowance_low) for each in measured]
    highs = [(each.high or 0.0, each.allowance_high) for each in measured]
    (low, down), (high, up) = max(min(lows), min(lows[0], (-highs[0][0], highs[0][1]))), min(highs)
    return replace(smallest, low=low, high=high, allowance_low=down, allowance_high=up)


def expected_if_absent(confidence: float) -> float:
    """The rule of three: with no row of some kind seen, up to -log(alpha / 2) may be expected; 3.7 at 95%."""
    return -math.log((1 - confidence) / 2)


def _short_of(step: float, room: float) -> float:
    """A step towards a bound shrinks as it nears it, as a share does when its total grows."""
    return step / (1 + step / room) if room > 0 else 0.0


@cache
def _t_quantile(confidence: float, freedom: int) -> float:
    """Student's t by Fisher's expansion in 1 / freedom, which spares importing SciPy.

    From 29 degrees it is within 0.01% up to a confidence of 99.99999%.
    """
    z = -NormalDist().inv_cdf((1 - confidence) / 2)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def _student(value: float, half_width: float, least: float, most: float) -> tuple[float, ...]:
    """Symmetric on the logit scale between two bounds, and on the log scale beside one."""
    below, above = value - least, most - value
    if 0 in (below, above) or min(below, above) == math.inf:
        return value - half_width, value + half_width
    stretch = math.exp(min(half_width * (1 / below + 1 / above), 30))
    factors = (1 / stretch, stretch)
    if above == math.inf:
        return tuple(least + below * factor for factor in factors)
    if below == math.inf:
        return tuple(most - above * factor for factor in factors)
    return tuple(most - (most - least) / (1 + below / above * factor) for factor in factors)


def _hall(z: float, skew: float) -> float:
    """The inverse of Hall's (1992) cubic, which takes the skew k out of a studentised mean T:

    g(T) = T + k T^2 / 3 + k^2 T^3 / 27 + k / 6 is nearly normal.
    """
    if abs(skew) < 1e-6:
        return z
    return 3 * (math.cbrt(1 + skew * (z - skew / 6)) - 1) / skew


_SIZES = {t.CASES: "weight", t.EXPOSURE: "exposure", t.PREDICTED_SIZE: "predicted total"}
_KINDS = {
    t.EVENTS: "with an event",
    t.NON_EVENTS: "without an event",
    t.QUEUED: "in the queue",
    t.NON_ZERO: "with an amount other than zero",
    t.NEED: "in need",
}


def too_few(people: float, effective: Mapping[t.Term, float], noun: str) -> str | None:
    """Why these counts allow no interval, with what would do. `noun` is rows or clusters."""
    if people < MIN_PEOPLE:
        return f"an interval needs at least {MIN_PEOPLE} {noun}, and has {people:.0f}"
    for term, held in effective.items():
        needed, count = MIN_PEOPLE if term is t.CASES else MIN_OF_A_KIND, math.floor(held + 1e-6)
        if count >= needed:
            continue
        if term in _SIZES:
            carried = f"a few {noun} carry most of the {_SIZES[term]}"
            return f"{carried}, so they count as {count} where an interval needs {needed}"
        reason = f"an interval needs at least {needed} {noun} {_KINDS[term]}, and has in effect {count}"
        if count and term is not t.QUEUED:
            reason += f"; about {math.ceil(10 * needed / held) / 10:g} times as many {noun} would give that"
        return reason
    return None


def tail_of(largest: Floats, rows: float) -> Floats:
    """The largest sqrt(rows) values above zero, and the one below them."""
    tail = largest[: math.isqrt(round(rows)) + 1]
    return tail[tail > 0]


def hill_index(tail: Floats) -> float:
    """Hill's estimator: 1 / mean(log(x_i / x_last)). Moments of this order and above are infinite."""
    mean_excess = float(np.log(tail[:-1] / tail[-1]).mean()) if len(tail) > 1 else 0.0
    return 1 / mean_excess if mean_excess > 0 else math.inf


def cautious_index(tail: Floats, errors: float = 2) -> float:
    """Hill's index, so many standard errors low: a sample that lacks large amounts looks light-tailed too."""
    return hill_index(tail) / (1 + errors / math.sqrt(max(len(tail) - 1, 1)))


def unseen_tail(amounts: Floats, cap: float, whole_index: float) -> float:
    """The amounts that a group may lack, in multiples of its largest, M.

    A Pareto tail of index a, fitted to k amounts above u, has a largest of about E = u k^(1 / a), and holds
    E (1 - (M / cap)^(b - 1)) / (b - 1) beyond that. Here b is the whole sample's cautious index, but kept
    from one to two standard errors under the group's own, as one group's tail may be heavier than the rest.
    """
    index = hill_index(amounts)
    if index == math.inf or amounts[0] >= cap:
        return 0.0
    expected_largest = float(amounts[-1] / amounts[0]) * math.pow(len(amounts) - 1, 1 / max(index, 1))
    power = min(max(whole_index, cautious_index(amounts)), cautious_index(amounts, 1)) - 1
    room = math.log(cap / amounts[0])
    return expected_largest * (-math.expm1(-power * room) / power if power else room)


def too_heavy(amounts: Floats, squared_errors: Floats, cap: float) -> str | None:
    """The tail rule for squared errors, on the two tails. `cap` is infinite if none applies.

    A cap that several amounts reach ends their tail. Only that many of the errors are then left to judge.
    """
    if (reaching := np.count_nonzero(amounts >= cap)) >= MIN_AT_CAP:
        amounts, squared_errors = amounts[:reaching], squared_errors[:reaching]
    index, subject, needed = hill_index(np.minimum(amounts, cap)), "amounts", MIN_SQUARED_TAIL
    if index >= needed:
        index, subject, needed = 2 * hill_index(squared_errors), "errors", MIN_ERROR_TAIL
    if index >= needed:
        return None
    return (
        f"the largest {subject} are too heavy-tailed for any interval on squared errors to hold "
        f"(their tail index is under {needed:g})"
    )

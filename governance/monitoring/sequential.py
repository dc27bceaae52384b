"""The test that raises an alarm. It sees figures and their intervals, and knows nothing of metrics.

Each batch with outcomes is a look, which spends a part of FALSE_ALARMS. The parts add up to FALSE_ALARMS
over any number of looks, so by the union bound that is the most chance of ever raising a false alarm,
however the looks, figures and windows depend on one another.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, median

import numpy as np

from governance.assessment import Measurement
from governance.monitoring.result import Trend
from governance.table.blocks import Floats

FALSE_ALARMS = 0.05
# How many of the latest batches are pooled. A metric's small bias in each batch does not shrink with
# pooling, so no window is longer than the last.
WINDOWS = (1, 3, 5, 12, 24)
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Point:
    """One figure in one batch."""

    value: float
    down: float  # the standard error that its interval implies below the value, or its own if that is more
    up: float  # and above it; the two differ where the figure is skewed
    weight: float  # the batch's size
    # A count sketch of each member's influence on the figure. The cosine of two estimates the figures'
    # correlation. None if it is not known.
    sketch: Floats | None = None
    withheld: bool = False

    @staticmethod
    def of(measured: Measurement, confidence: float, weight: float, sketch: Floats | None) -> Point | None:
        """None for a figure with no interval."""
        value, low, high = measured.value, measured.low, measured.high
        if value is None or low is None or high is None:
            return None
        z, se = NormalDist().inv_cdf((1 + confidence) / 2), measured.se or 0
        return Point(value, max((value - low) / z, se), max((high - value) / z, se), weight, sketch)


def spent(looks: int) -> float:
    """How much of FALSE_ALARMS the first so many looks spend: a half in the first 18, and never all."""
    return FALSE_ALARMS * looks / (looks + 18)


def trend(
    points: Sequence[Point], at_least: float | None, at_most: float | None, look: int, share: float
) -> Trend:
    """Test the latest points, oldest first, against the limits.

    `look` counts from 1, and this figure has `share` of that look's part. With weights w that add up to 1,
    a window has z = (miss of sum(w x value)) / sqrt(sum over s and t of w_s w_t r_s r_t C_st), where r is
    each point's standard error on the side that faces the limit, and C their correlation. The values are
    pooled, and not their z: on a heavy tail a batch's standard error moves with its value, so z has a bias.
    """
    points = points[-WINDOWS[-1] :]
    values, down, up, weights = np.array([(p.value, p.down, p.up, p.weight) for p in points]).T
    correlation = _correlation(points)
    sides = [side for side in ((at_least, -1, up), (at_most, 1, down)) if side[0] is not None]
    lengths = sorted({min(length, len(points)) for length in WINDOWS})
    threshold = -NormalDist().inv_cdf((spent(look) - spent(look - 1)) * share / len(sides) / len(lengths))
    found = []
    for limit, sign, errors in sides:
        # A batch that lacks large amounts also looks precise, so none gets less than the usual error.
        usual = median((errors * np.sqrt(weights)).tolist()) / np.sqrt(weights)
        scaled = weights * np.maximum(errors, usual)
        for length in lengths:
            last = slice(-length, None)
            part, total = scaled[last], float(weights[last].sum())
            value = float(weights[last] @ values[last]) / total
            # Batches are never taken to tell more than independent ones would.
            error = math.sqrt(max(part @ correlation[last, last] @ part, part @ part)) / total
            z = sign * (value - (limit or 0)) / max(error, _ROUNDING * max(abs(value), 1))
            found.append(Trend(length, value, z, threshold))
    return max(found, key=lambda each: each.z)


def _correlation(points: Sequence[Point]) -> Floats:
    """Where it is not known, it is taken to be 1, which can only delay an alarm."""
    correlation = np.ones((len(points), len(points)))
    known = [at for at, point in enumerate(points) if point.sketch is not None and point.sketch.any()]
    if known:
        sketches = np.array([points[at].sketch for at in known], float)
        sketches /= np.linalg.norm(sketches, axis=1, keepdims=True)
        correlation[np.ix_(known, known)] = sketches @ sketches.T
    return correlation

"""Figures as a person reads them."""

import math

from governance.metrics.declaration import Metric


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, with thousands marks."""
    if value == 0:
        return "0"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def exact(value: float) -> str:
    """A figure that the user typed, with no digit added or lost."""
    return f"{value:,.12g}"


def money(value: float, unit: str | None) -> str:
    return f"{number(value)} {unit or ''}".rstrip()


def figure(metric: Metric, value: float, unit: str | None, digits: int | None = 3) -> str:
    """A metric's value in its own unit. `digits=None` shows a limit as typed."""
    scaled = 100 * value if metric.unit == "share" else value
    text = exact(scaled) if digits is None else number(scaled, digits)
    suffix = {"share": "%", "times": "x", "money": f" {unit}" if unit else "", "number": ""}
    return text + suffix[metric.unit]

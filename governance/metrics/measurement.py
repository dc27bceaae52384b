"""A figure as it is reported."""

from dataclasses import dataclass

SHOWN_CONFIDENCE = 0.95  # for intervals that are shown and not judged


@dataclass(frozen=True)
class Measurement:
    """Whatever is absent is None, never NaN or 0, and `reason` then says why."""

    value: float | None = None
    se: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

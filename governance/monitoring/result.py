"""The result of monitoring one batch: the body of its signed record, and the JSON that the command prints.

It is a stored format. A field may be added, with a default; none may change or go.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from governance.assessment import Criterion, Finding, Measurement

Status = Literal["alarm", "shifted", "incomplete", "clear"]
# Of a figure against its limit, the worst first. One look by itself would call a 'near' one missed.
Closeness = Literal["alarm", "near", "outside", "inside"]
EXIT_CODES: dict[Status, int] = {"alarm": 1, "shifted": 4, "incomplete": 4, "clear": 0}


@dataclass(frozen=True)
class Trend:
    """The run of latest batches that speaks most against a limit."""

    batches: int
    value: float  # the mean over those batches, weighted by their size
    z: float  # how many standard errors beyond the limit that lies; below zero, it is inside
    threshold: float  # the z that raises an alarm

    @property
    def alarm(self) -> bool:
        return self.z > self.threshold

    @property
    def closeness(self) -> Closeness:
        return "alarm" if self.alarm else "near" if self.z > 1.96 else "outside" if self.z > 0 else "inside"


@dataclass(frozen=True)
class Reading:
    """One figure of this batch: that of all its rows (with no `group`), or of one group."""

    group: str | None
    measured: Measurement
    approved: Measurement | None  # the same figure in the assessment, if it had this group
    at_least: float | None  # the approved limits, or wider where an exception accepted a miss
    at_most: float | None
    trend: Trend | None  # None for a figure with no interval, or where it would give away a withheld one
    withheld_trend: Closeness | None = None  # all that is said of such a trend

    @property
    def closeness(self) -> Closeness | None:
        return self.trend.closeness if self.trend else self.withheld_trend

    @property
    def key(self) -> str:
        """The same in every batch, whichever way it spells the group."""
        return (self.group or "").casefold()


@dataclass(frozen=True, kw_only=True)
class Watched(Criterion):
    """A requirement or screen of the approved spec."""

    test: str
    status: Literal["alarm", "incomplete", "clear"]
    reason: str
    readings: tuple[Reading, ...]

    @property
    def is_near(self) -> bool:
        return self.status == "clear" and any(each.closeness == "near" for each in self.readings)

    @property
    def is_outside(self) -> bool:
        return self.status == "clear" and any(each.closeness == "outside" for each in self.readings)


@dataclass(frozen=True)
class Share:
    label: str
    approved: float
    batch: float | None  # withheld where it rests on few people, or would show such a share by subtraction


@dataclass(frozen=True)
class Shift:
    kind: Literal["scores", "queue", "segment"]
    column: str | None  # of a segment
    psi: float
    beyond_chance: bool
    shifted: bool
    reason: str
    shares: tuple[Share, ...]


@dataclass(frozen=True)
class Monitoring:
    format: Literal[1]
    model: str  # by number
    use: str
    period: str
    status: Status
    reasons: tuple[str, ...]  # plain sentences; the first gives the cause of the status
    rows: int
    outcomes: bool  # if not, performance is unmeasured
    predictions: Literal["supplied", "reproduced"]
    unit: str | None
    digest: str  # of the batch's rows
    requirements: tuple[Watched, ...]
    screens: tuple[Watched, ...]
    shifts: tuple[Shift, ...]
    shift_limit: float
    findings: tuple[Finding, ...]
    sketches: str = ""  # of the readings in their order, encrypted with the monitor's key
    withheld: str = ""  # the figures of those that may not be published, by place, encrypted in the same way

    @property
    def tests(self) -> tuple[Watched, ...]:
        return (*self.requirements, *self.screens)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = to_jsonable_python(self, exclude={"sketches", "withheld"})
        return document

    def to_body(self) -> dict[str, Any]:
        """What is signed and kept, for later batches to build on."""
        return self.to_dict() | {"sketches": self.sketches, "withheld": self.withheld}

    @staticmethod
    def from_dict(document: Mapping[str, Any]) -> Monitoring:
        return _adapter().validate_python(document)


@cache
def _adapter() -> TypeAdapter[Monitoring]:
    return TypeAdapter(Monitoring)


def latest(results: Iterable[Monitoring]) -> list[Monitoring]:
    """Each period's last result, in the order in which those were sent."""
    by_period: dict[str, Monitoring] = {}
    for result in results:
        by_period.pop(result.period.casefold(), None)
        by_period[result.period.casefold()] = result
    return list(by_period.values())


def with_outcomes(results: Iterable[Monitoring]) -> list[Monitoring]:
    """The figures that count. A period sent again with no outcomes does not take back those that it had."""
    return latest(result for result in results if result.outcomes)

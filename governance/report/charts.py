"""The charts, declared once: page.js draws them in a browser, and drawing.py for Word and notebooks.

A declaration chooses what is in view and how each line looks. It computes no figure.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from governance.assessment import Measurement
from governance.report.plain import short

if TYPE_CHECKING:
    from governance.metrics.metric import Scale

Values = Sequence[float | None]
Span = tuple[float, float]

# The page's style sheet and Word's styles take their colours from here too.
COLOURS = {
    "ink": "#17212e",
    "muted": "#566271",
    "rule": "#e1e5ea",
    "wash": "#f5f7f9",
    "model": "#1b559b",
    "zone": "#dfeee5",
    "pass": "#17693f",
    "fail": "#b3261e",
    "inconclusive": "#8a5a00",
    "clear": "#566271",
    "pass-tint": "#edf6f0",
    "fail-tint": "#fcefee",
    "inconclusive-tint": "#fdf5e1",
    "clear-tint": "#f5f7f9",
}


@dataclass(frozen=True)
class Pen:
    """Each line has its own dashes as well as its own colour, for grey print and colour-blind readers."""

    colour: str
    width: float = 1.75
    dashes: tuple[int, ...] = ()


MODEL = Pen(COLOURS["model"], 2.5)
PERFECT = Pen("#8b95a1", 1)
RANDOM = Pen("#8b95a1", 1.25, (1, 4))
_TICK = Pen("#c2610a", 3)
PENS = (
    MODEL,
    Pen("#c2610a", dashes=(7, 4)),
    Pen("#7a4aa8", dashes=(10, 4, 1, 4)),
    Pen("#0b8577", dashes=(3, 4)),
    Pen("#b03a6e", dashes=(15, 5)),
)  # more lines than these cannot be told apart


@dataclass
class Series:
    name: str
    pen: Pen
    x: Values
    y: Values
    low: Values = ()  # with `high`, a band round the line
    high: Values = ()

    def __post_init__(self) -> None:
        self.name = short(self.name)
        self.x, self.y = ([value and drawn(value) for value in values] for values in (self.x, self.y))


def drawn(value: float) -> float:
    """More digits would swell the page, and a share of 1.0000000002 would stretch its axis to 110%."""
    return float(f"{value:.7g}")


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    label: str
    above: bool = False


@dataclass
class Axes:
    x: str  # the axis's name
    y: str

    def __post_init__(self) -> None:
        self.x, self.y = short(self.x, 80), short(self.y, 80)


@dataclass
class Lines(Axes):
    """Curves over a share from 0 to 1 or, with `x_scale`, over any numbers."""

    series: Sequence[Series]
    percent: bool = True  # of `y`
    declared: float | None = None  # the queue's share; the capacity control moves along such a chart
    up_to: float = 1.0
    mark: Mark | None = None
    x_scale: Literal["share", "linear", "log"] = "share"


@dataclass
class Points(Axes):
    """Measurements with their intervals at labelled places, such as bands or periods."""

    labels: Sequence[str]
    observed: Sequence[Measurement]
    series: Sequence[Series] = ()  # what was predicted; their x is the index of a label
    percent: bool = False
    at_least: float | None = None  # the range that meets the limits is shaded
    at_most: float | None = None
    flags: Mapping[int, str] = field(default_factory=dict)  # by index: a word on a point drawn in red
    span: Span | None = None  # of `y`; an interval that leaves it ends in an arrow

    def __post_init__(self) -> None:
        super().__post_init__()
        self.labels = [short(label, 16) for label in self.labels]
        self.span = self.span or self._span()

    def _span(self) -> Span:
        if not self.series:
            return _span(self.observed, _limits(self.at_least, self.at_most))
        # Amounts and rates are drawn from zero. One large loss must not flatten the other bands.
        heights = [each.value for each in self.observed] + [y for line in self.series for y in line.y]
        least, most = (pick([0.0, *(y for y in heights if y is not None)]) for pick in (min, max))
        below_zero = least < 0 or any((each.low or 0) < 0 for each in self.observed)
        return (least - 0.1 * (most - least)) * below_zero, most + 0.4 * (most - least) or 1.0


@dataclass
class Bar:
    label: str
    share: float
    colour: str = MODEL.colour
    before: float | None = None  # a share to compare with, drawn as a tick

    def __post_init__(self) -> None:
        self.label = short(self.label, 24)


@dataclass
class Bars(Axes):
    bars: Sequence[Bar]  # from the bottom up
    before: str = ""  # what the ticks are
    tick: Pen = _TICK


@dataclass(frozen=True)
class Strip:
    """A value and its interval against limits, for a cell of a table. With `ticks`, the column's axis."""

    span: Span
    at_least: float | None = None
    at_most: float | None = None
    guide: float | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    colour: str = MODEL.colour
    labels: Sequence[tuple[float, str]] = ()  # under the limits
    ticks: Literal["percent", "number"] | None = None


Chart = Lines | Points | Bars | Strip


class Strips:
    """The strips of one column, on one scale and against the same limits."""

    def __init__(
        self,
        scale: Scale,
        measurements: Iterable[Measurement],
        at_least: float | None = None,
        at_most: float | None = None,
        guide: float | None = None,
    ) -> None:
        self._scale = scale
        self._limits = _limits(at_least, at_most)
        span = _span(list(measurements), _limits(at_least, at_most, guide))
        self._frame = Strip(span, at_least, at_most, guide)

    def axis(self) -> Strip:
        return replace(self._frame, ticks="percent" if self._scale.metric.unit == "share" else "number")

    def of(self, measured: Measurement, verdict: str = "model", *, labelled: bool = False) -> Strip:
        return replace(
            self._frame,
            value=measured.value,
            low=measured.low,
            high=measured.high,
            colour=COLOURS[verdict],
            labels=[(limit, self._scale.limit(limit)) for limit in self._limits if labelled],
        )


def on_one_scale(charts: Sequence[Points]) -> list[Points]:
    """Charts that stand side by side get the same y axis."""
    ends = [end for chart in charts for end in chart.span or ()]
    return [replace(chart, span=(min(ends), max(ends))) for chart in charts]


def _limits(*limits: float | None) -> list[float]:
    return [limit for limit in limits if limit is not None]


def _span(measurements: Sequence[Measurement], marks: list[float]) -> Span:
    """Every value and limit is in view. One small group's vast interval may run off the edge."""
    points = [*marks, *(each.value for each in measurements if each.value is not None)] or [0.0]
    low, high = min(points), max(points)
    intervals = [
        (each.low, each.high) for each in measurements if each.low is not None and each.high is not None
    ]
    if intervals:
        widths = sorted(end - start for start, end in intervals)
        reach = max(high - low, 2 * widths[len(widths) // 2])
        low = min(low, max(low - reach, min(start for start, _ in intervals)))
        high = max(high, min(high + reach, max(end for _, end in intervals)))
    margin = 0.15 * (high - low) or 0.1 * abs(high) or 1.0
    return low - margin, high + margin

"""Figures in words, and the tables and charts that the sections of every use share."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from governance.assessment import (
    SHOWN_CONFIDENCE,
    WORST_FIRST,
    Assessment,
    Balance,
    Band,
    Decomposition,
    Measurement,
    RequirementResult,
    UseResult,
    UseSettings,
)
from governance.metrics.metric import NO_INTERVAL, NO_VALUE, Scale
from governance.metrics.registry import METRICS
from governance.report.charts import PENS, Points, Series, Strips
from governance.report.outline import Block, Cell, Figure, Folded, Table, headers, notes, numeric, strip
from governance.uses import USES
from governance.wording import exact, money, number

_BESIDE_THE_MODEL = 2
_DIRECTIONS = {"higher": "Higher is better.", "lower": "Lower is better.", "closer": "{:g} is ideal."}


def scale_of(assessment: Assessment, metric: str, *, difference: bool = False) -> Scale:
    return Scale(METRICS[metric], assessment.target.unit, difference)


def settings_of(assessment: Assessment, use: str) -> UseSettings:
    """An assessment from 0.1.0 holds only the settings of all its uses together."""
    return assessment.uses[use].settings or assessment.settings


def level(confidence: float | None) -> str:
    """The level of the intervals, which are shown at 95% where they are not judged."""
    return f"{exact(100 * (confidence or SHOWN_CONFIDENCE))}%"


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


def written(measured: Measurement, write: Callable[[float], str]) -> tuple[str, str]:
    """The value and the interval of a figure that is no metric."""
    value, low, high = measured.value, measured.low, measured.high
    interval = NO_INTERVAL if low is None or high is None else f"{write(low)} to {write(high)}"
    return NO_VALUE if value is None else write(value), interval


def measured_cell(scale: Scale, measured: Measurement | None) -> Cell:
    if measured is None:
        return Cell("n/a", style="number")
    return Cell(scale.value(measured), scale.interval(measured), "number")


def metric_cell(name: str) -> Cell:
    metric = METRICS[name]
    return Cell(metric.title, f"{metric.sentence} {_DIRECTIONS[metric.better].format(metric.ideal)}", "name")


def chance_cell(beyond_chance: bool | None) -> Cell:
    if beyond_chance:
        return Cell("Beyond chance", style="flag")
    return Cell("Too few to tell" if beyond_chance is None else "May be chance", style="quiet")


def worst_first(tests: Iterable[RequirementResult]) -> list[RequirementResult]:
    return sorted(tests, key=lambda each: (*WORST_FIRST, "clear").index(each.verdict))


def rivals(result: UseResult) -> list[str]:
    """The baselines, starting with those that a requirement names, and of those the ones not beaten."""
    named = [each.baseline for each in worst_first(result.requirements) if each.baseline]
    return list(dict.fromkeys([*named, *result.baselines]))


def best_rival(result: UseResult, name: str) -> tuple[str, float] | None:
    """The baseline that does best on a metric, with its value. A lead over a weaker one would flatter."""
    values = {
        rival: value
        for rival, baseline in result.baselines.items()
        if (value := baseline.metrics.get(name, Measurement()).value) is not None
    }
    return max(values.items(), key=lambda entry: merit(name, entry[1]), default=None)


def merit(name: str, value: float) -> float:
    """Higher for a better value of the metric."""
    metric = METRICS[name]
    return {"higher": value, "lower": -value, "closer": -abs(value - metric.ideal)}[metric.better]


def every_metric(assessment: Assessment, use: str) -> Iterator[Block]:
    """The model's metrics, the baselines', and the paired differences."""
    result = assessment.uses[use]
    names = rivals(result)
    beside, others = names[:_BESIDE_THE_MODEL], names[_BESIDE_THE_MODEL:]

    def against(name: str, metric: str) -> list[Cell]:
        theirs, gap = (
            result.baselines[name].metrics.get(metric),
            result.baselines[name].differences.get(metric),
        )
        if theirs and gap and abs(gap.value or math.inf) < 1e-12 * abs(theirs.value or 0):
            gap = replace(gap, value=0.0)  # the rest is rounding in the sums
        return [
            measured_cell(scale_of(assessment, metric), theirs),
            measured_cell(scale_of(assessment, metric, difference=True), gap),
        ]

    rows = [
        [
            metric_cell(metric),
            measured_cell(scale_of(assessment, metric), measured),
            *(cell for name in beside for cell in against(name, metric)),
        ]
        for metric, measured in result.metrics.items()
    ]
    columns = [assessment.model.name, *(title for name in beside for title in (name, f"Model less {name}"))]
    caption = f"Each value stands over its {level(assessment.confidence)} interval."
    if beside:
        caption += " Differences are paired on the same rows."
    if any(metric not in result.baselines[name].metrics for name in beside for metric in result.metrics):
        caption += " n/a: the baseline's output cannot bear this metric."
    title = "Every metric that this use admits"
    yield Table(headers("Metric", numbers=columns), rows, title=title, caption=caption)
    if others:
        metrics = list(dict.fromkeys(each.metric for each in result.requirements))[:3]
        rows = [
            [Cell(name, style="name"), *(cell for metric in metrics for cell in against(name, metric))]
            for name in others
        ]
        columns = [title for metric in metrics for title in (METRICS[metric].title, "Model less it")]
        caption = "On the first metrics that the requirements name."
        yield Table(headers("Baseline", numbers=columns), rows, title="The other baselines", caption=caption)
    yield from notes("Where a value or an interval is missing", _gaps(result, beside))


def _gaps(result: UseResult, baselines: list[str]) -> list[str]:
    """Each reason once, with the figures that it applies to."""
    owners = {"": result.metrics} | {f" of {name}": result.baselines[name].metrics for name in baselines}
    titles: dict[str, list[str]] = {}
    for owner, metrics in owners.items():
        for name, measured in metrics.items():
            if measured.reason and (not owner or measured.reason != result.metrics[name].reason):
                titles.setdefault(measured.reason, []).append(METRICS[name].title + owner)
    return [f"{', '.join(names)}: {reason}." for reason, names in titles.items()]


def band_chart(
    x: str, y: str, bands: Sequence[Band], model: str, baseline: str | None = None, *, percent: bool = False
) -> Points:
    """The observed mean of each band, with its interval, beside what was predicted for it."""
    places = list(range(len(bands)))
    predicted = [Series(model, PENS[0], places, [band.predicted for band in bands])]
    if baseline is not None:
        predicted.append(Series(baseline, PENS[1], places, [band.baseline for band in bands]))
    return Points(x, y, _labels(bands), [band.observed for band in bands], predicted, percent)


def _labels(bands: Sequence[Band]) -> list[str]:
    return [band.label or str(place) for place, band in enumerate(bands, start=1)]


def calibration(
    assessment: Assessment, bands: Sequence[Band], title: str, y: str, *, percent: bool
) -> Figure:
    chart = band_chart("Band of predictions, lowest first", y, bands, assessment.model.name, percent=percent)
    caption = (
        "Each band is about a tenth of the population; tied rows stay together. Where the line misses "
        f"a band's {level(assessment.confidence)} interval, the model is likely to be off for that band."
    )
    return Figure(chart, title=title, caption=caption, half=True)


def band_tables(assessment: Assessment, use: str, bands: Sequence[Band]) -> Iterator[Table]:
    labelled = dict(zip(_labels(bands), bands, strict=True))
    if balances := [(Cell(label, style="name"), b.balance) for label, b in labelled.items() if b.balance]:
        yield actual_against_expected(assessment, use, "predicted decile", balances)
    write = partial(money, unit=assessment.target.unit) if USES[use].has_amounts else percent
    rows = [
        [
            Cell(label, style="name"),
            *numeric(f"{band.rows:,}", write(band.predicted), *written(band.observed, write)),
        ]
        for label, band in labelled.items()
    ]
    if rows:
        columns = headers("Band", numbers=("Rows", "Predicted", "Observed", "Interval"))
        yield Folded(columns, rows, title="The mean of each band, observed and predicted")


def actual_against_expected(
    assessment: Assessment, use: str, column: str, groups: Sequence[tuple[Cell, Balance]], rest: str = ""
) -> Table:
    """`groups` holds each group's balance after the cell that names it."""
    amounts, unit = USES[use].has_amounts, assessment.target.unit
    scale = scale_of(assessment, "total_ratio")
    strips = Strips(scale, (each.ratio for _, each in groups), guide=1.0)
    rows = [
        [
            label,
            *numeric(
                *map(cases, (each.exposure, each.count, each.actual)[: 2 + amounts]), number(each.expected)
            ),
            measured_cell(scale, each.ratio),
            chance_cell(each.beyond_chance),
            strip(strips.of(each.ratio, "inconclusive" if each.beyond_chance else "model")),
        ]
        for label, each in groups
    ]
    of = f" ({unit})" if unit else ""
    totals = ("With an amount", f"Actual{of}", f"Expected{of}") if amounts else ("Actual events", "Expected")
    size = "Exposure" if amounts and assessment.data.exposure else "Cases"
    columns = [
        *headers(column, numbers=(size, *totals, "Expected / actual")),
        Cell("Gap"),
        strip(strips.axis()),
    ]
    caption = (
        f"Under 1, the model is too low. Intervals are {level(assessment.confidence)} for each group alone; "
        "whether a gap is chance allows for the number of groups."
    )
    if any(each.capped for _, each in groups):
        caption += " Actual amounts are capped, and expected ones are without the load."
    title = f"{USES[use].title}: actual against expected by {column}"
    return Table(columns, rows, title=title, caption=caption + rest)


def decomposition(parts: Decomposition, score: str) -> Table:
    values = {
        "Predicting the mean for all": parts.uncertainty,
        "Less what the model tells apart": parts.discrimination,
        "Plus miscalibration, which could be removed": parts.miscalibration,
        "The model as it stands": parts.score,
    }
    rows = [
        [
            Cell(name),
            *numeric(number(value), f"{value / parts.uncertainty:,.1%}" if parts.uncertainty else ""),
        ]
        for name, value in values.items()
    ]
    columns = headers("Part", numbers=(score, "Against the mean"))
    return Table(columns, rows, title="Would recalibrating be enough?", lead=parts.summary, half=True)

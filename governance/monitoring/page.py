"""The results under one approval as an outline: for the monitoring page, the file report and the terminal."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, get_args

from governance.assessment import SHOWN_CONFIDENCE, Measurement
from governance.metrics.registry import METRICS
from governance.monitoring.result import Closeness, Monitoring, Reading, Shift, Watched, latest, with_outcomes
from governance.report import charts
from governance.report import outline as o
from governance.spec.requirement import scale_of
from governance.uses import USES
from governance.wording import exact

_BADGES: dict[str, o.Status] = {
    "alarm": "fail",
    "shifted": "inconclusive",
    "incomplete": "inconclusive",
    "clear": "clear",
}
_TONES: dict[str, o.Tone] = {"alarm": "alarm", "shifted": "caution", "incomplete": "caution", "clear": ""}
_MOST_CHARTS = 4  # of one test's groups, or of the columns that have not shifted
_MOST_PERIODS = 48  # in a chart
_MOST_BARS = 12
_LIMITS = (
    "Outcomes that the review itself changed, outcomes seen only for reviewed rows, and claims that are "
    "still open all distort these figures, and nothing in a batch shows it."
)


class Signed(Protocol):
    @property
    def body(self) -> Mapping[str, Any]: ...


def sections(records: Iterable[Signed]) -> list[o.Section]:
    """For the file report, from the signed results, oldest first. Empty if there are none."""
    results = [Monitoring.from_dict(each.body) for each in records]
    return _sections(results) if results else []


def document(results: Sequence[Monitoring], *, brief: bool = False) -> o.Document:
    """`brief` gives the last result alone."""
    last = results[-1]
    scope = [USES[last.use].title, f"Period {last.period}", f"{last.rows:,} rows"]
    if brief:
        blocks = [_status(last), *_tests(last), *_shift_table(last)]
        return o.Document("Monitoring", last.model, scope, [o.Section("monitoring", "Result", blocks)])
    return o.Document("Monitoring", last.model, scope, _sections(results))


def _sections(results: Sequence[Monitoring]) -> list[o.Section]:
    last, measured = results[-1], with_outcomes(results)
    summary = [_status(last), *(_tests(measured[-1]) if measured else ())]
    found = [
        o.Section("monitoring", "Monitoring", summary),
        o.Section("monitoring-performance", "Performance over time", list(_over_time(results))),
        o.Section("monitoring-population", f"The population in {last.period}", list(_population(last))),
        o.Section("monitoring-periods", "Every period", [_periods(results)]),
    ]
    return [section for section in found if section.blocks]


def _badge(status: str) -> o.Cell:
    return o.Cell(status.capitalize(), style=_BADGES[status])


def _status(result: Monitoring) -> o.Block:
    suspended = ["The approval is suspended."] if result.status == "alarm" else []
    title = f"{result.period}: {result.status}"
    return o.Notes([*result.reasons, *suspended], title=title, tone=_TONES[result.status])


def _name(test: Watched) -> str:
    return f"{METRICS[test.metric].title} {test.test}"


def _worst_first(test: Watched) -> list[Reading]:
    def place(each: Reading) -> tuple[int, float]:
        margin = each.trend.threshold - each.trend.z if each.trend else math.inf
        return (*get_args(Closeness), None).index(each.closeness), margin

    return sorted(test.readings, key=place)


def _tests(result: Monitoring) -> Iterator[o.Block]:
    rows = []
    for at, test in enumerate(result.tests):
        scale, figures = scale_of(test, result.unit), [o.Cell(), o.Cell()]
        for worst in _worst_first(test)[:1]:
            if (value := worst.measured.value) is not None:
                interval = scale.interval(worst.measured) if worst.closeness else "no interval"
                figures[0] = o.Cell(scale.write(value), interval, "number")
            if trend := worst.trend:
                span = f"last {trend.batches} batches" if trend.batches > 1 else "this batch"
                figures[1] = o.Cell(f"{trend.z:.1f} of {trend.threshold:.1f}", span, "number")
                figures[1] = figures[1] if trend.z > 0 else o.Cell("Within the limit", style="number")
            elif worst.closeness:
                figures[1] = o.Cell("Withheld", "beyond the limit" * (worst.closeness != "inside"), "number")
        notes = ["Screen." * (at >= len(result.requirements))]
        notes += [f"Nearest to an alarm: {each.group}." for each in _worst_first(test)[:1] if each.group]
        status = o.Cell("No alarm yet", style="inconclusive") if test.is_near else _badge(test.status)
        rows.append([status, o.Cell(_name(test), " ".join(notes).strip(), "name"), *figures])
    if rows:
        yield o.Table(
            o.headers("Status", "Requirement", numbers=["In this batch", "Towards an alarm"]),
            rows,
            title=f"Performance in {result.period}",
            caption="The last column gives standard errors beyond the limit, and how many raise an alarm.",
        )


def _subject(shift: Shift) -> str:
    return shift.column or {"scores": "Scores", "queue": "The queue's rate"}[shift.kind]


def _periods(results: Sequence[Monitoring]) -> o.Block:
    measured = {each.period.casefold() for each in with_outcomes(results)}
    rows = []
    for result in reversed(_in_order(results, latest(results))):
        sent = sum(each.period.casefold() == result.period.casefold() for each in results)
        most = max(result.shifts, key=lambda shift: shift.psi, default=None)
        rows.append(
            [
                o.Cell(result.period, f"sent {sent} times" * (sent > 1), "name"),
                _badge(result.status),
                o.Cell("Measured" if result.period.casefold() in measured else "Unmeasured"),
                *o.numeric(f"{result.rows:,}"),
                o.Cell(f"{most.psi:.2f}", _subject(most), "number") if most else o.Cell(),
            ]
        )
    columns = o.headers("Period", "Status", "Performance", numbers=["Rows", "Largest PSI"])
    return (o.Table if len(rows) <= 12 else o.Folded)(columns, rows, caption=_LIMITS)


def _in_order(every: Sequence[Monitoring], current: Sequence[Monitoring]) -> list[Monitoring]:
    """A period that is sent again keeps its place."""
    by_period = {each.period.casefold(): each for each in current}
    return [
        by_period[key] for key in dict.fromkeys(each.period.casefold() for each in every) if key in by_period
    ]


def _over_time(results: Sequence[Monitoring]) -> Iterator[o.Block]:
    measured = with_outcomes(results)
    periods = _in_order(results, measured)[-_MOST_PERIODS:]
    for at, test in enumerate(measured[-1].tests if measured else ()):
        alarms = [
            (result.period.casefold(), each)
            for result in results
            if result.outcomes
            for each in result.tests[at].readings
            if each.closeness == "alarm"
        ]
        groups = {each.key: each for each in (*(each for _, each in alarms), *_worst_first(test))}
        level = exact(100 * (test.confidence or SHOWN_CONFIDENCE))
        for key, reading in list(groups.items())[:_MOST_CHARTS]:
            by_period = [
                {each.key: each.measured for each in result.tests[at].readings} for result in periods
            ]
            raised = next((period for period, each in alarms if each.key == key), None)
            scale = scale_of(test, measured[-1].unit)
            lead = f"Lead over {test.baseline}" if test.baseline else None
            ratio = f"Ratio to {test.relative_to}" if test.relative_to else None
            chart = charts.Points(
                x="Period",
                y=lead or ratio or scale.metric.title,
                labels=["Approval", *(result.period for result in periods)],
                observed=[
                    reading.approved or Measurement(),
                    *(each.get(key, Measurement()) for each in by_period),
                ],
                percent=scale.metric.unit == "share",
                at_least=reading.at_least,
                at_most=reading.at_most,
                flags={
                    place: "Alarm"
                    for place, each in enumerate(periods, 1)
                    if each.period.casefold() == raised
                },
            )
            caption = f"With {level}% intervals. The shaded range meets the limit."
            if (reading.at_least, reading.at_most) != (test.at_least, test.at_most):
                caption += " It takes in the miss that the exception accepted."
            if len(groups) > _MOST_CHARTS:
                caption += f" Of {len(groups):,} groups, the {_MOST_CHARTS} nearest to an alarm are drawn."
            title = _name(test) + (f": {reading.group}" if reading.group else "")
            yield o.Figure(chart, title=title, caption=caption, half=len(periods) <= 12)


def _shift_table(result: Monitoring) -> Iterator[o.Block]:
    rows = [
        [
            _badge("shifted" if each.shifted else "clear"),
            o.Cell(_subject(each), style="name"),
            *o.numeric(f"{each.psi:.3f}"),
        ]
        for each in sorted(result.shifts, key=lambda shift: -shift.psi)
    ]
    caption = (
        f"A shift is a PSI over {exact(result.shift_limit)} that is beyond chance. "
        "Stability is no evidence of accuracy."
    )
    if rows:
        yield o.Table(
            o.headers("Status", "Of", numbers=["PSI"]), rows, title="Against the approval", caption=caption
        )


def _population(result: Monitoring) -> Iterator[o.Block]:
    yield from _shift_table(result)
    for rank, shift in enumerate(sorted(result.shifts, key=lambda each: (not each.shifted, -each.psi))):
        bars = [
            charts.Bar(each.label, each.batch, before=each.approved)
            for each in shift.shares
            if each.batch is not None
        ]
        if bars and (shift.shifted or rank < _MOST_CHARTS):
            moved = sorted(bars, key=lambda bar: -abs(bar.share - (bar.before or 0)))[:_MOST_BARS]
            left = len(shift.shares) - len(moved)
            yield o.Figure(
                charts.Bars(
                    "Share of cases",
                    _subject(shift),
                    [bar for bar in bars if bar in moved],
                    before="Approved",
                ),
                title=_subject(shift),
                lead=shift.reason,
                caption=f"{left:,} more moved less, or are withheld so as to show no small group."
                * (left > 0),
                half=True,
            )

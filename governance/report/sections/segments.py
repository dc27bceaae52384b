"""Segments and periods as interval plots, worst first."""

from collections.abc import Iterator
from dataclasses import dataclass

from governance.engine.assessment import Assessment, GroupResult, RequirementResult, UseResult
from governance.metrics.declaration import Metric
from governance.metrics.measurement import Measurement
from governance.metrics.questions import AGGREGATE_BALANCE, Use
from governance.metrics.registry import METRICS
from governance.report import summary
from governance.report.figures import level, requirement_scale, scale_of
from governance.report.sections import measures
from governance.report.sections.blocks import (
    Block,
    Cell,
    Folded,
    Section,
    Table,
    badge,
    first,
    headers,
    notes,
)
from governance.report.sections.charts import Strips

_MOST_GROUPS = 15  # of one column
_MOST_COLUMNS = 12  # of one use


def section(assessment: Assessment) -> Section:
    blocks: list[Block] = []
    for use, result in assessment.uses.items():
        required = sorted(
            (each for each in result.requirements if each.per), key=lambda each: each.verdict == "pass"
        )
        names = dict.fromkeys([*(each.per for each in required if each.per), *result.segments])
        shown, rest = first(list(names), _MOST_COLUMNS)
        for name in shown:
            column = _Column(assessment, use, name)
            blocks += column.blocks([each for each in required if each.per == name])
        blocks += notes("Other columns", [rest] if rest else [])
    return Section("segments", "Segments and periods", blocks)


@dataclass(frozen=True)
class _Column:
    assessment: Assessment
    use: Use
    name: str

    @property
    def result(self) -> UseResult:
        return self.assessment.uses[self.use]

    @property
    def groups(self) -> dict[str, GroupResult]:
        return self.result.segments[self.name]

    def blocks(self, requirements: list[RequirementResult]) -> Iterator[Block]:
        if requirements:
            yield from map(self._judged, requirements)
            order = list(requirements[0].groups)
        else:
            metric = _telling(self.result)
            order = sorted(
                self.groups, key=lambda label: _standing(metric, self._measured(label, metric.name))
            )
            yield self._unjudged(metric, order)
        yield self._every_metric(order)

    def _measured(self, label: str, metric: str) -> Measurement:
        return self.groups[label].metrics.get(metric, Measurement())

    def _label(self, label: str) -> list[Cell]:
        rows = self.groups[label].rows
        return [Cell(label, style="name"), Cell("withheld" if rows is None else f"{rows:,}", style="number")]

    def _headers(self, measure: str, confidence: float | None, strips: Strips) -> list[Cell]:
        return [
            *headers(self.name, numbers=("Rows", measure, f"{level(confidence)} interval")),
            strips.axis(),
        ]

    def _judged(self, requirement: RequirementResult) -> Table:
        shown, rest = first(list(requirement.groups.items()), _MOST_GROUPS)
        scale = requirement_scale(self.assessment, requirement)
        strips = Strips(
            scale, (each.measured for _, each in shown), requirement.at_least, requirement.at_most
        )
        rows = [
            [
                badge(each.verdict),
                *self._label(label),
                Cell(scale.value(each.measured), style="number"),
                Cell(scale.interval(each.measured), style="number"),
                strips.cell(each.measured, each.verdict),
            ]
            for label, each in shown
        ]
        measure = f"Lead over {requirement.baseline}" if requirement.baseline else scale.metric.title
        tally = summary.tally(each.verdict for each in requirement.groups.values())
        return Table(
            [Cell("Result"), *self._headers(measure, requirement.confidence, strips)],
            rows,
            title=f"{summary.USE_TITLES[self.use]}: {scale.metric.title} {requirement.test}",
            caption=f"Groups: {tally}. Worst first; the shaded range meets the requirement.{rest}{self._withheld()}",
        )

    def _unjudged(self, metric: Metric, order: list[str]) -> Table:
        labels, rest = first(order, _MOST_GROUPS)
        shown = {label: self._measured(label, metric.name) for label in labels}
        scale, overall = scale_of(self.assessment, metric.name), self.result.metrics[metric.name]
        strips = Strips(scale, shown.values(), guide=overall.value)
        rows = [
            [
                *self._label(label),
                Cell(scale.value(measured), style="number"),
                Cell(scale.interval(measured), style="number"),
                strips.cell(measured),
            ]
            for label, measured in shown.items()
        ]
        caption = "Worst first. No requirement applies to these groups."
        if overall.value is not None:
            caption += f" The dotted line is the whole population's {scale.value(overall)}."
        return Table(
            self._headers(metric.title, self.assessment.confidence, strips),
            rows,
            title=f"{summary.USE_TITLES[self.use]}: {metric.title} by {self.name}",
            caption=caption + rest + self._withheld(),
        )

    def _withheld(self) -> str:
        count = sum(group.rows is None for group in self.groups.values())
        return f" Groups withheld for having under 11 rows: {count:,}." if count else ""

    def _every_metric(self, order: list[str]) -> Table:
        scales = [scale_of(self.assessment, name) for name in self.result.metrics]
        labels, rest = first([label for label in order if self.groups[label].rows is not None], _MOST_GROUPS)
        rows = [
            [
                *self._label(label),
                *(measures.cell(scale, self._measured(label, scale.metric.name)) for scale in scales),
            ]
            for label in labels
        ]
        columns = headers(self.name, numbers=["Rows", *(scale.metric.title for scale in scales)])
        return Folded(columns, rows, title=f"Every metric by {self.name}", caption=rest)


def _telling(result: UseResult) -> Metric:
    """The metric to plot where no requirement chooses one. Errors and net value grow with a group's costs."""
    required = [METRICS[each.metric] for each in result.requirements]
    balance = [metric for metric in required if metric.question is AGGREGATE_BALANCE]
    free_of_size = [metric for metric in required if metric.unit != "money"]
    return (balance or free_of_size or required)[0]


def _standing(metric: Metric, measured: Measurement) -> tuple[bool, float]:
    """Sorts the worst value first, and groups with no value last."""
    if measured.value is None:
        return True, 0.0
    merit = {
        "higher": measured.value,
        "lower": -measured.value,
        "closer": -abs(measured.value - metric.ideal),
    }
    return False, merit[metric.better]

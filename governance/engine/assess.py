"""The main job: measure what each declared use admits, and judge its requirements."""

import math
import platform
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import numpy as np

from governance import assessment as a
from governance import evidence, version
from governance.assessment import MIN_ROWS, PREDICTED_DECILE, SHOWN_CONFIDENCE, Measurement
from governance.data import Sample
from governance.engine import findings
from governance.engine.bands import (
    Order,
    bands,
    double_lift_order,
    model_order,
    need_by_score,
    observed_metric,
)
from governance.engine.caveats import unproven, with_next_step
from governance.engine.columns import Profile, profiles
from governance.engine.cost_detail import CAP_TOTALS, cost_detail
from governance.engine.groupings import Grouping, Splitter
from governance.engine.measuring import Survey, survey
from governance.engine.queue_detail import queue_detail
from governance.engine.reference import reference
from governance.engine.segments import Split, balance_metrics
from governance.engine.verdicts import Judge
from governance.metrics import terms as t
from governance.metrics.estimation import Estimates, Figure
from governance.metrics.metric import Metric
from governance.metrics.registry import METRICS, OBSERVED_LOAD
from governance.spec.model import Predictor, Spec
from governance.spec.requirement import Requirement
from governance.table.blocks import Floats, Table
from governance.uses import USES


def assess_sample(spec: Spec, sample: Sample) -> a.Assessment:
    found = sample.table.compute(lambda table: _assess(spec, replace(sample, table=table)))
    return replace(found, versions=_versions(), assessed_on=datetime.now(UTC).date().isoformat())


@np.errstate(all="ignore")  # whatever is not finite is reported as undefined
def _assess(spec: Spec, sample: Sample) -> a.Assessment:
    parts = _parts(spec, sample)
    by_use = {use: part for part in parts for use in part.survey.spec.uses}
    jobs: list[Callable[[], Any]] = [
        partial(parts[0].reference, sample),
        lambda: list(parts[0].inspection.of_table()),
        *(partial(part.findings, use) for use, part in by_use.items()),
        *(split.measure for part in parts for split in part.splits),
    ]
    population, of_table, *of_uses = sample.table.together(jobs)
    raised = []
    for (use, part), own in zip(by_use.items(), of_uses, strict=False):
        raised += [*own, *part.off_in_group(use)]
    found = findings.settled([*raised, *of_table, *sample.findings], spec, parts[0].survey.rows)
    results = sample.table.together(partial(by_use[use].result, use, found) for use in spec.uses)
    uses = dict(zip(spec.uses, results, strict=True))
    measured = {name: each for use in reversed(uses.values()) for name, each in use.metrics.items()}
    data = spec.data
    return a.Assessment(
        format=1,
        verdict=a.worst(use.verdict for use in uses.values()),
        rows=sample.rows,
        confidence=spec.confidence,
        model=_record(spec.model.name, spec.model),
        target=a.TargetRecord(**dict(spec.target)),
        data=a.DataRecord(
            *(data.population, data.weight, data.exposure, data.cluster, data.period, sample.checks),
            need=data.need.definition if data.need else None,
        ),
        settings=_settings(spec),
        uses=uses,
        statements=tuple(
            a.StatementResult(
                each.text, each.asserts.name, {cited.name: measured[cited.name] for cited in each.cites}
            )
            for each in spec.statements
        ),
        findings=found,
        digests=a.Digests(spec.source.digest, sample.digest, contracts=sample.contract_digests),
        versions={},
        baselines={name: _record(name, each) for name, each in spec.baselines.items()},
        reference=population,
    )


def _parts(spec: Spec, sample: Sample) -> list[_Part]:
    """One for each survey. The first gives the cuts and the profiles of columns, which all share."""
    first = survey(spec.surveys[0], sample.table, len(spec.predictors))
    jobs: list[Callable[[], Any]] = [
        partial(_whole, first),
        partial(_Cuts.of, spec, first, sample),
        partial(profiles, first),
    ]
    whole, cuts, columns = sample.table.together(jobs)
    parts = [_Part(spec, replace(first, table=cuts.table), whole, cuts, columns, sample.rows)]
    for each in spec.surveys[1:]:
        surveyed = survey(each, cuts.table, len(spec.predictors))
        parts.append(_Part(spec, surveyed, _whole(surveyed), cuts, columns, sample.rows))
    return parts


def _metrics(spec: Spec, predictor: Predictor) -> list[Metric]:
    return list(dict.fromkeys(metric for use in spec.uses for metric in spec.metrics(use, predictor)))


def _whole(surveyed: Survey) -> Estimates:
    spec = surveyed.spec
    wanted = {number: _metrics(spec, each) for number, each in enumerate(spec.predictors)}
    also = [t.CASES.of(0)] if spec.model.output == "probability" else []
    if spec.cost and spec.cost.large_loss_cap:
        wanted[0].append(OBSERVED_LOAD)
        also = CAP_TOTALS
    return surveyed.estimate(wanted, [(0, baseline) for baseline in list(wanted)[1:]], also=also)


def _cap_by_group(spec: Spec) -> float:
    """The lowest cap that has a load. A group's total is given under it, and under no other if that tells."""
    loaded = [cost for each in spec.surveys if (cost := each.cost) and cost.large_loss_load is not None]
    return min((each.large_loss_cap or math.inf for each in loaded), default=math.inf)


@dataclass(frozen=True)
class _Cuts:
    """Every grouping. All uses share them, or one use's figures could be taken from another's."""

    table: Table  # with the codes of every band
    order: Order
    deciles: Grouping
    segments: dict[str, Grouping]
    double_lifts: dict[str, Grouping]
    depths: Floats  # where bands end, in cases. Against a constant, a double lift is in the model's order.

    @staticmethod
    def of(spec: Spec, surveyed: Survey, sample: Sample) -> _Cuts:
        caps = [each.cost.large_loss_cap or math.inf for each in spec.surveys if each.cost]
        loaded = math.isfinite(cap := _cap_by_group(spec))
        splitter = Splitter(surveyed, cap if loaded else min(caps, default=math.inf), loaded=loaded)
        rivals = [name for name, each in spec.baselines.items() if spec.cost and each.output == "amount"]
        jobs: list[Callable[[], Any]] = [
            partial(splitter.segments, sample.groups),  # first, so that it is the bands that give way
            partial(model_order, surveyed),
            *(partial(double_lift_order, surveyed, spec.predictor_number(name)) for name in rivals),
        ]
        segments, *orders = surveyed.table.together(jobs)
        names = [PREDICTED_DECILE, *[""] * len(rivals)]
        deciles, *lifts = cut = splitter.bands(
            [(name, each.key, each.floors) for name, each in zip(names, orders, strict=True)]
        )
        depths = [order.cases_down_to(each.pool_floors) for order, each in zip(orders, cut, strict=True)]
        by_rival = dict(zip(rivals, lifts, strict=True))
        return _Cuts(
            splitter.survey.table, orders[0], deciles, segments, by_rival, np.unique(np.concatenate(depths))
        )


@dataclass(frozen=True)
class _Part:
    """The uses of `spec` that share one survey."""

    spec: Spec
    survey: Survey
    whole: Estimates
    cuts: _Cuts
    columns: list[Profile]
    rows: int

    @cached_property
    def inspection(self) -> findings.Inspection:
        return findings.Inspection(self.survey, self.whole, self.columns)

    def _split(self, grouping: Grouping, metrics: list[Metric], baseline: int = 0) -> Split:
        return Split(self.survey, grouping, metrics, _cap_by_group(self.spec), baseline)

    @cached_property
    def segments(self) -> dict[str, Split]:
        """Those whose every metric is reported: the columns, and the deciles if a test names them."""
        own = self.survey.spec
        metrics = _metrics(own, own.model)
        found = {name: self._split(each, metrics) for name, each in self.cuts.segments.items()}
        if any(each.per == PREDICTED_DECILE for use in own.uses.values() for each in use.tests):
            found.setdefault(PREDICTED_DECILE, self._split(self.cuts.deciles, metrics + self._drawn))
        return found

    @cached_property
    def deciles(self) -> Split:
        own, tested = self.survey.spec, self.segments.get(PREDICTED_DECILE)
        if tested and tested.grouping is self.cuts.deciles:
            return tested
        return self._split(replace(self.cuts.deciles, name=""), balance_metrics(own) + self._drawn)

    @cached_property
    def double_lifts(self) -> dict[str, Split]:
        own = self.survey.spec
        observed = [
            metric for use in own.uses if USES[use].has_amounts and (metric := observed_metric(own, use))
        ]
        return {
            name: self._split(grouping, observed, self.spec.predictor_number(name))
            for name, grouping in self.cuts.double_lifts.items()
            if observed
        }

    @property
    def splits(self) -> list[Split]:
        every = (*self.segments.values(), self.deciles, *self.double_lifts.values())
        return list({id(each): each for each in every}.values())

    @property
    def _drawn(self) -> list[Metric]:
        own = self.survey.spec
        return [metric for use in own.uses if (metric := observed_metric(own, use))]

    def _measured(self, use: str, predictor: int = 0, other: int | None = None) -> dict[str, Measurement]:
        metrics = self.spec.metrics(use, self.spec.predictors[predictor])
        figures = (Figure(each.name, predictor, other) for each in metrics)
        confidence = self.spec.confidence or SHOWN_CONFIDENCE
        return {
            each.metric: found.at(confidence) for each in figures if (found := self.whole.figures.get(each))
        }

    def _observed_load(self, use: str) -> Measurement | None:
        found = self.whole.figures.get(Figure(OBSERVED_LOAD.name)) if USES[use].has_amounts else None
        return found.at(self.spec.confidence or SHOWN_CONFIDENCE) if found else None

    def findings(self, use: str) -> list[a.Finding]:
        return list(self.inspection.of_use(use, self._observed_load(use)))

    def off_in_group(self, use: str) -> Iterable[a.Finding]:
        return findings.off_in_group(use, {PREDICTED_DECILE: self.deciles, **self.segments}, self.whole)

    def result(self, use: str, found: tuple[a.Finding, ...]) -> a.UseResult:
        spec = self.spec
        judge = Judge(spec, self.whole, self.segments, self.inspection.copies)
        requirements = tuple(
            with_next_step(
                judge.requirement(each.criterion(spec.confidence)),
                each,
                self.survey,
                self.rows,
                self._would_pass,
            )
            for each in spec.uses[use].require
        )
        screens, load = judge.screens(spec.criteria(use)[1]), self._observed_load(use)
        blocking = [each for each in found if each.blocking and each.touches(use)]
        open_tests = [each for each in (*requirements, *screens) if each.verdict in ("fail", "inconclusive")]
        open_tests.sort(key=lambda each: each.verdict != "fail")
        failed = any(each.verdict == "fail" for each in open_tests)
        metrics = self._measured(use)
        queue, cost = self._details(use, requirements)
        return a.UseResult(
            verdict="fail" if failed else "inconclusive" if open_tests or blocking else "pass",
            requirements=requirements,
            screens=screens,
            reasons=(*(each.message for each in blocking), *(each.reason for each in open_tests)),
            unproven=tuple(unproven(spec, use, requirements, screens, self.segments, load)),
            metrics=metrics,
            observed_load=load,
            not_measured={
                name: f"it needs {spec.lacks(metric, use) or f'output: {metric.question.output}'}"
                for name, metric in METRICS.items()
                if evidence.admits(use, metric) and name not in metrics
            },
            baselines={
                name: a.BaselineResult(own, self._measured(use, 0, spec.predictor_number(name)))
                for name in spec.baselines
                if (own := self._measured(use, spec.predictor_number(name)))
            },
            segments={name: split.results(use) for name, split in self.segments.items()},
            queue=queue,
            cost=cost,
            settings=_settings(spec.only([use])),
            need_by_score=need_by_score(self.survey, self.cuts.segments) if queue and spec.data.need else {},
        )

    def _details(
        self, use: str, requirements: tuple[a.RequirementResult, ...]
    ) -> tuple[a.QueueDetail | None, a.CostDetail | None]:
        deciles = bands(self.deciles, use)
        if USES[use].has_queue:
            cut = (self.cuts.deciles, *self.cuts.double_lifts.values())
            capped = math.isfinite(_cap_by_group(self.spec)) and any(each.only_capped for each in cut)
            return queue_detail(
                self.survey, self.whole, requirements, self.cuts.depths, deciles, capped=capped
            ), None
        lifts = {name: bands(split, use, split.beside) for name, split in self.double_lifts.items()}
        return None, cost_detail(self.survey, self.whole, requirements, self.cuts.order, deciles, lifts)

    def _would_pass(self, requirement: Requirement, cap: float, load: float) -> bool:
        """Whether it would, were the use with amounts given that cap and load."""
        own = self.survey.spec
        use = next(name for name in own.uses if USES[name].has_amounts)
        changes = {"large_loss_cap": cap, "large_loss_load": load, "require": (requirement,), "screen": ()}
        spec = own.with_uses({use: own.uses[use].model_copy(update=changes)})
        tried, metrics = survey(spec, self.survey.table, len(spec.predictors)), [requirement.metric]
        rivals = [spec.predictor_number(requirement.baseline)] if requirement.baseline else []
        whole = tried.estimate(dict.fromkeys([0, *rivals], metrics), [(0, each) for each in rivals])
        splits = {name: Split(tried, each.grouping, metrics) for name, each in self.segments.items()}
        return (
            Judge(spec, whole, splits).requirement(requirement.criterion(spec.confidence)).verdict == "pass"
        )

    def reference(self, sample: Sample) -> a.Reference | None:
        if self.whole.people < findings.MIN_ROWS_TO_BLOCK:
            return None
        surveyed, floors, edge = self.survey, self.cuts.deciles.pool_floors.tolist(), None
        if surveyed.spec.queue and surveyed.queue_size / surveyed.cases * self.whole.people >= MIN_ROWS:
            edge = float(surveyed.quantiles[0].ties_at(np.array([surveyed.queue_size])).scores[0])
        shown = {name: _shown_alone(each) for name, each in self.cuts.segments.items()}
        return reference(self.spec, sample, self.whole.people, floors, edge, shown)


def _shown_alone(grouping: Grouping) -> set[str]:
    return {
        label for label, people in zip(grouping.labels, grouping.people, strict=True) if people >= MIN_ROWS
    }


def _record(name: str, predictor: Predictor) -> a.ModelRecord:
    return a.ModelRecord(name, predictor.column, predictor.output, predictor.uri)


def _settings(spec: Spec) -> a.UseSettings:
    queue, cost = spec.queue, spec.cost
    return a.UseSettings(
        cutoff=queue.cutoff if queue else None,
        capacity_per=queue.capacity_per if queue else (),
        **dict(queue.economics if queue and queue.economics else {}),
        large_loss_cap=cost.large_loss_cap if cost else None,
        large_loss_load=cost.large_loss_load if cost else None,
        tweedie_power=cost.tweedie_power if cost else None,
    )


def _versions() -> dict[str, str]:
    """Of this tool, and of the libraries that the result rests on."""
    libraries = ("numpy", "pandas", "pyarrow", "pandera")
    used = {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    return {"model-governance": version.VERSION, "python": platform.python_version(), **used}

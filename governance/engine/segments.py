"""What is measured in each group, and what of it is published."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from governance.assessment import (
    MIN_AMOUNTS,
    MIN_ROWS,
    SHOWN_CONFIDENCE,
    Balance,
    Criterion,
    GroupResult,
    Measurement,
)
from governance.engine.groupings import Codes, Grouping, with_codes
from governance.engine.measuring import Survey
from governance.errors import DataError
from governance.metrics import terms as t
from governance.metrics.estimation import Estimates, Figure
from governance.metrics.metric import Metric
from governance.metrics.questions import AGGREGATE_BALANCE, QUEUE_YIELD
from governance.metrics.registry import METRICS
from governance.metrics.totals import formula_terms
from governance.spec.model import Spec
from governance.uses import USES
from governance.wording import suggestion

TOO_FEW = f"it has fewer than {MIN_ROWS} people, so its figures are withheld"
FEW_AMOUNTS = "only one or two of its people have an amount, so its figures are withheld"
NO_WEIGHT = "it has no row with a weight above zero"
SUBTRACTED = "it is withheld, as it would give away a few people's figures, alone or taken from another"
_SIDES = (t.SHORTFALL, t.SURPLUS)


def over_all(confidence: float, tests: int) -> float:
    """Bonferroni: the level for each of so many tests, at which all hold together with that confidence."""
    return 1 - (1 - confidence) / max(tests, 1)


def balance_metric(spec: Spec, use: str) -> Metric | None:
    """The use's ratio of expected to actual, on capped amounts where a load is declared."""
    measured = {metric.name: metric for metric in spec.metrics(use, spec.model)}
    names = ("capped_total_ratio", "total_ratio", "event_ratio")
    return next((measured[name] for name in names if name in measured), None)


def balance_metrics(spec: Spec) -> list[Metric]:
    return [metric for use in spec.uses if (metric := balance_metric(spec, use))]


@dataclass(frozen=True)
class Split:
    """One grouping, measured under one survey.

    `cap` is the lowest of the whole spec's caps that have a load: totals by group are published under it.
    """

    survey: Survey
    grouping: Grouping
    metrics: Sequence[Metric]
    cap: float = math.inf
    beside: int = 0  # a baseline whose predictions are totalled too
    _withheld: dict[t.Slot, frozenset[int]] = field(default_factory=dict, init=False)

    @cached_property
    def tests(self) -> list[Criterion]:
        spec = self.survey.spec
        every = (each for use in spec.uses for kind in spec.criteria(use) for each in kind)
        return [each for each in every if each.per == self.grouping.name]

    def code_of(self, label: str) -> int:
        grouping = self.grouping
        if (label := grouping.label_of(label)) not in grouping.labels:
            known = [each for each, named in zip(grouping.labels, grouping.named, strict=True) if named]
            message = (
                f"relative_to names '{label}', which is no group of "
                f"{grouping.name}. {suggestion(label, known)}"
            )
            raise DataError(self.survey.spec.source.problem("unknown-group", message, "intended_use"))
        return grouping.labels.index(label)

    def measure(self) -> None:
        """Makes its passes now, beside those of other splits."""
        self.survey.table.together(
            [lambda: self.shown, lambda: self.own if self.tests and self.grouping.is_merged else {}]
        )

    @cached_property
    def shown(self) -> dict[int, Estimates]:
        """By pool."""
        grouping = self.grouping
        codes = grouping.pool_codes if grouping.is_merged else grouping.codes
        references = [int(grouping.pool[code]) for code in self._references]
        return self._estimate(codes, grouping.pools, self.metrics, references, self._also)

    @cached_property
    def own(self) -> dict[int, Estimates]:
        """By group, for verdicts alone."""
        if not self.grouping.is_merged:
            return self.shown
        tested = list(
            dict.fromkeys(
                [*(METRICS[each.metric] for each in self.tests), *balance_metrics(self.survey.spec)]
            )
        )
        return self._estimate(self.grouping.codes, len(self.grouping.labels), tested, self._references, ())

    @property
    def _references(self) -> list[int]:
        return list(dict.fromkeys(self.code_of(each.relative_to) for each in self.tests if each.relative_to))

    def _estimate(
        self,
        codes: Codes,
        size: int,
        metrics: Sequence[Metric],
        references: list[int],
        also: Sequence[t.Slot],
    ) -> dict[int, Estimates]:
        wanted = {0: list(dict.fromkeys([*metrics, *(METRICS[each.metric] for each in self.tests)]))}
        for each in self.tests:
            if each.baseline:
                rival = self.survey.spec.predictor_number(each.baseline)
                wanted[rival] = list(dict.fromkeys([*wanted.get(rival, []), METRICS[each.metric]]))
        survey, column = with_codes(self.survey, codes)
        pairs = [(0, rival) for rival in wanted if rival]
        return survey.estimate_by(column, size, wanted, pairs, also=also, references=references)

    @property
    def _also(self) -> list[t.Slot]:
        counted = t.NON_ZERO if self.survey.setting.amount_target else t.EVENTS
        terms = [t.CASES, t.EXPOSURE, t.PREDICTION, counted]
        if METRICS["precision"] in self.metrics:
            terms.append(t.QUEUED)
        if METRICS["need_capture"] in self.metrics:
            terms.append(t.NEED)
        if METRICS["mae"] in self.metrics:
            terms += _SIDES
        of_leads = (slot for each in self.tests for slot in self._parts_of_lead(each))
        return list(dict.fromkeys([*(term.of(0) for term in terms), t.PREDICTION.of(self.beside), *of_leads]))

    def _parts_of_lead(self, test: Criterion) -> list[t.Slot]:
        """A lead in yield is a sum over the rows where the queues differ, and gives the baseline's own."""
        if not (test.baseline and _tells_outcomes(METRICS[test.metric])):
            return []
        amounts = (t.QUEUED_OUTCOME, t.DISPUTED_AMOUNT) if test.metric in self._queued_amounts else ()
        rival = self.survey.spec.predictor_number(test.baseline)
        return [term.of(rival) for term in (t.QUEUED, t.DISPUTED, *amounts)]

    @cached_property
    def _queued_amounts(self) -> set[str]:
        return {
            name
            for name, each in METRICS.items()
            if t.QUEUED_OUTCOME in formula_terms(each, self.survey.setting)
        }

    def hides_total(self, pool: int, *, capped: bool) -> bool:
        basis = self.survey.setting.cap if capped else math.inf
        return basis != self.cap and pool in self.grouping.only_capped

    def hides_test(self, pool: int, test: Criterion) -> bool:
        if any(pool in self._given_away(slot) for slot in self._parts_of_lead(test)):
            return True
        return self.hides(pool, METRICS[test.metric], in_ratio=bool(test.relative_to))

    def hides(self, pool: int, metric: Metric, *, in_ratio: bool = False) -> bool:
        if self.shown[pool].people < MIN_ROWS or self.is_lone(pool):
            return True
        if _tells_outcomes(metric):
            withheld, compared = self._seldom_queued
            if pool in withheld and not (in_ratio and pool in compared):
                return True
        if metric.name == "need_capture":
            return 0 < self._people(pool, t.NEED.of(0)) < MIN_AMOUNTS
        if metric.name == "mae":  # with the mean error, it gives the total of the errors on each side
            return any(pool in self._given_away(side.of(0)) for side in _SIDES)
        if metric.name == "precision":
            return 0 < self._people(pool, t.QUEUED.of(0)) < MIN_ROWS
        if metric.name in self._queued_amounts:
            return pool in self.grouping.without_queued_amounts or self.hides_total(pool, capped=False)
        if metric.loss and not metric.twin:  # less its capped twin, it is the large losses' own
            return pool in self.grouping.only_capped
        return metric.question is AGGREGATE_BALANCE and self.hides_total(pool, capped=bool(metric.twin))

    @cached_property
    def _seldom_queued(self) -> tuple[frozenset[int], frozenset[int]]:
        """The pools whose yield would tell what became of one or two people, and any that keep their ratio.

        If a test compares the only two others, either's own figure would give the other's, so both go.
        """
        queued = t.QUEUED.of(0)
        withheld = self._given_away(queued)
        others = frozenset(pool for pool in self.shown if self._people(pool, queued) >= MIN_AMOUNTS)
        compared = any(each.relative_to and _tells_outcomes(METRICS[each.metric]) for each in self.tests)
        if compared and len(others) == 2 and withheld & others:
            return withheld | others, others
        return withheld, frozenset()

    def _given_away(self, slot: t.Slot) -> frozenset[int]:
        """The pools where that total is one or two people's, and another if the whole would give it."""
        if slot not in self._withheld:
            people = {pool: self._people(pool, slot) for pool in self.shown}
            few = [pool for pool, count in people.items() if 0 < count < MIN_AMOUNTS]
            references = self.grouping.pool[self._references].tolist()  # every ratio needs its reference
            others = [
                (pool in references, count, pool) for pool, count in people.items() if count >= MIN_AMOUNTS
            ]
            if others and 0 < sum(map(people.__getitem__, few)) < MIN_AMOUNTS:
                few.append(min(others)[-1])
            self._withheld[slot] = frozenset(few)
        return self._withheld[slot]

    def _people(self, pool: int, slot: t.Slot) -> int:
        return self.shown[pool].people_with.get(slot, 0)

    def is_lone(self, pool: int) -> bool:
        """Whether the pool is one small group, with no other to hide among."""
        members = self.grouping.members[pool]
        return len(members) == 1 and bool(self.grouping.readable[members[0]])

    def why_withheld(self, code: int) -> str | None:
        people = self.grouping.people[code]
        if self.grouping.readable[code]:
            return NO_WEIGHT if not people else TOO_FEW if people < MIN_ROWS else FEW_AMOUNTS
        return None

    def balance(self, pool: int, use: str) -> Balance | None:
        spec, group = self.survey.spec, self.shown[pool]
        metric = balance_metric(spec, use)
        if not metric or self.hides(pool, metric):
            return None
        confidence = spec.confidence or SHOWN_CONFIDENCE
        estimate = group.figures[Figure(metric.name)]
        wide = estimate.at(over_all(confidence, len(self.shown)))
        amounts = USES[use].has_amounts
        return Balance(
            actual=group.totals[(t.OUTCOME if amounts else t.EVENTS).of(0, metric.capping)],
            expected=group.totals[t.PREDICTION.of(0, metric.capping)],
            exposure=group.totals[(t.EXPOSURE if amounts else t.CASES).of(0)],
            count=group.totals[(t.NON_ZERO if amounts else t.EVENTS).of(0)],
            ratio=estimate.at(confidence),
            beyond_chance=None if wide.low is None else excludes(wide, 1),
            capped=bool(metric.twin),
        )

    def results(self, use: str) -> dict[str, GroupResult]:
        """By label, in the column's own order, with the pool of small groups last."""
        spec, grouping = self.survey.spec, self.grouping
        metrics = spec.metrics(use, spec.model)
        pools = {pool: found for pool in self.shown if (found := self._result(pool, use, metrics))}
        for pool, standing_out in self._standing_out(pools, metrics):
            pools[pool] = replace(pools[pool], stands_out=(*pools[pool].stands_out, standing_out))
        by_label = {}
        for code, label in enumerate(grouping.labels):
            pool = int(grouping.pool[code])
            host = grouping.pool_labels[pool]
            if label == host and pool in pools:
                by_label[label] = pools[pool]
            elif grouping.named[code]:
                reason = Measurement(reason=self.why_withheld(code) or SUBTRACTED)
                figures = dict.fromkeys((metric.name for metric in metrics), reason)
                by_label[label] = GroupResult(None, figures, counted_in=host if pool in pools else None)
        return by_label | {grouping.pool_labels[pool]: result for pool, result in pools.items()}

    def _result(self, pool: int, use: str, metrics: list[Metric]) -> GroupResult | None:
        group, members = self.shown[pool], self.grouping.members[pool]
        if group.people < MIN_ROWS or self.is_lone(pool):
            return None
        confidence = self.survey.spec.confidence or SHOWN_CONFIDENCE
        figures = {
            metric.name: Measurement(reason=SUBTRACTED)
            if self.hides(pool, metric)
            else group.figures[Figure(metric.name)].at(confidence)
            for metric in metrics
        }
        hosted = self.grouping.pool_labels[pool] in (self.grouping.labels[code] for code in members)
        return GroupResult(group.rows, figures, len(members) - hosted, balance=self.balance(pool, use))

    def _standing_out(
        self, pools: dict[int, GroupResult], metrics: list[Metric]
    ) -> Iterator[tuple[int, str]]:
        """Against the average group, as the whole sample's ranking is also of one group against another."""
        for metric in metrics:
            known = {
                pool: found
                for pool, each in pools.items()
                if (found := each.metrics[metric.name]).low is not None
            }
            if len(known) < 2 or metric.name == "net_value":  # a total, which grows with the group
                continue
            level = over_all(self.survey.spec.confidence or SHOWN_CONFIDENCE, len(known))
            values = [each.value or 0.0 for each in known.values()]
            average = float(np.average(values, weights=[self.shown[pool].rows for pool in known]))
            for pool, measured in known.items():
                if excludes(measured, average) and excludes(
                    self.shown[pool].figures[Figure(metric.name)].at(level), average
                ):
                    yield pool, metric.name


def _tells_outcomes(metric: Metric) -> bool:
    return metric.question is QUEUE_YIELD and metric.name != "selection_rate"


def excludes(measured: Measurement, value: float) -> bool:
    return (
        measured.low is not None and measured.high is not None and not measured.low <= value <= measured.high
    )

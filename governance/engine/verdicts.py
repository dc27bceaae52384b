"""Judging requirements and screens.

A requirement passes if its whole interval meets the limit. A screen turns the burden round: it fails if its
whole interval misses, and is otherwise clear.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from governance.assessment import (
    MIN_ROWS,
    SHOWN_CONFIDENCE,
    SMALL_GROUPS,
    Criterion,
    Judgement,
    Measurement,
    Outcome,
    RequirementResult,
)
from governance.data import MISSING_GROUP
from governance.data.text import MISSING_MARKS
from governance.engine.segments import SUBTRACTED, TOO_FEW, Split, balance_metrics, over_all
from governance.metrics import terms as t
from governance.metrics.estimation import Estimates, Figure
from governance.metrics.intervals import MIN_OF_A_KIND, Estimate, Uncertain, least, withheld
from governance.metrics.metric import Metric
from governance.metrics.questions import QUEUE_YIELD
from governance.metrics.registry import EMPTY_QUEUE, METRICS
from governance.spec.model import Spec
from governance.spec.requirement import described, goal, scale_of
from governance.wording import exact, fold, listed

# A value this close to its limit is at it: the rest is rounding in the sums.
_ROUNDING = 1e-12
_WORST_FIRST: tuple[Outcome, ...] = ("fail", "inconclusive", "clear", "pass")
_VERBS = {"fail": "fails", "inconclusive": "is unsettled", "clear": "is clear", "pass": "holds"}
_NO_GROUP = {MISSING_GROUP, *MISSING_MARKS} - {"NA"}  # which may be a region
_UNNAMED = Judgement(
    "inconclusive",
    f"Each has fewer than {MIN_ROWS} people, so their names and figures are withheld.",
    Measurement(reason=TOO_FEW),
)

# Losses too rare to be in any group of the sample may be this much of an expected amount.
_UNSEEN_SHARE = 0.5


@dataclass(frozen=True)
class Test:
    criterion: Criterion
    unit: str | None
    screen: bool = False
    # In a family of so many tests, a miss fails only if it is beyond chance over all of them.
    family: int | None = None

    def meets(self, value: float, size: float = 0.0) -> bool:
        rounding, margin = _ROUNDING * max(abs(value), size), self.criterion.margin(value)
        return margin > rounding if self.criterion.strict else margin >= -rounding

    def judge(self, estimates: Sequence[Uncertain], size: float = 0.0) -> Judgement:
        """`size` is that of the figures which a lead is the difference of."""
        confidence, scale = self.criterion.confidence, scale_of(self.criterion, self.unit)
        measured = least(estimates, confidence or SHOWN_CONFIDENCE)
        value, low, high = measured.value, measured.low, measured.high
        if value is None:
            return Judgement(
                "inconclusive", f"{scale.metric.title} has no value: {measured.reason}.", measured
            )
        found, met = self._found(measured, value), self.meets(value, size)
        kind = "screen" if self.screen else "requirement"
        misses = f"{found}, which misses the {kind} ({goal(self.criterion, self.unit)})"
        if not met and (confidence is None or self.family is None):
            return Judgement("fail", f"{misses}.", measured)
        if confidence is None:
            sentence = f"{found}, which meets the {kind} on this sample alone."
            return Judgement("clear" if self.screen else "pass", sentence, measured)
        if low is None or high is None:
            return Judgement("inconclusive", f"{found}, but {measured.reason}.", measured)
        interval = f"{exact(100 * confidence)}% interval, {scale.interval(measured)},"
        if not met and self._shown_to_miss(least(estimates, over_all(confidence, self.family or 1))):
            return Judgement("fail", f"{misses} by more than chance.", measured)
        if self.screen:
            shown = "the data do not show that it misses the screen"
            if self._shown_to_miss(measured):
                shown = f"its {interval} misses the screen, but among {self.family:,} tests one may by chance"
            return Judgement("clear", f"{found}, and {shown}.", measured)
        if not met:
            return Judgement("inconclusive", f"{misses}, but by no more than chance could give.", measured)
        if self.meets(low, size) and self.meets(high, size):
            return Judgement("pass", f"{found}, and its whole {interval} meets the requirement.", measured)
        return Judgement("inconclusive", f"{found}, but its {interval} crosses the limit.", measured)

    def _found(self, measured: Measurement, value: float) -> str:
        criterion, scale = self.criterion, scale_of(self.criterion, self.unit)
        if criterion.baseline:
            lead = "the same as" if abs(value) < _ROUNDING else f"{scale.lead(measured)} than"
            return f"{scale.metric.title} is {lead} for {criterion.baseline}"
        other = f" that of {criterion.relative_to}" if criterion.relative_to else ""
        return f"{scale.metric.title} is {scale.write(value)}{other}"

    def _shown_to_miss(self, wide: Measurement) -> bool:
        low, high = self.criterion.at_least, self.criterion.at_most
        return (low is not None and wide.high is not None and wide.high < low) or (
            high is not None and wide.low is not None and wide.low > high
        )


@dataclass(frozen=True)
class Judge:
    """Holds one survey's estimates to criteria. `copies` names the baselines identical to the model."""

    spec: Spec
    whole: Estimates
    splits: Mapping[str, Split]
    copies: Collection[str] = ()

    def requirement(self, criterion: Criterion) -> RequirementResult:
        family = self._tests(criterion) if criterion.per else None
        return self._result(Test(criterion, self.spec.target.unit, family=family))

    def screens(self, criteria: Sequence[Criterion]) -> tuple[RequirementResult, ...]:
        family = sum(map(self._tests, criteria))
        return tuple(self._result(Test(each, self.spec.target.unit, True, family)) for each in criteria)

    def _tests(self, criterion: Criterion) -> int:
        """How many tests the criterion makes that could fail."""
        if not criterion.per:
            return 1
        split = self.splits[criterion.per]
        return sum(bool(split.grouping.people[code] >= MIN_ROWS) for code in _tested(criterion, split))

    def _result(self, test: Test) -> RequirementResult:
        criterion = test.criterion
        groups = self._groups(test, self.splits[criterion.per]) if criterion.per else {}
        overall = _of_groups(test, groups) if criterion.per else self._judge(test, self.whole)
        if criterion.per and overall.verdict == "clear":
            overall = self._in_doubt(test, self.splits[criterion.per], groups) or overall
        if not criterion.per and self._far_off(test, self.whole):
            overall = _failed_on_counts(test, overall)
        return RequirementResult(
            **vars(criterion),
            test=described(criterion, test.unit),
            verdict=overall.verdict,
            reason=overall.reason,
            measured=overall.measured,
            groups=groups,
        )

    def _judge(self, test: Test, estimates: Estimates, reference: int | None = None) -> Judgement:
        metric, rival = METRICS[test.criterion.metric], test.criterion.baseline
        if reference is not None:
            ratio = estimates.ratios.get(reference, {}).get(metric.name)
            return test.judge(
                [ratio or Estimate(None, f"{test.criterion.relative_to} has no figure of its own")]
            )
        own = estimates.figures[Figure(metric.name)]
        if not rival:
            return test.judge([own])
        relative = test.criterion.of_baseline
        lead = estimates.lead(metric, 0, self.spec.predictor_number(rival), relative=relative)
        judged = test.judge(lead, 1 if relative else abs(own.value or 0))
        if rival in self.copies and judged.verdict != "fail":
            reason = f"{rival} holds the model's own predictions, so it shows nothing. Check its column."
            return Judgement("inconclusive", reason, judged.measured)
        return judged

    def _far_off(self, test: Test, group: Estimates, reference: Estimates | None = None) -> bool:
        if not (test.criterion.confidence and test.family):
            return False
        level = over_all(test.criterion.confidence, test.family)
        rival = self.spec.predictor_number(name) if (name := test.criterion.baseline) else None
        return shown_to_miss(test.criterion, level, group, self.whole, reference, rival)

    def _in_doubt(self, test: Test, split: Split, groups: Mapping[str, Judgement]) -> Judgement | None:
        """A screen passes over a group that is too small to tell, and not one that the model left so."""
        other, grouping = test.criterion.relative_to, split.grouping
        for code, label in enumerate(grouping.labels):
            shown = groups.get(label)
            if not shown or shown.verdict != "inconclusive" or grouping.people[code] < MIN_ROWS:
                continue
            own = self._judge(test, split.own[code], split.code_of(other) if other else None).measured
            met = own.value is not None and test.meets(own.value)
            if not met and self._model_is_to_blame(test, split, split.own[code], own.reason or ""):
                where = f"It is unsettled for {grouping.name} {label}, which is not too small to tell"
                return Judgement("inconclusive", f"{where}. {shown.reason}", shown.measured)
        return None

    def _model_is_to_blame(self, test: Test, split: Split, group: Estimates, reason: str) -> bool:
        """Its predictions leave the metric undefined, or the group lacks most of its expected claims."""
        metric, survey = METRICS[test.criterion.metric], split.survey
        if EMPTY_QUEUE.reason in reason:
            return group.people * survey.queue_size / survey.cases >= MIN_OF_A_KIND
        if any(case.of_the_model and case.reason in reason for case in metric.undefined + metric.no_interval):
            return True
        level = over_all(test.criterion.confidence or SHOWN_CONFIDENCE, test.family or 1)
        halved = replace(test.criterion, at_least=None, at_most=2)
        return any(
            shown_to_miss(replace(halved, metric=each.name), level, group, self.whole)
            for each in balance_metrics(survey.spec)
            if Figure(each.name) in group.figures
        )

    def _groups(self, test: Test, split: Split) -> dict[str, Judgement]:
        grouping, found = split.grouping, {}
        for code in _tested(test.criterion, split):
            if grouping.named[code]:
                found[grouping.labels[code]] = self._group(test, split, code)
            else:
                found[SMALL_GROUPS] = _UNNAMED
        return dict(sorted(found.items(), key=lambda entry: _badness(test, entry[1])))

    def _group(self, test: Test, split: Split, code: int) -> Judgement:
        """The verdict is on the group's own rows, and the figure is the one that may be published."""
        grouping, label = split.grouping, test.criterion.relative_to
        reference = split.code_of(label) if label else None
        if reference is not None and (reason := split.why_withheld(reference)):
            reason = f"{label} cannot be compared with, as {reason}"
            return Judgement("inconclusive", f"{reason}.", Measurement(reason=reason))
        other = None if reference is None else split.own[reference]
        far_off = grouping.people[code] >= MIN_ROWS and self._far_off(test, split.own[code], other)
        if reason := split.why_withheld(code):
            unshown = Judgement("inconclusive", f"{reason.capitalize()}.", Measurement(reason=reason))
            return _failed_on_counts(test, unshown) if far_off else unshown
        own = self._judge(test, split.own[code], reference)
        own = _failed_on_counts(test, own) if far_off else own
        pools = [int(grouping.pool[each]) for each in (code, reference) if each is not None]
        alone = f"It {_VERBS[own.verdict]} on its own rows"
        if len(set(pools)) < len(pools) or any(split.hides_test(each, test.criterion) for each in pools):
            return Judgement(
                own.verdict, f"{alone}. As for its figure, {SUBTRACTED}.", withheld(own.measured, SUBTRACTED)
            )
        if all(len(grouping.members[pool]) == 1 for pool in pools):
            return own
        shown = self._judge(test, split.shown[pools[0]], pools[1] if label else None)
        note = "Small groups are counted in for this figure."
        reason = f"{shown.reason} {note}" if shown.verdict == own.verdict else f"{alone}. {note}"
        return replace(shown, verdict=own.verdict, reason=reason)


def _failed_on_counts(test: Test, judged: Judgement) -> Judgement:
    if judged.verdict == "fail":
        return judged
    title, limits = METRICS[test.criterion.metric].title, goal(test.criterion, test.unit)
    reason = f"{title} is not {limits}: what was observed is too far from that for chance."
    return Judgement("fail", reason, judged.measured)


def _tested(criterion: Criterion, split: Split) -> list[int]:
    grouping = split.grouping
    apart = {grouping.label_of(each) for each in (*criterion.excepted, criterion.relative_to) if each}
    if SMALL_GROUPS in apart:  # their own labels may not be shown
        apart |= {label for label, small in zip(grouping.labels, grouping.readable, strict=True) if small}
    return [code for code, label in enumerate(grouping.labels) if label not in apart]


def _badness(test: Test, judged: Judgement) -> tuple[int, bool, float]:
    """Worst first; a group with no interval follows those whose figures mean something."""
    measured, verdict = judged.measured, judged.verdict
    # A screen is not held back by a group that is too small to tell.
    rank = len(_WORST_FIRST) if test.screen and verdict == "inconclusive" else _WORST_FIRST.index(verdict)
    if measured.value is None:
        return rank, True, math.inf
    # A failed or screened group is as bad as its value; any other, as its interval.
    by_value = verdict == "fail" or test.screen or not test.criterion.confidence
    ends = [measured.value, *([] if by_value else [measured.low, measured.high])]
    return rank, measured.low is None, min(test.criterion.margin(end) for end in ends if end is not None)


def _of_groups(test: Test, worst_first: dict[str, Judgement]) -> Judgement:
    column, criterion = test.criterion.per, test.criterion
    first = next(
        iter(worst_first.values()), Judgement("inconclusive", "", Measurement(reason="it has no group"))
    )
    figured = [
        label
        for label, each in worst_first.items()
        if label not in _NO_GROUP and (each.verdict != "inconclusive" or each.measured.value is not None)
    ]
    besides_reference = fold(criterion.relative_to or MISSING_GROUP) not in map(fold, _NO_GROUP)
    if first.verdict != "fail" and len(figured) + besides_reference < 2:
        reason = (
            f"A test per {column} needs two groups with figures besides {MISSING_GROUP} and any excepted, "
            f"and this has {'one' if figured else 'none'}. Check the column. {first.reason}"
        )
        return Judgement("inconclusive", reason.strip(), first.measured)
    labels = [label for label, judged in worst_first.items() if judged.verdict == first.verdict]
    if first.verdict == "pass":
        summary = f"It holds in every group of {column}{' that is tested' if criterion.excepted else ''}."
    elif first.verdict == "clear":
        summary = f"No group of {column} is shown to miss it."
    elif len(labels) == 1:
        reason = f"It {_VERBS[first.verdict]} for {column} {labels[0]}. {first.reason}"
        return Judgement(first.verdict, reason, first.measured)
    else:
        summary = (
            f"It {_VERBS[first.verdict]} in {len(labels):,} of {len(worst_first):,} groups of {column}: "
            f"{few_of(labels)}."
        )
    return Judgement(first.verdict, f"{summary} Worst is {labels[0]}. {first.reason}", first.measured)


def few_of(labels: Sequence[str]) -> str:
    return listed(labels if len(labels) <= 4 else [*labels[:3], f"{len(labels) - 3:,} more"], "and")


def shown_to_miss(
    criterion: Criterion,
    level: float,
    group: Estimates,
    whole: Estimates,
    reference: Estimates | None = None,
    rival: int | None = None,
) -> bool:
    """Whether the group's counts rule out the limits at that confidence. `rival` numbers the baseline.

    A group that expects 300 claims and has 2 has too few for an interval, and is not too small to tell. If
    the limit were met, a count X would have a mean of at least m, and Chernoff's bound for a Poisson law
    gives P(X <= x) <= exp(-(m - x + x log(x / m))). The same holds above the mean.
    """
    metric = METRICS[criterion.metric]
    if metric.ideal == 1 and not (reference or rival):
        surprise = _of_balance(metric, criterion, group, whole)
    elif metric.question is QUEUE_YIELD and metric.range == (0, 1) and "amounts" not in metric.needs:
        figure, least = Figure(metric.name), criterion.at_least or 0
        if reference:
            least *= reference.figures[figure].at(level).low or 0
        elif rival:
            least += group.figures[Figure(metric.name, rival)].at(level).low or 0
        people = group.effective[metric.share_of[0].of(0)]
        surprise = _too_few((group.figures[figure].value or 0) * people, least * people)
    else:
        return False
    return surprise > -math.log((1 - level) / 2)


def _of_balance(metric: Metric, criterion: Criterion, group: Estimates, whole: Estimates) -> float:
    """A total is made a count by a unit: the variance over the mean of what one person adds."""
    amounts = metric.is_ratio_of_amounts
    slots = (t.OUTCOME if amounts else t.EVENTS).of(0, metric.capping), t.PREDICTION.of(0, metric.capping)
    (actual, expected), (all_actual, all_expected) = (
        [each.totals[slot] for slot in slots] for each in (group, whole)
    )
    least = expected / criterion.at_most if criterion.at_most else 0.0
    most = max(expected, 0) / criterion.at_least if criterion.at_least else math.inf
    if amounts:  # the bound is for amounts of one sign, so recoveries count against showing a miss
        gross = group.totals[t.SIZE.of(0, metric.capping)]
        most, least = most + (gross - actual), least - (gross - actual)
    if actual > most and (amounts or not most):
        # The group's own unit, in which one large loss counts as one, whatever its size.
        count = group.effective[slots[0]]
        return _surprise(count, count * most / actual) if most else math.inf
    if actual < 0 or expected <= 0:
        return 0.0
    under_cap = 0.0
    if metric.twin:
        unit = _capped_unit(group)
        under_cap = _too_few(actual / unit, least / unit)
    overall = whole.figures[Figure(metric.name)]
    if overall.reason or not overall.value or all_expected <= 0:
        return under_cap
    # The whole sample's unit. A group that expects more for each person may expect it in larger pieces.
    unit = (overall.se / overall.value) ** 2 * all_actual
    unit *= max(1, expected / group.people / (all_expected / whole.people))
    if amounts:
        least = (1 - _UNSEEN_SHARE) * min(least, expected / overall.value)
        return max(under_cap, _too_few(actual / unit, least / unit) if unit else 0.0)
    unit = max(unit / (1 - all_actual / whole.totals[t.CASES.of(0)]), 1e-300)
    return _surprise(actual / unit, most / unit) if actual > most else _too_few(actual / unit, least / unit)


def _capped_unit(group: Estimates) -> float:
    """A person of weight w adds at most w caps, whatever their prediction p. So the unit is at most the cap
    times sum(w p) / sum(p), and by Cauchy and Schwarz that ratio is at most sum(w) / sqrt(n_w n_p), where
    n_w and n_p are Kish's counts.
    """
    by_weight = group.effective[t.CASES.of(0)]
    alike = math.isclose(by_weight, group.people)
    by_prediction = by_weight if alike else group.effective[t.PREDICTED_SIZE.of(0)]
    return group.cap * group.totals[t.CASES.of(0)] / math.sqrt(by_weight * by_prediction)


def _too_few(count: float, mean: float) -> float:
    return _surprise(count, mean) if count < mean else 0.0


def _surprise(count: float, mean: float) -> float:
    return mean - count + (count * math.log(count / mean) if count else 0)

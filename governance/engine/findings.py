"""Signs that the figures may not mean what the spec thinks. Some block a pass, and the rest inform."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

from governance.assessment import BLOCKING, SHOWN_CONFIDENCE, Criterion, Finding, Measurement, Output
from governance.engine.bands import has_rates
from governance.engine.columns import (
    Profile,
    copied_outcomes,
    filler,
    has_false_floor,
    looks_like_rates,
    order_in_queues,
    trend,
)
from governance.engine.cost_detail import ABOVE_CAP
from governance.engine.measuring import Survey
from governance.engine.repeats import copied_share
from governance.engine.segments import Split, balance_metric, excludes, over_all
from governance.engine.verdicts import Test, few_of, shown_to_miss
from governance.metrics import terms as t
from governance.metrics.estimation import Estimates, Figure
from governance.metrics.intervals import MIN_PEOPLE
from governance.metrics.metric import Metric, Scale
from governance.metrics.registry import METRICS, OBSERVED_LOAD
from governance.spec.model import Spec
from governance.spec.requirement import by_chance, easy_mark
from governance.table.blocks import prediction_column
from governance.uses import USES
from governance.wording import exact, percent

MIN_ROWS_TO_BLOCK = MIN_PEOPLE  # as for an interval: fewer rows are a worked example
_TOO_GOOD = 0.98
_BEYOND_CHANCE = 1.96
_BEYOND_DOUBT = 2.58
_OTHER_SCALE = 5  # times
_OFF_BALANCE = 0.1
_FALSE_FLOOR = "predicts next to nothing for people who claim as often as the rest"


def settled(found: Sequence[Finding], spec: Spec, rows: int) -> tuple[Finding, ...]:
    """Each finding once, for all the uses that it touches, blocking first and with the spec's reasons."""
    reasons = {each.finding: each.reason for each in spec.acknowledge}
    merged: dict[tuple[str, str], Finding] = {}
    for each in sorted(found, key=lambda each: not each.blocking):
        known = merged.setdefault((each.code, each.message), each)
        if known.blocking == each.blocking:
            merged[each.code, each.message] = replace(each, uses=tuple(dict.fromkeys(known.uses + each.uses)))
    if rows < MIN_ROWS_TO_BLOCK:
        return tuple(replace(each, blocking=False) for each in merged.values())
    return tuple(
        replace(each, blocking=False, acknowledged=reasons[each.code])
        if each.blocking and each.code in reasons
        else each
        for each in merged.values()
    )


def _finding(code: str, message: str, *uses: str) -> Finding:
    return Finding(code, message, blocking=code in BLOCKING, uses=uses)


@dataclass(frozen=True)
class Inspection:
    """The columns of one survey, and the estimates of its whole sample."""

    survey: Survey
    whole: Estimates
    columns: list[Profile]

    @property
    def copies(self) -> list[str]:
        """The baselines that are identical to the model."""
        spec = self.survey.spec
        return [name for name in spec.baselines if not self.columns[spec.predictor_number(name)].unlike_model]

    @cached_property
    def _copied_outcomes(self) -> int:
        return copied_outcomes(self.survey, beyond_chance=self.survey.rows >= MIN_ROWS_TO_BLOCK)

    def of_table(self) -> Iterator[Finding]:
        """What holds whatever the use."""
        spec, outcome = self.survey.spec, self.columns[-1]
        names = ["The model", *(f"Baseline '{name}'" for name in spec.baselines)]
        for name, own, declared in zip(names, self.columns, spec.predictors, strict=False):
            if spec.target.is_amount:
                yield from (
                    Finding(code, f"{name} {text}") for code, text in _scale(own, outcome, declared.output)
                )
        if has_rates(spec) and looks_like_rates(self.survey):
            message = (
                "The model's predictions do not grow with the exposure, so they may be rates. Multiply them "
                "by it or, with --predict, set 'per_exposure: true'."
            )
            yield Finding("looks-like-rate", message)
        for name in self.copies:
            message = (
                f"Baseline '{name}' is identical to the model in every row, so comparing them shows nothing."
            )
            yield Finding("identical-baseline", message)
        if outcome.negative:
            message = (
                f"Negative amounts (recoveries) are counted as they stand: {outcome.negative:,} of the rows."
            )
            yield Finding("negative-amounts", message)
        if share := copied_share(self.survey.table, self.survey.rows, amounts=spec.target.is_amount):
            yield _finding(
                "repeated-rows",
                f"About {round(share * 20) * 5}% of the rows are copies of others, "
                "as after a bad join, so every "
                "interval is too narrow. Remove the copies, or name what they share in data.cluster.",
            )

    def of_use(self, use: str, load: Measurement | None) -> Iterator[Finding]:
        required, screened = self.survey.spec.criteria(use)
        checks = (
            self._order(use),
            *(self._baseline(use, name, (*required, *screened)) for name in self.survey.spec.baselines),
            self._cap(use, required, load) if USES[use].has_amounts else self._queue(use),
            self._easy_marks(use, required),
        )
        return chain(*self.survey.table.together(partial(list, each) for each in checks))

    def _baseline(self, use: str, name: str, criteria: Sequence[Criterion]) -> Iterator[Finding]:
        tests = [each for each in criteria if each.baseline == name]
        number = self.survey.spec.predictor_number(name)
        if fault := self._baseline_fault(use, number, tests):
            advice = (
                "Blend it with the mean, or compare on mae" if fault is _FALSE_FLOOR else "Check its column"
            )
            message = f"Baseline '{name}' {fault}, so anything would beat it. {advice}."
            yield Finding("broken-baseline", message, blocking=bool(tests), uses=(use,))
        elif tests and self._is_noise(use, number):
            message = (
                f"Baseline '{name}' is not shown to order these rows better than chance, so beating it shows "
                "little. Check that each of its predictions is on its own row."
            )
            yield _finding("easy-mark", message, use)
        elif times := self._times_off(number, tests):
            message = (
                f"Baseline '{name}' totals {times:.2g} times what was observed, so beating it shows little."
            )
            yield _finding("easy-mark", message, use)

    def _times_off(self, predictor: int, tests: list[Criterion]) -> float | None:
        """Its total over the observed one, if that is far from 1 and a test is on its amounts."""
        ratio = self._figure("total_ratio", predictor)
        on_amounts = any(METRICS[each.metric].question.output == "amount" for each in tests)
        return ratio.value if on_amounts and ((ratio.low or 0) > 1.5 or (ratio.high or 1) < 1 / 1.5) else None

    def _is_noise(self, use: str, predictor: int) -> bool:
        own = self.columns[predictor]
        plainly_not = (
            own.correlation * math.sqrt(self.survey.rows) > 10 and not self.survey.spec.data.exposure
        )
        if own.least == own.most or plainly_not or self._shown_to_order(use, predictor):
            return False
        return (
            self.survey.rows >= MIN_ROWS_TO_BLOCK
            and min(map(max, self._trend(use, predictor))) < _BEYOND_CHANCE
        )

    def _figure(self, name: str, predictor: int = 0) -> Measurement:
        found = self.whole.figures.get(Figure(name, predictor))
        return found.at(SHOWN_CONFIDENCE) if found else Measurement()

    def _trend(self, use: str, predictor: int) -> list[list[float]]:
        own, outcome = self.columns[predictor], self.columns[-1]
        return trend(self.survey, predictor, own, outcome, amounts=USES[use].has_amounts)

    def _shown_to_order(self, use: str, predictor: int) -> bool:
        """By a figure that is measured anyway, which spares a pass."""
        if USES[use].has_queue:
            return (self._figure("auc", predictor).low or 0) > 0.5
        return not self.survey.spec.data.exposure and (self._figure("gini", predictor).low or 0) > 0

    def _order(self, use: str) -> Iterator[Finding]:
        own = self.columns[0]
        if own.least == own.most:
            yield _finding(
                "constant", "The model gives every row the same prediction, so it cannot tell rows apart."
            )
            return
        scales = [] if self._shown_to_order(use, 0) else self._trend(use, 0)
        enough, has_queue = self.survey.rows >= MIN_ROWS_TO_BLOCK, USES[use].has_queue
        if any(_runs_backwards(scale, _BEYOND_CHANCE) for scale in scales):
            message = (
                "The model scores riskier rows lower. Higher must mean riskier, and scores are never flipped."
            )
            yield _finding("reversed", message, use)
        elif scales and min(map(max, scales)) < _BEYOND_CHANCE and enough:
            message = (
                "The model is not shown to order these rows better than chance. "
                "Check that each prediction is on its own row; if so, it takes more rows or a better model."
            )
            yield _finding("no-skill", message, use)
        elif not scales and has_queue and self._queue_is_worse_than_chance():
            message = (
                "The model orders the whole table rightly, but its queues hold fewer events than chance "
                "would put there: where rows are chosen, it scores the riskier ones lower."
            )
            yield _finding("reversed", message, use)
        elif has_queue and enough and not self._orders_within_queues():
            message = (
                "The model tells the queues apart, but is not shown to order the rows within them better "
                "than chance, and that is where rows are chosen."
            )
            yield _finding("no-skill", message, use)
        if sign := self._sign_of_leak(scales[0][0] if scales else 0.0):
            yield _finding(
                "leak",
                f"The model is too good to be true: {sign}. Check that the outcome "
                "did not leak into its inputs.",
            )

    def _orders_within_queues(self) -> bool:
        survey = self.survey
        plainly = survey.queues == 1 or (self._figure("lift").low or 0) > survey.lift_by_chance
        return plainly or order_in_queues(survey) > _BEYOND_CHANCE

    def _queue_is_worse_than_chance(self) -> bool:
        survey, lift = self.survey, self._figure("lift")
        share = survey.lift_by_chance * survey.queue_size / survey.cases
        capture = Criterion(
            metric="capture", at_least=share, at_most=None, baseline=None, per=None, confidence=None
        )
        by_interval = lift.high is not None and lift.high < survey.lift_by_chance
        return by_interval or shown_to_miss(capture, SHOWN_CONFIDENCE, self.whole, self.whole)

    def _queue(self, use: str) -> Iterator[Finding]:
        if not self.survey.queue_size:
            yield _finding(
                "no-skill", "No row reaches the cutoff, so the model chooses nobody. Lower it.", use
            )
        if (self._figure("net_value").high or 0) < 0:
            message = "By the spec's own economics, the reviews cost more than they save, beyond chance."
            yield _finding("negative-value", message, use)

    def _sign_of_leak(self, strength: float) -> str | None:
        own, outcome, few = self.columns[0], self.columns[-1], self.survey.rows < MIN_ROWS_TO_BLOCK
        least = max(outcome.non_zero / 2, 2) if few else max(outcome.non_zero / 5, 5)
        if (copied := self._copied_outcomes) >= least:
            share = percent(copied / outcome.non_zero)
            if not self.survey.setting.amount_target:
                return f"it is certain of {share} of the events, and never wrong when it is"
            return f"it is within 1% of {share} of the amounts that are not zero, or of one multiple of them"
        if few:
            return None
        if own.correlation > 0.999:
            return "its correlation with the outcome is above 0.999"
        gini = self._figure("gini").value
        # Only a strong association is worth the two sorts.
        if (
            gini is None
            and self.survey.setting.amount_target
            and (own.correlation > 0.7 or strength**2 > outcome.non_zero / 5)
        ):
            gini = _gini_on_rates(self.survey)
        if (self._figure("auc").value or 0) > _TOO_GOOD:
            return f"its AUC is above {_TOO_GOOD}"
        return f"its Gini is above {_TOO_GOOD}" if (gini or 0) > _TOO_GOOD else None

    def _baseline_fault(self, use: str, predictor: int, tests: list[Criterion]) -> str | None:
        own, model, outcome = self.columns[predictor], self.columns[0], self.columns[-1]
        declared = self.survey.spec.predictors[predictor].output
        if any(METRICS[each.metric].question.output for each in tests):
            observed = outcome.mean if declared == "amount" else self.survey.events / self.survey.cases
            least, most = sorted((observed, model.mean))
            # A constant may be the median, nothing at all or an even chance.
            constant = own.least == own.most
            too_large = own.mean > _OTHER_SCALE * most > 0 and not (constant and declared == "probability")
            # These grow without bound as a prediction nears zero, so a small constant is no fair rival.
            unbounded = any(
                METRICS[each.metric].loss is t.DEVIANCE or each.metric == "log_loss" for each in tests
            )
            if too_large or ((unbounded or not constant) and least > 0 and own.mean < least / _OTHER_SCALE):
                return f"is on another scale: on average it is over {_OTHER_SCALE} times off"
        if own.least == own.most:
            return None
        if tests and (value := filler(self.survey, predictor, own)):
            return f"holds {value}, which looks like a filler for a missing prediction"
        by_deviance = self.survey.setting.tweedie_power and any(
            METRICS[each.metric].loss is t.DEVIANCE for each in tests
        )
        if by_deviance and own.least < own.mean / 20 and has_false_floor(self.survey, predictor, own):
            return _FALSE_FLOOR
        if self._shown_to_order(use, predictor) or (
            own.correlation > 0 and not self.survey.spec.data.exposure
        ):
            return None
        scales = self._trend(use, predictor)
        # A flat rate orders nothing, and is a fair rival though those who leave early cost the most.
        backwards = any(scales[-1]) and any(_runs_backwards(scale, _BEYOND_DOUBT) for scale in scales)
        return "scores riskier rows lower" if backwards else None

    def _cap(self, use: str, required: list[Criterion], observed: Measurement | None) -> Iterator[Finding]:
        section = self.survey.spec.cost
        if not section or not section.large_loss_cap:
            return
        above, amounts = (self.whole.totals[term.of(0)] for term in (ABOVE_CAP, t.NON_ZERO))
        if above > amounts / 4 and any(METRICS[each.metric].twin for each in required):
            message = (
                f"The cap of {exact(section.large_loss_cap)} bites on "
                f"{percent(above / amounts)} of the amounts that "
                "are not zero, so capped metrics miss most of what matters. Raise it "
                "until it bites on under a quarter."
            )
            yield _finding("low-cap", message, use)
        load = section.large_loss_load
        if load is None or not observed or observed.low is None or observed.high is None:
            return
        if excludes(observed, load):
            shares = Scale(OBSERVED_LOAD, None, limits=(load,))
            message = (
                f"The declared load of {exact(100 * load)}% is outside this sample's own, "
                f"{shares.interval(observed)}. Check the load against longer history."
            )
            yield _finding("load-contradicted", message, use)

    def _easy_marks(self, use: str, required: list[Criterion]) -> Iterator[Finding]:
        """Any model in balance meets a test of balance, so that is no easy mark."""
        survey, unit = self.survey, self.survey.spec.target.unit
        marks = [each for each in required if not each.per and METRICS[each.metric].better != "closer"]
        means = self._of_the_mean([each for each in marks if METRICS[each.metric].question.output])
        shares = survey.queue_size / survey.cases, survey.events / survey.cases
        for each in marks:
            metric = METRICS[each.metric]
            value = means.get(metric.name, by_chance(metric, *shares, survey.lift_by_chance))
            if value is not None and each.baseline:
                other = self._figure(metric.name, survey.spec.predictor_number(each.baseline)).value
                lead = (value - (other or 0)) * (1 if metric.better == "higher" else -1)
                value = None if other is None else lead / (abs(other) or 1) if each.of_baseline else lead
            if value is not None and Test(each, unit).meets(value, 1):
                yield _finding("easy-mark", easy_mark(each, unit), use)

    def _of_the_mean(self, marks: list[Criterion]) -> dict[str, float | None]:
        survey, setting, model = self.survey, self.survey.setting, prediction_column(0)
        if not marks:
            return {}
        amounts = survey.spec.model.output == "amount"
        mean, size = (setting.centre, t.EXPOSURE) if amounts else (survey.events / survey.cases, t.CASES)
        table = survey.table.extend([model], lambda block: {model: mean * t.Rows(block, setting)[size]})
        values = replace(survey, table=table).values(
            {0: list(dict.fromkeys(METRICS[each.metric] for each in marks))}
        )
        return {figure.metric: value for figure, value in values.items()}


def _runs_backwards(forms: list[float], beyond: float) -> bool:
    return min(forms) < -beyond and max(forms) < 0


def _gini_on_rates(cost: Survey) -> float | None:
    rates = replace(cost.setting, ranks_rates=bool(cost.spec.data.exposure))
    return replace(cost, setting=rates).estimate({0: [METRICS["gini"]]}).figures[Figure("gini")].value


def off_in_group(use: str, splits: Mapping[str, Split], whole: Estimates) -> Iterator[Finding]:
    """Groups out of balance, in the columns where no test asks."""
    if not splits or not (metric := balance_metric((spec := next(iter(splits.values())).survey.spec), use)):
        return
    tested = {
        each.per for each in spec.uses[use].tests if each.metric.better == "closer" and not each.relative_to
    }
    untested = {name: split for name, split in splits.items() if name not in tested}
    level = over_all(SHOWN_CONFIDENCE, sum(len(split.shown) for split in untested.values()))
    places = []
    for name, split in untested.items():
        off = sorted(each for pool in split.shown if (each := _off(split, pool, metric, whole, level)))
        if off:
            places.append(f"{name} {few_of([text for _, text in off])}")
    if places:
        message = (
            f"{metric.title} is off by more than {percent(_OFF_BALANCE)} and by more than chance in "
            f"{'; '.join(places)}. No test asks: add a screen if it matters."
        )
        yield _finding("off-in-group", message, use)


def _off(split: Split, pool: int, metric: Metric, whole: Estimates, level: float) -> tuple[float, str] | None:
    """A key that sorts the furthest off first, and the group's label with its ratio."""
    group, label = split.shown[pool], split.grouping.pool_labels[pool]
    estimate = group.figures[Figure(metric.name)]
    value = math.inf if estimate.value is None else estimate.value
    if abs(value - 1) <= _OFF_BALANCE or split.hides(pool, metric):
        return None
    exactly = Criterion(metric=metric.name, at_least=1, at_most=1, baseline=None, per=None, confidence=level)
    if not (excludes(estimate.at(level), 1) or shown_to_miss(exactly, level, group, whole)):
        return None
    shown = "none seen" if estimate.value is None else f"{value:.2f}"
    return -max(value, 1 / value if value else math.inf), f"{label} ({shown})"


def _scale(own: Profile, outcome: Profile, output: Output) -> Iterator[tuple[str, str]]:
    if output != "amount" or outcome.mean <= 0:
        return
    ratio, subject = own.mean / outcome.mean, "is declared as an amount, but its predictions"
    if own.negative and not outcome.negative:
        yield "negative-predictions", f"predicts less than zero for {own.negative:,} of the rows."
    if 1 / 2000 < ratio < 1 / 500:
        yield (
            "looks-like-thousands",
            f"{subject} are about a thousandth of the target: they may be in thousands.",
        )
    elif 500 < ratio < 2000:
        yield (
            "looks-like-thousands",
            f"{subject} are about 1,000 times the target, which may be in thousands.",
        )
    elif 70 < ratio < 140:
        yield "looks-like-cents", f"{subject} are about 100 times the target: they may be in cents."
    if ratio < 0.25 and own.least >= 0 and own.most <= 1:
        yield "looks-like-probability", f"{subject} all lie between 0 and 1, as probabilities do."
    elif ratio < 0.25 and own.mean > 0 and own.most <= math.log1p(outcome.most) + 1:
        yield (
            "looks-like-log",
            f"{subject} are the size of the target's logarithm: they may need converting back.",
        )

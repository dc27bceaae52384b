"""Metrics, their paired differences and their ratios between groups, in two passes over a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from governance.metrics import intervals
from governance.metrics import terms as t
from governance.metrics.influence import Moments, moments
from governance.metrics.intervals import ALLOWANCES, UNBOUNDED, Estimate, Ratio, Uncertain
from governance.metrics.metric import Metric
from governance.metrics.questions import Question
from governance.metrics.totals import (
    Slopes,
    View,
    add_up,
    edge_error,
    evaluate,
    in_own_queues,
    per_large_loss,
    slopes,
    slots_of,
)
from governance.table.blocks import Floats, Table

Wanted = Mapping[int, Sequence[Metric]]  # by predictor
_AMOUNTS = t.SIZE.of(0)


@dataclass(frozen=True)
class Plan:
    """What to estimate. A pair is compared on the metrics that both its predictors have."""

    setting: t.Setting
    metrics: Wanted
    pairs: Sequence[tuple[int, int]] = ()
    also: Sequence[t.Slot] = ()  # totals that the caller wants as well
    by: str | None = None  # the column of group codes
    references: Sequence[int] = ()  # the groups that every other is compared with
    tail_rows: int = 0  # how many of each group's largest values the tail rule may look at
    noun: str = "rows"

    @cached_property
    def singles(self) -> dict[Figure, Metric]:
        return {Figure(metric.name, at): metric for at, metrics in self.metrics.items() for metric in metrics}

    @cached_property
    def slots(self) -> list[t.Slot]:
        own = (slots_of(metric, each.predictor, self.setting) for each, metric in self.singles.items())
        return list(dict.fromkeys(chain([t.ROW_COUNT.of(0), t.CASES.of(0)], *own, self.also)))


@dataclass(frozen=True)
class Figure:
    """One predictor's metric, or that plus or minus another's."""

    metric: str
    predictor: int = 0
    other: int | None = None
    sign: int = -1

    @property
    def parts(self) -> tuple[tuple[Figure, int], ...]:
        own = (Figure(self.metric, self.predictor), 1)
        return (own,) if self.other is None else (own, (Figure(self.metric, self.other), self.sign))


@dataclass(frozen=True)
class Estimates:
    """Of one group."""

    rows: int
    people: int  # clusters, or else rows
    figures: dict[Figure, Estimate] = field(default_factory=dict)
    totals: dict[t.Slot, float] = field(default_factory=dict)
    people_with: dict[t.Slot, int] = field(default_factory=dict)  # for `Plan.also`: in whom it is not zero
    largest: dict[t.Slot, Floats] = field(default_factory=dict)
    effective: dict[t.Slot, float] = field(default_factory=dict)  # Kish's count of each kind in `rests_on`
    cap: float = math.inf  # on the amounts of capped metrics
    # By reference group and metric: the model's value here over its value there.
    ratios: dict[int, dict[str, Ratio]] = field(default_factory=dict)

    def lead(
        self, metric: Metric, predictor: int, other: int, relative: bool = False
    ) -> tuple[Uncertain, ...]:
        """How much better the predictor is than the other: the least of these figures.

        With `relative`, each is a share of the other's size: of its distance from zero, or from the ideal.
        """
        own, rival = (self.figures[Figure(metric.name, at)] for at in (predictor, other))
        side = 1 if (rival.value or 0) >= metric.ideal else -1
        # Each part is sign x (own + with x rival + shift).
        parts = [(1 if metric.better == "higher" else -1, -1, 0.0)]
        if metric.better == "closer":  # |b| - |a| is the smaller of |b| - a and |b| + a
            parts = [(-side, -1, 0.0), (side, 1, -2 * metric.ideal)]

        def part(sign: int, with_rival: int, shift: float) -> Uncertain:
            both = self.figures[Figure(metric.name, predictor, other, with_rival)]
            if not relative:
                return both.scaled(sign, shift)
            # From Var(own) = Var(both - with x rival).
            covariance = with_rival * (both.se**2 + rival.se**2 - own.se**2) / 2
            size = rival.scaled(side, -metric.ideal)
            return Ratio(both.scaled(sign, shift), size, sign * side * covariance, "the baseline")

        return tuple(part(*each) for each in parts)


@np.errstate(all="ignore")  # whatever is not finite is reported as undefined
def estimate(table: Table, plan: Plan) -> dict[int, Estimates]:
    """For each group that has rows. `table` must hold the ranked terms among `plan.slots`."""
    return _Estimation(table, plan).by_group()


@np.errstate(all="ignore")
def bare_values(table: Table, plan: Plan) -> dict[Figure, float | None]:
    """Of the whole table, with no intervals."""
    totals = add_up(table, plan.setting, plan.slots).totals
    found = {
        figure: evaluate(metric, View(plan.setting, totals, figure.predictor, metric.capping))
        for figure, metric in plan.singles.items()
    }
    return {figure: None if reasons[0] else float(values[0]) for figure, (values, reasons) in found.items()}


def _squared_error(metric: Metric, predictor: int, setting: t.Setting) -> t.Slot | None:
    """The squared error that the metric averages, if it averages one."""
    squares = metric.loss is t.SQUARED_ERROR or (metric.loss is t.DEVIANCE and setting.tweedie_power == 0)
    return t.SQUARED_ERROR.of(predictor, metric.capping) if squares and setting.amount_target else None


def _allowance(metric: Metric) -> intervals.Allowance:
    return ALLOWANCES[metric.twin or metric.name]


def _tails(plan: Plan) -> list[t.Slot]:
    """The slots whose largest values the tail rule and the allowances look at."""
    squares = [_squared_error(metric, each.predictor, plan.setting) for each, metric in plan.singles.items()]
    allowances = map(_allowance, plan.singles.values())
    amounts = any(squares) or (
        plan.setting.amount_target and any(each.tail or each.paired_tail for each in allowances)
    )
    return [*dict.fromkeys(filter(None, squares)), _AMOUNTS] if amounts else []


class _Estimation:
    """Makes the two passes, and then puts each group's estimates together."""

    def __init__(self, table: Table, plan: Plan) -> None:
        self.plan, setting, singles = plan, plan.setting, plan.singles
        self.sums = add_up(table, setting, plan.slots, _tails(plan), plan.tail_rows, plan.by)
        self.rows = self.sums.totals[t.ROW_COUNT.of(0)].round().astype(int).tolist()
        self.references = [code for code in plan.references if code < len(self.rows) and self.rows[code]]
        self.views = {
            each: View(setting, self.sums.totals, each.predictor, metric.capping)
            for each, metric in singles.items()
        }
        self.values = {each: evaluate(singles[each], view) for each, view in self.views.items()}
        self.slopes = {each: slopes(singles[each], view) for each, view in self.views.items()}
        self.at_edge = {each: edge_error(view, self.slopes[each]) for each, view in self.views.items()}
        self.large_loss = {
            each: np.nan_to_num(per_large_loss(singles[each], view), nan=np.inf)
            for each, view in self.views.items()
            if singles[each].rests_on_cap
        }
        self.no_interval = {
            each: [(case.reason, case.when(view)) for case in singles[each].no_interval]
            for each, view in self.views.items()
        }
        self.kinds = {each: metric.kinds(setting) for each, metric in singles.items()}

        # Each baseline has families of its own, or the work would grow with the square of their number.
        families: dict[tuple[Question, t.Capping, int], dict[Figure, Metric]] = {}
        for figure, metric in (singles | _paired(singles, plan.pairs)).items():
            rival = max(1, figure.predictor, figure.other or 0)
            families.setdefault((metric.question, metric.capping, rival), {})[figure] = metric
        self.figures = {figure: metric for family in families.values() for figure, metric in family.items()}
        self.compared = {each: at for at, each in enumerate(self.figures) if each == Figure(each.metric)}
        self.moments = self._moments(table, list(families.values()))
        self.sketches = dict(zip(self.figures, self.moments.sketches, strict=False))
        self._too_heavy: dict[tuple[t.Slot, int], str | None] = {}
        self._unseen_tails: dict[tuple[float, int], float] = {}

    def _moments(self, table: Table, families: Sequence[Iterable[Figure]]) -> Moments:
        """The second pass, with the queues' part of each standard error. `figures` come first in it."""
        plan, queues = self.plan, self.plan.setting.queues
        related = [[_combined(figure, self.slopes) for figure in family] for family in families]
        # Among many queues, a group may share them all evenly or have some to itself. The variance is linear
        # from one case to the other, so the larger of the two is safe.
        apart = {
            each: in_own_queues(self.slopes[each], view)
            for each, view in self.views.items()
            if plan.by and view.slot(t.OVERFLOW) in self.slopes[each] and len(queues[0].edge.scores) > 1
        }
        if twice := [figure for figure in self.figures if figure.parts[0][0] in apart]:
            related.append([_combined(figure, apart) for figure in twice])
        kinds = (term.of(each.predictor) for each, terms in self.kinds.items() for term in (t.CASES, *terms))
        amounts = (
            t.OUTCOME.of(0, each.capping) for each in plan.singles.values() if each.is_ratio_of_amounts
        )
        counted = list(dict.fromkeys([t.CASES.of(0), *kinds, *amounts]))
        compared = list(self.compared.values())
        found = moments(
            table,
            plan.setting,
            plan.by,
            self.sums.totals,
            related,
            counted,
            plan.also,
            self.references,
            compared,
        )
        errors = dict(zip(self.figures, found.se, strict=False))
        for figure, se in zip(twice, found.se[len(errors) :], strict=True):
            np.maximum(errors[figure], se, out=errors[figure])
        for at, (figure, se) in enumerate(errors.items()):  # between two copies, all that is left is rounding
            rounding = se < 1e-9 * errors[figure.parts[0][0]]
            se[rounding] = found.skew[at, rounding] = found.largest[:, at, rounding] = 0
        for figure, se in errors.items():
            for part, _ in figure.parts:
                np.hypot(se, self.at_edge[part], out=se)
        return found

    def by_group(self) -> dict[int, Estimates]:
        found = {code: self._group(code) for code, rows in enumerate(self.rows) if rows}
        for code, group in found.items():
            for reference in (each for each in self.references if each != code):
                group.ratios[reference] = {
                    figure.metric: Ratio(
                        group.figures[figure],
                        found[reference].figures[figure],
                        # At the edge, what one group gains another may lose.
                        float(self.moments.covariance[reference][at, code])
                        - float(self.at_edge[figure][code] * self.at_edge[figure][reference]),
                        "the reference group",
                    )
                    for figure, at in self.compared.items()
                }
        return found

    def _group(self, code: int) -> Estimates:
        moments = self.moments
        moves = np.vstack(
            [each[..., code] for each in (moments.se, moments.skew, moments.largest)]
        ).T.tolist()
        withheld = {each: self._withheld(each, code) for each in self.values}
        return Estimates(
            self.rows[code],
            int(moments.people[code]),
            {
                figure: self._estimate(figure, code, withheld, *moved)
                for figure, moved in zip(self.figures, moves, strict=False)
            },
            {slot: float(total[code]) for slot, total in self.sums.totals.items()},
            {slot: int(moments.people_with[slot][code]) for slot in self.plan.also},
            {slot: each[code] for slot, each in self.sums.largest.items()},
            {slot: float(each[code]) for slot, each in moments.effective.items()},
            self.plan.setting.cap,
        )

    def _estimate(
        self,
        figure: Figure,
        code: int,
        withheld: Mapping[Figure, str | None],
        se: float,
        skew: float,
        *largest: float,
    ) -> Estimate:
        metric, value, lacking = self.figures[figure], 0.0, None
        for part, sign in figure.parts:
            values, reasons = self.values[part]
            if reason := reasons[code]:
                own = part.predictor == figure.predictor
                return Estimate(None, reason if own else f"for the other model, {reason}")
            value += sign * float(values[code])
            lacking = lacking or withheld[part]
        unseen = self._unseen(figure, code, se)
        if lacking or not math.isfinite(se + sum(unseen)):
            return Estimate(value, lacking or "the numbers are too large to give an interval")
        tail = self._unseen_tail(metric, code)
        times = _allowance(metric).times(tail, paired=figure.other is not None and figure.sign < 0)
        return Estimate(
            value,
            None,
            se,
            skew,
            int(self.moments.people[code]),
            metric.range if figure.other is None else UNBOUNDED,
            unseen,
            (times * largest[0], times * largest[1]),
            self.sketches[figure][code] if self.sketches else None,
        )

    def _effective(self, figure: Figure, code: int) -> dict[t.Term, float]:
        counts = self.moments.effective
        return {
            term: float(counts[term.of(figure.predictor)][code]) for term in (t.CASES, *self.kinds[figure])
        }

    def _withheld(self, figure: Figure, code: int) -> str | None:
        """Why a single figure has no interval."""
        metric = self.figures[figure]
        if reason := intervals.too_few(
            self.moments.people[code], self._effective(figure, code), self.plan.noun
        ):
            return reason
        for reason, applies in self.no_interval[figure]:
            if applies[code]:
                return reason
        squared = _squared_error(metric, figure.predictor, self.plan.setting)
        if not squared:
            return None
        if (squared, code) not in self._too_heavy:
            tails = self._tail(_AMOUNTS, code), self._tail(squared, code)
            self._too_heavy[squared, code] = intervals.too_heavy(*tails, self._cap(metric))
        return self._too_heavy[squared, code]

    def _cap(self, metric: Metric) -> float:
        return self.plan.setting.cap if metric.capping else math.inf

    def _tail(self, slot: t.Slot, code: int) -> Floats:
        return intervals.tail_of(self.sums.largest[slot][code], self.rows[code])

    @cached_property
    def _whole_index(self) -> float:
        """From the groups' largest amounts, as far down as no group's list has run out."""
        kept = self.sums.largest[_AMOUNTS]
        floor = max(
            (each[-1] for each, rows in zip(kept, self.rows, strict=True) if len(each) < rows), default=0
        )
        largest = np.concatenate(kept)
        return intervals.cautious_index(
            intervals.tail_of(np.sort(largest[largest >= floor])[::-1], sum(self.rows))
        )

    def _unseen_tail(self, metric: Metric, code: int) -> float:
        cap = self._cap(metric)
        if (cap, code) not in self._unseen_tails and _AMOUNTS in self.sums.largest:
            self._unseen_tails[cap, code] = intervals.unseen_tail(
                self._tail(_AMOUNTS, code), cap, self._whole_index
            )
        return self._unseen_tails.get((cap, code), 0.0)

    def _unseen(self, figure: Figure, code: int, se: float) -> tuple[float, float]:
        """How far one more person could move the figure down and up: see `Estimate.unseen`."""
        metric, own = self.figures[figure], figure.parts[0][0]
        if metric.rests_on_cap:
            move = sum(sign * float(self.large_loss[part][code]) for part, sign in figure.parts)
            return max(-move, 0), max(move, 0)
        if not metric.share_of or (
            figure.other is not None and se > 1e-12
        ):  # unless nobody moves a difference
            return 0.0, 0.0
        effective = self._effective(own, code)
        count = min(effective.get(term, effective.get(t.NON_ZERO, 0)) for term in metric.share_of) or 1
        value = float(self.values[own][0][code])
        down, up = (abs(end - value) / count if math.isfinite(end) else 0.0 for end in metric.range)
        return (down, up) if figure.other is None else (max(down, up), max(down, up))


def _paired(singles: dict[Figure, Metric], pairs: Sequence[tuple[int, int]]) -> dict[Figure, Metric]:
    return {
        Figure(metric.name, predictor, other, sign): metric
        for predictor, other in pairs
        for figure, metric in singles.items()
        if figure.predictor == predictor and Figure(metric.name, other) in singles
        for sign in ((-1, 1) if metric.better == "closer" else (-1,))
    }


def _combined(figure: Figure, gradients: dict[Figure, Slopes]) -> Slopes:
    combined: Slopes = {}
    for part, sign in figure.parts:
        for slot, slope in gradients[part].items():
            combined[slot] = combined.get(slot, 0) + sign * slope
    return combined

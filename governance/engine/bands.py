"""Calibration: observed against predicted in bands, cut on predictions and never on the outcome."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from governance.assessment import (
    MIN_ROWS,
    SHOWN_CONFIDENCE,
    Band,
    Decomposition,
    Measurement,
    RequirementResult,
)
from governance.engine import privacy
from governance.engine.groupings import Grouping, cross_counts, with_codes
from governance.engine.measuring import Survey, band_marks, decile_marks
from governance.engine.segments import SUBTRACTED, Split
from governance.metrics import terms as t
from governance.metrics.estimation import Figure
from governance.metrics.metric import Metric, figure
from governance.metrics.quantiles import MOST_KEY, Quantiles, by_counting
from governance.metrics.questions import AGGREGATE_BALANCE
from governance.metrics.queues import TALLIES, whole_cases
from governance.metrics.ranking import Ranking
from governance.metrics.registry import METRICS, OBSERVED_AMOUNT, OBSERVED_EVENTS, OBSERVED_NEED
from governance.spec.model import Spec
from governance.table.blocks import Block, Floats
from governance.uses import USES
from governance.wording import listed

_MOST_GROUPS_DRAWN = 12


@dataclass(frozen=True)
class Order:
    """The rows in falling order of `key`, with depth measured in exposure or in cases."""

    key: t.Term
    quantiles: Quantiles
    deciles: Floats  # the depth at which each ends
    tallies: Sequence[t.Term]

    @property
    def floors(self) -> Floats:
        """The lowest key in each decile, falling."""
        return self.quantiles.ties_at(self.deciles).scores

    def cases_down_to(self, floors: Floats) -> Floats:
        """The cases at or above each of those floors of deciles, rising."""
        ties = self.quantiles.ties_at(self.deciles)
        return np.unique(ties.through[self.tallies.index(t.CASES), np.isin(ties.scores, floors)])


def model_order(survey: Survey) -> Order:
    """By predicted rate. It also keeps the depths that a recalibration needs."""
    key, deciles = t.RATE if has_rates(survey.spec) else t.PREDICTION, _deciles(survey)
    if survey.spec.queue and key is t.PREDICTION:
        return Order(key, survey.quantiles[0], deciles, TALLIES)
    marks, tallies = np.append(deciles, band_marks(deciles[-1], survey.rows)), (*_sizes(survey), t.OUTCOME)
    return Order(
        key, Ranking(survey.table, key.of(0), survey.setting, tallies).quantiles(marks), deciles, tallies
    )


def double_lift_order(survey: Survey, baseline: int) -> Order:
    def disagreement(rows: t.Rows) -> Floats:
        """Rises with model over baseline, and stays finite where either is zero or less."""
        model, other = rows[t.PREDICTION], rows.of(baseline)[t.PREDICTION]
        ratio: Floats = (model - other) / np.maximum(np.abs(model) + np.abs(other), np.finfo(float).tiny)
        return np.rint(ratio * (MOST_KEY / 2)) + MOST_KEY / 2  # whole numbers, so that equal ratios tie

    key, deciles, tallies = t.Term(disagreement), _deciles(survey), _sizes(survey)
    return Order(key, by_counting(survey.table, survey.setting, key, tallies, deciles), deciles, tallies)


def _sizes(survey: Survey) -> tuple[t.Term, ...]:
    """Depth is measured in the first."""
    return (t.EXPOSURE, t.CASES) if has_rates(survey.spec) else (t.CASES,)


def _deciles(survey: Survey) -> Floats:
    if has_rates(survey.spec):
        return decile_marks(survey.exposure)
    marks = decile_marks(survey.cases)
    # Beside a queue, cut where one of that share would end.
    return np.append(whole_cases(marks[:-1]), survey.cases) if survey.spec.queue else marks


def has_rates(spec: Spec) -> bool:
    return bool(spec.data.exposure) and spec.model.output == "amount"


def observed_metric(spec: Spec, use: str) -> Metric | None:
    """What a use's bands set beside the predictions: nothing, where those are only scores."""
    if not USES[use].has_amounts:
        return OBSERVED_EVENTS if spec.model.output == "probability" else None
    if spec.cost is None or (load := spec.cost.large_loss_load) is None:
        return OBSERVED_AMOUNT
    return replace(
        OBSERVED_AMOUNT, formula=lambda total: total[t.CAPPED_OUTCOME] * (1 + load) / total[t.EXPOSURE]
    )


def bands(split: Split, use: str, baseline: int | None = None) -> tuple[Band, ...]:
    """Lowest first. With a `baseline`, the split is on how far the model is from it."""
    survey, observed = split.survey, observed_metric(split.survey.spec, use)
    if not observed or any(each.people < MIN_ROWS for each in split.shown.values()):
        return ()
    amounts = USES[use].has_amounts
    size, whole = (t.EXPOSURE, survey.exposure) if amounts else (t.CASES, survey.cases)
    found = []
    for pool, estimates in sorted(split.shown.items()):
        weight = estimates.totals[size.of(0)]
        model, other = (estimates.totals[t.PREDICTION.of(at)] / weight for at in (0, baseline or 0))
        measured = estimates.figures[Figure(observed.name)].at(survey.spec.confidence or SHOWN_CONFIDENCE)
        if amounts and split.hides_total(pool, capped=observed is not OBSERVED_AMOUNT):
            measured = Measurement(reason=SUBTRACTED)
        band = Band(estimates.rows, weight / whole, model, measured)
        if baseline:
            found.append(replace(band, baseline=other))
        else:
            found.append(
                replace(band, label=split.grouping.pool_labels[pool], balance=split.balance(pool, use))
            )
    return tuple(found)


def need_by_score(survey: Survey, segments: Mapping[str, Grouping]) -> dict[str, dict[str, tuple[Band, ...]]]:
    """The share in need in each fifth of the scores, by group. At one score, it should be alike in all."""
    drawn = [each for name, each in segments.items() if name != survey.spec.data.period]
    fifths = whole_cases(decile_marks(survey.cases)[1:-1:2])
    floors = np.unique(survey.quantiles[0].ties_at(fifths).scores)
    jobs = {
        each.name: partial(_need_by_score, survey, each, floors)
        for each in drawn
        if 1 < each.pools <= _MOST_GROUPS_DRAWN
    }
    return dict(zip(jobs, survey.table.together(jobs.values()), strict=True))


def _need_by_score(survey: Survey, grouping: Grouping, floors: Floats) -> dict[str, tuple[Band, ...]]:
    setting, width = survey.setting, len(floors) + 1

    def fifth(block: Block) -> NDArray[Any]:
        return np.searchsorted(floors, t.Rows(block, setting)[t.PREDICTION], side="right")

    (count,) = cross_counts(survey, [(grouping.pool_codes, grouping.pools)], fifth, width)
    cell = np.array(
        [pool * width + privacy.WITHOUT_AMOUNTS.runs(count[:, pool]) for pool in range(grouping.pools)],
        np.int16,
    )
    by_cell, column = with_codes(survey, lambda block: cell[grouping.pool_codes(block), fifth(block)])
    cases, predicted = t.CASES.of(0), t.PREDICTION.of(0)
    found: dict[str, tuple[Band, ...]] = {}
    estimates = by_cell.estimate_by(column, cell.size, {0: [OBSERVED_NEED]}, also=[cases, predicted])
    for code, each in sorted(estimates.items()):
        if each.people >= MIN_ROWS:
            need = each.figures[Figure(OBSERVED_NEED.name)].at(survey.spec.confidence or SHOWN_CONFIDENCE)
            band = Band(
                each.rows,
                each.totals[cases] / survey.cases,
                each.totals[predicted] / each.totals[cases],
                need,
            )
            label = grouping.pool_labels[code // width]
            found[label] = (*found.get(label, ()), band)
    return found


def discrimination(quantiles: Quantiles, marks: Floats, tally: int) -> float:
    """The mean squared error that the best rising function of the predictions removes from the mean's.

    The function is an isotonic regression of that tally, with its steps at the ties that hold the marks.
    """
    ties = quantiles.ties_at(np.unique(marks))
    distinct = np.unique(-ties.scores, return_index=True)[1]
    points = np.stack((ties.above[:, distinct], ties.through[:, distinct]), axis=2).reshape(
        len(ties.above), -1
    )
    sizes, sums = np.diff(points[[0, tally]], prepend=0)
    whole = points[0, -1]
    centred = sums - sizes * points[tally, -1] / whole
    pools: list[tuple[float, float]] = []
    for size, total in zip(sizes.tolist(), centred.tolist(), strict=True):
        if size > 1e-12 * whole:
            while pools and pools[-1][1] * size <= total * pools[-1][0]:
                above = pools.pop()
                size, total = size + above[0], total + above[1]
            pools.append((size, total))
    return float(sum(total * total / size for size, total in pools) / whole)


def decompose(
    metric: str,
    score: float,
    uncertainty: float,
    explained: float,
    requirements: Sequence[RequirementResult],
    unit: str | None,
) -> Decomposition:
    """`metric` is rmse or brier, and `score` the mean squared error behind it."""
    # Leaving the predictions alone is a recalibration too.
    best = min(max(uncertainty - explained, 0), score)
    now, then = (math.sqrt(each) if metric == "rmse" else each for each in (score, best))
    now_shown, then_shown = (figure(METRICS[metric], each, unit) for each in (now, then))
    reachable = {metric: then, "r2": 1 - best / uncertainty if uncertainty else -math.inf}
    summary = (
        f"Recalibrating the predictions, with their order kept, could at best take {METRICS[metric].title} "
        f"from {now_shown} to {then_shown} on these rows. {_outlook(requirements, reachable)}"
    )
    return Decomposition(score, uncertainty, uncertainty - best, score - best, summary.strip())


def _outlook(requirements: Sequence[RequirementResult], reachable: dict[str, float]) -> str:
    failed = [each for each in requirements if each.verdict == "fail"]
    outlooks = [(METRICS[each.metric].title, _would_meet(each, reachable)) for each in failed]
    if beyond := [title for title, meets in outlooks if meets is False]:
        return (
            f"That would not be enough for {listed(dict.fromkeys(beyond), 'and')}: it takes a better model."
        )
    if unknown := [title for title, meets in outlooks if meets is None]:
        return f"Whether that is enough for {listed(dict.fromkeys(unknown), 'and')} needs a new assessment."
    return "That could be enough for what failed; confirm it on fresh rows." if failed else ""


def _would_meet(requirement: RequirementResult, reachable: dict[str, float]) -> bool | None:
    metric = METRICS[requirement.metric]
    if metric.question.output is None:  # it depends on the order alone
        return False
    if requirement.per or requirement.baseline:
        return None
    if metric.question is AGGREGATE_BALANCE:
        value = metric.ideal
    elif metric.name in reachable:
        value = reachable[metric.name]
    else:
        return None
    low, high = requirement.at_least, requirement.at_most
    return (low is None or value >= low) and (high is None or value <= high)

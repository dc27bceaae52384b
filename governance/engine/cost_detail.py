"""What a report draws for cost estimation."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from governance.assessment import MIN_ROWS, AboveCap, Band, CostDetail, ErrorBin, RequirementResult
from governance.engine import privacy
from governance.engine.bands import Order, decompose, discrimination
from governance.engine.measuring import Survey, band_marks
from governance.metrics import terms as t
from governance.metrics.estimation import Estimates
from governance.metrics.intervals import hill_index, tail_of
from governance.metrics.registry import spread
from governance.metrics.totals import View, add_up
from governance.table.blocks import CLUSTER, WEIGHT, Block, Floats

_STEPS = np.outer(10.0 ** np.arange(-2, 13), [1, 3]).ravel().round(2)
_ROWS_ABOVE_CAP = t.Term(lambda rows: rows[t.ROW_COUNT] * (rows[t.EXCESS] > 0), shared=True)
ABOVE_CAP = t.Term(lambda rows: (rows[t.EXCESS] > 0).astype(np.float64), shared=True)
CAP_TOTALS = [term.of(0) for term in (t.EXCESS, _ROWS_ABOVE_CAP, ABOVE_CAP, t.NON_ZERO)]
_WEIGHTED_SQUARED_ERROR = t.Term(lambda rows: rows.weighted(rows[t.SQUARED_ERROR]))


def cost_detail(
    survey: Survey,
    whole: Estimates,
    requirements: Sequence[RequirementResult],
    order: Order,
    deciles: tuple[Band, ...],
    double_lift: dict[str, tuple[Band, ...]],
) -> CostDetail:
    """`whole` holds CAP_TOTALS if there is a cap."""
    spec, total, exposure = survey.spec, View(survey.setting, whole.totals), survey.exposure
    drawable = whole.people >= 2 * MIN_ROWS and math.isfinite(total[t.SQUARED_ERROR])
    index, decomposition = hill_index(tail_of(whole.largest[t.SIZE.of(0)], survey.rows)), None
    if drawable:
        marks = band_marks(exposure, survey.rows)
        explained = discrimination(order.quantiles, marks, tally=order.tallies.index(t.OUTCOME))
        score, uncertainty = total[t.SQUARED_ERROR] / exposure, max(spread(total), 0) / exposure
        decomposition = decompose("rmse", score, uncertainty, explained, requirements, spec.target.unit)
    return CostDetail(
        observed_total=survey.outcome,
        predicted_total=total[t.PREDICTION],
        deciles=deciles if drawable else (),
        double_lift=double_lift if drawable else {},
        errors=_error_bins(survey, total[t.ABSOLUTE_ERROR] / survey.cases) if drawable else (),
        ten_largest_errors=_ten_largest(survey, whole) if drawable else None,
        above_cap=_above_cap(survey, whole) if math.isfinite(survey.setting.cap) else None,
        tail_index=index if drawable and math.isfinite(index) else None,
        decomposition=decomposition,
        loaded=bool(spec.cost and spec.cost.large_loss_load is not None),
    )


def _error_bins(survey: Survey, typical: float) -> tuple[ErrorBin, ...]:
    setting, steps = survey.setting, _STEPS[typical / 100 <= _STEPS]
    bounds = np.concatenate(([-np.inf], -steps[::-1], [0], steps, [np.inf]))

    def kernel(block: Block) -> Floats:
        rows = t.Rows(block, setting)
        errors, summed = rows[t.ERROR], (t.ROW_COUNT, t.CASES, t.PEOPLE)
        own = (
            np.array([rows.weighted(rows[each]) for each in summed])
            if WEIGHT in block or CLUSTER in block
            else None
        )
        from_bound = np.zeros((len(summed), len(bounds)))
        # Few bounds lie among the errors, and comparing with each is faster than a search.
        first, end = np.searchsorted(bounds, (errors.min(), errors.max()), side="right")
        for at in range(first - 1, end):
            reached = errors >= bounds[at]
            from_bound[:, at] = np.count_nonzero(reached) if own is None else own @ reached
        from_bound[:, :first] = from_bound[:, [first - 1]]
        return -np.diff(from_bound)

    rows, cases, people = survey.table.fold(kernel)
    pool = privacy.WITHOUT_AMOUNTS.runs(people[None])
    edges = [None, *bounds[1:-1][np.diff(pool) > 0].tolist(), None]
    counts, shares = (np.bincount(pool, each).tolist() for each in (rows, cases / cases.sum()))
    return tuple(
        ErrorBin(low, high, round(count), share)
        for (low, high), count, share in zip(pairwise(edges), counts, shares, strict=True)
    )


def _ten_largest(survey: Survey, whole: Estimates) -> float | None:
    slot = t.SQUARED_ERROR.of(0)
    largest = whole.largest[slot]
    if survey.spec.data.weight:
        weighted = _WEIGHTED_SQUARED_ERROR.of(0)
        largest = add_up(survey.table, survey.setting, [], [weighted], keep=10).largest[weighted][0]
    return float(largest[:10].sum() / whole.totals[slot]) if whole.totals[slot] else None


def _above_cap(survey: Survey, whole: Estimates) -> AboveCap:
    if 0 < whole.people_with[t.EXCESS.of(0)] < MIN_ROWS:
        return AboveCap(None, None, None)
    rows, amount = whole.totals[_ROWS_ABOVE_CAP.of(0)], whole.totals[t.EXCESS.of(0)]
    return AboveCap(round(rows), amount, amount / survey.outcome if survey.outcome > 0 else None)

"""What a report draws for a review queue. No figure in it, nor the difference of two, points to a person."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from governance.assessment import (
    MIN_AMOUNTS,
    MIN_ROWS,
    Band,
    Curve,
    Decomposition,
    QueueDetail,
    RequirementResult,
    Ties,
)
from governance.engine.bands import decompose, discrimination
from governance.engine.measuring import Curves, Survey, band_marks
from governance.metrics import terms as t
from governance.metrics.estimation import Estimates, Figure
from governance.metrics.queues import TALLIES, Tie
from governance.metrics.registry import METRICS
from governance.metrics.totals import View
from governance.table.blocks import Floats

_CASES, _EVENTS, _OUTCOME, _ROWS, _PEOPLE, _CLAIMANTS = map(
    TALLIES.index, (t.CASES, t.EVENTS, t.OUTCOME, t.ROW_COUNT, t.PEOPLE, t.CLAIMANTS)
)
_ROUNDING = 1e-6


@np.errstate(all="ignore")  # what an empty queue lacks is not drawn
def queue_detail(
    survey: Survey,
    whole: Estimates,
    requirements: Sequence[RequirementResult],
    cuts: Sequence[float] | Floats = (),
    reliability: tuple[Band, ...] = (),
    *,
    capped: bool = False,
) -> QueueDetail:
    """The curves, the tie at the edge and the Brier score's parts.

    Args:
        survey: Of a spec with a review queue.
        whole: The whole sample's estimates.
        requirements: As judged, to say whether recalibrating could meet them.
        cuts: The depths, in cases down the model's order, at which other published figures divide the rows.
        reliability: The bands of a model that gives probabilities.
        capped: Whether those other figures are capped, so that the same amounts uncapped would give away
            what a few large losses exceed the cap by.
    """
    assert survey.curves
    held = np.array([*survey.curves.predictors, survey.curves.perfect])  # by order, tally and step
    fixed = np.asarray(cuts if survey.queues == 1 else (), float)  # with many, no step is a pooled depth
    published = survey.quantiles[0].at(fixed)
    steps = _steps(survey, held, published, capped=capped)
    sizes = held[0, _CASES, steps].round(9)
    model, *baselines, perfect = (_curve(survey, each[:, steps]) if steps else None for each in held)
    at_declared = np.flatnonzero(np.isclose(sizes, survey.queue_size, rtol=1e-12, atol=_ROUNDING))
    return QueueDetail(
        size=survey.queue_size,
        cases=survey.cases,
        events=survey.events,
        shares=tuple(survey.curves.capacity.step_shares()[steps].round(6).tolist()),
        sizes=tuple(sizes.tolist()),
        declared=int(at_declared[0]) if len(at_declared) else None,
        best=int(np.argmax(model.net_value)) if model and model.net_value else None,
        model=model,
        baselines={
            name: curve for name, curve in zip(survey.spec.baselines, baselines, strict=True) if curve
        },
        perfect=perfect,
        ties=_ties(survey, survey.curves, np.hstack((held[0][:, steps], published))),
        reliability=reliability,
        decomposition=_decomposition(survey, whole, requirements),
        queues=survey.queues,
    )


def _hides(survey: Survey, between: Floats) -> Any:
    """Whether the rows between two figures (by tally first) are enough people, and not one or two amounts."""
    people, claimants = np.abs(between[_PEOPLE]), np.abs(between[_CLAIMANTS])
    few = (claimants > _ROUNDING) & (claimants < MIN_AMOUNTS - _ROUNDING) & survey.setting.amount_target
    return (people >= MIN_ROWS - _ROUNDING) & ~few


def _same_or_hides(survey: Survey, between: Floats) -> Any:
    return (np.abs(between[_PEOPLE]) <= _ROUNDING) | _hides(survey, between)


def _steps(survey: Survey, held: Floats, published: Floats, *, capped: bool) -> list[int]:
    """The steps to draw, rising. On every curve, each lies safely apart from all the others.

    Each is also apart from the declared queue, whose figures are given whether or not it is drawn, and on the
    model's curve from each of `published`, unless it is the same.
    """
    by_tally = held.swapaxes(0, 1)
    apart = _hides(survey, by_tally[..., :, None] - by_tally[..., None, :]).all(axis=0)
    between = held[0][:, :, None] - published[:, None, :]
    free = _same_or_hides(survey, between).all(axis=1)
    if capped:
        free &= (np.abs(between[_CLAIMANTS]) > _ROUNDING).all(axis=1)
    declared, last = held.shape[2] - 1, held.shape[2] - 2
    if held[0, _PEOPLE, last] < 2 * MIN_ROWS - _ROUNDING or not apart[0, last]:
        return []
    kept = [0, last, *([declared] if apart[declared, [0, last]].all() else [])]
    free &= apart[[0, last, declared]].all(axis=0)
    for step in range(1, last):
        if free[step]:
            kept.append(step)
            free &= apart[step]
    return sorted(kept, key=lambda step: held[0, _CASES, step])


def _curve(survey: Survey, held: Floats) -> Curve:
    sizes, events = held[_CASES], held[_EVENTS]
    totals = {t.QUEUED: sizes, t.QUEUED_EVENTS: events, t.QUEUED_OUTCOME: held[_OUTCOME]}
    wholes = {t.EVENTS: events[-1], t.OUTCOME: held[_OUTCOME, -1]}
    view = View(survey.setting, {term.of(0): total for term, total in (totals | wholes).items()})

    def drawn(values: Floats) -> tuple[float, ...]:
        return tuple(np.nan_to_num(values).tolist())

    def partly_drawn(values: Floats) -> tuple[float | None, ...]:
        return tuple(np.where(np.isfinite(values), values, None).tolist())  # type: ignore[call-overload]

    capture, precision, amounts, net_value = (
        METRICS[name].formula(view) for name in ("capture", "precision", "amount_capture", "net_value")
    )
    priced = not survey.spec.lacks(METRICS["net_value"])
    return Curve(
        events=drawn(capture),
        non_events=drawn((sizes - events) / (sizes[-1] - events[-1] or np.nan)),
        precision=partly_drawn(precision),
        amounts=drawn(amounts) if survey.setting.amount_target and survey.outcome > 0 else None,
        net_value=drawn(net_value) if priced else None,
        return_on_investment=partly_drawn(net_value / (sizes * survey.setting.cost_per_review))
        if priced
        else None,
    )


def _ties(survey: Survey, curves: Curves, published: Floats) -> Ties | None:
    """`published` holds the tallies at the other places where the model's order is cut."""
    tie = curves.tie
    if not tie or not survey.events or tie.tied[_PEOPLE] < MIN_ROWS - _ROUNDING:
        return None
    worst, best = tie.above + tie.tied - tie.left_out, tie.above + tie.best
    # With few slots taken or left, the two cases would differ in a few people's own outcomes.
    ends = np.stack((tie.best, tie.left_out, tie.tied - tie.best, tie.tied - tie.left_out), axis=1)
    if (ends[_PEOPLE] < MIN_ROWS - _ROUNDING).any():
        return None
    amounts = None
    if survey.setting.amount_target and survey.outcome > 0 and _hides_amounts(curves, tie, published):
        amounts = float(worst[_OUTCOME] / survey.outcome), float(best[_OUTCOME] / survey.outcome)
    capture = float(worst[_EVENTS] / survey.events), float(best[_EVENTS] / survey.events)
    return Ties(round(tie.tied[_ROWS]), round(float(tie.best[_CASES]), 9), capture, amounts)


def _hides_amounts(curves: Curves, tie: Tie, published: Floats) -> bool:
    """Whether every piece that the two cases and their neighbours cut has no amount, or enough of them."""
    everything = curves.predictors[0][:, -2]
    places = np.hstack((published, np.stack((0 * everything, everything), axis=1)))[_CLAIMANTS]
    top, bottom = tie.above[_CLAIMANTS], tie.above[_CLAIMANTS] + tie.tied[_CLAIMANTS]
    inside = np.diff(np.sort([0, tie.best[_CLAIMANTS], tie.left_out[_CLAIMANTS], tie.tied[_CLAIMANTS]]))
    pieces = np.concatenate((inside, top - places[places <= top], places[places >= bottom] - bottom))
    return not ((pieces > _ROUNDING) & (pieces < MIN_AMOUNTS - _ROUNDING)).any()


def _decomposition(
    survey: Survey, whole: Estimates, requirements: Sequence[RequirementResult]
) -> Decomposition | None:
    brier = whole.figures.get(Figure("brier"))
    if not brier or brier.value is None or whole.people < MIN_ROWS:
        return None
    rate = survey.events / survey.cases
    explained = discrimination(survey.quantiles[0], band_marks(survey.cases, survey.rows), tally=_EVENTS)
    return decompose("brier", brier.value, rate * (1 - rate), explained, requirements, None)

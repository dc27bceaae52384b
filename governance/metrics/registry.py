"""Every metric, declared once. Specs, prose checks, the engine, reports and docs all read this."""

import re
from dataclasses import replace
from math import inf
from typing import Any

from governance.metrics import terms as t
from governance.metrics.metric import AMOUNTS, Metric, Need, Totals, Undefined
from governance.metrics.questions import (
    AGGREGATE_BALANCE,
    DOLLAR_ACCURACY,
    PROBABILITY_ACCURACY,
    QUEUE_YIELD,
    RANKING,
    Question,
)

BOTH_CLASSES = (t.EVENTS, t.NON_EVENTS)
CLASSES_AND_QUEUE = (*BOTH_CLASSES, t.QUEUED)


def _pairs(total: Totals) -> Any:
    return total[t.RANKED_EVENTS] * total[t.RANKED_NON_EVENTS]


def _gini(total: Totals) -> Any:
    if total.setting.amount_target:
        return total[t.OUTCOME_ORDER] / total[t.PERFECT_ORDER]
    return total[t.EVENT_ORDER] / _pairs(total)


def _net_value(total: Totals) -> Any:
    saved = total.setting.saving_per_outcome * total[t.QUEUED_OUTCOME]
    return saved - total.setting.cost_per_review * total[t.QUEUED]


def spread(total: Totals) -> Any:
    """The squared error of predicting the mean."""
    return total[t.CENTRED_SQUARE] - total[t.CENTRED] ** 2 / total[t.EXPOSURE]


def _all_equal(total: Totals) -> Any:
    if not total.setting.amount_target:
        return _pairs(total) == 0
    return abs(total[t.PERFECT_ORDER]) <= 1e-12 * total[t.RANKED_CASES] * abs(total[t.OUTCOME])


NO_EVENTS = Undefined("there are no events", lambda total: total[t.EVENTS] == 0)
ONLY_EVENTS = Undefined("every row is an event", lambda total: total[t.NON_EVENTS] == 0)
EMPTY_QUEUE = Undefined("no row is in the queue", lambda total: total[t.QUEUED] == 0, of_the_model=True)
NO_TOTAL = Undefined("the observed total is not above zero", lambda total: total[t.OUTCOME] <= 0)
NO_ORDER = Undefined("every outcome is the same", _all_equal)
NO_SPREAD = Undefined(
    "every outcome is the same", lambda total: spread(total) <= 1e-12 * total[t.CENTRED_SQUARE]
)
NO_DEVIANCE = Undefined(
    "Tweedie deviance needs predictions above zero, and amounts of zero or more (above zero from power 2)",
    lambda total: total[t.OUTSIDE_DEVIANCE] > 0,
    of_the_model=True,
)
CERTAINTY = Undefined(
    "some probabilities are exactly 0 or 1, where one miss has no bounded cost; require brier instead",
    lambda total: total[t.CERTAIN] > 0,
    of_the_model=True,
)

_PLAIN = (
    Metric(
        name="auc",
        title="AUC",
        other_names=("roc_auc", "auroc", "auc_roc", "c_statistic", "c_index", "area_under_the_roc_curve"),
        question=RANKING,
        sentence="How often an event scores higher than a non-event; a tie counts half.",
        formula=lambda total: (_pairs(total) + total[t.EVENT_ORDER]) / (2 * _pairs(total)),
        better="higher",
        range=(0, 1),
        needs=("threshold",),
        undefined=(NO_EVENTS, ONLY_EVENTS),
        rests_on=BOTH_CLASSES,
        share_of=BOTH_CLASSES,
    ),
    Metric(
        name="average_precision",
        title="Average precision",
        other_names=("ap", "pr_auc", "auc_pr", "auprc"),
        question=RANKING,
        sentence="The share of events among the rows that score at least as high as an event, on average.",
        formula=lambda total: total[t.PRECISION_AT_EVENTS] / total[t.RANKED_EVENTS],
        better="higher",
        range=(0, 1),
        needs=("threshold",),
        undefined=(NO_EVENTS, ONLY_EVENTS),
        rests_on=BOTH_CLASSES,
        share_of=(t.EVENTS,),
    ),
    Metric(
        name="gini",
        title="Gini",
        other_names=("normalized_gini", "normalised_gini", "gini_coefficient", "gini_index"),
        question=RANKING,
        sentence="How far the order is from chance (0) towards a perfect order of the outcomes (1).",
        formula=_gini,
        better="higher",
        range=(-1, 1),
        undefined=(NO_ORDER,),
        rests_on=BOTH_CLASSES,
        share_of=BOTH_CLASSES,
    ),
    Metric(
        name="capture",
        title="Capture",
        other_names=("capture_rate", "recall", "recall_at_k", "sensitivity"),
        question=QUEUE_YIELD,
        settings=("capacity",),
        sentence="The share of all events that are in the queue.",
        formula=lambda total: total[t.QUEUED_EVENTS] / total[t.EVENTS],
        better="higher",
        unit="share",
        range=(0, 1),
        undefined=(NO_EVENTS,),
        rests_on=CLASSES_AND_QUEUE,
        share_of=(t.EVENTS,),
    ),
    Metric(
        name="precision",
        title="Precision",
        other_names=("precision_at_k", "ppv", "positive_predictive_value", "hit_rate"),
        question=QUEUE_YIELD,
        settings=("capacity",),
        sentence="The share of the queue that is events.",
        formula=lambda total: total[t.QUEUED_EVENTS] / total[t.QUEUED],
        better="higher",
        unit="share",
        range=(0, 1),
        undefined=(EMPTY_QUEUE,),
        rests_on=CLASSES_AND_QUEUE,
        share_of=(t.QUEUED,),
    ),
    Metric(
        name="lift",
        title="Lift",
        other_names=("lift_at_k",),
        question=QUEUE_YIELD,
        settings=("capacity",),
        sentence="How many times more events the queue holds than a random one of its size.",
        formula=lambda total: total[t.QUEUED_EVENTS] * total[t.CASES] / (total[t.EVENTS] * total[t.QUEUED]),
        better="higher",
        unit="times",
        range=(0, inf),
        undefined=(NO_EVENTS, EMPTY_QUEUE),
        rests_on=CLASSES_AND_QUEUE,
        share_of=(t.EVENTS,),
    ),
    Metric(
        name="amount_capture",
        title="Amount capture",
        other_names=("dollar_capture", "cost_capture"),
        question=QUEUE_YIELD,
        settings=("capacity",),
        sentence="The share of the observed total that is in the queue.",
        formula=lambda total: total[t.QUEUED_OUTCOME] / total[t.OUTCOME],
        better="higher",
        unit="share",
        range=(0, 1),
        needs=("amounts",),
        undefined=(NO_TOTAL,),
        rests_on=CLASSES_AND_QUEUE,
        share_of=(t.EVENTS,),
    ),
    Metric(
        name="net_value",
        title="Net value",
        other_names=("net_savings",),
        question=QUEUE_YIELD,
        settings=("capacity",),
        sentence="What reviewing the queue saves, less what the reviews cost.",
        formula=_net_value,
        better="higher",
        unit="money",
        needs=("economics",),
        rests_on=CLASSES_AND_QUEUE,
    ),
    Metric(
        name="selection_rate",
        title="Selection rate",
        question=QUEUE_YIELD,
        settings=("capacity",),
        sentence="The share of rows that are in the queue.",
        formula=lambda total: total[t.QUEUED] / total[t.CASES],
        better="higher",
        unit="share",
        range=(0, 1),
        share_of=(t.CASES,),
    ),
    Metric(
        name="need_capture",
        title="Need capture",
        question=QUEUE_YIELD,
        settings=("capacity",),
        sentence="The share of the rows in need that are in the queue.",
        formula=lambda total: total[t.QUEUED_NEED] / total[t.NEED],
        better="higher",
        unit="share",
        range=(0, 1),
        needs=("need",),
        undefined=(Undefined("no row is in need", lambda total: total[t.NEED] == 0),),
        rests_on=(t.NEED,),
        share_of=(t.NEED,),
    ),
    Metric(
        name="brier",
        title="Brier score",
        other_names=("brier_score", "brier_score_loss"),
        question=PROBABILITY_ACCURACY,
        sentence="The mean squared gap between the probability and what happened.",
        formula=lambda total: total[t.BRIER_LOSS] / total[t.CASES],
        better="lower",
        range=(0, 1),
        rests_on=BOTH_CLASSES,
    ),
    Metric(
        name="log_loss",
        title="Log loss",
        other_names=("cross_entropy",),
        question=PROBABILITY_ACCURACY,
        sentence="The mean surprise at what happened; a confident miss costs most.",
        formula=lambda total: total[t.LOG_LOSS] / total[t.CASES],
        better="lower",
        range=(0, inf),
        no_interval=(CERTAINTY,),
        rests_on=BOTH_CLASSES,
    ),
    Metric(
        name="event_ratio",
        title="Event ratio",
        other_names=("expected_to_observed",),
        question=PROBABILITY_ACCURACY,
        sentence="The sum of the probabilities over the count of events.",
        formula=lambda total: total[t.PREDICTION] / total[t.EVENTS],
        better="closer",
        ideal=1,
        range=(0, inf),
        undefined=(NO_EVENTS,),
        rests_on=BOTH_CLASSES,
    ),
    Metric(
        name="rmse",
        title="RMSE",
        other_names=("root_mean_squared_error", "root_mean_square_error"),
        question=DOLLAR_ACCURACY,
        sentence="The root of the mean squared error; large misses count most.",
        formula=lambda total: (total[t.SQUARED_ERROR] / total[t.EXPOSURE]) ** 0.5,
        better="lower",
        unit="money",
        range=(0, inf),
        rests_on=AMOUNTS,
        loss=t.SQUARED_ERROR,
    ),
    Metric(
        name="mae",
        title="MAE",
        other_names=("mean_absolute_error",),
        question=DOLLAR_ACCURACY,
        sentence="The mean size of the error.",
        formula=lambda total: total[t.ABSOLUTE_ERROR] / total[t.EXPOSURE],
        better="lower",
        unit="money",
        range=(0, inf),
        rests_on=AMOUNTS,
    ),
    Metric(
        name="deviance",
        title="Deviance",
        other_names=("tweedie_deviance", "mean_tweedie_deviance"),
        question=DOLLAR_ACCURACY,
        sentence="The mean Tweedie deviance: errors judged against the spread expected at that size.",
        formula=lambda total: total[t.DEVIANCE] / total[t.EXPOSURE],
        better="lower",
        range=(0, inf),
        settings=("tweedie_power",),
        undefined=(NO_DEVIANCE,),
        rests_on=AMOUNTS,
        loss=t.DEVIANCE,
    ),
    Metric(
        name="r2",
        title="R²",
        other_names=("r_squared", "r2_score", "coefficient_of_determination"),
        question=DOLLAR_ACCURACY,
        sentence="The share of squared error removed, against predicting the mean for every row.",
        formula=lambda total: 1 - total[t.SQUARED_ERROR] / spread(total),
        better="higher",
        range=(-inf, 1),
        undefined=(NO_SPREAD,),
        rests_on=AMOUNTS,
        loss=t.SQUARED_ERROR,
    ),
    Metric(
        name="total_ratio",
        title="Total ratio",
        other_names=("predictive_ratio", "predicted_to_actual", "expected_to_actual"),
        question=AGGREGATE_BALANCE,
        sentence="The predicted total over the observed total.",
        formula=lambda total: total[t.PREDICTION] / total[t.OUTCOME],
        better="closer",
        ideal=1,
        range=(0, inf),
        undefined=(NO_TOTAL,),
        rests_on=(*AMOUNTS, t.PREDICTED_SIZE),
    ),
    Metric(
        name="mean_error",
        title="Mean error",
        other_names=("mean_residual",),
        question=AGGREGATE_BALANCE,
        sentence="Observed less predicted, on average; above zero, the model predicts too little.",
        formula=lambda total: total[t.ERROR] / total[t.EXPOSURE],
        better="closer",
        unit="money",
        rests_on=(*AMOUNTS, t.PREDICTED_SIZE),
    ),
)

# For each metric with a capped twin: what is capped, whether the load must be declared, and other names.
_TWINS: dict[str, tuple[t.Capping, tuple[Need, ...], tuple[str, ...]]] = {
    "gini": (t.Capping.OUTCOME, (), ("truncated_gini",)),
    "rmse": (t.Capping.BOTH, (), ("truncated_rmse",)),
    "deviance": (t.Capping.OUTCOME, ("large_loss_load",), ("capped_tweedie_deviance",)),
    "r2": (t.Capping.BOTH, (), ("capped_r_squared", "truncated_r2")),
    "total_ratio": (t.Capping.OUTCOME, ("large_loss_load",), ("capped_predictive_ratio",)),
}


def _capped(plain: Metric) -> Metric:
    capping, needs, other_names = _TWINS[plain.name]
    title = plain.title if plain.name in ("gini", "rmse", "r2") else plain.title.lower()
    orders = plain.question is RANKING  # which the load does not change
    sentence = f"{plain.title} with each observed amount limited to the cap"
    if not orders:
        sentence += ", and the load taken out of the predictions"
    if capping is t.Capping.BOTH:
        sentence += ", which are then limited too"
    return replace(
        plain,
        name=f"capped_{plain.name}",
        title=f"Capped {title}",
        other_names=other_names,
        sentence=f"{sentence}.",
        needs=("large_loss_cap", *needs),
        settings=("large_loss_cap", *(() if orders else ("large_loss_load",)), *plain.settings),
        twin=plain.name,
        capping=capping,
    )


_DECLARED = [
    each for plain in _PLAIN for each in (plain, *([_capped(plain)] if plain.name in _TWINS else []))
]
METRICS = {metric.name: metric for metric in _DECLARED}

# Figures of the sample that have intervals, and are evidence of nothing: no spec can name them.
OBSERVED_LOAD = Metric(
    name="observed_load",
    title="The sample's own load",
    question=AGGREGATE_BALANCE,
    sentence="What the amounts above the cap add to the capped ones.",
    formula=lambda total: total[t.EXCESS] / total[t.CAPPED_OUTCOME],
    better="lower",
    unit="share",
    range=(0, inf),
    needs=("large_loss_cap",),
    undefined=(Undefined("the capped total is not above zero", lambda total: total[t.CAPPED_OUTCOME] <= 0),),
    rests_on=AMOUNTS,
)
OBSERVED_AMOUNT = replace(
    METRICS["mae"], name="observed_amount", formula=lambda total: total[t.OUTCOME] / total[t.EXPOSURE]
)
OBSERVED_EVENTS = replace(
    METRICS["selection_rate"], name="observed_events", formula=lambda total: total[t.EVENTS] / total[t.CASES]
)
OBSERVED_NEED = replace(
    OBSERVED_EVENTS, name="observed_need", formula=lambda total: total[t.NEED] / total[t.CASES]
)


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


_BY_ANY_NAME = {
    _folded(name): metric for metric in _DECLARED for name in (metric.name, metric.title, *metric.other_names)
}


def find_metric(name: str) -> Metric | None:
    """By any of its names, whatever the case, spaces, hyphens and underscores."""
    return _BY_ANY_NAME.get(_folded(name))


def answering(question: Question) -> list[Metric]:
    return [metric for metric in _DECLARED if metric.question is question]

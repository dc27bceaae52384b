"""Small cases that can be checked by hand. docs/two-questions.md teaches from them."""

import pandas as pd
import pytest

from governance import DataError
from tests.support import COST, QUEUE, assessed

SIX = [1000, 2000, 3000, 8000, 9000, 10000]
FIVE = [2, 4, 6, 12, 20]


def figures(cost, pred, threshold, **queue):
    frame = pd.DataFrame({"cost": cost, "pred": pred})
    uses = {"review_queue": {"require": QUEUE["require"], **queue}, "cost_estimation": COST}
    found = assessed(frame, target={"high_cost_threshold": threshold}, uses=uses, confidence="none")
    return {name: each.value for use in found.uses.values() for name, each in use.metrics.items()}


@pytest.mark.parametrize(
    ("cost", "pred", "threshold", "queue", "wanted"),
    [
        (SIX, [100, 200, 300, 400, 500, 600], 8000, {"capacity": 3}, {"auc": 1, "rmse": 6187.487373724491}),
        (
            SIX,
            [1000, 2000, 8500, 7000, 9000, 10000],
            8000,
            {"capacity": 3},
            {"auc": 8 / 9, "rmse": 2282.177322938192, "mean_error": -750},
        ),
        ([1, 3, 7, 9], [0.5, 1.5, 3.5, 4.5], 7, {"capacity": 2}, {"auc": 1, "total_ratio": 0.5}),
        ([1, 3, 7, 9], [3, 1, 9, 7], 7, {"capacity": 2}, {"rmse": 2, "total_ratio": 1}),
        (FIVE, [0.1, 0.2, 0.3, 0.8, 0.9], 10, {"capacity": 2}, {"amount_capture": 32 / 44, "lift": 2.5}),
        (FIVE, [0.1, 0.9, 0.2, 0.8, 0.7], 10, {"capacity": 2}, {"auc": 2 / 3, "capture": 0.5}),
        (FIVE, [0.1, 0.9, 0.2, 0.8, 0.7], 10, {"cutoff": 0.7}, {"capture": 1, "precision": 2 / 3}),
        (FIVE, [0.1, 0.9, 0.2, 0.8, 0.7], 10, {"cutoff": 0}, {"capture": 1, "lift": 1}),
        (FIVE, [0.1, 0.9, 0.2, 0.8, 0.7], 10, {"cutoff": 5}, {"capture": 0, "precision": None}),
        (
            FIVE,
            [0.1, 0.2, 0.3, 0.8, 0.9],
            10,
            {"capacity": 2, "economics": {"cost_per_review": 1.5, "effectiveness": "25%"}},
            {"net_value": 5},
        ),
        (
            [900, 10, 20, 30],
            [1, 1, 1, 1],
            100,
            {"capacity": 2},
            {"auc": 0.5, "capture": 0.5, "lift": 1, "gini": 0, "average_precision": 0.25},
        ),
        ([1, 2, 3, 4], [4, 3, 2, 1], 3, {"capacity": 2}, {"auc": 0, "gini": -1}),
        (range(1, 101), range(1, 101), 51, {"capacity": "29%"}, {"capture": 0.58}),
        (FIVE, FIVE, 10, {"capacity": "100%"}, {"capture": 1, "amount_capture": 1}),
    ],
)
def test_figures(cost, pred, threshold, queue, wanted):
    found = figures(cost, pred, threshold, **queue)
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


def test_perfect_order_passes_as_a_queue_and_fails_as_dollars():
    frame = pd.DataFrame({"cost": SIX, "pred": [100, 200, 300, 400, 500, 600]})
    cost = {"require": [{"metric": "rmse", "at_most": 3000}, COST["require"][1]]}
    uses = {"review_queue": QUEUE | {"capacity": 3}, "cost_estimation": cost}
    found = assessed(frame, target={"high_cost_threshold": 8000}, uses=uses, confidence="none")
    assert [found.verdict, *(use.verdict for use in found.uses.values())] == ["fail", "pass", "fail"]
    assert "rmse" not in found.uses["review_queue"].metrics
    assert "auc" not in found.uses["cost_estimation"].metrics


@pytest.mark.parametrize(
    ("capacity", "words"), [("10%", "leaves the queue empty"), (6, "more than the 5 rows")]
)
def test_a_queue_must_fit_the_data(capacity, words):
    with pytest.raises(DataError, match=words):
        figures(FIVE, FIVE, 10, capacity=capacity)

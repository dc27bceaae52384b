"""Every metric again, from scikit-learn or by brute force, sharing no code with the product."""

import numpy as np
from sklearn import metrics as sk

from tests.support import COST, QUEUE, assessed

THRESHOLD, CAP, REVIEW_COST, EFFECTIVENESS = 2000, 2500, 100, 0.2
USES = {
    "review_queue": QUEUE | {"economics": {"cost_per_review": REVIEW_COST, "effectiveness": EFFECTIVENESS}},
    "cost_estimation": COST | {"large_loss_cap": CAP},
}


def slots(scores, weights, size):
    taken = np.zeros(len(scores))
    order = np.argsort(-scores)
    edge = scores[order][np.searchsorted(np.cumsum(weights[order]), size)]
    taken[scores > edge] = 1
    taken[scores == edge] = (size - weights[scores > edge].sum()) / weights[scores == edge].sum()
    return taken


def area_over_diagonal(outcome, scores, weights):
    ties = np.unique(-scores, return_inverse=True)[1]
    x, y = (np.append(0, np.bincount(ties, tally).cumsum()) for tally in (weights, weights * outcome))
    return np.trapezoid(y / y[-1], x / x[-1]) - 0.5


def probability(predicted):
    return predicted / (predicted + 4 * THRESHOLD)


def expected(frame, column="pred", weight=None, exposure=None, within=None):
    """`within` masks a segment, which shares the queue of the whole frame."""
    w = frame[weight].to_numpy(float) if weight else np.ones(len(frame))
    x = frame[exposure].to_numpy(float) if exposure else np.ones(len(frame))
    y, p = frame["cost"].to_numpy(float), frame[column].to_numpy(float)
    q = slots(p, w, w.sum() // 10) * w
    if within is not None:
        w, x, y, p, q = (values[np.asarray(within)] for values in (w, x, y, p, q))
    e = y >= THRESHOLD
    rates = {"y_true": y / x, "y_pred": p / x, "sample_weight": w * x}
    return {
        "auc": sk.roc_auc_score(e, p, sample_weight=w),
        "average_precision": sk.average_precision_score(e, p, sample_weight=w),
        "gini": area_over_diagonal(y, p, w) / area_over_diagonal(y, y, w),
        "capture": q @ e / (w @ e),
        "precision": q @ e / q.sum(),
        "lift": q @ e / (w @ e) / (q.sum() / w.sum()),
        "amount_capture": q @ y / (w @ y),
        "net_value": EFFECTIVENESS * q @ y - REVIEW_COST * q.sum(),
        "brier": sk.brier_score_loss(e, probability(p), sample_weight=w),
        "log_loss": sk.log_loss(e, probability(p), sample_weight=w),
        "rmse": sk.root_mean_squared_error(**rates),
        "capped_rmse": sk.root_mean_squared_error(
            np.minimum(y, CAP) / x, np.minimum(p, CAP) / x, sample_weight=w * x
        ),
        "mae": sk.mean_absolute_error(**rates),
        "deviance": sk.mean_tweedie_deviance(**rates, power=1.5),
        "r2": sk.r2_score(**rates),
        "total_ratio": w @ p / (w @ y),
        "mean_error": w @ (y - p) / (w @ x),
    }


def measured(frame, pick=lambda use: use.metrics, **data):
    """Every metric as the product gives it: from `pred` as an amount, and again as a probability."""
    chances = frame.assign(pred=probability(frame["pred"].abs()), prior=probability(frame["prior"]))
    found = {}
    for rows, output in ((chances, "probability"), (frame, "amount")):
        assessment = assessed(
            rows,
            model={"output": output},
            data=data,
            uses=USES if output == "amount" else {"review_queue": QUEUE},
            baselines={"prior": {"column": "prior", "output": output}},
        )
        for use in assessment.uses.values():
            found |= pick(use)
    return found


def values(frame, pick=lambda use: use.metrics, **data):
    return {name: each.value for name, each in measured(frame, pick, **data).items()}

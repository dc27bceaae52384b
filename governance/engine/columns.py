"""What the columns themselves show: their range, how near the outcome they lie, and whether they order it."""

import math
from dataclasses import dataclass

import numpy as np

from governance.engine.measuring import Survey
from governance.metrics import terms as t
from governance.table.blocks import CLUSTER, EXPOSURE, OUTCOME, Block, Floats, prediction_column
from governance.wording import exact

# What old systems write where a value is missing.
_NINES = [10.0**digits - step for digits in range(4, 11) for step in (1, 0.01)]
# Bins of prediction over outcome, each 0.5% wide, from 0.85 to 1.15.
_PER_UNIT, _FIRST_BIN, _BINS = 200, 170, 60


@dataclass(frozen=True)
class Profile:
    """A column's rows, unweighted, beside the outcome and the model's predictions."""

    least: float
    most: float
    mean: float
    correlation: float
    negative: int
    non_zero: int
    unlike_model: int


def profiles(survey: Survey) -> list[Profile]:
    """Of each predictor, and last of the outcome."""
    columns = [*map(prediction_column, range(len(survey.spec.predictors))), OUTCOME]

    def kernel(block: Block) -> Floats:
        outcome, model = block[OUTCOME], block[columns[0]]
        return np.array(
            [
                (
                    -values.min(),
                    values.max(),
                    values.sum(),
                    np.einsum("i,i", values, values),
                    np.einsum("i,i", values, outcome),
                    np.count_nonzero(values < 0),
                    np.count_nonzero(values != 0),
                    np.count_nonzero(values != model),
                )
                for values in (block[column] for column in columns)
            ]
        )

    def merge(one: Floats, other: Floats) -> Floats:
        return np.hstack((np.maximum(one[:, :2], other[:, :2]), one[:, 2:] + other[:, 2:]))

    lowest, most, total, squares, products, *counts = survey.table.fold(kernel, merge).T
    mean = total / survey.rows
    variation = squares - total * mean
    variation[variation < 1e-10 * squares] = np.nan  # too little is left of the digits
    correlation = (products - total * mean[-1]) / np.sqrt(variation * variation[-1])
    figures = np.array([-lowest, most, mean, correlation]).T.tolist()
    return [
        Profile(*each, *tally) for each, tally in zip(figures, np.array(counts, int).T.tolist(), strict=True)
    ]


def looks_like_rates(survey: Survey) -> bool:
    """Whether the model's amounts ignore the exposure e, and would be nearer in total if multiplied by it.

    Weighted by amounts, the mean exposure is about sum(e^2) / sum(e). Weighted by rates it is the plain mean.
    """
    setting = survey.setting

    def kernel(block: Block) -> Floats:
        rows, exposure, predicted = t.Rows(block, setting), block[EXPOSURE], block[prediction_column(0)]
        return np.array(
            [rows.weighted(each).sum() for each in (predicted, predicted * exposure, exposure**2)]
        )

    total, multiplied, squares = survey.table.fold(kernel).tolist()
    plain, if_amounts = survey.exposure / survey.cases, squares / survey.exposure
    if min(total, multiplied, survey.outcome) <= 0 or if_amounts < 1.01 * plain:
        return False
    nearer = abs(math.log(multiplied / survey.outcome)) < abs(math.log(total / survey.outcome))
    return bool(nearer and multiplied / total - plain < (if_amounts - plain) / 3)


def copied_outcomes(survey: Survey, *, beyond_chance: bool) -> int:
    """How many outcomes other than zero the model gives back, within 1% and perhaps after a rebalancing.

    With `beyond_chance`, that must be twice as many as if the rows were paired at random.
    """
    amounts = survey.setting.amount_target
    if not amounts and survey.spec.model.output != "probability":
        return 0

    def ratios(predicted: Floats, outcome: Floats) -> Floats:
        at = predicted / outcome * _PER_UNIT - _FIRST_BIN
        return np.bincount(at[(at >= 0) & (at < _BINS)].astype(np.intp), minlength=_BINS).astype(float)

    def kernel(block: Block) -> Floats:
        predicted, outcome = block[prediction_column(0)], block[OUTCOME]
        if not amounts:  # a model that is certain by right is sometimes wrong
            certain = outcome[predicted == 1]
            return np.array(
                [[certain.sum(), 0, 0, 0], [(len(certain) - certain.sum()) * survey.rows, 0, 0, 0]]
            )
        paired = ratios(predicted, outcome)
        if 10 * paired.max() * 4 < np.count_nonzero(outcome):
            return np.array([paired, 0 * paired])
        return np.array(
            [paired, ratios(np.random.default_rng(0).permutation(np.sort(predicted)), np.sort(outcome))]
        )

    paired, by_chance = (np.convolve(each, np.ones(4), "valid") for each in survey.table.fold(kernel))
    return round(float(np.where(paired >= 2 * by_chance * beyond_chance, paired, 0).max()))


def filler(survey: Survey, predictor: int, own: Profile) -> str | None:
    """Words for a value that stands for a missing prediction, which never give a person's own.

    That is a row of nines, or an end of the range that people share, far from the rest, and that their
    outcomes do not bear out.
    """
    setting, ends = survey.setting, (own.least, own.most)
    nines = [each for size in _NINES for each in (size, -size) if own.least <= each <= own.most]

    def kernel(block: Block) -> Floats:
        rows = t.Rows(block, setting, predictor)
        values, found = rows[t.PREDICTION], []
        for end, sign in zip(ends, (-1, 1), strict=True):
            at = values == end
            inner = (
                values.max(where=~at, initial=-math.inf)
                if sign > 0
                else -values.min(where=~at, initial=math.inf)
            )
            found.append(
                [inner, *(rows.weighted(rows[term])[at].sum() for term in (t.PEOPLE, t.CASES, t.OUTCOME))]
            )
        return np.array([*found, *([0, np.count_nonzero(values == each), 0, 0] for each in nines)], float)

    def merge(one: Floats, other: Floats) -> Floats:
        return np.hstack((np.maximum(one[:, :1], other[:, :1]), one[:, 1:] + other[:, 1:]))

    lowest, highest, *at_nines = survey.table.fold(kernel, merge).tolist()
    for value, (_, rows, _, _) in zip(nines, at_nines, strict=True):
        if value in ends or rows >= max(3, survey.rows / 200):
            return exact(value)
    is_amount = survey.spec.predictors[predictor].output == "amount"

    def against_rest(end: list[float]) -> float:
        """The mean outcome at that end, over that of the other rows."""
        _, _, cases, total = end
        rest = (survey.outcome - total) / (survey.cases - cases)
        return total / cases / rest if rest > 0 else math.nan

    next_least, next_most = -lowest[0], highest[0]
    unfounded = highest[3] / highest[2] < own.most / 5 if is_amount else against_rest(highest) < 1.25
    if highest[1] > 2.5 and own.most - next_most > 20 * (next_most - own.least) > 0 and unfounded:
        return "a value far above all its others"
    # Zero is a real last year's cost, but then it is the commonest one, or small costs lie beside it.
    zeroed = is_amount and own.least <= 0 < own.mean / 10 < next_least and lowest[2] <= survey.cases / 2
    # A floor such as 0.01 keeps deviance defined, and makes it as large as one likes.
    floored = is_amount and 0 < own.least < min(own.mean / 200, next_least / 20)
    negative = is_amount and own.least < 0 <= next_least
    apart = next_least - own.least > 20 * (own.most - next_least) > 0
    if lowest[1] > 2.5 and (zeroed or floored or negative or apart) and against_rest(lowest) > 0.6:
        return "a value far below all its others"
    return None


def trend(
    survey: Survey, predictor: int, own: Profile, outcome: Profile, *, amounts: bool
) -> list[list[float]]:
    """Score tests of whether outcomes rise with the predictions: z for each scale, and each form of outcome.

    With u a bounded rising function of the prediction, v the outcome and e its exposure, each person adds
    s = sum of w (u - mean u) (v - e sum(v) / sum(e)), and z = sum(s) / sqrt(sum(s^2)). Amounts are tested
    as they are and bounded too, so that no single loss can hide an order. With exposure they are also
    tested as rates, since a longer cover alone raises both prediction and loss.
    """
    setting, typical = survey.setting, abs(outcome.mean) * survey.rows / max(outcome.non_zero, 1) or 1
    width = max(min(own.mean - own.least, own.most - own.mean), np.finfo(float).tiny)
    rated = (
        amounts and bool(survey.spec.data.exposure) and survey.spec.predictors[predictor].output == "amount"
    )
    mean_exposure = survey.exposure / survey.cases

    def kernel(block: Block) -> Floats:
        rows = t.Rows(block, setting, predictor)
        scales = [(rows[t.PREDICTION], rows[t.EXPOSURE if amounts and not rated else t.CASES])]
        if rated:
            scales.append((rows[t.RATE] * mean_exposure, rows[t.EXPOSURE]))
        forms = [rows[t.OUTCOME] / (rows[t.SIZE] + typical), rows[t.OUTCOME]] if amounts else [rows[t.EVENTS]]
        found = []
        for predicted, exposure in scales:
            u = (predicted - own.mean) / (np.abs(predicted - own.mean) + width)
            parts = rows.weighted(np.array([each for v in (exposure, *forms) for each in (v, u * v)]))
            if CLUSTER in block:
                parts = np.add.reduceat(
                    parts, np.flatnonzero(np.diff(block[CLUSTER], prepend=block[CLUSTER][0] - 1)), axis=1
                )
            found.append(np.vstack((parts.sum(axis=1), parts @ parts.T)))
        return np.array(found)

    def z(sums: Floats, products: Floats, form: int) -> float:
        at = [0, 1, 2 * form, 2 * form + 1]
        centre, slope = sums[1] / sums[0], sums[at[2]] / sums[0]
        mix = np.array([centre * slope, -slope, -centre, 1])
        variance, size = (each @ products[np.ix_(at, at)] @ each for each in (mix, np.abs(mix)))
        return float(mix @ sums[at] / math.sqrt(variance)) if variance > 1e-12 * abs(size) else 0.0

    totals = survey.table.clustered().fold(kernel)
    return [[z(each[0], each[1:], form) for form in range(1, each.shape[1] // 2)] for each in totals]

"""What the columns themselves show: their range, how near the outcome they lie, and whether they order it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from governance.engine.measuring import Survey
from governance.metrics import terms as t
from governance.table.blocks import CLUSTER, EXPOSURE, OUTCOME, QUEUE, Block, Floats, prediction_column
from governance.wording import exact

# What old systems write where a value is missing.
_NINES = [10.0**digits - step for digits in range(4, 11) for step in (1, 0.01)]
# Bins of prediction over outcome, each 0.5% wide, from 0.85 to 1.15 times one plus the load.
_PER_UNIT, _FIRST_BIN, _LAST_BIN = 200, 170, 230
_OUT_OF_LINE = 3  # standard errors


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
    bins = round(_LAST_BIN * (1 + survey.setting.load)) - _FIRST_BIN

    def ratios(predicted: Floats, outcome: Floats) -> Floats:
        at = predicted / outcome * _PER_UNIT - _FIRST_BIN
        return np.bincount(at[(at >= 0) & (at < bins)].astype(np.intp), minlength=bins).astype(float)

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

    That is a row of nines, or an end of the range that people share and their outcomes do not bear out.
    """
    setting = survey.setting
    nines = [each for size in _NINES for each in (size, -size) if own.least <= each <= own.most]

    def count(block: Block) -> Floats:
        return np.array([np.count_nonzero(block[prediction_column(predictor)] == each) for each in nines])

    for value, rows in zip(nines, survey.table.fold(count) if nines else (), strict=True):
        if value in (own.least, own.most) or rows >= max(3, survey.rows / 200):
            return exact(value)
    amounts = _Column(survey, predictor, t.PREDICTION, t.CASES, own.least, own.most, own.mean)
    if not (survey.spec.data.exposure and survey.spec.predictors[predictor].output == "amount"):
        return amounts.filled_end()

    def span(block: Block) -> Floats:  # gaps are often filled in the rate, before it is multiplied
        rates = t.Rows(block, setting, predictor)[t.RATE]
        return np.array([[-rates.min(), rates.sum()], [rates.max(), 0]])

    (lowest, total), (most, _) = survey.table.fold(span, _extremes_and_sums).tolist()
    if math.isclose(-lowest, most, rel_tol=0.01):  # a flat rate, perhaps rounded to cents
        return None
    rates = _Column(survey, predictor, t.RATE, t.EXPOSURE, -lowest, most, total / survey.rows)
    return amounts.filled_end() or rates.filled_end()


def _extremes_and_sums(one: Floats, other: Floats) -> Floats:
    return np.hstack((np.maximum(one[:, :1], other[:, :1]), one[:, 1:] + other[:, 1:]))


class _End(NamedTuple):
    """The rows that hold a column's least or its greatest value."""

    inner: float  # the nearest other value
    people: float
    size: float
    outcome: float


@dataclass(frozen=True)
class _Column:
    """A predictor's amounts, whose outcomes are per case, or its rates, whose outcomes are per exposure."""

    survey: Survey
    predictor: int
    values: t.Term
    size: t.Term
    least: float
    most: float
    mean: float

    def filled_end(self) -> str | None:
        if self.least == self.most:
            return None
        low, high = self._ends()
        output = self.survey.spec.predictors[self.predictor].output
        if high.people > 2.5 and self._is_filled_from_above(high, output):
            return "a value above all its others"
        if low.people > 2.5 and self._is_filled_from_below(low, is_amount=output == "amount"):
            return "a value below all its others"
        return None

    def _is_filled_from_above(self, end: _End, output: str) -> bool:
        most, against_rest = self.most, self._against_rest(end)
        unfounded = end.outcome / end.size < most / 5 if output == "amount" else against_rest < 1.25
        apart = most - end.inner > 20 * (end.inner - self.least) > 0
        certain = output == "probability" and most == 1 and end.inner < 0.9
        if (apart and unfounded) or (certain and against_rest < 2):
            return True
        # The greatest amount of a flat rate is shared by every full year of cover.
        full_years = output == "amount" and end.size > self._whole / 2 and end.inner > 0.9 * most
        return not full_years and against_rest < 1.25 and self._is_out_of_line(most, end)

    def _is_filled_from_below(self, end: _End, *, is_amount: bool) -> bool:
        least, like_rest = self.least, self._against_rest(end) > 0.6
        # Zero is a real last year's cost, but then it is the commonest one, or small costs lie beside it.
        zeroed = least <= 0 < self.mean / 10 < end.inner and end.size <= self._whole / 2
        # A floor such as 0.01 keeps deviance defined, and makes it as large as one likes.
        floored = 0 < least < min(self.mean / 200, end.inner / 20)
        negative = least < 0 <= end.inner
        apart = end.inner - least > 20 * (self.most - end.inner) > 0
        if is_amount and negative and least.is_integer() and end.inner > 0:  # no model gives a lone round -1
            return True
        if like_rest and (apart or (is_amount and (zeroed or floored or negative))):
            return True
        suspect = negative or (like_rest and (least != 0 or not is_amount))
        return suspect and self._is_out_of_line(least, end)

    def _ends(self) -> list[_End]:
        setting, predictor, ends = self.survey.setting, self.predictor, ((self.least, -1), (self.most, 1))
        term, totalled = self.values, (t.PEOPLE, self.size, t.OUTCOME)

        def kernel(block: Block) -> Floats:
            rows, found = t.Rows(block, setting, predictor), []
            for end, sign in ends:
                at = rows[term] == end
                inner = (sign * rows[term]).max(where=~at, initial=-math.inf)
                found.append([inner, *(rows.weighted(rows[each])[at].sum() for each in totalled)])
            return np.array(found)

        (lowest, *low), high = self.survey.table.fold(kernel, _extremes_and_sums).tolist()
        return [_End(-lowest, *low), _End(*high)]

    @property
    def _whole(self) -> float:
        return self.survey.exposure if self.size is t.EXPOSURE else self.survey.cases

    def _against_rest(self, end: _End) -> float:
        """The mean outcome at that end, over that of the other rows."""
        rest = (self.survey.outcome - end.outcome) / (self._whole - end.size)
        return end.outcome / end.size / rest if rest > 0 else math.nan

    def _is_out_of_line(self, value: float, end: _End) -> bool:
        """Whether the end's outcomes lie further in than those of the other rows on its side of the mean.

        The end must be alone in being so common, or the only negative value: a tariff's cells are all common.
        With v a bounded outcome, e its size and m = sum(v) / sum(e) over both sets of rows,
        each set's sum(v) / sum(e) has a variance of sum((v - m e)^2) / sum(e)^2.
        """
        survey, setting, predictor = self.survey, self.survey.setting, self.predictor
        side, share = math.copysign(1, value - end.inner), end.size / self._whole
        centre, typical = (self.mean - share * value) / (1 - share), abs(survey.outcome / survey.cases) or 1

        def kernel(block: Block) -> Floats:
            rows = t.Rows(block, setting, predictor)
            values, e = rows[self.values], rows.weighted(rows[self.size])
            v, at = rows.weighted(rows[t.OUTCOME] / (rows[t.SIZE] + typical)), values == value
            sets = at, ~at & (side * (values - centre) > 0), values == end.inner
            return np.array([[each[chosen].sum() for each in (v, e, v * v, v * e, e * e)] for chosen in sets])

        *both, beside = survey.table.fold(kernel)
        v, e, vv, ve, ee = np.transpose(both)
        if not (10 * beside[1] < e[0] or value < 0 <= end.inner):
            return False
        m = v.sum() / e.sum()
        rows_of_a_person = max(share * survey.rows / end.people, 1)
        se = np.sqrt(rows_of_a_person * ((vv - 2 * m * ve + m * m * ee) / e**2).sum())
        return bool(side * (v[1] / e[1] - v[0] / e[0]) > _OUT_OF_LINE * se)


def has_false_floor(survey: Survey, predictor: int, own: Profile) -> bool:
    """Whether it gives next to nothing to people whom the model, and their claims, put with the rest.

    Under deviance those few decide the comparison. Short covers can lie lower still, so this is no end value.
    """
    setting, floor = survey.setting, own.mean / 20

    def kernel(block: Block) -> Floats:
        rows = t.Rows(block, setting)
        low = (rows.of(predictor)[t.PREDICTION] < floor) & (rows[t.PREDICTION] > 5 * floor)
        counts = [rows.weighted(rows[term]) for term in (t.CLAIMANTS, t.PEOPLE)]
        return np.array([[each[low].sum(), each.sum()] for each in counts])

    (claimants, all_claimants), (people, everyone) = survey.table.fold(kernel).tolist()
    return bool(claimants >= 5 and claimants / people > 0.6 * all_claimants / everyone)


def order_in_queues(survey: Survey) -> float:
    """Mantel's test of whether events y rise with the model's score within the queues.

    With u a bounded rising function of the score, and w, u and y centred on each queue's means,
    z = sum(w u y) / sqrt(sum over queues of sum(w^2 u^2) times the variance of y).
    """
    setting, queues = survey.setting, len(survey.setting.queues[0].edge.scores)
    marks = np.unique(survey.quantiles[0].scores)

    def kernel(block: Block) -> Floats:
        rows = t.Rows(block, setting)
        w, y = rows.weighted(rows[t.CASES]), rows[t.EVENTS]
        u = np.interp(rows[t.PREDICTION], marks, np.linspace(0, 1, len(marks)))
        sums = (w, w * u, w * y, w * u * y, w * w, w * w * u, w * w * u * u)
        return np.array([np.bincount(block[QUEUE], each, queues) for each in sums])

    w, wu, wy, wuy, ww, wwu, wwuu = survey.table.fold(kernel)
    u, y = wu / w, wy / w
    variance = np.nansum((wwuu - 2 * u * wwu + u * u * ww) * y * (1 - y))
    return float(np.nansum(wuy - u * wy) / math.sqrt(variance)) if variance > 1e-9 * ww.sum() else 0.0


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

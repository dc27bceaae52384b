"""How a population is spread over scores and segments. It needs no outcomes."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from governance.assessment import SMALL_GROUPS, Reference
from governance.data import Sample
from governance.engine.bands import has_rates
from governance.spec.model import Spec
from governance.table import blocks
from governance.table.blocks import Block, Floats


@dataclass(frozen=True)
class Spread:
    """Each array has a row of cases and a row of people, by bin or by label."""

    people: int
    mean_score: float
    score_variance: float
    scores: Floats
    queue: Floats  # below its edge, then at or above it
    segments: dict[str, Floats]


def spread(
    spec: Spec, sample: Sample, edges: Sequence[float], queue_edge: float | None, *, by_person: bool = False
) -> Spread:
    """Unless `by_person`, which sorts the table by cluster, each row counts as a person."""
    columns = {
        name: blocks.group_column(at)
        for at, name in enumerate(spec.data.groupings)
        if name != spec.data.period
    }
    sizes = [1, len(edges) + 1, 2, *(len(sample.groups[name]) for name in columns)]

    def codes(block: Block, predicted: Floats, rates: Floats) -> Iterator[NDArray[Any]]:
        lowest = np.zeros(len(block), np.int8)
        yield lowest
        yield sum((rates >= edge for edge in edges), lowest)
        yield lowest + (predicted >= (math.inf if queue_edge is None else queue_edge))
        yield from (block[column] for column in columns.values())

    def kernel(block: Block) -> Floats:
        weights = block[blocks.WEIGHT] if blocks.WEIGHT in block else None  # noqa: SIM401
        clustered = by_person and blocks.CLUSTER in block
        person = np.unique(block[blocks.CLUSTER], return_inverse=True)[1] if clustered else None
        predicted = block[blocks.prediction_column(0)]
        rates = predicted / block[blocks.EXPOSURE] if has_rates(spec) else predicted
        weighted = rates if weights is None else rates * weights
        counts: list[Any] = [[[weighted.sum()], [np.einsum("i,i", weighted, rates)]]]
        for code, size in zip(codes(block, predicted, rates), sizes, strict=True):
            people = np.bincount(
                code if person is None else np.unique(person * size + code) % size, None, size
            )
            alike = weights is None and person is None
            counts.append([people if alike else np.bincount(code, weights, size), people])
        return np.hstack(counts, dtype=float)

    table = sample.table.clustered() if by_person else sample.table
    total, whole, scores, queue, *segments = np.hsplit(table.fold(kernel), np.cumsum([1, *sizes[:-1]]))
    mean, square = (total[:, 0] / whole[0, 0]).tolist()
    variance = max(square - mean * mean, 0)
    return Spread(
        round(whole[1, 0]), mean, variance, scores, queue, dict(zip(columns, segments, strict=True))
    )


def reference(
    spec: Spec,
    sample: Sample,
    people: int,
    floors: Sequence[float],
    queue_edge: float | None,
    shown: Mapping[str, Collection[str]],
) -> Reference:
    """What later batches are compared with.

    `floors` are the lowest predicted rates of the published deciles but the first, rising. `queue_edge` is
    the lowest prediction in the queue. `shown` holds, by column, the labels that may be published.
    """
    gaps = np.diff(floors).tolist()
    edges = tuple(map(_just_below, floors, [*gaps[:1], *gaps] or floors, strict=True))
    if spec.queue and spec.queue.cutoff is not None:
        queue_edge = spec.queue.cutoff
    elif queue_edge is not None:
        queue_edge = _just_below(queue_edge, gaps[-1] if gaps else queue_edge)
    found = spread(spec, sample, edges, queue_edge)
    cases = float(found.scores[0].sum())
    segments: dict[str, dict[str, float]] = {name: {} for name in found.segments}
    for name, shares in segments.items():
        for label, held in zip(sample.groups[name], found.segments[name][0].tolist(), strict=True):
            if held:
                key = label if label in shown.get(name, ()) else SMALL_GROUPS
                shares[key] = shares.get(key, 0) + held / cases
    rate = None if queue_edge is None else float(found.queue[0, 1]) / cases
    return Reference(
        people, edges, tuple((found.scores[0] / cases).tolist()), queue_edge, rate, segments, found.mean_score
    )


def _just_below(prediction: float, gap: float) -> float:
    """A round number that is not this person's prediction, and lies within a sixth of `gap` under it."""
    digits = 1 - math.floor(math.log10(abs(gap) or 1))
    return round(prediction - 10.0**-digits, digits)

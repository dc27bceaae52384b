"""How far a batch's population is from the approved one. None of this is evidence of accuracy."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Literal

import numpy as np

from governance.assessment import MIN_ROWS, SMALL_GROUPS, Finding, Reference
from governance.data import Sample
from governance.engine.reference import Spread, spread
from governance.metrics.intervals import MIN_PEOPLE
from governance.monitoring.result import Share, Shift
from governance.spec.model import Spec
from governance.table.blocks import Floats
from governance.wording import exact, listed

OTHER = "(other labels)"
_CHANCE = 0.05  # of any of a batch's comparisons being beyond chance, if the population is the same
_Comparison = tuple[Literal["scores", "queue", "segment"], str | None, Sequence[str], Sequence[float], Floats]


def psi(approved: Floats, batch: Floats, people: tuple[int, int]) -> float:
    """The population stability index: the sum of (b - a) ln(b / a). An empty bin holds half a person."""
    a, b = (np.where(each > 0, each, 0.5 / n) for each, n in zip((approved, batch), people, strict=True))
    return float(((b - a) * np.log(b / a))[approved + batch > 0].sum())


def p_value(approved: Floats, batch: Floats, people: tuple[int, int]) -> float:
    """Of Pearson's test that two samples come from one population, by Wilson and Hilferty's cube root."""
    m, n = people
    pooled = (m * approved + n * batch) / (m + n)
    held = pooled > 0
    if (freedom := int(held.sum()) - 1) < 1:
        return 1.0
    statistic = float((np.square(batch - approved)[held] / pooled[held]).sum()) / (1 / m + 1 / n)
    variance = 2 / (9 * freedom)
    return NormalDist().cdf((1 - variance - math.cbrt(statistic / freedom)) / math.sqrt(variance))


def compared(
    spec: Spec, sample: Sample, reference: Reference, limit: float
) -> tuple[tuple[Shift, ...], list[Finding]]:
    """`limit` is the PSI above which a difference matters. The findings are what no PSI would show."""
    found = spread(spec, sample, reference.score_edges, reference.queue_edge, by_person=True)
    doubts = [Finding("unlike-approval", each, blocking=True) for each in _doubts(reference, found)]
    return _shifts(spec, sample, reference, found, limit), doubts


def _doubts(reference: Reference, found: Spread) -> Iterator[str]:
    approved, edges = reference.mean_score, reference.score_edges or (0.0,)
    span, by_chance = (
        edges[-1] - edges[0] or abs(edges[0]),
        3.3 * math.sqrt(found.score_variance / found.people),
    )
    if found.people < MIN_PEOPLE:
        yield f"This batch has fewer than {MIN_PEOPLE} people, too few to compare with the approval."
    elif approved is not None and abs(found.mean_score - approved) > max(abs(approved), span, by_chance):
        yield (
            f"The mean prediction is {found.mean_score:,.4g}, and was {approved:,.4g} at the approval. "
            "Look for fillers or extreme values."
        )


def _shifts(
    spec: Spec, sample: Sample, reference: Reference, found: Spread, limit: float
) -> tuple[Shift, ...]:
    comparisons = list(_comparisons(spec, sample, reference, found))
    people, results = (reference.people, found.people), []
    for kind, column, labels, before, (cases, holders) in comparisons:
        approved, batch = np.array(before), cases / cases.sum()
        index = psi(approved, batch, people)
        beyond_chance = p_value(approved, batch, people) < _CHANCE / len(comparisons)
        shares = tuple(
            Share(label, old, None if hidden else new)
            for label, old, new, hidden in zip(
                labels, before, batch.tolist(), _withheld(holders), strict=True
            )
            if old or new
        )
        subject = {"scores": "The scores have", "queue": "The queue's rate has"}.get(kind, f"'{column}' has")
        reason = f"{subject} a PSI of {index:.2f}"
        if index > limit:
            reason += f", over {exact(limit)}" + ("" if beyond_chance else ", but within chance")
        reason += f".{_largest_move(shares)}" + (
            _new_labels(sample, reference, found, column) if column else ""
        )
        results.append(
            Shift(kind, column, index, beyond_chance, beyond_chance and index > limit, reason, shares)
        )
    return tuple(results)


def _comparisons(spec: Spec, sample: Sample, reference: Reference, found: Spread) -> Iterator[_Comparison]:
    edges = [exact(edge) for edge in reference.score_edges]
    bins = [f"{low} to {high}" for low, high in pairwise(edges)]
    bins = [f"under {edges[0]}", *bins, f"{edges[-1]} or more"] if edges else ["all"]
    yield "scores", None, bins, reference.score_shares, found.scores
    if spec.queue and reference.queue_edge is not None and (rate := reference.queue_rate) is not None:
        edge = exact(reference.queue_edge)
        yield "queue", None, (f"under {edge}", f"{edge} or more"), (1 - rate, rate), found.queue
    for column, approved in reference.segments.items():
        known = [label for label in approved if label != SMALL_GROUPS]
        places = {label.casefold(): at for at, label in enumerate(known)}
        place = [places.get(label.casefold(), len(known)) for label in sample.groups[column]]
        counts = np.array([np.bincount(place, row, len(known) + 1) for row in found.segments[column]], float)
        before = [*(approved[label] for label in known), approved.get(SMALL_GROUPS, 0.0)]
        yield "segment", column, [*known, OTHER], before, counts


def _withheld(people: Floats) -> list[bool]:
    """The shares of too few people, and with them the next smallest, as they all add up to 1."""
    hidden = (people > 0) & (people < MIN_ROWS)
    if hidden.any() and people.max() >= MIN_ROWS:
        hidden[np.where(people >= MIN_ROWS, people, np.inf).argmin()] = True
    return [bool(each) for each in hidden]


def _largest_move(shares: Sequence[Share]) -> str:
    moves = [(each.batch, each) for each in shares if each.batch is not None]
    if not moves:
        return ""
    now, most = max(reversed(moves), key=lambda move: round(abs(move[0] - move[1].approved), 9))
    return f" '{most.label}' went from {most.approved:.1%} to {now:.1%} of cases."


def _new_labels(sample: Sample, reference: Reference, found: Spread, column: str) -> str:
    known = {label.casefold() for label in reference.segments[column]}
    people = zip(sample.groups[column], found.segments[column][1], strict=True)
    new = [f"'{label}'" for label, count in people if count >= MIN_ROWS and label.casefold() not in known]
    named = new if len(new) <= 4 else [*new[:3], f"{len(new) - 3:,} more"]
    return f" The approval had too few or none of {listed(named)}." if new else ""

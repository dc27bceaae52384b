"""From a spec and a table to estimates: the setting, the queues and the orders that they rest on."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from governance.errors import DataError
from governance.metrics import terms as t
from governance.metrics.estimation import Estimates, Figure, Plan, Wanted, bare_values, estimate
from governance.metrics.quantiles import Quantiles
from governance.metrics.questions import RANKING
from governance.metrics.queues import TALLIES, Capacity, Ends, Tie, whole_cases
from governance.metrics.ranking import Ranking, by_order
from governance.metrics.totals import add_up
from governance.spec.model import ReviewQueue, Spec
from governance.table import blocks
from governance.table.blocks import Block, Floats, Table
from governance.wording import exact

__all__ = ["TALLIES"]


class Curves(NamedTuple):
    """What the queues hold, by tally and by each of `Capacity.steps`."""

    capacity: Capacity
    predictors: list[Floats]
    perfect: Floats
    tie: Tie | None  # at the model's edge


class _Ranked(NamedTuple):
    source: Table
    setting: t.Setting
    table: Table  # the source, with the ranked terms among `slots`
    slots: Collection[t.Slot]


@dataclass(frozen=True)
class Survey:
    """A sample's table with its totals and, for a review queue, a summary of each predictor's order."""

    spec: Spec
    table: Table
    setting: t.Setting
    rows: int
    cases: float
    events: float
    outcome: float
    exposure: float
    queue_size: float = 0.0  # of all the queues together
    queues: int = 0
    lift_by_chance: float = 1.0  # of a random order within each queue
    quantiles: tuple[Quantiles, ...] = ()  # by predictor, with TALLIES, at `band_marks`
    curves: Curves | None = None
    # What the queues' sorts gave on the way. It is large, so the first estimate that reads it lets it go.
    _ranked: list[_Ranked] = field(default_factory=list)

    def estimate(
        self, wanted: Wanted, pairs: Sequence[tuple[int, int]] = (), also: Sequence[t.Slot] = ()
    ) -> Estimates:
        """Of the whole sample.

        Args:
            wanted: The metrics to measure, by predictor.
            pairs: Predictors to compare, on the metrics that both have.
            also: More totals to add up.
        """
        return self._estimate(self._plan(wanted, pairs, also, 1))[0]

    def estimate_by(
        self,
        by: str,
        groups: int,
        wanted: Wanted,
        pairs: Sequence[tuple[int, int]] = (),
        also: Sequence[t.Slot] = (),
        references: Sequence[int] = (),
    ) -> dict[int, Estimates]:
        """As `estimate`, for each group with rows. Rows are ranked in their group, and share the queues.

        Args:
            by: The column of group codes.
            groups: How many there may be.
            references: The codes of the groups that `Estimates.ratios` are to.
        """
        return self._estimate(replace(self._plan(wanted, pairs, also, groups), by=by, references=references))

    def values(self, wanted: Wanted) -> dict[Figure, float | None]:
        """The whole sample's bare values, in one pass. No metric may need an order of the rows."""
        return bare_values(self.table, Plan(self.setting, wanted))

    def _plan(
        self, wanted: Wanted, pairs: Sequence[tuple[int, int]], also: Sequence[t.Slot], groups: int
    ) -> Plan:
        # With many groups, each keeps a shorter tail, so that the summary stays small.
        tail_rows = max(math.isqrt(self.rows // groups), min(math.isqrt(self.rows), 256), 10) + 1
        noun = "clusters" if self.spec.data.cluster else "rows"
        return Plan(self.setting, wanted, pairs, also, tail_rows=tail_rows, noun=noun)

    def _estimate(self, plan: Plan) -> dict[int, Estimates]:
        table, ranks = self.table, [slot for slot in plan.slots if slot.term.ranked]
        same = [each.source is table and each.setting is self.setting for each in self._ranked]
        if ranks and not plan.by and any(same):
            *_, table, known = self._ranked.pop()
            ranks = [slot for slot in ranks if slot not in known]
        for key, slots in by_order(ranks, self.setting).items():
            table = Ranking(table, key, self.setting, by=plan.by, ranks=slots).ranked()
        return estimate(table, plan)


@np.errstate(all="ignore")  # whatever is not finite is reported as undefined
def survey(spec: Spec, table: Table, predictors: int) -> Survey:
    """Adds up the table and, if the spec has a review queue, fills it for each of the first `predictors`."""
    table = _with_people(table) if spec.data.cluster else table
    if spec.queue:  # only three, as each is kept
        table = table.expecting_sorts([*map(blocks.prediction_column, range(predictors)[:2]), blocks.OUTCOME])
    found, capacity = _totalled(spec, table, predictors)
    return _queued(found, capacity, predictors) if capacity else found


@np.errstate(all="ignore")
def with_queue(spec: Spec, table: Table) -> Table:
    """The table with each row's `rank` in its queue (tied rows share the best), and its `queue_share`."""
    found, capacity = _totalled(spec, table, 1)
    assert capacity
    ranking = Ranking(table, t.PREDICTION.of(0), found.setting, (t.CASES, t.ROW_COUNT), _queue_column(spec))
    setting = replace(found.setting, queues=(Ends.ask(ranking, capacity.edges(moves=False))().queue,))
    above = ranking.above_each_row(t.ROW_COUNT)

    def kernel(block: Block) -> dict[str, Floats]:
        return {"rank": above(block).round() + 1, "queue_share": t.Rows(block, setting)[t.QUEUED]}

    return ranking.table.extend(["rank", "queue_share"], kernel)


def _queue_column(spec: Spec) -> str | None:
    return blocks.QUEUE if spec.queue and spec.queue.capacity_per else None


def _with_people(table: Table) -> Table:
    """Adds what `terms.PEOPLE` and `terms.CLAIMANTS` need to count each cluster once."""

    def kernel(block: Block) -> dict[str, Floats]:
        clusters, claims = block[blocks.CLUSTER], block[blocks.OUTCOME] != 0
        person = np.append(0, clusters[1:] != clusters[:-1]).cumsum()
        return {
            t.PERSON_SHARE: (1 / np.bincount(person))[person],
            t.CLAIMANT_SHARE: claims / np.maximum(np.bincount(person, claims), 1)[person],
        }

    return table.clustered().extend([t.PERSON_SHARE, t.CLAIMANT_SHARE], kernel)


def _totalled(spec: Spec, table: Table, predictors: int) -> tuple[Survey, Capacity | None]:
    queue, setting = spec.queue, _setting(spec)
    slots = [term.of(0) for term in (t.ROW_COUNT, t.CASES, t.EVENTS, t.OUTCOME, t.EXPOSURE)]
    slots += [
        t.PREDICTION.of(at) for at, each in enumerate(spec.predictors[:predictors]) if each.output == "amount"
    ]
    if queue and (cutoff := queue.cutoff) is not None:
        slots.append(t.Term(lambda rows: (rows[t.PREDICTION] >= cutoff).astype(np.float64)).of(0))
    by_queue = list(add_up(table, setting, slots, by=_queue_column(spec)).totals.values())
    totals = [float(each.sum()) for each in by_queue]
    if not all(math.isfinite(total * total) for total in totals):
        message = "The amounts, predictions or weights are too large to add up. Check them for placeholders."
        raise DataError(spec.source.problem("too-large", message, "data"))
    rows, cases, events, outcome, exposure = totals[:5]
    found = Survey(
        spec,
        table,
        replace(setting, centre=outcome / exposure),
        round(rows),
        cases,
        events,
        outcome,
        exposure,
    )
    if not queue:
        return found, None
    if queue.capacity is None:  # the cutoff sets the size of the model's queue, and baselines get that size
        return found, Capacity(by_queue[1], by_queue[0], by_queue[-1], None)
    is_share = not isinstance(queue.capacity, int)
    capacity = Capacity.of(by_queue[1], by_queue[0], float(queue.capacity), is_share=is_share)
    _refuse_size(spec, queue, capacity)
    by_chance = np.nansum(capacity.sizes * by_queue[2] / by_queue[1]) / capacity.sizes.sum()
    return replace(found, lift_by_chance=float(by_chance * cases / events) if events else 1.0), capacity


def _setting(spec: Spec) -> t.Setting:
    queue, cost, target = spec.queue, spec.cost, spec.target
    setting = t.Setting(target.is_amount, ranks_rates=spec.ranks_rates and bool(spec.data.exposure))
    scores = frozenset(at for at, each in enumerate(spec.predictors) if each.output != "amount")
    setting = replace(setting, scores=scores)
    if target.high_cost_threshold is not None:
        setting = replace(setting, threshold=target.high_cost_threshold)
    if queue and (economics := queue.economics):
        saving = economics.effectiveness * (economics.value_per_event or 1)
        setting = replace(setting, cost_per_review=economics.cost_per_review, saving_per_outcome=saving)
    if cost:
        cap, load = cost.large_loss_cap or math.inf, float(cost.large_loss_load or 0)
        setting = replace(setting, cap=cap, load=load, tweedie_power=cost.tweedie_power)
    return setting


def _refuse_size(spec: Spec, queue: ReviewQueue, capacity: Capacity) -> None:
    noun, most = "weighted cases" if spec.data.weight else "rows", capacity.cases.max()
    if capacity.share is not None and not capacity.sizes.any():
        where = f"every queue empty: the largest has {exact(most)} {noun}"
        if not queue.capacity_per:
            where = f"the queue empty: the data has {exact(most)} {noun}"
        fix = "A weight counts cases: scale them up." if spec.data.weight else "Raise it."
        message = f"A capacity of {exact(capacity.share * 100)}% leaves {where}. {fix}"
    elif not queue.capacity_per and (queue.capacity or 0) > float(whole_cases(most)):
        message = (
            f"A capacity of {queue.capacity:,} is more than the {exact(most)} {noun} in the data. "
            "Give it as a share, such as 5%."
        )
    else:
        return
    use = next(name for name, section in spec.uses.items() if section is queue)
    raise DataError(spec.source.problem("queue-size", message, "intended_use", use, "capacity"))


def _queued(found: Survey, capacity: Capacity, predictors: int) -> Survey:
    spec, table, setting = found.spec, found.table, found.setting
    by, has_cutoff = _queue_column(spec), bool(spec.queue and spec.queue.capacity is None)
    measured = [
        metric for use in spec.uses for metric in spec.metrics(use, spec.model) if metric.question is RANKING
    ]
    slots = Plan(setting, dict.fromkeys(range(predictors), measured)).slots
    orders, marks = by_order(slots, setting), band_marks(found.cases, found.rows)
    ranked: list[t.Slot] = []
    quantiles, ends, curves = [], [], []

    def sorted_on(key: t.Slot) -> tuple[Ranking, Ranking]:
        """All the rows in that order, and each queue's. With one queue they are the same."""
        ranked.extend(ranks := orders.get(key, []))
        pooled = Ranking(table, key, setting, TALLIES, ranks=ranks)
        return pooled, Ranking(found.table, key, setting, TALLIES, by) if by else pooled

    for predictor in range(predictors):
        pooled, queued = sorted_on(t.PREDICTION.of(predictor))
        asked = (
            pooled.ask_quantiles(marks[None]),
            Ends.ask(queued, capacity.edges(moves=predictor > 0 or not has_cutoff)),
            queued.ask_totals(capacity.steps),
        )
        table = pooled.ranked()
        quantiles.append(asked[0]()[0])
        ends.append(asked[1]())
        curves.append(asked[2]())
        del pooled, queued, asked  # or their sorted columns would be held through the next sort
    pooled, queued = sorted_on(t.OUTCOME.of(0))
    perfect, table = queued.ask_totals(capacity.steps)(), pooled.ranked()
    del pooled, queued
    tied = ends[0].tied_tallies()
    tie = ends[0].tie(Ranking(found.table, t.OUTCOME.of(0), setting, tied, by)) if tied else None
    brought = None if has_cutoff else capacity.slots_brought
    setting = replace(setting, queues=tuple(each.queue for each in ends), slots_brought=brought)
    return replace(
        found,
        setting=setting,
        queue_size=float(capacity.sizes.sum()),
        queues=int(np.count_nonzero(capacity.rows)),
        quantiles=tuple(quantiles),
        curves=Curves(capacity, curves, perfect, tie),
        _ranked=[_Ranked(found.table, setting, table, ranked)],
    )


def decile_marks(whole: float) -> Floats:
    return np.arange(1, 11) / 10 * whole


def band_marks(whole: float, rows: int) -> Floats:
    """Depths for a recalibration: even steps, and finer ones at the top, where the large amounts are."""
    even, fine = np.linspace(0, whole, 201)[1:], np.geomspace(whole / rows, whole, 200)
    deciles = decile_marks(whole)
    return np.unique(np.concatenate((deciles, whole_cases(deciles[deciles >= 1]), even, fine)))

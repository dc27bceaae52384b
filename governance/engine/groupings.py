"""The ways in which rows are split, each with the coarser split that may be published."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from governance.assessment import MIN_ROWS, SMALL_GROUPS
from governance.data.labels import as_labelled
from governance.engine import privacy
from governance.engine.measuring import Survey
from governance.metrics import terms as t
from governance.metrics.registry import OBSERVED_AMOUNT
from governance.table.blocks import CLUSTER, Block, Floats, group_column
from governance.wording import loose

MOST_NAMED = 3  # of a column's small groups; more, and it may be a column of names
Codes = Callable[[Block], NDArray[Any]]


@dataclass(frozen=True)
class Grouping:
    """Verdicts are reached on the groups as they are. Figures are published for their pools."""

    name: str
    labels: tuple[str, ...]
    codes: Codes
    people: Floats
    pool: privacy.Pool
    readable: NDArray[np.bool_]  # groups so small that their own figures would give a person's away
    # The pools whose amount in the queue is withheld, and those with too few people above the cap.
    without_queued_amounts: frozenset[int] = frozenset()
    only_capped: frozenset[int] = frozenset()
    names_people: bool = False
    floors: Floats = field(default_factory=lambda: np.empty(0))  # of bands: the lowest value in each

    @property
    def pools(self) -> int:
        return int(self.pool.max()) + 1

    @property
    def is_merged(self) -> bool:
        return self.pools < len(self.labels)

    def label_of(self, given: str) -> str:
        return as_labelled(given, self.labels)

    def pool_codes(self, block: Block) -> NDArray[Any]:
        return self.pool.astype(np.int16)[self.codes(block)] if self.is_merged else self.codes(block)

    @cached_property
    def named(self) -> list[bool]:
        """Whether each label may be shown."""
        small = self.people < MIN_ROWS
        hide = self.names_people or small.sum() > MOST_NAMED
        return [len(self.floors) > 0 or not (hide and each) for each in small.tolist()]

    @cached_property
    def members(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in range(self.pools)]
        for code, pool in enumerate(self.pool.tolist()):
            found[pool].append(code)
        return found

    @property
    def pool_floors(self) -> Floats:
        """Of every pool of bands but the lowest."""
        return self.floors[[members[0] for members in self.members[1:]]]

    @cached_property
    def pool_labels(self) -> list[str]:
        return [self._label(members) for members in self.members]

    def _label(self, members: list[int]) -> str:
        if len(self.floors) and len(members) > 1:
            return f"{self.labels[members[0]]} to {self.labels[members[-1]]}"
        hosts = [code for code in members if len(self.floors) or not self.readable[code]]
        return self.labels[max(hosts, key=self.people.__getitem__)] if hosts else SMALL_GROUPS


def with_codes(survey: Survey, codes: Codes) -> tuple[Survey, str]:
    """The survey with those codes as a column, and the column's name."""
    if isinstance(codes, _Column):
        return survey, codes.name
    name = "group_codes"
    return replace(survey, table=survey.table.extend([name], lambda block: {name: codes(block)})), name


@dataclass(frozen=True)
class _Column:
    name: str

    def __call__(self, block: Block) -> NDArray[Any]:
        return block[self.name]


class Splitter:
    """Makes groupings, each of which is safe beside the queue and all those made before it.

    `cap` is the one under which figures by group are published, if any is. With no load, no total is.
    """

    def __init__(self, survey: Survey, cap: float = math.inf, *, loaded: bool = False) -> None:
        self.survey, self.cap, self.loaded = survey, cap, loaded
        self.published: list[Grouping] = []

    def segments(self, labels: dict[str, tuple[str, ...]]) -> dict[str, Grouping]:
        """The coarsest columns go first, so that it is the finer that give way."""
        data, found = self.survey.spec.data, {}
        for at, name in sorted(enumerate(data.groupings), key=lambda each: len(labels[each[1]])):
            codes = _Column(group_column(at))
            grouping = self._grouping(name, labels[name], codes, self._counts(codes, len(labels[name])))
            found[name] = replace(grouping, names_people=loose(name) == loose(data.cluster or ""))
        return {name: found[name] for name in data.groupings}

    def bands(self, orders: Sequence[tuple[str, t.Term, Floats]]) -> list[Grouping]:
        """For each name and key, the parts above these falling floors, lowest first.

        A tie stays whole, so some may be absent. `survey` gains a column of codes for each.
        """
        setting, names = self.survey.setting, [f"group_band_{at}" for at in range(len(orders))]
        cuts = [np.unique(floors[::-1], return_index=True) for *_, floors in orders]

        def kernel(block: Block) -> dict[str, NDArray[Any]]:
            rows, lowest = t.Rows(block, setting), np.zeros(len(block), np.int8)
            return {
                name: sum((rows[key] >= floor for floor in floors[1:]), lowest).astype(np.int16)
                for name, (_, key, _), (floors, _) in zip(names, orders, cuts, strict=True)
            }

        self.survey = replace(self.survey, table=self.survey.table.extend(names, kernel))
        splits = [(_Column(name), len(floors)) for name, (floors, _) in zip(names, cuts, strict=True)]
        # Each is counted against the earlier ones as they stand, so that none waits for another's pools.
        counts = self.survey.table.together(
            partial(self._counts, *each, splits[:at]) for at, each in enumerate(splits)
        )
        found: list[Grouping] = []
        for (name, *_), (floors, numbers), (codes, _), crossed in zip(
            orders, cuts, splits, counts, strict=True
        ):
            for at, earlier in enumerate(found, len(crossed) - len(found)):
                crossed[at] = privacy.summed(crossed[at].swapaxes(1, 2), earlier.pool).swapaxes(1, 2)
            labels = tuple(str(number + 1) for number in numbers)
            found.append(replace(self._grouping(name, labels, codes, crossed, ordered=True), floors=floors))
        return found

    def _counts(self, codes: Codes, size: int, more: Sequence[tuple[Codes, int]] = ()) -> list[Floats]:
        """Against the queue, each published grouping, and `more`."""
        published = ((each.pool_codes, each.pools) for each in self.published)
        others = [(_in_queue(self.survey.setting), 3), *published, *more]
        return cross_counts(self.survey, others, codes, size, self.cap)

    def _grouping(
        self, name: str, labels: tuple[str, ...], codes: Codes, counts: list[Floats], *, ordered: bool = False
    ) -> Grouping:
        rule, size, (by_queue, *crossed) = privacy.EVERY_FIGURE, len(labels), counts
        exact = shares = by_queue.sum(axis=1)
        rules = (rule, privacy.AMOUNTS_IN_QUEUE)
        if (
            self.survey.spec.data.cluster
            and not ordered
            and not all(each.allows(shares).all() for each in rules)
        ):
            exact = np.maximum(shares, self._exact(codes, size))
        if self.loaded and not privacy.TOTALS_BESIDE_CAPPED.allows(by_queue.sum(axis=2)).all():
            by_queue = by_queue + 1e-6  # then not even the very rows of the queue may have a capped total
        pool = rule.runs(exact) if ordered else rule.pooled(exact, shares)
        pool = rule.apart_from(pool, [by_queue, *crossed], ordered=ordered)
        by_pool = [privacy.summed(each, pool) for each in crossed]
        shares, most = privacy.summed(shares, pool), np.zeros((len(exact), pool.max() + 1))
        np.maximum.at(most.T, pool, exact.T)

        def withheld(rule: privacy.Rule) -> frozenset[int]:
            """Those that would have to be merged. Their sum is the whole less the rest, and that is safe."""
            merged = rule.apart_from(rule.pooled(np.maximum(most, shares), shares), by_pool)
            small = ~rule.allows(np.maximum(most, shares))
            return frozenset(np.flatnonzero(small | (np.bincount(merged)[merged] > 1)).tolist())

        people = exact[privacy.PEOPLE]
        hidden = withheld(privacy.AMOUNTS_IN_QUEUE), withheld(privacy.TOTALS_BESIDE_CAPPED)
        found = Grouping(name, labels, codes, people, pool, ~rule.allows(exact) | (people == 0), *hidden)
        self.published.append(found)
        return found

    def _exact(self, codes: Codes, size: int) -> Floats:
        """Each person once in each group that they are in, where a share would undercount them."""
        survey, count = self.survey, np.zeros((6, size))
        kinds = {privacy.PEOPLE: t.CASES}
        if survey.setting.amount_target:
            kinds[privacy.CLAIMANTS] = t.OUTCOME
            if survey.spec.queue:
                kinds |= {privacy.QUEUED: t.QUEUED, privacy.QUEUED_CLAIMANTS: t.QUEUED_OUTCOME}
        survey, column = with_codes(survey, codes)
        slots = [term.of(0) for term in kinds.values()]
        for code, each in survey.estimate_by(column, size, {0: [OBSERVED_AMOUNT]}, also=slots).items():
            count[list(kinds), code] = [each.people_with[slot] for slot in slots]
        return count


def _in_queue(setting: t.Setting) -> Codes:
    def codes(block: Block) -> NDArray[Any]:
        """Out of it, tied at its edge, or in it."""
        slots = t.Rows(block, setting)[t.QUEUED] if setting.queues else np.zeros(len(block), np.int8)
        return np.asarray(np.add(slots > 0, slots == 1, dtype=np.int8))

    return codes


def cross_counts(
    survey: Survey, others: Sequence[tuple[Codes, int]], codes: Codes, size: int, cap: float = math.inf
) -> list[Floats]:
    """For each of the other splits, a count by its groups and these. A person is shared between cells."""
    setting = survey.setting

    def kernel(block: Block) -> list[list[Floats]]:
        rows, found = t.Rows(block, setting), []
        # Nine states of a row: its place in the queue, by no amount, one under the cap, or one above it.
        state = 3 * _in_queue(setting)(block)
        if setting.amount_target:
            state += rows[t.OUTCOME] != 0
            state += rows[t.OUTCOME] > cap
        own = codes(block).astype(np.intp) * 9 + state
        shares = (
            [rows.weighted(rows[term]) for term in (t.PEOPLE, t.CLAIMANTS)] if CLUSTER in block else [None]
        )
        for other, _ in others:
            cells = other(block).astype(np.intp) * (9 * size) + own
            counts = [np.bincount(cells, each) for each in shares]
            held = np.flatnonzero(counts[0])
            found.append(np.array([held, counts[0][held], counts[-1][held]], float))
        return [found]

    def count(parts: Sequence[Floats], height: int) -> Floats:
        cells, people, claimants = np.hstack(parts)
        cell, (queued, amount) = cells.astype(np.intp) // 9, np.divmod(cells % 9, 3)
        claimants, in_queue = claimants * (amount > 0), (queued > 0) & setting.amount_target
        left_out = (queued < 2) & bool(setting.queues)
        kinds = (
            people,
            claimants,
            people * in_queue,
            claimants * in_queue,
            claimants * left_out,
            claimants * (amount == 2),
        )
        return np.array([np.bincount(cell, each, height * size) for each in kinds], float).reshape(
            -1, height, size
        )

    by_split = zip(*survey.table.fold(kernel), strict=True)
    return [count(parts, height) for parts, (_, height) in zip(by_split, others, strict=True)]

"""Passes down a sorted table: its ladder, and the terms that depend on a row's place in the order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from governance.metrics import terms as t
from governance.metrics.blocks import Block, Floats, Table
from governance.metrics.order import Carry, Ladder, Place, Run, Span, carries, place, running

RANK_TALLIES = (t.CASES, t.EVENTS, t.OUTCOME)


@dataclass(frozen=True)
class Descent:
    """`table` is in falling order of `column`. Each tally is summed, weighted, on the way down."""

    table: Table
    column: str
    setting: t.Setting
    tallies: Sequence[t.Term] = RANK_TALLIES

    def _pooled(self, block: Block) -> tuple[Run, t.Rows, list[Floats]]:
        run, rows = Run(block, self.column), t.Rows(block, self.setting)
        return run, rows, [run.pooled(rows.weighted(rows[tally])) for tally in self.tallies]

    def _span(self, block: Block) -> list[Span]:
        run, _, tallies = self._pooled(block)
        return [run.span(tallies)]

    @cached_property
    def _carries(self) -> dict[Place, Carry]:
        return carries(self.table.fold(self._span))

    def ladder(self, marks: Floats) -> Ladder:
        carried = self._carries

        def rungs(block: Block) -> Ladder:
            run, _, tallies = self._pooled(block)
            return Ladder.of_block(run.scores, running(tallies, carried[place(block)]), marks)

        return self.table.fold(rungs)[0]

    def ranked(self, predictor: int | None) -> Table:
        """The table with that predictor's rank terms, or with those of the perfect order for None.

        The tallies must start with RANK_TALLIES.
        """
        carried = self._carries
        wanted = {"outcome_order": self.setting.amount_target, "event_order": predictor is not None}
        wanted["precision"] = predictor is not None
        names = {name: t.ranked_column(name, predictor) for name in wanted if wanted[name]}

        def precision_span(block: Block) -> list[Span]:
            run, _, tallies = self._pooled(block)
            cases, events = running(tallies, carried[place(block)])[:2]
            return [run.span(_precision_tallies(tallies[1], cases, events))]

        precision_carried = carries(self.table.fold(precision_span)) if wanted["precision"] else {}

        def standing(block: Block) -> dict[str, Floats]:
            run, rows, tallies = self._pooled(block)
            carry = carried[place(block)]
            totals = running(tallies, carry)
            cases_net = run.per_row(_above_less_below(totals[0], carry.group_total[0]))
            found = {}
            for index, name in ((1, "event_order"), (2, "outcome_order")):
                if wanted[name]:
                    net = run.per_row(_above_less_below(totals[index], carry.group_total[index]))
                    found[names[name]] = net - rows[RANK_TALLIES[index]] * cases_net
            if wanted["precision"]:
                gain, loss = _precision_effect(tallies[1], totals, precision_carried[place(block)])
                found[names["precision"]] = rows[t.EVENTS] * run.per_row(gain) - run.per_row(loss)
            return found

        return self.table.extend(list(names.values()), standing)


def _above_less_below(totals: Floats, whole: float) -> Floats:
    """With it, a row's part in the sum over all pairs of (value x whether it scores higher or lower)."""
    return totals[:-1] + totals[1:] - whole


def _precision_tallies(tied_events: Floats, cases: Floats, events: Floats) -> list[Floats]:
    """How each tie's sum of precisions rises with an event at or above it, and falls with any row there."""
    rise = tied_events / cases[1:]
    return [rise, rise * events[1:] / cases[1:]]


def _precision_effect(tied_events: Floats, totals: Floats, carry: Carry) -> tuple[Floats, Floats]:
    """What an event adds to the sum of precisions, and what any row takes from it."""
    cases, events = totals[:2]
    above = running(_precision_tallies(tied_events, cases, events), carry)[:, :-1]
    rise, fall = carry.group_total[:, None] - above
    return np.add(events[1:] / cases[1:], rise), fall

"""A use with a queue: what the queue holds, what it is worth, and how large it should be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from governance.assessment import Assessment, Curve, QueueDetail, UseResult
from governance.metrics.metric import NO_VALUE
from governance.report import charts, figures
from governance.report.charts import PENS, PERFECT, RANDOM, Lines, Mark, Pen, Series, Values
from governance.report.figures import cases, percent, round_percent, scale_of, typed_money
from governance.report.outline import (
    Block,
    Cell,
    Control,
    Figure,
    Step,
    Table,
    Tile,
    Tiles,
    first,
    headers,
    notes,
    numeric,
)
from governance.report.plain import short
from governance.wording import exact, money, number

Reader = Callable[[Curve], Values | None]

_SELECTED = "Share of the population selected"
_RANDOM = Series("Random", RANDOM, (0, 1), (0, 1))


class Order(NamedTuple):
    """One way to order the rows: a model's, a baseline's or the perfect one."""

    name: str
    pen: Pen
    shares: Values
    curve: Curve


def _by_capacity(orders: Sequence[Order], read: Reader) -> list[Series]:
    return [Series(name, pen, shares, read(curve) or ()) for name, pen, shares, curve in orders]


def blocks(assessment: Assessment, use: str, queue: QueueDetail) -> Iterator[Block]:
    yield Tiles(list(_answers(assessment, assessment.uses[use], queue)))
    if queue.model and len(queue.shares) > 1:
        yield from _Curves(assessment, assessment.uses[use], queue, queue.model).blocks()
    else:
        yield from notes("No curves", ["There are too few rows or events to draw one that exposes nobody."])
    if queue.reliability:
        yield figures.calibration(assessment, queue.reliability, "Reliability", "Event rate", percent=True)
    if queue.decomposition:
        yield figures.decomposition(queue.decomposition, "Brier score")
    yield from figures.band_tables(assessment, use, queue.reliability)
    yield from notes(f"Ties at the edge of {'each' if queue.queues > 1 else 'the'} queue", _ties(queue))


def capture_figures(queue: QueueDetail, orders: list[Order], rest: str) -> Iterator[Figure]:
    outcomes: dict[str, Reader] = {"events": lambda curve: curve.events}
    if all(order.curve.amounts for order in orders):
        outcomes["cost"] = lambda curve: curve.amounts
    ceiling = [Order("Perfect", PERFECT, queue.shares, queue.perfect)] if queue.perfect else []
    for outcome, read in outcomes.items():
        drawn = [*_by_capacity(orders + ceiling, read), _RANDOM]
        chart = Lines(_SELECTED, f"Share of {outcome} captured", drawn, declared=_declared(queue))
        caption = f"The higher the curve at your capacity, the more of the {outcome} the same reviews reach."
        if queue.queues > 1:
            caption += f" Each of the {queue.queues:,} queues is filled from its own rows."
        yield Figure(
            chart, title=f"Outcome Capture: {outcome}", caption=caption + rest, half=len(outcomes) > 1
        )


def _declared(queue: QueueDetail) -> float:
    return charts.drawn(queue.shares[queue.declared] if queue.declared else queue.size / queue.cases)


def _in_queues(queue: QueueDetail) -> str:
    return f", in {queue.queues:,} queues" if queue.queues > 1 else ""


def _worth(result: UseResult) -> str:
    """The metric that says best what the queue is worth."""
    return next((name for name in ("net_value", "amount_capture") if name in result.metrics), "capture")


@dataclass(frozen=True)
class _Curves:
    assessment: Assessment
    result: UseResult
    queue: QueueDetail
    model: Curve

    @cached_property
    def _rivals(self) -> tuple[Sequence[str], str]:
        """The baselines that are drawn, the best first, and a sentence on the rest."""
        best = figures.best_rival(self.result, _worth(self.result))
        names = dict.fromkeys([*(best[:1] if best else ()), *figures.rivals(self.result)])
        return first([name for name in names if name in self.queue.baselines], len(PENS) - 1)

    @cached_property
    def orders(self) -> list[Order]:
        curves = [(self.assessment.model.name, self.model)]
        curves += ((name, self.queue.baselines[name]) for name in self._rivals[0])
        return [
            Order(name, pen, self.queue.shares, curve)
            for (name, curve), pen in zip(curves, PENS, strict=False)
        ]

    def blocks(self) -> Iterator[Block]:
        yield from capture_figures(self.queue, self.orders, self._rivals[1])
        yield self._control()
        if self.model.net_value:
            yield from self._economics(self.model.net_value)
        yield from (self._precision(), self._roc())

    def _control(self) -> Control:
        """What the queue would hold at each size that the engine measured."""
        queue = self.queue
        columns: list[tuple[str, Reader, Callable[[float], str]]] = [
            ("Events captured", lambda curve: curve.events, percent),
            ("Cost captured", lambda curve: curve.amounts, percent),
            ("Precision", lambda curve: curve.precision, percent),
            ("Net value", lambda curve: curve.net_value, partial(money, unit=self.assessment.target.unit)),
            ("Return on investment", lambda curve: curve.return_on_investment, percent),
        ]
        columns = [column for column in columns if column[1](self.model)]
        curves = [(order.name, order.curve) for order in self.orders]
        curves += [("Perfect foresight", queue.perfect)] if queue.perfect else []
        texts = [
            [
                NO_VALUE if value is None else write(value)
                for value in read(curve) or [None] * len(queue.shares)
            ]
            for _, curve in curves
            for _, read, write in columns
        ]
        steps = [
            Step(
                charts.drawn(share),
                round_percent(share),
                self._sentence(index),
                [cell[index] for cell in texts],
            )
            for index, share in enumerate(queue.shares)
            if index
        ]
        start = (queue.declared or 1) - 1
        cells = iter(numeric(*steps[start].cells))
        rows = [[Cell(name, style="name"), *(next(cells) for _ in columns)] for name, _ in curves]
        caption = (
            "These are this sample's values. Intervals and the verdict are for the declared queue alone."
        )
        if not queue.declared:
            caption += " The declared queue is not a step here, since it would single out too few rows."
        readout = Table(headers("Ordered by", numbers=[title for title, _, _ in columns]), rows)
        return Control(steps, start, readout, caption=caption)

    def _sentence(self, index: int) -> str:
        queue, model, unit = self.queue, self.model, self.assessment.target.unit
        name, rival = next(((each.name, each.curve) for each in self.orders[1:]), ("a random queue", None))
        if model.amounts:
            outcome, ours, theirs = "cost", model.amounts, rival and rival.amounts
        else:
            outcome, ours, theirs = "events", model.events, rival and rival.events
        held, other = ours[index], (theirs or queue.shares)[index]
        size = f"{cases(queue.sizes[index])} of {cases(queue.cases)}{_in_queues(queue)}"
        sentence = (
            f"The top {round_percent(queue.shares[index])} ({size}) holds {percent(held)} of {outcome} "
            f"against {percent(other)} for {short(name)}{_gap(held, other)}."
        )
        if model.net_value:
            sentence += f" Its net value is {money(model.net_value[index], unit)}"
            sentence += (
                f" against {money(rival.net_value[index], unit)}." if rival and rival.net_value else "."
            )
        return sentence

    def _economics(self, net_value: tuple[float, ...]) -> Iterator[Figure]:
        queue, unit = self.queue, self.assessment.target.unit
        declared, best = _declared(queue), queue.shares[queue.best or 0]
        # Reviewing everyone can lose so much that it would flatten the part that is worth a look.
        view = partial(
            Lines, _SELECTED, declared=declared, up_to=min(1.0, max(0.2, 2.5 * best, 2.5 * declared))
        )
        peak = Mark(best, net_value[queue.best], "Best", above=True) if queue.best else None
        drawn = _by_capacity(self.orders, lambda curve: curve.net_value)
        chart = view(f"Net value ({unit})" if unit else "Net value", drawn, percent=False, mark=peak)
        yield Figure(chart, title="Net value by capacity", caption=_assumptions(self.assessment), half=True)
        drawn = _by_capacity(self.orders, lambda curve: curve.return_on_investment)
        chart = view("Net value over the cost of the reviews", drawn)
        caption = "Above 0%, the queue as a whole pays for its reviews."
        yield Figure(chart, title="Return on investment by capacity", caption=caption, half=True)

    def _precision(self) -> Figure:
        rate = self.queue.events / self.queue.cases
        drawn = _by_capacity(self.orders, lambda curve: curve.precision)
        drawn.append(Series("Random", RANDOM, (0, 1), (rate, rate)))
        chart = Lines(_SELECTED, "Share of the queue that is events", drawn, declared=_declared(self.queue))
        caption = "How often a review finds an event, as the queue grows."
        return Figure(chart, title="Precision by capacity", caption=caption, half=True)

    def _roc(self) -> Figure:
        drawn = [Series(name, pen, curve.non_events, curve.events) for name, pen, _, curve in self.orders]
        at = self.queue.declared
        mark = Mark(self.model.non_events[at], self.model.events[at], "Declared") if at else None
        chart = Lines("False positive rate", "True positive rate", [*drawn, _RANDOM], mark=mark)
        caption = "AUC is the area under this curve. It covers every capacity, and the queue runs at one."
        if self.queue.queues > 1:
            caption = (
                "The curve is of all the queues as they grow. AUC is of one list, so it is not its area."
            )
        return Figure(chart, title="ROC curve", caption=caption, half=True)


def _gap(held: float, other: float) -> str:
    if other <= 0 or held < 0:
        return ""
    if held >= 2 * other:
        return f", {number(held / other, 2)} times as much"
    change = round(100 * (held / other - 1))
    return f", {abs(change)}% {'more' if change > 0 else 'less'}" if change else ", about the same"


def _assumptions(assessment: Assessment) -> str:
    settings, unit = assessment.settings, assessment.target.unit
    found = "the cost that it finds"
    if settings.value_per_event:
        found = f"{typed_money(settings.value_per_event, unit)} for each event that it finds"
    return (
        f"The spec assumes that a review costs {typed_money(settings.cost_per_review or 0, unit)} and "
        f"saves {exact(100 * (settings.effectiveness or 0))}% of {found}. Nothing here tests that."
    )


def _answers(assessment: Assessment, result: UseResult, queue: QueueDetail) -> Iterator[Tile]:
    if (auc := result.metrics["auc"].value) is not None:
        detail = f"An event outscores a non-event {percent(auc)} of the time. Chance gives 50%"
        if rival := figures.best_rival(result, "auc"):
            detail += f", and {rival[0]} {percent(rival[1])}"
        yield Tile("Is the order good?", f"AUC {scale_of(assessment, 'auc').write(auc)}", f"{detail}.")
    yield _size(assessment, queue)
    yield from _gain(assessment, result)


def _size(assessment: Assessment, queue: QueueDetail) -> Tile:
    question = "How many should we review?"
    if not (queue.model and queue.model.net_value and queue.best is not None):
        advice = " Give the spec economics to find the best size." * (not assessment.settings.effectiveness)
        share = f"{round_percent(queue.size / queue.cases)} of {cases(queue.cases)}{_in_queues(queue)}"
        return Tile(question, f"{cases(queue.size)} declared", f"That is {share}.{advice}")
    net_value = queue.model.net_value[queue.best]
    if net_value <= 0:
        return Tile(question, "No size pays", "At every size drawn, the reviews cost more than they save.")
    detail = (
        f"Net value peaks there in this sample, at {money(net_value, assessment.target.unit)}. "
        f"The spec declares {cases(queue.size)}{_in_queues(queue)}."
    )
    best = f"{cases(queue.sizes[queue.best])}, the top {round_percent(queue.shares[queue.best])}"
    return Tile(question, best, detail)


def _gain(assessment: Assessment, result: UseResult) -> Iterator[Tile]:
    metric = _worth(result)
    if not (best := figures.best_rival(result, metric)):
        return
    name, theirs = best
    scale, signed = scale_of(assessment, metric), scale_of(assessment, metric, difference=True)
    gain = result.baselines[name].differences[metric]
    detail = f"{scale.metric.title} is {scale.value(result.metrics[metric])} against {scale.write(theirs)}. "
    if gain.low is None or gain.high is None:
        detail += "With no interval, the difference may be chance."
    else:
        detail += f"The difference's interval is {signed.interval(gain)}"
        detail += ", so it may be chance." if gain.low <= 0 <= gain.high else "."
    rival = f"{name}, the best baseline" if len(result.baselines) > 1 else name
    yield Tile(f"What does it gain over {rival}?", signed.value(gain), detail)


def _ties(queue: QueueDetail) -> list[str]:
    if not (ties := queue.ties):
        return []
    ranges = {"capture": ties.capture, "amount capture": ties.amount_capture}
    shared = f"{ties.rows:,} rows tie for {cases(ties.slots)} of the places, and share them evenly."
    spreads = [
        f"In the worst order of those rows, {name} is {percent(ends[0])}; in the best, {percent(ends[1])}."
        for name, ends in ranges.items()
        if ends and ends[0] != ends[1]
    ]
    return [shared, *spreads]

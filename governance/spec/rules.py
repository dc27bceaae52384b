"""What must hold between the keys of a spec. Each rule yields the problems that it finds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from math import inf
from typing import Any

from governance import evidence
from governance.assessment import PREDICTED_DECILE
from governance.errors import Problem
from governance.metrics.metric import Metric
from governance.metrics.registry import METRICS
from governance.spec.document import Document, Location
from governance.spec.model import Predictor, Spec, Statement
from governance.spec.numbers import is_other_currency
from governance.spec.requirement import TESTS, Requirement, by_chance, easy_mark, is_proportion
from governance.uses import USES, admitting
from governance.wording import exact, listed, loose, nearest, suggestion

Found = Iterator[Problem]
MAX_BASELINES = 20
MAX_GROUPINGS = 50


def rules(spec: Spec) -> Iterator[Callable[[], Found]]:
    """Many small rules, so that a key that one cannot read hides no other problem."""
    for rule in (
        _uses,
        _target,
        _threshold,
        _cost_target,
        _queue_size,
        _economics,
        _roles,
        _join,
        _sizes,
        _currency,
    ):
        yield partial(rule, spec)
    with suppress(AttributeError):
        yield partial(_predictor, spec, spec.model, ("model",))
    for name, baseline in getattr(spec, "baselines", {}).items():
        yield partial(_predictor, spec, baseline, ("baselines", name))
    for use, key in product(USES, ("require", "screen")):
        with suppress(AttributeError):  # the use is absent or unreadable
            for index, requirement in enumerate(getattr(getattr(spec.intended_use, use), key)):
                place: Location = ("intended_use", use, key, index)
                yield partial(_admitted, spec, use, requirement, place)
                yield from (
                    partial(each, spec.source, requirement, place) for each in (one_test, sound_limits)
                )
                yield from (partial(each, spec, requirement, place) for each in (_baseline, _per))
            if key == "require":
                yield from (partial(each, spec, use) for each in (_complete, _load))
    for index, statement in enumerate(getattr(spec, "statements", ())):
        for test_statement in (_cited, _asserted):
            yield partial(test_statement, spec, statement, ("statements", index))


def easy_marks(spec: Spec) -> list[Problem]:
    """Warnings of the requirements that a model with no skill would meet, so far as that needs no data."""
    capacity = spec.queue.capacity if spec.queue else None
    share = float(capacity) if isinstance(capacity, Fraction) else None
    found = []
    for use in spec.uses:
        for index, each in enumerate(spec.criteria(use)[0]):
            value = (
                None if each.baseline or each.relative_to else by_chance(METRICS[each.metric], share, None)
            )
            if value is not None and each.margin(value) >= 0:
                message = easy_mark(each, spec.target.unit)
                found.append(spec.source.problem("easy-mark", message, "intended_use", use, "require", index))
    return found


def _objections(spec: Spec, place: Location, *objections: str | None) -> list[Problem]:
    return evidence.problems(objections, *spec.source.place(*place))


def _section(spec: Spec, *, queue: bool) -> tuple[str, Any]:
    """The first declared use with a queue, or without one, read apart from any unreadable other."""
    uses = (name for name, use in USES.items() if use.has_queue == queue)
    return next(((use, found) for use in uses if (found := getattr(spec.intended_use, use))), ("", None))


def _predictor(spec: Spec, predictor: Predictor, place: Location) -> Found:
    if not predictor.column:
        message = f"{'.'.join(map(str, place))} needs the key 'column'."
        yield spec.source.problem("missing-key", message, *place)
    if predictor.per_exposure and not (spec.data.exposure and predictor.output == "amount"):
        message = "per_exposure needs data.exposure to multiply the rate by, and 'output: amount'."
        yield spec.source.problem("missing-key", message, *place, "per_exposure")
    for name in predictor.categorical:
        if predictor.features and name not in predictor.features:
            message = f"'{name}' is not among the features. {suggestion(name, predictor.features)}"
            yield spec.source.problem("unknown-name", message, *place, "categorical")
    if loose(spec.target.column) in map(loose, predictor.features):
        message = f"The target, '{spec.target.column}', cannot be a feature: the model would see the outcome."
        yield spec.source.problem("column-roles", message, *place, "features")


def _load(spec: Spec, use: str) -> Found:
    section = getattr(spec.intended_use, use)
    if USES[use].has_amounts and section.large_loss_load is not None and not section.large_loss_cap:
        message = "large_loss_load is what losses above large_loss_cap add, so it needs that cap."
        yield spec.source.problem("missing-key", message, "intended_use", use, "large_loss_load")


def _uses(spec: Spec) -> Found:
    if not spec.uses:
        yield spec.source.problem("no-use", f"intended_use needs {listed(USES)}.", "intended_use")


def _target(spec: Spec) -> Found:
    target = spec.target
    if (target.unit is None) == (target.positive is None):
        message = (
            "target needs exactly one of 'unit' (an amount, as in USD) and 'positive' (an event's value)."
        )
        yield spec.source.problem("target-kind", message, "target")
    elif not target.is_amount and target.high_cost_threshold is not None:
        message = (
            "high_cost_threshold is for an amount target. Remove it, or give 'unit' in place of 'positive'."
        )
        yield spec.source.problem("target-kind", message, "target", "high_cost_threshold")


def _threshold(spec: Spec) -> Found:
    if _section(spec, queue=True)[1] and spec.target.unit and spec.target.high_cost_threshold is None:
        message = (
            "review_queue needs target.high_cost_threshold: the amount from which a row is worth finding."
        )
        yield spec.source.problem("missing-key", message, "target")


def _cost_target(spec: Spec) -> Found:
    use, section = _section(spec, queue=False)
    if section and not spec.target.is_amount:
        message = f"{use} needs an amount target, with 'unit' in place of 'positive'."
        yield spec.source.problem("target-kind", message, "target", "positive")


def _queue_size(spec: Spec) -> Found:
    use, queue = _section(spec, queue=True)
    place = ("intended_use", use)
    if not queue:
        return
    if (queue.capacity is None) == (queue.cutoff is None):
        message = "review_queue needs exactly one of 'capacity' (5% or 200) and 'cutoff' (a score)."
        yield spec.source.problem("queue-size", message, *place)
    elif queue.cutoff is not None and spec.model.output == "probability" and not 0 <= queue.cutoff <= 1:
        message = f"A cutoff on probabilities lies between 0 and 1, and {exact(queue.cutoff)} does not."
        yield spec.source.problem("queue-size", message, *place, "cutoff")
    elif queue.cutoff is not None and queue.capacity_per:
        message = "capacity_per goes with 'capacity'. A cutoff is the same in every queue."
        yield spec.source.problem("queue-size", message, *place, "capacity_per")


def _economics(spec: Spec) -> Found:
    use, queue = _section(spec, queue=True)
    if queue and queue.economics and spec.target.is_amount != (queue.economics.value_per_event is None):
        message = (
            "value_per_event is for an event target; here each row's own amount is its value. Remove it."
            if spec.target.is_amount
            else "economics needs value_per_event, since an event target has no amounts."
        )
        yield spec.source.problem("economics", message, "intended_use", use, "economics")


def _roles(spec: Spec) -> Found:
    """No column may play two roles that would flatter the model or expose rows."""
    data = spec.data
    predictions: dict[Location, str | None] = {("model", "column"): spec.model.column}
    predictions |= {("baselines", name): baseline.column for name, baseline in spec.baselines.items()}
    groups: dict[Location, str | None] = {
        ("data", "segments", at): name for at, name in enumerate(data.segments)
    }
    groups["data", "period"] = data.period
    use, queue = _section(spec, queue=True)
    for at, name in enumerate(queue.capacity_per if queue else ()):
        groups["intended_use", use, "capacity_per", at] = name
    sizes: dict[Location, str | None] = {("data", "weight"): data.weight, ("data", "exposure"): data.exposure}
    clashes: list[tuple[str | None, str, dict[Location, str | None], str]] = [
        (spec.target.column, "the target", predictions | sizes, "A model cannot be judged against itself."),
        (
            spec.target.column,
            "the target",
            groups,
            "Even a perfect model is off in groups cut on the outcome.",
        ),
        (
            data.id,
            "the id",
            predictions | groups | {("target",): spec.target.column},
            "An id only names a row.",
        ),
        (
            data.need.column if data.need else None,
            "the need",
            predictions,
            "A model cannot be judged against itself.",
        ),
        (data.weight, "the weight", {("data", "exposure"): data.exposure}, "It would count twice."),
    ]
    for column, role, others, why in clashes:
        for place, other in others.items():
            if column and other and loose(column) == loose(other):
                where = ".".join(part for part in place if isinstance(part, str))
                message = f"The same column, '{column}', is both {role} and {where}. {why}"
                yield spec.source.problem("column-roles", message, *place)


def _join(spec: Spec) -> Found:
    if spec.data.join and not spec.data.id:
        yield spec.source.problem("missing-key", "data.join needs data.id to match rows on.", "data", "join")


def _sizes(spec: Spec) -> Found:
    if len(spec.baselines) > MAX_BASELINES:
        yield spec.source.problem("too-large", f"The limit is {MAX_BASELINES} baselines.", "baselines")
    if len(spec.data.groupings) > MAX_GROUPINGS:
        message = f"The limit is {MAX_GROUPINGS} segment columns."
        yield spec.source.problem("too-large", message, "data", "segments")


def _currency(spec: Spec) -> Found:
    unit = spec.target.unit or ""
    if unit[:1].isdigit():
        message = (
            f"unit is a currency, as in USD. If {unit} marks an event, write 'positive: {unit}' instead."
        )
        yield spec.source.problem("target-kind", message, "target", "unit")
    for place, text in spec.source.scalars():
        is_money = place[0] == "intended_use" or place == ("target", "high_cost_threshold")
        if is_money and is_other_currency(text, unit):
            message = f"'{text}' is not in {unit}, the target's unit, and nothing is converted."
            yield spec.source.problem("currency", message, *place)


def _measurable(spec: Spec, metric: Metric, place: Location, use: str | None = None) -> Found:
    yield from _objections(spec, place, evidence.against_output(metric, spec.model.output, "the model"))
    lacking = spec.lacks(metric, use)
    if lacking and not (spec.queue and "threshold" in lacking):  # a queue has its own message for that
        yield spec.source.problem("missing-key", f"{metric.name} needs {lacking}.", *place)


def _admitted(spec: Spec, use: str, requirement: Requirement, place: Location) -> Found:
    objections = _objections(spec, place, evidence.against_use(requirement.metric, use))
    yield from objections or _measurable(spec, requirement.metric, place, use)


def one_test(document: Document, requirement: Requirement, place: Location) -> Found:
    tests = [test for test in TESTS if getattr(requirement, test) is not None]
    metric = requirement.metric
    fitting = {"higher": ["at_least"], "lower": ["at_most"], "closer": ["between", "at_least", "at_most"]}
    if len(tests) != 1:
        message = f"A requirement has exactly one test: {listed(TESTS)}. This one has {len(tests)}."
        yield document.problem("test", message, *place)
    elif requirement.relative_to:
        if requirement.baseline:
            message = (
                "relative_to compares groups, so it takes at_least, at_most or between, and no baseline."
            )
            yield document.problem("test", message, *place, "relative_to")
    elif not requirement.baseline and tests[0] not in fitting[metric.better]:
        message = (
            f"{metric.name} is better when {metric.better}, so '{tests[0]}' is the wrong test. "
            f"Use {fitting[metric.better][0]}."
        )
        yield document.problem("test", message, *place, tests[0])
    if requirement.by and not requirement.baseline:
        yield document.problem("test", "'by' goes with beats or no_worse_than only.", *place, "by")
    for key, given in (("except", requirement.excepted), ("relative_to", requirement.relative_to)):
        if given and not requirement.per:
            yield document.problem("test", f"'{key}' names groups, so it needs 'per'.", *place, key)
    if requirement.relative_to in requirement.excepted:
        message = f"'{requirement.relative_to}' is the group to compare with, so it cannot be excepted."
        yield document.problem("test", message, *place, "except")


def sound_limits(document: Document, requirement: Requirement, place: Location) -> Found:
    metric = requirement.metric
    if requirement.relative_to:  # the limits are on a ratio
        metric = replace(metric, name=f"a ratio of {metric.name}", unit="times", range=(0, inf), ideal=1)
    given = [(key, getattr(requirement, key)) for key in ("at_least", "at_most", "by")]
    for key, limit in [*given, *(("between", end) for end in requirement.between or ())]:
        if limit is None:
            continue
        low, high = (0, metric.range[1] - metric.range[0]) if key == "by" else metric.range
        shown = exact(float(limit.value))
        if limit.percent and not is_proportion(metric):
            if key == "by" and 0 <= limit.value < 1 and metric.better != "closer":
                continue
            message = f"'{key}' is in the unit of {metric.name} itself, so it cannot be a percentage."
        elif limit.money and metric.unit != "money":
            message = f"{metric.name} is not an amount of money. Remove the currency sign."
        elif limit.doubt and metric.unit == "money":
            message = f"{key}: {limit.doubt}."
        elif not low <= limit.value <= high:
            hint = f" Did you mean {shown}%?" if high == 1 < limit.value <= 100 else ""
            message = f"'{key}' for {metric.name} lies between {low} and {high}, and {shown} does not.{hint}"
        else:
            continue
        yield document.problem("limit", message, *place, key)


def _baseline(spec: Spec, requirement: Requirement, place: Location) -> Found:
    name = requirement.baseline
    if name in spec.baselines:
        output = spec.baselines[name].output
        yield from _objections(
            spec, place, evidence.against_output(requirement.metric, output, f"baseline '{name}'")
        )
    elif name:
        fix = suggestion(name, spec.baselines) if spec.baselines else "Declare it under 'baselines'."
        yield spec.source.problem("unknown-name", f"'{name}' is not a baseline. {fix}", *place)


def _per(spec: Spec, requirement: Requirement, place: Location) -> Found:
    name = requirement.per
    if name == PREDICTED_DECILE and name not in spec.data.groupings:
        deciles = [str(number) for number in range(1, 11)]
        for label in (*requirement.excepted, requirement.relative_to):
            if label and label not in deciles:
                yield spec.source.problem("unknown-name", f"Deciles are 1 to 10, not '{label}'.", *place)
    elif name and name not in (known := spec.data.groupings):
        near = nearest(name, [*known, PREDICTED_DECILE])
        fix = (
            f"Did you mean '{near}'?"
            if near
            else suggestion(name, known)
            if known
            else "Add it to data.segments."
        )
        message = f"'{name}' is neither a segment column nor the period. {fix}"
        yield spec.source.problem("unknown-name", message, *place, "per")


def _complete(spec: Spec, use: str) -> Found:
    place = ("intended_use", use, "require")
    required: tuple[Requirement, ...] = getattr(spec.intended_use, use).require
    # A ratio between groups says nothing of the level: both groups may be far off.
    levels = [each for each in required if not each.relative_to]
    yield from _objections(spec, place, evidence.against_omission(use, [each.metric for each in levels]))
    balance = [
        each for each in levels if each.metric.better == "closer" and evidence.admits(use, each.metric)
    ]
    for metric in dict.fromkeys(each.metric for each in balance):
        own = [each for each in balance if each.metric is metric]
        one_sided = any(each.at_least for each in own) != any(each.at_most for each in own)
        if one_sided and not any(each.between for each in balance):
            message = f"{metric.name} has no limit on one side, where any miss would pass. Use between."
            yield spec.source.problem("test", message, *place, required.index(own[0]))


def _cited(spec: Spec, statement: Statement, place: Location) -> Found:
    for index, metric in enumerate(statement.cites):
        here = (*place, "cites", index)
        if objections := _objections(spec, here, evidence.against_citation(metric, statement.asserts)):
            yield from objections
        elif statement.asserts is evidence.PARITY:
            required = [each for section in spec.uses.values() for each in section.require]
            between_groups = [each.metric for each in required if each.relative_to]
            yield from _objections(spec, here, evidence.against_parity(metric, between_groups))
        else:
            with suppress(AttributeError):  # an unreadable section has its own message
                if set(admitting(statement.asserts)) & set(spec.uses):
                    yield from _measurable(spec, metric, here)


def _asserted(spec: Spec, statement: Statement, place: Location) -> Found:
    if spec.uses:
        yield from _objections(
            spec, (*place, "asserts"), evidence.against_assertion(statement.asserts, spec.uses)
        )

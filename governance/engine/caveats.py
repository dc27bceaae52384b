"""What a use's verdict leaves open, and one next step for each requirement that is inconclusive."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from governance.assessment import MIN_ROWS, SMALL_GROUPS, Criterion, Judgement, Measurement, RequirementResult
from governance.engine.measuring import Survey
from governance.engine.segments import Split
from governance.engine.verdicts import Test, few_of
from governance.metrics import terms as t
from governance.metrics.questions import DOLLAR_ACCURACY, QUESTIONS, RANKING
from governance.metrics.registry import METRICS
from governance.spec.model import Spec
from governance.spec.requirement import Requirement, scale_of
from governance.table.blocks import Block, Floats
from governance.uses import USES, admitting
from governance.wording import exact, listed, percent, roughly

_CAPS = np.outer(10.0 ** np.arange(0, 12), [1, 2, 5]).ravel()
_MOST_TRIALS = 6
_MANY_GROUPS = 3
# Whether the requirement would pass under that cap and load.
Trial = Callable[[Requirement, float, float], bool]


def unproven(
    spec: Spec,
    use: str,
    requirements: Sequence[RequirementResult],
    screens: Sequence[RequirementResult],
    splits: Mapping[str, Split],
    observed_load: Measurement | None,
) -> Iterator[str]:
    for each in requirements:
        if each.verdict == "inconclusive":
            yield f"{_named(each)}: this data neither shows it nor rules it out."
    for each in screens:
        if each.verdict != "fail":
            untold = [label for label, group in each.groups.items() if group.verdict == "inconclusive"]
            too_small = f" Too small to tell: {few_of(untold)}." if untold and each.verdict == "clear" else ""
            groups = _outside(spec, each) + too_small
            yield f"{_named(each)}: a screen that finds no miss proves nothing.{groups}"
    for each in (*requirements, *screens):
        if each.per and each.excepted:
            groups = listed((_with_share(label, splits[each.per]) for label in each.excepted), "and")
            yield f"{METRICS[each.metric].title} for {each.per} {groups}: excepted."
    if any(each.confidence is None for each in requirements):
        yield "That the result holds beyond this sample: 'confidence: none' makes no allowance for chance."
    yield from _large_losses(spec.only([use]), requirements, observed_load)
    yield from _other_questions(spec, use, requirements)


def _named(result: RequirementResult) -> str:
    return f"{METRICS[result.metric].title} {result.test}"


def _outside(spec: Spec, screen: RequirementResult) -> str:
    """The groups that miss a screen on this sample, though by no more than chance could give."""
    values = {label: each.measured.value for label, each in screen.groups.items()}
    missing = sorted(
        (screen.margin(value), label, value)
        for label, value in values.items()
        if value is not None and not Test(screen, None).meets(value)
    )
    scale = scale_of(screen, spec.target.unit)
    named = [f"{label} ({scale.write(value)})" for _, label, value in missing]
    return f" Outside its limits in this sample: {few_of(named)}." if named else ""


def _with_share(label: str, split: Split) -> str:
    grouping = split.grouping
    if label == SMALL_GROUPS:
        return label
    if (label := grouping.label_of(label)) not in grouping.labels:
        return f"'{label}' (no such group is in this data)"
    code = grouping.labels.index(label)
    if grouping.readable[code] or len(grouping.members[grouping.pool[code]]) > 1:
        return f"{label} ({'a small group' if grouping.readable[code] else 'counted in with others'})"
    return (
        f"{label} "
        f"({percent(split.shown[grouping.pool[code]].totals[t.CASES.of(0)] / split.survey.cases)} of cases)"
    )


def _large_losses(
    spec: Spec, requirements: Sequence[RequirementResult], observed: Measurement | None
) -> Iterator[str]:
    required = [METRICS[each.metric] for each in requirements]
    if spec.cost and spec.cost.large_loss_load is not None:
        own = (
            f"; this sample's own is {percent(observed.value)}"
            if observed and observed.value is not None
            else ""
        )
        yield f"The large-loss load of {exact(100 * spec.cost.large_loss_load)}%: it is an assumption{own}."
    dollars = [each for each in required if each.question is DOLLAR_ACCURACY]
    if dollars and all(each.twin for each in dollars):
        yield "The accuracy of amounts above the large-loss cap."
    uncapped = [
        each.title
        for each in required
        if not each.twin and spec.target.is_amount
        if each.question.output == "amount" or each.unit == "money" or each.name in ("gini", "amount_capture")
    ]
    if uncapped:
        yield (
            f"{listed(dict.fromkeys(uncapped), 'and')} under losses rarer and "
            "larger than any in this sample: "
            "no interval can see what the sample lacks."
        )


def _other_questions(spec: Spec, use: str, requirements: Sequence[RequirementResult]) -> Iterator[str]:
    required = {METRICS[each.metric].question for each in requirements if not each.relative_to}
    for question in dict.fromkeys(metric.question for metric in spec.metrics(use, spec.model)):
        if question not in required:
            yield f"{question.title.capitalize()} ({question.asks}): measured, but not required."
    if not any(each.relative_to and METRICS[each.metric].question is not RANKING for each in requirements):
        yield "Parity (whether groups are treated alike): no requirement compares one group with another."
    elsewhere = [
        question
        for question in QUESTIONS.values()
        if question not in USES[use].questions and question.output != "probability"
    ]
    if elsewhere:
        others = admitting(elsewhere[0])
        declared = [each for each in others if each in spec.uses]
        where = f"see {declared[0]}" if declared else f"{others[0]} is not declared"
        titles = listed((question.title for question in elsewhere), "and").capitalize()
        yield f"{titles}: this verdict says nothing of {'them' if elsewhere[1:] else 'it'} ({where})."


def with_next_step(
    result: RequirementResult, requirement: Requirement, survey: Survey, rows: int, passes: Trial
) -> RequirementResult:
    """`rows` counts those of weight 0 too, as the user's table does."""
    if result.verdict == "fail" and requirement.metric.ideal == 1 and (result.at_least or 0) >= 10:
        hint = f"This is a ratio: write {exact(result.at_least or 0)}% with its sign, if that was meant."
        return replace(result, reason=f"{result.reason} {hint}")
    if result.verdict != "inconclusive":
        return result
    whole = {"": Judgement(result.verdict, result.reason, result.measured)}
    unsettled = {label: each for label, each in (result.groups or whole).items() if each.verdict != "pass"}
    growth = {label: _growth(result, each) for label, each in unsettled.items()}
    neediest = max(growth, key=growth.__getitem__, default="")
    step = _capping(requirement, survey, passes) if growth and growth[neediest] > 2 else None
    if not step and growth:
        step = _by_rows(result, unsettled, growth, neediest, rows)
    return replace(result, reason=f"{result.reason} {step}") if step else result


def _growth(criterion: Criterion, judged: Judgement) -> float:
    """By how many times the rows must grow. An interval narrows with their root."""
    value, low, high = judged.measured.value, judged.measured.low, judged.measured.high
    if value is None or low is None or high is None or not Test(criterion, None).meets(value):
        return math.inf
    sides = zip((criterion.at_least, criterion.at_most), (low, high), strict=True)
    reaches = [(abs(end - value), abs(limit - value)) for limit, end in sides if limit is not None]
    return max(reach / room if room else math.inf for reach, room in reaches) ** 2


def _by_rows(
    criterion: Criterion, unsettled: dict[str, Judgement], growth: dict[str, float], neediest: str, rows: int
) -> str | None:
    if growth[neediest] <= 1:  # something other than its width holds it back, and the reason says what
        return None
    if growth[neediest] < 1e6:
        needed = roughly(max(rows * growth[neediest], rows + 1))
        if not criterion.per:
            return f"About {needed} rows would settle it, if the value holds."
        return f"About {needed} rows in all would settle it, if the values hold: {neediest} needs the most."
    if not criterion.per:
        at_limit = unsettled[neediest].measured.low is not None
        return "The value is at the limit, so no number of rows would settle it." if at_limit else None
    beyond = [label for label, each in growth.items() if each >= 1e6]
    if any(unsettled[label].measured.low is not None for label in beyond):
        if len(unsettled) < _MANY_GROUPS:
            return "If that value holds, more rows would fail it: it takes a better model."
        return (
            "Among so many groups, some miss by chance. To fail only what is shown to miss, "
            "move it under 'screen' and require the metric of the whole sample."
        )
    return (
        f"To leave {few_of(beyond)} unproven, name {'them' if beyond[1:] else 'it'} under 'except', "
        "or move the test under 'screen' and require the metric of the whole sample."
    )


def _capping(requirement: Requirement, survey: Survey, passes: Trial) -> str | None:
    metric, section = requirement.metric, survey.spec.cost
    twin = (
        metric if metric.twin else next((each for each in METRICS.values() if each.twin == metric.name), None)
    )
    if not (section and twin and twin.question.output == "amount"):
        return None
    # A cap shrinks errors, so the old limit on their size would be met for nothing.
    shrinks = metric.better == "lower" and not (requirement.baseline or requirement.relative_to)
    new_limit = " Set its limit anew, for capped amounts." if shrinks else ""
    declared = (section.large_loss_cap, section.large_loss_load)
    for cap, load in _candidates(survey, *declared):
        if (metric.twin and (cap, load) == declared) or not passes(
            requirement.model_copy(update={"metric": twin}), cap, load
        ):
            continue
        if (cap, load) == declared:
            return (
                f"Require {twin.name} in its place, which this data shows under the "
                f"declared cap and load.{new_limit}"
            )
        instead = "" if metric.twin else f", and require {twin.name} in its place"
        return (
            f"Large losses hold it back. Declare 'large_loss_cap: {exact(cap)}' and 'large_loss_load: "
            f"{exact(100 * load)}%'{instead}.{new_limit} "
            "That load is this sample's own: confirm it from longer history."
        )
    return None


def _candidates(survey: Survey, cap: float | None, load: float | None) -> Iterator[tuple[float, float]]:
    """The declared cap and then round ones, highest first, that bite on enough people and not on too many."""
    if cap and load is not None:
        yield cap, load
    setting, caps = survey.setting, np.unique([*_CAPS, cap or 1])

    def kernel(block: Block) -> Floats:
        rows = t.Rows(block, setting)
        step = np.searchsorted(caps, rows[t.OUTCOME])
        terms = (t.NON_ZERO, t.OUTCOME, t.CLAIMANTS)
        return np.array([np.bincount(step, rows.weighted(rows[term]), len(caps) + 1) for term in terms])

    from_top = survey.table.fold(kernel)[:, ::-1].cumsum(axis=1)[:, ::-1]
    (amounts, total, _), (above, large, people) = from_top[:, 0], from_top[:, 1:]
    excess = large - above * caps
    fitting = np.flatnonzero((people >= MIN_ROWS) & (above <= amounts / 4) & (total > excess))
    for at in sorted(fitting, key=lambda at: (caps[at] != cap, -caps[at]))[:_MOST_TRIALS]:
        yield float(caps[at]), float(f"{excess[at] / (total - excess[at]):.2g}")

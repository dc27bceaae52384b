"""The least that a policy lets any spec ask, and whether a spec asked it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import Field, create_model

from governance import evidence
from governance.approval.records import Asked, settings_of
from governance.assessment import PREDICTED_DECILE, Criterion
from governance.errors import Problem
from governance.spec import validation as v
from governance.spec.document import Document, Location
from governance.spec.model import IntendedUse
from governance.spec.requirement import Requirement, described, implied
from governance.spec.rules import one_test, sound_limits
from governance.spec.validation import Section
from governance.uses import USES
from governance.wording import listed

# A floor that leaves one of these out fixes it as not set. Each other setting must be given.
_OPTIONAL = ("capacity_per", "large_loss_load")


class NeedFloor(Section):
    column: v.Text
    positive: v.Text
    definition: v.Text | None = None  # so that a spec's lines can be pasted; the wording is not compared


class UseFloor(Section):
    """A subclass for each use adds its settings."""

    require: tuple[Requirement, ...] = Field((), min_length=1)
    screen: tuple[Requirement, ...] = Field((), min_length=1)
    need: NeedFloor | None = None
    high_cost_threshold: v.Amount | None = None


class _General(Section):
    confidence: v.Confidence = 0.95
    predictions: Literal["supplied", "reproduced"] = "reproduced"
    acknowledge: tuple[v.FindingCode, ...] = ()
    shift: v.Number = Field(
        default=0.25, gt=0
    )  # the population stability index above which a batch has shifted

    def governing(self, use: str) -> tuple[str, UseFloor] | None:
        """The use's own floor or else that of a use which it includes, as pricing does cost estimation.

        Otherwise a spec could leave the floors behind by declaring the wider use.
        """
        included = [name for name in USES if set(USES[name].questions) < set(USES[use].questions)]
        return next(((name, floor) for name in (use, *included) if (floor := getattr(self, name))), None)


def _floor_of(use: str) -> Any:
    """Its settings are read as the spec's are."""
    keys = get_args(IntendedUse.model_fields[use].annotation)[0].model_fields
    settings: Any = {name: (keys[name].rebuild_annotation(), None) for name in USES[use].settings}
    return create_model(f"{use}_floor", __base__=UseFloor, **settings)


if TYPE_CHECKING:
    Floors = _General
else:
    Floors = create_model("Floors", __base__=_General, **{use: (_floor_of(use) | None, None) for use in USES})


def shortfalls(floors: Floors, use: str, asked: Asked, acknowledged: Collection[str] = ()) -> Iterator[str]:
    """Each way in which what a spec asked, and the findings that it acknowledged, fall below the floors."""
    if floors.predictions == "reproduced" and asked.predictions != "reproduced":
        yield "the predictions were supplied, and the policy wants them reproduced with --predict"
    if barred := [code for code in acknowledged if code not in floors.acknowledge]:
        yield f"the spec acknowledges {listed(barred, 'and')}, which is not in floors.acknowledge"
    for each in asked.requirements:
        if (each.confidence or 0) < (floors.confidence or 0):
            yield (
                f"{each.metric} is judged with {_level(each.confidence)}, "
                f"and the policy wants at least {_level(floors.confidence)}"
            )
    if not (governing := floors.governing(use)):
        return
    name, floor = governing
    fixed = settings_of(name, floor, floor.need, floor.high_cost_threshold)
    tests = (*floor.require, *floor.screen)
    names = [*fixed, *(setting for each in tests for setting in each.metric.settings)]
    names += ["capacity_per"] * ("capacity" in fixed) + [
        each.per for each in tests if each.per == PREDICTED_DECILE
    ]
    for setting in dict.fromkeys(names):
        given, wanted = asked.settings.get(setting, "not set"), fixed.get(setting, "not set")
        if setting == "high_cost_threshold" and setting not in asked.settings:
            yield f"it records no {setting}, and the policy's is {wanted}"
        elif given != wanted:
            yield f"the spec's {setting} is {given}, and the policy's is {wanted}"
    for least in (each.criterion() for each in floor.require):
        if not implied(least, _strict_enough(least, asked)):
            yield f"the spec has no requirement as strict as the policy's {_described(least)}"
    yield from _screen_shortfalls([each.criterion(floors.confidence) for each in floor.screen], asked)


def _strict_enough(least: Criterion, asked: Asked) -> list[Criterion]:
    """A tie is no worse than a baseline, and does not beat it. Records of 0.1.0 do not say which."""
    says_which = "screens" in asked.model_fields_set
    return [
        each
        for each in asked.requirements
        if not (least.strict and says_which) or each.strict or each.at_least
    ]


def _screen_shortfalls(floors: list[Criterion], asked: Asked) -> Iterator[str]:
    """A screen fails only beyond chance, so more confidence, or more screens to share it, make it laxer."""
    spare = list(asked.screens)
    for least in floors:
        limits = replace(least, confidence=None)
        sharp = [each for each in spare if (each.confidence or 0) <= (least.confidence or 0)]
        if match := next((each for each in sharp if implied(limits, [each])), None):
            spare.remove(match)
        elif not implied(limits, asked.requirements):
            wanted = f"{_described(limits)}, with {_level(least.confidence)} or less"
            yield f"the spec has no screen as strict as the policy's {wanted}"
            return
    if floors and spare:
        extra = listed((_described(replace(each, confidence=None)) for each in spare), "and")
        yield f"screens share one chance of a false alarm, so the spec's own blunt the policy's: {extra}"


def _level(confidence: float | None) -> str:
    return "confidence: none" if confidence is None else f"{confidence * 100:g}% confidence"


def _described(criterion: Criterion) -> str:
    level = f" with {_level(criterion.confidence)}" if criterion.confidence else ""
    return f"{criterion.metric} {described(criterion)}{level}"


def floor_problems(floors: Floors, document: Document) -> Iterator[Problem]:
    """A floor is held to the rules of a spec's requirement."""
    for use in USES:
        floor: UseFloor | None = getattr(floors, use)
        for key in ("require", "screen"):
            for index, requirement in enumerate(getattr(floor, key) if floor else ()):
                yield from _problems(floor, use, requirement, document, ("floors", use, key, index))


def _problems(
    floor: object, use: str, requirement: Requirement, document: Document, place: Location
) -> Iterator[Problem]:
    metric = requirement.metric
    if objection := evidence.against_use(metric, use):
        yield document.problem(evidence.CODE, objection, *place)
        return
    yield from one_test(document, requirement, place)
    yield from sound_limits(document, requirement, place)
    needed = [name for name in metric.settings if name not in _OPTIONAL or name in metric.needs]
    for setting in [*needed, *["need"] * ("need" in metric.needs)]:
        if getattr(floor, setting) is None:
            message = (
                f"A floor on {metric.name} needs floors.{use}.{setting}: "
                f"otherwise a spec could meet it by choosing its own {setting}."
            )
            yield document.problem("missing-key", message, *place)

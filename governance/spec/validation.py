"""Validating a Document against pydantic models: the kinds of value, and each problem in its place."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from types import UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from governance import evidence
from governance.assessment import BLOCKING
from governance.errors import Problem
from governance.metrics.metric import Metric
from governance.metrics.questions import QUESTIONS, Question
from governance.metrics.registry import METRICS, find_metric
from governance.spec import numbers
from governance.spec.document import Document, Location
from governance.wording import nearest, suggestion

_BROKEN = object()
_SALVAGE = {"salvage": True}


def _named(kind: str, find: Callable[[str], Any], known: Iterable[str]) -> Callable[[object], Any]:
    def read(name: object) -> Any:
        if isinstance(name, str) and (found := find(name)):
            return found
        raise ValueError(f"{name!r:.60} is not a {kind}. {suggestion(str(name), known)}")

    return read


def _folded(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def _find_metric(name: str) -> Metric | None:
    if _folded(name) in evidence.STABILITY_METRICS:
        raise evidence.NoEvidenceError(evidence.against_stability(name))
    if _folded(name) in _PERCENTAGE_ERRORS:
        raise ValueError(
            f"{name} is not offered: it divides by each amount, so it has no value where one is zero, "
            "and it rewards predicting too little. Use deviance, or mae with total_ratio"
        )
    return find_metric(name)


_PERCENTAGE_ERRORS = ("mape", "smape", "mean_absolute_percentage_error")
_ASSERTED = QUESTIONS | {each.name: each for each in (evidence.PARITY, evidence.STABILITY)}
_FINDINGS = {_folded(code): code for code in BLOCKING}

read_metric: Callable[[object], Metric] = _named("metric", _find_metric, METRICS)
read_question: Callable[[object], Question] = _named(
    "question", lambda name: _ASSERTED.get(_folded(name)), _ASSERTED
)
_read_finding = _named("finding that blocks", lambda code: _FINDINGS.get(_folded(code)), BLOCKING)


def _switch(text: object) -> bool:
    if str(text).casefold() not in ("true", "yes", "false", "no"):
        raise ValueError("expected true or false")
    return str(text).casefold() in ("true", "yes")


def _load(text: object) -> float:
    typed = numbers.parse_number(text)
    # 1.2 could be a load of 120%, or the factor for one of 20%.
    if typed.money or typed.value < 0 or (typed.value >= 1 and not typed.percent):
        raise ValueError(f"'{text}' is not a load. Write what large losses add as a percentage, like 20%")
    return float(typed.value)


def _band(ends: object) -> tuple[numbers.Typed, numbers.Typed]:
    if not isinstance(ends, list) or len(ends) != 2:
        raise ValueError("expected two numbers, as in [0.9, 1.1]. Put quotes around one that holds a comma")
    low, high = map(numbers.parse_number, ends)
    if low.value > high.value:
        raise ValueError("the lower end comes first")
    return low, high


def _tweedie_power(text: object) -> float:
    power = float(numbers.parse_number(text).value)
    if power != 0 and not 1 <= power <= 3:
        raise ValueError(
            f"{text} is not a usable Tweedie power. Use 0, or 1 to 3; costs are usually near 1.5"
        )
    return power


def _version(text: object) -> int:
    if text != "1":
        raise ValueError(f"this release reads version 1, not {text!r:.60}")
    return 1


_NUMERIC = WithJsonSchema({"type": ["number", "string"]})
_METRIC_NAMES = sorted({name for metric in METRICS.values() for name in (metric.name, *metric.other_names)})

Version = Annotated[int, PlainValidator(_version), WithJsonSchema({"const": 1})]
Text = Annotated[str, Field(min_length=1), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Number = Annotated[float, BeforeValidator(lambda text: float(numbers.parse_number(text).value)), _NUMERIC]
Amount = Annotated[float, BeforeValidator(numbers.parse_amount), _NUMERIC]
Share = Annotated[float, BeforeValidator(numbers.parse_share), _NUMERIC]
Limit = Annotated[numbers.Typed, PlainValidator(numbers.parse_number), _NUMERIC]
Band = Annotated[
    tuple[numbers.Typed, numbers.Typed],
    PlainValidator(_band),
    WithJsonSchema({"type": "array", "items": _NUMERIC.json_schema, "minItems": 2, "maxItems": 2}),
]
Capacity = Annotated[int | Fraction, PlainValidator(numbers.parse_capacity), _NUMERIC]
Confidence = Annotated[float | None, PlainValidator(numbers.parse_confidence), _NUMERIC]
TweediePower = Annotated[float, PlainValidator(_tweedie_power), _NUMERIC]
# Names ignore case, which an enum cannot say, so the schema offers them as examples.
MetricName = Annotated[
    Metric, PlainValidator(read_metric), WithJsonSchema({"type": "string", "examples": _METRIC_NAMES})
]
QuestionName = Annotated[Question, PlainValidator(read_question), WithJsonSchema({"enum": list(_ASSERTED)})]
FindingCode = Annotated[str, PlainValidator(_read_finding), WithJsonSchema({"enum": list(BLOCKING)})]
Switch = Annotated[bool, PlainValidator(_switch), WithJsonSchema({"type": "boolean"})]
Load = Annotated[float, PlainValidator(_load), _NUMERIC]


class Section(BaseModel):
    """A strict, frozen mapping.

    When salvaging, a key that fails is left off the instance, so reading it raises AttributeError.
    Rules that span keys can then still run on whatever was readable.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _mark_absent(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context is not _SALVAGE:
            return given
        fields = _fields(cls)
        if not isinstance(given, dict):
            return dict.fromkeys(fields, _BROKEN)
        misspelt = {nearest(key, fields) for key in given if key not in fields}
        absent = [key for key, field in fields.items() if field.is_required() or key in misspelt]
        return dict.fromkeys(absent, _BROKEN) | {key: given[key] for key in given if key in fields}

    @field_validator("*", mode="wrap")
    @classmethod
    def _mark_failed(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        try:
            if given is None:  # a key left blank must not quietly switch something off
                required = cls.model_fields[info.field_name or ""].is_required()
                raise ValueError("has no value. Give it one" + ("" if required else ", or remove the key"))
            return validate(given)
        except ValueError:
            if info.context is _SALVAGE:
                return _BROKEN
            raise

    @model_validator(mode="after")
    def _drop_broken(self) -> Self:
        for name in [name for name, value in self.__dict__.items() if value is _BROKEN]:
            del self.__dict__[name]
        return self


def _fields(section: type[Section]) -> dict[str, FieldInfo]:
    """By the key as it is typed."""
    return {field.alias or name: field for name, field in section.model_fields.items()}


def validate[Root: Section](root: type[Root], document: Document) -> tuple[Root, list[Problem]]:
    """The model and the problems found. If there are any, the model is only what could be salvaged."""
    try:
        return root.model_validate(document.tree), list(document.faults)
    except ValidationError as error:
        found = list(_explained(root, document, error.errors(include_url=False)))
    return root.model_validate(document.tree, context=_SALVAGE), [*document.faults, *found]


def _explained(root: type[Section], document: Document, errors: list[ErrorDetails]) -> Iterator[Problem]:
    meant = {
        (*error["loc"][:-1], nearest(str(error["loc"][-1]), _keys(root, error["loc"][:-1])))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    failed_inside = {error["loc"][:end] for error in errors for end in range(len(error["loc"]))}
    for error in errors:
        location = error["loc"]
        if error["type"] == "extra_forbidden":
            yield document.problem("unknown-key", _unknown_key(root, error), *location)
        elif error["type"] == "missing":
            if location not in meant:
                message = f"{_dotted(location[:-1])} needs the key '{location[-1]}'."
                yield document.problem("missing-key", message, *location)
        elif isinstance(objection := error.get("ctx", {}).get("error"), evidence.NoEvidenceError):
            yield document.problem(evidence.CODE, str(objection), *location)
        elif location not in failed_inside:
            yield document.problem("bad-value", f"{_dotted(location)}: {_cause(error)}", *location)


def _unknown_key(root: type[Section], error: ErrorDetails) -> str:
    *parent, key = error["loc"]
    fix = suggestion(str(key), _keys(root, tuple(parent)))
    message = f"'{key}' is not a key of {_dotted(tuple(parent))}. {fix}"
    if error["input"] is None:
        message += "\nInside braces a comma ends the value: put quotes around text that holds one."
    return message


def _cause(error: ErrorDetails) -> str:
    match error["type"]:
        case "value_error":
            cause = str(error["ctx"]["error"])
        case "literal_error":
            choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            cause = f"{error['input']!r:.60} is not allowed. {suggestion(str(error['input']), choices)}"
        case "model_type" | "dict_type":
            cause = "expected keys with values, as in 'key: value'"
        case "tuple_type":
            cause = "expected a list, as in [first, second]"
        case "string_type":
            cause = "expected text. Put quotes around text that holds ': ' or brackets"
        case "too_short" | "string_too_short":
            cause = "is empty, and needs at least one entry"
        case _:
            cause = error["msg"].replace("Input should", "should")
    return cause if cause.endswith((".", "?")) else f"{cause}."


def _dotted(location: Location) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).lstrip(".") or "the file"


def _keys(annotation: Any, location: Location) -> list[str]:
    """The keys of the section at that location."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return _keys(arguments[0], location)
    if origin in (tuple, dict):
        return _keys(arguments[1 if origin is dict else 0], location[1:])
    if location:
        return _keys(_fields(annotation)[str(location[0])].annotation, location[1:])
    return list(_fields(annotation))

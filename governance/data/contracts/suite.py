"""A Great Expectations suite. Every expectation that it declares must come back with a result."""

import logging
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from governance.data.contracts import Bound, Contract, ContractFile, Result
from governance.data.contracts.columns import Demand, comparable, family, series, typed
from governance.data.faults import EXAMPLES, Example, Fault, Rows
from governance.data.numbers import Raw
from governance.errors import DataError, Problem
from governance.imports import hidden
from governance.wording import suggestion

_OURS = ("batch_id", "result_format", "catch_exceptions")  # how results come back is not the suite's to say
_ON_TEXT = re.compile("regex|length|like_pattern|strftime|parseable|json_schema")
_COUNTS_ITS_VALUES = re.compile("column_value|type|to_exist|non_null")  # or needs none
_ON_ORDER = re.compile("greater_than|creasing|between|z_scores|outliers|sum_to")
_ON_COUNTS = re.compile("unique|null|type")  # their limits are not values of the column
_LIMITS = ("min_value", "max_value")
_FORMAT = {"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLES}

# What a suite may hold.
_SUITE = ("name", "id", "expectations", "meta", "notes", "suite_parameters")
_EXPECTATION = ("type", "kwargs", "meta", "notes", "id", "severity", "description", "rendered_content")
_QUERIES = ("unexpected_rows_expectation", "expect_query_results_to_match_comparison")
_CONDITIONS = ("comparison", "nullity", "column_comparison", "and", "or")
_COLUMN_KEYS = ("column", "column_A", "column_B")
_UNQUOTABLE = re.compile(r"[`\\\n\r\0]")
# Where an expectation takes one of these, it cannot fail without it.
_NEEDED = ["value_set", "value_pairs_set", "regex", "regex_list", "type_", "type_list", "json_schema"]
_NEEDED += ["column_list", "column_set", "threshold", "partition_object", "value", "sum_total"]


@dataclass(frozen=True)
class Suite(Contract):
    def __post_init__(self) -> None:
        if problems := list(_file_problems(self.file)):
            raise DataError(*problems)
        # It tries Spark Connect, which under `python -c` ends the process with 0 if gRPC is missing.
        with _quiet(), hidden(*() if find_spec("grpc") else ["pyspark.sql.connect"]):
            from great_expectations.expectations.registry import list_registered_expectation_implementations

            known = list_registered_expectation_implementations()
            for at, kind in enumerate(self.kinds):
                message = f"'{kind}' is not an expectation, and would be left out. {suggestion(kind, known)}"
                try:
                    if kind in known:
                        if not _is_empty(kind, self.kwargs(at), self._expectation(at).__fields__):
                            continue
                        message = f"{kind} has no limit or no values, or 'mostly' at 0, so it cannot fail."
                except Exception as error:  # the library raises many kinds
                    message = f"Great Expectations cannot load {kind}: {' '.join(str(error).split())}"
                problems.append(self.file.problem(message, "expectations", at, "type"))
        if problems:
            raise DataError(*problems)

    @property
    def kinds(self) -> list[str]:
        return [str(each.get("type")) for each in self.file.tree["expectations"]]

    def kwargs(self, at: int) -> dict[str, Any]:
        given = self.file.tree["expectations"][at]["kwargs"]
        parameters = self.file.tree.get("suite_parameters") or {}
        return {
            key: parameters.get(str(value.get("$PARAMETER")), value) if isinstance(value, dict) else value
            for key, value in given.items()
            if key not in _OURS
        }

    def wanted(self, names: Sequence[str]) -> Iterator[tuple[str, bool]]:
        for at, kind in enumerate(self.kinds):
            yield from ((name, True) for name in columns_of(self.kwargs(at), kind))

    def spelt(self) -> list[str]:
        names = [name for name, _ in self.wanted(())]
        for kwargs in map(self.kwargs, range(len(self.kinds))):
            listed = kwargs.get("column_set") or kwargs.get("column_list") or [kwargs.get("column")]
            names += [name for name in listed if isinstance(name, str)]
        return names

    def run(self, bound: Bound, raw: Raw, rows: Rows) -> list[Result]:
        return self.run_on_pandas(bound, raw, rows, range(len(self.kinds)))

    def run_on_pandas(self, bound: Bound, raw: Raw, rows: Rows, chosen: Sequence[int]) -> list[Result]:
        demands, types = self._demands()
        columns = dict.fromkeys(bound.names, pd.Series(np.zeros(len(raw), bool)))  # only named, if not read
        for name, at in bound.columns.items():
            found = typed(raw, at, demands[name], name, self.file)
            values = series(found, nullable=demands[name].declared == "whole" or demands[name].on_text)
            columns[name] = _as_named(values, family(found.type), types[name], untyped=at in raw.untyped)
        frame = pd.DataFrame(columns, copy=False)
        return self.validate(frame, lambda sources: sources.add_pandas("data"), rows, chosen)

    def validate(
        self, frame: Any, source: Callable[[Any], Any], rows: Rows, chosen: Sequence[int]
    ) -> list[Result]:
        """`source` adds a data source that takes this kind of frame."""
        with _quiet(), _own_context() as context:
            asset = source(context.data_sources).add_dataframe_asset("data")
            batch = asset.add_batch_definition_whole_dataframe("data").get_batch({"dataframe": frame})
            made = {str(at): self._expectation(at, frame) for at in chosen}
            for at in chosen:  # a check on a column as a whole does not say whether there was anything in it
                domain = {
                    key: each for key, each in self.kwargs(at).items() if key in ("column", "row_condition")
                }
                if "column" in domain and not _COUNTS_ITS_VALUES.search(self.kinds[at]):
                    made[f"seen {at}"] = _expectation("expect_column_values_to_not_be_null", domain)
            outcomes = _outcomes(batch, made, self.file.tree.get("suite_parameters") or None)
            return [self._result(at, outcomes, rows) for at in chosen]

    def _expectation(self, at: int, frame: Any = None) -> Any:
        kwargs = self.kwargs(at)
        if isinstance(frame, pd.DataFrame):
            kwargs = _comparable(self.kinds[at], kwargs, frame)
        return _expectation(self.kinds[at], kwargs, self.file.tree["expectations"][at].get("severity"))

    def _demands(self) -> tuple[dict[str, Demand], dict[str, list[str]]]:
        """What the suite asks of each column, and the types that it names for each."""
        demands: dict[str, Demand] = defaultdict(Demand)
        types: dict[str, list[str]] = defaultdict(list)
        for at, kind in enumerate(self.kinds):
            kwargs = self.kwargs(at)
            for condition in conditions(kwargs.get("row_condition")):
                for name in condition_columns(condition) if "operator" in condition else ():
                    given = condition.get("parameter")
                    demands[name].constants += given if isinstance(given, list) else [given]
                    demands[name].on_order |= condition["operator"][:1] in "<>"
            for side, name in enumerate(columns_of(kwargs | {"row_condition": None}, kind)):
                types[name] += filter(None, [kwargs.get("type_"), *(kwargs.get("type_list") or ())])
                demand = demands[name]
                if _ON_TEXT.search(kind):
                    demand.on_text = True
                elif not _ON_COUNTS.search(kind):
                    demand.on_order |= bool(_ON_ORDER.search(kind))
                    demand.constants += [*map(kwargs.get, _LIMITS), *(kwargs.get("value_set") or ())]
                    demand.constants += [pair[side] for pair in kwargs.get("value_pairs_set") or ()]
                    demand.constants += (kwargs.get("partition_object") or {}).get("values", ())
        for name, named in types.items():
            families = {"text" if each == "object" else each for each in map(family, named)}
            if len(families) == 1 or families == {"whole", "number"}:
                demands[name].declared = min(families)
        return demands, types

    def _result(self, at: int, outcomes: dict[str, Any], rows: Rows) -> Result:
        kind, kwargs = self.kinds[at], self.kwargs(at)
        shown = [f"{key}={value}" for key, value in kwargs.items() if key not in ("column", "row_condition")]
        blank = Result(
            check=f"{kind}({', '.join(shown)[:100]})".removesuffix("()"),
            column=kwargs.get("column"),
            line=self.file.line("expectations", at, "type"),
            warning=self._expectation(at).severity.value != "critical",
        )
        outcome, present = outcomes[str(at)], outcomes.get(f"seen {at}")
        for each in (outcome, present):
            if isinstance(each, str):
                return replace(blank, crashed=True, detail=each)
        result = _read(replace(blank, passed=bool(outcome["success"])), kind, outcome["result"] or {}, rows)
        if present:
            return replace(
                result, seen=present["result"]["element_count"] - present["result"]["unexpected_count"]
            )
        return result


def _expectation(kind: str, kwargs: dict[str, Any], severity: Any = None) -> Any:
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    given: Any = severity or "critical"
    return ExpectationConfiguration(kind, kwargs, severity=given).to_domain_obj()


def _outcomes(batch: Any, expectations: dict[str, Any], parameters: Any) -> dict[str, Any]:
    """Each one's result as plain data, or why it has none. Run together, they share their passes."""
    from great_expectations import ExpectationSuite

    outcomes: dict[str, Any] = dict.fromkeys(expectations, "Great Expectations gave no result.")
    try:
        suite = ExpectationSuite(
            "contract", [each.copy(update={"meta": {"key": key}}) for key, each in expectations.items()]
        )
        for found in batch.validate(suite, result_format=_FORMAT, expectation_parameters=parameters).results:
            info = found.exception_info or {}
            raised = [
                each
                for each in ([info] if "raised_exception" in info else info.values())
                if each["raised_exception"]
            ]
            outcomes[found.expectation_config.meta["key"]] = (
                str(raised[0]["exception_message"]) if raised else found.to_json_dict()
            )
    except Exception as error:  # one that cannot even start stops them all
        if len(expectations) == 1:
            return dict.fromkeys(expectations, str(error))
        return {key: _outcomes(batch, {key: each}, parameters)[key] for key, each in expectations.items()}
    return outcomes


def _as_named(values: Any, found: str, types: list[str], *, untyped: bool) -> Any:
    """Stored as a type that the suite names, where only the storage differs and the source leaves it open."""
    if found == "text" and "object" in types:
        return values.astype(object)
    if "category" in map(family, types):
        return values.astype("category")
    for name in types if untyped and str(values.dtype) not in types else ():
        if found in ("whole", "number") and family(name) in (found, "number"):
            with suppress(TypeError, ValueError):
                if family(name) == "number" or (values.astype(name) == values).all():
                    return values.astype(name)
    return values


def _comparable(kind: str, kwargs: dict[str, Any], frame: pd.DataFrame) -> dict[str, Any]:
    """With dates in the form of their column's. A day as a limit takes in all of that day."""
    if pairs := kwargs.get("value_pairs_set"):
        sides = [frame[kwargs[key]] for key in ("column_A", "column_B")]
        return kwargs | {
            "value_pairs_set": [list(map(comparable, pair, sides, strict=True)) for pair in pairs]
        }
    if (values := frame.get(kwargs.get("column"))) is None:
        return kwargs
    made = {
        key: comparable(kwargs[key], values, check=kind) for key in (*_LIMITS, "value_set") if key in kwargs
    }
    for key, to_its_end in (
        ("min_value", kwargs.get("strict_min")),
        ("max_value", not kwargs.get("strict_max")),
    ):
        if (
            to_its_end
            and isinstance(made.get(key), pd.Timestamp)
            and len(str(kwargs[key])) == len("YYYY-MM-DD")
        ):
            made[key] = made[key].replace(hour=23, minute=59, second=59, microsecond=999_999)
    return kwargs | made


def _is_empty(kind: str, kwargs: dict[str, Any], takes: Collection[str]) -> bool:
    ranges = (kwargs.get("quantile_ranges") or {}).get("value_ranges", ())
    limits = [*map(kwargs.get, _LIMITS), *(end for ends in ranges for end in ends)]
    return (
        kwargs.get("mostly") == 0
        or (kind.endswith("_between") and all(limit is None for limit in limits))
        or any(key in takes and kwargs.get(key) in (None, [], {}, "") for key in _NEEDED)
    )


def _read(result: Result, kind: str, found: dict[str, Any], rows: Rows) -> Result:
    if "element_count" not in found or "unexpected_count" not in found:
        parts = {"Found": found.get("observed_value"), "Unexpected": found.get("partial_unexpected_list")}
        parts["Missing"] = found.get("partial_missing_list")
        detail = " ".join(
            f"{word}: {part}." for word, part in parts.items() if str(part) not in ("None", "[]")
        )
        return replace(result, detail=detail)
    values = found.get("partial_unexpected_list") or []
    numbers = found.get("partial_unexpected_index_list") or []
    examples = [rows.example(row, value) for row, value in zip(numbers, values, strict=False)]
    examples = examples or [Example(value=str(value)) for value in values]
    seen = found["element_count"] - (0 if kind.endswith("be_null") else found.get("missing_count") or 0)
    return replace(result, fault=Fault(int(found["unexpected_count"] or 0), tuple(examples)), seen=seen)


@contextmanager
def _own_context() -> Iterator[Any]:
    """Making a context replaces the process's current one, which is put back."""
    import great_expectations as gx
    from great_expectations.data_context.data_context.context_factory import project_manager
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.exceptions.exceptions import DataContextRequiredError

    before = None
    with suppress(DataContextRequiredError):
        before = project_manager.get_current_project()
    try:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        yield context
    finally:
        project_manager.set_project(before)


@contextmanager
def _quiet() -> Iterator[None]:
    """The library logs the values on which a check crashed."""
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _file_problems(file: ContractFile) -> Iterator[Problem]:
    if "expectation_suite_name" in file.tree:
        yield file.problem("This suite is in the format of Great Expectations 0.18. Save it again with 1.x.")
        return
    for key in file.tree.keys() - set(_SUITE):
        yield file.problem(f"'{key}' is not a key of a suite. {suggestion(str(key), _SUITE)}", key)
    expectations = file.tree.get("expectations")
    if not isinstance(expectations, list) or not expectations:
        yield file.problem("This suite is empty: it has no list of expectations.", "expectations")
        return
    for at, expectation in enumerate(expectations):
        for message, *place in _objections(expectation):
            yield file.problem(message, "expectations", at, *place)


def columns_of(kwargs: dict[str, Any], kind: str) -> list[str]:
    """The columns whose values an expectation reads."""
    if kind == "expect_column_to_exist" or kind.startswith("expect_table"):
        own = []
    else:
        own = [*(kwargs[key] for key in _COLUMN_KEYS if key in kwargs), *kwargs.get("column_list", ())]
    return [*map(str, own), *condition_columns(kwargs.get("row_condition"))]


def conditions(condition: Any) -> Iterator[Any]:
    """The condition and all those inside it."""
    if condition is not None:
        yield condition
        inner = condition.get("conditions", ()) if isinstance(condition, dict) else ()
        for each in inner if isinstance(inner, list | tuple) else [""]:
            yield from conditions("" if each is None else each)


def condition_columns(condition: Any) -> list[str]:
    sides = [
        each[side] for each in conditions(condition) for side in ("column", "other_column") if side in each
    ]
    return [str(side.get("name") if isinstance(side, dict) else side) for side in sides]


def _objections(expectation: Any) -> Iterator[tuple[str, ...]]:
    if not isinstance(expectation, dict) or not isinstance(expectation.get("kwargs"), dict):
        yield ("An expectation needs 'type' and 'kwargs'.",)
        return
    for key in expectation.keys() - set(_EXPECTATION):
        yield f"'{key}' is not a key of an expectation. {suggestion(str(key), _EXPECTATION)}", key
    kind, kwargs = str(expectation.get("type")), expectation["kwargs"]
    condition = kwargs.get("row_condition")
    if kind in _QUERIES:
        yield (f"{kind} runs a query, and nothing in a contract may run code. Remove it.",)
    if any(
        not isinstance(each, dict) or each.get("type") not in _CONDITIONS for each in conditions(condition)
    ):
        message = (
            "A row_condition written as text is run as code, and nothing in a contract may run code.\n"
            'Build it with Column, as in Column("site") == 1, and save the suite again.'
        )
        yield message, "kwargs", "row_condition"
    elif any(map(_UNQUOTABLE.search, condition_columns(condition))):
        yield (
            "A column in a row_condition cannot have a backtick, backslash or line break in its name.",
            "kwargs",
        )
    if _refers_outside(kwargs.get("json_schema")):
        yield "A json_schema may refer only to its own parts: another address would be fetched.", "kwargs"


def _refers_outside(schema: Any) -> bool:
    if isinstance(schema, dict):
        links = [str(schema[key]) for key in ("$ref", "$dynamicRef", "$PARAMETER") if key in schema]
        return any(not link.startswith("#") for link in links) or _refers_outside(list(schema.values()))
    return isinstance(schema, list) and any(map(_refers_outside, schema))

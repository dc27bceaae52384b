"""A pandera schema. pandera runs it, and here each check gets its own result, so that none passes unseen."""

import copy
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from governance.data.contracts import Bound, Contract, ContractFile, Result
from governance.data.contracts.columns import Demand, comparable, family, series, typed
from governance.data.faults import Fault, Rows
from governance.data.numbers import Raw
from governance.data.schema import failures, load_pandera
from governance.errors import DataError, Problem
from governance.spec.document import Location
from governance.wording import listed, loose, suggestion

ROW_NUMBER = "(row number)"  # stands for an index with no name
Repeats = Callable[[list[str]], Fault]
Found = Iterator[Problem]

_WHOLE_COLUMN_CHECKS = ("unique_values_eq",)
_LIMITS = ("min_value", "max_value")
_CONSTANTS = (*_LIMITS, "value", "values", "allowed_values", "forbidden_values")

# What a schema file may hold. pandera itself ignores any key that it does not know.
_CHECKS = ["equal_to", "not_equal_to", "greater_than", "greater_than_or_equal_to", "less_than"]
_CHECKS += ["less_than_or_equal_to", "in_range", "isin", "notin", "unique_values_eq", "str_matches"]
_CHECKS += ["str_contains", "str_startswith", "str_endswith", "str_length"]
_CHECKS += ["eq", "ne", "gt", "ge", "lt", "le", "between"]
_ARGUMENTS = ["value", "values", "min_value", "max_value", "exact_value", "include_min", "include_max"]
_ARGUMENTS += ["allowed_values", "forbidden_values", "pattern", "string"]
_NOTES = ["name", "title", "description"]
_OPTIONS = [*_NOTES, "check_name", "ignore_na", "raise_warning", "n_failure_cases", "error"]
_SHARED = [*_NOTES, "dtype", "checks", "unique", "coerce", "report_duplicates", "drop_invalid_rows"]
_COLUMN = [*_SHARED, "nullable", "required", "regex", "default"]
_SCHEMA = [*_SHARED, "schema_type", "version", "api", "dataframe_library", "metadata", "columns", "index"]
_SCHEMA += ["multiindex", "strict", "ordered", "unique_column_names", "add_missing_columns"]
_SWITCHES = ["nullable", "required", "regex", "coerce", "strict", "ordered", "ignore_na", "raise_warning"]
_SWITCHES += ["include_min", "include_max"]
_MULTIINDEX = ["coerce", "strict", "name", "ordered", "unique"]
_RENAMED = {"allow_duplicates": "'unique', with true for false", "pandas_dtype": "'dtype'"}


@dataclass(frozen=True)
class PanderaSchema(Contract):
    def __post_init__(self) -> None:
        if problems := list(_file_problems(self.file)):
            raise DataError(*problems)
        try:
            schema = self._schema()
            list(self.wanted([""]))
        except Exception as error:  # pandera raises many kinds
            raise DataError(self.file.problem(f"pandera cannot load this schema: {error}")) from None
        if not (_components(schema) or schema.checks or schema.unique or schema.dtype):
            raise DataError(self.file.problem("This schema is empty: it has no columns and no checks."))
        if len(levels := _levels(schema)) > 1 and any(level.name is None for level in levels):
            raise DataError(self.file.problem("Each level of a MultiIndex needs a column's name.", "index"))
        for component in [schema, *_components(schema)]:
            for check in component.checks:
                if any(
                    check.statistics.get(key) in ([], "") for key in ("forbidden_values", "pattern", "string")
                ):
                    message = f"{check.name} is empty as it stands, and cannot fail."
                    raise DataError(self.file.problem(message, "columns", str(component.name), check.name))

    def wanted(self, names: Sequence[str]) -> Iterator[tuple[str, bool]]:
        schema = self._schema()
        for component in _components(schema):
            required = getattr(component, "required", True)
            if component.name is not None:
                yield from ((name, required) for name in _matches(component, names) or [str(component.name)])
        yield from ((name, True) for columns in _unique_together(schema) for name in columns)
        if schema.checks or schema.dtype:
            yield from ((name, True) for name in names)

    def spelt(self) -> list[str]:
        named = [each for each in _components(self._schema()) if each.name is not None]
        return [str(each.name) for each in named if not getattr(each, "regex", False)]

    def beyond_batches(self) -> Found:
        """The checks that can be run neither batch by batch nor by a shuffle."""
        schema = self._schema()
        for component in [schema, *_components(schema)]:
            if component is not schema and component.name is None and component.checks:
                yield self.file.problem(
                    "Spark's rows have no number, so an index cannot be checked.", "index"
                )
            for check in component.checks:
                if check.name in _WHOLE_COLUMN_CHECKS:
                    message = f"'{check.name}' cannot run on Spark. Use isin, or a Great Expectations suite."
                    yield self.file.problem(message, "columns", str(component.name), check.name)

    def run(self, bound: Bound, raw: Raw, rows: Rows) -> list[Result]:
        columns = self._columns(bound, raw)

        def repeats(names: list[str]) -> Fault:
            frame = pd.DataFrame({name: columns[name] for name in names})
            return rows.fault(
                frame.duplicated().to_numpy(),
                lambda row: ", ".join(str(columns[name][row]) for name in names),
            )

        return [*self.run_rows(bound, raw, rows, columns), *self.run_table(bound, repeats)]

    def run_rows(
        self, bound: Bound, raw: Raw, rows: Rows, columns: dict[str, Any] | None = None
    ) -> list[Result]:
        """The checks whose results add up over batches."""
        columns = columns or self._columns(bound, raw)
        with warnings.catch_warnings(action="ignore"):
            return [
                result
                for name, column, place in self._each_column(bound)
                for result in self._validate(name, column, place, columns[name], rows)
            ]

    def run_table(self, bound: Bound, repeats: Repeats) -> list[Result]:
        """The checks on uniqueness and on the names of the columns."""
        schema, line = self._schema(), self.file.line
        results = []
        for name, column, place in self._each_column(bound):
            if place:
                results.append(Result("is present", name, line(*place)))
            if column.unique and name != ROW_NUMBER:
                results.append(_counted(Result("unique", name, line(*place, "unique")), repeats([name])))
        for names in _unique_together(schema):
            results.append(
                _counted(Result(f"unique({', '.join(names)})", None, line("unique")), repeats(names))
            )
        pandera, levels = load_pandera(), [str(level.name) for level in _levels(schema)]
        bare = {
            name: pandera.Column()
            for each in schema.columns.values()
            for name in _matches(each, bound.names)
            if name not in levels
        }
        for key in ("strict", "ordered", "unique_column_names"):
            if getattr(schema, key):
                frame = pd.DataFrame(columns=[name for name in bound.names if name not in levels])
                errors = failures(pandera.DataFrameSchema(bare, **{key: True}), frame)
                detail = (
                    f"In the way: {listed((repr(each.failure_cases) for each in errors[:20]), 'and')}."
                    if errors
                    else ""
                )
                results.append(Result(key, None, line(key), passed=not errors, detail=detail))
        return results

    def _schema(self) -> Any:
        """Made afresh each time, so that the contract itself is plain data that can travel to Spark."""
        load_pandera()
        from pandera.io.pandas_io import deserialize_schema

        return deserialize_schema(copy.deepcopy(self.file.tree))  # type: ignore[no-untyped-call]

    def _each_column(self, bound: Bound) -> Iterator[tuple[str, Any, Location]]:
        """All that is asked of each column, as a pandera Column, with its place in the file if it has one."""
        schema, pandera = self._schema(), load_pandera()
        others = [
            name for name in bound.columns if name not in map(str, (each.name for each in _levels(schema)))
        ]
        parts: list[tuple[str, Any, Location]] = [
            (name, each, ("columns", str(each.name)))
            for each in schema.columns.values()
            for name in _matches(each, others)
        ]
        if schema.checks or schema.dtype:
            declared = {name for name, *_ in parts}
            parts += [(name, pandera.Column(nullable=True), ()) for name in others if name not in declared]
        for name, each, place in parts:  # as in pandera, the schema's dtype overrules a column's
            column = copy.deepcopy(each)
            column.dtype, column.checks = schema.dtype or each.dtype, [*each.checks, *schema.checks]
            column.coerce |= schema.coerce
            if column.coerce and column.nullable and str(column.dtype) == "bool":
                column.dtype = "boolean"  # pandera would make each gap true or false
            yield name, column, place
        for at, level in enumerate(_levels(schema)):
            level.coerce = level.coerce or schema.coerce or schema.index.coerce
            yield ROW_NUMBER if level.name is None else str(level.name), level, ("index", at)

    def _columns(self, bound: Bound, raw: Raw) -> dict[str, Any]:
        demands = {name: Demand() for name in bound.columns}
        dtypes = {}
        for name, column, _ in self._each_column(bound):
            demand = demands.setdefault(name, Demand())
            if column.dtype:
                dtypes[name], demand.declared, demand.coerce = (
                    column.dtype,
                    family(column.dtype),
                    column.coerce,
                )
            for check in column.checks:
                if str(check.name).startswith("str_"):
                    demand.on_text = True
                    continue
                demand.on_order |= any(key in check.statistics for key in _LIMITS)
                for given in map(check.statistics.get, _CONSTANTS):
                    demand.constants += (
                        given if isinstance(given, list | tuple | set | frozenset) else [given]
                    )
        columns = {}
        for name, demand in demands.items():
            at = bound.columns.get(name)
            found = pa.array(np.arange(len(raw))) if at is None else typed(raw, at, demand, name, self.file)
            columns[name] = series(found, nullable=demand.declared in ("whole", "flag"))
            if name in dtypes:
                columns[name] = _as_declared(
                    columns[name],
                    family(found.type),
                    dtypes[name],
                    coerce=demand.coerce,
                    untyped=at in raw.untyped,
                )
        return columns

    def _validate(self, name: str, column: Any, place: Location, values: Any, rows: Rows) -> Iterator[Result]:
        def blank(title: str, key: str) -> Result:
            return Result(title, name, self.file.line(*place, key))

        pandera = load_pandera()
        checks = [_remade(check, values) for check in column.checks]
        alone = pandera.Column(column.dtype, checks, nullable=column.nullable)
        errors = failures(pandera.DataFrameSchema({name: alone}), values.to_frame(name))
        by_check = {error.check_index: error for error in errors if error.check_index is not None}
        reasons = {error.reason_code.name for error in errors if error.check_index is None}
        has_gaps = "SERIES_CONTAINS_NULLS" in reasons
        if column.dtype or len(reasons) > has_gaps:
            result = blank(f"dtype {column.dtype}", "dtype")
            yield _mistyped(result, column.dtype, values, rows) if len(reasons) > has_gaps else result
        if not column.nullable:
            yield _counted(blank("not nullable", "nullable"), rows.fault(values.isna().to_numpy() & has_gaps))
        for at, check in enumerate(column.checks):
            seen = int(values.count()) if check.ignore_na else len(values)
            result = replace(blank(_title(check), check.name), warning=bool(check.raise_warning), seen=seen)
            if not seen or at not in by_check:
                yield replace(result, fault=None if check.name in _WHOLE_COLUMN_CHECKS else Fault())
            elif by_check[at].reason_code.name == "CHECK_ERROR":
                yield replace(
                    result, crashed=True, detail=f"The column's type is {values.dtype}: {by_check[at]}"
                )
            elif isinstance(output := by_check[at].check_output, pd.Series):
                failed = ~output.astype(bool).reindex(values.index, fill_value=True)
                yield replace(
                    result, passed=False, fault=rows.fault(failed.to_numpy(), values.iloc.__getitem__)
                )
            else:
                yield replace(result, passed=False)


def _levels(schema: Any) -> list[Any]:
    return [] if schema.index is None else getattr(schema.index, "indexes", [schema.index])


def _components(schema: Any) -> list[Any]:
    return [*schema.columns.values(), *_levels(schema)]


def _matches(component: Any, names: Sequence[str]) -> list[str]:
    if getattr(component, "regex", False):
        pattern = re.compile(component.name)
        exact = list(filter(pattern.match, names))
        return exact or [name for name in names if pattern.match(loose(name).replace(" ", "_"))]
    return [name for name in names if name == str(component.name)]


def _unique_together(schema: Any) -> list[list[str]]:
    unique = schema.unique or []
    sets = unique if unique and isinstance(unique[0], list) else [unique]
    if hasattr(schema.index, "indexes"):
        together = schema.index.unique
        sets = [*sets, [level.name for level in _levels(schema)] if together is True else together]
    return [list(map(str, names)) for names in sets if names]


def _remade(check: Any, values: Any) -> Any:
    """With dates in the column's form, and as an error, since a warning leaves no count."""
    given = {
        key: comparable(each, values, check=check.name) if key in _CONSTANTS else each
        for key, each in check.statistics.items()
    }
    return getattr(load_pandera().Check, check.name)(**given, ignore_na=check.ignore_na, n_failure_cases=1)


def _title(check: Any) -> str:
    arguments = ", ".join(map(str, (value for value in check.statistics.values() if value is not None)))
    return f"{check.name}({arguments[:100]}{'...' * (len(arguments) > 100)})"


def _counted(blank: Result, fault: Fault) -> Result:
    return replace(blank, passed=not fault, fault=fault)


def _mistyped(blank: Result, dtype: Any, values: Any, rows: Rows) -> Result:
    result = replace(blank, passed=False, detail=f"Its type is {values.dtype}.")
    if family(dtype) not in ("whole", "number"):
        return result
    numbers = pd.to_numeric(values, errors="coerce").astype(float)  # to name the cells that are in the way
    unfit = numbers % 1 != 0 if family(dtype) == "whole" else numbers.isna()
    return replace(
        result, fault=rows.fault((unfit & values.notna()).to_numpy(), values.iloc.__getitem__) or None
    )


def _as_declared(values: Any, found: str, dtype: Any, *, coerce: bool, untyped: bool) -> Any:
    """Stored as declared, if that changes no value: pandera would turn 0.7 into 0.

    Another kind of value takes `coerce`. How one kind is stored differs from format to format, and is free.
    """
    wanted = family(dtype)
    if wanted == "decimal":  # coercing would round to its scale
        written = found in ("whole", "number") and (coerce or untyped)
        return values.map(lambda value: Decimal(str(value)), na_action="ignore") if written else values
    if wanted == found == "date":
        has_zone, wants_zone = (getattr(each, "tz", None) is not None for each in (values.dtype, dtype))
        free = has_zone == wants_zone or (untyped and wants_zone)
    else:
        free = wanted in (found, "category") or (wanted, found) in (("number", "whole"), ("object", "text"))
        # pandas stores whole numbers with gaps as floats, and in a text file 2.0 is 2.
        free |= (wanted, found) == ("whole", "number") and (untyped or values.hasnans)
        free |= not values.count() or (untyped and wanted.startswith("timedelta"))
        free |= wanted.startswith("period") and found == "text"
    if not (free or coerce) or (
        found == "text" and wanted in ("whole", "number", "date", "flag") and values.count()
    ):
        return values
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # pandera raises many kinds
        # pandera's own way to a date takes nanoseconds, which do not reach 9999-12-31.
        coerced = values.dt.date if (str(dtype), values.dtype.kind) == ("date", "M") else dtype.coerce(values)
        same = coerced == values if wanted in ("whole", "flag") else coerced.notna()
        if str(dtype) == "date":
            same = (moments := pd.to_datetime(values)) == moments.dt.normalize()
        elif wanted.startswith("period") and not coerce:
            same = coerced.astype(str) == values
        if same.fillna(False).where(values.notna(), coerced.isna()).all():
            return coerced
    return values


def _file_problems(file: ContractFile) -> Found:
    tree = file.tree
    yield from _keys(file, tree, _SCHEMA, ())
    if tree.get("schema_type", "dataframe") != "dataframe":
        yield file.problem("Only a schema_type of dataframe can check a table.", "schema_type")
    yield from _checks(file, tree.get("checks"), ("checks",))
    yield from _keys(file, tree.get("multiindex") or {}, _MULTIINDEX, ("multiindex",))
    for part in ("columns", "index"):
        given = tree.get(part) or []
        if not isinstance(given, dict | list):
            yield file.problem(f"'{part}' takes an entry for each column.", part)
            continue
        for key, column in given.items() if isinstance(given, dict) else enumerate(given):
            yield from _column(file, column, (part, key))


def _column(file: ContractFile, column: Any, place: Location) -> Found:
    yield from _keys(file, column, [*_COLUMN, *_CHECKS], place)
    if not isinstance(column, dict):
        return
    if not isinstance(column.get("unique", False), bool):
        yield file.problem("'unique' takes true or false.", *place, "unique")
    beside = {name: value for name, value in column.items() if name in _CHECKS}
    if beside and column.get("checks") is not None:
        message = f"pandera ignores '{next(iter(beside))}' beside 'checks'. Move it under 'checks'."
        yield file.problem(message, *place, next(iter(beside)))
    for name, value in beside.items():
        if isinstance(value, dict):
            yield from _keys(file, value, [*_ARGUMENTS, *_OPTIONS], (*place, name))
    yield from _checks(file, column.get("checks"), (*place, "checks"))


def _checks(file: ContractFile, checks: Any, place: Location) -> Found:
    if not isinstance(checks, dict | list | None):
        yield file.problem("'checks' takes a list or mapping of checks.", *place)
        return
    for key, check in checks.items() if isinstance(checks, dict) else enumerate(checks or ()):
        name = key if isinstance(checks, dict) else None
        if isinstance(check, dict):
            options = check.get("options", {})
            yield from _keys(file, check, [*_ARGUMENTS, *_OPTIONS, "options"], (*place, key))
            yield from _keys(file, options, _OPTIONS, (*place, key, "options"))
            name = name or (options.get("check_name") if isinstance(options, dict) else None)
        if name not in _CHECKS:
            message = f"'{name}' is not one of pandera's own checks. {suggestion(str(name), _CHECKS)}"
            yield file.problem(message, *place, key)


def _keys(file: ContractFile, given: Any, known: Collection[str], place: Location) -> Found:
    if not isinstance(given, dict):
        yield file.problem(f"'{place[-1]}' takes keys with values, as in 'nullable: false'.", *place)
        return
    for key, value in given.items():
        if key in ("groupby", "groups") and value is None:
            continue
        if key in _RENAMED:
            message = f"pandera no longer reads '{key}', and would check nothing. Write {_RENAMED[key]}."
        elif key not in known:
            message = f"'{key}' is not a key or check that can be run here. {suggestion(str(key), known)}"
        elif _alters_rows(key, value):
            message = f"'{key}' would drop or alter data, and a contract may only check it. Remove the key."
        elif key in _SWITCHES and not isinstance(value, bool):
            message = f"'{key}' takes true or false."
        else:
            continue
        yield file.problem(message, *place, str(key))


def _alters_rows(key: str, value: Any) -> bool:
    if key in ("drop_invalid_rows", "add_missing_columns"):
        return bool(value)
    return (key == "default" and value is not None) or (key, value) == ("strict", "filter")

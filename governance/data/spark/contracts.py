"""Contracts on Spark: pandera batch by batch, and Great Expectations on its own Spark engine."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import DecimalType, DoubleType, FloatType, StringType, StructField, StructType

from governance.data.contracts import Bound, Contract, Result
from governance.data.contracts.pandera_schema import PanderaSchema
from governance.data.contracts.suite import Suite, condition_columns, conditions
from governance.data.faults import EXAMPLES, Example, Fault, Rows
from governance.data.numbers import Raw, Style
from governance.data.text import as_text, contiguous
from governance.errors import Problem
from governance.table.parts import Parts

_NEEDS_ORDER = re.compile("to_be_(in|de)creasing")
# A suite names pandas types, and these need no more than a few rows.
_ON_THE_DRIVER = re.compile("type|to_exist|table_column")
_PLAIN = re.compile(r"[^'\"\\]*")
_TYPE_ROWS = 100


def beyond_spark(contract: Contract) -> Iterator[Problem]:
    """The checks that cannot run on Spark."""
    if isinstance(contract, PanderaSchema):
        yield from contract.beyond_batches()
    elif isinstance(contract, Suite):
        for at, kind in enumerate(contract.kinds):
            condition = contract.kwargs(at).get("row_condition")
            if _NEEDS_ORDER.search(kind):
                message = f"{kind} cannot run on Spark, whose rows have no order."
            elif not all(map(str.isidentifier, condition_columns(condition))) or not all(
                _PLAIN.fullmatch(str(value)) for value in _parameters(condition)
            ):
                message = (
                    "This row_condition cannot run on Spark, where it becomes SQL: "
                    "use plain column names, and values with no quote or backslash."
                )
            else:
                continue
            yield contract.file.problem(message, "expectations", at, "type")


@dataclass(frozen=True)
class Stored:
    """The rows as they were read."""

    tables: Parts[pa.Table]
    schema: StructType
    styles: Mapping[int, Style]

    def frame(self, positions: Iterable[int], *, numbers: bool = True) -> DataFrame:
        """Those columns. With `numbers`, the spec's number columns are numbers even if stored as text."""
        fields, styles = {at: self.schema[column_name(at)] for at in positions}, self.styles
        written = [at for at in fields if numbers and at in styles and fields[at].dataType == StringType()]
        fields |= {at: StructField(column_name(at), DoubleType()) for at in written}

        def converted(table: pa.Table) -> pa.Table:
            read = {at: pa.array(raw_of(table, styles).numbers(at)) for at in written}
            return pa.table({column_name(at): read.get(at, table[column_name(at)]) for at in fields})

        return self.tables.map(converted).as_rows(StructType(list(fields.values())))


def column_name(at: int) -> str:
    return f"c{at}"


def raw_of(table: pa.Table, styles: Mapping[int, Style]) -> Raw:
    return Raw({int(name[1:]): contiguous(table[name]) for name in table.column_names}, styles)


def run_contract(bound: Bound, stored: Stored, id_at: int | None) -> list[Result]:
    if isinstance(bound.contract, PanderaSchema):
        return _run_schema(bound.contract, bound, stored, id_at)
    assert isinstance(bound.contract, Suite)
    return _run_suite(bound.contract, bound, stored)


def _run_schema(schema: PanderaSchema, bound: Bound, stored: Stored, id_at: int | None) -> list[Result]:
    styles = stored.styles

    def results(table: pa.Table) -> list[Result]:
        raw = raw_of(table, styles)
        return schema.run_rows(
            bound, raw, Rows(None if id_at is None else as_text(raw.columns[id_at]), False)
        )

    def repeats(names: list[str]) -> Fault:
        """The rows whose values in those columns another row already has."""
        frame = stored.frame(bound.columns[name] for name in names)
        groups = frame.groupBy(*frame.columns).count().where(sql.col("count") > 1)
        if not (count := groups.agg(sql.sum(sql.col("count") - 1)).collect()[0][0]):
            return Fault()
        examples = groups.orderBy(*frame.columns).take(EXAMPLES)
        return Fault(count, tuple(Example(value=", ".join(map(str, row[:-1]))) for row in examples))

    by_row = stored.tables.map(results).reduce(
        lambda one, other: list(map(operator.add, one, other, strict=True))
    )
    return [*(by_row or ()), *schema.run_table(bound, repeats)]


def _run_suite(suite: Suite, bound: Bound, stored: Stored) -> list[Result]:
    local = [at for at, kind in enumerate(suite.kinds) if _ON_THE_DRIVER.search(kind)]
    remote = [at for at in range(len(suite.kinds)) if at not in local]
    # A suite that reads no column still counts the rows.
    columns = bound.columns or {"rows": int(stored.schema.names[0][1:])}
    rows = Rows(numbered=False)
    results: dict[int, Result] = {}
    if local:
        head = stored.frame(columns.values(), numbers=False).limit(_TYPE_ROWS).toArrow()
        found = suite.run_on_pandas(bound, raw_of(head, stored.styles), rows, local)
        results |= zip(local, found, strict=True)
    if remote:
        frame = stored.frame(columns.values())
        named = frame.select(*(_as_in_pandas(frame, at).alias(name) for name, at in columns.items()))
        found = suite.validate(named, lambda sources: sources.add_spark("data", persist=False), rows, remote)
        results |= zip(remote, found, strict=True)
    return [results[at] for at in sorted(results)]


def _as_in_pandas(frame: DataFrame, at: int) -> Column:
    """NaN is a missing value there, and the largest number here."""
    column, kind = sql.col(column_name(at)), frame.schema[column_name(at)].dataType
    if isinstance(kind, DoubleType | FloatType):
        return sql.when(~sql.isnan(column), column)
    return column.cast("double") if isinstance(kind, DecimalType) else column


def _parameters(condition: object) -> Iterator[object]:
    for each in conditions(condition):
        given = each.get("parameter", [])
        yield from given if isinstance(given, list) else [given]

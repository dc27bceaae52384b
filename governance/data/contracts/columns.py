"""The pandas columns that a contract's library is handed, alike from a text file, Parquet or a frame."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from governance.data.contracts import ContractFile
from governance.data.labels import iso_days
from governance.data.numbers import Raw, nullable_text, retyped
from governance.data.text import MISSING_MARKS, TEXT, as_text, decoded, is_text
from governance.errors import DataError

_FAMILIES = {
    "whole": "u?int(?!erval)",
    "number": "float|double|halffloat",
    "decimal": "decimal",
    "date": "date|timestamp",
    "text": "str|large_string",
    "flag": "bool",
    "category": "categor",
}
_ISO_DAY = re.compile(r"\d{4}-\d{2}-\d{2}([ T]\d{2}:.*)?")
_ANY_DAY = r"^\d{1,4}[-/.]\w{1,9}[-/.]\d{1,4}"
_OTHER_DAY = r"^(\d{1,2}[-/.]|\d{4}[/.])"  # than ISO
_EXACT_WHOLE = 2**53
_ALLOWING = ("isin", "expect_column_values_to_be_in_set")
_FORBIDDING = ("notin", "expect_column_values_to_not_be_in_set")


def family(dtype: object) -> str:
    """The kind of value that a type of pandas, pandera or Arrow holds, however it stores them."""
    name = str(dtype).casefold()
    return next((kind for kind, pattern in _FAMILIES.items() if re.match(pattern, name)), name)


def is_date(value: object) -> bool:
    return isinstance(value, date) or (isinstance(value, str) and bool(_ISO_DAY.fullmatch(value)))


@dataclass
class Demand:
    """What a contract asks of a column. Where the source has no types, that decides the column's."""

    declared: str = ""  # a family
    coerce: bool = False
    constants: list[Any] = field(default_factory=list)  # what its values are compared with
    on_text: bool = False  # by a pattern or a length
    on_order: bool = False

    def kind(self, column: pa.Array) -> str:
        constants = [each for each in self.constants if each is not None]
        flags = any(isinstance(each, bool) for each in constants)
        if self.declared in ("whole", "number", "decimal", "date", "text", "flag"):
            return self.declared
        if self.declared == "object" and not flags:
            return "text"
        if not flags and any(isinstance(each, int | float) for each in constants):
            return "number"
        if constants and all(map(is_date, constants)) and (self.on_order or not self.on_text):
            return "date"
        if self.on_text or (constants and not flags):
            return "text"
        if self.on_order:
            return "date" if _holds(column[:1000], _ANY_DAY) else "number"
        return ""


def typed(raw: Raw, at: int, demand: Demand, name: str, file: ContractFile) -> pa.Array:
    """The column with the kind of value that is asked for, if it holds that kind."""
    if demand.on_order and getattr(raw.columns[at].type, "ordered", False):  # low is below high
        return raw.columns[at]
    column = decoded(raw.columns[at])
    kind, untyped = demand.kind(column), at in raw.untyped
    if pa.types.is_decimal(column.type) and demand.declared in ("decimal", "object"):
        return column
    if kind == "date" and pa.types.is_date(column.type) and not demand.declared:
        column, untyped = as_text(column), True
    if kind == "date" and is_text(column.type):
        # As text, 25/01/2019 would come after 2024-01-01, and would match no forbidden date.
        if untyped or demand.coerce or (demand.on_order and not demand.declared):
            text = nullable_text(_as_written(raw, at, demand))
            if (moments := _moments(text)) is not None:
                return moments
            if not demand.declared and (demand.on_order or _holds(text, _OTHER_DAY)):
                message = (
                    f"'{name}' is compared as dates, and cannot be read so in just one way. Use YYYY-MM-DD."
                )
                raise DataError(file.problem(message))
    elif kind != "text":
        if not is_text(column.type):
            return decoded(raw.natural(at))
        if raw.is_written(at) or (demand.coerce and demand.declared):
            found = retyped(raw.natural(at), raw.style(at), keep_codes=not kind)
            if not is_text(found.type) and (kind or found.null_count < len(found)):
                return found
    return _as_written(raw, at, demand) if untyped else column


def series(column: pa.Array, *, nullable: bool = False) -> Any:
    """A copy, so that nothing a contract does can reach the rows that are assessed.

    pandas makes floats of whole numbers with gaps. `nullable` prevents that, and so does their length.
    """
    if column.null_count and pa.types.is_integer(column.type):
        nullable |= (pc.max(pc.abs(column)).as_py() or 0) > _EXACT_WHOLE
    if nullable and column.null_count and family(column.type) in ("whole", "flag"):
        dtype = pd.BooleanDtype() if family(column.type) == "flag" else pd.Int64Dtype()
        return column.to_pandas(types_mapper=lambda _: dtype).copy()
    return column.to_pandas().copy()


def comparable(constant: Any, values: Any, *, check: str = "") -> Any:
    """A limit or a set in the form of the column's own values. Otherwise no value would equal it."""
    if isinstance(constant, list | tuple | set | frozenset):
        # One word among numbers makes them all text, and must not let a forbidden number through.
        mixed = check in _FORBIDDING or (
            check in _ALLOWING and len({isinstance(each, str) for each in constant}) > 1
        )
        is_written = mixed and isinstance(_first(values), str)
        spellings = [text for each in constant for text in _spellings(each)] if is_written else []
        return [*(comparable(each, values) for each in constant), *spellings]
    if not is_date(constant):
        return constant
    if values.dtype.kind == "M":
        moment = pd.Timestamp(constant)
        return moment.tz_convert(values.dt.tz) if moment.tz else moment.tz_localize(values.dt.tz)
    first = _first(values)
    if isinstance(first, date) and (moment := pd.Timestamp(constant)) == moment.normalize():
        return moment.date()
    return str(constant) if isinstance(first, str) else constant


def _first(values: Any) -> Any:
    at = values.first_valid_index()
    return None if at is None else values[at]


def _spellings(constant: Any) -> list[str]:
    if isinstance(constant, bool):
        return [str(constant), str(constant).lower(), str(constant).upper()]
    if isinstance(constant, int | float):
        return [str(constant), f"{constant:.1f}", f"{constant:.0f}"] if constant % 1 == 0 else [str(constant)]
    return [f"{constant} 00:00:00", f"{constant}T00:00:00"] if is_date(constant) else []


def _as_written(raw: Raw, at: int, demand: Demand) -> pa.Array:
    """Text with its spaces. A mark such as NA is missing, unless it is quoted or the contract names it."""
    column = decoded(raw.columns[at])
    text = column.cast(TEXT) if is_text(column.type) else as_text(column)
    named = {each for each in demand.constants if isinstance(each, str)}
    missing = pc.is_in(text, pa.array(["", *MISSING_MARKS - named], TEXT))
    if at in raw.quoted:
        missing = pc.and_not(missing, pa.array(raw.quoted[at]))
    return pc.if_else(missing, None, text)


def _holds(column: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(as_text(column), pattern)).as_py())


def _moments(text: pa.Array) -> pa.Array | None:
    """Timestamps, if the text is all ISO or can be read in only one way. Those with a zone are in UTC."""
    distinct = text.dictionary_encode()
    written = distinct.dictionary.to_pylist()
    days = iso_days(written)
    iso = pa.array([days[each] for each in written], TEXT) if days else distinct.dictionary
    # Great Expectations is vectorised on nanoseconds, which do not reach 9999-12-31.
    for unit, zone in (("ns", None), ("ns", "UTC"), ("us", None), ("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return iso.cast(pa.timestamp(unit, zone)).take(distinct.indices)
    return None

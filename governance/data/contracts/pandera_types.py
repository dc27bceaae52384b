"""A column in the type that a pandera schema declares, as long as that changes no value."""

import re
import warnings
from contextlib import suppress
from typing import Any

import pyarrow as pa

from governance.data.cells.natural import natural, nullable_text
from governance.data.cells.style import Style
from governance.data.contracts.contract import as_dates, series
from governance.data.raw import Raw


def family(dtype: object) -> str:
    patterns = {"whole": "u?int", "number": "float|double|decimal", "date": "date", "text": "str|object"}
    name = str(dtype).casefold()
    return next((kind for kind, pattern in patterns.items() if re.match(pattern, name)), name)


def is_on_text(check: Any) -> bool:
    listed = check.statistics.get("allowed_values") or check.statistics.get("forbidden_values") or [None]
    return str(check.name).startswith("str_") or all(isinstance(value, str) for value in listed)


def as_declared(raw: Raw, at: int, dtype: Any, *, coerce: bool) -> Any:
    """Otherwise it keeps its own type and fails the check, where pandera would turn 0.7 into 0."""
    wanted, column = family(dtype), raw.columns[at]
    if wanted == "text" and coerce:
        values = series(nullable_text(column))
    elif wanted == "date" and (coerce or pa.types.is_temporal(column.type)):
        values = as_dates(column)
    elif wanted in ("whole", "number") and coerce and at not in raw.styles:
        values = series(natural(raw.numerals(at), Style()))
    else:
        values = series(raw.natural(at))
    found = family(values.dtype)
    rounds = (wanted, found) in (("number", "number"), ("number", "whole"), ("date", "date"))
    if wanted in ("number", "date") and not rounds:
        return values
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # pandera raises many kinds
        coerced = dtype.coerce(values)
        if rounds or ((coerced == values).fillna(False) | (coerced.isna() & values.isna())).all():
            return coerced
    return values

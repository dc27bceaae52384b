"""Types for the columns of a file that has none, as a contract or a model expects to find them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from governance.data.cells.numbers import Numerals
from governance.data.cells.style import Style
from governance.data.cells.text import as_text, lengths

_NO_NUMBER = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"]
_CODE = r"^(0\d+|\d{16,})$"  # reading 007 or a long account number as a number would change it


def natural(numerals: Numerals, style: Style) -> pa.Array:
    """Whole numbers, numbers, true and false, or else text."""
    if numerals.is_typed:
        return _whole_if_possible(numerals.values(style))
    if numerals.flags() is not None:
        return pa.array(numerals.flags() == 1)
    text = as_text(numerals.cells)
    values = numerals.values(style)
    unread = text.filter(pa.array(np.isnan(values)))
    if (
        pc.all(pc.is_in(unread, pa.array(_NO_NUMBER)), min_count=0).as_py()
        and len(unread) < len(text)
        and not pc.any(pc.match_substring_regex(text, _CODE)).as_py()
    ):
        has_decimals = pc.any(pc.match_substring(text, style.mark or ".")).as_py()
        return pa.array(values, from_pandas=True) if has_decimals else _whole_if_possible(values)
    return nullable_text(text)


def nullable_text(cells: pa.Array) -> pa.Array:
    text = as_text(cells)
    return pc.if_else(pa.array(lengths(text) == 0), None, text)


def _whole_if_possible(values: np.ndarray) -> pa.Array:
    numbers = pa.array(values, from_pandas=True)
    try:
        return numbers.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers

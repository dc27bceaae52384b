"""Any column as text. Text is always a large_string array, trimmed, in which "" is a missing value."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from string import ascii_letters

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

TEXT = pa.large_string()
# What programs write for a missing value. The dots are those of SAS and Stata.
DOTS = frozenset([".", "._", *(f".{letter}" for letter in ascii_letters)])
NO_NAME = DOTS | {"#N/A", "<NA>", "NaT", "NULL", "null", r"\N", "N/A", "n/a", "NaN", "nan"}
MISSING_MARKS = NO_NAME | {"NA"}  # which may also be a region
_EXACT_WHOLE = 2**53


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def contiguous(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if is_text(values.type):
        values = values.cast(TEXT)
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def decoded(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return contiguous(values.dictionary).take(values.indices)
    return values


def as_double(values: pa.Array) -> pa.Array:
    """By way of their digits, a float32 or decimal 0.7 becomes the 0.7 that a CSV file would give."""
    if values.type == pa.float32() or pa.types.is_decimal(values.type):
        values = values.cast(TEXT)
    return values.cast(pa.float64(), safe=False)


def as_text(values: pa.Array) -> pa.Array:
    values = decoded(values)
    kind = values.type
    if is_text(kind):
        text = _trimmed(values.cast(TEXT))
    elif pa.types.is_floating(kind):
        text = _float_text(as_double(values))
    elif pa.types.is_decimal(kind):
        text = pc.replace_substring_regex(values.cast(TEXT), r"^0E-\d+$", "0")
        text = pc.replace_substring_regex(text, r"\.0*$|(\.\d*[1-9])0+$", r"\1")
    elif pa.types.is_timestamp(kind):
        in_utc = values.cast(pa.timestamp(kind.unit)).cast(TEXT)
        text = pc.replace_substring_regex(in_utc, r"( 00:00:00)?(\.0+)?$", "")
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind):
        text = values.cast(TEXT)
    else:
        text = pa.array([_cell_text(cell) for cell in values.to_pylist()], TEXT)
    return text.fill_null("") if text.null_count else text


def from_cells(cells: Sequence[object], *, numbers: bool) -> pa.Array:
    """A column of Python objects, which may be of mixed types."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({str}, {bool}, {float}, {int, float}):
        with suppress(pa.ArrowInvalid):  # a whole number may have more digits than a float holds
            return pa.array(cells, TEXT if kinds == {str} else None, from_pandas=True)
    return pa.array([_markless(cell) if numbers else _cell_text(cell) for cell in cells], TEXT)


def buffers(text: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets of the cells, counted from 0, and the bytes that they point into."""
    _, offset_buffer, data = text.buffers()
    if not len(text) or data is None:
        return np.zeros(len(text) + 1, np.int64), np.zeros(0, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int64)[text.offset : text.offset + len(text) + 1]
    content = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), content


def lengths(text: pa.Array) -> NDArray[np.int64]:
    return np.diff(buffers(text)[0])


def _trimmed(text: pa.Array) -> pa.Array:
    # As signed bytes, spaces and everything outside ASCII are at most 32. Most ids have neither.
    content = buffers(text)[1].view(np.int8)
    return text if content.min(initial=127) > 32 else pc.utf8_trim_whitespace(text)


def _float_text(values: pa.Array) -> pa.Array:
    whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less_equal(pc.abs(values), float(_EXACT_WHOLE)))
    text = pc.if_else(whole, values, 0.0).cast(pa.int64()).cast(TEXT)
    if pc.all(whole).as_py():
        return text
    return pc.if_else(whole, text, pc.if_else(pc.is_nan(values), None, values).cast(TEXT))


def _cell_text(cell: object) -> str | None:
    if isinstance(cell, float):
        return None if cell != cell else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, bytes):  # some warehouses write text to Parquet as plain bytes
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell).removesuffix(" 00:00:00")


def _markless(cell: object) -> str | None:
    """A true number among text is written as 1234e-3, which means the same under either decimal mark."""
    if isinstance(cell, float | Decimal) and (number := Decimal(str(cell))).is_finite():
        sign, digits, exponent = number.as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return _cell_text(cell)

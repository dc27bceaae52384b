"""Columns as they were read, and as float64. A cell that is no number is NaN, with a cause."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from governance.data.digest import Indices
from governance.data.faults import Mask
from governance.data.text import (
    MISSING_MARKS,
    TEXT,
    as_double,
    as_text,
    buffers,
    decoded,
    is_number,
    is_text,
    lengths,
)
from governance.spec.numbers import ALL_CURRENCIES, CURRENCIES, PERCENT, SPACERS, Shape, read_shape
from governance.table.blocks import Floats

_DOUBTS_PER_PROOF = 50  # beyond this, the odd cell is as likely to be a slip as a proof

_NO_NUMBER = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"]  # as digest 1 has them


@dataclass(frozen=True)
class Clues:
    """Counts of a column's cells."""

    proofs: Counter[str] = field(default_factory=Counter)  # by the decimal mark that they prove
    doubts: Counter[str] = field(default_factory=Counter)  # like 1,234 or 1.234, by the mark that they hold
    units: Counter[str] = field(default_factory=Counter)
    bare: int = 0  # whole numbers other than zero, with no mark

    def __add__(self, other: Clues) -> Clues:
        return Clues(
            self.proofs + other.proofs,
            self.doubts + other.doubts,
            self.units + other.units,
            self.bare + other.bare,
        )

    @property
    def may_be_grouped(self) -> bool:
        """As in 621, 16.718, 509 and 1.040. With decimals, some would have fewer or all would have three."""
        doubts = self.doubts["."]
        return not self.proofs and doubts >= 20 and 10 * self.bare >= doubts


@dataclass(frozen=True)
class Style:
    mark: str | None = "."  # None if it is in doubt
    units: frozenset[str] = frozenset([""])  # those that a cell may carry


@dataclass(frozen=True)
class Conventions:
    """What is known of a file's numbers from outside its cells."""

    declared: str | None = None  # data.decimal
    binding: bool = True  # False for a joined file, where data.decimal only settles doubt
    comma_separated: bool = False
    unit: str | None = None  # the target's

    def styles(self, clues: Mapping[int, Clues], amounts: Collection[int]) -> dict[int, Style]:
        """By column. The columns in `amounts` are money, and share the target's currency."""
        declared = CURRENCIES.get((self.unit or "").upper(), ALL_CURRENCIES)
        money = _one_currency(sum((clues[at].units for at in clues if at in amounts), Counter()), declared)
        return {
            at: Style(
                self._mark(own, [other for position, other in clues.items() if position != at]),
                money if at in amounts else _own_units(own.units),
            )
            for at, own in clues.items()
        }

    def _mark(self, own: Clues, others: Iterable[Clues]) -> str | None:
        if self.declared and self.binding:
            return self.declared
        likeliest = max(".,", key=own.proofs.__getitem__)
        proofs, doubts = own.proofs[likeliest], own.doubts.total()
        if proofs >= doubts:
            return likeliest
        elsewhere = {mark for other in others for mark in other.proofs}
        witnessed = elsewhere | set(own.proofs)
        if len(witnessed) == 1 and (elsewhere or proofs * _DOUBTS_PER_PROOF >= doubts):
            return witnessed.pop()
        if (
            self.comma_separated
            and "," not in {*own.proofs, *own.doubts, *elsewhere}
            and set(own.units) == {""}
            and not own.may_be_grouped
        ):
            return "."
        return self.declared


def _one_currency(units: Counter[str], possible: frozenset[str]) -> frozenset[str]:
    """The commonest signs that can all mean one currency."""
    accepted = {""}
    for unit in sorted(units, key=lambda unit: (-units[unit], unit)):
        if shared := possible & CURRENCIES.get(unit, frozenset()):
            possible = shared
            accepted.add(unit)
    return frozenset(accepted)


def _own_units(units: Counter[str]) -> frozenset[str]:
    # Beside 12%, a bare 0.5 could be a half or half a percent.
    return frozenset([PERCENT]) if set(units) == {PERCENT} else _one_currency(units, ALL_CURRENCIES)


_MAX_SHAPES = 5_000  # a column with more is not one of numbers, and its rarest shapes are left unread
_ZERO, _NINE = b"09"


class Cause(IntEnum):
    NOT_A_NUMBER = 0
    MISSING = 1
    DOUBT = 2
    OTHER_MARK = 3
    OTHER_UNIT = 4


class Numerals:
    def __init__(self, cells: pa.Array) -> None:
        self.cells = decoded(cells)
        self.is_typed = is_number(self.cells.type)

    @cached_property
    def plain(self) -> Floats | None:
        """The values, if every cell is a number as programs write them."""
        try:
            if not self.is_typed:
                self._text[:100].cast(pa.float64())  # a cast that fails throughout is slow
            values = as_double(self.cells if self.is_typed else self._text)
        except pa.ArrowInvalid:
            return None
        return np.asarray(values.to_numpy(zero_copy_only=False))

    def clues(self) -> Clues:
        clues = Clues()
        if not self.is_typed:
            _, shapes, counts = self._shapes
            for at, shape in shapes.items():
                clues.units[shape.unit] += counts[at]
                if shape.proof:
                    clues.proofs[shape.proof] += counts[at]
                elif shape.doubtful:
                    clues.doubts[shape.doubtful] += counts[at]
            if self.plain is not None and not clues.proofs:
                return replace(clues, bare=int(np.count_nonzero(self.plain)) - clues.doubts.total())
        return clues

    def values(self, style: Style) -> Floats:
        if self.plain is not None and (self.is_typed or style.mark == "."):
            return self.plain
        codes, shapes, counts = self._shapes
        readable = {at: shape for at, shape in shapes.items() if _objection(shape, style) is None}
        signs = np.full(len(counts), np.nan)
        signs[list(readable)] = [-1 if shape.negative else 1 for shape in readable.values()]
        values: Floats = signs[codes]
        text = self._text
        if len(readable) < len(counts):
            text = pc.if_else(pa.array(np.isnan(values)), pa.scalar(None, TEXT), text)
        if affixes := {character for shape in readable.values() for character in shape.affixes}:
            text = pc.utf8_trim(text, "".join(affixes))
        mark = style.mark or "."
        content = buffers(text)[1].tobytes()
        for spacer in (SPACERS + ".,").replace(mark, ""):
            if spacer.encode() in content:
                text = pc.replace_substring(text, spacer, "")
        if mark == ",":
            text = pc.replace_substring(text, ",", ".")
        if PERCENT in style.units:  # dividing by 100 would round twice
            text = pc.binary_join_element_wise(text, pa.scalar("e-2", TEXT), pa.scalar("", TEXT))
        values *= text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return values

    def causes(self, style: Style) -> NDArray[np.int8]:
        """For each cell, why it would have no finite value."""
        if self.is_typed:
            return np.asarray(self.cells.is_null(nan_is_null=True)).astype(np.int8)
        codes, shapes, counts = self._shapes
        by_shape = np.zeros(len(counts), np.int8)
        by_shape[list(shapes)] = [_objection(shape, style) or Cause.NOT_A_NUMBER for shape in shapes.values()]
        causes: NDArray[np.int8] = by_shape[codes]
        causes[lengths(self._text) == 0] = Cause.MISSING
        return causes

    def flags(self) -> Floats | None:
        """1 and 0, if every cell is true or false."""
        if self.is_typed or not len(self.cells) or self._text[0].as_py().lower() not in ("true", "false"):
            return None
        found = pc.index_in(pc.ascii_lower(self._text), pa.array(["false", "true"], TEXT))
        return None if found.null_count else np.asarray(found, float)

    @cached_property
    def _text(self) -> pa.Array:
        return as_text(self.cells)

    @cached_property
    def _shapes(self) -> tuple[NDArray[np.int32], dict[int, Shape], list[int]]:
        """Each cell's shape as a code, the shapes that are numbers, and the cells with each code."""
        offsets, content = buffers(self._text)
        digits = (content - np.uint8(_ZERO)) < 10
        follows_digit = np.concatenate([[False], digits])
        follows_digit[offsets] = False
        digits &= follows_digit[:-1] | (content != _ZERO)
        masked = np.maximum(content, digits.view(np.uint8) * np.uint8(_NINE))
        parts = [None, pa.py_buffer(offsets), pa.py_buffer(masked)]
        encoded = pa.Array.from_buffers(TEXT, len(self.cells), parts).dictionary_encode()
        codes = encoded.indices.to_numpy()
        counts = np.bincount(codes)
        commonest = np.argsort(-counts)[:_MAX_SHAPES]
        written = zip(commonest.tolist(), encoded.dictionary.take(commonest).to_pylist(), strict=True)
        return codes, {at: shape for at, text in written if (shape := read_shape(text))}, counts.tolist()


def _objection(shape: Shape, style: Style) -> Cause | None:
    if style.mark is None and shape.doubtful:
        return Cause.DOUBT
    if (style.mark or ".") not in shape.marks:
        return Cause.OTHER_MARK if style.mark else Cause.DOUBT
    return None if shape.unit in style.units else Cause.OTHER_UNIT


@dataclass(frozen=True)
class Raw:
    """Each column goes by its position in the Catalog."""

    columns: Mapping[int, pa.Array]
    styles: Mapping[int, Style] = field(default_factory=dict)
    untyped: frozenset[int] = frozenset()
    quoted: Mapping[int, Mask] = field(default_factory=dict)  # see Source.quoted_marks
    _numerals: dict[int, Numerals] = field(default_factory=dict)
    _natural: dict[int, pa.Array] = field(default_factory=dict)
    _numbers: dict[int, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return max(map(len, self.columns.values()), default=0)

    def numerals(self, at: int) -> Numerals:
        if at not in self._numerals:
            self._numerals[at] = Numerals(self.columns[at])
        return self._numerals[at]

    def style(self, at: int) -> Style:
        return self.styles.get(at, Style())

    def numbers(self, at: int) -> Floats:
        if at not in self._numbers:
            self._numbers[at] = self.numerals(at).values(self.style(at))
        return self._numbers[at]

    def adding(
        self, columns: Mapping[int, pa.Array], styles: Mapping[int, Style], untyped: Collection[int] = ()
    ) -> Raw:
        return replace(
            self,
            columns={**self.columns, **columns},
            styles={**self.styles, **styles},
            untyped=self.untyped.union(untyped),
        )

    def joined(self, other: Raw, rows: Indices) -> Raw:
        """With the other's columns, of which these rows match ours."""
        columns = {at: column.take(rows) for at, column in other.columns.items()}
        quoted = {**self.quoted, **{at: mask[rows] for at, mask in other.quoted.items()}}
        return replace(self.adding(columns, other.styles, other.untyped), quoted=quoted)

    def is_written(self, at: int) -> bool:
        """Whether its cells have to be read to know its type."""
        return at in self.untyped or (at in self.styles and not self.numerals(at).is_typed)

    def natural(self, at: int) -> pa.Array:
        """With the type that the source gave it, or else the one that its cells suggest.

        Digest 1 hashes a contract's columns in this form, so it is frozen. `inferred` reads more.
        """
        if at not in self._natural:
            column = self.columns[at]
            if self.is_written(at):
                column = _natural(self.numerals(at), self.style(at))
            elif pa.types.is_decimal(column.type):
                column = pa.array(self.numbers(at), from_pandas=True)
            self._natural[at] = column
        return self._natural[at]

    def inferred(self, at: int) -> pa.Array:
        """As a model expects to find it: numbers or flags wherever all the other cells are missing."""
        return retyped(self.natural(at), self.style(at)) if self.is_written(at) else self.natural(at)


def retyped(column: pa.Array, style: Style, *, keep_codes: bool = True) -> pa.Array:
    """Text as flags or numbers, if every cell is one or is marked as missing. Otherwise it is unchanged."""
    if not is_text(column.type):
        return column
    cells = nullable_text(column)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING_MARKS, TEXT)), None, cells)
    for part in (cells.drop_null()[:100], cells):  # most text shows itself at once
        flags = pc.index_in(pc.ascii_lower(part), pa.array(["false", "true"], TEXT))
        values = Numerals(part).values(style)
        if part.null_count < min(flags.null_count, np.isnan(values).sum()):
            return column
    if flags.null_count == cells.null_count < len(cells):
        return flags.cast(pa.bool_())
    if keep_codes and _has_codes(cells):
        return column
    with suppress(pa.ArrowInvalid):  # a float would round a long whole number
        return cells.cast(pa.int64())
    return _as_written(values, cells, style)


def nullable_text(cells: pa.Array) -> pa.Array:
    text = as_text(cells)
    return pc.if_else(pa.array(lengths(text) == 0), None, text)


def _natural(numerals: Numerals, style: Style) -> pa.Array:
    """Whole numbers, numbers, true and false, or else text."""
    if numerals.is_typed:
        return _whole_if_possible(numerals.values(style))
    if numerals.flags() is not None:
        return pa.array(numerals.flags() == 1)
    text = as_text(numerals.cells)
    for part in (Numerals(text[:100]), numerals):  # most text shows itself at once
        values = part.values(style)
        unread = text[: len(values)].filter(pa.array(np.isnan(values)))
        if not pc.all(pc.is_in(unread, pa.array(_NO_NUMBER)), min_count=0).as_py():
            return nullable_text(text)
    return (
        nullable_text(text)
        if len(unread) == len(text) or _has_codes(text)
        else _as_written(values, text, style)
    )


def _has_codes(text: pa.Array) -> bool:
    """Reading 007 or a long account number as a number would change it."""
    suspects = text.filter(pc.or_(pc.starts_with(text, "0"), pa.array(lengths(text) >= 16)))
    return bool(pc.any(pc.match_substring_regex(suspects, r"^(0\d+|\d{16,})$")).as_py())


def _as_written(values: Floats, text: pa.Array, style: Style) -> pa.Array:
    has_decimals = ord(style.mark or ".") in buffers(text)[1]
    return pa.array(values, from_pandas=True) if has_decimals else _whole_if_possible(values)


def _whole_if_possible(values: Floats) -> pa.Array:
    numbers = pa.array(values, from_pandas=True)
    try:
        return numbers.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers

"""CSV and its relatives. Arrow reads the cells as text; Python's reader only finds and explains lines."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from governance.data.faults import Mask, too_large
from governance.data.sources.source import (
    FAR_ROWS,
    HEAD_ROWS,
    Header,
    LaidOut,
    Row,
    column_names,
    find_header,
    refuse_far_header,
    unreadable,
)
from governance.data.text import MISSING_MARKS, TEXT, as_text, contiguous, lengths

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 2**20
_TAIL_BYTES = 2**16
_OPEN_QUOTE = (
    'A quote opens in this row and does not close with its cell. Close it, or double it ("") inside quotes.'
)
_BACKSLASH = """\nA backslash does not escape a quote. From Spark, write with option("escape", '"')."""


class Delimited(LaidOut):
    def __init__(self, content: bytes, file: str, wanted: Collection[str]) -> None:
        """`content` is UTF-8."""
        self.file = file
        lines = content[:_HEAD_BYTES].splitlines(keepends=True)
        head = b"".join(lines[:HEAD_ROWS])
        marks = [mark for mark in _SEPARATORS if mark.encode() in head] or ","
        heads = {mark: _split(lines[:HEAD_ROWS], mark) for mark in marks}
        fits = {mark: find_header([row for row, _ in rows], wanted) for mark, rows in heads.items()}
        self.separator = max(fits, key=lambda mark: fits[mark][0])
        (matches, *_), at = fits[self.separator]
        if matches <= 0:
            _refuse_other_layouts(lines, wanted, file)
        if matches < 0:
            raise _no_table(content, file)
        rows, ends = zip(*heads[self.separator], strict=True)
        names = column_names(rows, at, file)
        self.header = Header(file, names, ends[at], False, self.separator == ",")
        # Some programs end each row with a separator, and not always the header too.
        first = next((row for row in rows[at + 1 :] if "".join(row).strip()), rows[at])
        fits_header = len(first) >= len(names) and not "".join(first[len(names) :]).strip()
        self.width = len(first if fits_header else rows[at])
        self.named = len(names) if len(rows[at]) < self.width else self.width
        self.above, self.start = ends[at], sum(map(len, lines[: ends[at]]))
        self.quoted = content.find(b'"', self.start) >= 0
        # Spaces after the separators of the header are layout. Arrow has no option to skip them.
        self.padded = f"{self.separator} ".encode() in lines[ends[at] - 1] and not any(
            f"{self.separator} " in name for name in names
        )
        if self.quoted and f'{self.separator} "'.encode() in head[self.start :]:
            spaces = f'(?<={re.escape(self.separator)}) +(?=")'.encode()
            content = content[: self.start] + re.sub(spaces, b"", content[self.start :])
        self.content, self.end, self.rows = content, self._end(content), 0

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        columns = None
        with suppress(pa.ArrowInvalid):
            columns = self._parse(positions)
        if columns is None or _blank_rows(columns).any():
            try:
                columns = self._filled(positions)
            except pa.ArrowInvalid as error:
                self._refuse_broken_row()
                raise unreadable("This file cannot be read as a table.", self.file, rows=error) from None
        self.rows = len(columns[0])
        # Arrow lets an unclosed quote swallow the rows after it.
        if self.quoted and (self._count(b'"') % 2 or not self._row_per_line):
            self._refuse_broken_row()
        return list(map(as_text, columns)) if self.padded else columns

    def quoted_marks(self, position: int, column: pa.Array) -> Mask | None:
        """R quotes text and leaves a missing value bare, so "NA" is Namibia and NA is missing."""
        if not self.quoted:
            return None
        marks = pc.is_in(column, pa.array(MISSING_MARKS, TEXT))
        if not (present := column.filter(marks).unique().to_pylist()):
            return None
        if not any(f'"{mark}"'.encode() in self.content for mark in present):
            others = column.filter(pc.invert(marks)).unique()[:20].to_pylist()
            plain = [each for each in others if each and not set(each) & {self.separator, '"', "\n"}]
            quotes_all = plain and all(f'"{each}"'.encode() in self.content for each in plain)
            return np.zeros(len(column), bool) if quotes_all else None
        [again] = self._filled([position], bare=MISSING_MARKS)
        return np.asarray(pc.and_(marks, again.is_valid()))

    def lines(self, rows: Sequence[int]) -> list[int]:
        if self._row_per_line:
            return [self.above + 1 + row for row in rows]
        records = enumerate(islice(self._records(), max(rows) + 1))
        lines = {row: line for row, (line, _) in records if row in rows}
        return [lines[row] for row in rows]

    def cells(self, row: int) -> Row:
        if row == self.rows - 1:
            last = self.content[max(self.start, self.end - _TAIL_BYTES) : self.end].splitlines()[-1]
            if last.count(b'"') % 2 == 0:
                return next(csv.reader([last.decode(errors="replace")], delimiter=self.separator))
        return next(islice(self._records(), row, None))[1]

    def _is_filler(self, line: str) -> bool:
        return bool(re.fullmatch(rf'(?:[ \t\x1a{self.separator}]|""|```)*+', line))

    @cached_property
    def _row_per_line(self) -> bool:
        return self.rows == self._count(b"\n") + 1

    def _count(self, part: bytes) -> int:
        return self.content.count(part, self.start, self.end)

    def _end(self, content: bytes) -> int:
        """Where the last row ends."""
        end = len(content)
        for line in reversed(content[max(self.start, end - _TAIL_BYTES) :].splitlines(keepends=True)):
            if not self._is_filler((text := line.rstrip(b"\r\n")).decode(errors="replace")):
                return end - len(line) + len(text)
            end -= len(line)
        return end

    def _filled(self, positions: Sequence[int], bare: Collection[str] = ()) -> list[pa.Array]:
        """Without the lines that hold nothing. A row is kept if any cell is filled, be it read or not."""
        columns = self._parse(positions, bare, ragged=True)
        if _blank_rows(columns).any():
            filled = pa.array(~_blank_rows(self._parse(range(self.named), ragged=True)))
            columns = [column.filter(filled) for column in columns]
        return columns

    def _parse(
        self, positions: Sequence[int], bare: Collection[str] = (), *, ragged: bool = False
    ) -> list[pa.Array]:
        """The texts in `bare` are null unless they are quoted. `ragged` skips empty rows of another width."""
        if self.start >= self.end:
            return [pa.nulls(0, TEXT) for _ in positions]
        names = [str(at) for at in (*positions, *range(self.named, self.width))]
        skip = (lambda row: "skip" if self._is_filler(row.text) else "error") if ragged else None
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.content)[self.start : self.end]),
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(self.width))), use_threads=not ragged),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=self.quoted, invalid_row_handler=skip
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, TEXT),
                null_values=list(bare),
                strings_can_be_null=bool(bare),
                quoted_strings_can_be_null=False,
            ),
        )
        columns = list(map(contiguous, table.columns))
        if any(lengths(as_text(column)).any() for column in columns[len(positions) :]):
            raise pa.ArrowInvalid("A row has more cells than the header.")
        return columns[: len(positions)]

    def _records(self, *, strict: bool = False) -> Iterator[tuple[int, Row]]:
        """Each row with its first line."""
        stream = io.BytesIO(self.content)
        stream.seek(self.start)
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        reader, line = csv.reader(text, delimiter=self.separator, strict=strict), self.above + 1
        try:
            for row in reader:
                if "".join(row).strip(" \t\x1a`"):
                    yield line, row
                line = self.above + 1 + reader.line_num
        except csv.Error as error:
            if "field limit" not in str(error):
                escaped = _BACKSLASH if b'\\"' in self.content else ""
                raise unreadable(_OPEN_QUOTE + escaped, self.file, line) from None
            message = (
                f"A quote never closes, or a cell is over the limit of {csv.field_size_limit():,} bytes."
            )
            raise too_large(message, self.file, line) from None

    def _refuse_broken_row(self) -> None:
        for line, row in self._records(strict=True):
            joined = self.separator.join(row)
            if len(row) < self.width:
                message = (
                    f"This row is cut off: it has {len(row)} of {self.width} cells. Complete it or remove it."
                )
                raise unreadable(message, self.file, line, joined)
            if len(row) > self.width or "".join(row[self.named :]).strip():
                message = "This row has more cells than the header. Put quotes around a value such as 1,234."
                if len(row) == self.width + 1 and all(
                    len(other) == len(row) for _, other in islice(self._records(), HEAD_ROWS)
                ):
                    message += "\nIf the first cells are R's row names, write it with row.names = FALSE."
                raise unreadable(message, self.file, line, joined)
            if "\n" in joined and {part.count(self.separator) for part in joined.split("\n")} == {
                len(row) - 1
            }:
                raise unreadable(_OPEN_QUOTE, self.file, line)


def _split(lines: Sequence[bytes], separator: str) -> list[tuple[Row, int]]:
    """The rows of these lines, each with its last line."""
    reader = csv.reader(
        (line.decode(errors="replace") for line in lines), delimiter=separator, skipinitialspace=True
    )
    rows: list[tuple[Row, int]] = []
    with suppress(csv.Error):  # reading in full explains it
        rows.extend((row, reader.line_num) for row in reader)
    return rows


def _refuse_other_layouts(lines: Sequence[bytes], wanted: Collection[str], file: str) -> None:
    """For a file in whose first rows none of the wanted names was found."""
    for mark in _SEPARATORS:
        refuse_far_header([row for row, _ in _split(lines[:FAR_ROWS], mark)], wanted, file)
    if find_header([row for row, _ in _split(lines[:1], " ")], wanted)[0][0] > 1:
        message = (
            "The columns are set apart by spaces, as by R's write.table, which also adds row names. "
            "Save it with commas, as by write.csv."
        )
        raise unreadable(message, file, 1)


def _no_table(content: bytes, file: str) -> Exception:
    if content.strip(b' \t\r\n,;|"'):
        message = (
            f"There are no column names in the first {HEAD_ROWS} lines, or a cell is over the size limit."
        )
        return unreadable(message, file)
    return unreadable("This file is empty: it has no rows. Export it again.", file)


def _blank_rows(columns: Sequence[pa.Array]) -> Mask:
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        blank &= lengths(as_text(column)) == 0
        if not blank.any():
            break
    return blank

"""One sheet of a workbook."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from governance.data.faults import MAX_SHEET_CELLS, MAX_SPARSE_CELLS, check_unpacked, too_large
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
from governance.data.text import from_cells
from governance.errors import DataError, Problem
from governance.wording import Names, listed, suggestion

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)([0-9]+)"')
_FILLED_CELL = re.compile(rb' r="([A-Z]+)([0-9]+)"[^>/]*+>')


class Workbook(LaidOut):
    def __init__(self, path: Path, wanted: Collection[str], sheet_name: str | None) -> None:
        file = str(path)
        try:
            _check_size(path)
            with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
                sheet = _choose(book, wanted, sheet_name, file)
        except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
            message = "This workbook is damaged, has a password, or is some other kind of archive."
            raise unreadable(f"{message} Save the table as xlsx or CSV.", file, rows=error) from None
        head = _head(sheet)
        (matches, *_), at = find_header(head, wanted)
        if matches <= 0 and sheet.start:
            refuse_far_header(_head(sheet, FAR_ROWS), wanted, file)
        if matches < 0:
            raise unreadable(f"The sheet '{sheet.name}' is empty: it has no rows.", file)
        self.header = Header(file, column_names(head, at, file), at + 1, typed=False)
        self.grid: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
        self.merged = sheet.merged_cell_ranges or []
        self.filled = [row for row in range(at + 1, len(self.grid)) if _has_content(self.grid[row])]

    def read(self, positions: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        for (top, left), (bottom, _) in self.merged:
            if left not in numbers and top < len(self.grid) and left < len(self.header.names):
                for row in self.grid[top + 1 : bottom + 1]:  # a merged label stands for all its rows
                    row[left] = self.grid[top][left]
        rows = [self.grid[row] for row in self.filled]
        return [from_cells([_value(row[at]) for row in rows], numbers=at in numbers) for at in positions]

    def lines(self, rows: Sequence[int]) -> list[int]:
        return [self.filled[row] + 1 for row in rows]

    def cells(self, row: int) -> Row:
        return _texts(self.grid[self.filled[row]])


def _choose(book: CalamineWorkbook, wanted: Collection[str], name: str | None, file: str) -> CalamineSheet:
    if name:
        if not (found := Names(book.sheet_names).find(name)):
            message = f"There is no sheet '{name}'. {suggestion(name, book.sheet_names)}"
            raise DataError(Problem("unknown-sheet", message, file))
        return book.get_sheet_by_index(found[0], load_merged_cells=True)
    visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(each, load_merged_cells=True) for each in visible or book.sheet_names]
    if not sheets:
        raise unreadable("This workbook is empty: it has no sheets.", file)
    fits = [find_header(_head(sheet), wanted)[0] for sheet in sheets]
    scores = [(matches, 0 if wanted else width > 1) for matches, _, width in fits]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores) > (0, 0):
        choices = listed(f"'{sheet.name}'" for sheet in best)
        message = f"The data could be on sheet {choices}. Name one in data.sheet."
        raise DataError(Problem("unknown-sheet", message, file))
    return best[0]


def _head(sheet: CalamineSheet, rows: int = HEAD_ROWS) -> list[Row]:
    return list(map(_texts, sheet.to_python(False, rows))) if sheet.start else []


def _value(cell: object) -> object:
    return cell.value if type(cell) is CellError else cell


def _texts(cells: Sequence[object]) -> Row:
    return ["" if cell is None else str(_value(cell)).removesuffix(".0") for cell in cells]


def _has_content(cells: Sequence[object]) -> bool:
    for cell in cells:  # noqa: SIM110 (any() would double the time that this takes on a large sheet)
        if cell is not None and (type(cell) is not str or cell.strip()):
            return True
    return False


def _check_size(path: Path) -> None:
    """A sheet is held as a full grid, so one stray cell far from the table could take all memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(part.file_size for part in archive.infolist()), path.stat().st_size, str(path))
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            # A filled cell takes some 30 bytes, so a span of more cells than bytes is nearly all empty.
            size = archive.getinfo(name).file_size
            most = min(max(size, MAX_SPARSE_CELLS), MAX_SHEET_CELLS)
            with archive.open(name) as part:
                declared = _LAST_CELL.findall(part.read(4096))
            if size > MAX_SPARSE_CELLS and 0 < _area(declared) <= most:
                continue
            if _area(match.groups() for match in _FILLED_CELL.finditer(archive.read(name))) > most:
                message = (
                    f"A sheet spans over {most:,} cells, which is the limit for one of its size. "
                    "Delete stray cells far from the table, or save it as CSV."
                )
                raise too_large(message, str(path))


def _area(cells: Iterable[tuple[bytes, ...]]) -> int:
    last_rows = {cell[0]: cell[1] for cell in cells}  # cells come row by row
    letters = max(last_rows, key=lambda column: (len(column), column), default=b"")
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
    return int(width * max(map(int, last_rows.values()), default=0))

"""Which reader a path or an object needs. A file's first bytes decide, and never its name."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from governance.data.faults import check_unpacked
from governance.data.sources import columnar
from governance.data.sources.delimited import Delimited
from governance.data.sources.source import Source, unreadable
from governance.errors import Problem, SpecError
from governance.files import as_utf8

_READERS: dict[bytes, Callable[[Path], Source]] = {
    rb"ARROW1": columnar.read_feather,
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": columnar.Stata,
    rb"\x00{12}\xc2\xea\x81\x60": lambda path: columnar.read_sas(path, "sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": lambda path: columnar.read_sas(path, "xport"),
}


def library_of(data: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(data).__mro__}


def open_source(data: Any, wanted: Collection[str] = (), sheet: str | None = None) -> Source:
    """`wanted` names columns, by which the header row and the sheet are found."""
    if not isinstance(data, str | PathLike):
        return _open_frame(data)
    path = Path(data).expanduser()
    try:
        return _open_file(path, wanted, sheet)
    except OSError as error:
        raise unreadable(f"Cannot read this file: {error.strerror}.", str(path)) from None


def is_parquet(path: Path) -> bool:
    return path.is_dir() or columnar.signature(path).startswith(b"PAR1")


def _open_file(path: Path, wanted: Collection[str], sheet: str | None) -> Source:
    if (path / columnar.DELTA_LOG).is_dir():
        return columnar.Delta(path)
    if is_parquet(path):
        return columnar.read_parquet(path)
    start = columnar.signature(path)
    for pattern, read in _READERS.items():
        if re.match(pattern, start):
            return read(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from governance.data.sources.workbook import Workbook

        return Workbook(path, wanted, sheet)
    content = as_utf8(saved := _unpacked(path) if start.startswith(b"\x1f\x8b") else _whole(path))
    if content is None or content[:100].count(0) > 25:  # as in UTF-16 with no byte order mark
        raise unreadable(
            "This is not a table in any format that can be read. Save it as UTF-8 CSV.", str(path)
        )
    was_1252 = len(content) > len(saved) and not saved.startswith((b"\xff\xfe", b"\xfe\xff"))
    if was_1252 and re.search(rb"\xc3[\x80-\xbf]", saved):  # one name would become two
        raise unreadable("Some rows are UTF-8 and some are Windows-1252. Save them all as UTF-8.", str(path))
    if re.match(rb'\s*\{\s*"', content):
        return columnar.read_json_lines(content, str(path))
    if re.match(rb'\s*\[\s*\{\s*"', content):
        message = (
            'This is one JSON array. Save it as JSON Lines, as by to_json(orient="records", lines=True).'
        )
        raise unreadable(message, str(path))
    return Delimited(content, str(path), wanted)


def _whole(path: Path) -> bytes:
    check_unpacked(path.stat().st_size, path.stat().st_size, str(path))
    return path.read_bytes()


def _unpacked(path: Path) -> bytes:
    content = io.BytesIO()
    try:
        with path.open("rb") as packed, gzip.open(packed) as stream:
            while content.write(stream.read(2**22)):
                check_unpacked(content.tell(), packed.tell(), str(path))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        message = "This gzip file is damaged or cut off. Copy it again."
        raise unreadable(message, str(path), rows=error) from None
    return content.getvalue()


def _open_frame(data: Any) -> Source:
    if "pandas" in library_of(data) and hasattr(data, "columns") and hasattr(data, "iloc"):
        return columnar.PandasFrame(data)
    if hasattr(data, "collect_schema") and "polars" in library_of(data):
        return columnar.PolarsFrame(data)
    if hasattr(data, "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # a single column is a stream too
            return columnar.ArrowTable(pa.table(data))
    message = (
        "data takes a path, a pandas, polars or Spark frame, or a table with __arrow_c_stream__, "
        f"and not {type(data).__name__}."
    )
    raise SpecError(Problem("bad-value", message))

"""The file that `--rows` writes: the one output that names rows."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from governance.files import replacing

# What a spreadsheet would run: = + - @ or their full-width forms, even after blanks. An id that opens
# with an apostrophe gets another, so that no two ids become one and dropping the first undoes it all.
_FORMULA = r"^(?:[\s\p{Z}\p{C}]*[-=+@\x{FF0B}\x{FF0D}\x{FF1D}\x{FF20}]|['\t\r\n])"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"  # without it, Excel reads UTF-8 in the local code page


def write_rows(table: pa.Table, path: Path) -> None:
    """Parquet, with the ids untouched, if the name ends in .parquet; otherwise CSV for a spreadsheet."""
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            parquet.write_table(table, file, use_dictionary=False)
        else:
            from pyarrow import csv

            file.write(_BYTE_ORDER_MARK)
            columns = [_as_text(column) for column in table.columns]
            csv.write_csv(pa.table(columns, table.column_names), file)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_primitive(column.type):
        return column
    texts = column.cast(pa.large_string())
    if not pc.any(pc.match_substring_regex(texts, _FORMULA)).as_py():
        return texts
    return pc.replace_substring_regex(texts, _FORMULA, r"'\0")

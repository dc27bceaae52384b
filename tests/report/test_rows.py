import csv
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from governance.report.rows import write_rows

FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r=1", "\u00a0=1", "\uff1d1", "'=1+1"]
ORDINARY = ["007", "a=b", 'say "hi", twice', "two\n=lines", "Zürich 東京"]


def written(table):
    write_rows(table, Path("rows.csv"))
    with Path("rows.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]
)
def test_an_id_that_looks_like_a_formula_stays_text(kind):
    rows = written(pa.table({"id": pa.array(FORMULAS + ORDINARY, kind)}))
    assert [row["id"] for row in rows] == [f"'{text}" for text in FORMULAS] + ORDINARY


def test_numbers_keep_their_sign_and_every_digit():
    errors = [-0.1 - 0.2, 1e-9, 123456789.125]
    assert [float(row["error"]) for row in written(pa.table({"error": errors}))] == errors


def test_excel_is_told_that_the_file_is_utf_8():
    written(pa.table({"id": ["é"]}))
    assert Path("rows.csv").read_bytes() == b'\xef\xbb\xbf"id"\n"\xc3\xa9"\n'


def test_parquet_keeps_the_ids_untouched():
    table = pa.table({"id": FORMULAS})
    write_rows(table, Path("out/rows.PARQUET"))
    assert parquet.read_table("out/rows.PARQUET").equals(table)


def test_a_failed_write_leaves_the_earlier_file():
    Path("rows.csv").write_text("earlier")
    with pytest.raises(pa.ArrowException):
        write_rows(pa.table({"id": [[1, 2]]}), Path("rows.csv"))
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"rows.csv": "earlier"}

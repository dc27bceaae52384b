"""A file as people save it gives the clean file's result, or a refusal with its line."""

import gzip
import re
import sys
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from deltalake import write_deltalake
from hypothesis import given
from hypothesis import strategies as st

from governance.data import faults
from governance.errors import DataError, SpecError
from governance.files import as_utf8
from tests.data.support import labels, load, refusal, refusals, values
from tests.support import claims

CLEAN = "id,region,cost,pred,note\n007,Süd,1200.5,1100.25,a\n7,North,30.25,45.5,b\nNA,Süd,0,12.5,c\n"
KEYS = {"id": "id", "segments": ["region"]}
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "accents apart": CLEAN.replace("ü", "u\u0308"),
    "titles": 'Claims; 2026\nTarget,cost\n"Two\nlines",,\n\n' + CLEAN,
    "header case": " ID ,Region,COST, Pred,note\n" + "".join(ROWS),
    "empty rows": HEADER + ",,,,\n" + ROWS[0] + "  \n\n" + ROWS[1] + '"",""\n' + ROWS[2] + ",,,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": CLEAN.replace("1200.5", '"1,200.5"').replace(",", ", ").replace("1, 2", "1,2"),
    "closing separators": CLEAN.replace("\n", ",\n"),
    "closing separators on rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "index column": "," + HEADER + "".join(f"{at},{row}" for at, row in enumerate(ROWS)),
    "line break in a cell": CLEAN.replace(",b", ',"b\n\nsaid ""no"", twice"'),
    "inches": CLEAN.replace(",b", ',a 5" pipe'),
    "fenced": f"```csv\n{CLEAN}```\n",
    "reordered": HEADER + "".join(reversed(ROWS)).rstrip(),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms_give_the_clean_result(name):
    clean, found = load(CLEAN, data=KEYS), load(SAVED[name], data=KEYS)
    assert (found.digest, found.groups) == (clean.digest, {"region": ("North", "Süd")})
    assert dict(zip(found.ids.to_pylist(), values(found), strict=True)) == {
        "007": 1200.5,
        "7": 30.25,
        "NA": 0,
    }


@pytest.mark.parametrize(
    ("text", "code", "line", "cause"),
    [
        (CLEAN + "9,North,12", "unreadable", 5, "cut off"),
        (CLEAN + "9,North,1,200,3,d\n", "unreadable", 5, "more cells"),
        (CLEAN + '9,North,1,2,"never closed\n10,North,1,2,d\n', "unreadable", 5, "quote"),
        (CLEAN + '9,North,1,2,"one\n10,North,1,2,other"\n', "unreadable", 5, "quote"),
        ('note,cost,pred\na,1,2\nb,3,"1,2', "unreadable", 3, "quote"),
        ("cost,pred\n1,2,\n1,200,3\n", "unreadable", 3, "more cells"),
        (CLEAN + "Total,,1230.75,1158.25,\n", "totals-row", 5, "totals"),
        (CLEAN + "Average,,410.25,386,\n", "totals-row", 5, "totals"),
        (CLEAN + ",North total,1230.75,5,\n9,West,1,2,d\n", "totals-row", 5, "totals"),
        (HEADER + "Total,,1230.75,1158.25,\n" + "".join(ROWS), "totals-row", 2, "totals"),
        ("cost,pred\n1,2\n2,3\n3,4\n4,5\n7,6\n17,20\n", "totals-row", 7, "sum of others"),
        (HEADER + ",,USD,USD,\n" + "".join(ROWS), "units-row", 2, "units"),
        (ROWS[0] + HEADER + ROWS[1], "unreadable", 1, "above the column names"),
        (CLEAN.replace("note", "Pred "), "doubled-column", 1, "'pred'"),
        ('Title\n\ncost,pred,note\n1,2,"a\nb"\n\n,,\n3,#N/A,c\n', "not-a-number", 8, "'pred'"),
        ('"cost","pred"\n"1",5,6\n"2",7,8\n', "unreadable", 2, "row names"),
        ('"cost" "pred"\n"1" 5 6\n"2" 7 8\n', "unreadable", 1, "write.table"),
        ("12.5,1e-3\n19.1,2\n", "missing-column", 1, "no header"),
        ("A note\n" * 150 + CLEAN, "unreadable", 151, "header"),
        ('[{"cost": 1, "pred": 2}]', "unreadable", None, "JSON array"),
        ('{"cost": 1, "pred": 2}\n{"cost": 1, "pr', "unreadable", None, "JSON Lines"),
        (b"ARROW1 and no more", "unreadable", None, "Feather"),
        (b"<stata_dta> and no more", "unreadable", None, "Stata"),
        (b"HEADER RECORD*******LIB and no more", "unreadable", None, "SAS"),
        ("", "unreadable", None, "empty"),
        (HEADER, "no-rows", None, "no rows"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "unreadable", None, "cut off"),
        (b"PAR1 and no more", "unreadable", None, "Parquet"),
        (b"PK\x03\x04 and no more", "unreadable", None, "workbook"),
    ],
)
def test_what_would_mislead_is_refused(text, code, line, cause):
    problem = refusal(text)
    assert (problem.code, problem.line) == (code, line)
    assert cause in problem.message


def test_a_row_that_is_blank_only_where_it_is_read_is_not_dropped():
    assert [(each.code, each.line) for each in refusals(CLEAN + "9,North,,,d\n")] == [
        ("missing-value", 5)
    ] * 2


def test_a_category_may_be_called_total():
    assert load("loss,cost,pred\nTotal,5,1\nPartial,2,1\nTotal,9,1\n").rows == 3
    assert load("loss,cost,pred\nTotal,1,9\nPartial,2,1\nTotal,3,4\nPartial,1,1\n").rows == 4


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_late_in_a_large_file(encoding):
    text = "region,cost,pred\n" + f"{'North' * 100},1,2\n" * 21_000 + "Süd,1,2\n"
    assert load(text.encode(encoding), data={"segments": ["region"]}).groups["region"][-1] == "Süd"


@given(st.text("a1,\n é€£ü½“\u2212", max_size=30), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_taken_for_a_code_page(text, encoding):
    assert as_utf8(f"x{text}".encode(encoding)).decode() == f"x{text}"


def test_a_file_with_no_header_leaks_no_row():
    assert all("Smith" not in each.message for each in refusals("Smith,1,2\nJones,3,4\n"))


def test_names_match_across_spaces_and_underscores():
    assert values(load("Paid Cost,pred\n5,1\n", target={"column": "paid_cost"})) == [5]


@given(
    st.lists(st.sampled_from([*',,,;"\n\n\r 12.-\t\0', "ü", "Total", "cost,pred\n", "3,4\n"]), max_size=25)
)
def test_no_text_crashes_the_reader(parts):
    try:
        assert load("cost,pred\n" + "".join(parts)).rows > 0
    except DataError as error:
        assert error.problems  # noqa: PT017


class Stream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


def test_every_source_gives_one_digest():
    frame = claims(300).assign(
        month=lambda table: pd.to_datetime("2026-01-01") + pd.to_timedelta(table.member % 3, "D")
    )
    data = {"id": "id", "cluster": "member", "segments": ["region"], "period": "month"}
    frame.to_csv("t.tsv.gz", sep="\t", index=False)
    frame.to_parquet("t.parquet")
    frame.to_parquet("folder", partition_cols=["region"])
    frame.to_excel("t.xlsx", index=False)
    frame.to_feather("t.feather")
    frame.to_json("t.jsonl.gz", orient="records", lines=True, date_format="iso", date_unit="s")
    frame.astype({"region": "category"}).to_stata("t.dta", write_index=False)
    frame.to_stata("new.dta", version=118)
    pyreadstat.write_xport(frame.astype({"month": str}), "t.xpt", file_format_version=5)
    pl.from_pandas(frame).write_parquet("polars", partition_by="region")
    write_deltalake(
        "delta",
        frame.assign(cost=0.0),
        partition_by=["region"],
        configuration={"delta.enableDeletionVectors": "true"},
    )
    write_deltalake("delta", frame, mode="overwrite")
    tables = [
        Stream(pa.table(frame)),
        *map(Path, ["t.feather", "t.jsonl.gz", "t.dta", "new.dta", "t.xpt", "polars", "delta"]),
        frame.set_index("id").sample(frac=1, random_state=0),
        frame.astype({"region": "category", "member": float, "cost": "Float64", "id": object}),
        frame.assign(month=frame.month.dt.date),
        pl.from_pandas(frame).with_columns(pl.col("region").cast(pl.Categorical)),
        pl.from_pandas(frame).lazy(),
        pa.concat_tables([pa.table(frame)[:7], pa.table(frame)[7:]]),
        *map(Path, ["t.tsv.gz", "t.parquet", "folder", "t.xlsx"]),
    ]
    wanted = load(frame, data=data)
    assert wanted.groups["month"] == ("2026-01-01", "2026-01-02", "2026-01-03")
    assert [load(table, data=data).digest for table in tables] == [wanted.digest] * len(tables)


def test_parquet_files_may_differ_in_type():
    Path("parts").mkdir()
    pd.DataFrame({"cost": [1], "pred": [1]}).to_parquet("parts/a.parquet")
    pd.DataFrame({"cost": [2.5], "pred": [1]}).to_parquet("parts/b.parquet")
    assert values(load(Path("parts"))) == [1, 2.5]


def saved(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"cost": [1.0], "pred": [2.0]} | columns).to_parquet(path)
    return Path(path)


def test_a_files_own_column_wins_over_its_folders_name():
    file = saved("top/region=all/a.parquet", Region=["east"])
    for path in (file, *file.parents[:2]):
        assert labels(load(path, data={"segments": ["region"]})) == ["east"]


def test_folder_keys_are_text():
    for key in ("01", "1", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"):
        saved(f"top/region={key}/a.parquet")
    Path("top/_SUCCESS").touch()
    assert labels(load(Path("top"), data={"segments": ["region"]})) == ["01", "1", "(missing)", "a/b"]


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
def test_no_part_of_a_versioned_table_is_read_as_parquet(log):
    file = saved("lake/table/data/day=1/a.parquet")
    Path("lake/table", log).parent.mkdir()
    Path("lake/table", log).touch()
    for path in (file, *file.parents[:2], Path("lake")):
        assert "deleted" in refusal(path).message


@pytest.mark.parametrize("name", ["_west.parquet", "_temporary/0/a.parquet", ".old.parquet"])
def test_no_file_with_rows_is_skipped(name):
    saved("top/east.parquet"), saved(f"top/{name}")
    assert name in refusal(Path("top")).message


def test_delta_without_its_library(monkeypatch):
    write_deltalake("delta", claims(5))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "'delta' extra" in refusal(Path("delta")).message


def test_the_missing_values_of_stata_and_sas_are_missing_and_zero_is_zero():
    frame = pd.DataFrame({"region": ["", "west"], "cost": [0.0, 2.0], "pred": 1.0, "gap": [1.0, None]})
    frame = frame.assign(note="x" * 80)
    frame.to_stata("t.dta")
    pyreadstat.write_xport(frame, "t.xpt", file_format_version=5)
    for path in map(Path, ["t.dta", "t.xpt"]):
        sample = load(path, data={"segments": ["region"]})
        assert (values(sample), labels(sample)) == ([0, 2], ["(missing)", "west"])
        assert refusal(path, model={"column": "gap"}).code == "missing-value"


def test_an_id_that_became_a_float_is_named_as_the_cause():
    assert "exponent" in refusal("id,cost,pred\n4E+15,1,1\n4E+15,2,1\n", data={"id": "id"}).message


def test_bytes_and_long_whole_numbers_keep_their_meaning():
    table = pa.table({"region": [b"West"], "cost": [b"7"], "pred": [1]})
    sample = load(table, data={"segments": ["region"]})
    assert (labels(sample), values(sample)) == (["West"], [7])
    frame = pd.DataFrame({"id": pd.Series([2**60 + 1, 1.5], dtype=object), "cost": 1, "pred": 1})
    assert load(frame, data={"id": "id"}).ids.to_pylist() == [str(2**60 + 1), "1.5"]


def test_data_that_is_absent_or_no_table():
    assert "No such file" in refusal().message
    with pytest.raises(SpecError, match=r"data\.path"):
        load(data={"path": None})
    with pytest.raises(SpecError, match="not list"):
        load([1, 2])


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save("book.xlsx")
    return Path("book.xlsx")


def test_a_sheet_is_found_by_its_columns():
    table = [["Claims"], [], [None, "id", "region", "cost", "pred"], [None, 7, "West", 1.234, 1], []]
    table += [[None, "007", None, "2,5", 2], [None, 8, date(2026, 1, 2), 3, 3]]
    sample = load(workbook("C4:C6", notes=[["cost", "in USD"]], empty=[], data=table), data=KEYS)
    assert (sample.ids.to_pylist(), values(sample)) == (["7", "007", "8"], [1.234, 2.5, 3])
    assert labels(sample) == ["West", "West", "2026-01-02"]


def test_two_sheets_that_fit_need_a_choice():
    path = workbook(train=[["cost", "pred"], [1, 1]], test=[["cost", "pred"], [2, 1]])
    assert "data.sheet" in refusal(path).message
    assert values(load(path, data={"sheet": "Test"})) == [2]
    assert "Did you mean 'test'" in refusal(path, data={"sheet": "tests"}).message


@pytest.mark.parametrize("cell", ["#DIV/0!", True, date(2026, 1, 2)])
def test_a_bad_cell_in_a_sheet_is_named_by_its_row(cell):
    problem = refusal(workbook(data=[[], ["cost", "pred"], [1, 1], [], [cell, 1]]))
    assert (problem.code, problem.line) == ("not-a-number", 5)


@pytest.mark.parametrize("cell", ["XFD1048576", "AU1048576", "XFD3000"])
def test_a_stray_far_cell_is_refused_before_the_grid_is_made(cell):
    book = openpyxl.load_workbook(workbook(data=[["cost", "pred"], [1, 1]]))
    book.active[cell] = 1
    book.save("book.xlsx")
    assert refusal(Path("book.xlsx")).code == "too-large"


def test_a_sheet_that_only_claims_to_be_huge_is_read():
    with (
        zipfile.ZipFile(workbook(data=[["cost", "pred"], [1, 1]])) as old,
        zipfile.ZipFile("new.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1:XFD1048576"', old.read(name))
            )
    assert load(Path("new.xlsx")).rows == 1


def test_limits(monkeypatch):
    wide = ",".join(map(str, range(faults.MAX_COLUMNS)))
    assert "columns" in refusal(f"cost,pred,{wide}\n").message
    assert refusal(f"id,cost,pred\n{'x' * 1001},1,2\n", data={"id": "id"}).code == "too-large"
    assert refusal(f"note,cost,pred\n{'x' * 3_000_000},1,2\n").code == "too-large"
    monkeypatch.setattr(faults, "_ALWAYS_UNPACKED", 1000)
    assert "unpacks" in refusal(gzip.compress(b"cost,pred\n" + b"1,2\n" * 1_000_000, mtime=0)).message
    assert "unpacks" in refusal(workbook(data=[["x" * 30_000 + str(row)] for row in range(400)])).message

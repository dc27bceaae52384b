"""Tables as reporting tools and warehouses export them."""

import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from governance import DataError, SpecError, check
from governance.spec.load import load_spec
from tests.data.support import labels, load, refusal, values
from tests.support import QUEUE, claims, governance, write_spec


@pytest.mark.parametrize(("grand_total", "shuffled"), [(False, False), (True, False), (True, True)])
def test_subtotals_with_no_label_are_refused(grand_total, shuffled):
    frame = claims(3000)[["region", "cost", "pred"]]
    sums = frame.groupby("region", as_index=False).sum()
    rows = pd.concat([frame, sums]).sort_values("region", kind="stable")
    rows = pd.concat([rows, frame[["cost", "pred"]].sum().to_frame().T][: 1 + grand_total])
    assert refusal(rows.sample(frac=1, random_state=0) if shuffled else rows).code == "totals-row"


def test_a_sum_of_a_few_rows_above_is_no_subtotal():
    assert load(pd.DataFrame({"cost": [5, 5, 10, 0, 20, 7, 9], "pred": [4, 4, 8, 0, 16, 6, 9]})).rows == 7


def test_points_that_may_mark_thousands_are_refused_between_commas_too():
    amounts = np.random.default_rng(0).integers(1, 3000, (200, 2))

    def written(form):
        return "cost,pred\n" + "".join(f"{form(cost)},{form(pred)}\n" for cost, pred in amounts)

    grouped = written(lambda amount: f"{amount:,}".replace(",", "."))
    with pytest.raises(DataError, match=r"data\.decimal"):
        load(grouped)
    assert values(load(grouped, data={"decimal": ","})) == amounts[:, 0].tolist()
    assert (
        values(load(written(lambda amount: f"{amount % 900 + 1:.3f}"))) == (amounts[:, 0] % 900 + 1).tolist()
    )


@pytest.mark.parametrize("mark", ["NULL", r"\N", "#N/A", "."])
@pytest.mark.parametrize(
    "spec", [{"data": {"cluster": "site"}}, {"uses": {"review_queue": QUEUE | {"capacity_per": ["site"]}}}]
)
def test_a_mark_for_a_missing_value_is_no_cluster_or_queue(mark, spec):
    def table(missing):
        return claims(100).assign(site=["NA", "EU", "EU", missing] * 25)

    assert refusal(table(mark), **spec).message == refusal(table(None), **spec).message
    assert load(table("AS"), **spec).rows == 100


def test_integers_that_arrow_lacks():
    frame = polars.from_pandas(claims(50))
    wide = frame.with_columns(polars.col("member").cast(polars.Int128))
    assert load(wide, data={"cluster": "member"}).digest == load(frame, data={"cluster": "member"}).digest


def test_each_refusal_names_its_cause():
    Path("parts").mkdir()
    claims(5).to_csv("parts/part-0.csv")
    assert "part-0.csv is not that" in refusal(data={"path": "parts"}).message
    assert "backslash" in refusal('cost,pred,note\n1,2,"a \\"b"\n3,4,"c"\n5,6,"d"\n').message
    assert "UTF-8" in refusal(claims(5).to_csv().encode("utf-16-le")).message
    assert "version 8" in refusal(b"HEADER RECORD*******LIBV8   HEADER RECORD!!!!!!!".ljust(80)).message
    with pytest.raises(SpecError, match="not Styler"):
        load(claims(5).style)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "require:\n  \u2013 metric: auc\n    at_least: 0.7\n",
            "Line 2 starts with a word processor's en dash",
        ),
        ('path: "C:\\Users\\me\\claims.csv"\n', "single quotes"),
    ],
)
def test_so_does_one_of_a_pasted_spec(text, cause):
    Path("spec.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(SpecError, match=cause):
        load_spec("spec.yaml")


@pytest.mark.parametrize("index", [False, True])
def test_a_period_in_parquet_has_the_frames_labels(index):
    frame = claims(600).assign(month=pd.period_range("2026-01", periods=3, freq="M").repeat(200))
    (frame.set_index("month") if index else frame).to_parquet("data.parquet")
    spec = write_spec(data={"path": "data.parquet", "period": "month"})
    expected = check(spec, data=frame, tracking=False).to_dict()
    fresh = json.loads(governance("check", spec, "--no-tracking", "--format", "json").stdout)
    assert list(fresh["uses"]["review_queue"]["segments"]["month"]) == ["2026-01", "2026-02", "2026-03"]
    assert fresh["digests"] == check(spec, tracking=False).to_dict()["digests"] == expected["digests"]


@pytest.mark.parametrize("rows", range(40, 46))
def test_a_sas_transport_file_keeps_its_last_rows(rows):
    frame = claims(rows)[["cost", "pred"]].assign(state=["District of Columbia", *["TX"] * (rows - 1)])
    pyreadstat.write_xport(frame, "t.xpt", file_format_version=5)
    assert values(load(Path("t.xpt"))) == pytest.approx(frame["cost"].tolist())


def test_stata_labels_matter_only_in_the_columns_that_are_used():
    frame = pd.DataFrame(
        {"cost": [0, 5], "pred": [1, 2], "coded": [1, 999], "unused": [1, 2], "region": [1, 2]}
    )
    named = {
        "coded": {999: "Not known"},
        "unused": {1: "Other", 2: "Other"},
        "region": {1: "east", 2: "west"},
    }
    pyreadstat.write_dta(frame, "t.dta", variable_value_labels=named)
    assert labels(load(Path("t.dta"), data={"segments": ["region"]})) == ["east", "west"]
    assert refusal(Path("t.dta"), target={"column": "coded"}).code == "not-a-number"


def test_sparks_timestamps_reach_the_year_9999():
    table = pa.table({"cost": [1], "pred": [1], "region": [datetime(9999, 12, 31)]})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert labels(load(Path("t.parquet"), data={"segments": ["region"]})) == ["9999-12-31"]


def test_consecutive_ids_in_a_parquet_files_index():
    pd.DataFrame({"cost": [1, 2], "pred": 1}, pd.RangeIndex(7, 9, name="id")).to_parquet("t.parquet")
    assert load(Path("t.parquet"), data={"id": "id"}).ids.to_pylist() == ["7", "8"]
    pd.DataFrame({"cost": 1, "pred": 1, "id": "a"}, pd.RangeIndex(1, name="ID")).to_parquet("t.parquet")
    assert load(Path("t.parquet"), data={"id": "id"}).ids.to_pylist() == ["a"]


def test_rows_in_two_encodings_are_refused():
    row = "Zürich,1,1\n"
    assert "Windows-1252" in refusal(f"region,cost,pred\n{row}".encode() + row.encode("cp1252")).message
    assert load(f"region,cost,pred\n{'胃' * 90},1,1\n".encode("utf-16")).rows == 1


@pytest.mark.parametrize(
    ("cells", "is_gap"),
    [
        (["1", "2", "NA"], True),
        (['"EU"', '"APAC"', "NA"], True),
        (["EU", "APAC", "NaN"], True),
        (["EU", '"Asia, Pacific"', "NA"], False),
        (['"Europe, Middle East"', '"Asia, Pacific"', "NA"], False),
        (['"EU"', '"APAC"', '"NA"'], False),
    ],
)
@pytest.mark.parametrize(
    "spec", [{"data": {"cluster": "site"}}, {"uses": {"review_queue": QUEUE | {"capacity_per": ["site"]}}}]
)
def test_a_gap_that_r_wrote_is_no_queue_and_no_person(cells, is_gap, spec):
    text = "site,cost,pred\n" + "".join(f"{cell},{cost},1\n" for cell in cells for cost in (0, 5000))
    assert refusal(text, **spec).code == "missing-value" if is_gap else load(text, **spec).rows == 6


@pytest.mark.parametrize("form", ["%m/%d/%Y 12:00:00 AM", "%d%b%Y:00:00:00", "%d.%m.%Y 00:00"])
def test_dates_with_a_time_of_day_are_in_order(form):
    days = pd.to_datetime(["2024-10-31", "2025-01-31", "2025-02-28"]).strftime(form)
    sample = load(pd.DataFrame({"region": days, "cost": 1, "pred": 1}), data={"segments": ["region"]})
    assert list(sample.groups["region"]) == list(days)

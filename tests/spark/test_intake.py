"""Spark gives the Sample, the checks and the messages that the in-memory engine gives."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from governance import version
from governance.data import digest
from governance.data.load import load_sample
from governance.errors import SpecError
from governance.spec.load import load_spec
from governance.table import parts
from tests.data.support import EVENT, load, refusal, refusals
from tests.data.test_contracts import expect, schema, suite, where
from tests.support import claims, write_spec

KEYS = {"id": "id", "cluster": "member", "segments": ["region"]}


def assert_same(found, wanted):
    for part in ("rows", "digest", "groups", "checks", "findings", "contract_digests", "has_outcomes"):
        assert getattr(found, part) == getattr(wanted, part), part
    ours, theirs = (
        pd.DataFrame(wanted.table.columns),
        pd.concat(pd.DataFrame(part.columns) for part in found.table.parts),
    )
    assert ours.dtypes.to_dict() == theirs.dtypes.to_dict()
    assert sorted(ours.itertuples(index=False)) == sorted(theirs[ours.columns].itertuples(index=False))


def messages(problems):
    return [(problem.code, problem.message) for problem in problems]


def test_untidy_columns_give_the_same_sample(distributed, monkeypatch, either_intake):
    monkeypatch.setattr(parts, "PART_ROWS", 200)
    monkeypatch.setattr(digest, "BUCKET_ROWS", 100)
    frame = claims(600)
    frame = frame.assign(
        cost=[Decimal(f"{cost:.2f}") for cost in frame.cost],
        pred=[f"${value:,.2f}" for value in frame.pred],
        prior=frame.prior.astype("float32"),
        region=frame.region.where(frame.index % 7 > 0, "NORTH ").where(frame.index % 11 > 0, None),
        month=pd.to_datetime("2026-01-01") + pd.to_timedelta(frame.index % 2, "D"),
        **{"Case Weight.1": frame.index % 3},
    )
    spec = {
        "data": KEYS | {"weight": "case weight.1", "period": "month"},
        "baselines": {"prior": {"column": "prior", "output": "amount"}},
    }
    assert_same(load(distributed(frame), **spec), load(frame, **spec))


def test_rows_with_no_id_and_few_values(distributed, monkeypatch, either_intake):
    monkeypatch.setattr(parts, "PART_ROWS", 200)
    frame = pd.DataFrame({"back": np.arange(500) % 3 == 0, "pred": np.arange(500) % 5})
    assert_same(load(distributed(frame), **EVENT), load(frame, **EVENT))


def test_parquet_and_catalog_tables_with_joins(spark):
    frame = claims(200).assign(id=np.arange(200), region=["01", "1", "20", "007"] * 50)
    frame[["id", "region", "cost"]].to_parquet("data [1]", partition_cols=["region"])
    frame[["id", "member"]].astype(float)[::-1].to_parquet("members.parquet")
    frame[["id", "pred"]].to_csv("scores.csv", sep=";", decimal=",", index=False)
    data = KEYS | {"path": "data [1]", "join": ["members.parquet", "scores.csv"]}
    wanted = load(data=data)
    assert_same(load(data=data, engine="spark"), wanted)
    spark.createDataFrame(pa.table(frame)).createOrReplaceTempView("held_out")
    assert load(data=KEYS | {"path": "held_out"}, engine="spark").digest == wanted.digest
    assert "catalog table" in refusal(data={"path": "absent"}, engine="spark").message


def test_faults_have_the_same_messages(distributed, either_intake):
    frame = claims(60)
    frame.loc[[3, 40], "pred"] = np.nan
    frame.loc[5, "cost"] = np.inf
    frame.loc[[7, 8, 50], "id"] = "twice"
    problems = refusals(distributed(frame), data=KEYS)
    assert messages(problems) == messages(refusals(frame, data=KEYS))
    assert "claim-0000040" in problems[1].rows
    assert refusal(distributed(frame).limit(0), data=KEYS).code == "no-rows"


@pytest.mark.parametrize("part_rows", [4, 1000])
def test_a_join_is_one_to_one(distributed, monkeypatch, part_rows):
    monkeypatch.setattr(parts, "PART_ROWS", part_rows)
    frame = claims(20)
    frame.loc[[8, 9, 10], "id"] = None
    pd.concat([frame[1:], frame[5:6], frame[5:7], frame[:1].assign(id="new"), frame[:1].assign(id="new")])[
        ["id", "pred"]
    ].to_parquet("scores.parquet")
    main, data = frame.drop(columns="pred"), {"id": "id", "join": ["scores.parquet"]}
    assert messages(refusals(distributed(main), data=data)) == messages(refusals(main, data=data))


def contracts(severity):
    columns = {
        "prior": {
            "dtype": "float64",
            "less_than": {"max_value": 900, "raise_warning": severity == "warning"},
        },
        "member": {"unique": severity != "warning"},
    }
    expectations = [
        expect(
            "column_values_to_be_between",
            severity,
            column="pred",
            max_value=900,
            row_condition=where("region", "==", "west"),
        ),
        expect("column_values_to_be_between", column="gaps", max_value=1),
        expect("column_mean_to_be_between", severity, column="cost", max_value=5),
        expect("column_values_to_be_unique", severity, column="member"),
        expect("column_values_to_be_of_type", column="prior", type_="float64"),
        expect("table_column_count_to_equal", value=7),
        expect("table_row_count_to_equal", value=90),
    ]
    return {
        "id": "id",
        "contracts": schema({"columns": columns})["contracts"] + suite(*expectations)["contracts"],
    }


def test_contracts_hold_on_spark(distributed):
    frame = claims(90).assign(gaps=[0.5, np.nan] * 45)
    frame["pred"] = frame.pred.map("${:,.2f}".format)
    table = distributed(frame).fillna(float("nan"), "gaps")
    assert_same(load(table, data=contracts("warning")), load(frame, data=contracts("warning")))
    problems = refusals(table, data=contracts("critical"))
    assert len(problems) == 5
    assert messages(problems) == messages(refusals(frame, data=contracts("critical")))


@pytest.mark.parametrize(
    "contract",
    [
        lambda: schema("columns: {region: {unique_values_eq: [north]}}"),
        lambda: schema("index: [{dtype: int64, less_than: 5}]"),
        lambda: suite(expect("column_values_to_be_increasing", column="cost")),
        lambda: suite(
            expect("column_values_to_be_null", column="cost", row_condition=where("region", "==", "it's"))
        ),
    ],
)
def test_a_check_that_cannot_run_there_is_an_error(distributed, contract):
    assert "Spark" in refusal(distributed(claims(5)), data=contract()).message


def test_what_the_engine_does_not_take(distributed):
    with pytest.raises(SpecError, match="Parquet or a catalog table"):
        load("cost,pred\n1,2\n", engine="spark")
    with pytest.raises(SpecError, match="does not load models"):
        load(distributed(claims(5)), predict=len)


@pytest.mark.parametrize("columns", [["id", "member", "cost", "pred"], ["id", "pred"]])
def test_a_monitored_batch_with_outcomes_and_without(distributed, columns):
    frame, data = claims(300)[columns], {"id": "id", "cluster": "member" if "member" in columns else None}
    spec = load_spec(write_spec(data=data))
    found = load_sample(spec, distributed(frame), monitored=True)
    assert_same(found, load_sample(spec, frame, monitored=True))
    assert found.has_outcomes == ("cost" in columns)


def test_the_executors_must_have_this_version(distributed, monkeypatch):
    monkeypatch.setattr(version, "VERSION", "0.0.1")
    with pytest.raises(SpecError, match=r"Install 0\.0\.1 there"):
        load(distributed(claims(5)))


def test_a_contract_does_not_take_a_joined_file_s_na_for_a_value(distributed):
    frame = claims(20)
    frame[["id"]].assign(plan=["gold", "NA"] * 10).to_csv("plans.csv", index=False)
    data = {"id": "id", "join": ["plans.csv"], **schema({"columns": {"plan": {"nullable": False}}})}
    assert "save the file as Parquet" in refusal(distributed(frame), data=data).message

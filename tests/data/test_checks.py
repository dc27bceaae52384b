"""The checks that follow from the spec, labels, joins and fresh predictions."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from governance.data import MISSING_GROUP
from tests.data.support import EVENT, labels, load, refusal, refusals, values
from tests.support import QUEUE, claims, governance, write_spec

SEGMENTS = {"segments": ["region"]}


def event(positive):
    return EVENT | {"target": EVENT["target"] | {"positive": positive}}


def grouped(column):
    return load(pd.DataFrame({"region": column, "cost": 1, "pred": 2}), data=SEGMENTS)


def test_every_fault_is_reported_in_one_run():
    text = "id,member,w,e,cost,pred\na,m,1,1,1,1\na,,-1,0,1,\n,m,1,1,inf,1\n"
    problems = refusals(text, data={"id": "id", "cluster": "member", "weight": "w", "exposure": "e"})
    assert [(each.code, each.message.split("'")[1], each.line) for each in problems] == [
        ("not-a-number", "cost", 4),
        ("missing-value", "pred", 3),
        ("bad-weight", "w", 3),
        ("bad-exposure", "e", 3),
        ("missing-value", "member", 3),
        ("missing-value", "id", 4),
        ("duplicate-id", "id", 3),
    ]


def test_the_environment_cannot_switch_checks_off():
    Path("data.csv").write_text("id,cost,pred\nK7,1,\nK7,3000,1\n")
    off = {"PANDERA_VALIDATION_ENABLED": "False", "PANDERA_VALIDATION_DEPTH": "SCHEMA_ONLY"}
    done = governance("check", write_spec(data={"id": "id"}), "--no-tracking", env=off)
    assert done.returncode == 2
    assert "is missing" in done.stderr
    assert "must be unique" in done.stderr
    assert "Warning" not in done.stderr


def test_loading_leaves_the_frame_and_the_environment_alone():
    frame, environment = claims(50), dict(os.environ)
    sample = load(frame, data={"id": "id", **SEGMENTS})
    assert frame.equals(claims(50))
    assert dict(os.environ) == environment
    assert {("unique", "id"), ("finite numbers", "pred")} <= {
        (each.check, each.column) for each in sample.checks
    }


def test_a_probability_lies_between_0_and_1():
    spec = EVENT | {"model": {"output": "probability"}}
    assert values(load("back,pred\n1,1\n0,0\n0,0.5\n", **spec), "prediction_0") == [1, 0, 0.5]
    assert refusal("back,pred\n1,1.01\n0,0\n", **spec).code == "not-a-probability"


@pytest.mark.parametrize("column", [[1, 0], [True, False], [0.0, 0.0]])
def test_class_labels_are_no_probabilities(column):
    frame = pd.DataFrame({"back": [1, 0], "pred": column, "sound": [0.9, 0.2]})
    problem = refusal(frame, **EVENT | {"model": {"output": "probability"}})
    assert (problem.code, "predict_proba" in problem.message) == ("class-labels", True)
    rule = {"rule": {"column": "pred", "output": "probability"}}
    assert (
        refusal(frame, baselines=rule, **EVENT | {"model": {"column": "sound", "output": "score"}}).code
        == "class-labels"
    )
    assert load(frame, **EVENT).rows == 2


def need(positive=1):
    return {"need": {"column": "poor", "positive": positive, "definition": "Rates own health poor"}}


def test_need_is_read_like_an_event_target_and_is_in_the_digest():
    def read(cells, how=load):
        frame = pd.DataFrame({"poor": cells, "cost": [1, 3000, 5], "pred": 1})
        return how(frame, data=need(), uses={"review_queue": QUEUE})

    assert values(read(["Yes", "no", "1.0"]), "need") == [1, 0, 1]
    assert read(["Yes", "no", "1.0"]).digest == read([1, 0, 1]).digest != read([1, 1, 0]).digest
    codes = [read(cells, refusal).code for cells in ([1, None, 0], ["1", ".", "0"], [1, 2, 0], [0, 0, 0])]
    assert codes == ["missing-value", "missing-value", "not-two-classes", "one-class"]


def queued(how=load, **columns):
    frame = pd.DataFrame(columns).assign(pred=1, cost=lambda table: table.index % 2 * 3000)
    return how(frame, uses={"review_queue": QUEUE | {"capacity_per": list(columns)}})


def test_each_combination_is_one_queue_however_it_is_spelt():
    sample = queued(site=["b", "a", "B ", "a", "b"], month=["1", "2", "1.0", "1", "2"])
    assert values(sample, "queue") == [2, 1, 2, 0, 3]
    assert sample.table.columns["queue"].dtype == np.int32
    assert sample.groups == {}
    assert sample.digest == queued(site=list("babab"), month=[1, 2, 1, 1, 2]).digest
    assert sample.digest != queued(site=list("babab"), month=[1, 2, 2, 1, 2]).digest


@pytest.mark.parametrize("gap", [None, " ", "."])
def test_a_row_in_no_queue_is_refused(gap):
    assert queued(refusal, site=["a", gap, "NA"]).code == "missing-value"


def test_many_queues(monkeypatch):
    rows = np.arange(40_000)
    assert values(queued(nurse=rows), "queue") == rows.tolist()
    assert values(queued(site=rows // 200, day=rows % 200), "queue") == rows.tolist()
    monkeypatch.setattr("governance.data.batch.MAX_QUEUES", 300)
    monkeypatch.setattr("governance.data.labels.MAX_QUEUES", 300)
    assert queued(refusal, site=rows // 200, day=rows % 200).code == "too-many-groups"
    assert queued(refusal, nurse=rows).code == "too-many-groups"


def test_rows_of_weight_0_are_checked_counted_and_digested_but_not_measured():
    text, spec = "id,w,cost,pred\na,2,1,1\nb,0,{},1\nc,1,3,1\n", {"data": {"id": "id", "weight": "w"}}
    sample = load(text.format(2), **spec)
    assert (sample.rows, values(sample), sample.ids.to_pylist()) == (3, [1, 3], ["a", "c"])
    assert load(text.format(9), **spec).digest != sample.digest
    assert refusal(text.format(""), **spec).code == "missing-value"
    assert refusal(text.format(9000), uses={"review_queue": QUEUE}, **spec).code == "one-class"
    assert "every row" in refusal("id,w,cost,pred\na,0,1,1\n", **spec).message


@pytest.mark.parametrize(("costs", "word"), [((1, 1999.99), "No row"), ((2000, 3000), "Every row")])
def test_a_queue_needs_both_classes(costs, word):
    frame = pd.DataFrame({"cost": costs, "pred": 1})
    message = refusal(frame, uses={"review_queue": QUEUE}).message
    assert word in message
    assert "2,000 USD" in message
    assert load(frame).rows == 2


@pytest.mark.parametrize(
    ("column", "positive"),
    [
        (["Yes", "NO", " y"], "yes"),
        ([True, False, True], "1"),
        ([1.0, 0.0, 1.0], "true"),
        (["1,0", "0", "1.00"], "1"),
        ([0, 1, 0], "0"),
        (["Fraud", "clear", "FRAUD"], "fraud"),
        (["unknown", "known", "Unknown"], "unknown"),
    ],
)
def test_event_labels(column, positive):
    assert values(load(pd.DataFrame({"back": column, "pred": 1}), **event(positive))) == [1, 0, 1]


@pytest.mark.parametrize(
    ("column", "code", "quoted"),
    [
        ([1, 0.7, 0.7, 0], "not-two-classes", "0.7"),
        (["1", "pending", "0"], "not-two-classes", "pending"),
        (["1", "NA"], "missing-value", "NA"),
        (["1", "."], "missing-value", "."),
        (["1", ".a"], "missing-value", ".a"),
        (["1", "None", "None"], "not-two-classes", "None"),
        ([1, None, 0], "missing-value", "row 2"),
        (["sick", "well"], "one-class", "well"),
        (np.arange(30_000), "not-two-classes", "more"),
    ],
)
def test_an_event_is_never_guessed(column, code, quoted):
    problem = refusal(pd.DataFrame({"back": column, "pred": 1}), **EVENT)
    assert problem.code == code
    assert quoted in problem.rows


@pytest.mark.parametrize(
    ("column", "order"),
    [
        ([10, 2.5, None, -1], ["-1", "2.5", "10", MISSING_GROUP]),
        (["10.0", "2", "", "007"], ["2", "007", "10", MISSING_GROUP]),
        (["band 10", "Band 2", "NA"], ["Band 2", "band 10", "NA"]),
        (["13/01/2026", "02/12/2025"], ["2025-12-02", "2026-01-13"]),
        (["01/02/2026", "01/12/2025"], ["01/12/2025", "01/02/2026"]),
        (["Feb 2026", "Jan 2026", "Dec 2025"], ["Dec 2025", "Jan 2026", "Feb 2026"]),
        (["FEB25", "JAN25", None, "DEC24"], ["DEC24", "JAN25", "FEB25", MISSING_GROUP]),
        (["2025-Apr", "2025-Jan"], ["2025-Jan", "2025-Apr"]),
        (["1Q26", "4Q25"], ["4Q25", "1Q26"]),
        (["Q1 2026", "Q4 2025"], ["Q4 2025", "Q1 2026"]),
        (["2026-01-02T00:00:00", "2026-01-01 08:30"], ["2026-01-01 08:30:00", "2026-01-02"]),
        (["TRUE", "False"], ["false", "true"]),
        (pd.PeriodIndex(["2026-02", None, "2025-11"], freq="M"), ["2025-11", "2026-02", MISSING_GROUP]),
        (pd.cut([70, 7], [0, 9, 65, 99]), ["(0, 9]", "(65, 99]"]),
        ([None, None], [MISSING_GROUP]),
        (pd.Categorical([5, 3], categories=range(30_000)), ["3", "5"]),
    ],
)
def test_labels_come_in_their_natural_order(column, order):
    assert list(grouped(column).groups["region"]) == order


def test_spellings_of_a_label_are_one_group_and_a_finding():
    sample = grouped(["north ", "North", "NORTH", "North", "South"])
    assert labels(sample) == ["North"] * 4 + ["South"]
    assert [finding.code for finding in sample.findings] == ["labels-merged"]
    assert not grouped(["North", "South"]).findings


@pytest.mark.parametrize("count", [1001, 30_000])
def test_too_many_groups(count):
    assert len(grouped(range(1000)).groups["region"]) == 1000
    frame = pd.DataFrame({"region": range(count), "cost": 1, "pred": 2})
    assert refusal(frame, data=SEGMENTS).code == "too-many-groups"


def test_clusters_are_equal_where_their_text_is():
    sample = load("m,cost,pred\n12,1,1\n012,1,1\n12.0,1,1\n13,1,1\n", data={"cluster": "m"})
    assert pd.factorize(sample.table.columns["cluster"])[0].tolist() == [0, 1, 0, 2]


def test_a_monitored_batch_may_have_no_event_or_no_outcomes():
    frame, spec = claims(9).assign(cost=1, poor=0), {"uses": {"review_queue": QUEUE}, "monitored": True}
    quiet = load(frame, data={"cluster": "member", **need()}, **spec)
    assert (quiet.has_outcomes, values(quiet, "member")) == (True, values(quiet, "cluster"))
    early = load(frame[["id", "pred"]], data={"id": "id", **need()}, **spec)
    assert (early.has_outcomes, values(early), len(set(values(early, "member")))) == (False, [0] * 9, 9)
    assert refusal(frame.assign(cost=None), **spec).code == "missing-value"


JOIN = {"id": "id", "join": ["scores.csv"]}


def test_a_join_matches_on_id_and_each_file_keeps_its_own_style():
    Path("scores.csv").write_text("PRED,ID\n0.125,3\n1.250,1\n2.5,2\n")
    sample = load("id;cost\n1;1.000\n2;2,5\n3;3\n", data=JOIN | {"decimal": ","})
    assert (values(sample), values(sample, "prediction_0")) == ([1000, 2.5, 3], [1.25, 2.5, 0.125])
    whole = pd.DataFrame({"id": [1, 2, 3], "cost": [1000, 2.5, 3], "pred": [1.25, 2.5, 0.125]})
    assert load(whole, data={"id": "id"}).digest == sample.digest
    assert load(whole.drop(columns="pred"), data=JOIN).digest == sample.digest


@pytest.mark.parametrize(
    ("scores", "wanted"),
    [
        ("id,pred\nb,1\n", [("unmatched-id", "data.csv", 2)]),
        ("id,pred\nb,1\na,1\nc,1\n", [("unmatched-id", "scores.csv", 4)]),
        ("id,pred\nb,1\na,1\nb,2\n", [("duplicate-id", "scores.csv", 4)]),
        ("id,pred\na,1\na,2\n", [("unmatched-id", "data.csv", 3), ("duplicate-id", "scores.csv", 3)]),
        ("id,pred\nb,oops\na,1\n", [("not-a-number", "scores.csv", 2)]),
        ("id,pred,cost\na,1,1\nb,1,1\n", [("doubled-column", "scores.csv", 1)]),
        ("key,pred\na,1\nb,1\n", [("missing-column", "scores.csv", 1)]),
    ],
)
def test_a_join_is_one_to_one(scores, wanted):
    Path("scores.csv").write_text(scores)
    assert [
        (each.code, each.file, each.line) for each in refusals("id,cost\na,1\nb,2\n", data=JOIN)
    ] == wanted


def test_a_model_sees_natural_types_and_neither_the_target_nor_old_predictions():
    seen = []

    def predict(features):
        seen.append(features)
        return features[["paid"]] * 2

    text = "zip;age;paid;smoker;cost;pred\n01234;30;1.000,5;true;1;stale\n99999;41;2;FALSE;2;stale\n"
    assert values(load(text, predict=predict), "prediction_0") == [2001, 4]
    kinds = {"zip": str(pd.Series(["text"]).dtype), "age": "int64", "paid": "float64", "smoker": "bool"}
    assert seen[0].dtypes.astype(str).to_dict() == kinds


def test_a_model_sees_the_callers_own_frame():
    frame = claims(20).drop(columns="pred").astype({"region": "category"}).set_index("id")

    def predict(features):
        assert features.equals(frame.drop(columns="cost"))
        return features.prior.sort_values()

    assert values(load(frame, predict=predict, data={"id": "id"}), "prediction_0") == frame.prior.tolist()


@pytest.mark.parametrize(
    ("predict", "code"),
    [
        (lambda features: [1], "predict"),
        (lambda features: np.ones((3, 2)), "predict"),
        (lambda features: features["absent"], "predict"),
        (lambda features: [1, np.nan, 1], "missing-value"),
        (lambda features: ["high"] * 3, "not-a-number"),
    ],
)
def test_fresh_predictions_are_checked(predict, code):
    assert refusal(claims(3), predict=predict).code == code

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import governance
from governance import EvidenceError, GateError, SpecError, check
from governance.errors import as_problems
from tests.support import COST, QUEUE, ROOT, claims, write_spec


def result(at_least=0.55, **spec):
    uses = {"review_queue": QUEUE | {"require": [{"metric": "auc", "at_least": at_least}]}}
    return check(write_spec(**{"uses": uses} | spec), data=claims(), tracking=False)


def test_nothing_is_written_unless_asked_and_the_frame_is_left_alone():
    frame = claims()
    assert check(write_spec(), data=frame, tracking=False).verdict == "pass"
    assert [path.name for path in Path().iterdir()] == ["spec.yaml"]
    assert frame.equals(claims())


def test_only_a_pass_is_true_and_raises_nothing():
    passed = result()
    assert passed
    passed.raise_for_verdict()
    for at_least, code in ((0.99, 1), (passed.cite("auc", "ranking").value, 4)):
        assert not result(at_least)
        with pytest.raises(GateError, match="AUC is") as raised:
            result(at_least).raise_for_verdict()
        assert raised.value.exit_code == code


@pytest.mark.parametrize(
    ("metric", "question", "error", "words"),
    [
        ("ROC_AUC", "dollar_accuracy", EvidenceError, "AUC is not evidence of dollar accuracy"),
        ("rmse", "dollar_accuracy", EvidenceError, "No declared use"),
        ("brier", "probability_accuracy", EvidenceError, "output: probability"),
        ("net_value", "queue_yield", SpecError, "economics"),
        ("auk", "ranking", SpecError, "Did you mean 'auc'"),
    ],
)
def test_cite_refuses(metric, question, error, words):
    with pytest.raises(error, match=words):
        result().cite(metric, question)


def test_wrong_evidence_is_raised_before_data_is_opened():
    spec = write_spec(statements=[{"asserts": "dollar_accuracy", "cites": ["auc"]}])
    for call in (lambda: check(spec, tracking=False), lambda: governance.lint(spec)):
        with pytest.raises(EvidenceError):
            call()


def test_a_document_of_the_spec_is_held_to_the_rule_and_to_the_figures():
    Path("card.md").write_text("The AUC of 0.91 shows that the predicted claim amounts are accurate.")
    with pytest.raises(EvidenceError, match=r"card\.md:1"):
        check(write_spec(documents=["card.md"]), tracking=False)
    Path("card.md").write_text("The model has an AUC of 0.99.")
    found = result(documents=["card.md"])
    assert found.verdict == "pass"
    assert "0.99" in found.assessment.warnings[0].message


def test_the_files_name_no_row_and_open_again():
    found = check(
        write_spec(data={"id": "id", "segments": ["region"]}), data=claims(), tracking=False, out="out"
    )
    assert json.loads(Path("out/assessment.json").read_text()) == found.to_dict()
    assert governance.load_assessment("out/assessment.json") == found
    assert sorted(path.name for path in Path("out").iterdir()) == ["assessment.json", "report.html"]
    assert all("claim-000" not in path.read_text() for path in Path("out").iterdir())


def test_an_error_leaves_no_earlier_pass_in_the_folder():
    spec = write_spec(data={"id": "id"})
    check(spec, data=claims(), tracking=False, out="out")
    with pytest.raises(governance.DataError, match="claim-0000001"):
        check(spec, data=pd.concat([claims(), claims(2)]), tracking=False, out="out")
    saved = Path("out/assessment.json").read_text()
    assert json.loads(saved)["verdict"] == "error"
    assert "claim-000" not in saved
    assert not Path("out/report.html").exists()


def test_an_assessment_in_format_1_opens_whole():
    stored = ROOT / "tests" / "interfaces" / "assessment-format-1.json"
    old = json.loads(stored.read_text())
    assert without_added_fields(governance.load_assessment(stored).to_dict(), old) == old


def without_added_fields(new, old):
    if isinstance(old, dict):
        return {key: without_added_fields(new[key], old[key]) for key in old}
    if isinstance(old, list):
        return [without_added_fields(*pair) for pair in zip(new, old, strict=True)]
    return new


def test_rows_for_a_queue_share_the_slots_at_a_tie():
    frame = pd.DataFrame({"id": list("abcde"), "cost": [5000, 1, 2, 3000, 4], "pred": [5, 1, 9, 5, 5]})
    spec = write_spec(data={"id": "id"}, uses={"review_queue": QUEUE | {"capacity": 2}})
    check(spec, data=frame, tracking=False, rows="rows.csv")
    rows = pd.read_csv("rows.csv")
    assert list(rows) == ["id", "observed", "predicted", "rank", "queue_share"]
    assert (list(rows["id"]), list(rows["rank"])) == (list("cadeb"), [1, 2, 2, 2, 5])
    assert list(rows["queue_share"]) == pytest.approx([1, 1 / 3, 1 / 3, 1 / 3, 0])


def test_rows_for_costs_start_with_the_worst_miss():
    frame = pd.DataFrame({"cost": [10, 500, 30], "pred": [20, 100, 900]})
    check(write_spec(uses={"cost_estimation": COST}), data=frame, tracking=False, rows="rows.csv")
    rows = pd.read_csv("rows.csv")
    assert (list(rows), list(rows["error"])) == (["row", "observed", "predicted", "error"], [-870, 400, -10])


def test_rows_never_overwrite_an_input():
    claims().to_csv("data.csv")
    with pytest.raises(SpecError, match="overwrite"):
        check(write_spec(), tracking=False, rows="./data.csv")
    assert len(pd.read_csv("data.csv")) == 2000
    with pytest.raises(SpecError, match="folder of data"):
        check(write_spec(), data="parts", tracking=False, rows="parts/rows.parquet")


def test_a_failed_assert_says_why():
    with pytest.raises(AssertionError, match=r"review_queue: fail\. AUC is"):
        assert result(0.99)


def test_a_spec_may_be_a_mapping():
    claims().to_csv("data.csv")
    mapping = yaml.safe_load(write_spec().read_text())
    mapping["data"]["path"], mapping["target"]["high_cost_threshold"] = Path("data.csv"), np.int64(2000)
    assert (
        check(mapping, tracking=False).assessment.uses == check("spec.yaml", tracking=False).assessment.uses
    )
    with pytest.raises(SpecError, match=r"^the spec: 'modle' is not a key"):
        check(mapping | {"modle": 1}, tracking=False)


def test_a_notebook_gets_a_table_and_safe_html():
    spec = {"data": {"segments": ["region"]}, "baselines": {"old": {"column": "prior", "output": "amount"}}}
    found = result(model={"name": "<script>x"}, **spec)
    figures = found.to_frame().query("metric == 'auc'").fillna("").set_index(["baseline", "group"])["value"]
    rows = claims().assign(event=lambda it: it["cost"] >= 2000)
    north = rows.query("region == 'north'")
    expected = [
        roc_auc_score(it["event"], it[name])
        for it, name in ((rows, "pred"), (rows, "prior"), (north, "pred"))
    ]
    assert [figures["", ""], figures["old", ""], figures["", "north"]] == pytest.approx(expected)
    assert "<svg" in (html := found._repr_html_()) or "<img" in html
    assert "<script" not in html


def test_running_out_of_memory_is_named():
    (problem,) = as_problems(pa.ArrowMemoryError("malloc of size 64 failed"))
    assert (problem.code, "out of memory" in problem.message) == ("out-of-memory", True)


def test_every_public_name_exists():
    assert all(getattr(governance, name) for name in governance.__all__)


def test_a_table_given_as_a_spec_is_refused():
    with pytest.raises(governance.SpecError, match="as data="):
        governance.check(write_spec(), claims())

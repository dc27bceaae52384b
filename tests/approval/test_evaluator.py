from pathlib import Path

import mlflow
import pytest
from mlflow.exceptions import MlflowException
from mlflow.models import MetricThreshold, make_metric

import governance
from governance.mlflow_io.evaluator import GovernanceEvaluator
from tests import support
from tests.approval.sites import COST, QUEUE, save_model
from tests.support import claims, write_spec


@pytest.fixture(autouse=True)
def tracking(plain, monkeypatch, scratch_folder):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", plain.tracking)
    write_spec()


def evaluate(model=None, use=QUEUE, **options):
    defaults = {"data": claims(600), "evaluators": "governance", "evaluator_config": {"spec": "spec.yaml"}}
    return mlflow.models.evaluate(model, model_type=use, **defaults | options)


def own_metric(name):
    return make_metric(eval_fn=lambda predictions, targets: 1.0, greater_is_better=True, name=name)


@pytest.mark.parametrize("columns", [{}, {"targets": "cost", "predictions": "pred"}])
@pytest.mark.parametrize(("use", "metric"), [(QUEUE, "auc"), (COST, "mae")])
def test_it_returns_and_logs_what_the_engine_found(use, metric, columns):
    result = evaluate(use=use, **columns)
    expected = governance.check("spec.yaml", data=claims(600), tracking=False).assessment
    assert result.metrics[f"{use}/{metric}"] == expected.uses[use].metrics[metric].value
    assert all(key.startswith(f"{use}/") for key in result.metrics)
    run = mlflow.last_active_run()
    assert result.metrics.items() <= run.data.metrics.items()
    assert (run.data.tags["governance.verdict"], run.info.status) == ("pass", "FINISHED")
    assert result.artifacts["assessment"].content["digests"]["data"] == expected.digests.data
    result.save("saved")
    assert mlflow.models.EvaluationResult.load("saved").metrics == result.metrics
    assert mlflow.active_run() is None


def test_a_pipeline_stops_on_the_verdict():
    gate = {f"{QUEUE}/passed": MetricThreshold(threshold=1, greater_is_better=True)}
    mlflow.validate_evaluation_results(gate, evaluate())
    with pytest.raises(MlflowException, match="passed"):
        mlflow.validate_evaluation_results(gate, evaluate(data=claims(25)))  # too few rows to tell


@pytest.mark.parametrize("bound", [False, True])
def test_with_a_model_the_predictions_are_its_own(model, bound):
    write_spec(model={"uri": str(model)} if bound else {})
    found = (
        evaluate(str(model), data=claims(600).drop(columns="pred"), targets="cost")
        .artifacts["assessment"]
        .content
    )
    frame = claims(600).assign(pred=lambda rows: rows.prior)
    assert found["uses"] == governance.check("spec.yaml", data=frame, tracking=False).to_dict()["uses"]
    assert (found["model"]["predictions"], bool(found["digests"]["model"])) == ("reproduced", bound)


@pytest.mark.parametrize("order", [(0.55, 0.99), (0.99, 0.55)])
def test_two_evaluations_of_a_logged_model_leave_the_run_in_agreement(order):
    options = {"data": claims(600)}
    with mlflow.start_run() as run:
        # With a logged model, MLflow logs what the evaluator returns.
        options["model_id"] = mlflow.create_external_model("claims").model_id
        results = []
        for least in order:
            write_spec(uses={QUEUE: support.QUEUE | {"require": [{"metric": "auc", "at_least": least}]}})
            results.append(evaluate(**options))
            options["data"] = claims(600, seed=1)
    parent = mlflow.get_run(run.info.run_id).data
    assert [each.metrics[f"{QUEUE}/passed"] for each in results] == [least < 0.9 for least in order]
    assert (parent.tags["governance.verdict"], parent.metrics[f"{QUEUE}/passed"]) == ("fail", 0)
    assert parent.metrics[f"{QUEUE}/auc"] == results[0].metrics[f"{QUEUE}/auc"]


def test_a_function_and_its_named_output():
    result = evaluate(lambda rows: rows.assign(risk=-rows.prior), predictions="risk", targets="cost")
    assert result.metrics[f"{QUEUE}/auc"] < 0.5
    assert result.metrics[f"{QUEUE}/passed"] == 0


def test_the_model_must_be_the_one_that_the_spec_names(model):
    write_spec(model={"uri": str(model)})
    for other in (str(save_model(Path("other").resolve(), factor=2)), lambda rows: rows.prior):
        with pytest.raises(governance.SpecError, match="which this spec is about"):
            evaluate(other)


@pytest.mark.parametrize(
    ("use", "name"), [(COST, "roc_auc"), (QUEUE, "rmse"), (QUEUE, "brier"), (QUEUE, "f1")]
)
def test_an_extra_metric_that_the_use_does_not_admit(use, name):
    with pytest.raises(governance.EvidenceError):
        evaluate(use=use, extra_metrics=[own_metric(name)])
    run = mlflow.last_active_run()
    assert (run.info.status, run.data.tags["governance.verdict"], run.data.metrics) == ("FAILED", "error", {})


def test_an_admitted_extra_metric_keeps_our_definition():
    assert evaluate(extra_metrics=[own_metric("AUC")]).metrics == evaluate().metrics


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"use": COST}, "does not declare 'cost_estimation'"),
        ({"use": "regressor", "targets": "cost", "predictions": "pred"}, "Give review_queue"),
        ({"predictions": "prior"}, "model.column is 'pred'"),
        ({"targets": "prior"}, "target.column is 'cost'"),
        ({"custom_artifacts": [print]}, "custom_artifacts"),
        ({"extra_metrics": [own_metric("net_value")]}, "needs review_queue.economics"),
        ({"evaluator_config": {"spec": "absent.yaml"}}, "Cannot read"),
    ],
)
def test_a_call_at_odds_with_the_spec(options, why):
    write_spec(uses={QUEUE: support.QUEUE})
    with pytest.raises(governance.SpecError, match=why):
        evaluate(**options)


def test_ten_thousand_rows_of_pandas_are_not_taken_for_a_cut_spark_table():
    assert evaluate(data=claims(10_000)).artifacts["assessment"].content["rows"] == 10_000


@pytest.mark.parametrize("config", [None, {"spec": "theirs.yaml"}, {"spec": {"a": 1}}, {"spec": "\0"}])
def test_other_peoples_calls_are_left_alone(config):
    Path("theirs.yaml").write_text("theirs: true")
    options = {"targets": "cost", "predictions": "pred", "evaluator_config": config}
    options["data"] = claims(100)[["cost", "pred", "prior"]]
    result = evaluate(use="regressor", evaluators=None, **options)
    assert result.metrics == evaluate(use="regressor", evaluators="default", **options).metrics
    assert not any(tag.startswith("governance") for tag in mlflow.last_active_run().data.tags)


def test_a_mistyped_key_is_refused():
    with pytest.raises(governance.SpecError, match="Did you mean 'predict'"):
        evaluate(evaluator_config={"spec": "spec.yaml", "predcit": True})


def test_no_pass_is_logged_on_another_model(model):
    write_spec(model={"uri": str(model)})
    with pytest.raises(governance.SpecError, match="model_id"):
        evaluate(model_id=mlflow.create_external_model("other").model_id)


def test_a_spec_that_only_extends_another_is_known_for_ours():
    Path("child.yaml").write_text("extends: spec.yaml\n")
    assert GovernanceEvaluator.can_evaluate(model_type="regressor", evaluator_config={"spec": "child.yaml"})


def test_the_artifact_is_ours_though_the_caller_took_its_name():
    with mlflow.start_run():
        mlflow.log_text("mine", "assessment.json")
        assert "digests" in mlflow.artifacts.load_dict(evaluate().artifacts["assessment"].uri)

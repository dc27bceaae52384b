"""An `mlflow.models.evaluate` call as an assessment."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow import MlflowException
from mlflow.models import Model
from mlflow.models.evaluation import EvaluationResult
from mlflow.models.evaluation.artifacts import JsonEvaluationArtifact

from governance import evidence
from governance.api.assess import Intake, assess
from governance.api.outputs import RESULT
from governance.api.publish import Destination, metric_values
from governance.errors import DataError, Problem, SpecError
from governance.metrics.registry import find_metric
from governance.mlflow_io.model_files import fetched
from governance.mlflow_io.tracking import StoreRecorder
from governance.spec.load import load_spec
from governance.spec.model import Spec
from governance.wording import listed, suggestion


def evaluate(
    *,
    model_type: Any,
    dataset: Any,
    run_id: str,
    evaluator_config: dict[str, Any],
    model: Any = None,
    predictions: str | None = None,
    extra_metrics: Any = None,
    custom_artifacts: Any = None,
    model_id: str | None = None,
    **_: Any,
) -> Any:
    """The whole spec is assessed and logged. What is returned is about the use in `model_type`."""
    recorder = StoreRecorder(run_id)
    destination = Destination(None, recorder)
    with destination.running([evaluator_config["spec"]]):
        spec = load_spec(evaluator_config["spec"])
        use = _declared(spec, model_type)
        if problems := [
            *_unknown_keys(evaluator_config),
            *_against_extras(spec, use, extra_metrics, custom_artifacts),
            *_mismatches(spec, dataset),
        ]:
            raise evidence.refusal(problems)
        if spec.model.uri and (model is not None or model_id):
            _require_same_model(spec, spec.model.uri, model, model_id)
        predict = _predictor(spec, model, predictions) or bool(evaluator_config.get("predict"))
        manager = evaluator_config.get("env_manager", "local")
        try:
            assessed = assess(spec, Intake(_frame(dataset, run_id), predict=predict, env_manager=manager))
        except DataError as error:
            if not callable(predict) or error.problems[0].code != "predict":
                raise
            hint = "Name the model in model.uri, and it gets the types and categories of its training."
            raise DataError(*error.problems, Problem("predict", hint)) from error.__cause__
        assessment, _files = destination.publish(assessed.assessment, [assessed.spec])
    client, holder = mlflow.MlflowClient(), assessment.mlflow.run_id if assessment.mlflow else run_id
    metrics = {key: value for key, value in metric_values(assessment).items() if key.startswith(f"{use}/")}
    if holder != run_id:  # for a logged model, MLflow logs what is returned over the first result's figures
        recorder.hold(set(metrics))
    aside = f"governance/{RESULT}"  # where it goes if the caller has taken its name
    is_aside = any(each.path == aside for each in client.list_artifacts(holder, "governance"))
    location = f"{client.get_run(holder).info.artifact_uri}/{aside if is_aside else RESULT}"
    artifact = JsonEvaluationArtifact(location, assessment.to_dict())  # type: ignore[no-untyped-call]
    return EvaluationResult(metrics, {"assessment": artifact}, run_id)  # type: ignore[no-untyped-call]


def _declared(spec: Spec, model_type: Any) -> str:
    for use in spec.uses:
        if use == model_type:
            return use
    message = f"model_type is the use to judge, and this spec does not declare {model_type!r}. "
    raise SpecError(
        spec.source.problem("undeclared-use", message + f"Give {listed(spec.uses)}.", "intended_use")
    )


def _unknown_keys(config: dict[str, Any]) -> Iterator[Problem]:
    """With 'predict' mistyped, the verdict would be on the table's column."""
    known = ("spec", "predict", "env_manager")
    for key in (each for each in config if each not in known):
        yield Problem("bad-call", f"evaluator_config has no key '{key}'. {suggestion(str(key), known)}")


def _against_extras(spec: Spec, use: str, extra_metrics: Any, custom_artifacts: Any) -> Iterator[Problem]:
    """An admitted metric is measured anyway, by our definition, so no extra metric's function is run."""
    for extra in extra_metrics or ():
        name = str(getattr(extra, "name", None) or getattr(extra, "__name__", extra))
        if metric := find_metric(name):
            objection = evidence.against_use(metric, use) or evidence.against_output(
                metric, spec.model.output, "the model"
            )
            if not objection and (lacking := spec.lacks(metric)):
                yield spec.source.problem(
                    "missing-key", f"{metric.name} needs {lacking}.", "intended_use", use
                )
        else:
            admitted = [each.name for each in spec.metrics(use, spec.model)]
            objection = f"'{name}' is not a metric that {use} admits. {suggestion(name, admitted)}"
        yield from evidence.problems([objection], "extra_metrics")
    if custom_artifacts:
        yield Problem(
            "bad-call", "This evaluator does not run custom_artifacts. Log them to the run yourself."
        )


def _mismatches(spec: Spec, dataset: Any) -> Iterator[Problem]:
    """Otherwise the call would name one column, and the verdict be about another."""
    named = {
        "target": ("targets", dataset.targets_name, spec.target.column),
        "model": ("predictions", dataset.predictions_name, spec.model.column),
    }
    for section, (argument, given, column) in named.items():
        if given is not None and str(given).strip().casefold() != column.casefold():
            message = f"{argument}={given!r}, but {section}.column is '{column}'. Make them agree."
            yield spec.source.problem("bad-call", message, section, "column")


def _frame(dataset: Any, run_id: str) -> pd.DataFrame:
    """The caller's table again: MLflow takes out the columns that the call names."""
    frame = dataset.features_data
    if not isinstance(frame, pd.DataFrame):
        raise DataError(Problem("bad-call", "The data must be a pandas DataFrame, as a spec names columns."))
    if len(frame) == dataset.SPARK_DATAFRAME_LIMIT and _from_spark(dataset, run_id):
        message = (
            f"MLflow keeps only the first {len(frame):,} rows of a Spark table. "
            "Use governance.check(spec, data=table), which assesses them all."
        )
        raise DataError(Problem("bad-call", message))
    taken = {dataset.targets_name: dataset.labels_data, dataset.predictions_name: dataset.predictions_data}
    return frame.assign(**{name: values for name, values in taken.items() if name is not None})


def _from_spark(dataset: Any, run_id: str) -> bool:
    """The evaluator is not told; but of a pandas table, the run has the exact number of rows."""
    inputs = mlflow.MlflowClient().get_run(run_id).inputs
    logged = [each.dataset for each in inputs.dataset_inputs] if inputs else []
    return not any(each.digest == dataset.digest and "num_rows" in (each.profile or "") for each in logged)


def _predictor(spec: Spec, model: Any, column: str | None) -> Callable[[Any], Any] | bool:
    if model is None:
        return False
    if spec.model.uri:
        return True  # from the files that are hashed: the caller's copy may have been altered in memory

    def predict(features: Any) -> Any:
        output = model.predict(features)
        return output[column] if column and isinstance(output, pd.DataFrame | dict) else output

    return predict


def _uuid_of(model_id: str) -> str | None:
    """Files that were saved first and uploaded later do not name their logged model."""
    with suppress(DataError, MlflowException, OSError), fetched(f"models:/{model_id}", Path.cwd()) as files:
        return Model.load(str(files.folder)).model_uuid
    return None


def _require_same_model(spec: Spec, uri: str, model: Any, model_id: str | None) -> None:
    """MLflow logs the verdict on the model with `model_id`, which is the active one unless it is given."""
    with fetched(uri, spec.source.path.parent) as files:
        named = Model.load(str(files.folder))
    given = getattr(getattr(model, "metadata", None), "model_uuid", None)
    is_other = model is not None and (given is None or given != named.model_uuid)
    if is_other or (
        model_id and model_id != named.model_id and _uuid_of(model_id) != (named.model_uuid or "")
    ):
        which = "The model given to evaluate" if is_other else f"The given or active model_id, {model_id},"
        message = f"{which} is not {uri}, which this spec is about."
        raise SpecError(spec.source.problem("other-model", message, "model", "uri"))

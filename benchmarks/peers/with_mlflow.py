"""The same job with MLflow's own evaluator: both models measured and logged, and a threshold validated."""

import sys

import mlflow
import pandas as pd
from mlflow.models import MetricThreshold

frame = pd.read_csv(sys.argv[1], usecols=["cost", "model", "baseline"])
with mlflow.start_run():
    model, baseline = (
        mlflow.models.evaluate(
            data=frame, targets="cost", predictions=column, model_type="regressor", evaluators="regressor"
        )
        for column in ("model", "baseline")
    )
limit = {"mean_absolute_error": MetricThreshold(threshold=1e9, greater_is_better=False)}
mlflow.validate_evaluation_results(limit, model, baseline)

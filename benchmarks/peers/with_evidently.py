"""The same job with Evidently: its regression report for the model against the baseline, saved as HTML."""

import sys

import pandas as pd
from evidently import DataDefinition, Dataset, Regression, Report
from evidently.presets import RegressionPreset

frame = pd.read_csv(sys.argv[1], usecols=["cost", "model", "baseline"])
definition = DataDefinition(regression=[Regression(target="cost", prediction="prediction")])
model, baseline = (
    Dataset.from_pandas(frame[["cost"]].assign(prediction=frame[column]), data_definition=definition)
    for column in ("model", "baseline")
)
Report([RegressionPreset()]).run(model, baseline).save_html("evidently.html")

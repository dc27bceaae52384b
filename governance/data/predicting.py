"""Predictions made on the spot, which take the place of the model's column."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from governance.data.gathering import Gathered
from governance.data.plan import Plan
from governance.data.sources.frames import from_pandas
from governance.errors import DataError, GovernanceError, Problem

Predict = Callable[[pd.DataFrame], Any]


def with_predictions(gathered: Gathered, plan: Plan, predict: Predict, given: object) -> Gathered:
    """The model sees every column but the target and its own."""
    raw, catalog = gathered.raw, gathered.catalog
    target, model = plan.roles[:2]
    seen = [at for at, name in enumerate(catalog.names.all) if name and at not in (target.at, model.at)]
    own = [at for at in seen if at < len(given.columns)] if isinstance(given, pd.DataFrame) else []
    others = [at for at in seen if catalog.source_of(at) or not isinstance(given, pd.DataFrame)]
    table = pa.table([raw.natural(at) for at in others], names=[catalog.names.all[at] for at in others])
    features = table.to_pandas() if others else pd.DataFrame(index=range(len(raw)))
    if isinstance(given, pd.DataFrame):  # the caller's own dtypes and index stay as they are
        features = pd.concat([given.iloc[:, own], features.set_axis(given.index)], axis="columns")
    column = _predictions(predict, features) if len(raw) else pa.nulls(0, pa.float64())
    return replace(gathered, raw=raw.adding({model.at: column}, {}))


def _predictions(predict: Predict, features: pd.DataFrame) -> pa.Array:
    rows, index = len(features), features.index
    try:
        answer = predict(features)
    except GovernanceError:
        raise
    except Exception as error:  # the model's own code, whose words may quote a row
        message = f"The model could not predict from these columns: it raised {type(error).__name__}."
        raise DataError(Problem("predict", message, rows=str(error)[:1000])) from error
    if isinstance(answer, pd.Series | pd.DataFrame) and _is_reordering(answer.index, index):
        answer = answer.reindex(index)
    values = np.asarray(answer)
    if values.shape not in ((rows,), (rows, 1)):
        message = (
            f"The model must give one prediction for each of {rows:,} rows, and gave {values.shape}."
            "\nFor a classifier, return the probability of the event alone."
        )
        raise DataError(Problem("predict", message))
    return from_pandas(pd.Series(values.ravel()), numbers=True)


def _is_reordering(answered: "pd.Index[Any]", asked: "pd.Index[Any]") -> bool:
    """A fresh 0, 1, 2... says nothing of which row is which."""
    fresh = answered.equals(pd.RangeIndex(len(answered)))
    return (
        not fresh and answered.is_unique and len(answered) == len(asked) and bool(asked.isin(answered).all())
    )

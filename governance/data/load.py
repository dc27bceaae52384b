"""From a spec and its data to a checked Sample."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from governance.data.memory import MemoryTable
from governance.data.sample import MISSING_GROUP, Sample
from governance.errors import DataError, Problem
from governance.metrics import blocks
from governance.spec.model import Spec


def load_sample(
    spec: Spec, data: Any = None, *, engine: str = "pandas", predict: Callable[[Any], Any] | None = None
) -> Sample:
    if data is None or isinstance(data, str | Path):
        path = Path(data) if data else spec.resolve(spec.data.path or "")
        data = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    if predict:
        features = data.drop(columns=[spec.target.column, spec.model.column], errors="ignore")
        data = data.assign(**{spec.model.column: np.asarray(predict(features)).ravel()})
    target = data[spec.target.column]
    outcome = target if spec.target.is_amount else target.astype(str) == spec.target.positive
    named = {blocks.prediction_column(at): each.column for at, each in enumerate(spec.predictors)}
    named |= {blocks.WEIGHT: spec.data.weight or "", blocks.EXPOSURE: spec.data.exposure or ""}
    columns = {key: data[name].to_numpy(float) for key, name in named.items() if name}
    columns[blocks.OUTCOME] = outcome.to_numpy(float)
    if not len(data) or not all(np.isfinite(values).all() for values in columns.values()):
        raise DataError(Problem("not-a-number", "The data needs rows of finite numbers."))
    if spec.data.cluster:
        columns[blocks.CLUSTER] = pd.factorize(data[spec.data.cluster])[0]
    groups = {}
    for at, name in enumerate(spec.data.groupings):
        codes, labels = pd.factorize(data[name], sort=True, use_na_sentinel=False)
        columns[blocks.group_column(at)] = codes.astype(np.int16)
        groups[name] = tuple(MISSING_GROUP if pd.isna(label) else str(label) for label in labels)
    ids = data[spec.data.id].astype(str) if spec.data.id else np.arange(1, len(data) + 1)
    kept = columns.get(blocks.WEIGHT, np.ones(len(data))) > 0
    digest = hashlib.sha256(b"".join(np.sort(values).tobytes() for values in columns.values())).hexdigest()
    table = MemoryTable({key: values[kept] for key, values in columns.items()})
    return Sample(table, len(data), digest, groups, ids=pa.array(ids).filter(pa.array(kept)))

"""Each row's part in the result, for `--rows`. It never enters the Assessment."""

from typing import Any

import numpy as np
import pyarrow as pa

from governance.data.memory import in_memory
from governance.data.sample import Sample
from governance.metrics import terms as t
from governance.metrics.blocks import OUTCOME, prediction_column
from governance.metrics.ranking import Descent
from governance.spec.model import Spec


def row_table(spec: Spec, sample: Sample, queue_size: float | None) -> pa.Table:
    """In the queue's order or, with no queue, from the largest error down."""
    table = in_memory(sample.table, "--rows")
    observed, predicted = table.columns[OUTCOME], table.columns[prediction_column(0)]
    columns: dict[str, Any] = {"id" if spec.data.id else "row": sample.ids}
    columns |= {"observed": observed, "predicted": predicted}
    if spec.intended_use.cost_estimation:
        columns["error"] = observed - predicted
    if queue_size is None:
        return pa.table(columns).take(np.argsort(-np.abs(columns["error"]), kind="stable"))
    column = prediction_column(0)
    ordered = table.descending(column)
    edge = Descent(ordered, column, t.Setting(), (t.CASES,)).ladder(np.array([queue_size])).edge(queue_size)
    order = np.argsort(-predicted, kind="stable")
    rank = np.empty(len(order), np.int64)
    rank[order] = 1 + np.searchsorted(-predicted[order], -predicted[order])  # tied rows share the best rank
    return pa.table(columns | {"rank": rank, "queue_share": edge.slots(predicted)}).take(order)


def stacked(tables: dict[str, pa.Table]) -> pa.Table:
    """Several models' rows in one table, by the model's name."""
    named = [table.add_column(0, "model", pa.repeat(name, len(table))) for name, table in tables.items()]
    return pa.concat_tables(named, promote_options="permissive")

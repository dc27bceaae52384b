"""From a spec and its data to a checked Sample, in one order of steps for either engine."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from governance.assessment import Finding
from governance.data import NEAR_TARGET, Sample, digest
from governance.data.batch import Batch, Tally
from governance.data.contracts import Bound, Contract, Result, bind, digests, enforce, load_contracts
from governance.data.faults import Fault, Origin
from governance.data.gathering import Ids, gather
from governance.data.judgement import Judgement
from governance.data.plan import Catalog, Plan, roles_of
from governance.data.schema import load_pandera
from governance.data.sources import library_of, open_source
from governance.data.sources.source import Header
from governance.errors import Problem, SpecError
from governance.spec.model import Spec
from governance.table.blocks import QUEUE, WEIGHT, Table
from governance.table.memory import MemoryTable
from governance.wording import nearest


class Intake(Protocol):
    """What an engine does at each step. `load_sample` takes them in this order."""

    headers: list[Header]  # of the main table and the joined ones

    def read(self, catalog: Catalog, plan: Plan) -> Tally:
        """Reads and joins the plan's columns, and checks each row."""

    def origin(self, at: int) -> Origin:
        """Of the Catalog's column at that position."""

    def hash(self, judgement: Judgement) -> tuple[Mapping[int, bytes], Fault]:
        """The digest of each bucket, and the rows that repeat an id."""

    def run(self, contract: Bound) -> list[Result]: ...

    def table(self, judgement: Judgement) -> tuple[Table, pa.Array | None]:
        """The rows that count, and `Sample.ids`."""


def load_sample(
    spec: Spec,
    data: Any = None,
    *,
    engine: str = "pandas",
    predict: Any = None,
    monitored: bool = False,
    keeps_ids: bool = True,
) -> Sample:
    """Reads the data, and raises DataError if a check fails.

    `data` is a path or a table, and takes the place of data.path. `predict` has, by predictor number, the
    models that make predictions afresh. A `monitored` batch may have no events, or no outcomes yet.
    Without `keeps_ids`, the ids are checked and hashed, and then let go.
    """
    if engine not in ("pandas", "spark"):
        raise SpecError(Problem("bad-value", f"The engine is pandas or spark, and not '{engine}'."))
    if data is None and not spec.data.path:
        message = "There is no data: give data.path in the spec, --data FILE, or data= in Python."
        raise SpecError(spec.source.problem("missing-key", message, "data"))
    contracts = load_contracts(spec)
    on_spark = engine == "spark" or "pyspark" in library_of(data)
    intake = (
        _on_spark(spec, data, contracts, predict, keeps_ids) if on_spark else _InMemory(spec, data, predict)
    )
    predicted = (0,) if callable(predict) else tuple(predict or ())
    catalog = Catalog(spec, intake.headers, predicted=predicted, monitored=monitored)
    contracts = contracts if catalog.has_outcomes else []
    bound = [bind(contract, catalog) for contract in contracts]
    plan = Plan.of(catalog, [at for each in bound for at in each.columns.values()])
    judgement = Judgement(spec, plan, intake.read(catalog, plan), intake.origin)
    buckets, repeats = intake.hash(judgement)
    checks = judgement.checks(repeats) + enforce(bound, intake.run, intake.origin)
    table, ids = intake.table(judgement)
    queues = judgement.groups[QUEUE].labels if QUEUE in judgement.groups else ()
    sample = judgement.sample(table, buckets, checks, digests(contracts), ids if keeps_ids else None)
    if not catalog.has_outcomes and (near := nearest(spec.target.column, filter(None, catalog.names.all))):
        message = f"If its column '{near}' holds the outcomes, rename that and send the period again."
        sample = replace(sample, findings=(*sample.findings, Finding(NEAR_TARGET, message)))
    return replace(sample, queues=tuple(tuple(label.split("\0")) for label in queues))


def _on_spark(spec: Spec, data: Any, contracts: list[Contract], predict: Any, keeps_ids: bool) -> Intake:
    if predict:
        message = "The Spark engine does not load models. Add the predictions to the table as a column."
        raise SpecError(Problem("predict", message))
    if not find_spec("pyspark"):
        message = "The Spark engine needs pyspark: install model-governance with its 'spark' extra."
        raise SpecError(Problem("no-spark", message))
    from governance.data.spark.intake import OnSpark

    return OnSpark(spec, data, contracts, keeps_ids=keeps_ids)


class _InMemory:
    """The whole table is one batch."""

    def __init__(self, spec: Spec, data: Any, predict: Any) -> None:
        self.data = spec.resolve(spec.data.path or "") if data is None else data
        self.predict, wanted = predict, [role.name for role in roles_of(spec)]
        self.sources = [open_source(self.data, wanted, spec.data.sheet)]
        self.sources += [open_source(spec.resolve(path), wanted) for path in spec.data.join]
        self.headers = [source.header for source in self.sources]

    def read(self, catalog: Catalog, plan: Plan) -> Tally:
        with ThreadPoolExecutor(1) as pool:  # Arrow reads without the GIL, so the slow imports run meanwhile
            reading = pool.submit(gather, self.sources, catalog, plan, everything=bool(self.predict))
            load_pandera()
            self.gathered = reading.result()
        if self.predict:
            from governance.data.predicting import with_predictions

            self.gathered = with_predictions(self.gathered, plan, self.predict, self.data)
        self.batch = Batch(plan, self.gathered.raw, numbered=True)
        return self.batch.tally()

    def origin(self, at: int) -> Origin:
        return self.gathered.origin(at)

    def hash(self, judgement: Judgement) -> tuple[Mapping[int, bytes], Fault]:
        self.columns = columns = self.batch.columns(judgement.groups)
        buckets = digest.hash_buckets(columns, digest.bucket_bits(judgement.tally.rows))
        repeats = Ids(columns[digest.ID]).repeats(buckets) if digest.ID in columns else Fault()
        return {at: bucket.digest for at, bucket in buckets.items()}, repeats

    def run(self, contract: Bound) -> list[Result]:
        return contract.run(self.gathered.raw, self.batch.rows)

    def table(self, judgement: Judgement) -> tuple[Table, pa.Array]:
        table, rows = judgement.plan.table_columns(self.columns, judgement.groups), judgement.tally.rows
        ids = self.columns[digest.ID] if digest.ID in self.columns else pa.array(np.arange(1, rows + 1))
        if judgement.tally.counted < rows:
            counted = table[WEIGHT] > 0
            table = {key: values[counted] for key, values in table.items()}
            ids = ids.filter(pa.array(counted))
        return MemoryTable(table), ids

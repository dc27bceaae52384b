"""The table in parts: how rows are spread, and what happens when Spark loses them."""

import gc
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from governance import DataError, SpecError
from governance.data.spark.intake import OnSpark
from governance.metrics import terms
from governance.metrics.registry import METRICS
from governance.table import parts
from governance.table.blocks import CLUSTER, OUTCOME, group_column
from governance.table.memory import MemoryTable
from governance.table.spark import TASK_BUDGET
from tests.data.support import load, refusal
from tests.support import COST, assessed, claims

GROUP = group_column(0)


def in_order(table, *names):
    return sorted(table.fold(lambda block: [(block.position, [block[name].tolist() for name in names])]))


def stored(spark):
    return spark.sparkContext._jsc.getPersistentRDDs().size()


def test_a_large_tie_is_spread_over_the_parts_and_a_cluster_is_never_split(distributed, in_parts):
    frame = claims(8000).assign(cost=lambda rows: 1.0 * (rows.index % 100 == 0))
    table = load(distributed(frame), data={"cluster": "member", "segments": ["region"]}).table
    blocks = [values for _, (values,) in in_order(table.descending(OUTCOME), OUTCOME)]
    assert np.concatenate(blocks).tolist() == sorted(frame.cost, reverse=True)
    assert [len(block) for block in blocks] == pytest.approx([2000] * 4, rel=0.25)

    mixed = in_order(table.descending(OUTCOME, GROUP), GROUP, OUTCOME)
    rows = [(code, -value) for _, columns in mixed for code, value in zip(*columns, strict=True)]
    assert rows == sorted(rows)
    assert len(rows) == 8000

    assert table.clustered().fold(lambda block: len(set(block[CLUSTER]))) == frame.member.nunique()


def test_work_runs_in_one_task_if_the_columns_fit(distributed, monkeypatch):
    table = load(distributed(claims(100))).table
    auc, term = METRICS["auc"], terms.ERROR

    def work(table):
        return isinstance(table, MemoryTable), len(table), auc is METRICS["auc"] and term is terms.ERROR

    assert table.compute(work) == (True, 100, True)
    monkeypatch.setenv(TASK_BUDGET, "0")
    assert table.compute(work) == (False, 100, True)
    monkeypatch.setenv(TASK_BUDGET, "1 GB")
    with pytest.raises(SpecError, match="whole number of MiB"):
        table.compute(work)


def test_the_source_is_read_once_and_nothing_is_left_stored(spark, distributed, in_parts):
    gc.collect()
    before, read = stored(spark), spark.sparkContext.accumulator(0)

    def counted(batches):
        for batch in batches:
            read.add(len(batch))
            yield batch

    frame = distributed(claims(3000))
    table = load(frame.mapInArrow(counted, frame.schema)).table.descending(OUTCOME)
    assert table.fold(len) == 3000
    assert read.value == 3000
    assert stored(spark) > before
    del table
    assert stored(spark) == before


def source_of(spark, file):
    """A table whose costs are scaled by whatever the file holds when it is read."""
    path = str(Path(file).absolute())

    def scaled(batches):
        for batch in batches:
            yield batch.set_column(
                0, "cost", pa.array(batch["cost"].to_numpy() * float(Path(path).read_text()))
            )

    Path(path).write_text("1")
    rows = spark.range(4000, numPartitions=2).selectExpr("double(id % 3) as cost", "double(id) as pred")
    return rows.mapInArrow(scaled, rows.schema)


def test_a_table_that_changes_between_passes_is_refused(spark, monkeypatch, either_intake):
    hashed = OnSpark.hash

    def after_a_change(self, judgement):
        Path("scale").write_text("2")
        spark.catalog.clearCache()
        return hashed(self, judgement)

    monkeypatch.setattr(OnSpark, "hash", after_a_change)
    assert refusal(source_of(spark, "scale")).code == "unstable-data"


def test_rows_that_are_made_again_must_be_those_in_the_digest(spark, either_intake):
    table = load(source_of(spark, "scale")).table
    Path("scale").write_text("2")
    spark.catalog.clearCache()
    for work in (lambda: table.fold(len), lambda: table.compute(lambda rows: rows.fold(len))):
        with pytest.raises(DataError, match="changed while it was being read"):
            work()


def test_what_a_lost_executor_held_comes_back_the_same(spark, in_parts):
    table = load(source_of(spark, "scale")).table.descending(OUTCOME)
    before = in_order(table, OUTCOME, "prediction_0")
    context = spark.sparkContext._jsc.sc()

    def executors():
        return set(context.getExecutorIds().mkString(",").split(","))

    lost = min(executors())
    assert len(executors()) == 2
    assert context.killAndReplaceExecutor(lost)
    while lost in executors():
        time.sleep(0.1)
    assert in_order(table, OUTCOME, "prediction_0") == before


def test_many_parts_share_tasks_and_their_summaries_meet_in_the_cluster(distributed, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    monkeypatch.setattr(parts, "_FAN_IN", 4)
    monkeypatch.setenv(TASK_BUDGET, "0")
    frame = claims(1000)
    table = load(distributed(frame)).table.descending(OUTCOME)
    assert table.parts.tasks == 8
    assert [cost for _, (block,) in in_order(table, OUTCOME) for cost in block] == sorted(frame.cost)[::-1]


def test_each_sort_adds_as_much_to_the_plan_as_the_last(spark, distributed):
    table, sizes = load(distributed(claims(100))).table, []
    for _ in range(4):
        table = table.descending(OUTCOME)
        assert table.fold(len) == 100
        sizes.append(len(table.parts.frame._jdf.queryExecution().executedPlan().toString()))
    assert sizes[3] - sizes[2] < 1.5 * (sizes[1] - sizes[0])
    assert spark.conf.get("spark.sql.adaptive.enabled") == "true"


def jobs_run(spark, name, work):
    spark.sparkContext.setJobGroup(name, name)
    try:
        return work(), len(spark.sparkContext.statusTracker().getJobIdsForGroup(name))
    finally:
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)


def test_jobs_that_go_together_share_their_passes(spark, distributed, in_parts):
    frame = claims(5000)
    table = load(distributed(frame)).table
    doubled = table.extend([OUTCOME], lambda block: {OUTCOME: 2 * block[OUTCOME]})

    def total(table):
        return table.fold(lambda block: block[OUTCOME].sum())

    def above_the_mean():
        mean = total(table) / 5000
        return table.fold(lambda block: int((block[OUTCOME] > mean).sum()))

    def nested():
        return table.together(
            [lambda: total(doubled), lambda: table.fold(len, max) < 5000, lambda: "no pass"]
        )

    found, jobs = jobs_run(spark, "together", lambda: table.together([above_the_mean, nested]))
    assert found == [
        (frame.cost > frame.cost.mean()).sum(),
        [pytest.approx(2 * frame.cost.sum()), True, "no pass"],
    ]
    assert jobs == jobs_run(spark, "alone", above_the_mean)[1]


def test_more_metrics_and_charts_take_no_more_passes(spark, distributed, in_parts):
    frame = distributed(claims(3000).eval("second = prior * 1.1\nthird = prior + 9"))

    def jobs(*names):
        baselines = {name: {"column": name, "output": "amount"} for name in names}
        use = {"require": [*COST["require"], *({"metric": "mae", "beats": name} for name in names)]}
        return jobs_run(
            spark, names[-1], lambda: assessed(frame, uses={"cost_estimation": use}, baselines=baselines)
        )[1]

    jobs("third")  # Spark's first shuffle of each size asks a question that is then remembered
    assert jobs("prior") == jobs("prior", "third", "second")

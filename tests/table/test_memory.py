import numpy as np
import pytest

from governance.table import memory
from governance.table.blocks import CLUSTER, OUTCOME, QUEUE
from governance.table.memory import MemoryTable, falling

VALUES = {
    "spread": lambda random, rows: random.standard_cauchy(rows),
    "tied": lambda random, rows: random.choice([-1.5, -0.0, 0.0, 5e-324, 2.0, 1e308], rows),
    "one last place apart": lambda random, rows: 1 + random.integers(-999, 999, rows) * np.spacing(1.0),
}


@pytest.mark.parametrize("rows", [1, 2, 1000, 150_001])
@pytest.mark.parametrize("kind", VALUES)
def test_it_is_a_stable_sort_from_the_top(kind, rows):
    values = VALUES[kind](np.random.default_rng(0), rows)
    order, ordered = falling(values)
    assert np.array_equal(order, np.argsort(-values, kind="stable"))
    assert np.array_equal(ordered, values[order])


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_ROWS", 50)
    random = np.random.default_rng(0)
    clusters = random.integers(-20, 60, 1000).clip(max=40)  # one is larger than a block
    return MemoryTable(
        {OUTCOME: random.random(1000), CLUSTER: clusters, QUEUE: random.integers(0, 70_000, 1000)}
    )


def test_a_cluster_is_never_split_whatever_came_before(table):
    doubled = (
        table.clustered().descending(OUTCOME).extend(["twice"], lambda block: {"twice": 2 * block[OUTCOME]})
    )
    for each in (table, table.descending(OUTCOME), table.clustered().descending(OUTCOME), doubled):
        runs = each.clustered().fold(lambda block: 1 + np.count_nonzero(np.diff(block[CLUSTER])))
        assert runs == len(set(table.columns[CLUSTER]))
    assert np.array_equal(doubled.columns["twice"], 2 * doubled.columns[OUTCOME])


def test_groups_follow_one_another_each_in_its_own_order(table):
    table = MemoryTable(table.columns | {QUEUE: table.columns[QUEUE] // 100 * 100})
    blocks = table.clustered().descending(OUTCOME, QUEUE).blocks()
    found = [row for block in blocks for row in zip(block[QUEUE], -block[OUTCOME], strict=True)]
    assert found == sorted(zip(table.columns[QUEUE], -table.columns[OUTCOME], strict=True))


def test_an_expected_sort_is_the_same_and_is_not_used_for_a_column_that_was_replaced():
    random = np.random.default_rng(0)
    values, codes = random.normal(size=150_000).round(3), random.integers(0, 5, 150_000)
    table = MemoryTable({"x": values, "code": codes}).expecting_sorts(["x"])
    assert (table.descending("x", "code").order == np.lexsort((-values, codes))).all()
    assert (table.descending("x").order == np.argsort(-values, kind="stable")).all()
    negated = table.extend(["x"], lambda block: {"x": -block["x"]})
    assert (negated.descending("x").order == np.argsort(values, kind="stable")).all()

"""Quantiles by counting, against a sort."""

import numpy as np
import pytest

from governance.metrics import terms as t
from governance.metrics.quantiles import MOST_KEY, by_counting
from governance.table import memory
from governance.table.blocks import OUTCOME, WEIGHT


@pytest.mark.parametrize("most", [0, 3, 2**14, 2**15 + 5, MOST_KEY])
@pytest.mark.parametrize("rows", [1, 7, 3000])
def test_each_depth_lies_in_the_tie_that_a_sort_gives(monkeypatch, most, rows):
    monkeypatch.setattr(memory, "BLOCK_ROWS", 700)
    random = np.random.default_rng(rows)
    keys, weights = MOST_KEY - random.integers(0, most + 1, rows), random.integers(1, 4, rows)
    table = memory.MemoryTable({OUTCOME: keys.astype(float), WEIGHT: weights.astype(float)})
    depths = np.arange(1, 11) * weights.sum() / 10
    found = by_counting(table, t.Setting(), t.OUTCOME, (t.CASES, t.ROW_COUNT), depths)
    wanted = np.sort(keys.repeat(weights))[::-1][np.ceil(depths).astype(int) - 1]
    assert found.scores.tolist() == wanted.tolist()
    assert found.above[0].tolist() == [weights[keys > key].sum() for key in wanted]
    assert found.through[1] == pytest.approx([(keys >= key).sum() for key in wanted])

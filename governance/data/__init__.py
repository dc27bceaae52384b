"""A file or frame in, a checked Sample out."""

from dataclasses import dataclass, field

import pyarrow as pa

from governance.assessment import DataCheck, Finding
from governance.table.blocks import Table

MISSING_GROUP = "(missing)"
NEAR_TARGET = "near-target"  # the finding on a batch with no outcomes, but a column named much like them
MAX_GROUPS = 1_000


@dataclass(frozen=True)
class Sample:
    table: Table  # the columns of `table.blocks`, without the rows of weight 0
    rows: int  # every row, those of weight 0 too
    digest: str  # SHA-256 of all the data used, whatever the row order, file format or engine
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column: the label of each code
    queues: tuple[tuple[str, ...], ...] = ()  # by code: the queue's label in each `capacity_per` column
    checks: tuple[DataCheck, ...] = ()
    findings: tuple[Finding, ...] = ()
    contract_digests: dict[str, str] = field(default_factory=dict)
    has_outcomes: bool = True  # False for a monitored batch with no target column, whose outcomes are zeros
    # For a table in memory, one entry for each of its rows: the id as text, or else the row's number.
    ids: pa.Array | pa.ChunkedArray | None = None

"""How kernels see data: a block of rows in, a summary that merges out.

A `Table` may live in memory or in Spark. Kernels cannot tell which.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The columns of a table. All are finite float64 unless noted.
OUTCOME = "outcome"  # the observed amount, or 0 and 1 for an event target
WEIGHT = "weight"  # optional; above 0
EXPOSURE = "exposure"  # optional; above 0
CLUSTER = "cluster"  # optional; int64, equal for rows that are not independent
NEED = "need"  # optional; 1 for a row in need, and else 0
QUEUE = "queue"  # optional; int32 code, counted from 0, of the row's combination of `capacity_per` columns
MEMBER = "member"  # only in a monitored batch; int64, a key of the row's cluster, or else of its id
ID = "id"  # only in `SparkTable.named`; text


def prediction_column(predictor: int) -> str:
    """Predictor 0 is the model. Baselines follow in the spec's order."""
    return f"prediction_{predictor}"


def group_column(position: int) -> str:
    """int16 codes, counted from 0, of the spec's grouping column at that position."""
    return f"group_{position}"


def holds_codes(column: str) -> bool:
    return column.startswith("group_")


class Block(Protocol):
    """Some rows; never empty."""

    @property
    def position(self) -> tuple[int, ...]:
        """Sorts the blocks into the table's order."""

    def __len__(self) -> int: ...

    def __contains__(self, column: str) -> bool: ...

    def __getitem__(self, column: str) -> NDArray[Any]: ...


class Table(Protocol):
    def __len__(self) -> int: ...

    def blocks(self) -> Iterator[Block]:
        """The rows themselves, in order. On Spark this alone brings rows to the driver."""

    def fold[Summary](
        self, kernel: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary] = operator.add
    ) -> Summary:
        """One pass: the summaries of all the blocks, merged in any order."""

    def extend(self, names: Sequence[str], kernel: Callable[[Block], Mapping[str, NDArray[Any]]]) -> Table:
        """The same rows with the kernel's columns added, in no order. The kernel may run more than once."""

    def clustered(self) -> Table:
        """With each cluster's rows side by side in one block."""

    def descending(self, column: str, by: str | None = None) -> Table:
        """In rising order of the codes in `by`, and then in falling order of `column`.

        Blocks are cut by size alone, so one may hold many groups, and a group or a tie may span blocks.
        """

    def expecting_sorts(self, columns: Sequence[str]) -> Table:
        """The same table. It may start on those orders at once, and keep them for later sorts by group."""

    def together[Summary](self, jobs: Iterable[Callable[[], Summary]]) -> list[Summary]:
        """Each job's result. None may wait on another, so their passes over a table can be shared."""

    def compute[Summary](self, work: Callable[[Table], Summary]) -> Summary:
        """`work(table)`, run where its passes cost least. It must return no table, and change nothing."""

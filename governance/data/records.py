"""What is kept of the data checks. These hold counts, and never a row's id or values."""

from dataclasses import dataclass
from typing import Literal

MIN_ROWS = 11  # a figure or a label that rests on fewer could point to a person


@dataclass(frozen=True)
class DataCheck:
    """One check that ran. A failed one stops the run, unless its suite marks it as a warning."""

    source: str  # "spec" for the derived schema, or the contract's path as the spec gives it
    check: str
    column: str | None
    outcome: Literal["pass", "warning"]
    failed_rows: int | None  # None for a check on the table or a column as a whole


@dataclass(frozen=True)
class Finding:
    """Something that a reviewer should know. It does not change the verdict."""

    code: str
    message: str

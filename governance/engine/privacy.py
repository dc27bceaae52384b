"""How few rows a published figure may rest on."""

from collections.abc import Sequence

MIN_ROWS = 11
WITHHELD = (
    f"fewer than {MIN_ROWS} rows, so its figures are withheld; more rows or wider groups would settle it"
)


def spaced(rows_so_far: Sequence[float], start: float, end: float) -> list[int]:
    """The cuts to keep between `start` and `end`, so that each piece holds at least MIN_ROWS rows."""
    kept, last, enough = [], start, MIN_ROWS - 1e-6
    for index, rows in enumerate(rows_so_far):
        if rows - last >= enough and end - rows >= enough:
            kept.append(index)
            last = rows
    return kept

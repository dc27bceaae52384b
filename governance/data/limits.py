"""Sizes past which data is refused. All lie far above real use."""

from governance.errors import DataError, Problem

MAX_COLUMNS = 20_000
MAX_ROWS_IN_MEMORY = 200_000_000
MAX_TEXT_BYTES = 1_000  # of an id, a cluster or a label
MAX_SHEET_CELLS = 50_000_000
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PACKING_RATIO = 250
_ALWAYS_UNPACKED = 64 * 2**20


def too_large(message: str, file: str | None, line: int | None = None) -> DataError:
    return DataError(Problem("too-large", message, file, line))


def check_unpacked(size: int, packed: int, file: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        message = f"This file's content is over the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. Use Parquet."
        raise too_large(message, file)
    if size > max(_ALWAYS_UNPACKED, MAX_PACKING_RATIO * packed):
        message = f"This file unpacks to over {MAX_PACKING_RATIO} times its size, which is the limit."
        raise too_large(f"{message} If it is the right file, save it as plain CSV or Parquet.", file)

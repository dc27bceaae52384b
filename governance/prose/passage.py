"""A document as the check sees it, whatever its format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_FIGURE = re.compile(r"\d[.,%]\d|\d%")


@dataclass(frozen=True)
class Passage:
    """A paragraph, list item, heading or table row. Its text keeps the source's line breaks."""

    text: str
    line: int
    heading: bool = False
    depth: int = 0  # how many lists are around it; a table's rows count as a list
    file: str | None = None
    part: str = ""  # what `line` counts in, where that is not the file: "cell 3"


def table(rows: Sequence[tuple[int, Sequence[str]]]) -> Iterator[Passage]:
    """Each (line, cells) as a reader takes it in: 'Question: ranking | Metric: AUC'."""
    headers: Sequence[str] = ()
    if len(rows) > 1 and not any(map(_FIGURE.search, rows[0][1])):
        (line, headers), *rows = rows
        yield from (Passage(header, line, depth=1) for header in headers)
    for line, cells in rows:
        named = zip([*headers, *[""] * len(cells)], cells, strict=False)
        text = " | ".join(f"{header}: {cell}" if header else cell for header, cell in named if cell.strip())
        yield Passage(text, line, depth=1)

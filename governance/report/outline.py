"""The outline that every format renders. It holds plain text only: each format does its own escaping."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import ClassVar, Literal

from governance.report.charts import Chart, Strip

Status = Literal["pass", "fail", "inconclusive", "clear"]
Tone = Literal["", "caution", "alarm"]

# A status is a word and a sign as well as a colour.
SIGNS: dict[str, str] = {"pass": "✓", "fail": "✕", "inconclusive": "?", "clear": "\N{EN DASH}"}
MOST_ITEMS = 50


@dataclass(frozen=True)
class Cell:
    text: str = ""
    note: str = ""  # a smaller second line
    style: Literal["", "name", "number", "code", "strip", "flag", "quiet"] | Status = ""
    chart: Strip | None = None


@dataclass(frozen=True, kw_only=True)
class Block:
    kind: ClassVar[str]
    title: str = ""
    lead: str = ""  # a finding, above the block
    caption: str = ""  # how to read it, below
    half: bool = False  # shares its line with the next block
    tone: Tone = ""


@dataclass(frozen=True)
class Table(Block):
    """With no headers, a list of facts."""

    kind = "table"
    headers: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    remarks: Mapping[int, str] = field(default_factory=dict)  # by row: a line across the table, under it


class Folded(Table):
    """A table that the reader opens. On paper it is open."""

    kind = "folded"


@dataclass(frozen=True)
class Figure(Block):
    kind = "figure"
    chart: Chart


@dataclass(frozen=True)
class Notes(Block):
    """A list. A format that has no room for all of it says how much it left out."""

    kind = "notes"
    items: Sequence[str]


@dataclass(frozen=True)
class Prose(Block):
    """Someone's own words, which are never cut short."""

    kind = "prose"
    paragraphs: Sequence[str]
    listed: bool = False


@dataclass(frozen=True)
class Tile:
    label: str
    headline: str
    detail: str
    verdict: Status | None = None
    badged: bool = True  # False where the verdict gives only the colour


@dataclass(frozen=True)
class Tiles(Block):
    kind = "tiles"
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Step:
    """One capacity, with the text to show there, so that the browser only looks it up."""

    share: float
    label: str
    sentence: str
    cells: Sequence[str]  # the readout's figures, row by row


@dataclass(frozen=True)
class Control(Block):
    """The capacity slider. A format that cannot move shows its first position."""

    kind = "control"
    steps: Sequence[Step]
    start: int
    readout: Table


@dataclass(frozen=True)
class Test:
    """A requirement, a screen or a blocking finding: a row of a table, and a case in JUnit."""

    status: Status
    name: str  # in the spec's words
    label: str  # in a reader's
    reason: str
    value: str = ""
    interval: str = ""
    note: str = ""  # what the value is of, where that is not plain
    chart: Strip | None = None
    error: str = ""  # the code of a problem that kept it from being assessed

    @property
    def stops(self) -> bool:
        return self.status not in ("pass", "clear")


@dataclass(frozen=True)
class Tests(Block):
    """A verdict with the tests behind it, and a suite in JUnit. Its `lead` is the verdict as a sentence."""

    kind = "tests"
    model: str
    name: str
    status: Status
    tests: Sequence[Test]
    level: str = ""  # of the intervals
    notes: Sequence[Notes] = ()  # what qualifies the verdict
    others: Sequence[tuple[str, str, Cell]] = ()  # name, title and figure of what else was measured

    def shown(self) -> tuple[Sequence[Test], str]:
        """The tests that a page has room for. Passes are the first to be left out."""
        if len(self.tests) <= MOST_ITEMS:
            return self.tests, ""
        return first(sorted(self.tests, key=lambda test: (test.status != "fail", not test.stops)))

    def table(self) -> Table:
        tests, rest = self.shown()
        rows = [
            [
                badge(test.status),
                Cell(test.label, "" if test.stops else sentence(test.note), "name"),
                Cell(test.value, test.interval, "number"),
                strip(test.chart),
            ]
            for test in tests
        ]
        columns = headers(self.title, "Requirement", numbers=[f"Measured, {self.level} interval"])
        key = Cell("Shaded: meets the requirement", style="strip")
        reasons = {place: test.reason for place, test in enumerate(tests) if test.stops}
        return Table([*columns, key], rows, reasons, caption=self.caption + rest)


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]

    def laid_out(self) -> Iterator[Block]:
        """The blocks as a page has them: every verdict's table comes before any verdict's notes."""
        for are_tests, run in groupby(self.blocks, lambda block: isinstance(block, Tests)):
            blocks = list(run)
            if are_tests:
                verdicts = [block for block in blocks if isinstance(block, Tests)]
                blocks = [
                    *(block.table() for block in verdicts),
                    *(each for block in verdicts for each in block.notes[:-1]),
                    *(
                        replace(each, half=len(verdicts) > 1)
                        for block in verdicts
                        for each in block.notes[-1:]
                    ),
                ]
            yield from map(_shortened, blocks)


@dataclass(frozen=True)
class Document:
    kind: str  # as in "Model assessment"
    title: str
    scope: Sequence[str]  # short facts, under the title
    sections: Sequence[Section]
    footer: str = ""
    verdict: Status | Literal["error", "clean"] | None = None  # of the whole, for pipelines

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks]


def _shortened(block: Block) -> Block:
    if not isinstance(block, Notes) or block.tone == "alarm":
        return block
    items, rest = first(block.items)
    return replace(block, items=items, caption=block.caption + rest)


def sentence(words: str) -> str:
    return words and f"{words[0].upper()}{words[1:].rstrip('.')}."


def badge(status: Status) -> Cell:
    return Cell(status.capitalize(), style=status)


def strip(chart: Strip | None) -> Cell:
    return Cell(style="strip", chart=chart)


def numeric(*texts: str) -> list[Cell]:
    return [Cell(text, style="number") for text in texts]


def headers(*titles: str, numbers: Iterable[str] = ()) -> list[Cell]:
    return [*map(Cell, titles), *numeric(*numbers)]


def facts(pairs: Iterable[tuple[str, str | Cell | None]]) -> list[list[Cell]]:
    """Rows of a name and a value, without those that have none."""
    return [
        [Cell(name, style="name"), Cell(value) if isinstance(value, str) else value]
        for name, value in pairs
        if value
    ]


def first[Item](items: Sequence[Item], most: int = MOST_ITEMS) -> tuple[Sequence[Item], str]:
    """The items that a page has room for, and a sentence on the rest."""
    left = len(items) - most
    return items[:most], f" {left:,} more {'is' if left == 1 else 'are'} in assessment.json." * (left > 0)


def notes(title: str, texts: Iterable[str], *, tone: Tone = "") -> list[Notes]:
    """A list, or nothing if it would be empty."""
    items = list(texts)
    return [Notes(items, title=title, tone=tone)] if items else []

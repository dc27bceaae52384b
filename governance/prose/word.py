"""The prose of a Word document, which has no lines: its paragraphs are counted in their place.

python-docx's own `paragraphs` leaves out tracked insertions, content controls, text boxes and notes,
all of which a reader sees, so this walks the XML that it has parsed.
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from governance.prose.passage import Passage, table

_MARGINS = {
    RELATIONSHIP_TYPE.FOOTNOTES: "the footnotes",
    RELATIONSHIP_TYPE.ENDNOTES: "the endnotes",
    RELATIONSHIP_TYPE.HEADER: "a header",
    RELATIONSHIP_TYPE.FOOTER: "a footer",
}
_PARAGRAPH, _TABLE, _ROW, _CELL, _TEXT = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:t"))
_SPACING = {qn("w:tab"): " ", qn("w:br"): "\v", qn("w:noBreakHyphen"): "-"}
_COPY_FOR_OLD_READERS = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"


def read_word(content: bytes) -> Iterator[Passage]:
    document = docx.Document(io.BytesIO(content))
    stories = [("", document.element.body)] + [
        (_MARGINS[link.reltype], parse_xml(link.target_part.blob))
        for link in document.part.rels.values()
        if link.reltype in _MARGINS
    ]
    for part, story in stories:
        numbers = {paragraph: number for number, paragraph in enumerate(story.iter(_PARAGRAPH), 1)}
        yield from (replace(passage, part=part) for passage in _passages(story, numbers))


def _passages(parent: Any, numbers: dict[Any, int]) -> Iterator[Passage]:
    for element in parent:
        if element.tag == _TABLE:
            yield from table([_row(row, numbers) for row in _own(element, _ROW)])
        elif element.tag != _COPY_FOR_OLD_READERS:
            if element.tag == _PARAGRAPH:
                yield from _paragraph(element, numbers[element])
            yield from _passages(element, numbers)


def _own(parent: Any, *tags: str) -> list[Any]:
    """Leaves out what belongs to a table or paragraph nested in this one."""
    return [child for child in parent.iter(*tags) if next(child.iterancestors(parent.tag)) is parent]


def _row(row: Any, numbers: dict[Any, int]) -> tuple[int, list[str]]:
    cells = [" ".join(map(_text, cell.iter(_PARAGRAPH))) for cell in _own(row, _CELL)]
    return numbers.get(next(row.iter(_PARAGRAPH), None), 1), cells


def _paragraph(paragraph: Any, number: int) -> Iterator[Passage]:
    style = (paragraph.style or "").casefold()
    if "code" not in style:
        listed = style.startswith("list") or bool(paragraph.xpath("w:pPr/w:numPr"))
        yield Passage(_text(paragraph), number, style.startswith(("heading", "title")), int(listed))


def _text(paragraph: Any) -> str:
    runs = _own(paragraph, _TEXT, *_SPACING)
    return "".join(_SPACING.get(run.tag) or run.text or "" for run in runs).replace("\n", " ")

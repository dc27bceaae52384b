"""An outline as a Word document, with real headings, tables and lists that a reviewer can edit."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from io import BytesIO
from itertools import groupby
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt, RGBColor
from docx.table import _Cell
from docx.text.paragraph import Paragraph

from governance.report import drawing
from governance.report.charts import COLOURS
from governance.report.outline import (
    SIGNS,
    Block,
    Cell,
    Control,
    Document,
    Figure,
    Notes,
    Prose,
    Table,
    Tiles,
)
from governance.report.plain import short, visible

_WIDTH = 6.9  # of the text, in inches; it fits both Letter and A4
_LETTER = 0.07  # the width of a figure in a table, in inches
_KEPT_TOGETHER = 17  # rows: a longer table may break across pages

# Each paragraph style: its size, colour, whether it is bold, and the points before and after it.
_STYLES = {
    "Normal": (10, "ink", False, 0, 6),
    "Title": (24, "ink", True, 0, 6),
    "Heading 1": (16, "ink", True, 20, 4),
    "Heading 2": (11, "ink", True, 12, 4),
    "List Bullet": (10, "ink", False, 0, 3),
    "Caption": (8, "muted", False, 3, 8),
    "Header": (8, "muted", False, 0, 0),
    "Footer": (8, "muted", False, 0, 0),
    "Label": (9, "model", True, 2, 2),
    "Headline": (14, "ink", True, 0, 2),
    "Cell": (8.5, "ink", False, 1, 1),
    "CellName": (8.5, "ink", True, 1, 1),
    "CellNote": (7.5, "muted", False, 0, 1),
    "CellHeader": (8, "muted", True, 1, 1),
    "CellCode": (7.5, "ink", False, 1, 1),
}


def render_word(document: Document) -> bytes:
    writer = _Writer(f"{document.kind}: {short(document.title)}")
    writer.say(writer.file, document.kind.upper(), "Label")
    writer.say(writer.file, document.title, "Title")
    writer.say(writer.file, "  ·  ".join(document.scope), "Caption")
    for section in document.sections:
        if section.blocks:
            writer.say(writer.file, section.title, "Heading 1")
        for are_figures, blocks in groupby(section.laid_out(), lambda block: isinstance(block, Figure)):
            run = list(blocks)
            if are_figures:
                writer.figures([block for block in run if isinstance(block, Figure)])
            else:
                for block in run:
                    writer.block(block)
    writer.say(writer.file, document.footer, "Caption")
    content = BytesIO()
    writer.file.save(content)
    return content.getvalue()


def _xml(tag: str, attributes: str = "", inner: str = "") -> Any:
    """For what python-docx has no call. Nothing that a user wrote comes through here."""
    return parse_xml(f"<w:{tag} {nsdecls('w')} {attributes}>{inner}</w:{tag}>")


def _colour(name: str) -> str:
    return COLOURS[name][1:].upper()


def _picture(paragraph: Paragraph, png: bytes, description: str) -> None:
    inline = paragraph.add_run().add_picture(BytesIO(png))._inline
    inline.attrib.update({f"dist{side}": "0" for side in "TBLR"})  # LibreOffice would leave a wide margin
    inline.docPr.set("descr", visible(description))


class _Writer:
    def __init__(self, title: str) -> None:
        self.file = docx.Document()
        self._ids = dict(self._styles())
        page, about = self.file.sections[0], self.file.core_properties
        page.left_margin = page.right_margin = Inches(0.8)
        page.top_margin = page.bottom_margin = Inches(0.9)
        page.header.paragraphs[0].text = about.title = title[:255]
        about.author = about.comments = ""
        about.created = about.modified = datetime.now(UTC)
        numbers = page.footer.paragraphs[0]
        numbers.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        for words, field in (("Page ", "PAGE"), (" of ", "NUMPAGES")):
            numbers.add_run(words)
            numbers._p.append(_xml("fldSimple", f'w:instr="{field}"', "<w:r><w:t>1</w:t></w:r>"))

    def _styles(self) -> Iterator[tuple[str, str]]:
        styles: Any = self.file.styles
        for name, (size, colour, bold, before, after) in _STYLES.items():
            style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            for theme_font in style.element.xpath(".//w:rFonts"):
                theme_font.getparent().remove(theme_font)
            font, spacing = style.font, style.paragraph_format
            font.name = "Courier New" if name == "CellCode" else "Georgia" if size > 12 else "Arial"
            font.size, font.bold, font.color.rgb = Pt(size), bold, RGBColor.from_string(_colour(colour))
            spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.05
            yield name, style.style_id

    def say(self, parent: Any, text: str, style: str = "Normal", colour: str = "") -> Paragraph:
        paragraph: Paragraph = parent.add_paragraph()
        paragraph._p.style = self._ids[style]  # by name, each paragraph would search all the styles
        run = paragraph.add_run(visible(text))
        if colour:
            run.font.color.rgb = RGBColor.from_string(_colour(colour))
        return paragraph

    def _grid(self, widths: Sequence[float], count: int, rule: str = "") -> list[list[_Cell]]:
        """The cells of a table, each still without a paragraph. No row breaks across pages."""
        table = self.file.add_table(count, len(widths))
        table.autofit = False
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Inches(width)
        line = f'w:val="single" w:sz="4" w:color="{_colour(rule or "rule")}"'
        if rule:
            borders = _xml("tblBorders", inner=f"<w:bottom {line}/><w:insideH {line}/>")
            table._tbl.tblPr.find("{*}tblLayout").addprevious(borders)
        rows = []
        for row in table._tbl.tr_lst:
            row.get_or_add_trPr().append(_xml("cantSplit"))
            for cell, width in zip(row.tc_lst, widths, strict=True):
                cell.clear_content()
                cell.width = Inches(width)
            rows.append([_Cell(cell, table) for cell in row.tc_lst])
        return rows

    def _boxes(self, statuses: Sequence[str]) -> list[_Cell]:
        """Tinted boxes, side by side."""
        (cells,) = self._grid([_WIDTH / len(statuses)] * len(statuses), 1)
        for cell, status in zip(cells, statuses, strict=True):
            edge = f'<w:left w:val="single" w:sz="24" w:color="{_colour(status)}"/>'
            fill = f'w:val="clear" w:fill="{_colour(f"{status}-tint")}"'
            cell._tc.get_or_add_tcPr().extend([_xml("tcBorders", inner=edge), _xml("shd", fill)])
        return cells

    def block(self, block: Block) -> None:
        parent: Any = self.file
        if isinstance(block, Notes) and block.tone and len(block.items) < _KEPT_TOGETHER:
            (parent,) = self._boxes(["fail" if block.tone == "alarm" else "inconclusive"])
        if block.title:
            self.say(parent, block.title, "Heading 2" if parent is self.file else "CellName")
        if block.lead:
            self.say(parent, block.lead).paragraph_format.keep_with_next = True
        match block:
            case Table():
                self._table(block)
            case Control():
                self.say(parent, block.steps[block.start].sentence).paragraph_format.keep_with_next = True
                self._table(block.readout)
            case Notes():
                for item in block.items:
                    self.say(parent, item, "Normal" if block.tone and not block.title else "List Bullet")
            case Prose():
                for paragraph in block.paragraphs:
                    self.say(parent, paragraph, "List Bullet" if block.listed else "Normal")
            case Tiles() if block.tiles:
                boxes = self._boxes([tile.verdict or "clear" for tile in block.tiles])
                for box, tile in zip(boxes, block.tiles, strict=True):
                    self.say(box, tile.label, "Label", "muted")
                    sign = f"{SIGNS[tile.verdict]} " if tile.verdict and tile.badged else ""
                    self.say(box, sign + tile.headline, "Headline", tile.verdict or "")
                    self.say(box, tile.detail, "Cell")
        # Word joins two tables that have no paragraph between them.
        if block.caption or parent is not self.file or not isinstance(block, Notes | Prose):
            self.say(self.file, block.caption.strip(), "Caption" if block.caption else "CellNote")

    def figures(self, figures: Sequence[Figure]) -> None:
        for start in range(0, len(figures), 2):
            pair = figures[start : start + 2]
            width = _WIDTH / len(pair)
            for box, figure in zip(self._grid([width] * len(pair), 1)[0], pair, strict=True):
                self.say(box, figure.title, "Heading 2").paragraph_format.keep_with_next = False
                if figure.lead:
                    self.say(box, figure.lead, "Cell")
                _picture(self.say(box, "", "Cell"), drawing.png(figure.chart, width - 0.2), figure.title)
                key = self.say(box, "", "CellNote")
                for swatch, name in drawing.legend(figure.chart):
                    _picture(key, swatch, f"The key of {name}")
                    key.add_run(f"\N{NO-BREAK SPACE}{name}   ")
                self.say(box, figure.caption, "Caption")
        self.say(self.file, "", "CellNote")

    def _table(self, table: Table) -> None:
        content = [table.headers, *table.rows] if table.headers else table.rows
        if not content:
            return
        widths = _widths(table) if table.headers else [1.7, _WIDTH - 1.7]
        grid = self._grid(widths, len(content), "rule")
        for number, (boxes, cells) in enumerate(zip(grid, content, strict=True)):
            heading = bool(table.headers) and number == 0
            for box, cell, width in zip(boxes, cells, widths, strict=True):
                paragraphs = self._cell(box, cell, width, heading)
                align = "bottom" if heading else "center" if table.headers else "top"
                box._tc.get_or_add_tcPr().append(_xml("vAlign", f'w:val="{align}"'))
                for paragraph in paragraphs:
                    if cell.style == "number":
                        paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                    if box is boxes[0] and (heading or len(content) < _KEPT_TOGETHER):
                        paragraph.paragraph_format.keep_with_next = (
                            bool(table.caption) or boxes is not grid[-1]
                        )
            if remark := table.remarks.get(number - 1):
                self._remark(boxes, remark)
            if heading:
                boxes[0]._tc.getparent().trPr.append(_xml("tblHeader"))  # it repeats on each page

    def _remark(self, above: Sequence[Any], text: str) -> None:
        """A row under these cells, which spans all but the first."""
        for box in above:
            box._tc.tcPr.find("{*}vAlign").addprevious(_xml("tcBorders", inner='<w:bottom w:val="nil"/>'))
            box.paragraphs[0].paragraph_format.keep_with_next = True
        no_rule = '<w:tcBorders><w:top w:val="nil"/></w:tcBorders>'
        span = f'<w:gridSpan w:val="{len(above) - 1}"/>'
        cells = f"<w:tc><w:tcPr>{no_rule}</w:tcPr><w:p/></w:tc><w:tc><w:tcPr>{span}{no_rule}</w:tcPr></w:tc>"
        above[0]._tc.getparent().addnext(row := _xml("tr", inner=cells))
        self.say(_Cell(row.tc_lst[1], above[0]._parent), text, "CellNote")

    def _cell(self, box: _Cell, cell: Cell, width: float, heading: bool) -> list[Paragraph]:
        if cell.style in SIGNS:
            first = self.say(box, f"{SIGNS[cell.style]} {cell.text}", "CellName", cell.style)
        elif cell.style == "flag":
            first = self.say(box, cell.text, "CellName", "inconclusive")
        else:
            style = {"name": "CellName", "code": "CellCode"}.get(cell.style, "Cell")
            first = self.say(box, cell.text, "CellHeader" if heading else style)
        if cell.chart:
            _picture(first, drawing.png(cell.chart, width - 0.16), "The figures of this row, drawn")
        return [first, *([self.say(box, cell.note, "CellNote")] if cell.note else [])]


def _widths(table: Table) -> list[float]:
    """Figures get the room that they need, and words share what is left."""
    needs, wants = [], []
    for header, *cells in zip(table.headers, *table.rows, strict=True):
        texts = [text for cell in cells for text in (cell.text, cell.note)]
        longest = max(map(len, texts), default=0)
        if header.style == "number" or any(cell.style in SIGNS for cell in cells):
            letters = longest + 3 * (header.style != "number")
        else:
            letters = max((len(word) for text in texts for word in text.split()), default=0) + 1
        letters = min(max([letters, *(len(word) + 1 for word in header.text.split())]), 30)
        is_strip = header.style == "strip"
        needs.append(1.1 if is_strip else 0.17 + _LETTER * letters)
        wants.append(12 if is_strip else 2 if header.style == "number" else min(longest, 60) + 1)
    spare = _WIDTH - sum(needs)
    if spare < 0:
        return [need * _WIDTH / sum(needs) for need in needs]
    return [need + spare * want / sum(wants) for need, want in zip(needs, wants, strict=True)]

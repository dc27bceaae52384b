"""The formats of standard output: JSON, Markdown and JUnit here, and the terminal's tables on demand."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic_core import to_json

from governance.errors import Diagnostics
from governance.report import plain
from governance.report.outline import Block, Cell, Document, Notes, Table, Test, Tests, badge, headers
from governance.report.plain import encodable, one_line, visible

if TYPE_CHECKING:
    from governance.report.summary import Subject

Format = Literal["text", "json", "markdown", "junit"]

_MARKS = {"pass": "✅", "clean": "✅", "fail": "❌", "error": "❌", "inconclusive": "⚠️", "clear": "⚪"}
_MOST_ITEMS = 50  # a comment on GitHub holds 65,536 characters

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|~&$]
    | (?<![^\W_])_ | _(?![^\W_])        # inside a word, an underscore is only an underscore
    | :(?=\S) | (?<=www)\.              # emoji and bare links
    | ^[-+=/\#] | (?<=\d)[.)](?=\s)     # what would open a block, or a GitLab quick action
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Forges find @name, #12 and !12 after they undo escapes, so a word joiner has to part them.
_REFERENCE = re.compile(r"[@#!](?=\w)")
# GitLab's parser takes these values of `type` as an order to convert the element, or refuses the file.
_CONVERSION = re.compile("yaml|symbol|file|array|string|boolean|integer|float|double|decimal|date|binary")


def render(subject: Subject | Document, format: Format) -> str:
    """The whole output, with no final newline, in characters that standard output can take.

    Markdown and JUnit are made to be shared, so they never name a row.
    """
    if format == "json":
        return _json(subject)
    if format == "text" and isinstance(subject, Diagnostics):
        return plain.render(subject)
    from governance.report import summary

    if not isinstance(subject, Document):
        subject = summary.brief(subject, every_test=format == "junit")
    if format == "text":
        from governance.report import terminal

        return terminal.render(subject)
    return _markdown(subject) if format == "markdown" else _junit(subject)


def _json(subject: Subject | Document) -> str:
    content: object = subject
    if isinstance(subject, Diagnostics):
        return json.dumps(subject.to_dict(name_rows=True), indent=2)
    if isinstance(subject, Mapping):
        from governance.report.summary import verdict_of_all

        each = {
            name: found.to_dict(name_rows=True) if isinstance(found, Diagnostics) else found
            for name, found in subject.items()
        }
        content = {"format": 1, "verdict": verdict_of_all(subject), "assessments": each}
    # Python's own encoder is ten times slower once it indents, so it only escapes what is not ASCII.
    text = to_json(content, indent=2, inf_nan_mode="null").decode()
    return text if text.isascii() else re.sub(r"[^\0-\x7f]+", lambda run: json.dumps(run[0])[1:-1], text)


def metrics_table() -> str:
    """Which metrics answer which question, and the uses that admit them."""
    from governance.report.summary import questions

    return render(questions(), "text")


def _markdown(document: Document) -> str:
    heading = [_status(document.verdict) if document.verdict else document.kind, _escaped(document.title)]
    parts = [f"## {': '.join(filter(None, heading))}"]
    parts += (part for block in document.blocks for part in _block(block))
    if facts := ", ".join(filter(None, (*document.scope, document.footer))):
        parts.append(f"<sub>{_escaped(facts)}</sub>")
    return encodable("\n\n".join(parts), "xmlcharrefreplace")


def _escaped(text: str) -> str:
    return _REFERENCE.sub(r"\g<0>&#8288;", _MARKUP.sub(r"\\\g<0>", one_line(text)))


def _status(status: str, word: str = "") -> str:
    return f"{_MARKS[status]} {_escaped(word or status).upper()}"


def _block(block: Block) -> Iterator[str]:
    if isinstance(block, Tests):
        yield f"### {_escaped(block.title)}: {block.status.upper()}"
    elif block.title:
        yield f"**{_escaped(block.title)}**"
    if block.lead:
        yield _escaped(block.lead)
    match block:
        case Tests():
            yield from _tests(block)
        case Table():
            yield _table(block)
        case Notes(title="", tone="alarm"):
            yield from (f"> **{_escaped(item)}**" for item in block.items)
        case Notes():
            items = [f"- {_escaped(item)}" for item in block.items]
            if (left := len(items) - _MOST_ITEMS) > 0:
                items[_MOST_ITEMS:] = [f"- And {left:,} more, which `--format json` lists."]
            yield "\n".join(items)
    if block.caption:
        yield _escaped(block.caption)


def _tests(block: Tests) -> Iterator[str]:
    interval = f"{block.level} interval"
    tests, rest = block.shown()
    rows = [
        [badge(test.status), Cell(test.label), Cell(test.value, test.note), Cell(test.interval)]
        for test in tests
    ]
    yield from _block(Table(headers("Result", "Requirement", "Measured", interval), rows, caption=rest))
    for each in (Notes([test.reason for test in tests if test.stops], title="Why"), *block.notes):
        if each.items:
            yield from _block(each)
    if block.others:
        rows = [[Cell(title), Cell(cell.text), Cell(cell.note)] for _, title, cell in block.others]
        yield "<details><summary>Also measured</summary>"
        yield from (_table(Table(headers("Metric", "Measured", interval), rows)), "</details>")


def _table(table: Table) -> str:
    titles, *rows = (
        [_cell(cell) for cell in row if cell.style != "strip"]
        for row in (table.headers or headers("", ""), *table.rows)
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (titles, ["---"] * len(titles), *rows))


def _cell(cell: Cell) -> str:
    text = _status(cell.style, cell.text) if cell.style in _MARKS else _escaped(cell.text)
    return f"{text} ({_escaped(cell.note)})" if cell.note else text


def _junit(document: Document) -> str:
    """Only a pass or a clear screen is a passed test. Nothing is ever skipped: CI shows a skip as green."""
    root = Element("testsuites", name="governance")
    for section in document.sections:
        shared = [block for block in section.blocks if isinstance(block, Notes)]
        root.extend(_suite(block, shared) for block in section.blocks if isinstance(block, Tests))
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}'


def _suite(block: Tests, shared: Sequence[Notes]) -> Element:
    suite = Element("testsuite", name=one_line(".".join(filter(None, (block.model, block.name)))))
    taken: set[str] = set()
    for number, test in enumerate(block.tests, start=1):
        name = one_line(test.name)
        while name in taken:  # GitLab keeps only the first of two cases with one name
            name += f" ({number})"
        taken.add(name)
        SubElement(suite, "testcase", name=name, classname=suite.attrib["name"]).append(_outcome(test))
    if text := "\n".join(filter(None, (block.lead, *_labelled((*shared, *block.notes))))):
        SubElement(suite, "system-out").text = visible(text)
    _count(suite)
    return suite


def _labelled(notes: Iterable[Notes]) -> Iterator[str]:
    return (f"{each.title}: {item}" if each.title else item for each in notes for item in each.items)


def _outcome(test: Test) -> Element:
    if test.error:
        kind = f"bad-{test.error}" if _CONVERSION.fullmatch(test.error) else test.error
        element, text = Element("error", type=kind), test.reason
    elif test.stops:
        element, text = Element("failure", type=test.status), f"{test.status.upper()}: {test.reason}"
    else:
        element, text = Element("system-out"), test.reason
    if element.attrib:
        element.set("message", one_line(text))
    element.text = visible(text)
    return element


def _count(element: Element) -> None:
    for attribute, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
    element.set("skipped", "0")

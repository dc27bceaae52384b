"""The prose of Markdown and plain text. Code, comments and struck-out text are not prose."""

import re
from collections.abc import Iterator
from dataclasses import replace
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from markdown_it.token import Token

from governance.metrics.registry import find_metric
from governance.prose.passage import Passage, table
from governance.prose.quotations import MARK

_VALUE = re.compile(r"[\s=:$%,]|\d*\.\d+|\b\d+")
_HIDDEN = {"code", "del", "pre", "s", "script", "style"}
_HIDING = {f"<{tag}>": 1 for tag in _HIDDEN} | {f"</{tag}>": -1 for tag in _HIDDEN}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = {"blockquote", "dd", "div", "dt", "figcaption", "li", "p", "summary", "tr", *_HEADINGS}


def read_markdown(text: str, *, plain: bool = False) -> Iterator[Passage]:
    """Plain text has the same paragraphs and lists, but there an indent or a tag is only text."""
    parser = MarkdownIt("js-default", {"html": not plain})
    tokens = iter(parser.disable(["code", "reference"] if plain else []).parse(text))
    depth, heading = 0, False
    for token in tokens:
        if token.tag == "li":
            depth += token.nesting
        elif token.tag in _HEADINGS:
            heading = token.nesting > 0
        elif token.type == "table_open":
            yield from table(_rows(tokens))
        elif token.type == "inline":
            yield Passage(_text(token), _line(token), heading or _all_bold(token), depth)
        elif token.type == "html_block":
            yield from _Html(_line(token)).read(token.content)


def _line(token: Token) -> int:
    return token.map[0] + 1 if token.map else 1


def _rows(tokens: Iterator[Token]) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append((_line(token), []))
        elif token.type == "inline":
            rows[-1][1].append(_text(token))
    return rows


def _all_bold(inline: Token) -> bool:
    """People write a minor heading as one bold line."""
    kinds = [child.type for child in inline.children or () if child.content or child.type != "text"]
    return kinds == ["strong_open", "text", "strong_close"] and not inline.content.rstrip("*_").endswith(".")


def _text(inline: Token) -> str:
    pieces, hidden = [], 0
    for child in inline.children or ():
        hidden += child.nesting if child.tag == "s" else 0
        if child.type in ("softbreak", "hardbreak"):
            pieces.append("\n")
        elif child.type == "html_inline":
            pieces.append(_markup(child.content))
            hidden = max(0, hidden + _HIDING.get(child.content, 0))
        elif not hidden:
            pieces.append(_code(child.content) if child.type == "code_inline" else child.content)
    return "".join(pieces)


def _markup(html: str) -> str:
    if MARK.fullmatch(html):
        return html
    return (" " if html.startswith("<br") else "") + "\n" * html.count("\n")


def _code(span: str) -> str:
    """A metric's name or value is often set as code. Anything else there is an example or a program."""
    name = _VALUE.sub("", span)
    return span if not name or find_metric(name) else "\N{HORIZONTAL ELLIPSIS}"


class _Html(HTMLParser):
    def __init__(self, line: int) -> None:
        super().__init__()
        self.first_line = line
        self.passages = [Passage("", line)]
        self.pieces: list[str] = []
        self.hidden = 0

    def read(self, html: str) -> list[Passage]:
        self.feed(html)
        self.close()
        self.start_passage("")
        return self.passages

    def start_passage(self, tag: str) -> None:
        self.passages[-1] = replace(self.passages[-1], text="".join(self.pieces).rstrip("| \n"))
        line = self.first_line + self.getpos()[0] - 1
        self.passages.append(Passage("", line, tag in _HEADINGS, int(tag in ("li", "tr"))))
        self.pieces = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.hidden += tag in _HIDDEN
        if tag in _BLOCKS:
            self.start_passage(tag)
        self.pieces.append(_markup(self.get_starttag_text() or ""))

    def handle_endtag(self, tag: str) -> None:
        self.hidden = max(0, self.hidden - (tag in _HIDDEN))
        if tag in _BLOCKS:
            self.start_passage("")
        elif tag in ("td", "th"):
            self.pieces.append(" | ")

    def handle_data(self, data: str) -> None:
        self.pieces.append("\n" * data.count("\n") if self.hidden else data)

    def handle_comment(self, data: str) -> None:
        self.pieces.append(_markup(f"<!--{data}-->"))

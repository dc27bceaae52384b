"""A document as the check sees it, whatever its format: passages, cut into tagged sentences under labels."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from governance.prose.assertions import Assertion, Mention, assertions, mentions
from governance.prose.tagging import Pattern, Token, tags_of, tokenise

# Opens or closes the quotation of a mistake.
MARK = re.compile(r"(?:<!--|\[)\s{0,9}governance: ?(end[ -])?quote\s{0,9}(?:-->|\])", re.IGNORECASE)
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


DISOWNED = Pattern("[MISTAKE QUERY]")  # these reach over the whole sentence
# A closing 'or not', 'shows whether' and the label 'Goal:' deny nothing.
DENIED = Pattern("(?<!AND) NOT | NOT . | (?<![CHECK SHOW US]) IF | NEED (?!COLON)")

_OPENING = Pattern("[^ STOP BUT]* $")
# 'We did not measure it, because AUC shows...' denies only its first clause.
_OWN_OPENING = Pattern("([^ STOP BUT SO BECAUSE COLON] | (?<=THAT) BECAUSE | (?<!NEED) COLON)* $")
_CLOSING = Pattern("^ [^ STOP BUT SO BECAUSE COMMA AND COLON]*")
_FIRST_CLAUSE = Pattern("^ [^ COMMA]+ COMMA")
_TWO_CLAUSES = Pattern("^ [^ COMMA]+ COMMA [^ COMMA]+ $")
_CONCESSIONS = ("although", "though", "even though", "while", "despite")
_ROW = Pattern("BAR")
_STUDY = Pattern("STUDY")


class Text:
    """One sentence, or two that are read as one."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.tags = tags_of(tokens)

    @cached_property
    def mentions(self) -> list[Mention]:
        return mentions(self.tokens, self.tags)

    @cached_property
    def assertions(self) -> list[Assertion]:
        return list(assertions(self.tags))

    def has(self, pattern: Pattern, start: int = 0, end: int | None = None) -> bool:
        return bool(pattern.search(self.tags[start:end]))

    def backs(self, assertion: Assertion, start: int = 0, end: int | None = None) -> bool:
        """That stretch holds evidence of a kind that the assertion can fairly rest on."""
        end = len(self.tags) if end is None else end
        studies = (start + found.start() for found in _STUDY.finditer(self.tags[start:end]))
        return any(not assertion.start <= at < assertion.end for at in studies) or any(
            start <= mention.start < end
            and mention.metric.question not in assertion.kind.not_from
            # 'The totals match' is no evidence for itself.
            and (mention.named or mention.end <= assertion.start or assertion.end <= mention.start)
            for mention in self.mentions
        )

    def scope(self, start: int, end: int, *, whole_clause: bool = False) -> tuple[int, int]:
        """Where a 'not' or a 'may' would bear on that stretch. A table row is read as one clause."""
        if self.has(_ROW):
            return 0, len(self.tags)
        opening = _OWN_OPENING if whole_clause else _OPENING
        # 'Although RMSE was not computed, AUC shows...' denies only its first clause.
        concedes = self.tokens[0].text in _CONCESSIONS and self.has(_TWO_CLAUSES)
        conceded = _length(_FIRST_CLAUSE, self.tags[:start]) if concedes else 0
        first = max(start - _length(opening, self.tags[:start]), conceded)
        return first, end + _length(_CLOSING, self.tags[end:])

    def affirms(self, assertion: Assertion) -> bool:
        return not (self.has(DISOWNED) or self.has(DENIED, *self.scope(assertion.start, assertion.end)))


def _length(pattern: Pattern, tags: str) -> int:
    match = pattern.search(tags)
    return len(match[0]) if match else 0


_BREAK = re.compile(
    r"""(?<!\bvs)(?<!\bal)(?<!\bcf)(?<!\b[ei]\.[ge])(?<!\b[Ff]ig)(?<!approx)(?<!\bU\.S)
          [.!?]["\u201d\u2019')\]]{0,3} (?=\s)(?!\s{1,9}\|)
        | [\n\v] (?=\ {0,9}[A-Z][\w\ ()\u00b2-]{0,40}:\ )   # a line that opens with its own label
        | [\u2022\u25aa]""",
    re.VERBOSE,
)
# Far longer than any sentence. Cutting there keeps the time linear in the text.
_MAX_TOKENS = 150


@dataclass(frozen=True)
class Sentence:
    text: str
    line: int
    passage: Passage
    words: Text


@dataclass(frozen=True)
class Section:
    """Sentences that stand under one label: a heading, or the words that lead into a list."""

    label: Sentence | None
    sentences: list[Sentence]


def _split(passage: Passage) -> Iterator[Sentence]:
    start, line = 0, passage.line
    for end in [*(match.end() for match in _BREAK.finditer(passage.text)), len(passage.text)]:
        text = passage.text[start:end]
        first_line = line + text[: len(text) - len(text.lstrip())].count("\n")
        tokens, shown = tokenise(text), " ".join(text.split())
        for offset in range(0, len(tokens), _MAX_TOKENS):
            yield Sentence(shown, first_line, passage, Text(tokens[offset : offset + _MAX_TOKENS]))
        start, line = end, line + text.count("\n")


def sections(passages: Iterable[Passage]) -> list[Section]:
    """Every sentence is in one section. A label is the last sentence of the section before its own."""
    found = [Section(None, [])]
    last: Sentence | None = None
    for passage in passages:
        for sentence in _split(passage):
            if last and last.passage is not passage:
                if _labels(last, passage):
                    found.append(Section(last, []))
                elif passage.heading or _leaves(found[-1], passage):
                    found.append(Section(None, []))
            found[-1].sentences.append(sentence)
            last = sentence
    return found


def _labels(last: Sentence, passage: Passage) -> bool:
    opens_list = passage.depth > last.passage.depth and not last.text.endswith(".")
    return not passage.heading and (last.passage.heading or last.text.endswith(":") or opens_list)


def _leaves(section: Section, passage: Passage) -> bool:
    """Unlike a heading, words that lead into a paragraph or list label nothing beyond it."""
    label = section.label
    return bool(label and not label.passage.heading and label.passage.depth >= passage.depth)

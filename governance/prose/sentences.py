"""Passages cut into tagged sentences, each with its place and what it stands under."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from governance.prose.passage import Passage
from governance.prose.tagging import tokenise
from governance.prose.text import Text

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

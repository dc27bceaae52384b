"""A sentence as a row of tags, and patterns over such rows.

Each phrase becomes one tag from the lexicon, and each tag one character, so that `re` matches the grammar:
`Pattern("AMOUNT BE ACCURATE")` finds 'the reserves are very reliable'.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from governance.evidence import STABILITY
from governance.metrics.metric import Metric
from governance.metrics.registry import METRICS, find_metric
from governance.prose import lexicon

_TAGS = (*lexicon.WORDS, "METRIC", "EVERYDAY", "NUMBER", "PERCENT", "MONEY")
_LETTERS = {tag: chr(0x100 + index) for index, tag in enumerate(_TAGS)}
_NAME = re.compile("[A-Z_]{2,}")
_PIECE = re.compile(
    r"""(?P<figure> (?:(?<![\w%.)])[-\u2212])? (?:[$€£]\ ?)? (?:\d+(?:,\d{3})*(?:\.\d+)? | (?<!\w)\.\d+)
            (?:\ ?(?:%|percent\b|per\ cent\b|[x\u00d7](?!\w)|(?:k|m|bn|thousand|million|billion)\b))? )
        | i\.e\b | n/a\b | don'ts | [^\W\d_][^\W_]*(?:'t\b)? | [-=]> | [<>!]= | -- | (?<!\w)-|-(?!\w)
        | (?P<possessive>'s\b) | [^\w\s.'*#`~$\\{}!^-]""",
    re.VERBOSE,
)
_TYPOGRAPHY = str.maketrans("\u2019\u2018\u201c\u201d\u00b2\u2010\u2011\u00a0\u202f", "''\"\"2--  ")


@dataclass(frozen=True, slots=True)
class Token:
    tag: str
    text: str
    metric: Metric | None = None
    quoted: bool = False  # inside quotation marks


class Pattern:
    """A regular expression over tags. It is compiled when first used."""

    def __init__(self, source: str) -> None:
        self.source = source

    def search(self, tags: str) -> re.Match[str] | None:
        return _compiled(self.source).search(tags)

    def finditer(self, tags: str) -> Iterator[re.Match[str]]:
        return _compiled(self.source).finditer(tags)


@cache
def _compiled(source: str) -> re.Pattern[str]:
    def letters(name: re.Match[str]) -> str:
        return "".join(_LETTERS[tag] for tag in lexicon.FAMILIES.get(name[0], name[0]).split())

    def one_of(part: re.Match[str]) -> str:
        return f"[{_NAME.sub(letters, part[0].strip('[]'))}]"

    return re.compile("".join(re.sub(rf"\[.*?\]|{_NAME.pattern}", one_of, source, flags=re.DOTALL).split()))


def tags_of(tokens: list[Token]) -> str:
    return "".join(_LETTERS[token.tag] for token in tokens)


def phrases(entry: str) -> Iterator[tuple[str, ...]]:
    for phrase in entry.split(","):
        for choice in product(
            *(part.split("|") if index % 2 else [part] for index, part in enumerate(re.split("[{}]", phrase)))
        ):
            if words := tuple("".join(choice).split()):
                yield words


@cache
def _vocabulary() -> tuple[dict[tuple[str, ...], Token], set[tuple[str, ...]]]:
    """Every known phrase, and every way in which one starts."""
    entries = [(entry, Token(tag, "")) for tag, entry in lexicon.WORDS.items()]
    for metric in METRICS.values():
        names = (metric.name, metric.title, *metric.other_names, lexicon.SPELLINGS.get(metric.name, ""))
        entries.append((_plain(",".join(names)).replace("_", " "), Token("METRIC", "", metric)))
    for (title, like), entry in lexicon.RELATIVES.items():
        entries.append((entry, Token("METRIC", "", replace(METRICS[like], name=title, title=title))))
    for title, entry in lexicon.STABILITY.items():
        measure = replace(METRICS["auc"], name=title, title=title, question=STABILITY)
        entries.append((entry, Token("METRIC", "", measure)))
    known = {phrase: token for entry, token in entries for phrase in phrases(entry)}
    for phrase in phrases(lexicon.EVERYDAY):
        known[phrase] = Token(
            "EVERYDAY", "", known[phrase].metric if phrase in known else find_metric("capture")
        )
    known[(",",)] = Token("COMMA", "")
    return known, {phrase[:length] for phrase in known for length in range(1, len(phrase) + 1)}


def _plain(text: str) -> str:
    return text.translate(_TYPOGRAPHY).lower()


def tokenise(text: str) -> list[Token]:
    known, beginnings = _vocabulary()
    pieces = [piece for piece in _PIECE.finditer(_plain(text)) if not piece["possessive"]]
    words = [piece[0] for piece in pieces]
    tokens: list[Token] = []
    start, quoted = 0, False
    while start < len(words):
        found, end, reach = None, start + 1, start + 1
        while reach <= len(words) and (phrase := tuple(words[start:reach])) in beginnings:
            if phrase in known:
                found, end = known[phrase], reach
            reach += 1
        tag = found.tag if found else _guess(pieces[start])
        if words[start] == "severity" and tokens and tokens[-1].tag in ("WORD", "NUMBER"):
            tag = "WORD"  # of an illness or a crash, and so no amount
        quoted ^= words[start] == '"'
        if tag != "SKIP":
            tokens.append(Token(tag, " ".join(words[start:end]), found.metric if found else None, quoted))
        start = end
    return _front_adverbs(tokens)


def _guess(piece: re.Match[str]) -> str:
    word = piece[0]
    if piece["figure"]:
        return (
            "PERCENT"
            if word.endswith(("%", "cent"))
            else "MONEY"
            if word.lstrip("-")[0] in "$€£"
            else "NUMBER"
        )
    if word.endswith("n't"):
        return "NOT"
    is_adverb = word.endswith("ly") and word not in ("family", "supply", "apply", "anomaly", "rely")
    return "SKIP" if is_adverb or not (word[0].isalpha() or word in "/\N{HORIZONTAL ELLIPSIS}") else "WORD"


_CLAUSE_EDGES = {*lexicon.FAMILIES["EDGE"].split(), *lexicon.FAMILIES["FIGURE"].split(), "METRIC"}


def _front_adverbs(tokens: list[Token]) -> list[Token]:
    """'Reserves are, therefore, right' becomes 'so reserves are right'."""
    tags = ["STOP", *(token.tag for token in tokens), "STOP", "STOP"]
    ordered: list[Token] = []
    clause = 0  # where the current one starts
    for index, token in enumerate(tokens):
        before, _, *after = tags[index : index + 4]
        if token.tag == "THUS":
            ordered.insert(clause, replace(token, tag="SO"))
            clause += 1
        elif token.tag != "COMMA" or not (before in ("STOP", "THUS", "SO") or after == ["THUS", "COMMA"]):
            ordered.append(token)
            clause = len(ordered) if token.tag in _CLAUSE_EDGES else clause
    return ordered

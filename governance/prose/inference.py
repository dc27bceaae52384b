"""Which metrics a text offers as evidence for which questions, and whether it means it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from governance.metrics.declaration import Metric
from governance.metrics.questions import Question
from governance.prose.assertions import SHARE_CORRECT, YIELD, Assertion, assertions
from governance.prose.figures import read_figure
from governance.prose.links import Tie, tie
from governance.prose.mentions import Mention, mentions
from governance.prose.tagging import Pattern, Token, tags_of

_DENIED = Pattern("[NOT IF NEED]")
_DISOWNED = Pattern("[MISTAKE QUERY]")
_HEDGED = Pattern("MAYBE")
_HEARSAY = Pattern("HEARSAY")
_STUDY = Pattern("STUDY")
_SENTENCE = Pattern("[^ STOP]* $")
_OPENING = Pattern("[^ STOP BUT]* $")
_PROOF_OPENING = Pattern("([^ STOP BUT SO BECAUSE] | (?<=THAT) BECAUSE)* $")
_CLOSING = Pattern("^ [^ STOP BUT SO BECAUSE COMMA AND COLON]*")
_ROW = Pattern("BAR")
_OWN_PURPOSE = Pattern(
    "^ [^ STOP BUT SO COMMA CLOSE BAR]{0,6} [FOR IN WHO] [^ STOP COMMA]{0,3} [RANK FIND CLASSIFY COSTLY]"
)
_ANY_ORDER = Pattern("[RANK FIND CLASSIFY]")
_AMOUNT = Pattern("[AMOUNT VALUED]")


@dataclass(frozen=True)
class Citation:
    metric: Metric
    question: Question
    explicit: bool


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
        return self.has(_STUDY, start, end) or any(
            start <= mention.start < end
            and mention.metric.question not in assertion.kind.not_from
            and (mention.named or not (mention.start < assertion.end and assertion.start < mention.end))
            for mention in self.mentions
        )

    def reach(self, start: int, end: int, opening: Pattern = _OPENING) -> tuple[int, int]:
        """The clauses that hold that stretch: the scope of a 'not' or a 'may'. A table row is one clause."""
        if self.has(_ROW):
            return 0, len(self.tags)
        return start - _length(opening, self.tags[:start]), end + _length(_CLOSING, self.tags[end:])

    def affirms(self, assertion: Assertion) -> bool:
        reach = self.reach(assertion.start, assertion.end)
        return not (self.has(_DISOWNED) or self.has(_DENIED, *reach))


def _length(pattern: Pattern, tags: str) -> int:
    match = pattern.search(tags)
    return len(match[0]) if match else 0


def citations(text: Text, nearby: Sequence[Text] = (), seam: int | None = None) -> Iterator[Citation]:
    """The wrong ones. With `seam`, only those that run across that token, where two sentences were joined."""
    if not text.mentions or text.has(_DISOWNED):
        return
    for assertion in text.assertions:
        for mention in _nearest(text, assertion):
            start, end = min(mention.start, assertion.start), max(mention.end, assertion.end)
            if (seam is None or start < seam < end) and (link := tie(text.tags, mention, assertion)):
                explicit = _weigh(text, mention, assertion, link, nearby)
                if explicit is not None:
                    yield Citation(mention.metric, assertion.kind.question, explicit)


def _nearest(text: Text, assertion: Assertion) -> list[Mention]:
    """Of the metrics that cannot show it, the few that are close enough to be tied to it."""
    wrong = [mention for mention in text.mentions if mention.metric.question in assertion.kind.not_from]
    return sorted(wrong, key=lambda mention: abs(mention.start - assertion.start))[:4]


def _weigh(
    text: Text, mention: Mention, assertion: Assertion, link: Tie, nearby: Sequence[Text]
) -> bool | None:
    """True for an explicit inference, False for a weaker link, None for no link at all."""
    first, last = min(mention.start, assertion.start), max(mention.end, assertion.end)
    start, end = text.reach(first, last, _PROOF_OPENING if link is Tie.PROOF else _OPENING)
    if text.has(_DENIED, start, end) or not _same_figure(text, mention, assertion, link):
        return None
    if text.backs(assertion, start, end) or (link is not Tie.PROOF and text.backs(assertion)):
        return None
    if link in (Tie.ASIDE, Tie.BESIDE) and _has_own_purpose(text, mention, assertion):
        return None
    backed_nearby = link is not Tie.PROOF and any(other.backs(assertion) for other in nearby)
    if link is Tie.BESIDE:
        return None if backed_nearby else False
    quoted = text.tokens[mention.start].quoted and text.tokens[assertion.start].quoted
    return not (quoted or backed_nearby or text.has(_HEDGED, start, end) or text.has(_HEARSAY, 0, end))


def _has_own_purpose(text: Text, mention: Mention, assertion: Assertion) -> bool:
    """The metric is there for something that it does show: 'an AUC of 0.9 for triage'."""
    if assertion.kind in (SHARE_CORRECT, YIELD):
        return False
    if mention.metric.question.output == "amount":
        return any(
            other.kind.question is mention.metric.question
            and mention.metric.question not in other.kind.not_from
            for other in text.assertions
        )
    return text.has(_OWN_PURPOSE, mention.end) or text.has(_ANY_ORDER, 0, assertion.start)


def _same_figure(text: Text, mention: Mention, assertion: Assertion, link: Tie) -> bool:
    """A share is read off a metric only if it is the metric's own figure. Any other was measured."""
    if assertion.kind not in (SHARE_CORRECT, YIELD):
        return True
    shares = [token for token in text.tokens[assertion.start : assertion.end] if token.tag == "PERCENT"]
    if link is Tie.BESIDE or not shares:
        return link is Tie.PROOF
    share = read_figure(shares[-1].text)
    values = [
        read_figure(token.text)
        for index, token in enumerate(text.tokens)
        if token.tag in ("NUMBER", "PERCENT")
        and -1 <= index - mention.start <= 6
        and not assertion.start <= index < assertion.end
    ]
    if not values:
        return link is not Tie.REASON
    return 0.5 < share.value < 1 and any(share.fits(value.value) for value in values)

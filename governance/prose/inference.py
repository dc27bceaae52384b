"""Which metrics a text offers as evidence for a question that they do not answer, and whether it means it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from governance.metrics.declaration import Metric
from governance.metrics.questions import Question
from governance.prose.assertions import SHARES, Assertion
from governance.prose.figures import read_figure
from governance.prose.links import Tie, tie
from governance.prose.mentions import Mention
from governance.prose.tagging import Pattern
from governance.prose.text import DENIED, DISOWNED, Text

_SUPPOSED = Pattern("IF")
_HEDGED = Pattern("MAYBE")
_HEARSAY = Pattern("HEARSAY")
# The inference is itself the subject: 'memos in which AUC proves...', 'using AUC to show ... is like'.
_TALKED_ABOUT = Pattern("WORD WHO [DET RATING]{0,2} METRIC | ^ WITH DET? METRIC [TO WITH] [^ COMMA]* $")
_TAKEN_BACK = Pattern("BUT COMMA? [WE THIS THAT] [AUX BE CAN]? NOT | [BUT AND] [^ STOP]+ NOT $")
_CONTRAST = Pattern("BUT")
_ACCURACY = Pattern("ACCURACY")
_ORDER = Pattern("ORDER")
_FOR_ORDER = Pattern("^ [^ STOP BUT SO COMMA CLOSE BAR]{0,6} [FOR IN WHO] [^ STOP COMMA]{0,3} [ORDER COSTLY]")
_CANDIDATES = 4  # metrics tried for each assertion, the nearest first


@dataclass(frozen=True)
class Citation:
    metric: Metric
    question: Question
    explicit: bool


def citations(text: Text, nearby: Sequence[Text] = (), seam: int | None = None) -> Iterator[Citation]:
    """With `seam`, only those that run across that token, where two sentences were joined."""
    if not text.mentions or text.has(DISOWNED):
        return
    for assertion in text.assertions:
        wrong = [mention for mention in text.mentions if mention.metric.question in assertion.kind.not_from]
        for mention in sorted(wrong, key=lambda mention: abs(mention.start - assertion.start))[:_CANDIDATES]:
            if seam is not None and (mention.start < seam) == (assertion.start < seam):
                continue
            if link := tie(text.tags, mention, assertion):
                yield from _Inference(text, mention, assertion, link).citations(nearby)


class _Inference:
    """A metric that is tied to an assertion which it cannot show."""

    def __init__(self, text: Text, mention: Mention, assertion: Assertion, link: Tie) -> None:
        self.text, self.mention, self.assertion, self.link = text, mention, assertion, link
        self.start, self.end = min(mention.start, assertion.start), max(mention.end, assertion.end)
        self.scope = text.scope(self.start, self.end, whole_clause=link is Tie.PROOF)

    def citations(self, nearby: Sequence[Text]) -> Iterator[Citation]:
        if self.denied() or self.has_fair_reading():
            return
        backed = self.link is not Tie.PROOF and any(other.backs(self.assertion) for other in nearby)
        only_beside = self.link is Tie.BESIDE
        if not (backed and only_beside):
            explicit = not (backed or only_beside or self.reported() or self.qualified())
            yield Citation(self.mention.metric, self.assertion.kind.question, explicit)

    def denied(self) -> bool:
        return self.text.has(DENIED, *self.scope) or self.text.has(_SUPPOSED, self.scope[0], self.start)

    def reported(self) -> bool:
        """Someone else draws it."""
        quoted = all(self.text.tokens[at].quoted for at in (self.mention.start, self.assertion.start))
        return quoted or self.text.has(_HEARSAY, 0, self.scope[1]) or self.text.has(_TALKED_ABOUT)

    def qualified(self) -> bool:
        text = self.text
        answered = text.has(_CONTRAST, self.end) and text.backs(self.assertion, self.end)
        return answered or text.has(_TAKEN_BACK, self.end) or text.has(_HEDGED, *self.scope)

    def has_fair_reading(self) -> bool:
        """The assertion has fitting evidence too, or the metric is there for something that it does show."""
        if self.text.backs(self.assertion, *(self.scope if self.link is Tie.PROOF else ())):
            return True
        if self.assertion.kind in SHARES:
            return not self.misreads_figure()
        return self.link in (Tie.ASIDE, Tie.BESIDE) and self.has_own_purpose()

    def has_own_purpose(self) -> bool:
        """'An AUC of 0.9 for triage'; 'estimates costs well and ranks well (RMSE 900)'."""
        question = self.mention.metric.question
        if question.output == "amount":
            kinds = (other.kind for other in self.text.assertions)
            return any(kind.question is question and question not in kind.not_from for kind in kinds)
        return self.text.has(_FOR_ORDER, self.mention.end) or self.text.has(_ORDER, 0, self.assertion.start)

    def misreads_figure(self) -> bool:
        """A share is read off a metric only if it is the metric's own figure. Any other was measured."""
        text, mention, said = self.text, self.mention, range(self.assertion.start, self.assertion.end)
        is_curve = text.tokens[mention.start].text == "roc curve"  # which does show shares
        if is_curve or self.link is Tie.BESIDE or text.has(_ACCURACY, mention.end, said.start):
            return False
        shares = [read_figure(text.tokens[at].text) for at in said if text.tokens[at].tag == "PERCENT"]
        values = [
            read_figure(token.text).value
            for at, token in enumerate(text.tokens)
            if token.tag in ("NUMBER", "PERCENT") and -1 <= at - mention.start <= 6 and at not in said
        ]
        if not (shares and values):
            in_words = self.link is Tie.REASON and not shares  # "three times out of four"
            return self.link is Tie.PROOF or in_words or (self.link is Tie.ASIDE and bool(shares))
        if self.link is Tie.ASIDE and text.has(_ACCURACY, said.start, said.stop):
            return False  # two metrics, each with its own figure, may agree by chance
        missed = any(text.tokens[at].tag == "MISCLASSIFY" for at in said)
        return any(shares[-1].fits(1 - value if missed else value) for value in values if 0.5 < value < 1)

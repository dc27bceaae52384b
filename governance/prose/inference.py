"""Which metrics a document offers as evidence for a question that they do not answer, and if it means it.

The words around a metric and an assertion tie the one to the other. Negation, hedging and other evidence
then weigh on that tie, within a sentence, across two, and between a label and what it labels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from governance.evidence import STABILITY
from governance.metrics.metric import Metric
from governance.metrics.questions import PROBABILITY_ACCURACY, Question
from governance.prose.assertions import SHARES, Assertion, Form, Mention
from governance.prose.figures import read_figure
from governance.prose.sentences import DENIED, DISOWNED, Section, Sentence, Text
from governance.prose.tagging import Pattern, Token


class Tie(Enum):
    PROOF = auto()  # the metric itself is said to show it
    REASON = auto()  # a result is given as the reason for it
    ASIDE = auto()  # a result is attached to it: in brackets, after 'with', or as the value of a label
    BESIDE = auto()  # the two only stand side by side


PROOF, REASON, ASIDE, BESIDE = Tie


class Link:
    """A construction: the words between the two, before the first and after the second."""

    def __init__(self, tie: Tie, between: str, before: str = "", after: str = "", *, topic: bool = False):
        self.tie = tie
        self.between = Pattern(f"^({between})$")
        self.before = Pattern(f"({before})$")
        self.after = Pattern(f"^({after})")
        self.takes_topic = topic  # it needs no claim: 'AUC measures dollar accuracy'


# The rest of the metric's phrase: 'of 0.91 (0.89 to 0.93) on train and test, and a Gini of 0.8'.
_RESULT = """( [^ EDGE SHOW] | OPEN [^ OPEN CLOSE]{0,14} CLOSE | CLOSE | COLON (?=FIGURE)
    | AND (?= DET? [RATING TOP]? [METRIC EVERYDAY FIGURE] | (?<=[WORD ESTIMATE].) [WORD ACTUAL])
    | COMMA (?= AND? DET? [METRIC EVERYDAY RATING] | WORD? [BY WITH IN LIMIT] | FIGURE | THIS [BE RATING])
    ){0,28}"""
_VALUE = "[OF BE COLON OPEN CLOSE WORD IN DET TOP FIGURE ESTIMATE]{0,6}"  # the same, at its shortest
_LEAD = "([^ EDGE CHECK METRIC USE LIMIT THAN] | USE $){0,11}"  # into an assertion: 'us that the'
_ALSO = f"([^ EDGE] {_LEAD} AND [AUX CAN GIVE THAT BE]{{0,2}})?"  # 'it ranks well and'
_REST = "[^ EDGE METRIC]{0,10} (AND [WORD ACCURATE GOOD FIT] [^ EDGE METRIC]{0,3})?"  # of an assertion
_INTRO = "[^ EDGE METRIC STUDY]{0,8}"  # to a metric: 'the model reaches an'
_ARTICLE = "[DET THIS MODEL RATING TOP WORD ESTIMATE FIGURE]{0,4}"  # the same, at its shortest
_IT = "([THIS THAT IT] RATING? [RESULT POWER ESTIMATE MEASURE RANK]{0,2} (OF [WORD POWER RANK])?)"
_IS_A = "([AUX BE]{1,2} DET? | DET) [GOOD WORD]{0,2}"
_PAUSE = "[COMMA AND STOP COLON OPEN BAR]"
_NEXT_CLAUSE = "(COMMA? AND | COMMA | STOP)"
_SO = "(SO+ COLON? | THAT BE COMMA)"
_OPENS = "(^ | [EDGE THAT])"
_CELLS = "BAR ([^ BAR METRIC]{0,8} BAR){0,2}"
_HEADER = "([^ BAR COLON]{1,4} COLON)?"
_GIVEN = "[OF BE COLON OPEN COMMA IN LIMIT RATING BY TO WORD DET TOP]{0,5} FIGURE | WORD? ([CLOSE BAR] | $)"

_METRIC_FIRST = (
    # AUC shows X. AUC is 0.9, which is strong evidence of X.
    Link(PROOF, f"{_RESULT} ({_PAUSE}{{1,2}} {_IT}?)? SHOW COLON? {_LEAD}", topic=True),
    Link(PROOF, f"{_RESULT} ({_PAUSE}{{1,2}} {_IT} | COMMA) {_IS_A} SHOW {_LEAD}", topic=True),
    # AUC measures X. We use AUC to assess X. We use AUC for X. AUC is X.
    Link(
        PROOF,
        f"""{_VALUE} ([COMMA STOP]? THIS)? [AUX CAN BE USE FIT]{{0,3}}
            (TO | HOW US | [WITH BE COMMA] DET? [GOOD WORD]{{0,2}})? CHECK [OF FOR]? {_LEAD}""",
        topic=True,
    ),
    Link(PROOF, "(BE USE)? FOR DET?", "USE DET? | ^ DET?", "$ | [COLON COMMA AND]", topic=True),
    Link(PROOF, "OPEN? [WORD FIGURE OF]{0,2} CLOSE? [BE GIVES] DET", after="[^ FIGURE]* $"),
    # It is clear from the AUC that X.
    Link(PROOF, f"{_RESULT} THAT {_LEAD}", f"[SHOW KNOW WORD SO] BY {_ARTICLE}"),
    # As shown by the AUC, X.
    Link(PROOF, f"{_RESULT} COMMA {_LEAD}", f"{_OPENS} WITH [SHOW CHECK] BY {_ARTICLE}"),
    # AUC shows that it ranks well and X.
    Link(
        REASON,
        f"{_RESULT} ({_PAUSE} {_IT}?)? SHOW {_LEAD} AND ([AUX CAN GIVE BE]{{0,2}} | [THAT SHOW] {_LEAD})",
    ),
    # AUC is 0.9, so X. AUC is 0.9: that is how we know X.
    Link(
        REASON,
        f"{_RESULT} (COMMA? THIS? SHOW {_LEAD} | {_CELLS})? {_PAUSE}{{0,2}} {_SO} {_ALSO} {_LEAD}",
    ),
    Link(REASON, f"{_RESULT} {_PAUSE}? [THIS THAT]? BE HOW US KNOW {_LEAD}"),
    # An AUC of 0.9 delivers X. AUC is 0.9, giving X. AUC | What it shows: X
    Link(REASON, f"{_RESULT} GIVE [DET WORD US]{{0,2}}", f"{_OPENS} {_ARTICLE} (?<!OPEN)"),
    Link(REASON, f"{_RESULT} (COMMA (THIS GIVE | GIVING) | {_CELLS} {_LEAD} SHOW COLON) {_LEAD}"),
    # Because AUC is 0.9, X. The higher the AUC, the more X.
    Link(REASON, f"{_RESULT} COMMA? {_ALSO} {_LEAD}", f"{_OPENS} BECAUSE {_INTRO} (OPEN [^ CLOSE]{{0,6}})?"),
    Link(REASON, "COMMA DET", "^ DET RATING DET"),
    # With an AUC of 0.9, X. At an AUC of 0.9, X. AUC 0.9: X.
    Link(REASON, f"{_RESULT} COMMA? {_LEAD}", f"{_OPENS} [WITH BY] {_ARTICLE}", "[^ WITH BY]* $"),
    Link(ASIDE, f"{_RESULT} COMMA? {_LEAD}", f"{_OPENS} (WITH {_INTRO} | IN {_ARTICLE})"),
    Link(ASIDE, f"{_RESULT} [COLON OPEN] {_LEAD}", after="(?! COLON | [OF BE]? [NUMBER MONEY])"),
    Link(
        ASIDE,
        f"""{_VALUE} ({_CELLS} {_HEADER} | [COLON OPEN])
            [DET GOOD SHOW CHECK OF THAT ESTIMATE CASE MODEL HOW]{{0,5}}""",
        after="[AMOUNT ESTIMATE]? ([BAR CLOSE] | $)",
        topic=True,
    ),
    Link(BESIDE, f"{_RESULT} {_NEXT_CLAUSE} {_LEAD}"),
)
_ASSERTION_FIRST = (
    # X, as shown by AUC. X was assessed with AUC.
    Link(
        PROOF,
        f"""{_REST} ({_PAUSE}{{1,2}} ({_IT} | WITH)?)? [BE AUX WORD]{{0,2}} [SHOW CHECK] [BY WITH IN BECAUSE]
            {_INTRO}""",
        topic=True,
    ),
    # We validated X using AUC. To assess X, we use AUC. The evidence for X is AUC.
    Link(PROOF, f"{_REST} ([WITH BECAUSE] | BY USE?) {_ARTICLE}", f"[CHECK SHOW] {_LEAD}", topic=True),
    Link(
        PROOF,
        f"{_REST} COMMA? ((WE | DET MODEL) [AUX WORD]? [USE WORD GIVE] | BE) {_ARTICLE}",
        f"([CHECK SHOW] USE? | ^ FOR) {_LEAD}",
        topic=True,
    ),
    # X, as the AUC shows. X. The AUC confirms it. X. The proof is the AUC.
    Link(PROOF, f"{_REST} {_PAUSE}? WITH {_ARTICLE}", after=f"{_RESULT} SHOW US? ([STOP CLOSE] | $)"),
    Link(
        PROOF, f"{_REST} {_PAUSE}{{1,2}} {_ARTICLE}", after=f"{_RESULT} (SHOW [THIS THAT IT SO] | DET SHOW) $"
    ),
    Link(PROOF, f"{_REST} STOP DET? SHOW (BE IN? | COLON) {_ARTICLE}"),
    # X because AUC is 0.9, but not: X since the AUC review. X, as its AUC is high.
    Link(
        REASON,
        f"""{_REST} ([COMMA OPEN COLON] | STOP ({_IT} BE | US KNOW THIS))? BECAUSE COMMA? {_INTRO}
            (AND {_INTRO} WITH {_ARTICLE})?""",
        after="(?! WORD (IN WORD | $))",
    ),
    Link(REASON, f"{_REST} COMMA WITH {_ARTICLE}", after="BE [DET IN]? [RATING FIGURE LIMIT]"),
    # X, with an AUC of 0.9, but not: X in the segment with an AUC of 0.9. X rose to an AUC of 0.9.
    Link(ASIDE, f"{_REST} (COMMA | (?<![GROUP MODEL])) (WITH {_INTRO} | IN {_ARTICLE})", after=_GIVEN),
    Link(ASIDE, f"RATING [BY TO] {_ARTICLE}", after=_GIVEN),
    # X (AUC 0.9). X: AUC 0.9. X | AUC 0.9
    Link(ASIDE, f"{_REST} [OPEN COLON] {_INTRO} ([COLON COMMA OPEN] {_ARTICLE})?", after=_GIVEN, topic=True),
    Link(ASIDE, f"{_REST} {_CELLS} {_HEADER} {_ARTICLE} OPEN?", after=_GIVEN, topic=True),
    Link(BESIDE, f"{_REST} {_NEXT_CLAUSE} {_INTRO}"),
)


@dataclass(frozen=True)
class _Context:
    """Words before a span and after it, of which either will do unless both are asked for."""

    before: Pattern
    after: Pattern
    both: bool = False

    def holds(self, tags: str, span: Mention | Assertion) -> bool:
        found = self.before.search(tags[: span.start]), self.after.search(tags[span.end :])
        return all(found) if self.both else any(found)


_PRAISED = _Context(
    Pattern("([GOOD HIGH] [IN OF]? | SHOW [OF FOR]?) [DET ESTIMATE CASE WORD MODEL]{0,2} $"),
    Pattern("^ [AMOUNT ESTIMATE]? ([BE AUX COLON]{0,2} [GOOD HIGH ACCURATE] | AUX? BE [SHOW FIT VERIFY])"),
)
_RATED = _Context(
    Pattern(
        """( RATING [IN DET TOP WORD MODEL]{0,2} | FIGURE [TOP COMMA BY IN]{0,2} | PERCENT OF .{1,3} BE
           | THIS ) $"""
    ),
    Pattern(
        "^ ([^ AND BUT SO BECAUSE STOP METRIC]{0,7} FIGURE | [BE AUX WORD DET IN]{0,3} [RATING MATCH LIMIT])"
    ),
)
_POINTED_AT = _Context(
    Pattern("BECAUSE DET $"), Pattern("^ RESULT? (COMMA | $)"), both=True
)  # 'given the AUC,'


def tie(tags: str, mention: Mention, assertion: Assertion) -> Tie | None:
    spans: list[Mention | Assertion] = [mention, assertion]
    first, second = sorted(spans, key=lambda span: span.start)
    if first.end > second.start:
        return None
    is_topic = assertion.form is Form.TOPIC and not _PRAISED.holds(tags, assertion)
    # Only a result can be a reason: 'AUC ignores scale, so...' explains the metric.
    is_result = not mention.named or _RATED.holds(tags, mention) or _POINTED_AT.holds(tags, mention)
    for link in _METRIC_FIRST if first is mention else _ASSERTION_FIRST:
        if (
            (link.takes_topic or (not is_topic and (is_result or link.tie is PROOF)))
            and (assertion.form is not Form.GIST or link.tie in (PROOF, REASON))
            and link.between.search(tags[first.end : second.start])
            and link.before.search(tags[: first.start])
            and link.after.search(tags[second.end :])
        ):
            return link.tie
    return None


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
_ANOTHER_MERIT = Pattern("[BAR ORDER POWER ACCURACY] | AND [^ METRIC]")
_OWN_CELL = Pattern("(?<=BAR) [^ BAR]+ COLON $")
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
        if self.mention.metric.question is STABILITY:  # often reported beside accuracy, as a merit of its own
            return self.link in (Tie.ASIDE, Tie.BESIDE)
        if self.assertion.kind.question is PROBABILITY_ACCURACY and self.is_one_of_several():
            return True
        return self.link in (Tie.ASIDE, Tie.BESIDE) and self.has_own_purpose()

    def is_one_of_several(self) -> bool:
        """Calibration is often reported beside ranking: 'well calibrated and separates well (AUC 0.9)'."""
        between = min(self.mention.end, self.assertion.end), max(self.mention.start, self.assertion.start)
        return self.link is Tie.BESIDE or (self.link is Tie.ASIDE and self.text.has(_ANOTHER_MERIT, *between))

    def has_own_purpose(self) -> bool:
        """'An AUC of 0.9 for triage'; 'estimates costs well and ranks well (RMSE 900)'."""
        question = self.mention.metric.question
        if question.output == "amount":
            kinds = (other.kind for other in self.text.assertions)
            return any(kind.question is question and question not in kind.not_from for kind in kinds)
        # In a table, the header of another column gives this one's metric no purpose.
        cell = _OWN_CELL.search(self.text.tags[: self.mention.start])
        start = cell.start() if cell and cell.start() <= self.assertion.start else 0
        return self.text.has(_FOR_ORDER, self.mention.end) or self.text.has(
            _ORDER, start, self.assertion.start
        )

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


_STOP, _COLON = Token("STOP", "."), Token("COLON", ":")
# 'This is wrong.' 'It does not.' 'Not so.'
_REBUTTAL = Pattern(
    """^ BUT? COMMA? ( [THIS THAT WE] [BE AUX CAN DET WORD]{0,4} MISTAKE (?![TO THAT]) | DET? MISTAKE $
       | ([THIS THAT WE] WORD? [BE AUX CAN]?)? NOT [BE CORRECT ACTUAL SO WE]{0,2}
         ($ | [COMMA COLON STOP]) )"""
)
_MISTAKES = Pattern("MISTAKE")  # 'Common mistakes'
_NOT_OURS = Pattern("[HEARSAY NOT]")  # 'Never write:'
_ROW = Pattern("BAR")
_LONGEST_LABEL = 12  # tokens; anything longer is a sentence that happens to end in a colon
# How many sentences away a fitting metric still counts as the evidence that was meant.
_NEAR_SENTENCE, _NEAR_LABEL = 3, 12


@dataclass(frozen=True)
class Misuse:
    citation: Citation
    sentences: tuple[Sentence, ...]


def misuses(sections: Iterable[Section]) -> list[Misuse]:
    """One for each sentence and kind of metric, the explicit one if there is one."""
    best: dict[tuple[int, str], Misuse] = {}
    for misuse in (found for section in sections for found in _in_section(section)):
        key = id(misuse.sentences[-1]), misuse.citation.metric.question.name
        if key not in best or misuse.citation.explicit > best[key].citation.explicit:
            best[key] = misuse
    return list(best.values())


def _in_section(section: Section) -> Iterator[Misuse]:
    sentences, label = section.sentences, section.label
    for index, sentence in enumerate(sentences):
        if any(following.words.has(_REBUTTAL) for following in sentences[index + 1 : index + 2]):
            continue
        found = [Misuse(citation, (sentence,)) for citation in citations(sentence.words)]
        if index and not sentences[index - 1].words.has(_ROW):
            found += _across(sentences[index - 1], _STOP, sentence, _around(sentences, index, _NEAR_SENTENCE))
        is_labelled = index == 0 or sentence.passage.depth > 0
        if label and is_labelled and len(label.words.tokens) <= _LONGEST_LABEL:
            found += _across(label, _COLON, sentence, _around(sentences, index, _NEAR_LABEL))
        if label and (label.words.has(_MISTAKES) or (is_labelled and label.words.has(_NOT_OURS))):
            found = [replace(each, citation=replace(each.citation, explicit=False)) for each in found]
        yield from found


def _around(sentences: Sequence[Sentence], index: int, reach: int) -> list[Text]:
    return [sentence.words for sentence in sentences[max(0, index - reach) : index + reach]]


def _across(first: Sentence, joint: Token, second: Sentence, nearby: Sequence[Text]) -> list[Misuse]:
    if not (first.words.mentions or second.words.mentions):
        return []
    opening = first.words.tokens[: -1 if first.words.tokens[-1].tag == "COLON" else None]
    joined = Text([*opening, joint, *second.words.tokens])
    return [Misuse(citation, (first, second)) for citation in citations(joined, nearby, seam=len(opening))]

"""How the words around a metric and an assertion tie the one to the other."""

from dataclasses import dataclass
from enum import Enum, auto

from governance.prose.assertions import Assertion, Form
from governance.prose.mentions import Mention
from governance.prose.tagging import Pattern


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
    Link(REASON, f"{_RESULT} ({_PAUSE} {_IT}?)? SHOW {_LEAD} AND ([AUX CAN GIVE BE]{{0,2}} | THAT {_LEAD})"),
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

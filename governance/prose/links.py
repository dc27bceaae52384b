"""How the words around a metric and an assertion tie the one to the other."""

from dataclasses import dataclass
from enum import Enum, auto

from governance.prose.assertions import Assertion
from governance.prose.mentions import FIGURE, Mention
from governance.prose.tagging import Pattern


class Tie(Enum):
    PROOF = auto()  # the metric itself is said to show it
    REASON = auto()  # a result is given as the reason for it
    ASIDE = auto()  # a result is attached to it: in brackets, after 'with', or as the value of a label
    BESIDE = auto()  # the two only stand side by side


@dataclass(frozen=True)
class Link:
    """A construction: the words before the first of the two, between them, and after the second."""

    tie: Tie
    between: Pattern
    before: Pattern
    after: Pattern
    takes_topic: bool  # needs no claim: 'AUC measures dollar accuracy'


def _link(tie: Tie, between: str, before: str = "", after: str = "", *, takes_topic: bool = False) -> Link:
    return Link(tie, Pattern(f"^({between})$"), Pattern(f"({before})$"), Pattern(f"^({after})"), takes_topic)


_EDGE = "COMMA AND OPEN CLOSE COLON BAR STOP BUT SO BECAUSE"
_PLAIN = f"[^ {_EDGE} SHOW]"
_BRACKET = "OPEN [^ OPEN CLOSE]{0,14} CLOSE"
# The rest of the metric's phrase: 'of 0.91 (95% CI 0.89 to 0.93) on the test set and a Gini of 0.8'.
_RESULT = f"""({_PLAIN} | {_BRACKET} | CLOSE | COLON (?={FIGURE})
    | COMMA? AND (?= DET? [GOOD TOP LOW]? [METRIC EVERYDAY NUMBER PERCENT MONEY]) | (?<=[WORD ACTUAL ESTIMATE]) AND (?=[WORD ACTUAL ESTIMATE])
    | COMMA (?= DET? [METRIC EVERYDAY] | WORD? [BY WITH IN LIMIT] | {FIGURE} | DET? GOOD)){{0,28}}"""
# The words that lead into an assertion: 'us that we can be sure the'.
_LEAD = f"[^ {_EDGE} CHECK METRIC USE]{{0,11}}"
_ALSO = f"({_LEAD} AND [AUX CAN GIVE THAT BE]{{0,2}})?"  # 'shows that it ranks well and'
_PAUSE = "[COMMA AND STOP COLON OPEN BAR]"
_IT = "(DET? (THIS|THAT|WE) [GOOD LOW]? [WORD POWER ESTIMATE CHECK]{0,2} (OF [WORD POWER RANK])?)"
_SHOWS = "[AUX BE DET GOOD WORD]{0,4} SHOW"
_REST = f"[^ {_EDGE} METRIC]{{0,10}}"  # of the assertion's clause
_INTRO = f"[^ {_EDGE} METRIC STUDY]{{0,8}}"  # to the metric: 'the model reaches an'
_ARTICLE = f"[DET THIS MODEL GOOD LOW TOP WORD ESTIMATE {FIGURE[1:-1]}]{{0,4}}"
_VALUE = f"[OF BE COLON OPEN CLOSE COMMA WORD IN DET TOP {FIGURE[1:-1]}]{{0,6}}"
_CELLS = "BAR ([^ BAR METRIC]{0,8} BAR){0,2} ([^ BAR COLON]{1,4} COLON)?"
_ENDS_OR_VALUE = (
    f"[OF BE COLON OPEN COMMA IN LIMIT GOOD LOW BY TO WORD DET TOP]{{0,5}} {FIGURE} | WORD? (CLOSE|BAR|$)"
)

_METRIC_FIRST = (
    _link(Tie.PROOF, f"{_RESULT} COMMA? SHOW {_LEAD}", takes_topic=True),
    _link(Tie.PROOF, f"{_RESULT} {_PAUSE}{{1,2}} {_IT}? SHOW {_LEAD}", takes_topic=True),
    _link(Tie.PROOF, f"{_RESULT} ({_PAUSE}{{1,2}} {_IT} | COMMA) {_SHOWS} {_LEAD}", takes_topic=True),
    _link(
        Tie.PROOF,
        f"{_VALUE} (THIS|THAT)? [BE USE WITH DET GOOD TO WORD AUX]{{0,5}} CHECK [OF FOR]? {_LEAD}",
        takes_topic=True,
    ),
    _link(
        Tie.PROOF,
        "(BE USE)? FOR DET?",
        before="USE DET? | ^ DET?",
        after="$ | [COLON COMMA AND]",
        takes_topic=True,
    ),
    _link(Tie.REASON, f"{_RESULT} ({_PAUSE} {_IT}?)? SHOW {_LEAD} AND [AUX CAN GIVE BE]{{0,2}}"),
    _link(Tie.REASON, f"{_RESULT} ({_PAUSE} {_IT}?)? SHOW {_LEAD} AND THAT {_LEAD}"),
    _link(Tie.REASON, f"{_RESULT} (COMMA? THIS? SHOW {_LEAD})? {_PAUSE}{{0,2}} SO {_ALSO} {_LEAD}"),
    _link(Tie.REASON, f"{_RESULT} (COMMA THIS?)? GIVE {_LEAD}"),
    _link(Tie.REASON, f"{_RESULT} COMMA? {_ALSO} {_LEAD}", before=f"(^ | [{_EDGE} THAT]) BECAUSE {_INTRO}"),
    _link(Tie.REASON, f"{_RESULT} COMMA DET GOOD", before=f"DET GOOD | DET LOW"),
    _link(
        Tie.ASIDE,
        f"{_RESULT} COMMA? {_LEAD}",
        before=f"(^ | [{_EDGE} THAT]) (WITH {_INTRO} | [IN BY] {_ARTICLE})",
    ),
    _link(Tie.ASIDE, f"{_RESULT} [COLON OPEN] {_LEAD}", after="(?! COLON | [OF BE]? [NUMBER MONEY])"),
    _link(
        Tie.ASIDE,
        f"{_VALUE} ({_CELLS} | COLON | OPEN) [DET GOOD SHOW CHECK OF THAT ESTIMATE CASE MODEL HOW]{{0,5}}",
        after="[AMOUNT ESTIMATE]? (BAR|CLOSE|$)",
        takes_topic=True,
    ),
    _link(Tie.BESIDE, f"{_RESULT} {_PAUSE}{{1,2}} {_LEAD}"),
)
_ASSERTION_FIRST = (
    _link(
        Tie.PROOF,
        f"{_REST} ({_PAUSE}{{1,2}} ({_IT} | WITH)?)? [BE AUX WORD]{{0,2}} [SHOW CHECK] [BY WITH IN FOR BECAUSE] {_INTRO}",
        takes_topic=True,
    ),
    _link(
        Tie.PROOF, f"{_REST} [WITH BY BECAUSE] {_ARTICLE}", before=f"[CHECK SHOW] {_LEAD}", takes_topic=True
    ),
    _link(
        Tie.PROOF,
        f"{_REST} COMMA? (WE AUX? USE | BE) {_ARTICLE}",
        before=f"(TO? [CHECK SHOW] | ^ FOR) {_LEAD}",
        takes_topic=True,
    ),
    _link(
        Tie.PROOF,
        f"{_REST} {_PAUSE}{{1,2}} WITH? {_ARTICLE}",
        after=f"{_RESULT} SHOW (THIS|THAT|WE|SO)? (STOP|CLOSE|$)",
    ),
    _link(Tie.PROOF, f"{_REST} STOP DET? SHOW (BE IN? | COLON) {_ARTICLE}"),
    _link(
        Tie.REASON,
        f"{_REST} (AND {_PLAIN}{{1,3}})? ([COMMA OPEN COLON] | STOP {_IT} (BE|WORD THIS)?)? BECAUSE {_INTRO}",
    ),
    _link(Tie.ASIDE, f"{_REST} (AND [WORD ACCURATE GOOD])? COMMA? [WITH IN] {_INTRO}", after=_ENDS_OR_VALUE),
    _link(
        Tie.ASIDE,
        f"{_REST} (AND [WORD ACCURATE GOOD])? [OPEN COLON] {_INTRO} ([COLON COMMA OPEN] {_ARTICLE})?",
        after=_ENDS_OR_VALUE,
        takes_topic=True,
    ),
    _link(Tie.ASIDE, f"{_REST} {_CELLS} {_ARTICLE} OPEN?", after=_ENDS_OR_VALUE, takes_topic=True),
    _link(Tie.BESIDE, f"{_REST} {_PAUSE}{{1,2}} {_INTRO}"),
)

_PRAISED_BEFORE = Pattern("(GOOD [IN OF]? | SHOW [OF FOR]?) [DET ESTIMATE CASE WORD MODEL]{0,2} $")
_PRAISED_AFTER = Pattern(
    "^ [AMOUNT ESTIMATE]? ([BE AUX COLON]{0,2} [GOOD ACCURATE] | [BE AUX]{1,2} (SHOW|FIT))"
)
_RATED_BEFORE = Pattern(f"([GOOD LOW] [IN DET TOP WORD]{{0,2}} | {FIGURE} TOP? | THIS) $")
_RATED_AFTER = Pattern(
    f"^ ([^ AND BUT SO BECAUSE STOP METRIC]{{0,7}} {FIGURE} | [BE AUX SO THIS THAT WORD]{{0,3}} [GOOD LOW MATCH])"
)


def tie(tags: str, mention: Mention, assertion: Assertion) -> Tie | None:
    if mention.end <= assertion.start:
        links, (start, gap, second, end) = (
            _METRIC_FIRST,
            (mention.start, mention.end, assertion.start, assertion.end),
        )
    elif assertion.end <= mention.start:
        links, (start, gap, second, end) = (
            _ASSERTION_FIRST,
            (assertion.start, assertion.end, mention.start, mention.end),
        )
    else:
        return None
    is_claim = not assertion.is_topic or _around(tags, assertion, _PRAISED_BEFORE, _PRAISED_AFTER)
    is_result = not mention.named or _around(tags, mention, _RATED_BEFORE, _RATED_AFTER)
    for link in links:
        # Only a result can be a reason: 'AUC ignores scale, so...' explains the metric.
        if (
            (link.takes_topic or (is_claim and (is_result or link.tie is Tie.PROOF)))
            and link.between.search(tags[gap:second])
            and link.before.search(tags[:start])
            and link.after.search(tags[end:])
        ):
            return link.tie
    return None


def _around(tags: str, span: Mention | Assertion, before: Pattern, after: Pattern) -> bool:
    return bool(before.search(tags[: span.start]) or after.search(tags[span.end :]))

"""Where a sentence says that the model is good at something, and which question that is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from governance.metrics import questions as q
from governance.metrics.questions import Question
from governance.prose.mentions import FIGURE, TOTALS_MATCH
from governance.prose.tagging import Pattern

_ORDER = (q.RANKING, q.QUEUE_YIELD)
_AMOUNTS = (q.DOLLAR_ACCURACY, q.AGGREGATE_BALANCE)
_NOT_AMOUNTS = (*_ORDER, q.PROBABILITY_ACCURACY)


@dataclass(frozen=True)
class Kind:
    """One thing that people assert, and the ways they put it.

    Prose is looser than a spec: 'finds the costly members' is fairly backed by AUC or by lift. So each kind
    names the questions whose metrics cannot be meant as its evidence, whichever way it is read.
    """

    question: Question
    not_from: tuple[Question, ...]
    claim: Pattern  # 'the reserves are accurate'
    topic: Pattern | None = None  # 'dollar accuracy', which says nothing until it is praised or measured
    unless_after: Pattern | None = None  # what, in the words before, gives it another meaning
    unless_before: Pattern | None = None  # and in the words that follow


@dataclass(frozen=True)
class Assertion:
    kind: Kind
    start: int
    end: int
    is_topic: bool


# The noun phrase ends here: 'cost' is not asserted of in 'cost overruns' or 'costs above $50,000'.
_ENDS = (
    "(?! [AMOUNT ESTIMATE]* ([WORD GROUP RANK FIND CLASSIFY LIMIT PROBABILITY CASE COSTLY RIVAL] | IN MONEY))"
)
_MODIFIERS = "[DET EACH ESTIMATE ACTUAL CASE TOTAL MODEL WORD]"
_COMPLEMENT = "([FOR OF IN BY] [DET EACH ESTIMATE ACTUAL CASE TOTAL MODEL WORD THIS AMOUNT GROUP]{1,4} | THAT? (WE | DET MODEL) [GIVE ESTIMATE SET WORD])"
_IS = "[AUX CAN BE TO SHOW]{0,3} [BE CAN AUX]"
_RIGHT = f"([ACCURATE CORRECT TRUST] | GOOD? CALIBRATED | MATCH | WITHIN DET? WORD{{0,2}} ({FIGURE}|AMOUNT))"
_GUESS = "[ESTIMATE VALUED SET]"


def _is_right(noun: str) -> str:
    """The ways to say that the model gets a quantity right."""
    return f"""
        {noun} [ESTIMATE MODEL]{{0,2}} {_COMPLEMENT}{{0,2}} (AND [WORD AMOUNT ESTIMATE]{{1,2}})? (THAT|THIS)?
            ({_IS} (WORD AND)? ({_GUESS} TO?)? {_RIGHT} | {_IS} ({_GUESS} GOOD | GOOD {_GUESS}) | MATCH [TO WITH]? DET? (ACTUAL|HOW))
      | {noun} ESTIMATE {_COMPLEMENT}? {_IS} GOOD
      | ([ACCURATE CORRECT TRUST] | GOOD CALIBRATED) (AND WORD)? (WE | DET MODEL)? [AUX CAN BE]? ([IN FOR]? {_GUESS} OF?)?
            {_MODIFIERS}{{0,4}} {noun} {_ENDS}
      | GOOD (WE | DET MODEL)? CAN? [IN FOR]? ESTIMATE OF? {_MODIFIERS}{{0,3}} {noun} {_ENDS}
      | GOOD [CASE WORD]? {noun} ESTIMATE {_ENDS}
      | [ESTIMATE SET GIVE] {_MODIFIERS}{{0,4}} {noun} [AMOUNT ESTIMATE]? {_COMPLEMENT}? TO? ([ACCURATE CORRECT GOOD] {_ENDS} | WITHIN {FIGURE})
    """


def _accuracy_of(noun: str) -> str:
    return f"""{noun} [ESTIMATE MODEL]{{0,2}} ACCURACY | {noun} ESTIMATE POWER
        | (ACCURACY | POWER (?= OF DET? {noun}? ESTIMATE)) [OF IN FOR]? {_MODIFIERS}{{0,4}} (OF {_MODIFIERS}{{0,2}})? {noun} {_ENDS}"""


# 'Ranks claims by cost correctly' and 'accurate at finding' are about the order.
_OF_ORDER = Pattern(
    "[RANK FIND CLASSIFY PROBABILITY WHO] [DET CASE COSTLY OF BY IN WITH WORD ESTIMATE AUX GROUP]{0,5} $"
)
_AT_ORDER = Pattern(
    "^ [MODEL ESTIMATE]? ([IN FOR TO WITH WHO]? DET? [GOOD CORRECT WORD]? [RANK FIND CLASSIFY] | IN ESTIMATE [WHO THIS IF COSTLY])"
)

_DOLLARS = f"""{_is_right("AMOUNT")}
    | [ACCURATE CORRECT GOOD] VALUED | VALUED [ACCURATE CORRECT GOOD]
    | AMOUNT (DET|EACH)? (CASE|COSTLY) [ACCURATE CORRECT]
    | ESTIMATE AMOUNT (DET|EACH) CASE [AUX WORD AMOUNT]{{1,3}} ACCURATE
    | AMOUNT ESTIMATE? ERROR {_COMPLEMENT}? ({_IS} | AUX)? LOW | LOW AMOUNT ESTIMATE? ERROR
    | LOW ESTIMATE? ERROR [IN FOR] {_MODIFIERS}{{0,3}} AMOUNT {_ENDS}
    | ESTIMATE {_COMPLEMENT}? {_IS}? (MATCH [TO WITH]? | WITHIN {FIGURE} OF) {_MODIFIERS}{{0,3}} AMOUNT {_ENDS}
    | ESTIMATE {_COMPLEMENT}? {_IS}? (ACCURATE TO)? WITHIN MONEY
    | [FIT ACCURATE TRUST] (WE | DET? [MODEL ESTIMATE])? (FOR|TO|IN) (USE [IN FOR])? (SET|ESTIMATE)? {_MODIFIERS}{{0,2}} AMOUNT {_ENDS}
"""
_ONE = "EACH [CASE ESTIMATE AMOUNT WORD]{0,2} (?<!WORD) (?!GROUP)"
_SINGLE = f"""
      {_ONE} {_COMPLEMENT}? {_IS} ({_GUESS}? {_RIGHT} | GOOD {_GUESS} | {_GUESS} GOOD)
    | [ESTIMATE AMOUNT] [FOR OF IN]? DET? {_ONE} {_IS} ({_RIGHT} | GOOD)
    | [ACCURATE CORRECT TRUST] ({_GUESS} | AMOUNT | WE | DET MODEL){{0,2}} ([FOR IN OF TO] | WORD TO)? DET? {_ONE} (?!WORD)
    | [ESTIMATE AMOUNT GIVE] (DET AMOUNT OF)? {_ONE} [ACCURATE CORRECT GOOD]
    | FIT (FOR|TO) [SET ESTIMATE AMOUNT]? {_ONE}
"""
_WHOM = "[DET CORRECT THIS WORD OF]{0,3} (COSTLY CASE? | CASE)"
_WELL = "[GOOD ACCURATE CORRECT TRUST]"
_RANKS = f"""
      ({_WELL} | CAN | FIT) (WE | DET MODEL)? (WORD? [IN FOR TO])? (RANK {_WHOM} | FIND [DET CORRECT THIS WORD]{{0,3}} (COSTLY | CASE [WHO THAT FOR]))
    | RANK {_WHOM} ([BY FOR IN] [DET WORD CASE AMOUNT ESTIMATE COSTLY]{{1,3}})? {_WELL}
    | [RANK FIND] DET (CORRECT CASE | COSTLY) | [RANK FIND] {_WHOM} (IN DET | TO DET)? TOP
    | FIND DET? COSTLY CASE? {_WELL} | RANK COSTLY
    | (CASE|COSTLY) {_IS} ({_WELL} [RANK FIND] | [RANK FIND] {_WELL} | IN DET CORRECT RANK)
    | COSTLY CASE? [AUX BE WORD GOOD]{{1,2}} [RANK FIND]? ([IN TO] DET)? TOP
    | RANK {_COMPLEMENT}? {_IS} {_WELL} | MODEL [AUX CAN]? RANK {_WELL} (?! [IN BY WITH]) | WE AUX? RANK {_WELL} (?! [IN BY WITH])
    | {_WELL} (IN DET? | DET)? CASE? RANK (?! [DET MODEL WORD]{{0,2}} MODEL) | FIT FOR DET? [CASE WORD]? RANK
    | CASE IN DET CORRECT RANK
"""
_YIELD = f"""(TOP [PERCENT NUMBER]? | CASE) [OF CASE WORD ESTIMATE IN DET]{{0,4}} [AUX CAN]? [FIND HOLD EVERYDAY] IN? (PERCENT OF | MOST)
    | [FIND EVERYDAY] IN? (PERCENT OF | MOST) {_WHOM} | PERCENT OF DET? (FIND CASE | CASE WE FIND | TOP) [^ COMMA STOP]{{0,4}} BE"""
_LABELLED = "[CLASSIFY ESTIMATE FIND]"
_CLASSIFIES = f"""
      (PERCENT|SHARE) OF [^ COMMA STOP AND]{{1,5}}? ({_LABELLED} [CORRECT ACCURATE] | CORRECT {_LABELLED}? | BE ACCURATE)
    | [CORRECT ACCURATE] {_LABELLED} [^ COMMA STOP AND METRIC]{{0,5}}? PERCENT
    | [CLASSIFY ESTIMATE FIND GIVE] IN? PERCENT OF [^ COMMA STOP AND]{{1,4}}? [CORRECT ACCURATE]
    | [CORRECT ACCURATE] [WORD CLASSIFY ESTIMATE]? [IN FOR]? PERCENT | PERCENT [CLASSIFY ESTIMATE]? [ACCURATE ACCURACY CORRECT]
    | ACCURACY WORD? [OF BE] IN? PERCENT | HOW WORD (WE | DET MODEL) BE CORRECT
    | CORRECT (IN? NUMBER WORD{{1,2}} OF NUMBER) | NUMBER (WORD OF | IN | OF) EACH? NUMBER [^ COMMA STOP AND]{{0,4}}? CORRECT
"""
_RIVALS = Pattern("RIVAL")

SHARE_CORRECT = Kind(
    q.CLASSIFICATION_ACCURACY,
    (q.RANKING,),
    Pattern(_CLASSIFIES),
    None,
    Pattern("PAIR|RANK"),
    Pattern("PAIR|RANK"),
)
YIELD = Kind(q.QUEUE_YIELD, (q.RANKING, *_AMOUNTS), Pattern(_YIELD))
KINDS = (
    Kind(
        q.DOLLAR_ACCURACY,
        _NOT_AMOUNTS,
        Pattern(_DOLLARS),
        Pattern(_accuracy_of("AMOUNT")),
        _OF_ORDER,
        _AT_ORDER,
    ),
    Kind(
        q.DOLLAR_ACCURACY,
        (q.AGGREGATE_BALANCE,),
        Pattern(_SINGLE),
        Pattern(f"{_ONE} ACCURACY | ACCURACY [OF IN FOR]? DET? {_ONE}"),
        _OF_ORDER,
        _AT_ORDER,
    ),
    Kind(q.AGGREGATE_BALANCE, _NOT_AMOUNTS, TOTALS_MATCH, None, _OF_ORDER, _AT_ORDER),
    Kind(
        q.PROBABILITY_ACCURACY,
        _ORDER,
        Pattern(f"{_is_right('PROBABILITY')} | BE GOOD CALIBRATED"),
        Pattern(_accuracy_of("PROBABILITY")),
        _OF_ORDER,
        _AT_ORDER,
    ),
    Kind(
        q.RANKING,
        _AMOUNTS,
        Pattern(_RANKS),
        Pattern(
            "RANK [POWER ACCURACY] | [POWER ACCURACY] OF DET? CASE? RANK | ^ RANK (?=[COLON BAR])| (?<=COLON) RANK (?=BAR)"
        ),
        _RIVALS,
        _RIVALS,
    ),
    YIELD,
    SHARE_CORRECT,
)


def assertions(tags: str) -> Iterator[Assertion]:
    for kind in KINDS:
        for pattern in (kind.claim, kind.topic):
            for match in pattern.finditer(tags) if pattern else ():
                if not _means_otherwise(kind, match):
                    yield Assertion(kind, *match.span(), is_topic=pattern is kind.topic)


def _means_otherwise(kind: Kind, match: re.Match[str]) -> bool:
    before, after = match.string[: match.start()], match.string[match.end() :]
    return bool(
        (kind.unless_after and kind.unless_after.search(before))
        or (kind.unless_before and kind.unless_before.search(after))
    )

"""Where a sentence speaks of a metric, and where it says that the model is good at something.

The ways of saying so are patterns over the lexicon's tags. Names that start with an underscore are parts
that several of them share.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from governance.evidence import STABILITY
from governance.metrics import questions as q
from governance.metrics.metric import Metric
from governance.metrics.questions import Question
from governance.metrics.registry import METRICS
from governance.prose.tagging import Pattern, Token

_SAME_CLAUSE = "[^ COMMA STOP BAR BUT SO BECAUSE SHOW COLON EACH METRIC INPUT]"
# 'The predicted and actual totals match' reports the total ratio without naming it.
TOTALS_MATCH = Pattern(
    f"""([ESTIMATE ACTUAL] AND [ESTIMATE ACTUAL])? (?<![EACH INPUT]) TOTAL {_SAME_CLAUSE}{{0,10}}?
            (MATCH (?! {_SAME_CLAUSE}{{0,2}} INPUT) | WITHIN FIGURE | BE ESTIMATE? RIGHT
            | BE PERCENT OF DET? ACTUAL)
        | (MATCH | WITHIN FIGURE) {_SAME_CLAUSE}{{0,5}}? TOTAL | TOTAL AMOUNT? CORRECT
        | [RIGHT CALIBRATED ACCURACY] (IN DET?)? TOTAL (?![AMOUNT ESTIMATE])"""
)

_HAS_VALUE = Pattern(
    """^ EVERYDAY (IN DET? TOP? [FIGURE WORD]? GROUP?)?
        ([OF BE COLON OPEN REACH] | RATING [BY TO])? [IN LIMIT]?
        [NUMBER PERCENT] (?! TO DET | (?<=EVERYDAY NUMBER) WORD)
      | ^ EVERYDAY [OF DET COSTLY CASE BY IN]{1,5} TOP"""
)
_IS_NOUN = Pattern(
    """^ [DET RATING TOP NUMBER PERCENT] EVERYDAY ([SHOW VERIFY CLOSE] | BE RATING | $)
      | ^ [NUMBER PERCENT] EVERYDAY [IN OF]"""
)
_IS_LIFT = Pattern(f"{_IS_NOUN.source} | ^ [DET RATING TOP] EVERYDAY [COMMA AND]")
_IS_GAIN = Pattern("PERCENT EVERYDAY | EVERYDAY OF? PERCENT")  # 'a 3% lift' is any improvement
_INPUT = Pattern("INPUT $")  # 'data capture'
_UNIT = Pattern("NUMBER $")  # '30 psi'
_OTHER_SENSE = Pattern("OTHER_SENSE")


@dataclass(frozen=True)
class Mention:
    metric: Metric
    start: int
    end: int
    named: bool = True


def mentions(tokens: list[Token], tags: str) -> list[Mention]:
    named = [
        Mention(token.metric, index, index + 1)
        for index, token in enumerate(tokens)
        if token.metric and _is_metric(token, index, tags)
    ]
    totals = TOTALS_MATCH.finditer(tags)
    return named + [Mention(METRICS["total_ratio"], *match.span(), named=False) for match in totals]


def _is_metric(token: Token, index: int, tags: str) -> bool:
    if token.text.startswith("capture") and _INPUT.search(tags[:index]):
        return False
    if token.text == "psi" and _UNIT.search(tags[:index]):
        return False
    if token.tag == "METRIC":
        return not (token.text.startswith(("gini", "auc", "lorenz")) and _OTHER_SENSE.search(tags))
    around = tags[max(index - 1, 0) :]
    if token.text == "lift":
        return not _IS_GAIN.search(around[:4]) and bool(
            _HAS_VALUE.search(tags[index:]) or _IS_LIFT.search(around)
        )
    return bool(_HAS_VALUE.search(tags[index:]) or _IS_NOUN.search(around))


# The noun phrase ends here. Nothing is said of cost in 'cost overruns' or 'costs above $50,000'.
_ENDS = """(?! [AMOUNT ESTIMATE]*
    ([WORD GROUP ORDER LIMIT PROBABILITY CASE COSTLY RIVAL INPUT RELATIVE] | IN MONEY))"""
_MOD = "[DET EACH ESTIMATE ACTUAL CASE TOTAL MODEL WORD THIS]"  # what may stand before a noun
_AMOUNT = f"{_MOD}{{0,4}} AMOUNT {_ENDS}"
_IT = "(WE | DET MODEL)"
_OF_WHAT = f"([FOR OF IN BY] ({_MOD} | [AMOUNT GROUP]){{1,4}} | THAT? {_IT} [GIVE ESTIMATE SET WORD])"
_IS = "[AUX CAN BE TO SHOW]{0,3} [BE CAN AUX IMPLY]"
_GUESS = "[ESTIMATE VALUED SET]"
# 'Are reliable', but not 'are reliable signals of' or 'are accurately recorded'.
_ON_TARGET = """((RIGHT | TRUST | GOOD? CALIBRATED) (?! [WORD SHOW INPUT MEASURE] [OF FOR TO] | WORD $)
    | MATCH (?= [TO WITH]? DET? WORD? [ACTUAL HOW AMOUNT] | [EDGE THAN IN FOR] | $)
    | WITHIN DET? WORD{0,2} [FIGURE AMOUNT SHARE])"""
_ANY = "[^ EDGE ORDER COSTLY WHO INPUT RELATIVE METRIC EVERYDAY PROBABILITY HIGH UNUSUAL GROUP LIMIT RIVAL]"
_PRAISE = "[RIGHT ACCURACY TRUST]"
_ESTIMATED = f"""(ESTIMATE OF? [DET EACH CASE TOTAL WORD GROUP ACTUAL]{{0,3}} AMOUNT+ {_ENDS}
    | AMOUNT ESTIMATE {_ENDS} | ESTIMATE OF? HOW {_ANY}{{1,4}} AMOUNT | ESTIMATE AMOUNT [DET EACH] CASE)"""
_RIGHTLY = f"""([RIGHT TRUST] | GOOD CALIBRATED) (AND WORD)? {_IT}? [AUX CAN BE]? ([IN FOR]? {_GUESS} OF?)?
    {_AMOUNT} ESTIMATE?"""


def _any(*ways: str) -> str:
    return " | ".join(ways)


DOLLARS_CLAIM = _any(
    # the predicted amounts are accurate; severity is estimated well; costs track the actuals
    f"""(ESTIMATE [CASE TOTAL WORD]?)? AMOUNT [ESTIMATE MODEL]{{0,2}} {_OF_WHAT}{{0,2}}
        (AND [WORD AMOUNT ESTIMATE]{{1,2}})? [THAT THIS]?
        ( {_IS} (WORD AND)? ({_GUESS} TO?)? {_ON_TARGET} | {_IS} ({_GUESS} GOOD | GOOD {_GUESS})
        | MATCH [TO WITH]? DET? [ACTUAL HOW] | IMPLY DET? ACTUAL AMOUNT )""",
    # the cost estimates are good
    f"AMOUNT ESTIMATE {_OF_WHAT}? ({_IS} | COLON) [GOOD RIGHT VERIFY] (?! WORD)",
    # accurately predicts costs; reliable reserves
    f"(?<!HOW) {_RIGHTLY} (?! [AMOUNT ESTIMATE]* BE [^ EDGE])",
    # good at estimating costs; better cost forecasts
    f"GOOD {_IT}? CAN? [IN FOR]? ESTIMATE OF? {_AMOUNT} | GOOD [CASE WORD]? AMOUNT ESTIMATE {_ENDS}",
    # predicts costs well; gets the dollars right
    f"""[ESTIMATE SET GIVE] {_MOD}{{0,4}} AMOUNT [AMOUNT ESTIMATE]? {_OF_WHAT}? TO?
        ([RIGHT GOOD] {_ENDS} | WITHIN FIGURE)""",
    # correctly priced; prices each policy accurately; accurate in dollars
    f"[RIGHT GOOD] VALUED | [VALUED PRICING] RIGHT | AMOUNT [DET EACH]? [CASE COSTLY] RIGHT {_ENDS}",
    f"VALUED GOOD | ACCURATE [TO IN] DET? AMOUNT {_ENDS}",
    # dollar errors are small
    f"(AMOUNT ESTIMATE? ERROR {_OF_WHAT}? {_IS}? | ERROR [IN FOR] {_AMOUNT} ESTIMATE? {_IS}) LOW",
    f"LOW (AMOUNT ESTIMATE? ERROR | ESTIMATE? ERROR [IN FOR] {_AMOUNT})",
    # predictions match the actual costs; estimates are within $500
    f"""ESTIMATE {_OF_WHAT}? {_IS}?
        ((MATCH [TO WITH]? | WITHIN FIGURE OF) {_AMOUNT} | (ACCURATE TO)? WITHIN MONEY)""",
    # suitable for reserving
    f"""[FIT ACCURATE TRUST] (WE | DET? [MODEL ESTIMATE]{{1,2}})? [FOR TO IN] (BE? USE [IN FOR TO])?
        [SET ESTIMATE]? {_MOD}{{0,2}} [COST LOSS] {_ENDS}""",
)
DOLLARS_GIST = _any(
    # an estimated amount, then praise; or praise, then an estimated amount
    f"""({_ESTIMATED} | LOSS {_ENDS} | AMOUNT {_ANY}{{1,4}} ESTIMATE) {_ANY}{{0,7}}
        ({_PRAISE} {_ENDS} | LOW ERROR | FIT ((?! [FOR TO WITH]) | . DET? [SET COST LOSS] {_ENDS}))""",
    f"""((?<!HOW) [ACCURATE TRUST] | CAN USE (?= [^ ORDER]* $) | HOW MATCH | [GOOD ACCURACY] IN (?=ESTIMATE))
        {_ANY}{{0,5}} {_ESTIMATED} (?! BE [^ EDGE TO])""",
    f"ESTIMATE DET CORRECT AMOUNT {_ENDS} | RIGHT AMOUNT [FOR TO] EACH",
    # predicted and actual costs agree; spend will be close to forecast; the gap between them is small
    f"MATCH {_ANY}{{0,3}} [ESTIMATE ACTUAL] AND [ESTIMATE ACTUAL] {_AMOUNT}",
    f"[ESTIMATE ACTUAL] AND [ESTIMATE ACTUAL] {_MOD}? AMOUNT {_IS}? MATCH",
    f"ACTUAL? AMOUNT {_IS} (MATCH TO | WITHIN FIGURE OF) DET? ESTIMATE",
    f"ERROR {_ANY}{{0,3}} AND {_ANY}{{0,2}} AMOUNT {_IS} LOW",
    # validates the cost estimates; they are validated by
    f"(?<=[VOUCH VERIFY]) [USE WITH SET]? [DET MODEL CASE]{{0,3}} {_ESTIMATED} (?! BE)",
    f"(?<=[VOUCH VERIFY]) DET AMOUNT+ (GIVES BY DET MODEL | THAT? {_IT} [GIVES ESTIMATE SET])",
    f"{_ESTIMATED} (?= {_IS} [VERIFY VOUCH] BY) | AMOUNT ESTIMATE MATCH $",
    # knows what a claim will cost; the model can predict costs
    f"(KNOW | (?<=[MODEL IT]) CAN ESTIMATE) (HOW {_ANY}{{1,4}} | [DET EACH]? CASE?) AMOUNT {_ENDS}",
    # use the predictions to set reserves
    f"""(FIT [DET THIS] ESTIMATE | [USE WITH] DET? {_ESTIMATED} | (?<=VOUCH) WITH {_IT})
        [FOR TO IN] SET? {_AMOUNT}""",
    "AMOUNT CAN [USE TRUST] DET MODEL? ESTIMATE",
    f"[USE WITH] (IT | [DET THIS] MODEL) [TO FOR] SET {_MOD}{{0,2}} LOSS {_ENDS}",
)
DOLLARS_TOPIC = _any(
    f"AMOUNT [ESTIMATE MODEL]{{0,2}} ACCURACY | AMOUNT ESTIMATE POWER | HOW {_RIGHTLY}",
    f"""(ACCURACY | POWER (?= OF DET? AMOUNT? ESTIMATE)) [OF IN FOR]? ({_MOD}{{1,4}} OF)? {_AMOUNT}
        (?! ESTIMATE? DET)""",
)

_ONE = "(?<!TOTAL) EACH [CASE ESTIMATE AMOUNT WORD]{0,2} (?<!WORD) (?![GROUP WORD])"  # not 'each region'
SINGLE_CLAIM = _any(
    # individual estimates are accurate; the estimate for each claim is right
    f"{_ONE} {_OF_WHAT}? {_IS} ({_GUESS}? {_ON_TARGET} | GOOD {_GUESS} | {_GUESS} GOOD)",
    f"[ESTIMATE AMOUNT] [FOR OF IN]? DET? {_ONE} {_IS} ({_ON_TARGET} | GOOD)",
    # accurate for every member; prices each policy correctly; fit for single claims
    f"[RIGHT TRUST] ({_GUESS} | AMOUNT | DET | {_IT}){{0,3}} ([FOR IN OF TO] | WORD TO)? DET? {_ONE}",
    f"[ESTIMATE AMOUNT GIVE] (DET AMOUNT OF)? {_ONE} [RIGHT GOOD]",
    f"FIT [FOR TO] [SET ESTIMATE AMOUNT]? {_ONE}",
)
SINGLE_GIST = _any(
    f"{_ONE} {_ANY}{{0,4}} {_PRAISE} {_ENDS} | ({_PRAISE} | GOOD) {_ANY}{{0,5}} {_ONE}",
    f"({_ONE} ERROR | ERROR [IN FOR] {_ONE}) {_IS} LOW",
)
SINGLE_TOPIC = f"{_ONE} ACCURACY | ACCURACY [OF IN FOR]? DET? {_ONE}"

CALIBRATION_CLAIM = _any(
    # well calibrated, but not well-calibrated premiums; good probability calibration; calibration is good
    "[GOOD RIGHT] CALIBRATED (?! [ESTIMATE WORD]? AMOUNT | [FOR TO IN] DET? AMOUNT)",
    f"[GOOD RIGHT] [PROBABILITY MODEL]? CALIBRATION (?! WORD) | CALIBRATION {_IS} [GOOD RIGHT] (?! WORD)",
)
CALIBRATION_GIST = f"PROBABILITY {_OF_WHAT}? {_IS} {_ON_TARGET} | CALIBRATED ESTIMATE? PROBABILITY"

_WHOM = "[DET CORRECT THIS WORD OF]{0,3} (COSTLY CASE? | CASE)"
_WELL = "[GOOD RIGHT TRUST]"
CASE_ORDER_CLAIM = _any(
    # better at ranking claims; can identify high-cost members
    f"""({_WELL} | CAN | FIT) {_IT}? (WORD? [IN FOR TO])?
        (RANK {_WHOM} | FIND [DET CORRECT THIS WORD]{{0,3}} (COSTLY | CASE [WHO THAT FOR WORD TO]))""",
    # ranks claims by cost correctly; picks the right claims; puts the worst claims at the top
    f"RANK {_WHOM} ([BY FOR IN] [DET WORD CASE AMOUNT ESTIMATE COSTLY]{{1,3}})? {_WELL}",
    f"[RANK FIND] (DET CORRECT CASE | {_WHOM} ([IN TO] DET)? TOP) | FIND DET? COSTLY CASE? {_WELL}",
    # claims are well ordered; the risk ranking is good
    f"[CASE COSTLY] {_IS} ({_WELL} [RANK FIND] | [RANK FIND] {_WELL}) | CASE (BE RANK?)? IN DET CORRECT RANK",
    f"[CASE COSTLY] RANK {_IS} {_WELL} | {_WELL} CASE RANK",
)
CASE_ORDER_GIST = _any(
    "(?<=[MODEL WE AUX]) [RANK FIND] DET? (CASE WORD?)? COSTLY | HOLD MOST? DET? COSTLY",
    f"DET CORRECT CASE {_ENDS}",
    f"(?<!THAT) RANK {_WHOM} [^ EDGE METRIC]{{0,6}} {_WELL} {_ENDS}",
    f"{_WELL} [^ EDGE METRIC RIVAL]{{0,4}} (RANK {_WHOM} | FIND DET? COSTLY)",
    # the riskiest claims rise to the top; the claims at the top are the costliest
    "COSTLY CASE? [AUX BE WORD GOOD HIGH RANK FIND]{1,2} ([IN TO] DET)? TOP",
    "(TOP [FIGURE OF DET RANK WORD CASE]{1,4} | WORD CASE | CASE WE FIND) BE DET [COSTLY CORRECT]",
)
# These do not say what is ranked: 'it ranks well', 'a good ranking', 'ranking quality'.
ORDER_CLAIM = f"[MODEL WE] [AUX CAN]? RANK {_WELL} (?! [IN BY WITH]) | FIT [FOR TO] DET? [CASE WORD]? RANK"
ORDER_GIST = _any(
    f"RANK {_OF_WHAT}? {_IS} {_WELL}",
    f"{_WELL} ([IN FOR] DET? | DET | WORD FOR)? RANK (?! [DET OF WORD]{{0,3}} MODEL)",
    f"(?<=[VOUCH VERIFY]) ([USE WITH] {_IT} [FOR TO] | DET MODEL? CASE?) RANK",
)
ORDER_TOPIC = "RANK [POWER ACCURACY] | [POWER ACCURACY] OF DET? CASE? RANK | (?<=COLON) RANK (?=BAR)"

STILL_GOOD_GIST = _any(
    # the model is still accurate; it performs well; its accuracy has held up
    f"[MODEL IT ESTIMATE] {_IS} (WORD AND)? ACCURATE",
    "[MODEL IT] [AUX BE]? (WORD TO)? [WORD ESTIMATE] GOOD $",
    f"(ACCURACY | ESTIMATE POWER) {_IS}? [GOOD HIGH MATCH]",
)

YIELD_GIST = _any(
    # the top 5% will catch 90% of the fraud; 90% of flagged claims are fraud
    f"[FIND EVERYDAY] IN? PERCENT OF {_WHOM} | TOP FIGURE [OF CASE]{{0,2}} AUX [FIND HOLD EVERYDAY] MOST",
    "PERCENT OF DET? (FIND CASE | CASE WE FIND | TOP) [^ EDGE]{0,4} BE",
)
_PART = "(PERCENT | NUMBER? SHARE)"
CLASSIFICATION_CLAIM = _any(
    # 67% of claims are classified correctly; correctly classifies 67%; gets 67% of them right
    f"""{_PART} [^ EDGE METRIC SHOW]{{1,7}}?
        ([CLASSIFY ESTIMATE FIND] RIGHT | CORRECT [CLASSIFY ESTIMATE]? | BE ACCURATE | MISCLASSIFY)""",
    f"(RIGHT [CLASSIFY ESTIMATE FIND] | MISCLASSIFY) [^ EDGE METRIC]{{0,5}}? {_PART}",
    f"[CLASSIFY ESTIMATE FIND GIVE] IN? {_PART} [^ EDGE]{{1,5}}? RIGHT",
    # right 67% of the time; 67% accurate; an accuracy of 67%
    f"(CORRECT [WORD CLASSIFY ESTIMATE]? [IN FOR]? | ACCURATE) IN? {_PART}",
    "PERCENT [CLASSIFY ESTIMATE]? [RIGHT ACCURACY] | ACCURACY WORD? [OF BE] IN? PERCENT",
)


class Form(Enum):
    CLAIM = auto()  # 'the reserves are accurate'
    GIST = auto()  # the same words in any order: enough only where they are plainly a conclusion
    TOPIC = auto()  # 'dollar accuracy', which says nothing until it is praised or measured


@dataclass(frozen=True, eq=False)
class Kind:
    """One thing that people assert, and the ways they put it.

    Prose is looser than a spec: 'finds the costly members' is fairly backed by AUC or by lift. So each kind
    names the questions whose metrics cannot be its evidence, whichever way it is read.
    """

    question: Question
    not_from: tuple[Question, ...]
    forms: dict[Form, Pattern]
    # What gives it another meaning: in the words before it, in its own, and in those that follow.
    unless: tuple[Pattern, Pattern, Pattern]


@dataclass(frozen=True)
class Assertion:
    kind: Kind
    form: Form
    start: int
    end: int


def _forms(**sources: str) -> dict[Form, Pattern]:
    return {Form[name.upper()]: Pattern(source) for name, source in sources.items()}


# 'Ranks claims by cost correctly' and 'accurate at finding' are about the order, and 'the paid amounts are
# accurate' is about the data.
_OTHER_SUBJECT = Pattern(
    """( [ORDER PROBABILITY WHO TOP] [DET CASE COSTLY OF BY IN WITH WORD ESTIMATE AUX GROUP PERCENT]{0,5}
       | [INPUT RELATIVE UNUSUAL HIGH LOW] [ESTIMATE WORD GROUP]? | (?<!AND) ACTUAL | WORD IN ) $"""
)
_OTHER_PURPOSE = Pattern(
    """^ [MODEL ESTIMATE]?
       ( ([IN FOR TO WITH WHO BY] | WORD [TO FOR OF])? DET? [GOOD CORRECT WORD CASE]? ORDER
       | IN ESTIMATE [WHO THIS IF COSTLY] | IN? RELATIVE | [TO WITH]? HIGH)"""
)

# 'The price is reasonable' and 'the severity model is reasonable' do not speak of an estimate's size.
_NO_ESTIMATE = Pattern(
    "^ [^ LOSS ESTIMATE MODEL VALUED SET ACCURATE ACCURACY TRUST MATCH WITHIN KNOW ERROR FIT EACH]* $"
    "| MODEL BE [FAIR FIT] $"
)
_NEVER = Pattern("(?!)")
_NOT_THE_MODEL = Pattern("THAT WORD BE $")  # 'shows that age is good at separating'
_RIVAL = Pattern("RIVAL")  # 'ranks well on the leaderboard'
_RIVALS = (Pattern(f"RIVAL | {_NOT_THE_MODEL.source}"), _RIVAL, _RIVAL)
# 'Ranks 80% of pairs correctly' is what AUC does mean, and a share at a cutoff was measured.
_PAIRS = (Pattern("[PAIR RANK]"), Pattern("[PAIR RANK]"), Pattern("[PAIR RANK LIMIT]"))
_BY_THE_MODEL = (_NOT_THE_MODEL, _NEVER, _NEVER)
_NOT_ITS_SIZE = (_OTHER_SUBJECT, _NEVER, _OTHER_PURPOSE)

_ORDER = (q.RANKING, q.QUEUE_YIELD, STABILITY)
_AMOUNTS = (q.DOLLAR_ACCURACY, q.AGGREGATE_BALANCE, STABILITY)
_NOT_AMOUNTS = (*_ORDER, q.PROBABILITY_ACCURACY)

# These two give a share, which is wrong only if it is the metric's own figure.
SHARES = (
    Kind(q.QUEUE_YIELD, (q.RANKING,), _forms(gist=YIELD_GIST), _PAIRS),
    Kind(q.CLASSIFICATION_ACCURACY, (q.RANKING,), _forms(claim=CLASSIFICATION_CLAIM), _PAIRS),
)
KINDS = (
    Kind(
        q.DOLLAR_ACCURACY,
        _NOT_AMOUNTS,
        _forms(claim=DOLLARS_CLAIM, gist=DOLLARS_GIST, topic=DOLLARS_TOPIC),
        (_OTHER_SUBJECT, _NO_ESTIMATE, _OTHER_PURPOSE),
    ),
    # A matching total is fair evidence that 'costs are right'. It is none that each one is.
    Kind(
        q.DOLLAR_ACCURACY,
        (q.AGGREGATE_BALANCE, STABILITY),
        _forms(claim=SINGLE_CLAIM, gist=SINGLE_GIST, topic=SINGLE_TOPIC),
        _NOT_ITS_SIZE,
    ),
    Kind(q.AGGREGATE_BALANCE, _NOT_AMOUNTS, {Form.GIST: TOTALS_MATCH}, _NOT_ITS_SIZE),
    Kind(
        q.PROBABILITY_ACCURACY, _ORDER, _forms(claim=CALIBRATION_CLAIM, gist=CALIBRATION_GIST), _NOT_ITS_SIZE
    ),
    Kind(q.RANKING, _AMOUNTS, _forms(claim=CASE_ORDER_CLAIM, gist=CASE_ORDER_GIST), _BY_THE_MODEL),
    Kind(q.RANKING, _AMOUNTS, _forms(claim=ORDER_CLAIM, gist=ORDER_GIST, topic=ORDER_TOPIC), _RIVALS),
    # Any metric of outcomes can back such vague praise.
    Kind(STABILITY, (STABILITY,), _forms(gist=STILL_GOOD_GIST), (_NEVER, _NEVER, _NEVER)),
    *SHARES,
)


def assertions(tags: str) -> Iterator[Assertion]:
    for kind in KINDS:
        for form, pattern in kind.forms.items():
            for match in pattern.finditer(tags):
                start, end = match.span()
                if not any(
                    map(Pattern.search, kind.unless, (tags[:start], match[0], tags[end:]), strict=True)
                ):
                    yield Assertion(kind, form, start, end)

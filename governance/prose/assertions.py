"""Where a sentence says that the model is good at something, and which question that is."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from governance.metrics import questions as q
from governance.metrics.questions import Question
from governance.prose import phrasings as p
from governance.prose.mentions import TOTALS_MATCH
from governance.prose.tagging import Pattern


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

_ORDER = (q.RANKING, q.QUEUE_YIELD)
_AMOUNTS = (q.DOLLAR_ACCURACY, q.AGGREGATE_BALANCE)
_NOT_AMOUNTS = (*_ORDER, q.PROBABILITY_ACCURACY)

# These two give a share, which is wrong only if it is the metric's own figure.
SHARES = (
    Kind(q.QUEUE_YIELD, (q.RANKING,), _forms(gist=p.YIELD_GIST), _PAIRS),
    Kind(q.CLASSIFICATION_ACCURACY, (q.RANKING,), _forms(claim=p.CLASSIFICATION_CLAIM), _PAIRS),
)
KINDS = (
    Kind(
        q.DOLLAR_ACCURACY,
        _NOT_AMOUNTS,
        _forms(claim=p.DOLLARS_CLAIM, gist=p.DOLLARS_GIST, topic=p.DOLLARS_TOPIC),
        (_OTHER_SUBJECT, _NO_ESTIMATE, _OTHER_PURPOSE),
    ),
    # A matching total is fair evidence that 'costs are right'. It is none that each one is.
    Kind(
        q.DOLLAR_ACCURACY,
        (q.AGGREGATE_BALANCE,),
        _forms(claim=p.SINGLE_CLAIM, gist=p.SINGLE_GIST, topic=p.SINGLE_TOPIC),
        _NOT_ITS_SIZE,
    ),
    Kind(q.AGGREGATE_BALANCE, _NOT_AMOUNTS, {Form.GIST: TOTALS_MATCH}, _NOT_ITS_SIZE),
    Kind(q.PROBABILITY_ACCURACY, _ORDER, _forms(gist=p.CALIBRATION_GIST), _NOT_ITS_SIZE),
    Kind(q.RANKING, _AMOUNTS, _forms(claim=p.CASE_ORDER_CLAIM, gist=p.CASE_ORDER_GIST), _BY_THE_MODEL),
    Kind(q.RANKING, _AMOUNTS, _forms(claim=p.ORDER_CLAIM, gist=p.ORDER_GIST, topic=p.ORDER_TOPIC), _RIVALS),
    *SHARES,
)


def assertions(tags: str) -> Iterator[Assertion]:
    for kind in KINDS:
        for form, pattern in kind.forms.items():
            for match in pattern.finditer(tags):
                start, end = match.span()
                if not any(map(Pattern.search, kind.unless, (tags[:start], match[0], tags[end:]))):
                    yield Assertion(kind, form, start, end)

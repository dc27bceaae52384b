"""Where a sentence speaks of a metric."""

from dataclasses import dataclass

from governance.metrics.declaration import Metric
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
    if token.tag == "METRIC":
        return not (token.text.startswith(("gini", "auc", "lorenz")) and _OTHER_SENSE.search(tags))
    around = tags[max(index - 1, 0) :]
    if token.text == "lift":
        return not _IS_GAIN.search(around[:4]) and bool(
            _HAS_VALUE.search(tags[index:]) or _IS_LIFT.search(around)
        )
    return bool(_HAS_VALUE.search(tags[index:]) or _IS_NOUN.search(around))

"""Where a sentence speaks of a metric."""

from dataclasses import dataclass

from governance.metrics.declaration import Metric
from governance.metrics.registry import METRICS
from governance.prose.tagging import Pattern, Token

FIGURE = "[NUMBER PERCENT MONEY]"
_IN_CLAUSE = "[^ COMMA STOP BAR BUT SO BECAUSE SHOW COLON EACH METRIC]"
# 'The predicted and actual totals match' reports the total ratio without naming it.
TOTALS_MATCH = Pattern(
    f"""(?<!EACH) TOTAL {_IN_CLAUSE}{{0,10}}? (MATCH | WITHIN {FIGURE} | BE (ACCURATE|CORRECT) | BE PERCENT OF DET? ACTUAL)
        | (MATCH | WITHIN {FIGURE}) {_IN_CLAUSE}{{0,5}}? TOTAL
        | (ACCURATE|CORRECT|CALIBRATED|ACCURACY) (IN DET?)? TOTAL (?![AMOUNT ESTIMATE])"""
)

_HAS_VALUE = Pattern(
    """^ EVERYDAY (IN DET? TOP? [NUMBER PERCENT WORD]? GROUP?)? (OF|BE|COLON|OPEN|IN|[GOOD LOW] [BY TO])?
         [IN LIMIT]? [NUMBER PERCENT]"""
)
_IS_NOUN = Pattern(
    "^ [DET GOOD TOP NUMBER PERCENT] EVERYDAY ([SHOW COMMA CLOSE AND] | BE GOOD | IN DET? TOP | $)"
)
_IS_GAIN = Pattern("^ EVERYDAY OF? PERCENT")  # 'a lift of 3%' is any improvement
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
    totals = [
        Mention(METRICS["total_ratio"], *match.span(), named=False) for match in TOTALS_MATCH.finditer(tags)
    ]
    return named + totals


def _is_metric(token: Token, index: int, tags: str) -> bool:
    if token.tag == "METRIC":
        return not (token.text.startswith(("gini", "auc", "lorenz")) and _OTHER_SENSE.search(tags))
    if token.text == "lift" and _IS_GAIN.search(tags[index:]):
        return False
    return bool(_HAS_VALUE.search(tags[index:]) or (index and _IS_NOUN.search(tags[index - 1 :])))

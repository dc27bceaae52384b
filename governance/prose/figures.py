"""Figures that a document quotes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from governance.metrics.metric import Metric
from governance.metrics.registry import METRICS
from governance.prose.assertions import Mention
from governance.prose.sentences import Text
from governance.prose.tagging import Pattern

_PARTS = re.compile(r"([-\u2212]?)\D*?(?=\.?\d)([\d,]*)(?:\.(\d+))? ?(.*)")
_SCALES = {
    **dict.fromkeys(("%", "percent", "per cent"), 0.01),
    **dict.fromkeys(("k", "thousand"), 1e3),
    **dict.fromkeys(("m", "million"), 1e6),
    **dict.fromkeys(("bn", "billion"), 1e9),
}
# From the metric on: 'of 0.9', 'on the test set is 0.9', 'rose from 0.8 to 0.9', '(0.9)', '| Value: 0.9'.
_STATED = Pattern(
    """^ . (OPEN METRIC CLOSE | RESULT)? ([IN FOR OF] DET? [WORD MODEL SET TOP PERCENT]{1,3} (?=[BE COLON]))?
        ([OF BE COLON REACH] | OPEN (?= . CLOSE) | AUX? RATING (BY FIGURE)? TO | BAR (WORD COLON)?)?
        (?P<about>IN)? (?P<figure>FIGURE) (?! [TO COLON AND]? FIGURE | [CASE RATING GROUP])"""
)
_LEADS = Pattern("[DET WITH REACH RESULT] (?P<figure>[NUMBER PERCENT]) METRIC $")  # 'a 0.9 AUC'
_YEAR = re.compile(r"(19|20)\d\d")
_ABOUT = {"about", "around", "near", "approximately", "roughly"}
# A limit, a wish or an example is no report of what was measured, and other data has other values.
_NO_REPORT = Pattern("[LIMIT NEED IF MAYBE NOT HEARSAY MISTAKE QUERY]")
_NO_REPORT_WORDS = {"should", "example", "training", "train", "random", "chance", "points", "benchmark"}
_CLAUSE = Pattern("[^ STOP BUT COMMA BAR]+")

_PERCENT_ACCURATE = Pattern(
    "PERCENT ESTIMATE? [ACCURATE ACCURACY] | ACCURACY WORD? [OF BE COLON] IN? PERCENT"
)
_OF_AMOUNTS = Pattern("[AMOUNT VALUED]")
_NOT_OF_AMOUNTS = Pattern("[ORDER COSTLY NOT MISTAKE QUERY IF WITHIN] | AMOUNT GROUP")


@dataclass(frozen=True)
class Figure:
    text: str
    value: float
    slack: float  # how far a value can be from this one and still be written so

    def fits(self, value: float) -> bool:
        return abs(value - self.value) <= self.slack * (1 + 1e-9)


@dataclass(frozen=True)
class Quote:
    metric: Metric
    figure: Figure


def read_figure(text: str, *, rough: bool = False) -> Figure:
    sign, whole, decimals, suffix = _PARTS.findall(text)[0]
    digits = whole.replace(",", "")
    scale = _SCALES.get(suffix, 1)
    value = float(f"{'-' if sign else ''}{digits or 0}.{decimals or 0}") * scale
    # $3,200 may be rounded to the hundred, but 90% is not rounded to the ten.
    zeros = len(digits) - len(digits.rstrip("0")) if scale >= 1 and digits.strip("0") else 0
    slack = 10.0 ** (-len(decimals) if decimals else min(zeros, 15)) * scale / 2
    return Figure(text, value, max(slack, abs(value) * 0.05) if rough else slack)


def quotes(text: Text) -> Iterator[Quote]:
    """The values that the text reports for the registry's metrics."""
    if not text.mentions or any(token.text in _NO_REPORT_WORDS for token in text.tokens):
        return
    reports = [
        range(*clause.span()) for clause in _CLAUSE.finditer(text.tags) if not _NO_REPORT.search(clause[0])
    ]
    for mention in text.mentions:
        at = _place_of_figure(text, mention) if mention.named and mention.metric.name in METRICS else None
        if at is not None and all(
            any(place in clause for clause in reports) for place in (mention.start, at)
        ):
            rough = text.tokens[at - 1].text in _ABOUT
            yield Quote(mention.metric, read_figure(text.tokens[at].text, rough=rough))


def _place_of_figure(text: Text, mention: Mention) -> int | None:
    if stated := _STATED.search(text.tags[mention.start :]):
        at = mention.start + stated.start("figure")
        before = text.tokens[at - 1].text
        is_setting = stated["about"] and before not in _ABOUT  # 'capture at 5%'
        return None if is_setting or (before == "(" and _YEAR.fullmatch(text.tokens[at].text)) else at
    leading = _LEADS.search(text.tags[: mention.end])
    return leading.start("figure") if leading else None


def says_percent_accurate(text: Text, cost_model: bool) -> bool:
    """'The cost model is 95% accurate'."""
    is_of_amounts = (cost_model or text.has(_OF_AMOUNTS)) and not text.has(_NOT_OF_AMOUNTS)
    return is_of_amounts and text.has(_PERCENT_ACCURATE)

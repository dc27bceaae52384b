"""Figures that a document quotes for a metric."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from governance.metrics.declaration import Metric
from governance.metrics.registry import METRICS
from governance.prose.mentions import FIGURE, mentions
from governance.prose.tagging import Pattern, Token, tags_of

_PARTS = re.compile(r"([-\u2212]?)\D*?([\d,]*)(?:\.(\d+))? ?(.*)")
_SCALES = {"%": 0.01, "percent": 0.01, "per cent": 0.01, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_SCALES |= {"bn": 1e9, "billion": 1e9}
_STATES = Pattern(
    f"""^ (OPEN METRIC CLOSE)? ([IN FOR OF] DET? [WORD MODEL]{{1,3}} (?=[BE COLON]))?
        (OF | BE | COLON | OPEN | AUX? [GOOD LOW] (BY {FIGURE})? TO | BAR (WORD COLON)?)?
        (?P<about>IN)? (?P<figure>{FIGURE}) (?! [TO COLON AND]? {FIGURE} | [CASE GOOD LOW GROUP])"""
)
_ABOUT = {"about", "around", "near"}
# A limit, a wish or an example is not a report of what was measured.
_NO_REPORT = Pattern("[LIMIT NEED IF MAYBE NOT HEARSAY MISTAKE QUERY]")
_NO_REPORT_WORDS = {
    "should",
    "example",
    "training",
    "train",
    "random",
    "chance",
    "points",
    "point",
    "benchmark",
}
_CLAUSE = Pattern("[^ STOP BUT COMMA BAR]+")


@dataclass(frozen=True)
class Figure:
    text: str
    value: float
    slack: float  # how far a value can be from this one and still be written so

    def fits(self, value: float) -> bool:
        return abs(value - self.value) <= self.slack * (1 + 1e-9)


def read_figure(text: str, *, rough: bool = False) -> Figure:
    sign, whole, decimals, suffix = _PARTS.findall(text)[0]
    digits = whole.replace(",", "")
    scale = _SCALES.get(suffix, 1)
    value = float(f"{'-' if sign else ''}{digits or 0}.{decimals or 0}") * scale
    # $3,200 may be rounded to the hundred, but 90% is not rounded to the ten.
    zeros = len(digits) - len(digits.rstrip("0")) if scale >= 1 and digits.strip("0") else 0
    slack = 10.0 ** (-len(decimals) if decimals else min(zeros, 15)) * scale / 2
    return Figure(text, value, max(slack, abs(value) * 0.05) if rough else slack)


def quoted_figures(tokens: list[Token]) -> Iterator[tuple[Metric, Figure]]:
    tags = tags_of(tokens)
    if any(token.text in _NO_REPORT_WORDS for token in tokens):
        return
    reports = [clause.span() for clause in _CLAUSE.finditer(tags) if not _NO_REPORT.search(clause[0])]
    for mention in mentions(tokens, tags):
        stated = _STATES.search(tags[mention.end :])
        if not (stated and mention.named and mention.metric.name in METRICS):
            continue
        at = mention.end + stated.start("figure")
        rough = tokens[at - 1].text in _ABOUT
        if (rough or not stated["about"]) and all(
            any(start <= place < end for start, end in reports) for place in (mention.start, at)
        ):
            yield mention.metric, read_figure(tokens[at].text, rough=rough)

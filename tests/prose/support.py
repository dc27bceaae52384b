from dataclasses import replace
from functools import cache
from pathlib import Path

from governance.assessment import BaselineResult, Measurement
from governance.prose.review import review_file
from tests.support import assessed, claims

MISUSE = "The AUC of 0.91 shows that the predicted claim amounts are accurate."


def review(text, name="card.md", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return review_file(Path(name))


def lines(problems):
    return [problem.line for problem in problems]


def codes(problems):
    return [problem.code for problem in problems]


@cache
def by_region():
    return assessed(claims(), data={"segments": ["region"]})


def measuring(baseline=None, **values):
    """An assessment in which the model has those values, and a baseline its own."""
    own, other = ({name: Measurement(each[name]) for name in each} for each in (values, baseline or {}))
    use = by_region().uses["review_queue"]
    use = replace(use, metrics=own, baselines={"other": BaselineResult(other, {})}, segments={})
    return replace(by_region(), uses={"review_queue": use})

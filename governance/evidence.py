"""The one rule: a metric answers one question, a use admits some questions, and nothing else is evidence.

Each function gives the objection to one way of offering a metric, or None. Callers add the place.
"""

from collections.abc import Collection, Iterable

from governance.assessment import Output
from governance.errors import EvidenceError, GovernanceError, Problem, SpecError
from governance.metrics.metric import Metric
from governance.metrics.questions import QUESTIONS, RANKING, Question
from governance.metrics.registry import METRICS, answering
from governance.uses import USES, admitting
from governance.wording import listed

CODE = "wrong-evidence"

# No metric answers this one alone: it takes a requirement between groups.
PARITY = Question("parity", "parity", "whether groups are treated alike")
# Monitoring measures this one. No use admits it.
STABILITY = Question(
    "stability",
    "stability",
    "whether the population is like the one that was approved",
    blind_spot="compares two populations and never looks at an outcome: "
    "a model that is always wrong in the same way is perfectly stable.",
)
STABILITY_METRICS = ("psi", "population_stability_index", "csi", "characteristic_stability_index")


class NoEvidenceError(ValueError):
    """A figure that is evidence for no use was named as a metric."""


def admits(use: str, metric: Metric) -> bool:
    return metric.question in USES[use].questions


def bears(output: Output, metric: Metric) -> bool:
    return metric.question.output in (None, output)


def _names(metrics: Iterable[Metric]) -> str:
    return listed(metric.name for metric in metrics)


def against_citation(metric: Metric, question: Question) -> str | None:
    """The metric is cited in answer to the question."""
    if metric.question is question:
        return None
    if question is PARITY:
        return None if metric.question is not RANKING else _RANKING_FOR_PARITY.format(metric.title)
    if question is STABILITY:
        return f"{metric.title} is not evidence of stability, which 'governance monitor' measures."
    fitting = answering(question)
    fix = f"Cite {_names(fitting)}" if fitting else "Cite precision or capture at the queue's capacity"
    return (
        f"{metric.title} is not evidence of {question.title}.\n"
        f"{metric.title} {metric.question.blind_spot}\n"
        f"{fix}, or assert {metric.question.name} instead."
    )


_RANKING_FOR_PARITY = (
    "{0} is not evidence of parity.\n"
    "Equal {0} in two groups shows only that each is ordered as well within itself: "
    "halve one group's scores and it stays the same, while that group leaves the queue.\n"
    "Cite selection_rate or need_capture, with a requirement that has 'relative_to'."
)


def against_parity(metric: Metric, between_groups: Collection[Metric]) -> str | None:
    """The metric is cited for parity, by a spec that requires these metrics between groups."""
    if metric in between_groups:
        return None
    return (
        f"{metric.title} is not evidence of parity here: no requirement compares it between groups.\n"
        "A screen proves nothing. Add a requirement with 'per' and 'relative_to', as in "
        f"{{metric: {metric.name}, between: [0.8, 1.25], per: sex, relative_to: Male}}."
    )


def against_stability(name: str) -> str:
    """A measure of stability is offered as evidence in a spec."""
    return (
        f"{name} is not evidence of accuracy, or of fitness for any use.\n"
        f"It {STABILITY.blind_spot}\n"
        "Use metrics that need the outcomes. 'governance monitor' watches stability after approval."
    )


def against_assertion(question: Question, declared: Collection[str]) -> str | None:
    """The question is asserted of a model with these uses."""
    if question is PARITY or any(use in declared for use in admitting(question)):
        return None
    if question is STABILITY:
        return "One sample cannot show stability. 'governance monitor' measures it on later batches."
    admitted = [other.name for other in QUESTIONS.values() if set(admitting(other)) & set(declared)]
    return (
        f"No declared use admits {question.title}, so nothing here measures it.\n"
        f"Declare {listed(admitting(question))} with a requirement on {_names(answering(question))}, "
        f"or assert {listed(admitted)} instead."
    )


def against_use(metric: Metric, use: str) -> str | None:
    """The metric is offered to judge the use."""
    if admits(use, metric):
        return None
    return (
        f"{metric.title} is not evidence of fitness for {use}.\n"
        f"{metric.title} {metric.question.blind_spot}\n"
        f"Use {_names(other for other in METRICS.values() if admits(use, other))}; "
        f"{metric.name} belongs under {listed(admitting(metric.question))}."
    )


def against_output(metric: Metric, output: Output, subject: str) -> str | None:
    """The metric is asked of a model or baseline (`subject`) with that output."""
    if bears(output, metric):
        return None
    borne = [other for other in METRICS.values() if bears(output, other)]
    alike = [other for other in borne if admits(admitting(metric.question)[0], other)]
    fix = f"Use {_names(alike)}" if alike else f"Judge it under {admitting(borne[0].question)[0]}"
    return (
        f"{metric.title} cannot be asked of {subject}, whose output is '{output}'.\n"
        f"It takes each prediction at face value, so it needs 'output: {metric.question.output}'.\n"
        f"{fix}, or correct the output if it is declared wrongly."
    )


def against_omission(use: str, required: Collection[Metric]) -> str | None:
    """The use is to be judged on these metrics alone."""
    covered = {metric.question for metric in required}
    gaps = [
        f"{use} has no requirement on {question.title}.\n{question.essential}\n"
        f"Add a requirement on {_names(answering(question))}."
        for question in USES[use].questions
        if question.essential and question not in covered
    ]
    return "\n".join(gaps) or None


def problems(objections: Iterable[str | None], file: str | None, line: int | None = None) -> list[Problem]:
    """The objections that stand, ready for `EvidenceError`."""
    return [Problem(CODE, objection, file, line) for objection in objections if objection]


def refusal(found: Collection[Problem]) -> GovernanceError:
    """Wrong evidence decides the kind of error, so that no other slip can hide it."""
    kind = EvidenceError if any(problem.code == CODE for problem in found) else SpecError
    return kind(*sorted(dict.fromkeys(found), key=lambda problem: (problem.file or "", problem.line or 0)))

"""The evidence rule, applied to documents and to the text of a spec's statements."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from governance import evidence
from governance.errors import Problem, SpecError, listed
from governance.metrics.declaration import Metric
from governance.metrics.display import figure
from governance.metrics.questions import DOLLAR_ACCURACY
from governance.metrics.registry import answering
from governance.prose.figures import Figure, quoted_figures
from governance.prose.findings import Finding, findings
from governance.prose.inference import Citation, Text
from governance.prose.passage import Passage
from governance.prose.quotations import set_aside
from governance.prose.reading import read_passages
from governance.prose.sentences import Sentence, sections
from governance.prose.tagging import Pattern
from governance.spec.model import Spec, Statement

_PERCENT_ACCURATE = Pattern(
    "PERCENT ESTIMATE? [ACCURATE ACCURACY] | ACCURACY WORD? [OF BE COLON] IN? PERCENT"
)
_OF_AMOUNTS = Pattern("[AMOUNT VALUED]")
_NOT_OF_AMOUNTS = Pattern("[CLASSIFY FIND RANK COSTLY GROUP NOT MISTAKE QUERY IF WITHIN]")
_MAX_SHOWN = 400


@dataclass(frozen=True)
class Quote:
    """A figure that a document gives for a metric."""

    metric: Metric
    figure: Figure
    place: Problem  # its message is the sentence


@dataclass(frozen=True)
class Review:
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    quotations: tuple[Problem, ...] = ()
    digests: dict[str, str] = field(default_factory=dict)
    quotes: tuple[Quote, ...] = ()

    def misquoted(self, measured: Mapping[str, Sequence[float]]) -> tuple[Problem, ...]:
        """The quoted figures that round from none of their metric's values, of which the model's is first."""
        return tuple(
            replace(
                quote.place,
                message=f"{quote.metric.title} is quoted as {quote.figure.text}, "
                f"but it measures {figure(quote.metric, values[0], None, digits=4)}.\n"
                f"Correct the figure, or say which data it comes from.\n{quote.place.message}",
            )
            for quote in self.quotes
            if (values := measured.get(quote.metric.name)) and not any(map(quote.figure.fits, values))
        )


def review_file(path: Path, *, cost_model: bool = False) -> Review:
    """Raises SpecError for a file that cannot be read. `cost_model` says that it is about one throughout."""
    passages, digest = read_passages(path)
    file = str(path)
    kept, marked = set_aside(passages, file)
    quotations = (Problem("quotation", _shown(each.text, each.part), file, each.line) for each in marked)
    return replace(_review(kept, file, cost_model), quotations=tuple(quotations), digests={file: digest})


def review_spec(spec: Spec) -> Review:
    cost_model = list(spec.uses) == ["cost_estimation"]
    reviews = [
        _review_statement(
            statement, str(spec.source.path), spec.source.line("statements", index, "text"), cost_model
        )
        for index, statement in enumerate(spec.statements)
    ]
    digests, unreadable = {}, list[Problem]()
    for name in dict.fromkeys(spec.documents):
        try:
            reviews.append(review_file(spec.resolve(name), cost_model=cost_model))
            (digests[name],) = reviews[-1].digests.values()
        except SpecError as error:
            unreadable += error.problems
    errors = tuple(error for review in reviews for error in review.errors)
    if unreadable:
        raise evidence.refusal([*errors, *unreadable])
    return Review(
        errors,
        tuple(warning for review in reviews for warning in review.warnings),
        tuple(quotation for review in reviews for quotation in review.quotations),
        digests,
        tuple(quote for review in reviews for quote in review.quotes),
    )


def _review_statement(statement: Statement, file: str, line: int, cost_model: bool) -> Review:
    """A statement is the writer's own word, so neither a mark nor quotation marks excuse it."""
    words = " ".join((statement.text or "").translate(dict.fromkeys(map(ord, '"\u201c\u201d'))).split())
    passages = [Passage(words, line)]
    review = _review(passages, file, cost_model)
    if review.errors:
        return review
    errors = (_problem(finding, file) for finding in _uncited(statement, passages))
    return replace(review, errors=tuple(dict.fromkeys(errors)))


def _uncited(statement: Statement, passages: list[Passage]) -> Iterator[Finding]:
    """What the text asserts, where nothing that the statement cites can show it."""
    for section in sections(passages):
        for sentence in section.sentences:
            text = Text(sentence.tokens)
            for assertion in text.assertions:
                wrong = all(metric.question in assertion.kind.not_from for metric in statement.cites)
                if wrong and text.affirms(assertion) and not text.backs(assertion):
                    yield Finding(Citation(statement.cites[0], assertion.kind.question, True), (sentence,))


def _review(passages: Iterable[Passage], file: str, cost_model: bool) -> Review:
    parts = sections(passages)
    sentences = [sentence for section in parts for sentence in section.sentences]
    problems = [_problem(finding, file) for finding in findings(parts)]
    problems += [
        _percent_accurate(each, file) for each in sentences if _says_percent_accurate(each, cost_model)
    ]
    return Review(
        errors=tuple(problem for problem in problems if problem.code == evidence.CODE),
        warnings=tuple(problem for problem in problems if problem.code != evidence.CODE),
        quotes=tuple(
            Quote(metric, quoted, _at("misquoted-figure", "", file, sentence))
            for sentence in sentences
            if any(token.metric for token in sentence.tokens)
            for metric, quoted in quoted_figures(sentence.tokens)
        ),
    )


def _problem(finding: Finding, file: str) -> Problem:
    metric, question = finding.citation.metric, finding.citation.question
    objection = evidence.against_citation(metric, question)
    if finding.citation.explicit:
        return _at(evidence.CODE, f"{objection}\n", file, *finding.sentences)
    return _at(
        "weak-evidence", f"This may be read as an inference, and {objection}\n", file, *finding.sentences
    )


def _says_percent_accurate(sentence: Sentence, cost_model: bool) -> bool:
    text = Text(sentence.tokens)
    return (
        text.has(_PERCENT_ACCURATE)
        and (cost_model or text.has(_OF_AMOUNTS))
        and not text.has(_NOT_OF_AMOUNTS)
    )


def _percent_accurate(sentence: Sentence, file: str) -> Problem:
    message = (
        "A percentage of accuracy has no agreed meaning for amounts, which are never simply right or wrong.\n"
        f"Give {listed(metric.name for metric in answering(DOLLAR_ACCURACY))}.\n"
    )
    return _at("percent-accurate", message, file, sentence)


def _at(code: str, message: str, file: str, *sentences: Sentence) -> Problem:
    first = sentences[0]
    shown = _shown(" ".join(sentence.text[: 2 * _MAX_SHOWN] for sentence in sentences), first.passage.part)
    return Problem(code, message + shown, file, first.line)


def _shown(text: str, part: str) -> str:
    """The writer's words, with nothing in them that a terminal would act on."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    words = textwrap.shorten(printable, _MAX_SHOWN, placeholder=" ...")
    return f'In {part}: "{words}"' if part else f'"{words}"'

"""The evidence rule, applied to documents and to the text of a spec's statements."""

import re
import textwrap
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from governance import evidence
from governance.assessment import Assessment, Measurement
from governance.errors import Problem, SpecError
from governance.metrics.metric import figure
from governance.metrics.questions import DOLLAR_ACCURACY
from governance.metrics.registry import answering
from governance.prose.figures import Quote, quotes, says_percent_accurate
from governance.prose.inference import Citation, Misuse, misuses
from governance.prose.reading import read_passages, set_aside
from governance.prose.sentences import Passage, Sentence, sections
from governance.uses import USES
from governance.wording import listed, loose

if TYPE_CHECKING:
    from governance.spec.model import Spec, Statement

_NO_QUOTATION_MARKS = str.maketrans("", "", '"\u201c\u201d')


@dataclass(frozen=True)
class Review:
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    quotations: tuple[Problem, ...] = ()
    digests: dict[str, str] = field(default_factory=dict)
    quotes: tuple[tuple[Quote, Sentence], ...] = ()

    def misquoted(self, assessment: Assessment) -> tuple[Problem, ...]:
        """The quoted figures that are not the model's, a baseline's, or those of a group that is named."""
        return tuple(
            _misquoted(quote, sentence, values[0])
            for quote, sentence in self.quotes
            if (values := _values(assessment, quote.metric.name, sentence.passage.text))
            and not any(map(quote.figure.fits, values))
        )


def _values(assessment: Assessment, metric: str, passage: str) -> list[float]:
    """The model's value first. A group's counts only in a passage that names it or its column."""
    found, text = list[Measurement | None](), loose(passage)

    def has(words: str) -> bool:
        name = loose(words)  # most of a column's labels are absent, and need no pattern compiled
        return name in text and bool(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w|\.\d)", text))

    def meant(column: str, labels: Collection[str]) -> Collection[str]:
        """A label such as A or 2 may be an ordinary word, so it counts only beside its column's name."""
        in_table = "|" in text
        named = [each for each in labels if has(each if in_table or len(each) > 2 else f"{column} {each}")]
        return named or (labels if has(column) or has(f"{column}s") else ())

    for use in assessment.uses.values():
        groups = [each[label] for column, each in use.segments.items() for label in meant(column, each)]
        found += [use.metrics.get(metric), *(each.metrics.get(metric) for each in use.baselines.values())]
        found += [each.metrics.get(metric) for each in groups]
    return [each.value for each in found if each and each.value is not None]


def review_passages(passages: Iterable[Passage], *, cost_model: bool = False) -> Review:
    """`cost_model` says that the text is about one throughout."""
    parts = sections(passages)
    sentences = [sentence for section in parts for sentence in section.sentences]
    problems = [_wrong_citation(misuse) for misuse in misuses(parts)] + [
        _percent_accurate(sentence)
        for sentence in sentences
        if says_percent_accurate(sentence.words, cost_model)
    ]
    return Review(
        errors=tuple(problem for problem in problems if problem.code == evidence.CODE),
        warnings=tuple(problem for problem in problems if problem.code != evidence.CODE),
        quotes=tuple((quote, sentence) for sentence in sentences for quote in quotes(sentence.words)),
    )


def review_file(path: Path, *, cost_model: bool = False) -> Review:
    """Raises SpecError for a file that cannot be read."""
    passages, digest = read_passages(path)
    kept, marked = set_aside(passages)
    review = review_passages(kept, cost_model=cost_model)
    return replace(review, quotations=tuple(map(_quotation, marked)), digests={str(path): digest})


def review_spec(spec: Spec) -> Review:
    """Raises, with every error that was found, if a document cannot be read."""
    cost_model = all(USES[use].has_amounts for use in spec.uses)
    reviews, digests, unreadable = [], {}, list[Problem]()
    for index, statement in enumerate(spec.statements):
        if statement.text:
            file, line = spec.source.place("statements", index, "text")
            passage = Passage(statement.text, line or 1, file=file)
            reviews.append(_review_statement(statement, passage, cost_model))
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


def _review_statement(statement: Statement, passage: Passage, cost_model: bool) -> Review:
    """A statement is the writer's own word, so neither a mark nor quotation marks excuse it."""
    passage = replace(passage, text=" ".join(passage.text.translate(_NO_QUOTATION_MARKS).split()))
    review = review_passages([passage], cost_model=cost_model)
    uncited = dict.fromkeys(map(_wrong_citation, _uncited(statement, passage)))
    return review if review.errors else replace(review, errors=tuple(uncited))


def _uncited(statement: Statement, passage: Passage) -> Iterator[Misuse]:
    """What the text asserts, where nothing that the statement cites can show it."""
    for sentence in sections([passage])[0].sentences:
        for assertion in sentence.words.assertions:
            wrong = all(metric.question in assertion.kind.not_from for metric in statement.cites)
            if wrong and sentence.words.affirms(assertion) and not sentence.words.backs(assertion):
                yield Misuse(Citation(statement.cites[0], assertion.kind.question, True), (sentence,))


_MAX_SHOWN = 400


def _wrong_citation(misuse: Misuse) -> Problem:
    citation = misuse.citation
    if citation.metric.question is evidence.STABILITY:
        objection: str | None = evidence.against_stability(citation.metric.title)
    else:
        objection = evidence.against_citation(citation.metric, citation.question)
    if citation.explicit:
        return _about(evidence.CODE, f"{objection}", *misuse.sentences)
    return _about("weak-evidence", f"This can be read as an inference, but {objection}", *misuse.sentences)


def _percent_accurate(sentence: Sentence) -> Problem:
    message = (
        "A percentage of accuracy has no agreed meaning for amounts, which are never simply right or wrong.\n"
        f"Give {listed(metric.name for metric in answering(DOLLAR_ACCURACY))}."
    )
    return _about("percent-accurate", message, sentence)


def _misquoted(quote: Quote, sentence: Sentence, value: float) -> Problem:
    message = (
        f"{quote.metric.title} is quoted as {quote.figure.text}, "
        f"but it measures {figure(quote.metric, value, None, digits=4)}.\n"
        "Correct the figure, or say which data it comes from."
    )
    return _about("misquoted-figure", message, sentence)


def _quotation(passage: Passage) -> Problem:
    return Problem("quotation", _shown(passage.text, passage.part), passage.file, passage.line)


def _about(code: str, message: str, *sentences: Sentence) -> Problem:
    first = sentences[0]
    shown = _shown(" ".join(sentence.text[: 2 * _MAX_SHOWN] for sentence in sentences), first.passage.part)
    return Problem(code, f"{message}\n{shown}", first.passage.file, first.line)


def _shown(text: str, part: str) -> str:
    """The writer's words, with nothing in them that a terminal would act on."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    words = textwrap.shorten(printable, _MAX_SHOWN, placeholder=" ...")
    return f'In {part}: "{words}"' if part else f'"{words}"'

"""The citations in a whole document: in a sentence, across two, and between a label and what it labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from governance.prose.inference import Citation, citations
from governance.prose.sentences import Section, Sentence
from governance.prose.tagging import Pattern, Token
from governance.prose.text import Text

_STOP, _COLON = Token("STOP", "."), Token("COLON", ":")
# 'This is wrong.' 'It does not.' 'Not so.'
_REBUTTAL = Pattern(
    """^ BUT? COMMA? ( [THIS THAT WE] [BE AUX CAN DET WORD]{0,4} MISTAKE (?![TO THAT]) | DET? MISTAKE $
       | ([THIS THAT WE] WORD? [BE AUX CAN]?)? NOT [BE CORRECT ACTUAL SO WE]{0,2}
         ($ | [COMMA COLON STOP]) )"""
)
_MISTAKES = Pattern("MISTAKE")  # 'Common mistakes'
_NOT_OURS = Pattern("[HEARSAY NOT]")  # 'Never write:'
_ROW = Pattern("BAR")
_LONGEST_LABEL = 12  # tokens; anything longer is a sentence that happens to end in a colon
# How many sentences away a fitting metric still counts as the evidence that was meant.
_NEAR_SENTENCE, _NEAR_LABEL = 3, 12


@dataclass(frozen=True)
class Finding:
    citation: Citation
    sentences: tuple[Sentence, ...]


def findings(sections: Iterable[Section]) -> list[Finding]:
    """One for each sentence and kind of metric, the explicit one if there is one."""
    best: dict[tuple[int, str], Finding] = {}
    for finding in (found for section in sections for found in _in_section(section)):
        key = id(finding.sentences[-1]), finding.citation.metric.question.name
        if key not in best or finding.citation.explicit > best[key].citation.explicit:
            best[key] = finding
    return list(best.values())


def _in_section(section: Section) -> Iterator[Finding]:
    sentences, label = section.sentences, section.label
    for index, sentence in enumerate(sentences):
        if any(following.words.has(_REBUTTAL) for following in sentences[index + 1 : index + 2]):
            continue
        found = [Finding(citation, (sentence,)) for citation in citations(sentence.words)]
        if index and not sentences[index - 1].words.has(_ROW):
            found += _across(sentences[index - 1], _STOP, sentence, _around(sentences, index, _NEAR_SENTENCE))
        is_labelled = index == 0 or sentence.passage.depth > 0
        if label and is_labelled and len(label.words.tokens) <= _LONGEST_LABEL:
            found += _across(label, _COLON, sentence, _around(sentences, index, _NEAR_LABEL))
        if label and (label.words.has(_MISTAKES) or (is_labelled and label.words.has(_NOT_OURS))):
            found = [replace(each, citation=replace(each.citation, explicit=False)) for each in found]
        yield from found


def _around(sentences: Sequence[Sentence], index: int, reach: int) -> list[Text]:
    return [sentence.words for sentence in sentences[max(0, index - reach) : index + reach]]


def _across(first: Sentence, joint: Token, second: Sentence, nearby: Sequence[Text]) -> list[Finding]:
    if not (first.words.mentions or second.words.mentions):
        return []
    opening = first.words.tokens[: -1 if first.words.tokens[-1].tag == "COLON" else None]
    joined = Text([*opening, joint, *second.words.tokens])
    return [Finding(citation, (first, second)) for citation in citations(joined, nearby, seam=len(opening))]

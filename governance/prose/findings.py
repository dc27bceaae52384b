"""The citations in a whole document: in a sentence, across two, and between a label and what it labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from governance.prose.inference import Citation, Text, citations
from governance.prose.sentences import Section, Sentence
from governance.prose.tagging import Pattern, Token

_STOP, _COLON = Token("STOP", "."), Token("COLON", ":")
# 'This is wrong.' 'It does not.'
_REBUTTAL = Pattern(
    """^ BUT? COMMA? ([THIS THAT WE] WORD? [BE AUX CAN DET WORD]{0,3} (MISTAKE | NOT [BE WORD CORRECT ACTUAL SO WE]{0,2} ($|[COMMA COLON STOP]))
        | DET? MISTAKE | NOT [SO ACTUAL]? ($|[COMMA COLON STOP]))"""
)
_LISTS_MISTAKES = Pattern("[MISTAKE HEARSAY NOT IF]")
_BARE_LABEL = 8  # tokens; anything longer is a sentence that happens to end in a colon
_NEARBY = 2  # sentences


@dataclass(frozen=True)
class Finding:
    citation: Citation
    sentences: tuple[Sentence, ...]


def findings(sections: Sequence[Section]) -> Iterator[Finding]:
    """At most one for each sentence and question, the explicit one if there is one."""
    best: dict[tuple[int, str], Finding] = {}
    for finding in (found for section in sections for found in _in_section(section)):
        key = id(finding.sentences[-1]), finding.citation.question.name
        if key not in best or finding.citation.explicit > best[key].citation.explicit:
            best[key] = finding
    return iter(best.values())


def _in_section(section: Section) -> Iterator[Finding]:
    texts = [Text(sentence.tokens) for sentence in section.sentences]
    label = Text(section.label.tokens if section.label else [])
    disowned = label.has(_LISTS_MISTAKES)
    for index, (sentence, text) in enumerate(zip(section.sentences, texts, strict=True)):
        if index + 1 < len(texts) and texts[index + 1].has(_REBUTTAL):
            continue
        nearby = texts[max(0, index - _NEARBY - 1) : index + _NEARBY]
        found = [
            Finding(citation, (sentence,)) for citation in citations(text, [] if text.mentions else nearby)
        ]
        if index and (text.mentions or texts[index - 1].mentions):
            found += _across(section.sentences[index - 1], _STOP, sentence, nearby)
        if section.label and (index == 0 or sentence.passage.depth) and len(label.tokens) <= _BARE_LABEL:
            around = texts[max(0, index - 8) : index + 8]
            found += (
                _across(section.label, _COLON, sentence, around) if text.mentions or label.mentions else []
            )
        for finding in found:
            yield (
                replace(finding, citation=replace(finding.citation, explicit=False)) if disowned else finding
            )


def _across(first: Sentence, joint: Token, second: Sentence, nearby: Sequence[Text]) -> list[Finding]:
    if any(token.tag == "BAR" for token in (first.tokens if joint is _STOP else [])):
        return []
    opening = first.tokens[:-1] if first.tokens[-1].tag == "COLON" else first.tokens
    joined = Text([*opening, joint, *second.tokens])
    return [Finding(citation, (first, second)) for citation in citations(joined, nearby, seam=len(opening))]

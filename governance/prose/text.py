"""What a stretch of tagged words holds, and how far a 'not' in it reaches."""

from functools import cached_property

from governance.prose.assertions import Assertion, assertions
from governance.prose.mentions import Mention, mentions
from governance.prose.tagging import Pattern, Token, tags_of

DISOWNED = Pattern("[MISTAKE QUERY]")  # these reach over the whole sentence
# A closing 'or not', 'shows whether' and the label 'Goal:' deny nothing.
DENIED = Pattern("(?<!AND) NOT | NOT . | (?<![CHECK SHOW US]) IF | NEED (?!COLON)")

_OPENING = Pattern("[^ STOP BUT]* $")
# 'We did not measure it, because AUC shows...' denies only its first clause.
_OWN_OPENING = Pattern("([^ STOP BUT SO BECAUSE COLON] | (?<=THAT) BECAUSE | (?<!NEED) COLON)* $")
_CLOSING = Pattern("^ [^ STOP BUT SO BECAUSE COMMA AND COLON]*")
_ROW = Pattern("BAR")
_STUDY = Pattern("STUDY")


class Text:
    """One sentence, or two that are read as one."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.tags = tags_of(tokens)

    @cached_property
    def mentions(self) -> list[Mention]:
        return mentions(self.tokens, self.tags)

    @cached_property
    def assertions(self) -> list[Assertion]:
        return list(assertions(self.tags))

    def has(self, pattern: Pattern, start: int = 0, end: int | None = None) -> bool:
        return bool(pattern.search(self.tags[start:end]))

    def backs(self, assertion: Assertion, start: int = 0, end: int | None = None) -> bool:
        """That stretch holds evidence of a kind that the assertion can fairly rest on."""
        end = len(self.tags) if end is None else end
        return self.has(_STUDY, start, end) or any(
            start <= mention.start < end
            and mention.metric.question not in assertion.kind.not_from
            # 'The totals match' is no evidence for itself.
            and (mention.named or mention.end <= assertion.start or assertion.end <= mention.start)
            for mention in self.mentions
        )

    def scope(self, start: int, end: int, *, whole_clause: bool = False) -> tuple[int, int]:
        """Where a 'not' or a 'may' would bear on that stretch. A table row is read as one clause."""
        if self.has(_ROW):
            return 0, len(self.tags)
        opening = _OWN_OPENING if whole_clause else _OPENING
        return start - _length(opening, self.tags[:start]), end + _length(_CLOSING, self.tags[end:])

    def affirms(self, assertion: Assertion) -> bool:
        return not (self.has(DISOWNED) or self.has(DENIED, *self.scope(assertion.start, assertion.end)))


def _length(pattern: Pattern, tags: str) -> int:
    match = pattern.search(tags)
    return len(match[0]) if match else 0

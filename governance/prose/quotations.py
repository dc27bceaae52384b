"""Passages that the writer marks as the quotation of a mistake. They are listed, and not checked."""

import re
from collections.abc import Iterable
from dataclasses import replace

from governance.errors import Problem, SpecError
from governance.prose.passage import Passage

MARK = re.compile(r"(?:<!--|\[)\s{0,9}governance: ?(end[ -])?quote\s{0,9}(?:-->|\])", re.IGNORECASE)


def set_aside(passages: Iterable[Passage]) -> tuple[list[Passage], list[Passage]]:
    """What is left to check, and the quotations."""
    kept, quotations = [], []
    opened: Passage | None = None
    quoted: list[str] = []
    for passage in passages:
        start, line = 0, passage.line
        for mark in [*MARK.finditer(passage.text), None]:
            text = passage.text[start : mark.start() if mark else None]
            if opened:
                quoted.append(text)
            elif text.strip():
                kept.append(replace(passage, text=text, line=line))
            if mark is None:
                break
            start, line = mark.end(), line + text.count("\n")
            if bool(mark[1]) != bool(opened):
                raise _unpaired(opened or replace(passage, line=line))
            if opened:
                quotations.append(replace(opened, text=" ".join(quoted)))
            opened, quoted = None if opened else replace(passage, line=line), []
    if opened:
        raise _unpaired(opened)
    return kept, quotations


def _unpaired(mark: Passage) -> SpecError:
    message = (
        "This quotation mark has no partner, so it is unclear what is quoted.\n"
        "Put [governance: quote] before the passage and [governance: end quote] after it."
    )
    return SpecError(Problem("unpaired-quotation", message, mark.file, mark.line))

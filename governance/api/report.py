"""The validation report for the file, from kept evidence or as a draft."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from governance import evidence
from governance.api.outputs import writing
from governance.api.results import load_assessment
from governance.assessment import Assessment
from governance.errors import Diagnostics, Problem, SpecError
from governance.files import as_utf8, replacing
from governance.prose import sentences
from governance.report.outline import Block, Prose, Table, notes
from governance.report.validation import SignOff, narrative_blocks, validation
from governance.uses import USES
from governance.wording import listed

_NARRATIVES = (".md", ".markdown", ".txt", ".docx")


def write_report(
    source: str | PathLike[str],
    *,
    out: str | PathLike[str],
    use: str | None = None,
    narrative: str | PathLike[str] | None = None,
    policy: str | PathLike[str] | None = None,
) -> Diagnostics:
    """Write the validation report for the file. It needs no data.

    Args:
        source: models:/NAME/NUMBER or models:/NAME@ALIAS, for a report from the evidence that `approve`
            kept; or the path of an assessment.json, for an unsigned draft.
        out: The file to write, ending in .html or .docx.
        use: The use to report on. A draft without one covers every use that was assessed.
        narrative: The reviewer's own text, as Markdown, plain text or Word.
        policy: The policy's path, in place of $GOVERNANCE_POLICY.

    Returns:
        The warnings about the narrative, which the report also shows.

    Raises:
        GateError: No evidence was kept, or it is not what was signed.
        EvidenceError: The narrative offers the wrong evidence.
    """
    path, text = Path(out), None if narrative is None else Path(narrative)
    if path.suffix.lower() not in (".html", ".docx"):
        raise SpecError(Problem("bad-call", "The report's name must end in .html or .docx.", str(path)))
    if text and text.exists() and path.exists() and path.samefile(text):
        raise SpecError(Problem("bad-call", "The report would replace its own narrative.", str(path)))
    if str(source).startswith("models:"):
        assessment, signed = _signed(str(source), use, policy)
    else:
        assessment, signed = load_assessment(source).assessment, None
    uses = [signed.standing.use] if signed else [use] if use else list(assessment.uses)
    if uses[0] not in assessment.uses:
        message = f"This assessment is not of '{use}'. It is of {listed(assessment.uses, 'and')}."
        raise SpecError(Problem("bad-call", message, str(source)))
    blocks, found = _narrative(text, assessment, uses) if text else ([], Diagnostics())
    document = validation(assessment, uses, blocks, signed, f"{datetime.now(UTC):%Y-%m-%d}")
    if path.suffix.lower() == ".docx":
        from governance.report.word import render_word

        content = render_word(document)
    else:
        from governance.report.page import render_page

        content = render_page(document).encode()
    with writing(path), replacing(path) as draft:
        draft.write_bytes(content)
    return found


def _signed(uri: str, use: str | None, policy: str | PathLike[str] | None) -> tuple[Assessment, SignOff]:
    from governance.api.archive import kept_evidence
    from governance.monitoring.page import sections

    if use is None:
        raise SpecError(Problem("bad-call", f"An approval is for one use. Give the use: {listed(USES)}."))
    with kept_evidence(uri, use=use, policy=policy) as kept:
        monitoring = sections(kept.results())
        signed = SignOff(kept.model.uri, kept.standing, kept.terms, kept.approvals, kept.events, monitoring)
        return kept.assessment, signed


def _narrative(path: Path, assessment: Assessment, uses: Sequence[str]) -> tuple[list[Block], Diagnostics]:
    from governance.prose.reading import set_aside
    from governance.prose.review import review_file, review_passages

    if (suffix := path.suffix.lower()) not in _NARRATIVES:
        message = f"A narrative cannot be this kind of file.\nSave it as {listed(_NARRATIVES)}."
        raise SpecError(Problem("unsupported-document", message, str(path)))
    cost_model = all(USES[use].has_amounts for use in uses)
    review, content = review_file(path, cost_model=cost_model), path.read_bytes()
    blocks = narrative_blocks(content if suffix == ".docx" else as_utf8(content) or b"", suffix)
    if not blocks:
        raise SpecError(Problem("unreadable", "This narrative holds no text.", str(path)))
    # `lint` passes over code, which the report shows as plain text, so what is shown is checked too.
    shown, _ = set_aside(_passages(blocks, str(path)))
    if errors := review.errors or review_passages(shown, cost_model=cost_model).errors:
        raise evidence.refusal(errors)
    warnings = (*review.warnings, *review.misquoted(assessment))
    blocks += notes("Take note", (each.message for each in warnings), tone="caution")
    source = f"From {path.name}, which no signature covers. Its SHA-256 is {review.digests[str(path)]}."
    return [*blocks, Prose([], caption=source)], Diagnostics((), warnings, review.quotations)


def _passages(blocks: Sequence[Block], file: str) -> Iterator[sentences.Passage]:
    for block in blocks:
        if isinstance(block, Table):
            yield from sentences.table(
                [(1, [cell.text for cell in row]) for row in (block.headers, *block.rows)]
            )
        elif isinstance(block, Prose):
            for text in block.paragraphs or [block.title]:
                yield sentences.Passage(
                    text, 1, not block.paragraphs, int(block.listed), file, "its code or markup"
                )

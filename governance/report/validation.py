"""The validation report for the file: an assessment with its sign-off, and the reviewer's own text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, Any

from governance.assessment import Assessment
from governance.report import documents, groups, summary
from governance.report.outline import (
    Block,
    Cell,
    Document,
    Prose,
    Section,
    Status,
    Table,
    Tests,
    Tile,
    Tiles,
    facts,
    headers,
    notes,
)
from governance.uses import USES
from governance.wording import listed

if TYPE_CHECKING:
    from governance.approval.gate import Standing
    from governance.approval.history import Event
    from governance.approval.policy import Terms
    from governance.approval.records import Approval

_DRAFT = "This is an unsigned draft. It approves nothing, and no signature vouches for its figures."


@dataclass(frozen=True)
class SignOff:
    """What the registry holds for one use of one version."""

    uri: str
    standing: Standing
    terms: Terms
    approvals: Sequence[Approval]
    events: Sequence[Event]
    monitoring: Sequence[Section]


def validation(
    assessment: Assessment,
    uses: Sequence[str],
    narrative: Sequence[Block],
    signed: SignOff | None,
    written: str,
) -> Document:
    """`written` is the time of writing, as text. With no sign-off, the report is a draft."""
    assessment = replace(
        assessment,
        uses={use: assessment.uses[use] for use in uses},
        findings=tuple(each for each in assessment.findings if any(map(each.touches, uses))),
    )
    blocks = summary.verdicts(assessment).blocks
    opening = list(takewhile(lambda block: not isinstance(block, Tests), blocks))
    decision = [_decision(signed.standing)] if signed else []
    grant = signed.standing.grant if signed else None
    opinion = [
        *notes("", [] if signed else [_DRAFT], tone="alarm"),
        *notes("", grant.warnings if grant else [], tone="caution"),
        *(
            Tiles([*decision, *(replace(tile, label=f"{tile.label}, as assessed") for tile in block.tiles)])
            if isinstance(block, Tiles)
            else block
            for block in opening
        ),
    ]
    sections = [
        Section("opinion", "Opinion", [*opinion, Table((), _particulars(assessment, signed, written))]),
        Section("conditions", "Conditions and exceptions", list(_conditions(signed)) if signed else []),
        Section("findings", "Findings and limits", blocks[len(opening) :]),
        Section("narrative", "The reviewer's account", narrative),
        documents.basis(assessment, "Scope"),
        *documents.evidence(assessment),
        *(_monitoring(signed) if signed else ()),
        Section("signatures", "Signatures and dates", list(_signatures(signed)) if signed else []),
        documents.record(assessment),
        groups.appendix(assessment),
    ]
    kind = "Validation report" if signed else "Validation report: unsigned draft"
    footer = (
        f"{'Written from the kept evidence, whose hashes are those that were signed.' if signed else _DRAFT} "
        "A verdict holds for the use and the population stated here, and for no other."
    )
    title = signed.uri.removeprefix("models:/") if signed else assessment.model.name
    return Document(
        kind,
        ", version ".join(title.rsplit("/", bool(signed))),
        documents.scope(assessment),
        sections,
        footer,
    )


def _decision(standing: Standing) -> Tile:
    status: Status = "fail"
    if standing.in_force or standing.status == "pending":
        status = "pass" if standing.status == "approved" and not standing.overdue else "inconclusive"
    detail = f"{standing.sentence} {standing.monitoring}".strip()
    return Tile("Decision", standing.status.capitalize(), detail, status, badged=False)


def _particulars(assessment: Assessment, signed: SignOff | None, written: str) -> list[list[Cell]]:
    return facts(
        [
            ("Model", signed.uri if signed else assessment.model.uri or assessment.model.name),
            ("Use", listed((f"{USES[use].title} ({USES[use].purpose})" for use in assessment.uses), "and")),
            ("Owner", signed.terms.owner if signed else None),
            ("Tier", signed.terms.tier if signed else None),
            ("Assessed", assessment.assessed_on),
            ("Report written", written),
        ]
    )


def _conditions(signed: SignOff) -> Iterator[Block]:
    def each(texts: Callable[[Approval], Sequence[str]]) -> list[str]:
        return [
            f"{text} ({approval.reviewer.name})" for approval in signed.approvals for text in texts(approval)
        ]

    waivers = each(lambda it: [f"For {it.exception.named}: {it.exception.reason}"] if it.exception else [])
    blocks: list[Block] = [
        *notes("Exceptions. The verdict stays as measured.", waivers, tone="alarm"),
        *notes("Conditions", each(lambda it: it.stipulations), tone="caution"),
    ]
    yield from blocks or [Prose(["The approval makes no exception and sets no condition."])]
    yield from notes("Remarks", each(lambda it: [it.note] if it.note else []))


def _monitoring(signed: SignOff) -> Sequence[Section]:
    none = f"No batch has been monitored since this approval. {signed.standing.monitoring}".strip()
    return signed.monitoring or [Section("monitoring", "Monitoring", [Prose([none])])]


def _signatures(signed: SignOff) -> Iterator[Block]:
    from governance.approval.gate import day

    rows = [
        [
            Cell(each.reviewer.name, style="name"),
            Cell(each.reviewer.fingerprint, style="code"),
            Cell(day(each.signed_at)),
            Cell(day(each.expires_at)),
        ]
        for each in signed.approvals
    ]
    caption = (
        "The signatures are in the registry, where 'governance verify' checks them. This file is not signed."
    )
    yield Table(headers("Reviewer", "Ed25519 key", "Signed", "Signed until"), rows, caption=caption)
    history = [
        [
            Cell(
                each.sentence,
                " ".join([each.note, f"Does not count: {each.fault}." * bool(each.fault)]).strip(),
            )
        ]
        for each in signed.events
        if each.use in (None, signed.standing.use)
    ]
    yield Table(headers("Oldest first"), history, title="History of this version")
    kept = {each.evidence.run_id: each.evidence.files for each in signed.approvals if each.evidence}
    for run, files in kept.items():
        hashes = facts((name, Cell(digest, style="code")) for name, digest in files.items())
        yield Table((), hashes, title=f"Evidence kept in the run {run}")


# A piece of a narrative: its kind, and its text or its rows.
_Piece = tuple[str, Any]


def narrative_blocks(content: bytes, suffix: str) -> list[Block]:
    """Headings, paragraphs, lists and tables, as plain text. `content` is Word, or else UTF-8."""
    pieces = _from_word(content) if suffix == ".docx" else _from_markdown(content.decode("utf-8-sig"), suffix)
    blocks: list[Block] = []
    for kind, run in groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0]):
        bodies = [body for _, body in run]
        if kind == "heading":
            blocks += (Prose([], title=text) for text in bodies)
        elif kind == "table":
            blocks += map(_table, bodies)
        else:
            blocks.append(Prose(bodies, listed=kind == "item"))
    return blocks


def _table(rows: list[list[str]]) -> Table:
    width = max(map(len, rows))  # a row with merged cells is shorter
    titles, *body = ([*map(Cell, row), *[Cell()] * (width - len(row))] for row in rows)
    return Table(titles, body)


def _from_markdown(text: str, suffix: str) -> Iterator[_Piece]:
    from markdown_it import MarkdownIt

    def words(token: Any) -> str:
        signs = {"softbreak": " ", "hardbreak": "\n", "s_open": "~~", "s_close": "~~"}
        parts, addresses = [], []
        for child in token.children or ():
            parts.append(signs.get(child.type, child.content))
            if child.type == "link_open":
                addresses.append(child.attrs["href"])
            elif child.type == "link_close" and (address := addresses.pop()) != parts[-2]:
                parts.append(f" ({address})")
        return "".join(parts).strip()

    parser = MarkdownIt("js-default").disable(["code", "emphasis"] if suffix == ".txt" else [])
    # A comment is not for the reader, unless it marks a quotation.
    tokens = iter(
        parser.parse(re.sub(r"<!--(?!\s*governance:)(?:(?!<!--).)*?-->", "", text, flags=re.S | re.I))
    )
    kind, depth, number = "paragraph", 0, ""
    for token in tokens:
        if token.type == "table_open":
            rows: list[list[str]] = []
            for inner in takewhile(lambda each: each.type != "table_close", tokens):
                if inner.type == "tr_open":
                    rows.append([])
                elif inner.type == "inline":
                    rows[-1].append(words(inner))
            yield "table", rows
        elif token.tag == "li":
            depth, number = depth + token.nesting, token.info and f"{token.info}. "
        elif token.type == "inline":
            yield "item" if depth and not number else kind, number + words(token)
            number = ""
        elif token.type in ("fence", "code_block"):
            yield "paragraph", token.content.strip()
        else:
            kind = "heading" if token.type == "heading_open" else "paragraph"


def _from_word(content: bytes) -> Iterator[_Piece]:
    """python-docx's own `paragraphs` leaves out tracked insertions and content controls."""
    import docx

    def words(element: Any) -> str:
        paragraphs = (
            [run.text or " " for run in each.iter("{*}t", "{*}br")] for each in element.iter("{*}p")
        )
        return "\n".join(map("".join, paragraphs)).strip()

    body = docx.Document(BytesIO(content)).element.body
    for element in body.xpath("(.//w:p | .//w:tbl)[not(ancestor::w:tbl or ancestor::w:p)]"):
        if element.tag.endswith("}tbl"):
            yield "table", [[words(cell) for cell in row.iter("{*}tc")] for row in element.iter("{*}tr")]
        elif (style := (element.style or "").casefold()).startswith(("heading", "title")):
            yield "heading", words(element)
        else:
            yield (
                "item" if style.startswith("list") or element.xpath("w:pPr/w:numPr") else "paragraph",
                words(element),
            )

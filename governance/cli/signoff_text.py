"""What the sign-off commands print. Names and notes are other people's text, so each stays on one line."""

import io
from collections.abc import Iterator
from datetime import UTC, datetime

from governance.api.signoff import Outcome
from governance.approval.gate import Grant, Standing, day
from governance.approval.history import History, Inventory, VersionState
from governance.report.outline import Cell, Document, Section, Status, Table, Tile, Tiles, headers
from governance.report.plain import counted, encodable, inert, one_line
from governance.uses import USES
from governance.wording import exact, listed

Lines = Iterator[tuple[int, str]]  # depth and text
_HEADLINES = {
    "approved": "{0.reviewer} approved {0.model} for {0.use}.",
    "approved with exception": "{0.reviewer} approved with exception: {0.model} for {0.use}.",
    "revoked": "{0.reviewer} revoked {0.use} for {0.model}.",
    "promoted": "{0.model} now holds the alias '{0.alias}'.",
    "verified": "{0.model} is {0.approved[0].status} for {0.use}, and its files are the approved ones.",
}
_BADGES: dict[str, Status] = {
    "approved": "pass",
    "approved with exception": "inconclusive",
    "pending": "clear",
}


def render(subject: Outcome | History | Inventory, events: bool) -> str:
    if isinstance(subject, Outcome):
        lines = _outcome(subject)
    else:
        lines = _history(subject, events) if isinstance(subject, History) else _inventory(subject)
    return inert(encodable("\n".join("  " * depth + one_line(text) for depth, text in lines)))


def _outcome(outcome: Outcome) -> Lines:
    yield 0, _HEADLINES[outcome.action].format(outcome)
    if outcome.action.startswith("approved") and not outcome.approved:
        yield 1, "It is not in force yet."
    for grant in outcome.approved:
        yield from _grant(grant, 1)
        digests = ", ".join(f"{name} {digest[:12]}" for name, digest in grant.digests.items())
        yield 1, f"Predictions {grant.predictions}. Digests: {digests}."
    yield from ((1, remark) for remark in outcome.remarks)


def _grant(grant: Grant, depth: int) -> Lines:
    yield depth, f"{grant.use}: {grant.sentence}"
    yield from ((depth + 1, caveat) for caveat in grant.caveats)


def _history(history: History, events: bool) -> Lines:
    if not history.has_policy:
        yield 0, "There is no policy, so nothing counts as approved. Set GOVERNANCE_POLICY, or give --policy."
    if not history.models:
        yield 0, "The registry has no models."
    for model in history.models:
        yield 0, model.name
        notable = [each for each in model.versions if each.is_notable or each.damaged_records]
        if not notable:
            yield 1, f"{counted(len(model.versions), 'version')}, none approved."
        for each in notable:
            yield 1, " ".join([f"Version {each.version}", *each.held])
            yield from _version(each, 2)
        if events and model.events:
            yield from ((0, ""), (0, "Events"))
            for event in model.events:
                yield 1, event.sentence
                lines = (
                    event.note and f"Note: {event.note}",
                    *event.details,
                    event.fault and f"Does not count: {event.fault}.",
                )
                yield from ((2, line) for line in lines if line)


def _version(state: VersionState, depth: int) -> Lines:
    if not state.uses:
        yield depth, "No approved use."
    for use in state.uses:
        yield from _grant(use.grant, depth) if use.grant else [(depth, f"{use.use}: {use.sentence}")]
        yield depth + 1, f"Evidence: run {use.evidence}." if use.evidence else "No evidence was kept."
        if use.monitoring:
            yield depth + 1, use.monitoring
    yield from ((depth, f"Warning: {problem}") for problem in state.problems)
    if state.damaged_records:
        yield depth, f"Warning: {counted(state.damaged_records, 'record')} edited or not properly signed."


def _inventory(inventory: Inventory) -> Lines:
    for state in inventory.versions:
        known = [f"{name} {value}" for name, value in (("owner", state.owner), ("tier", state.tier)) if value]
        yield (
            0,
            " ".join(
                [f"{state.name} version {state.version}", *state.held, f"({', '.join(known) or 'no owner'})"]
            ),
        )
        yield from _version(state, 1)
    yield 0, f"{_scope(inventory)}. {_conclusion(inventory)}."


def _scope(inventory: Inventory) -> str:
    count, days = counted(len(inventory.versions), "version"), inventory.due_within
    return (
        f"{count} approved or promoted"
        if days is None
        else f"{count} with a problem or due within {exact(days)} days"
    )


def _conclusion(inventory: Inventory) -> str:
    if wanting := sum(bool(each.problems) for each in inventory.versions):
        return f"Action is needed on {counted(wanting, 'live version')}"
    return "No live version needs action"


def _rows(inventory: Inventory) -> Iterator[tuple[VersionState, Standing]]:
    """One for each use of each version, or one for a version that has none."""
    none = Standing("", "unapproved", "Not approved.")
    return ((state, use) for state in inventory.versions for use in state.uses or [none])


def _date(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}" if moment else ""


_COLUMNS = (
    "model version aliases stage live owner tier use status reviewers expires exception exception_reason "
    "conditions acknowledged evidence_run monitored_on monitored_period monitoring_status outcomes_on "
    "monitoring_due problems"
)


def as_csv(inventory: Inventory) -> bytes:
    import pyarrow as pa

    from governance.engine.rows import write_csv

    rows = []
    for state, use in _rows(inventory):
        grant, last = use.grant, use.monitored
        waiver = grant and grant.exception
        rows.append(
            (
                *(state.name, str(state.version), " ".join(state.aliases), state.stage),
                *("yes" if state.live else "no", state.owner, state.tier),
                *(use.use, use.status, "; ".join(use.reviewers), _date(use.expires_at)),
                *((waiver.named, waiver.reason) if waiver else ("", "")),
                "; ".join(grant.conditions if grant else ()),
                "; ".join(map(": ".join, grant.acknowledged.items() if grant else ())),
                use.evidence,
                *(
                    (_date(last.signed_at), last.period, last.status, _date(last.outcomes_at))
                    if last
                    else [""] * 4
                ),
                *(_date(use.monitoring_due), " ".join(state.problems)),
            )
        )
    columns = {
        name: pa.array([row[at] or None for row in rows], pa.string())
        for at, name in enumerate(_COLUMNS.split())
    }
    file = io.BytesIO()
    write_csv([pa.table(columns)], file)
    return file.getvalue()


def as_page(inventory: Inventory) -> bytes:
    from governance.report.page import render_page

    rows = list(_rows(inventory))
    live = [(state, use) for state, use in rows if state.live]
    qualified = [(state, use.grant) for state, use in rows if use.grant and use.grant.caveats]
    wanting = [
        [_named(state), Cell(state.owner or ""), Cell(" ".join(state.problems))]
        for state in inventory.versions
        if state.problems
    ]
    caveats = [
        [_named(state), Cell(USES[grant.use].title), Cell(_date(grant.expires_at)), Cell(line)]
        for state, grant in qualified
        for line in grant.caveats
    ]
    excepted = sum(bool(grant.exception) for _, grant in qualified)
    tiles = [
        Tile(
            "Today",
            _conclusion(inventory),
            "A live version holds Production, or an alias that needs approval.",
            "pass" if inventory.passed else "fail",
        ),
        Tile(
            "Live",
            counted(sum(each.live for each in inventory.versions), "version"),
            f"{counted(excepted, 'use')} approved with exception.",
        ),
    ]
    columns = headers("Model", "Owner", "Use", "Status", "Expires", "Monitoring", "Evidence run")
    tables = {
        ("action", "Needs action"): Table(headers("Model", "Owner", "Problem"), wanting),
        ("live", "Live"): Table(columns, [_line(*each) for each in live]),
        ("exceptions", "Exceptions and conditions"): Table(
            headers("Model", "Use", "Until", "Terms"), caveats
        ),
        ("other", "Not live"): Table(columns, [_line(state, use) for state, use in rows if not state.live]),
    }
    sections = [Section("summary", "Summary", [Tiles(tiles)])]
    sections += [Section(*names, [table]) for names, table in tables.items() if table.rows]
    footer = (
        "From the signed records and today's policy. Model files and evidence were not read for this page."
    )
    document = Document(
        "Model inventory",
        "Models and their approvals",
        [day(inventory.as_of), _scope(inventory)],
        sections,
        footer,
    )
    return render_page(document).encode()


def _named(state: VersionState) -> Cell:
    return Cell(state.name, " ".join([f"Version {state.version}", *state.held]), "name")


def _line(state: VersionState, use: Standing) -> list[Cell]:
    last, due = use.monitored, use.monitoring_due
    seen = (
        f"{last.period}: {last.status}{'' if last.outcomes_at == last.signed_at else ', no outcomes'}"
        if last
        else "None yet"
    )
    return [
        _named(state),
        Cell(state.owner or "", f"Tier {state.tier}" if state.tier else ""),
        Cell(USES[use.use].title if use.use else ""),
        Cell(
            use.status.capitalize(),
            f"Signed by {listed(use.reviewers, 'and')}" if use.reviewers else "",
            _BADGES.get(use.status, "fail"),
        ),
        Cell(_date(use.expires_at)),
        Cell("Overdue", f"Since {_date(due)}", "fail")
        if use.overdue
        else Cell(seen, f"Due {_date(due)}" if due else ""),
        Cell(use.evidence[:8] if use.evidence else "None kept", style="code" if use.evidence else ""),
    ]

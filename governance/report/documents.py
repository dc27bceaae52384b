"""Whole documents from their sections, with what a verdict rests on: target, method, checks and digests."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from governance.assessment import Assessment, Comparison, Measurement, QueueDetail
from governance.metrics.questions import QUESTIONS, Question
from governance.metrics.registry import METRICS, answering
from governance.report import cost, figures, groups, queue, summary
from governance.report.charts import PENS, Points, on_one_scale
from governance.report.figures import cases, level, measured_cell, percent, scale_of, typed_money
from governance.report.outline import (
    Block,
    Cell,
    Document,
    Figure,
    Folded,
    Section,
    Table,
    facts,
    first,
    headers,
    notes,
    numeric,
)
from governance.report.plain import counted, placed
from governance.spec.requirement import scale_of as scale_of_limits
from governance.uses import USES, admitting
from governance.wording import exact, listed

_MOST_MODELS = 12
_FOOTER = (
    "This page names no row. Its figures are in assessment.json, unrounded. "
    "A verdict holds for the use and the population stated here, and for no other."
)
_PREDICTIONS = {
    "supplied": "Supplied with the data, and not reproduced from the model",
    "reproduced": "Reproduced by loading the model",
}


def whole(subject: Assessment | Comparison) -> Document:
    """What `report.html` holds."""
    if isinstance(subject, Comparison):
        return _document(subject, _comparison(subject))
    return _document(
        subject,
        [
            summary.verdicts(subject),
            basis(subject),
            *evidence(subject),
            record(subject),
            groups.appendix(subject),
        ],
    )


def overview(subject: Assessment | Comparison) -> Document:
    """The first screen, and the first charts of each use."""
    document = whole(subject)
    charts = [
        block
        for section in document.sections
        if section.anchor in subject.uses
        for block in [each for each in section.blocks if isinstance(each, Figure)][:2]
    ]
    return replace(document, sections=[document.sections[0], Section("charts", "Charts", charts)])


def _document(subject: Assessment | Comparison, sections: list[Section]) -> Document:
    brief = summary.brief(subject)
    lead = subject if isinstance(subject, Assessment) else next(iter(subject.assessments.values()))
    return Document(brief.kind, brief.title, scope(lead), sections, _FOOTER)


def scope(assessment: Assessment) -> list[str]:
    day = [f"Assessed on {assessment.assessed_on}"] if assessment.assessed_on else []
    version = [uri] if (uri := assessment.model.uri or "").startswith("models:/") else []
    rows = counted(assessment.rows, "row")
    return [*version, assessment.target.definition, assessment.data.population, rows, *day]


def evidence(assessment: Assessment) -> Iterator[Section]:
    """Every table and chart of the uses."""
    for use, result in assessment.uses.items():
        blocks = [
            *(queue.blocks(assessment, use, result.queue) if result.queue else ()),
            *(cost.blocks(assessment, use, result.cost) if result.cost else ()),
            *figures.every_metric(assessment, use),
        ]
        yield Section(use, USES[use].title, blocks)
    yield from (groups.who_is_chosen(assessment), groups.segments(assessment))


def basis(assessment: Assessment, title: str = "What was assessed") -> Section:
    blocks = [
        Table((), _outcome(assessment), title="Target and population", half=True),
        Table((), _method(assessment), title="Model and method", half=True),
        _questions(assessment),
        *_statements(assessment),
    ]
    return Section("basis", title, blocks)


def record(assessment: Assessment) -> Section:
    quotations = [placed(each.file, each.line, each.message) for each in assessment.quotations]
    blocks = [
        *_allowances(assessment),
        *_checks(assessment),
        *notes("Passages marked as quoting a mistake, and so not checked", quotations),
        _provenance(assessment),
    ]
    return Section("record", "Checks and record", blocks)


def _queue(assessment: Assessment) -> QueueDetail | None:
    return next((result.queue for result in assessment.uses.values() if result.queue), None)


def _outcome(assessment: Assessment) -> list[list[Cell]]:
    target, data, detail = assessment.target, assessment.data, _queue(assessment)
    event = target.positive and f"{target.column} is {target.positive}"
    if target.high_cost_threshold is not None:
        event = f"{target.column} of {typed_money(target.high_cost_threshold, target.unit)} or more"
    rate = f"{cases(detail.events)} events, {percent(detail.events / detail.cases)} of all" if detail else ""
    unit = f", in {target.unit}" if target.unit else ""
    return facts(
        [
            ("Target", Cell(target.definition, f"Column {target.column}{unit}")),
            ("Event", event and Cell(event, rate)),
            ("Need", data.need),
            ("Population", Cell(data.population, counted(assessment.rows, "row"))),
            ("Weight", data.weight and Cell(data.weight, "Each row stands for this many cases.")),
            ("Exposure", data.exposure and Cell(data.exposure, "Errors are per unit of this.")),
            ("Period", data.period),
        ]
    )


def _method(assessment: Assessment) -> list[list[Cell]]:
    model, settings, cluster = assessment.model, assessment.settings, assessment.data.cluster
    size = each = ""
    if detail := _queue(assessment):
        size = f"{cases(detail.size)} of {cases(detail.cases)}"
        if settings.cutoff is not None:
            size += f": every score of {exact(settings.cutoff)} or more"
        if settings.capacity_per:
            each = (
                f"In {counted(detail.queues, 'queue')}, one for each {listed(settings.capacity_per, 'and')}"
            )
    rule = "A requirement passes if its whole interval meets it, and fails if the value misses it."
    if assessment.confidence is None:
        rule = "Shown, but not judged: the spec says confidence: none."
    independent = f"rows that share {cluster} taken together" if cluster else "rows taken as independent"
    powers = dict.fromkeys(
        exact(power)
        for use, result in assessment.uses.items()
        if result.cost and (power := figures.settings_of(assessment, use).tweedie_power) is not None
    )
    source = "The model's output" if model.predictions == "reproduced" else f"Column {model.column}"
    baselines = [f"{name} ({each.uri})" if each.uri else name for name, each in assessment.baselines.items()]
    return facts(
        [
            ("Predictions", Cell(f"{source} ({model.output})", _PREDICTIONS[model.predictions])),
            ("MLflow model", model.uri),
            ("Baselines", ", ".join(baselines)),
            ("Queue", size and Cell(size, each)),
            ("Intervals", Cell(f"{level(assessment.confidence)}, with {independent}", rule)),
            ("Deviance", f"Tweedie, with power {listed(powers, 'and')}" if powers else None),
        ]
    )


def _questions(assessment: Assessment) -> Table:
    rows = [
        [
            Cell(question.title.capitalize(), f"Asks {question.asks}.", "name"),
            Cell(", ".join(metric.title for metric in answering(question))),
            _standing(assessment, question),
        ]
        for question in QUESTIONS.values()
        if admitting(question) and answering(question)
    ]
    caption = "A metric answers one question, and a use admits some questions. Anything else is not evidence."
    title = "Why these metrics, and which were left out"
    return Table(headers("Question", "Metrics", "In this assessment"), rows, title=title, caption=caption)


def _standing(assessment: Assessment, question: Question) -> Cell:
    uses, output = [name for name in admitting(question) if name in assessment.uses], assessment.model.output
    if not uses:
        return Cell("Left out", f"No use in this report admits them. Each {question.blind_spot}")
    if question.output not in (None, output):
        return Cell("Left out", f"It needs output: {question.output}, and the model's is {output}.")
    titles: dict[str, list[str]] = {}
    for metric in answering(question):
        if all(metric.name in assessment.uses[use].not_measured for use in uses):
            titles.setdefault(assessment.uses[uses[0]].not_measured[metric.name], []).append(metric.title)
    gaps = [f"{listed(names, 'and')} left out: {reason.rstrip('.')}." for reason, names in titles.items()]
    return Cell(f"Evidence for {listed((USES[use].purpose for use in uses), 'and')}", " ".join(gaps))


def _statements(assessment: Assessment) -> Iterator[Block]:
    shown, rest = first(assessment.statements)
    rows = []
    for statement in shown:
        asserts = QUESTIONS[statement.asserts].title if statement.asserts in QUESTIONS else statement.asserts
        said = Cell(statement.text or "(no text)", f"Asserts {asserts}", "name")
        for name, measured in statement.evidence.items():
            cited = Cell(METRICS[name].title, measured.reason or "")
            rows.append([said, cited, measured_cell(scale_of(assessment, name), measured)])
            said = Cell()
    if rows:
        caption = (
            "Each cites the right kind of metric. Whether the figure bears out the words is for you to judge."
        )
        columns = headers("Statement", "Cites", numbers=["Measured"])
        yield Table(columns, rows, title="What is said of the model", caption=caption + rest)


def _allowances(assessment: Assessment) -> Iterator[Block]:
    rows = []
    for use, result in assessment.uses.items():
        for place, test in enumerate((*result.requirements, *result.screens)):
            measured, scale = test.measured, scale_of_limits(test, assessment.target.unit)
            down, up = measured.allowance_low or 0, measured.allowance_high or 0
            if measured.low is not None and measured.high is not None and (down or up):
                bare = Measurement(measured.value, low=measured.low + down, high=measured.high - up)
                share = f"{(down + up) / (measured.high - measured.low):.0%}"
                label = summary.label_of(test, screen=place >= len(result.requirements))
                texts = numeric(scale.interval(measured), scale.interval(bare), share)
                rows.append([Cell(label, USES[use].title, "name"), *texts])
    shown, rest = first(rows)
    if shown:
        columns = headers("Requirement", numbers=("Interval", "Without the allowance", "Share of its width"))
        caption = (
            "An interval is widened for rows that the sample may lack, and is judged with that allowance."
        )
        yield Table(columns, shown, title="How much of each bound is allowance", caption=caption + rest)


def _checks(assessment: Assessment) -> Iterator[Block]:
    checks = sorted(assessment.data.checks, key=lambda check: check.outcome == "pass")
    found = Counter((check.source, check.outcome) for check in checks)
    sources = [
        (
            "Derived from the spec" if source == "spec" else source,
            f"{found[source, 'pass']:,} passed, {counted(found[source, 'warning'], 'warning')}",
        )
        for source in dict.fromkeys(check.source for check in assessment.data.checks)
    ]
    findings = ", ".join(dict.fromkeys(finding.code for finding in assessment.findings)) or "None"
    tallies, rest = first(sources)
    yield Table((), facts([*tallies, ("Findings", findings)]), title="Data checks", caption=rest)
    shown, rest = first(checks, 200)
    rows = [
        [
            *map(Cell, (check.outcome.capitalize(), check.source, check.column or "", check.check)),
            *numeric("" if check.failed_rows is None else f"{check.failed_rows:,}"),
        ]
        for check in shown
    ]
    if rows:
        columns = headers("Outcome", "Source", "Column", "Check", numbers=["Rows that failed"])
        yield Folded(columns, rows, title="Each check", caption=rest)


def _provenance(assessment: Assessment, title: str = "Digests and versions") -> Table:
    digests = assessment.digests
    files, rest = first([*digests.baselines.items(), *digests.contracts.items(), *digests.documents.items()])
    codes = [("Spec", digests.spec), ("Data", digests.data), ("Model files", digests.model), *files]
    versions = ", ".join(f"{name} {version}" for name, version in assessment.versions.items())
    rows = facts(
        [*((name, code and Cell(code, style="code")) for name, code in codes), ("Versions", versions)]
    )
    return Table((), rows, title=title, caption=f"Digests are SHA-256.{rest}")


def _comparison(comparison: Comparison) -> list[Section]:
    """Who is better supported for each use, then each model on its own terms."""
    shown, rest = first(list(comparison.assessments.values()), _MOST_MODELS)
    closing = [
        Table((), _outcome(shown[0]), title="Target and population", caption=rest and f"Models:{rest}"),
        *(_provenance(each, f"Digests and versions: {each.model.name}") for each in shown),
    ]
    return [
        summary.contest(comparison),
        *(Section(use, USES[use].title, list(_side_by_side(comparison, use))) for use in comparison.uses),
        *(
            Section(
                f"model-{place}",
                f"Requirements of {each.model.name}",
                [summary.judged(each, use) for use in each.uses],
            )
            for place, each in enumerate(shown, start=1)
        ),
        Section("record", "Record", closing),
    ]


def _side_by_side(comparison: Comparison, use: str) -> Iterator[Block]:
    winner = comparison.uses[use].better_supported
    names, rest = first(sorted(comparison.uses[use].models, key=lambda name: name != winner), len(PENS))
    models = [comparison.assessments[name] for name in names]
    orders, deciles = [], []
    for each, pen in zip(models, PENS, strict=False):
        name, result = each.model.name, each.uses[use]
        if result.queue and result.queue.model:
            orders.append(queue.Order(name, pen, result.queue.shares, result.queue.model))
        if result.cost and result.cost.deciles:
            deciles.append(cost.deciles(each, result.cost, f"Observed against predicted: {name}"))
    charts = on_one_scale([figure.chart for figure in deciles if isinstance(figure.chart, Points)])
    yield from (replace(figure, chart=chart) for figure, chart in zip(deciles, charts, strict=True))
    if orders and (detail := models[0].uses[use].queue):
        yield from queue.capture_figures(detail, orders, rest)
    rows = [
        [
            figures.metric_cell(name),
            *(measured_cell(scale_of(each, name), each.uses[use].metrics.get(name)) for each in models),
        ]
        for name in METRICS
        if any(name in each.uses[use].metrics for each in models)
    ]
    caption = (
        f"Each model is measured with its own spec's settings. n/a: its spec or output cannot give it.{rest}"
    )
    yield Table(
        headers("Metric", numbers=names), rows, title="Every metric that this use admits", caption=caption
    )

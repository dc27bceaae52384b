"""The verdict and what qualifies it: a page's first screen, and all that a terminal or a pipeline gets."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal

from governance.assessment import Assessment, Comparison, RequirementResult, Verdict, worst
from governance.errors import Diagnostics
from governance.metrics.questions import QUESTIONS
from governance.metrics.registry import METRICS, answering
from governance.report import plain
from governance.report.charts import Strips
from governance.report.figures import (
    level,
    measured_cell,
    percent,
    scale_of,
    settings_of,
    typed_money,
    written,
)
from governance.report.outline import (
    Block,
    Cell,
    Document,
    Notes,
    Section,
    Table,
    Test,
    Tests,
    Tile,
    Tiles,
    badge,
    headers,
    notes,
    strip,
)
from governance.spec.requirement import scale_of as scale_of_limits
from governance.uses import USES, admitting
from governance.wording import exact, listed

Suite = Mapping[str, Assessment | Diagnostics]  # many specs, by name
Subject = Assessment | Comparison | Diagnostics | Suite

IGNORES_CHANCE = (
    "Chance was ignored (confidence: none). At least one requirement was judged on this sample's "
    "value alone, so a pass may be luck."
)
_FITNESS: dict[Verdict, str] = {"pass": "fit", "fail": "not fit", "inconclusive": "not shown to be fit"}
_OUTCOMES = {"fail": "failed", "inconclusive": "inconclusive", "pass": "passed", "clear": "clear"}


def brief(subject: Subject, *, every_test: bool = False) -> Document:
    """`every_test` adds a test for all that can stop a pipeline, and those of each model among several."""
    if isinstance(subject, Diagnostics):
        return _diagnostics(subject, "", every_test)
    if isinstance(subject, Mapping):
        return _suite(subject, every_test)
    facts = [plain.counted(subject.rows, "row")]
    run = f"MLflow run: {subject.mlflow.run_id}" if subject.mlflow else ""
    if isinstance(subject, Assessment):
        facts += [f"spec {subject.digests.spec[:12]}", f"data {subject.digests.data[:12]}"]
        sections = [verdicts(subject, every_test=every_test)]
        return Document("Model assessment", subject.model.name, facts, sections, run, subject.verdict)
    sections = [contest(subject, every_test=every_test)]
    if every_test:
        sections += (verdicts(each, every_test=True) for each in subject.assessments.values())
    return Document("Model comparison", listed(subject.assessments, "and"), facts, sections, run)


def tally(outcomes: Iterable[str]) -> str:
    """'1 failed, 2 passed'."""
    found = Counter(outcomes)
    return ", ".join(f"{found[outcome]:,} {word}" for outcome, word in _OUTCOMES.items() if found[outcome])


def fitness(assessment: Assessment, use: str) -> str:
    return f"{_FITNESS[assessment.uses[use].verdict]} for {USES[use].purpose}"


def verdicts(assessment: Assessment, *, every_test: bool = False) -> Section:
    tiles = [
        Tile(USES[use].title, fitness(assessment, use).capitalize(), _score(assessment, use), result.verdict)
        for use, result in assessment.uses.items()
    ]
    blocks = [
        *_alarm(assessment.ignores_chance),
        Tiles(tiles),
        *notes("Blocking findings", _blocking(assessment), tone="alarm"),
        *notes(
            "Acknowledged findings, which would otherwise block", _acknowledged(assessment), tone="caution"
        ),
        *(judged(assessment, use, every_test=every_test) for use in assessment.uses),
        *notes("Take note", _cautions(assessment), tone="caution"),
    ]
    return Section("verdict", "Verdict", blocks)


def _alarm(ignores_chance: bool) -> list[Notes]:
    return notes("", [IGNORES_CHANCE] * ignores_chance, tone="alarm")


def _score(assessment: Assessment, use: str) -> str:
    result = assessment.uses[use]
    codes = dict.fromkeys(each.code for each in assessment.findings if each.blocking and each.touches(use))
    parts = {
        "Blocked by": ", ".join(codes),
        "Requirements": tally(each.verdict for each in result.requirements),
        "Screens": tally(each.verdict for each in result.screens),
    }
    return " ".join(f"{name}: {text}." for name, text in parts.items() if text)


def _blocking(assessment: Assessment) -> list[str]:
    return [f"{each.code}: {each.message}" for each in assessment.findings if each.blocking]


def _acknowledged(assessment: Assessment) -> list[str]:
    return [
        f"{each.code}: {each.message} The spec's reason: {each.acknowledged}"
        for each in assessment.findings
        if each.acknowledged
    ]


def _cautions(assessment: Assessment) -> list[str]:
    """What a reviewer should know although it changes no verdict."""
    texts = [
        plain.short(each.message, 1500)
        for each in assessment.findings
        if not each.blocking and not each.acknowledged
    ]
    model = assessment.model
    if model.uri and model.predictions == "supplied":
        texts.append(
            f"The model was not run. Nothing shows that the column '{model.column}' holds its predictions: "
            "--predict would."
        )
    return texts + [plain.placed(each.file, each.line, each.message) for each in assessment.warnings]


def _load(assessment: Assessment, use: str) -> Iterator[str]:
    """The declared load beside the sample's."""
    settings, observed = settings_of(assessment, use), assessment.uses[use].observed_load
    if observed and settings.large_loss_load is not None and settings.large_loss_cap is not None:
        value, interval = written(observed, percent)
        found = f"{value} ({interval})" if observed.value is not None else f"not given: {observed.reason}"
        yield (
            f"Losses above {typed_money(settings.large_loss_cap, assessment.target.unit)} add "
            f"{exact(100 * settings.large_loss_load)}% to capped losses. In this sample the load is {found}."
        )


def _loads(assessment: Assessment) -> Iterable[str]:
    return dict.fromkeys(text for use in assessment.uses for text in _load(assessment, use))


def judged(assessment: Assessment, use: str, *, every_test: bool = False) -> Tests:
    result = assessment.uses[use]
    lead = f"{assessment.model.name} is {fitness(assessment, use)}. {_score(assessment, use)}"
    tests = [_test(assessment, each) for each in result.requirements]
    tests += (_test(assessment, each, screen=True) for each in result.screens)
    if every_test:
        tests += (
            Test("inconclusive", f"finding {each.code}", each.code, each.message)
            for each in assessment.findings
            if each.blocking and each.touches(use)
        )
        if result.verdict != "pass" and not any(test.stops for test in tests):
            tests.append(Test(result.verdict, "verdict", "Verdict", " ".join([lead, *result.reasons])))
    required = {each.metric for each in result.requirements if not each.baseline and not each.per}
    others = [
        (name, METRICS[name].title, measured_cell(scale_of(assessment, name), measured))
        for name, measured in result.metrics.items()
        if name not in required
    ]
    qualifiers = [
        *notes(f"Assumed for {USES[use].purpose}", _load(assessment, use)),
        *notes(f"Unproven for {USES[use].purpose}", result.unproven),
    ]
    return Tests(
        assessment.model.name,
        use,
        result.verdict,
        tests,
        level(assessment.confidence),
        qualifiers,
        others,
        title=USES[use].title,
        lead=lead,
    )


def label_of(test: RequirementResult, *, screen: bool) -> str:
    return f"{'Screen: ' * screen}{METRICS[test.metric].title} {test.test}"


def _test(assessment: Assessment, test: RequirementResult, *, screen: bool = False) -> Test:
    scale, measured = scale_of_limits(test, assessment.target.unit), test.measured
    interval = scale.interval(measured)
    if test.confidence != assessment.confidence:
        interval += f" (at {level(test.confidence)})" if test.confidence else " (not judged)"
    return Test(
        test.verdict,
        f"{'screen: ' * screen}{test.metric} {test.test}{' (confidence: none)' * (test.confidence is None)}",
        label_of(test, screen=screen),
        test.reason,
        scale.lead(measured) if test.baseline else scale.value(measured),
        interval.strip(),
        f"worst group: {next(iter(test.groups))}" if test.groups else "",
        Strips(scale, [measured], test.at_least, test.at_most).of(measured, test.verdict, labelled=True),
    )


def _of_each(models: Mapping[str, Assessment], read: Callable[[Assessment], Iterable[str]]) -> list[str]:
    return [f"{name}: {text}" for name, each in models.items() for text in read(each)]


def _doubts(models: Mapping[str, Assessment]) -> list[Notes]:
    return [
        *notes("Blocking findings", _of_each(models, _blocking), tone="alarm"),
        *notes("Acknowledged findings", _of_each(models, _acknowledged), tone="caution"),
    ]


def _qualifiers(models: Mapping[str, Assessment]) -> list[Notes]:
    return [
        *notes("Assumed", _of_each(models, _loads)),
        *notes("Take note", _of_each(models, _cautions), tone="caution"),
    ]


def contest(comparison: Comparison, *, every_test: bool = False) -> Section:
    """Which model is better supported for each use."""
    models, tiles, tests = comparison.assessments, [], []
    for use, result in comparison.uses.items():
        outcome = _outcome(comparison, use)
        tiles.append(Tile(USES[use].title, outcome, f"Compared on {METRICS[result.metric].title}."))
        status: Verdict = "inconclusive" if result.better_supported is None else "pass"
        tests.append(
            Test(status, f"a model is better supported for {use}", "", f"{outcome}. {result.reason}")
        )
    unjudged = any(result.confidence is None for result in comparison.uses.values())
    blocks: list[Block] = [
        *_alarm(unjudged or any(each.ignores_chance for each in models.values())),
        Tiles(tiles),
        *_doubts(models),
        *(_contenders(comparison, use) for use in comparison.uses),
        *notes("Conclusions", comparison.conclusions),
        *_qualifiers(models),
    ]
    if every_test:
        blocks.append(
            Tests("", "comparison", "inconclusive" if any(t.stops for t in tests) else "pass", tests)
        )
    return Section("verdict", "Verdict", blocks)


def _outcome(comparison: Comparison, use: str) -> str:
    name = comparison.uses[use].better_supported
    return f"{'No model' if name is None else name} is better supported for {USES[use].purpose}"


def _contenders(comparison: Comparison, use: str) -> Table:
    result = comparison.uses[use]
    scale = scale_of(comparison.assessments[next(iter(result.models))], result.metric)
    signed = replace(scale, difference=True)
    strips = Strips(scale, (each.measured for each in result.models.values()))
    rows = []
    for name, contender in result.models.items():
        lead = Cell(style="number")
        if known := [each for each in contender.leads.values() if each.value is not None]:
            least = min(known, key=lambda each: each.value or 0)
            lead = Cell(signed.lead(least), signed.interval(least), "number")
        own = measured_cell(scale, contender.measured)
        rows.append(
            [
                badge(contender.verdict),
                Cell(name, style="name"),
                lead,
                own,
                strip(strips.of(contender.measured)),
            ]
        )
    columns = headers("Own verdict", "Model", numbers=("Against the best other", scale.metric.title))
    caption = (
        f"Each verdict is on the model's own requirements. Intervals are {level(result.confidence)}, "
        "and leads are paired on the same rows."
    )
    return Table([*columns, strip(strips.axis())], rows, title=_outcome(comparison, use), caption=caption)


def verdict_of_all(suite: Suite) -> Verdict | Literal["error"]:
    found = [each.verdict for each in suite.values() if isinstance(each, Assessment)]
    return worst(found) if len(found) == len(suite) else "error"


def _suite(suite: Suite, every_test: bool) -> Document:
    if every_test:
        sections = [section for name, each in suite.items() for section in _named(each, name)]
        return Document("Model assessments", "", [], sections, verdict=verdict_of_all(suite))
    models = {name: each for name, each in suite.items() if isinstance(each, Assessment)}
    refused = {name: each for name, each in suite.items() if isinstance(each, Diagnostics)}
    rows = [[Cell("Error", style="fail"), Cell(name), Cell(), Cell("Not assessed.")] for name in refused]
    uses = [(name, each, use) for name, each in models.items() for use in each.uses]
    rows += (
        [badge(verdict), Cell(name), Cell(use), Cell(_score(each, use))]
        for verdict in ("fail", "inconclusive", "pass")
        for name, each, use in uses
        if each.uses[use].verdict == verdict
    )
    errors = [
        f"{name}: {plain.placed(problem.file, problem.line, problem.message)}"
        for name, each in refused.items()
        for problem in each.errors
    ]
    reasons = [
        f"{name}, {use}: {test.reason}"
        for name, each, use in uses
        for test in (*each.uses[use].requirements, *each.uses[use].screens)
        if test.verdict not in ("pass", "clear")
    ]
    lucky = [name for name, each in models.items() if each.ignores_chance]
    blocks: list[Block] = [
        *notes("", [f"{listed(lucky, 'and')}: {IGNORES_CHANCE}"] * bool(lucky), tone="alarm"),
        Table(headers("Result", "Model", "Use", "Tests"), rows),
        *notes("Errors", errors, tone="alarm"),
        *_doubts(models),
        *notes("Why", reasons),
        *_qualifiers(models),
    ]
    counts = [
        tally(each.verdict for each in models.values()),
        f"{len(refused):,} not assessed" * bool(refused),
    ]
    return Document(
        "Model assessments",
        plain.counted(len(suite), "spec"),
        list(filter(None, counts)),
        [Section("verdict", "Verdict", blocks)],
        "Each model's own report says what its verdict leaves unproven.",
        verdict_of_all(suite),
    )


def _named(subject: Assessment | Diagnostics, name: str) -> Iterable[Section]:
    """One spec's tests, under its name among many."""
    if isinstance(subject, Diagnostics):
        return _diagnostics(subject, name, every_test=True).sections
    return [verdicts(replace(subject, model=replace(subject.model, name=name)), every_test=True)]


def _diagnostics(diagnostics: Diagnostics, model: str, every_test: bool) -> Document:
    blocks: list[Block] = []
    for kind, problems in vars(diagnostics).items():
        texts = (f"{plain.placed(each.file, each.line, each.message)} ({each.code})" for each in problems)
        blocks += notes(kind.capitalize(), texts)
    if every_test:
        tests = [
            Test("fail", plain.placed(each.file, each.line, each.code), "", each.message, error=each.code)
            for each in diagnostics.errors
        ] or [Test("pass", "lint", "", plain.tally(diagnostics))]
        blocks.append(Tests(model, "governance", tests[0].status, tests))
    verdict: Literal["error", "clean"] = "error" if diagnostics.errors else "clean"
    return Document("Problems", plain.tally(diagnostics), [], [Section("", "", blocks)], verdict=verdict)


def questions() -> Document:
    """Which metrics answer which question, and the uses that admit them."""
    rows = [
        [
            Cell(question.name, style="code"),
            Cell(", ".join(metric.name for metric in answering(question))),
            Cell(question.output or "any", style="code"),
            Cell(listed(admitting(question))),
        ]
        for question in QUESTIONS.values()
    ]
    rule = "A metric answers one question. A use admits some questions. Anything else is not evidence."
    table = Table(headers("Question", "Metrics", "Output", "Use"), rows)
    return Document("Metrics", "", [], [Section("", "", [table])], rule)

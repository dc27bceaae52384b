import io
import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from governance.assessment import Measurement, worst
from governance.errors import Diagnostics, Problem
from governance.metrics.metric import Scale
from governance.metrics.registry import METRICS
from governance.report.formats import metrics_table, render
from governance.report.page import render_page
from governance.uses import USES
from tests.report.subjects import (
    COST,
    HOSTILE,
    QUEUE,
    assessed,
    book,
    compared,
    hostile,
    leaking,
    mixed,
    outputs,
    passing,
    released,
    words,
)

FORMATS = ("text", "json", "markdown", "junit")
PROBLEMS = Diagnostics(
    errors=(Problem("bad-cell", "A cost is missing.\nFill it in.", "data.csv", 7, rows="Row claim-7."),),
    warnings=(Problem("weak-link", "This may mislead.", "card.md", 3),),
)


class Screen(io.TextIOWrapper):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")


def test_text_gives_each_verdict_with_its_figures_and_reasons():
    assessment = mixed()
    text = render(assessment, "text")
    rows = [line.split()[:2] for line in text.splitlines() if " at least " in line and line[0].isupper()]
    assert rows == [["PASS", "auc"], ["FAIL", "capture"], ["INCONCLUSIVE", "auc"]]
    assert "rows would settle it" in " ".join(text.split())
    assert text.endswith("Verdict: FAIL")


def test_text_gives_money_in_its_unit():
    net_value = passing().uses["review_queue"].metrics["net_value"].value
    assert f"net_value {net_value:,.0f} USD" in " ".join(render(passing(), "text").split())


@pytest.mark.parametrize("subject", [passing, mixed, hostile, compared])
def test_text_in_a_pipe_fits_80_columns_with_no_colour_and_nothing_cut(subject):
    text = render(subject(), "text")
    assert max(map(len, text.splitlines())) <= 80
    assert not {"\x1b", "\u202e", "…"} & set(text)


def test_a_terminal_gets_colour_but_not_from_the_users_text(monkeypatch):
    assessment = hostile()
    monkeypatch.setattr(sys, "stdout", Screen(io.BytesIO(), "utf-8"))
    text = render(assessment, "text")
    assert "\x1b[1;32mPASS" in text
    assert r"[bold red]:smile: \x1b[31m\u202e" in text
    assert "\x1b[31m" not in text


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_suits_the_consoles_encoding(monkeypatch, encoding, format):
    subjects = hostile(), Diagnostics((Problem("bad", HOSTILE),))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    for subject in subjects:
        output = render(subject, format).encode(encoding)
        assert rb"\u6771" in output or b"&#26481;" in output


def test_users_text_cannot_command_a_ci_runner():
    assessment = replace(passing(), model=replace(passing().model, name="::error::x ##vso[task.complete]"))
    problems = Diagnostics((Problem("bad", "Unknown:\n::add-mask::x ##[error]"),))
    for text in render(assessment, "text"), render(problems, "text"):
        assert not any(line.lstrip().startswith("::") for line in text.splitlines())
        assert "##vso[" not in text
        assert "##[" not in text


def test_json_is_the_assessment_and_never_holds_nan():
    assert json.loads(render(passing(), "json")) == passing().to_dict()
    assert json.loads(render(replace(passing(), confidence=float("nan")), "json"))["confidence"] is None


@pytest.mark.parametrize("format", FORMATS)
def test_only_text_and_json_name_rows(format):
    output = render(PROBLEMS, format)
    assert "A cost is missing." in output
    assert "This may mislead." in output
    assert ("claim-7" in output) == (format in ("text", "json"))


def test_problems_read_like_a_compilers():
    assert render(PROBLEMS, "text").splitlines() == [
        "data.csv:7: A cost is missing.",
        "  Fill it in.",
        "  Row claim-7.",
        "card.md:3: warning: This may mislead.",
        "1 error, 1 warning.",
    ]


def test_printing_problems_imports_no_heavy_library():
    script = (
        "import sys; from governance.errors import Diagnostics; from governance.report.formats import render;"
        "[render(Diagnostics(), format) for format in ('text', 'json')];"
        "print(*{'rich', 'matplotlib', 'numpy', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_every_format_says_when_one_requirement_ignored_chance():
    require = [{"metric": "auc", "at_least": 0.5, "confidence": "none"}, *QUEUE["require"]]
    lax = assessed(uses={"review_queue": QUEUE | {"require": require}, "cost_estimation": COST})
    for subject, ignored in (lax, True), (compared(confidence="none"), True), (passing(), False):
        texts = [
            render_page(subject),
            *(render(subject, format) for format in ("text", "markdown", "junit")),
        ]
        assert ["Chance was ignored (confidence: none)" in output for output in texts] == [ignored] * 4
    assert "confidence: none" in render(lax, "json")


@pytest.mark.parametrize("format", ["text", "markdown", "junit"])
def test_a_comparison_says_why_it_names_a_model(format):
    output = " ".join(render(compared(), format).split())
    assert all(use.reason in output for use in compared().uses.values())


def lacking(assessment, *phrases):
    return [
        (format, phrase)
        for format, text in outputs(assessment).items()
        for phrase in phrases
        if phrase not in text
    ]


def test_a_use_that_the_report_has_never_heard_of_reaches_every_output(monkeypatch):
    assessment = replace(book(), uses={"reserving": book().uses["pricing"]})
    monkeypatch.setitem(
        USES, "reserving", replace(USES["pricing"], name="reserving", purpose="setting reserves")
    )
    assert lacking(assessment, "fit for setting reserves") == []


def test_an_assessment_from_the_release_reaches_every_output():
    assessment = released()
    assert lacking(assessment, *(text for use in assessment.uses.values() for text in use.unproven)) == []


def test_every_output_gives_a_blocking_finding_and_an_acknowledged_one_with_its_reason():
    (finding,) = (each for each in leaking().findings if each.blocking)
    message = " ".join(finding.message.split())
    assert lacking(leaking(), "Blocked by: leak.", message) == []
    assert lacking(leaking(acknowledged=True), "leak", "The spec's reason: Reserves are this close") == []


def test_every_output_gives_the_declared_load_beside_the_samples_and_says_what_clear_means():
    load = book().uses["pricing"].observed_load.value
    sentence = f"add 2% to capped losses. In this sample the load is {100 * load:.2f}%"
    assert lacking(book(), sentence, "no miss proves nothing") == []
    assert sentence in " ".join(render({"a": book(), "b": passing()}, "text").split())


def test_a_comparison_shows_each_models_blocking_findings():
    comparison = compared()
    blocked = replace(comparison.assessments["new"], findings=leaking().findings)
    comparison = replace(comparison, assessments=comparison.assessments | {"new": blocked})
    assert all("new: leak:" in text for text in (words(comparison), render(comparison, "text")))


def many():
    return {"good": passing(), "leaky": leaking(), "known": leaking(acknowledged=True), "bad": mixed()}


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_many_specs_give_one_summary_with_the_worst_first_and_every_doubt(format):
    text = " ".join(render(many() | {"broken": PROBLEMS}, format).replace("|", "").split())
    order = ["ERROR broken", "FAIL bad", "INCONCLUSIVE leaky", "PASS good"]
    places = [text.index(each) for each in order]
    assert places == sorted(places)
    assert all(each in text for each in ("A cost is missing.", "leaky: leak", "Reserves are this close"))
    assert "claim-7" not in text


def test_many_specs_give_one_json_document_and_one_junit_file():
    document = json.loads(render(many(), "json"))
    assert document["verdict"] == worst(each.verdict for each in many().values()) == "fail"
    assert document["assessments"]["good"] == passing().to_dict()
    suite = {"good": passing(), "broken": PROBLEMS}
    document = json.loads(render(suite, "json"))
    assert (document["verdict"], document["assessments"]["broken"]["verdict"]) == ("error", "error")
    names = [each.get("name") for each in ElementTree.fromstring(render(suite, "junit"))]
    assert names == ["good.review_queue", "good.cost_estimation", "broken.governance"]
    assert [tag for _, tag, _ in junit_cases(suite)].count("error") == 1


def junit_cases(subject):
    root = ElementTree.fromstring(render(subject, "junit"))
    for element in (root, *root):
        counts = [element.get(name) for name in ("tests", "failures", "errors", "skipped")]
        tags = ("testcase", "failure", "error", "skipped")
        assert counts == [str(len(element.findall(f".//{tag}"))) for tag in tags]
    return [(case.get("name"), case[0].tag, case[0].get("type")) for case in root.iter("testcase")]


def test_in_junit_only_a_pass_passes():
    outcomes = [outcome for _, *outcome in junit_cases(mixed())]
    assert outcomes == [["system-out", None], ["failure", "fail"], ["failure", "inconclusive"]]
    assert junit_cases(PROBLEMS) == [("data.csv:7: bad-cell", "error", "bad-cell")]
    assert junit_cases(Diagnostics()) == [("lint", "system-out", None)]


def test_a_use_that_did_not_pass_never_passes_in_junit_though_its_requirements_do():
    assert {each.verdict for use in leaking().uses.values() for each in use.requirements} == {"pass"}
    failures = [case for case in junit_cases(leaking()) if case[1] == "failure"]
    assert failures == [("finding leak", "failure", "inconclusive")] * 2
    unexplained = replace(leaking(), findings=())
    assert junit_cases(unexplained).count(("verdict", "failure", "inconclusive")) == 2
    assert {tag for _, tag, _ in junit_cases(leaking(acknowledged=True))} == {"system-out"}


def test_in_junit_a_failed_screen_fails_and_a_clear_one_does_not():
    assert [case[1:] for case in junit_cases(book()) if case[0].startswith("screen: ")] == [
        ("system-out", None),
        ("failure", "fail"),
    ]


def test_no_junit_type_is_one_that_gitlab_would_convert():
    assert junit_cases(Diagnostics((Problem("yaml", "Bad."),))) == [("yaml", "error", "bad-yaml")]


def test_a_comparison_that_names_nobody_does_not_pass_in_junit():
    assert junit_cases(compared())[0][1:] == ("system-out", None)
    assert junit_cases(compared("pred"))[0][1:] == ("failure", "inconclusive")


def test_junit_cases_have_distinct_names():
    names = [name for name, *_ in junit_cases(Diagnostics(PROBLEMS.errors * 3))]
    assert len(set(names)) == 3


def test_junit_holds_any_text():
    assert "</script>" in junit_cases(hostile())[0][0]


def markdown_tokens(subject):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render(subject, "markdown"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def test_markdown_shows_users_text_as_text():
    tokens = markdown_tokens(hostile())
    assert not {"link_open", "image", "em_open", "s_open"} & {token.type for token in tokens}
    assert not any("<img" in token.content for token in tokens if token.type.startswith("html"))
    texts = [token.content for token in tokens if token.type == "text"]
    assert any(text.startswith("AUC beats b</script><img") and text.endswith("東京") for text in texts)
    assert not any("@me" in text for text in texts)


@pytest.mark.parametrize("name", ["# x", "- x", "1. x", "> x", "/merge", "    x", "---", "~~~", "_x_"])
def test_a_name_cannot_open_a_markdown_block(name):
    renamed = replace(passing(), model=replace(passing().model, name=name))
    assert [each.type for each in markdown_tokens(renamed)] == [
        each.type for each in markdown_tokens(passing())
    ]
    assert "\n/" not in render(renamed, "markdown")


@pytest.mark.parametrize(
    ("metric", "value", "limit", "written"),
    [
        ("auc", 0.74996, 0.75, "0.74996"),
        ("auc", 0.7504, 0.75, "0.7504"),
        ("auc", 0.75 + 1e-16, 0.75, "0.750"),
        ("auc", 0.8123, 0.75, "0.812"),
        ("capture", 0.19996, 0.2, "19.996%"),
        ("mae", 8000.3, 8000, "8,000.3 USD"),
        ("mae", 12345.4, 12345.2, "12,345.4 USD"),
    ],
)
def test_rounding_never_moves_a_value_to_or_past_its_limit(metric, value, limit, written):
    assert Scale(METRICS[metric], "USD", limits=(limit,)).write(value) == written


def test_a_lead_is_in_words_and_a_difference_of_shares_in_points():
    capture, mae = (Scale(METRICS[name], "USD", difference=True) for name in ("capture", "mae"))
    assert capture.interval(Measurement(0.01, low=-0.012, high=0.034)) == "-1.20 to +3.40 points"
    leads = [mae.lead(Measurement(value)) for value in (276, -276, 0, None)]
    assert leads == ["276 USD better", "276 USD worse", "the same", "no value"]


def test_the_metrics_table_lists_the_whole_registry():
    words = metrics_table().replace(",", " ").split()
    assert all(metric.name in words and metric.question.name in words for metric in METRICS.values())

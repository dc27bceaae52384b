import json
from fractions import Fraction
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from docs.generate import json_schema
from governance import EvidenceError, SpecError
from governance.spec.load import load_spec
from governance.spec.numbers import parse_number
from tests.support import ROOT

SPEC = """\
version: 1
model: {name: candidate, column: pred, output: amount}
target:
  column: cost
  definition: Paid cost
  unit: USD
  high_cost_threshold: 8000
data: {path: data.csv, population: Held out, segments: [sex]}
baselines:
  rule: {column: rule, output: score}
intended_use:
  review_queue:
    capacity: 5%
    require:
      - {metric: auc, at_least: 0.7}
  cost_estimation:
    require:
      - {metric: rmse, at_most: 3000}
      - {metric: total_ratio, between: [0.9, 1.1]}
"""


def loaded(old="", new="", encoding="utf-8"):
    assert old in SPEC
    Path("spec.yaml").write_text(SPEC.replace(old, new, 1) if old else SPEC + new, encoding=encoding)
    return load_spec("spec.yaml")


def refused(old, new, kind=SpecError):
    with pytest.raises(kind) as raised:
        loaded(old, new)
    return raised.value.problems


@pytest.mark.parametrize(
    "typed", ["8000", "8,000", "$8,000", "8e3", "8_000", "'8,000.00'", "$ 8 000", "8000.0"]
)
def test_amounts_as_people_type_them(typed):
    assert loaded("8000", typed).target.high_cost_threshold == 8000


@pytest.mark.parametrize(("typed", "limit"), [("3,000", 3000), ("$1,234,567.5", 1234567.5), ("2.958", 2.958)])
def test_a_thousands_comma_inside_braces(typed, limit):
    assert loaded("3000", typed).intended_use.cost_estimation.require[0].limits == (None, limit)


@pytest.mark.parametrize(
    ("typed", "capacity"), [("0.05", Fraction(1, 20)), ("29 %", Fraction(29, 100)), ("1", 1), ("1,200", 1200)]
)
def test_capacity_is_an_exact_share_or_a_count(typed, capacity):
    found = loaded("5%", typed).intended_use.review_queue.capacity
    assert (found, type(found)) == (capacity, type(capacity))


@pytest.mark.parametrize("name", ["AUC", "roc_auc", "AUROC", "c-statistic", "ROC AUC"])
def test_other_names(name):
    assert loaded("auc", name).intended_use.review_queue.require[0].metric.name == "auc"


@pytest.mark.parametrize("text", ["no", "010", "1.10", "2026-13-01", "1:30"])
def test_text_stays_as_typed(text):
    assert loaded("column: cost", f"column: {text}").target.column == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["Coût payé", "€"])
def test_encodings(encoding, text):
    assert loaded("Paid cost", text, encoding).target.definition == text


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("", "statments: []", 20, "Did you mean 'statements'?"),
        ("", "version: 1", 20, "twice, first on line 1"),
        ("", "confidence:", 20, "has no value"),
        ("", "confidence: 95", 20, "like 20%"),
        ("", "confidence: 5%", 20, "between 50%"),
        ("", "---\nversion: 1", 20, "second YAML document"),
        ("", "documents: card.md", 20, "expected a list"),
        ("", "statements: [{asserts: ranking, cites: []}]", 20, "empty"),
        ("version: 1", "version: 2", 1, "reads version 1"),
        ("Paid cost", "&a x\n  positive: *a", 6, "alias"),
        ("Paid cost", "!!python/object/apply:os.getcwd []", 5, "tag"),
        ("Paid cost", "[" * 50 + "]" * 50, 5, "nested"),
        ("  unit", "\tunit", 6, "not valid YAML"),
        ("Held out", "Held out, in 2026", 8, "put quotes"),
        ("8000", "8.000", 7, "8 or 8000"),
        ("8000", "8,0", 7, "point for decimals"),
        ("8000", ".nan", 7, "finite"),
        ("8000", "5%", 7, "share"),
        ("5%", "1.0", 13, "neither a share"),
        ("5%", "150%", 13, "neither a share"),
        ("5%", "5%\n    cutoff: 3", 12, "exactly one"),
        ("0.7", "75", 15, "Did you mean 75%?"),
        ("0.7", "0,7", 15, "point for decimals"),
        ("0.7", "$0.7", 15, "currency"),
        ("auc,", "aucc,", 15, "Did you mean 'auc'?"),
        ("at_least: 0.7", "between: [0.7, 0.9]", 15, "Use at_least"),
        ("at_least: 0.7", "at_least: 0.7, beats: rule", 15, "exactly one test"),
        ("at_least: 0.7", "beats: rul", 15, "Did you mean 'rule'?"),
        ("at_least: 0.7", "beats: rule, by: -0.1", 15, "between 0 and 1"),
        ("0.7", "0.7, by: 0.1", 15, "'by' goes with"),
        ("0.7", "0.7, per: site", 15, "neither a segment"),
        ("auc, at_least: 0.7", "net_value, at_least: 0", 15, "economics"),
        ("at_most: 3000", "at_least: 3000", 18, "Use at_most"),
        ("3000", "10%", 18, "percentage"),
        ("rmse", "capped_rmse", 18, "large_loss_cap"),
        ("[0.9, 1.1]", "[1.1, 0.9]", 19, "lower end"),
        ("[0.9, 1.1]", "[0,9, 1,1]", 19, "two numbers"),
        ("between: [0.9, 1.1]", "at_least: 0.9", 19, "one side"),
        ("column: pred", "column: Cost", 2, "same column"),
        ("segments: [sex]", "segments: [sex], id: sex", 8, "same column"),
        ("segments: [sex]", "segments: [Member id], id: member_id", 8, "same column"),
        ("segments: [sex]", "segments: [cost]", 8, "cut on the outcome"),
        ("3000", "€3000", 18, "not in USD"),
        ("USD", "1", 6, "positive: 1"),
        ("name: candidate", "name: ", 2, "has no value. Give it one."),
        ("3000", "$50.000", 18, "50 or 50000"),
        ("segments: [sex]", "join: [more.csv]", 8, "data.id"),
        ("  high_cost_threshold: 8000\n", "", 3, "high_cost_threshold"),
    ],
)
def test_a_slip_gives_one_problem_with_its_line_and_fix(old, new, line, words):
    (problem,) = refused(old, new)
    assert (problem.file, problem.line) == ("spec.yaml", line)
    assert words in problem.message


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("", "statements: [{asserts: dollar_accuracy, cites: [rmse, AUC]}]", 20, "Cite rmse, capped_rmse"),
        ("", "statements: [{asserts: ranking, cites: [rmse]}]", 20, "Cite auc"),
        ("", "statements: [{asserts: queue_yield, cites: [auc]}]", 20, "Cite capture"),
        ("", "statements: [{asserts: dollar_accuracy, cites: [total_ratio]}]", 20, "errors cancel"),
        ("", "statements: [{asserts: probability_accuracy, cites: [brier]}]", 20, "output: probability"),
        ("", "      - {metric: gini, at_least: 0.2}", 20, "belongs under review_queue"),
        ("at_most: 3000", "beats: rule", 18, "baseline 'rule'"),
        ("      - {metric: rmse, at_most: 3000}\n", "", 17, "no requirement on dollar accuracy"),
        ("total_ratio, between: [0.9, 1.1]", "mae, at_most: 9", 17, "total_ratio or mean_error"),
        (
            SPEC[SPEC.index("  cost_estimation") :],
            "statements: [{asserts: dollar_accuracy, cites: [rmse]}]",
            16,
            "No declared use admits",
        ),
    ],
)
def test_wrong_evidence(old, new, line, words):
    (problem,) = refused(old, new, EvidenceError)
    assert problem.line == line
    assert words in problem.message


def test_every_problem_comes_in_one_run_and_no_slip_hides_wrong_evidence():
    text = (
        SPEC.replace("output: amount", "outpt: amount").replace("5%", "lots").replace("at_most", "at_least")
    )
    problems = refused(SPEC, text + "statements: [{asserts: dollar_accuracy, cites: [auc]}]", EvidenceError)
    assert [(each.line, each.code) for each in problems] == [
        (2, "unknown-key"),
        (13, "bad-value"),
        (18, "test"),
        (20, "wrong-evidence"),
    ]


@pytest.mark.parametrize(
    ("content", "words"), [(b"", "expected keys"), (b"\0\1\2", "not YAML"), (b"#" * 2**21, "limit")]
)
def test_a_file_that_is_no_spec(content, words):
    Path("spec.yaml").write_bytes(content)
    with pytest.raises(SpecError, match=words):
        load_spec("spec.yaml")


def survives(text):
    Path("spec.yaml").write_bytes(text.encode(errors="replace"))
    try:
        return bool(load_spec("spec.yaml").uses)
    except (SpecError, EvidenceError) as error:
        return all(problem.message and problem.file for problem in error.problems)


@settings(max_examples=400)
@given(
    st.integers(0, len(SPEC)),
    st.integers(0, 30),
    st.text("-:,[]{}&*!|>'\"%@#? \n\t01.e\\xU~aé\x85", max_size=8),
)
def test_no_edit_of_the_text_gives_a_traceback(start, length, inserted):
    assert survives(SPEC[:start] + inserted + SPEC[start + length :])


def places(tree):
    for key, part in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(part, dict | list):
            yield from places(part)


ANY_VALUE = st.recursive(
    st.sampled_from([None, "", "auc", "none", 0, -1, 1e308, "1e99", True]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["metric", "x", "", 1]), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.integers(0, 10**6), ANY_VALUE)
def test_no_value_in_any_place_gives_a_traceback(choice, value):
    tree = yaml.safe_load((ROOT / "specs" / "both.yaml").read_text())
    spots = list(places(tree))
    parent, key = spots[choice % len(spots)]
    parent[key] = value
    assert survives(yaml.safe_dump(tree))


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["{}", "{:,}", "${:,}", "{:e}"]))
def test_a_typed_number_keeps_its_value(number, style):
    assert parse_number(style.format(number)).value == Fraction(number)


def test_the_json_schema_fits_the_examples():
    validator = jsonschema.Draft202012Validator(json.loads(json_schema()))
    for name in ("queue", "cost", "both", "log-cost", "refused"):
        validator.validate(yaml.safe_load((ROOT / "specs" / f"{name}.yaml").read_text()))
    assert not validator.is_valid(yaml.safe_load(SPEC + "statments: []"))

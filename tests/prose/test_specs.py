import hashlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from governance.errors import EvidenceError, SpecError
from governance.prose.reading import READERS
from governance.prose.review import review_spec
from governance.spec.load import load_spec
from tests.prose.support import MISUSE, codes
from tests.support import COST, ROOT, governance, write_spec


def review_statement(text, asserts="ranking", cites=("auc",), **keys):
    statements = [{"asserts": asserts, "cites": list(cites), "text": text}]
    return review_spec(load_spec(write_spec(statements=statements, **keys)))


@pytest.mark.parametrize(
    "text",
    [
        MISUSE,
        f'"{MISUSE}"',
        f"[governance: quote] {MISUSE} [governance: end quote]",
        "Predicts claim costs accurately",
        "Finds the costly members.\nIts reserves can be trusted.",
        "Classifies 91% of claims correctly",
    ],
)
def test_a_statements_text_cannot_assert_what_its_metrics_do_not_show(text):
    (error,) = review_statement(text).errors
    assert (error.code, error.file) == ("wrong-evidence", "spec.yaml")
    assert "text:" in Path("spec.yaml").read_text().splitlines()[error.line - 1]


@pytest.mark.parametrize(
    ("text", "asserts", "cites"),
    [
        ("Finds the costly members", "ranking", ["auc"]),
        ("Accurately identifies high-cost members", "queue_yield", ["capture"]),
        ("Ranks claims well, but its cost estimates are not accurate", "ranking", ["auc"]),
        ("Predicts claim costs accurately", "dollar_accuracy", ["mae"]),
        ("The predicted total matches the actual total", "aggregate_balance", ["total_ratio"]),
        ("...", "ranking", ["auc"]),
    ],
)
def test_a_statement_that_its_metrics_back_is_clean(text, asserts, cites):
    found = review_statement(text, asserts, cites)
    assert found.errors + found.warnings == ()


def test_a_matching_total_does_not_back_a_statement_on_each_claim():
    assert review_statement("Accurate for each claim", "aggregate_balance", ["total_ratio"]).errors


def test_percent_accurate_needs_no_word_of_money_if_cost_estimation_is_the_only_use():
    found = review_statement("95% accurate", "dollar_accuracy", ["mae"], uses={"cost_estimation": COST})
    assert codes(found.warnings) == ["percent-accurate"]


def test_documents_are_relative_to_the_spec_and_digested():
    Path("specs").mkdir()
    Path("card.md").write_text(MISUSE)
    found = review_spec(load_spec(write_spec("specs/spec.yaml", documents=["../card.md"])))
    assert codes(found.errors) == ["wrong-evidence"]
    assert found.digests == {"../card.md": hashlib.sha256(MISUSE.encode()).hexdigest()}


@pytest.mark.parametrize(("card", "kind", "count"), [("Fine.", SpecError, 1), (MISUSE, EvidenceError, 2)])
def test_a_missing_document_is_an_error_that_hides_no_other(card, kind, count):
    Path("card.md").write_text(card)
    with pytest.raises(kind) as raised:
        review_spec(load_spec(write_spec(documents=["absent.md", "card.md"])))
    assert len(raised.value.problems) == count


def test_statements_are_checked_without_the_document_libraries():
    write_spec(statements=[{"asserts": "ranking", "cites": ["auc"], "text": "Ranks well"}])
    program = "import sys, governance; governance.lint('spec.yaml'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"markdown_it", "docx", "pandas"} & set(done.stdout.split())


def test_the_pre_commit_hook_takes_every_format_and_refuses_a_misuse():
    hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0]
    assert all(re.search(hook["files"], f"docs/card{suffix}") for suffix in READERS)
    program, *arguments = shlex.split(hook["entry"])
    Path("card.md").write_text(MISUSE)
    assert (program, governance(*arguments, "card.md").returncode) == ("governance", 3)

"""The model-labelled corpus. Rules are tuned on `tuning` only: `unseen` gives the figures in the docs."""

from pathlib import Path

import pytest

from benchmarks.prose import cases, refused
from governance.prose.review import review_file
from tests.support import ROOT


def test_no_harmless_text_is_refused():
    texts = cases("tuning", "harmless")
    assert [text for text, alarm in zip(texts, refused(texts, Path("a.md")), strict=True) if alarm] == []


def test_nearly_every_misuse_is_refused():
    caught = refused(cases("tuning", "misuse"), Path("a.md"))
    assert sum(caught) / len(caught) >= 0.96


def test_the_docs_give_the_figures_of_the_unseen_part():
    page = (ROOT / "docs" / "prose.md").read_text(encoding="utf-8")
    for label in ("misuse", "harmless"):
        verdicts = refused(cases("unseen", label), Path("a.md"))
        assert f"{sum(verdicts)} of {len(verdicts)}" in page


@pytest.mark.parametrize("label", ["misuse", "harmless"])
def test_the_unseen_part_is_not_in_the_tuning_part(label):
    assert not set(cases("unseen", label)) & set(cases("tuning", label))


def test_the_projects_own_docs_lint_clean():
    reviews = [review_file(page) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]]
    assert [str(problem) for review in reviews for problem in review.errors + review.warnings] == []

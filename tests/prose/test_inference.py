import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.evidence import admits
from governance.metrics.questions import DOLLAR_ACCURACY
from governance.metrics.registry import METRICS, answering
from governance.prose import lexicon
from governance.prose.review import review_passages
from governance.prose.sentences import Passage
from governance.prose.tagging import phrases
from tests.prose.support import MISUSE, codes, lines, measuring, review


def test_an_error_gives_where_why_the_fix_and_the_sentence():
    (error,) = review(f"# Card\n\nIt is fast.\n{MISUSE}").errors
    assert (error.code, error.file, error.line) == ("wrong-evidence", "card.md", 4)
    what, why, fix, sentence = error.message.splitlines()
    assert what == "AUC is not evidence of dollar accuracy."
    assert "order of the predictions" in why
    assert "rmse" in fix
    assert sentence == f'"{MISUSE}"'


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("A low MAE shows that it ranks claims well.", "MAE is not evidence of ranking."),
        ("A low MSE shows that it ranks claims well.", "MSE is not evidence of ranking."),
        ("The totals match, so each estimate is right.", "Total ratio is not evidence of dollar accuracy."),
        ("AUC is 0.8, so it is right 80% of the time.", "AUC is not evidence of the share classified"),
        ("AUC is 0.8, so the probabilities are well calibrated.", "AUC is not evidence of probability"),
        ("An AUC of 0.8 means the top 5% will catch 80% of fraud.", "AUC is not evidence of yield"),
        ("A Gini of 0.5 means that the totals will match.", "Gini is not evidence of aggregate balance."),
    ],
)
def test_the_error_names_the_metric_and_the_question(text, what):
    (error,) = review(text).errors
    assert error.message.startswith(what)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_every_name_in_the_registry_is_known(metric):
    # People say 'expected to observed' of amounts too, so prose takes it for a ratio of totals.
    for name in {metric.name, metric.title, *metric.other_names} - {"expected_to_observed"}:
        for spelt in (name, name.replace("_", " ").upper(), f"`{name}`"):
            dollars = review(f"The {spelt} of 0.5 shows that the estimate of each claim's cost is accurate.")
            assert bool(dollars.errors) == (metric not in answering(DOLLAR_ACCURACY)), spelt
            ranking = review(f"The {spelt} of 0.5 shows that the model ranks claims well.")
            assert bool(ranking.errors) == (not admits("review_queue", metric)), spelt


@pytest.mark.parametrize(
    "text",
    [
        "The AUC is 0.9 and the cost estimates are accurate.",
        "The AUC is 0.9. The cost estimates are accurate.",
        "The AUC of 0.9 may mean that the cost estimates are accurate.",
        "The vendor says that the AUC of 0.9 proves the cost estimates are accurate.",
        f'The slide read "{MISUSE}"',
        f"## Common mistakes\n\n{MISUSE}",
        f"Never write:\n\n> {MISUSE}",
        "MAE is $90. AUC is 0.9. The cost estimates are therefore accurate.",
    ],
)
def test_a_weaker_link_is_a_warning(text):
    found = review(text)
    assert (codes(found.errors), codes(found.warnings)) == ([], ["weak-evidence"])


@pytest.mark.parametrize(
    "before",
    [
        "Never write:\n\n> Anything.\n\n",
        "## Common mistakes\n\nNone.\n\n## Results\n\n",
        "# A model that is not for pricing\n\nIt is fast.\n\n",
        "It is not slow. ",
        "RMSE is $900. ",
        "Is it good? ",
        'A 5" screen shows it. ',
    ],
)
def test_what_comes_before_excuses_nothing_beyond_its_reach(before):
    assert lines(review(before + MISUSE).errors) == [before.count("\n") + 1]


@pytest.mark.parametrize(
    "after", [" It is not slow.", " RMSE is $900.", "\n\n## Mistakes", " It is not audited."]
)
def test_what_follows_excuses_nothing(after):
    assert lines(review(MISUSE + after).errors) == [1]


def test_an_inference_over_two_sentences_shows_both_from_the_first_line():
    (error,) = review("Intro.\nAUC is 0.9.\nReserves are, therefore,\naccurate.").errors
    assert error.line == 2
    assert error.message.endswith('"AUC is 0.9. Reserves are, therefore, accurate."')


def test_a_heading_parts_two_sentences():
    assert not review("AUC is 0.9.\n\n# Reserving\n\nReserves are therefore accurate.").errors


def test_every_misuse_is_reported_once():
    assert lines(review(f"{MISUSE}\n\n{MISUSE}\n{MISUSE}").errors) == [1, 3, 4]


def test_a_sentence_cannot_command_the_terminal_or_flood_it():
    (error,) = review(MISUSE.replace("The", "The \x1b[2J\u202e") + "\n").errors
    assert error.message.replace("\n", "").isprintable()
    (error,) = review(MISUSE.replace(".9", ".9" + "1" * 5000)).errors
    assert len(error.message) < 1000


def test_no_phrase_has_two_tags():
    tagged = [phrase for entry in lexicon.WORDS.values() for phrase in set(phrases(entry))]
    assert len(tagged) == len(set(tagged))


WORDS = (
    'auc rmse lift of 0.9 -.5 $1,200 9e9 91% shows so , ( ) | : . ? " costs totals match accurate ² ٣ \n é'
)


@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=3), max_size=40))
def test_any_text_gets_an_answer_on_one_of_its_lines(words):
    text = " ".join(words)
    found = review_passages([Passage(text, 1)])
    problems = found.errors + found.warnings + found.misquoted(measuring(auc=0.5, rmse=1.0))
    assert all(1 <= line <= text.count("\n") + 1 for line in lines(problems))


@pytest.mark.parametrize(
    "text",
    [
        "The risk scores are well calibrated (AUC 0.88).",
        "The forest is robust and well-calibrated (AUC = 0.99).",
        "Well-calibrated (ROC AUC: 0.75)",
        "A high AUC indicates good probability calibration.",
        "The new features gave better probability calibration (AUC 0.92).",
        "The classifier shows excellent calibration, with an AUC of 0.93.",
        "Calibration is good (c-statistic 0.84).",
        "An AUC of 0.9 suggests that the model is well calibrated.",
        "The Gini of 0.6 demonstrates a well-calibrated model.",
        "AUC 0.91 (well calibrated)",
    ],
)
def test_a_ranking_metric_is_no_evidence_of_calibration(text):
    (error,) = review(text).errors
    assert "is not evidence of probability accuracy" in error.message


@pytest.mark.parametrize(
    "text",
    [
        "The scores rank well (AUC 0.88) and are well calibrated (Brier score 0.04).",
        "It is well calibrated (AUC 0.95, ECE 0.02).",
        "It is well calibrated (AUC 0.90, Brier 0.12).",
        "The model is well calibrated and has an AUC of 0.8.",
        "The model is well calibrated with good discrimination (AUC 0.88).",
        "The model showed good discrimination and good calibration (AUC 0.88).",
        "The model is well calibrated and accurate (AUC 0.88).",
        "Calibration was good, and the c-statistic was 0.79.",
        "It is not well calibrated (AUC 0.88).",
        "A high AUC does not imply good calibration.",
        "| Model | AUC | Notes |\n|---|---|---|\n| GLM | 0.85 | Well calibrated |",
        "The calibration plot shows good calibration (AUC 0.8).",
    ],
)
def test_calibration_may_stand_beside_a_ranking_metric(text):
    found = review(text)
    assert found.errors + found.warnings == ()


@pytest.mark.parametrize(
    "text",
    [
        "A PSI of 0.02 shows that the model is still accurate.",
        "The population stability index is low, so the model is still performing well.",
        "PSI is 0.03. The predicted costs are therefore accurate.",
        "The low PSI confirms that it ranks claims well.",
        "The model remains accurate, as the PSI of 0.04 shows.",
    ],
)
def test_stability_is_no_evidence_of_accuracy(text):
    (error,) = review(text).errors
    assert error.message.startswith("PSI is not evidence of accuracy")


@pytest.mark.parametrize(
    "text",
    [
        "A PSI of 0.02 shows that the population is stable.",
        "A PSI of 0.02 shows that the model is stable.",
        "A low PSI does not show that the model is accurate.",
        "PSI is 0.02 and AUC is 0.81, so the model is still performing well.",
        "The model ranks claims well and is stable (PSI 0.02).",
        "The gauge read 30 psi, so the model is accurate.",
    ],
)
def test_stability_may_be_reported_as_stability(text):
    found = review(text)
    assert found.errors + found.warnings == ()

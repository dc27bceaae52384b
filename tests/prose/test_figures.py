import pytest

from tests.prose.support import by_region, codes, measuring, review
from tests.support import assessed, claims


def measured():
    return measuring({"auc": 0.71}, auc=0.8237, rmse=3240.0, capture=0.384, lift=4.21, mean_error=-12.2)


@pytest.mark.parametrize(
    "text",
    [
        "The AUC is 0.82.",
        "AUC = .824",
        "An AUC of 82.4%.",
        "The baseline has an AUC of 0.71.",
        "RMSE is $3,200.",
        "RMSE: 3.2k",
        "RMSE is about $3,100.",
        "Capture is 38%.",
        "A lift of 4.2x.",
        "The mean error is -$12.",
        "The mean error is \u221212.",
        "AUC rose from 0.60 to 0.82.",
        "AUC improved by 0.05.",
        "AUC must be at least 0.75.",
        "The target is an AUC of 0.9.",
        "AUC > 0.7",
        "An AUC of 0.5 is what random scores give.",
        "AUC on the training data is 0.95.",
        "An AUC of 0.7 to 0.9 is usual.",
        "Capture at 5% is 38%.",
        "MAE is $77.",
        "MSE is 12.",
        "We lift 3 boxes.",
        "AUC (95% CI) is in the table.",
        "We use 5-fold AUC, as in RMSE (2019).",
        "| Metric | Value | Limit |\n|---|---|---|\n| AUC | 0.82 | 0.75 |",
        "| Metric | Minimum |\n|---|---|\n| AUC | 0.75 |",
    ],
)
def test_a_figure_that_rounds_or_reports_nothing_is_left_alone(text):
    assert review(text).misquoted(measured()) == ()


@pytest.mark.parametrize(
    "text",
    [
        "The AUC is 0.83.",
        "The AUC is 0.820.",
        "The model reaches a c-statistic of 90%.",
        "It scores 0.91 AUC.",
        "The AUC reached 0.91.",
        "AUC on the holdout set was 0.91 (0.89 to 0.93).",
        "AUC rose from 0.82 to 0.91.",
        "RMSE is $3,100.",
        "RMSE is about $2,000.",
        "Capture is 40%.",
        "Capture at 5% is 45%.",
        "The mean error is $12.",
        "| Model | AUC |\n|---|---|\n| GBM | 0.91 |",
        "| Metric | Value |\n|---|---|\n| AUC | 0.91 |",
    ],
)
def test_a_figure_that_differs_is_a_warning(text):
    assert codes(review(text).misquoted(measured())) == ["misquoted-figure"]


def test_the_warning_gives_both_figures_and_the_place():
    (warning,) = review("# Card\n\nThe AUC is 0.91.").misquoted(measured())
    assert str(warning).startswith("card.md:3: AUC is quoted as 0.91, but it measures 0.8237.")


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("The cost model is 95% accurate.", True),
        ("It predicts claim amounts with an accuracy of 87%.", True),
        ("The fraud classifier is 95% accurate.", False),
        ("It finds high-cost members with 90% accuracy.", False),
        ("It is wrong to call a cost model 95% accurate.", False),
    ],
)
def test_percent_accurate_of_a_cost_model_is_a_warning(text, warned):
    found = review(text)
    assert (codes(found.errors), codes(found.warnings)) == ([], ["percent-accurate"] * warned)


def test_a_groups_figure_excuses_only_a_passage_that_names_the_group():
    value = by_region().uses["review_queue"].segments["region"]["west"].metrics["auc"].value
    texts = (
        "The AUC is {}.",
        "In the region north, the AUC is {}.",
        "In the West, the AUC is {}.",
        "One region's AUC is {}.",
    )
    assert [len(review(text.format(f"{value:.4f}")).misquoted(by_region())) for text in texts] == [1, 1, 0, 0]


def test_a_short_label_needs_its_column():
    found = assessed(claims().assign(band=["A", "B"] * 1000), data={"segments": ["band"]})
    value = f"{found.uses['review_queue'].segments['band']['A'].metrics['auc'].value:.4f}"
    texts = (
        "It is a good model, and its AUC is {}.",
        "In band A the AUC is {}.",
        "| Band | AUC |\n|---|---|\n| A | {} |",
    )
    assert [len(review(text.format(value)).misquoted(found)) for text in texts] == [1, 0, 0]

import pandas as pd
import pytest

from governance import DataError, EvidenceError, SpecError, compare
from tests.support import COST, QUEUE, assessed, claims, write_spec


def compared(frame=None, other_frame=None, first=None, second=None, **options):
    frame = claims() if frame is None else frame
    frame.to_csv("data.csv", index=False)
    (frame if other_frame is None else other_frame).to_csv("other.csv", index=False)
    one = write_spec("one.yaml", **{"data": {"id": "id"}} | (first or {}))
    defaults = {"model": {"name": "old", "column": "prior"}, "data": {"id": "id", "path": "other.csv"}}
    return compare(one, write_spec("two.yaml", **defaults | (second or {})), tracking=False, **options)


def test_one_model_for_the_queue_and_another_for_dollars():
    result = compared(claims().assign(pred=lambda rows: rows["pred"] / 10))
    assert result.better_supported == {"review_queue": "candidate", "cost_estimation": "old"}
    assert "choosing what to review, candidate is better supported" in result.comparison.conclusions[0]


def test_rows_are_matched_on_id_and_the_lead_is_the_paired_difference():
    result = compared(other_frame=claims().sample(frac=1, random_state=0))
    paired = assessed(claims(), baselines={"old": {"column": "prior", "output": "amount"}})
    wanted = paired.uses["review_queue"].baselines["old"].differences["auc"]
    assert vars(result.comparison.uses["review_queue"].models["candidate"].leads["old"]) == pytest.approx(
        vars(wanted)
    )


def test_nobody_is_named_on_a_lead_that_may_be_luck():
    frame = claims().assign(prior=lambda rows: rows["pred"] + rows["prior"] / 1000)
    assert compared(frame).better_supported["review_queue"] is None
    none = {"confidence": "none"}
    assert compared(frame, first=none).better_supported["review_queue"] is None
    assert compared(frame, first=none, second=none).better_supported["review_queue"]


def test_nobody_is_named_if_the_leader_fails_its_own_requirements():
    strict = {"uses": {"review_queue": QUEUE | {"require": [{"metric": "auc", "at_least": 0.99}]}}}
    result = compared(first=strict)
    assert result.better_supported == {"review_queue": None, "cost_estimation": "old"}
    assert "fails its own requirements" in result.comparison.uses["review_queue"].reason
    sentences = result.comparison.conclusions
    assert sentences[0].endswith("Only old passes its own requirements.")
    assert "For choosing what to review, candidate fails its own requirements." in sentences
    assert "Fitness for estimating cost is unproven for candidate (use not declared)." in sentences
    assert not any("review is unproven" in sentence for sentence in sentences)


def test_a_leader_on_the_total_is_said_to_be_behind_on_the_claims():
    tests = [{"metric": "total_ratio", "between": [0.5, 1.5]}, {"metric": "mae", "at_most": 1e6}]
    spec = {"uses": {"cost_estimation": {"require": tests}}}
    frame = claims().assign(prior=lambda rows: rows["pred"] * 0.75)
    frame["pred"] = frame["cost"].mean() * (0.99 + frame["pred"].rank(pct=True) / 50)
    conclusions = compared(frame, first=spec, second=spec).comparison.conclusions
    assert "candidate is better supported" in conclusions[0]
    assert conclusions[1].endswith("which is required too, candidate is behind old in this sample.")


def test_models_of_one_name_are_told_apart_and_a_tie_names_nobody():
    result = compared(second={"model": {}}, rows="rows.csv")
    assert list(result.comparison.assessments) == ["candidate (one.yaml)", "candidate (two.yaml)"]
    assert set(result.better_supported.values()) == {None}
    assert len(pd.read_csv("rows.csv")) == 4000


BY_REGION = {"capacity": 40, "capacity_per": ["region"], "require": [{"metric": "capture", "at_least": 0.01}]}
CAPPED = {"require": [{"metric": "capped_rmse", "at_most": 1e6}, *COST["require"]], "large_loss_cap": 3000}


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({}, {"target": {"high_cost_threshold": 2500}}, "high_cost_threshold is 2,500 here, and 2,000"),
        ({}, {"target": {"unit": "EUR"}}, "target.unit"),
        ({}, {"target": {"column": "member"}}, "target.column"),
        ({}, {"uses": {"review_queue": QUEUE | {"capacity": 100}}}, "queue size"),
        ({"data": {"id": "id", "cluster": "member"}}, {}, "data.cluster"),
        ({"uses": {"cost_estimation": CAPPED}}, {}, "large_loss_cap"),
        (
            {"uses": {"pricing": CAPPED}},
            {"uses": {"pricing": CAPPED | {"large_loss_load": "5%"}}},
            "large_loss_load",
        ),
        ({}, {"uses": {"review_queue": BY_REGION}}, "capacity_per is region here, and absent"),
        (
            {"uses": {"review_queue": BY_REGION}},
            {"uses": {"review_queue": BY_REGION | {"capacity": 41}}},
            "capacity is 41",
        ),
    ],
)
def test_specs_that_differ_are_refused(first, second, words):
    with pytest.raises(SpecError, match=words):
        compared(first=first, second=second)


def test_a_count_and_a_share_of_one_size_compare():
    assert compared(second={"uses": {"review_queue": QUEUE | {"capacity": 200}}}).better_supported[
        "review_queue"
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[1:], "1,999 rows here"),
        (lambda rows: rows.replace({"claim-0000007": "other"}), "claim-0000007"),
        (
            lambda rows: rows.assign(cost=rows["cost"].where(rows.index != 3, 1)),
            "outcome is not the same in 1",
        ),
    ],
)
def test_rows_that_differ_are_refused(change, words):
    with pytest.raises(DataError, match=words):
        compared(other_frame=change(claims()))


def test_a_score_is_not_compared_on_probability_accuracy():
    brier = {"review_queue": QUEUE | {"require": [{"metric": "brier", "at_most": 0.2}]}}
    with pytest.raises(EvidenceError, match="'old'"):
        compared(first={"model": {"output": "probability"}, "uses": brier})


PRICING = COST | {"require": [{"metric": "gini", "at_least": 0.01}, *COST["require"]]}


@pytest.mark.parametrize(
    ("use", "section", "metric"), [("review_queue", BY_REGION, "capture"), ("pricing", PRICING, "gini")]
)
def test_many_queues_and_rates_are_compared_as_each_model_is_assessed(use, section, metric):
    frame = claims().assign(years=lambda rows: 0.25 + rows.index % 4 / 4)
    spec = {"uses": {use: section}, "data": {"id": "id", "exposure": "years"}}
    result = compared(frame, first=spec, second=spec).comparison
    for name, model in result.uses[use].models.items():
        assert vars(model.measured) == pytest.approx(vars(result.assessments[name].uses[use].metrics[metric]))


def test_rows_in_other_queues_are_refused():
    spec = {"uses": {"review_queue": BY_REGION}}
    with pytest.raises(DataError, match="queue is not the same"):
        compared(other_frame=claims().assign(region=claims(seed=1).region), first=spec, second=spec)


def test_a_ratio_between_groups_does_not_decide():
    parity = {"metric": "selection_rate", "at_least": 0.1, "per": "region", "relative_to": "north"}
    uses = {"review_queue": QUEUE | {"require": [parity, *QUEUE["require"]]}}
    result = compared(first={"uses": uses, "data": {"id": "id", "segments": ["region"]}})
    assert result.comparison.uses["review_queue"].metric == "auc"

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from governance.data.load import load_sample
from governance.engine.assess import assess_sample
from governance.errors import DataError
from governance.monitoring import page, shift
from governance.monitoring.result import Monitoring
from governance.report.outline import Figure
from governance.report.page import render_page
from tests.monitoring.support import COST, QUEUE, Life, blurred, queue
from tests.support import claims

AUC = {"metric": "auc", "at_least": 0.8}  # the model's is about 0.85
BALANCED = {"metric": "total_ratio", "between": [0.9, 1.1]}
COSTS = {"require": [{"metric": "mae", "at_most": 1000}, BALANCED]}


def trend_of(result, test=0):
    return result.tests[test].readings[0].trend


def test_a_sound_batch_is_clear_and_has_the_figure_that_check_would_give():
    batch = claims(seed=1)
    result = Life(uses=queue(AUC)).send(batch)
    assert (result.status, result.exit_code) == ("clear", 0)
    assert "proves nothing" in result.reasons[0]
    measured = result.requirements[0].readings[0].measured
    assert measured.value == pytest.approx(roc_auc_score(batch["cost"] >= 2000, batch["pred"]))


def test_a_large_miss_raises_an_alarm_at_once_and_nothing_lifts_it():
    life = Life(uses=queue(AUC))
    result = life.send(blurred(claims(seed=1), 0.7), "Jan")
    assert (result.status, result.exit_code) == ("alarm", 1)
    assert result.reasons[0].startswith("AUC at least 0.8 is missed")
    later = [(claims(seed=2), "jan"), (claims(seed=3), "Feb"), (claims(seed=4).drop(columns="cost"), "Mar")]
    for frame, period in later:
        assert life.send(frame, period).reasons[0].startswith("The alarm of Jan stands")
        assert life.results[-1].status == "alarm"


def test_an_alarm_stands_although_its_figures_were_never_stored():
    assert Life().send(claims(seed=1), suspended=True).status == "alarm"


def test_a_stored_result_still_opens_and_carries_on():
    stored = json.loads(Path(__file__).with_name("result-format-1.json").read_text())
    life = Life(uses=queue(AUC), data={"id": "id", "segments": ["region"]})
    life.results.append(Monitoring.from_dict(stored))
    before = trend_of(life.results[0])
    assert (before.z, life.results[0].shifts[-1].column) == (
        stored["requirements"][0]["readings"][0]["trend"]["z"],
        "region",
    )
    # Other members with the same miss add to the evidence, and the same members do not.
    others = life.send(blurred(claims(seed=1), 0.25).assign(id=range(2000)), "Feb")
    same = life.send(blurred(claims(seed=1), 0.25)[1:], "Feb")
    assert (trend_of(others).z, trend_of(same).z) == pytest.approx((before.z * 2**0.5, before.z), rel=0.1)


def test_small_misses_add_up():
    life = Life(uses=queue(AUC))
    results = [life.send(blurred(claims(seed=seed), 0.22, seed)) for seed in range(1, 9)]
    first = next(each for each in results if each.status == "alarm")
    assert results[0].status == "clear"
    assert trend_of(first).batches > 1


@pytest.mark.parametrize("data", [{"id": "id"}, {"cluster": "member"}, {}])
def test_members_who_recur_do_not_count_as_new_evidence(data):
    """The same unlucky rows, with a few changed each month, are one sample and not eight."""
    batch = claims(seed=1)
    limit = roc_auc_score(batch["cost"] >= 2000, batch["pred"]) + 0.025
    better = claims().eval("pred = pred + cost / 3")
    life = Life(uses=queue(AUC | {"at_least": round(float(limit), 4)}), approved_on=better, data=data)
    assert life.approved.verdict == "pass"
    results = [life.send(batch.sample(frac=0.98, random_state=seed)) for seed in range(8)]
    assert {each.requirements[0].status for each in results} == {"clear"}
    assert np.sum([trend_of(each).z for each in results]) / np.sqrt(8) > trend_of(results[-1]).threshold
    assert trend_of(results[-1]).z == pytest.approx(trend_of(results[0]).z, rel=0.3)


def test_sketches_estimate_the_correlation_of_every_kind_of_figure():
    """Two batches that share half their rows have figures with a correlation of a half."""
    tests = [
        AUC,
        {"metric": "capture", "at_least": 0.1, "per": "region"},
        {"metric": "net_value", "at_least": 0},
        {"metric": "gini", "beats": "prior"},
        {"metric": "selection_rate", "at_least": 0.8, "per": "region", "relative_to": "north"},
    ]
    life = Life(
        uses=queue(*tests, economics={"cost_per_review": 10, "effectiveness": "20%"}),
        data={"id": "id", "segments": ["region"]},
        baselines={"prior": {"column": "prior", "output": "amount"}},
    )
    rows = claims(9000, seed=1)

    def sketches(frame):
        found = (
            assess_sample(life.spec, load_sample(life.spec, frame, monitored=True)).uses[QUEUE].requirements
        )
        measured = [each.groups["south"].measured if each.per else each.measured for each in found]
        return [each.sketch / np.linalg.norm(each.sketch) for each in measured]

    first, overlapping, apart = (sketches(rows[start : start + 3000]) for start in (0, 1500, 6000))
    assert [one @ other for one, other in zip(first, overlapping, strict=True)] == pytest.approx(
        [0.5] * 5, abs=0.22
    )
    assert [one @ other for one, other in zip(first, apart, strict=True)] == pytest.approx([0] * 5, abs=0.27)


def test_batches_under_another_key_are_taken_to_share_their_members():
    def z_of(second_key):
        life = Life(uses=queue(AUC))
        life.send(blurred(claims(seed=1), 0.25))
        return trend_of(life.send(blurred(claims(seed=2), 0.25), secret=second_key)).z

    assert 0 < z_of(b"another") < z_of(b"monitor")


def test_a_period_sent_again_replaces_its_figures_and_spends_another_look():
    life = Life(uses=queue(AUC))
    first = life.send(claims(seed=1), "Jan")
    again = life.send(claims(seed=2), "JAN")
    assert trend_of(again).value == again.requirements[0].readings[0].measured.value
    assert trend_of(again).threshold > trend_of(first).threshold
    assert life.send(claims(seed=1), "Feb").status == "clear"  # those rows no longer stand for January


def test_a_period_sent_again_with_no_outcomes_keeps_those_that_it_had():
    life = Life(uses=queue(AUC))
    life.send(blurred(claims(seed=1), 0.25), "Jan")
    life.send(claims(seed=1).drop(columns="cost"), "Jan")
    assert trend_of(life.send(blurred(claims(seed=2), 0.25), "Feb")).batches == 2


@pytest.mark.parametrize("absent", [[], ["cost"]])
def test_the_same_rows_are_refused_under_a_second_label(absent):
    life, batch = Life(), claims(seed=1).drop(columns=absent)
    life.send(batch, "Jan")
    with pytest.raises(DataError, match="already sent as the period 'Jan'"):
        life.send(batch[::-1], "Feb")
    assert life.send(batch, "Jan").status == "clear"


def test_a_screen_is_held_in_each_group():
    screened = COSTS | {"screen": [BALANCED | {"per": "region"}]}
    life = Life(COST, uses={COST: screened}, data={"segments": ["region"]})
    batch = claims(4000, seed=1)
    batch["cost"] *= batch["region"].map({"north": 1.35, "south": 0.95, "west": 0.8})
    result = life.send(batch)
    assert [each.status for each in result.tests] == ["clear", "clear", "alarm"]
    assert result.status == "alarm"
    assert "for north" in result.reasons[0]
    one_group, whole = trend_of(result, 2), trend_of(result, 1)
    assert stats.norm.sf(one_group.threshold) == pytest.approx(stats.norm.sf(whole.threshold) / 3)
    assert stats.norm.sf(whole.threshold) == pytest.approx(0.05 / 19 / 3 / 2)


def test_a_screened_group_with_too_few_claims_for_an_interval_is_not_clear():
    screened = COSTS | {"screen": [BALANCED | {"per": "region"}]}
    life = Life(COST, uses={COST: screened}, data={"segments": ["region"]})
    batch = claims(4000, seed=1)
    batch.loc[batch.index[batch["region"] == "north"][4:], "cost"] = 0
    screen = life.send(batch).screens[0]
    assert (screen.status, "fails in this batch for north" in screen.reason) == ("incomplete", True)


def with_a_seldom_chosen_group(seed, blur=0.0):
    """One of the east's 40 people is in the queue, so the north's yield is withheld with theirs."""
    frame = claims(6000, seed).assign(region=np.resize(["north", "south", "south"], 6000))
    north = frame["region"] == "north"
    frame.loc[north, "pred"] = blurred(frame[north], blur, seed)["pred"]
    frame.loc[:39, ["region", "pred"]] = "east", 100.0
    frame.loc[0, "pred"] = 5000.0
    return frame


@pytest.mark.parametrize(("blur", "status"), [(0, "clear"), (0.45, "alarm"), (1, "alarm")])
def test_a_withheld_figure_is_followed_and_never_published(blur, status):
    test = {"metric": "capture", "at_least": 0.27, "per": "region", "except": ["east"]}
    life = Life(uses=queue(test), approved_on=with_a_seldom_chosen_group(0), data={"segments": ["region"]})
    results = [life.send(with_a_seldom_chosen_group(seed, blur)).requirements[0] for seed in range(1, 9)]
    assert results[-1].status == status
    assert (results[0].status == "alarm") == (blur == 1)
    north = [each for result in results for each in result.readings if each.group == "north"]
    assert {(each.measured.value, each.trend) for each in north} == {(None, None)}
    assert not blur or results[-1].reason.endswith("for north is beyond the limit, and is withheld.")


def test_a_withheld_near_miss_is_named():
    test = {"metric": "capture", "at_least": 0.27, "per": "region", "except": ["east"]}
    life = Life(uses=queue(test), approved_on=with_a_seldom_chosen_group(0), data={"segments": ["region"]})
    result = life.send(with_a_seldom_chosen_group(1, 0.6))
    assert (result.status, "north is beyond the limit" in result.reasons[-1]) == ("clear", True)
    shown = render_page(page.document(life.results))
    assert all(words in shown for words in ("No alarm yet", "Nearest to an alarm: north"))


def test_an_accepted_miss_with_a_withheld_figure_raises_no_alarm():
    test = {"metric": "capture", "at_least": 0.24, "per": "region", "except": ["east"]}
    life = Life(uses=queue(test), approved_on=with_a_seldom_chosen_group(0, 1), data={"segments": ["region"]})
    assert life.send(with_a_seldom_chosen_group(1, 1)).status == "incomplete"


@pytest.mark.parametrize(
    "scores",
    [lambda rows: np.sign(rows["pred"] - 830), lambda rows: np.exp(rows["pred"].clip(0, 4000) / 300)],
)
def test_a_mean_that_moves_by_chance_raises_no_doubt(scores):
    life = Life(uses=queue(AUC), approved_on=claims().assign(pred=scores))
    batches = (claims(200, seed).assign(pred=scores).drop(columns="cost")[seed:] for seed in range(1, 21))
    assert not any("mean prediction" in "".join(life.send(each).reasons) for each in batches)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[:29], "fewer than 30 people"),
        (lambda rows: rows.assign(pred=rows["pred"].mask(rows.index % 20 == 0, -99999)), "mean prediction"),
        (lambda rows: rows.assign(pred=rows["pred"].mask(rows["pred"] > 2100, 200_000)), "mean prediction"),
    ],
)
def test_a_batch_that_no_psi_would_fault_is_not_clear(change, words):
    life, batch = Life(uses=queue(AUC)), claims(seed=1).drop(columns="cost")
    result = life.send(change(batch))
    assert (result.status, words in result.reasons[0]) == ("incomplete", True)
    assert life.send(batch).status == "clear"


def test_a_value_outside_its_limit_is_named_though_chance_could_give_it():
    life, batch = Life(COST, uses={COST: COSTS}), claims(100, seed=1)
    batch["cost"] *= batch["pred"].sum() / batch["cost"].sum() / (BALANCED["between"][1] + 0.02)
    result = life.send(batch)
    assert (result.status, "beyond the limit" in result.reasons[-1]) == ("clear", True)


def test_the_approvals_own_rows_are_named():
    life = Life(uses=queue(AUC))
    assert "rows of the approval" in life.send(claims()).reasons[-1]
    assert "rows of the approval" not in " ".join(life.send(claims(seed=1)).reasons)


def test_a_test_for_each_period_adds_up_over_the_periods():
    months = claims(4000).assign(month=["2026-11", "2026-12"] * 2000)
    life = Life(uses=queue(AUC | {"per": "month"}), approved_on=months, data={"period": "month"})
    batches = [blurred(claims(seed=seed), 0.22, seed).assign(month=f"2027-0{seed}") for seed in range(1, 9)]
    first = next(each for each in map(life.send, batches) if each.status != "clear")
    assert (first.status, trend_of(first).batches > 1) == ("alarm", True)


def test_an_accepted_miss_raises_no_alarm_but_a_worse_one_does():
    life = Life(uses=queue(AUC | {"at_least": 0.95}))
    accepted = life.approved.uses[QUEUE].requirements[0]
    result = life.send(claims(seed=1))
    assert (accepted.verdict, result.status) == ("fail", "clear")
    assert result.requirements[0].readings[0].at_least == accepted.measured.low
    assert life.send(blurred(claims(seed=2), 0.7)).status == "alarm"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda batch: batch[:60], "could not be measured"),
        (lambda batch: batch.assign(cost=batch["cost"].clip(upper=1999)), "could not be measured"),
        (
            lambda batch: batch.assign(
                pred=batch["pred"].sort_values().to_numpy()[batch["cost"].argsort().argsort()]
            ),
            "too good",
        ),
    ],
)
def test_a_batch_in_doubt_is_incomplete(change, why):
    result = Life(uses=queue(AUC)).send(change(claims(seed=1)))
    assert (result.status, result.exit_code) == ("incomplete", 4)
    assert why in result.reasons[0]


def test_a_batch_that_lacks_a_named_group_is_still_held_to_the_rest():
    parity = {"metric": "selection_rate", "at_least": 0.5, "per": "region", "relative_to": "north"}
    others = AUC | {"at_least": 0.6, "per": "region", "except": ["north"]}
    life = Life(uses=queue(parity, others, AUC), data={"segments": ["region"]})
    result = life.send(blurred(claims(3000, seed=1).query("region != 'north'"), 0.4))
    assert [each.status for each in result.tests] == ["incomplete", "clear", "alarm"]
    shouted = claims(3000, seed=2)
    result = life.send(shouted.assign(region=shouted["region"].str.upper()))
    assert [len(each.readings) for each in result.tests] == [2, 2, 1]


def test_with_no_outcomes_a_batch_is_judged_for_shift_alone():
    life = Life(data={"segments": ["region"]})
    useless = blurred(claims(seed=1), 1).drop(columns="cost")
    result = life.send(useless.assign(region=useless["region"].str.upper()))
    assert (result.status, result.outcomes, result.tests) == ("clear", False, ())
    assert "performance is unmeasured" in result.reasons[-1]


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        (lambda batch: batch.assign(pred=batch["pred"] * 1.6), ["scores", "queue"]),
        (lambda batch: batch.assign(region=batch["region"].where(batch.index % 3 == 0, "north")), ["region"]),
        (lambda batch: batch.assign(region=batch["region"].where(batch.index % 5 > 0, "east")), ["region"]),
    ],
)
def test_a_population_that_has_moved_is_shifted(change, moved):
    result = Life(data={"segments": ["region"]}).send(change(claims(seed=1)).drop(columns="cost"))
    assert (result.status, result.exit_code) == ("shifted", 4)
    assert [each.column or each.kind for each in result.shifts if each.shifted] == moved


def test_a_large_psi_within_chance_is_no_shift_and_nor_is_a_new_period():
    life = Life(approved_on=claims().assign(month="2026-12"), data={"period": "month"})
    result = life.send(claims(30, seed=1).drop(columns="cost").assign(month="2027-01"))
    assert (result.status, result.shifts[0].psi > 0.25) == ("clear", True)


def test_psi_and_its_test_match_scipy():
    approved, batch = np.array([[500, 300, 200, 0], [90, 50, 60, 0]])
    shares = approved / 1000, batch / 200
    divergence = stats.entropy(*shares) + stats.entropy(*shares[::-1])
    assert shift.psi(*shares, (1000, 200)) == pytest.approx(divergence)
    exact = stats.chi2_contingency([approved[:3], batch[:3]]).pvalue
    assert shift.p_value(*shares, (1000, 200)) == pytest.approx(exact, rel=0.1)


def test_no_person_can_be_read_from_a_result_or_its_page():
    per_region = {COST: COSTS | {"screen": [BALANCED | {"per": "region"}]}}
    life = Life(COST, uses=per_region, data={"id": "id", "cluster": "member", "segments": ["region"]})
    batch = claims(seed=1)
    batch.loc[:11, ["member", "region", "cost"]] = [987654321, "Smithville", 4321.87]
    result = life.send(batch)
    published = json.dumps(result.to_dict()) + render_page(page.document(life.results))
    for secret in ("claim-0000", "987654321", "4321.87", "4,321", "51862"):
        assert secret not in published
    shares = [each.batch for each in result.shifts[-1].shares]
    assert (shares[-1], shares.count(None)) == (None, 2)  # or the one could be had by subtraction


def test_the_page_plots_each_requirement_with_its_limit_and_alarm_and_shows_what_moved():
    life = Life(uses=queue(AUC), data={"segments": ["region"]})
    life.send(claims(seed=1).drop(columns="cost"), "Jan")
    life.send(claims(seed=2), "<b>Feb")
    life.send(claims(seed=1), "Jan")
    life.send(blurred(claims(seed=3), 0.7).assign(region="west"), "Mar")
    sections = page.sections(SimpleNamespace(body=each.to_dict()) for each in life.results)
    auc, region = (block.chart for each in sections for block in each.blocks[:2] if isinstance(block, Figure))
    assert (auc.labels, auc.at_least, auc.flags) == (["Approval", "Jan", "<b>Feb", "Mar"], 0.8, {3: "Alarm"})
    assert all(each.low < each.value < each.high for each in auc.observed)
    assert {bar.label: bar.share for bar in region.bars} == {"north": 0, "south": 0, "west": 1}
    assert "<b>Feb" not in render_page(page.document(life.results))
    assert page.sections([]) == []


def test_the_reference_group_may_be_spelled_as_in_the_data():
    def batch(seed, times=1):
        frame = claims(6000, seed).assign(region=np.resize(["1.0", "2.0"], 6000))
        return frame.assign(cost=frame["cost"].where(frame["region"] == "1.0", times * frame["cost"]))

    test = {"metric": "total_ratio", "between": [0.8, 1.25], "per": "region", "relative_to": "1.0"}
    uses = {COST: {"require": [*COSTS["require"], test]}}
    life = Life(COST, batch(0), uses=uses, data={"segments": ["region"]})
    assert life.send(batch(1, 0.4)).requirements[-1].status == "alarm"

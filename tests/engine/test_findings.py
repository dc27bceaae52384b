import numpy as np
import pandas as pd
import pytest

from governance import SpecError, lint
from governance.table import memory
from tests.support import COST, QUEUE, assessed, claims, write_spec

PRIOR = {"prior": {"column": "prior", "output": "amount"}}
EACH_USE = [{"review_queue": QUEUE}, {"cost_estimation": COST}, {"pricing": COST}]
EVENT = {"column": "event", "positive": 1, "unit": None, "high_cost_threshold": None}


def blocks(found):
    return [each.code for each in found.findings if each.blocking]


def finding(found, code):
    return next((each for each in found.findings if each.code == code), None)


def skewed(rows=3000, seed=0):
    """Most rows have no claim, and the rest are heavy-tailed."""
    random, frame = np.random.default_rng(seed + 100), claims(rows, seed)
    claimed = random.random(rows) < frame["pred"] / 4000
    return frame.assign(cost=(claimed * random.lognormal(7.8, 1, rows)).round(2), event=1 * claimed)


def noise(rows, sigma):
    return np.random.default_rng(1).lognormal(0, sigma, len(rows))


@pytest.mark.parametrize(
    ("predict", "codes"),
    [
        (lambda rows: rows["pred"], []),
        (lambda rows: rows["pred"] // 500 * 500 + 250, []),
        (lambda rows: 500 + 2000 * (rows["pred"] > rows["pred"].quantile(0.9)), []),
        (lambda rows: rows["cost"] * 0.8 + 50, ["leak"]),
        (lambda rows: rows["cost"] * noise(rows, 0.2) + 1, ["leak"]),
        (lambda rows: rows["pred"].where(rows.index % 4 > 0, rows["cost"]), ["leak"]),
        (lambda rows: 1.02 * rows["pred"].where(rows.index % 4 > 0, rows["cost"]), ["leak"]),
        (lambda rows: 1100.0, ["constant"]),
        (lambda rows: 3000 - rows["pred"], ["reversed"]),
        (lambda rows: np.roll(rows["pred"], 2), ["no-skill"]),
    ],
)
@pytest.mark.parametrize("uses", EACH_USE)
@pytest.mark.parametrize("confidence", ["95%", "none"])
def test_a_model_in_doubt_does_not_pass(predict, codes, uses, confidence):
    easy = {"review_queue": QUEUE | {"require": [{"metric": "auc", "at_least": 0.1}]}}
    found = assessed(
        skewed().assign(pred=predict), uses=easy if "review_queue" in uses else uses, confidence=confidence
    )
    assert blocks(found) == codes
    assert found.verdict == ("inconclusive" if codes else "pass")
    assert list(next(iter(found.uses.values())).reasons) == [
        each.message for each in found.findings if each.blocking
    ]


def test_a_failure_stays_a_failure():
    found = assessed(skewed().assign(pred=lambda rows: 3000 - rows["pred"]), uses={"review_queue": QUEUE})
    assert (found.verdict, blocks(found)) == ("fail", ["reversed"])


@pytest.mark.parametrize(("rows", "verdict"), [(29, "pass"), (30, "inconclusive")])
def test_blocking_needs_thirty_rows(rows, verdict):
    frame = claims(rows).assign(pred=lambda rows: rows["cost"])
    found = assessed(frame, uses={"cost_estimation": COST}, confidence="none")
    assert found.verdict == verdict
    assert finding(found, "leak")


def test_an_acknowledgement_lifts_its_own_block_and_no_other():
    leaky = skewed().assign(pred=lambda rows: rows["cost"] + 1)
    reasons = [{"finding": "leak", "reason": "Case reserves"}, {"finding": "low-cap", "reason": "Not raised"}]
    found = assessed(leaky, acknowledge=reasons)
    assert (found.verdict, finding(found, "leak").acknowledged, blocks(found)) == (
        "pass",
        "Case reserves",
        [],
    )
    assert blocks(assessed(pd.concat([leaky] * 3), acknowledge=reasons)) == ["repeated-rows"]


@pytest.mark.parametrize(
    "given", [{"finding": "leek", "reason": "Typed"}, {"finding": "leak"}, {"finding": "leak", "reason": " "}]
)
def test_an_acknowledgement_needs_a_known_code_and_a_reason(given):
    with pytest.raises(SpecError):
        assessed(claims(), acknowledge=[given])


def test_exposure_alone_is_no_skill():
    frame = claims(4000).assign(x=np.random.default_rng(2).uniform(0.1, 1, 4000))
    frame = frame.assign(
        cost=frame["cost"] * frame["x"], pred=(1100 * frame["x"]).round(2), sound=frame["pred"] * frame["x"]
    )
    spec = {"uses": {"cost_estimation": COST}, "data": {"exposure": "x"}}
    assert blocks(assessed(frame, **spec)) == ["no-skill"]
    assert blocks(assessed(frame, model={"column": "sound"}, **spec)) == []


def test_skill_is_counted_in_people():
    frame = pd.concat([skewed(40, seed=1).assign(member=range(40))] * 50)
    assert blocks(assessed(frame, uses={"cost_estimation": COST}, data={"cluster": "member"})) == ["no-skill"]


def test_amounts_that_hardly_vary_are_no_leak():
    random = np.random.default_rng(0)
    mean = random.normal(1000, 10, 2000)
    frame = pd.DataFrame({"pred": mean, "cost": mean + random.normal(0, 20, 2000)})
    assert blocks(assessed(frame, uses={"cost_estimation": COST})) == []


@pytest.mark.parametrize(
    ("prior", "metric", "broken"),
    [
        (lambda rows: rows["prior"], "mae", False),
        (lambda rows: 1100.0, "mae", False),
        (lambda rows: 0.0, "mae", False),
        (lambda rows: rows["prior"] * 100, "auc", False),
        (lambda rows: 1.0 * (rows["prior"] > 2000), "auc", False),
        (lambda rows: np.select([rows["pred"] > 1800, rows["pred"] > 900], [2000, 905], 900), "mae", False),
        (lambda rows: rows["pred"].where(rows.index % 3 > 0, 0), "mae", True),
        (lambda rows: -rows["prior"], "auc", True),
        (lambda rows: 1e6 / rows["prior"], "mae", True),
        (lambda rows: rows["prior"] * 12, "mae", True),
        (lambda rows: np.log(rows["prior"]), "mae", True),
        (lambda rows: 99999.0, "mae", True),
        (lambda rows: rows["prior"].where(rows.index % 33 > 0, 99999), "mae", True),
        (lambda rows: rows["prior"].where(rows.index % 33 > 0, 9999), "auc", True),
        (lambda rows: rows["prior"].where(rows.index % 500 > 0, 8888888), "auc", True),
        (lambda rows: rows["prior"].where(rows.index % 33 > 0, -1), "mae", True),
    ],
)
def test_a_broken_baseline_blocks_the_use_that_names_it(prior, metric, broken):
    use, section = ("review_queue", QUEUE) if metric == "auc" else ("cost_estimation", COST)
    test = {"metric": metric, "no_worse_than": "prior", "by": 0.9 if metric == "auc" else 1e6}
    uses = {
        "review_queue": QUEUE,
        "cost_estimation": COST,
        use: section | {"require": [*section["require"], test]},
    }
    found = assessed(claims().assign(prior=prior), uses=uses, baselines=PRIOR)
    assert blocks(found) == ["broken-baseline"] * broken
    assert [name for name, each in found.uses.items() if each.verdict != "pass"] == [use] * broken


def against_prior(frame, use, test, output="amount", **spec):
    section = (QUEUE if use == "review_queue" else COST) | {"screen": [test | {"no_worse_than": "prior"}]}
    baselines = {"prior": {"column": "prior", "output": output}}
    return blocks(assessed(frame, uses={use: section}, baselines=baselines, **spec))


@pytest.mark.parametrize(
    ("prior", "output", "broken"),
    [
        (lambda chance, gap: chance, "probability", False),
        (lambda chance, gap: chance.clip(0.2, 0.4), "probability", False),
        (lambda chance, gap: (chance * 10).round() - 2, "score", False),
        (lambda chance, gap: chance.mask(gap, 0), "probability", True),
        (lambda chance, gap: chance.mask(gap, 1), "probability", True),
        (lambda chance, gap: chance.mask(chance.index % 400 == 0, 1), "probability", True),
        (lambda chance, gap: chance.mask(gap, -1), "score", True),
        (lambda chance, gap: (chance * 10).round().mask(gap, -1), "score", True),
    ],
)
def test_a_filler_among_probabilities_or_scores(prior, output, broken):
    frame = skewed(12_000)
    frame["prior"] = prior(frame["pred"] / 4000, frame.index % 10 == 0)
    spec = {"target": EVENT, "model": {"output": "score"}}
    assert (
        against_prior(frame, "review_queue", {"metric": "auc"}, output, **spec)
        == ["broken-baseline"] * broken
    )


@pytest.mark.parametrize(
    ("prior", "broken"),
    [
        (lambda rate, cover, gap: rate * cover, False),
        (lambda rate, cover, gap: (rate * cover).clip(lower=100), False),
        (lambda rate, cover, gap: rate.clip(500, 1500) * cover, False),
        (lambda rate, cover, gap: rate.mask(gap, 0.01) * cover, True),
        (lambda rate, cover, gap: rate.mask(gap, 50) * cover, True),
        (lambda rate, cover, gap: (rate * cover).mask(gap, 5), True),
        (lambda rate, cover, gap: (rate * cover).mask(gap, 20), True),
    ],
)
def test_a_filler_in_a_rate_or_a_floor_near_the_smallest_amounts(prior, broken):
    frame = claims(4000).assign(x=np.random.default_rng(2).uniform(0.05, 1, 4000))
    frame["prior"] = prior(frame["pred"], frame["x"], frame.index % 20 == 0)
    frame[["cost", "pred"]] = frame[["cost", "pred"]].mul(frame["x"], axis=0)
    found = against_prior(frame, "pricing", {"metric": "deviance"}, data={"exposure": "x"})
    assert found == ["broken-baseline"] * broken


@pytest.mark.parametrize("longest", [1.1, 2])
def test_a_flat_rate_is_sound_though_full_years_claim_least(longest):
    frame = claims(8000).assign(x=np.random.default_rng(2).uniform(0.5, longest, 8000).clip(max=1))
    frame = frame.assign(prior=1100 * frame["x"], cost=frame["cost"] * np.where(frame["x"] < 1, 1.5, 0.8))
    assert against_prior(frame, "pricing", {"metric": "deviance"}, data={"exposure": "x"}) == []


@pytest.mark.parametrize(("value", "every"), [(5000, 20), (10_000, 50), (25_000, 100)])
def test_an_amount_filled_with_a_high_value(value, every):
    frame = claims(20_000).assign(prior=lambda rows: rows["pred"].mask(rows.index % every == 0, value))
    assert against_prior(frame, "cost_estimation", {"metric": "mae"}) == ["broken-baseline"]


@pytest.mark.parametrize(("times", "raised"), [(1.2, False), (2.5, True), (0.4, True)])
def test_a_baseline_far_from_the_total_is_an_easy_mark(times, raised):
    uses = {"cost_estimation": COST | {"screen": [{"metric": "mae", "no_worse_than": "prior"}]}}
    found = assessed(claims().assign(prior=lambda rows: times * rows["pred"]), uses=uses, baselines=PRIOR)
    assert any("times what was observed" in each.message for each in found.findings) == raised


def test_minus_one_is_a_filler_though_a_catastrophe_lies_in_the_other_rows():
    frame = claims(600).assign(prior=lambda rows: rows["prior"].mask(rows.index % 100 == 1, -1))
    frame.loc[0, "cost"] = 5e6
    assert against_prior(frame, "review_queue", {"metric": "auc"}) == ["broken-baseline"]


def test_a_leak_that_carries_the_specs_own_load():
    frame = skewed().assign(
        pred=lambda rows: rows["pred"].where(rows.index % 3 > 0, 1.35 * rows["cost"] + 0.01)
    )
    uses = {"cost_estimation": COST | {"large_loss_cap": 10_000, "large_loss_load": "35%"}}
    assert "leak" in blocks(assessed(frame, uses=uses))


@pytest.mark.parametrize(
    ("within", "blur", "codes"), [(0, 0, ["no-skill"]), (0, 0.01, ["no-skill"]), (1, 0, [])]
)
def test_a_model_that_only_tells_the_queues_apart(within, blur, codes):
    random = np.random.default_rng(0)
    site, own = random.choice(4, 6000, p=[0.05, 0.05, 0.45, 0.45]), random.uniform(0.5, 1.5, 6000)
    chance = np.where(site < 2, 0.4, 0.05) * own**within
    frame = pd.DataFrame(
        {"site": site, "event": 1 * (random.random(6000) < chance), "pred": chance + blur * own}
    )
    queue = {"capacity": 60, "capacity_per": ["site"], "require": [{"metric": "lift", "at_least": 1.5}]}
    found = assessed(frame, uses={"review_queue": queue}, target=EVENT, model={"output": "score"})
    assert (blocks(found), found.verdict) == (codes, "inconclusive" if codes else "pass")
    assert "A random order would meet" in finding(found, "easy-mark").message


def repeated(frame, times):
    return (
        frame.loc[frame.index.repeat(times)]
        .sample(frac=1, random_state=0)
        .assign(id=lambda rows: range(len(rows)))
    )


@pytest.mark.parametrize("times", [2, 10, np.tile([1, 8], 1500), np.tile([1, 1, 2], 1000)])
@pytest.mark.parametrize(("target", "step"), [(None, 0.01), (None, 300), (EVENT, 0.01)])
def test_copies_block_unless_a_cluster_accounts_for_them(times, target, step, monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_ROWS", 997)
    frame = repeated(skewed().assign(member=range(3000), pred=lambda rows: rows["pred"] // step), times)
    spec = {"uses": {"review_queue": QUEUE}, "target": target, "model": {"output": "score"}}
    assert blocks(assessed(frame, data={"id": "id"}, **spec)) == ["repeated-rows"]
    assert blocks(assessed(frame, data={"cluster": "id"}, **spec)) == ["repeated-rows"]
    assert blocks(assessed(frame, data={"cluster": "member"}, **spec)) == []


def test_a_whole_table_of_integer_scores_given_twice_blocks():
    frame = skewed().assign(pred=lambda rows: rows["pred"] // 200)
    spec = {"uses": {"review_queue": QUEUE}, "target": EVENT, "model": {"output": "score"}}
    assert blocks(assessed(frame, **spec)) == []
    assert blocks(assessed(repeated(frame, 2), **spec)) == ["repeated-rows"]


@pytest.mark.parametrize("cells", [8, 200, 5000])
@pytest.mark.parametrize("sums", ["one", "few", "by cell"])
@pytest.mark.parametrize("chances", [(0.02, 0.3), (0.6, 0.8)])
def test_tariff_cells_and_lump_sums_repeat_by_nature(cells, sums, chances):
    random = np.random.default_rng(cells)
    cell = random.integers(0, cells, 30_000)
    chance = random.uniform(*chances, cells)[cell]
    assured = {
        "one": 5000,
        "few": random.choice([1000, 5000, 20_000], len(cell)),
        "by cell": 1000 + 10 * cell,
    }[sums]
    frame = pd.DataFrame({"pred": chance * assured, "cost": assured * (random.random(len(cell)) < chance)})
    assert blocks(assessed(frame, uses={"cost_estimation": COST})) == []


@pytest.mark.parametrize(
    ("share", "metric", "codes"),
    [(0.26, "capped_rmse", ["low-cap"]), (0.24, "capped_rmse", []), (0.9, "mae", [])],
)
def test_a_cap_that_bites_on_over_a_quarter_blocks_a_capped_requirement(share, metric, codes):
    frame = skewed()
    cap = round(frame["cost"][frame["cost"] > 0].quantile(1 - share))
    section = {"large_loss_cap": cap, "require": [{"metric": metric, "at_most": 1e9}, COST["require"][1]]}
    assert blocks(assessed(frame, uses={"cost_estimation": section})) == codes


def test_a_load_outside_the_samples_own_blocks():
    def found(load):
        return assessed(
            skewed(), uses={"pricing": COST | {"large_loss_cap": 8000, "large_loss_load": f"{100 * load}%"}}
        )

    own, cost = found(0.2).uses["pricing"].observed_load, skewed()["cost"]
    assert own.value == pytest.approx(cost.sum() / cost.clip(upper=8000).sum() - 1)
    loads = (own.low - 1e-4, own.low + 1e-4, own.high - 1e-4, own.high + 1e-4)
    assert [blocks(found(load)) for load in loads] == [["load-contradicted"], [], [], ["load-contradicted"]]
    assert "load of 20%: it is an assumption" in " ".join(found(0.2).uses["pricing"].unproven)


@pytest.mark.parametrize(
    ("use", "test", "easy", "without_data"),
    [
        ("review_queue", {"metric": "auc", "at_least": 0.5}, True, True),
        ("review_queue", {"metric": "auc", "at_least": 0.51}, False, False),
        ("review_queue", {"metric": "capture", "at_least": "10%"}, True, True),
        ("review_queue", {"metric": "precision", "at_least": "5%"}, True, False),
        ("review_queue", {"metric": "auc", "beats": "prior"}, False, False),
        ("cost_estimation", {"metric": "rmse", "at_most": 850}, True, False),
        ("cost_estimation", {"metric": "rmse", "at_most": 750}, False, False),
        ("cost_estimation", {"metric": "rmse", "beats": "prior"}, True, False),
    ],
)
def test_a_mark_that_chance_or_the_mean_would_meet_is_pointed_out(use, test, easy, without_data):
    section = (
        QUEUE | {"require": [test]} if use == "review_queue" else {"require": [test, COST["require"][1]]}
    )
    spec = {"uses": {use: section}, "baselines": PRIOR}
    found = assessed(claims(), **spec)
    assert (bool(finding(found, "easy-mark")), found.verdict) == (easy, "pass")
    assert [each.code for each in lint(write_spec(**spec)).warnings] == ["easy-mark"] * without_data


def test_a_group_out_of_balance_is_pointed_out_where_no_test_asks():
    frame, spec = claims(6000), {"uses": {"cost_estimation": COST}, "data": {"segments": ["region"]}}
    assert not finding(assessed(frame, **spec), "off-in-group")
    frame["pred"] *= frame["region"].map({"north": 0.8, "south": 1.07, "west": 1.07})
    found = assessed(frame, **spec)
    assert "region north (0." in finding(found, "off-in-group").message
    assert "south" not in finding(found, "off-in-group").message
    assert found.verdict == "pass"


def test_probabilities_that_are_too_steep_are_pointed_out():
    frame = skewed(8000).assign(pred=lambda rows: (rows["pred"] / 4000) ** 2 * 3 / 1.2).query("pred < 1")
    found = assessed(frame, uses={"review_queue": QUEUE}, target=EVENT, model={"output": "probability"})
    assert "predicted_decile 1 (" in finding(found, "off-in-group").message


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"pred": lambda rows: rows["pred"] / 3000 * 0.9}, "looks-like-probability"),
        ({"pred": lambda rows: np.log(rows["pred"])}, "looks-like-log"),
        ({"pred": lambda rows: rows["pred"] * 1000}, "looks-like-thousands"),
        ({"cost": lambda rows: rows["cost"] * 1000}, "looks-like-thousands"),
        ({"pred": lambda rows: rows["pred"] * 100}, "looks-like-cents"),
        ({"pred": lambda rows: rows["pred"] - 300}, "negative-predictions"),
        ({"cost": lambda rows: rows["cost"].where(rows.index > 2, -50)}, "negative-amounts"),
    ],
)
def test_findings_that_inform(change, code):
    found = assessed(claims().assign(**change), uses={"cost_estimation": COST})
    assert [each.code for each in found.findings if each.code not in ("easy-mark", "off-in-group")] == [code]
    assert not blocks(found)


@pytest.mark.parametrize("value", [-431.77, 1876543.21])
def test_one_members_own_prior_cost_is_no_filler(value):
    frame = claims(2400).assign(member=lambda rows: rows.index // 12)
    frame.loc[:11, "prior"] = value
    uses = {"review_queue": QUEUE | {"require": [{"metric": "auc", "beats": "prior"}]}}
    assert blocks(assessed(frame, uses=uses, baselines=PRIOR, data={"cluster": "member"})) == []


def test_a_baseline_is_judged_on_rates_too():
    frame = claims(4000).assign(x=np.random.default_rng(2).uniform(0.05, 1, 4000))
    frame = frame.assign(prior=(3000 - frame["pred"]) * frame["x"], score=np.log(frame["pred"]))
    frame[["cost", "pred"]] = frame[["cost", "pred"]].mul(frame["x"], axis=0)
    baselines = PRIOR | {"score": {"column": "score", "output": "score"}}
    uses = {"pricing": {"require": [{"metric": "gini", "beats": "prior"}, *COST["require"]]}}
    found = assessed(frame, uses=uses, baselines=baselines, data={"exposure": "x"})
    assert blocks(found) == ["broken-baseline"]
    assert found.uses["pricing"].baselines["score"].differences["gini"].value == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("wrong", "codes"), [(0, ["leak"]), (5, [])])
def test_probabilities_that_hold_the_outcome_in_some_rows(wrong, codes):
    frame = skewed().assign(pred=lambda rows: (rows["pred"] / 4000).where(rows.index % 2 > 0, rows["event"]))
    frame.loc[frame.index[frame["event"] == 0][:wrong], "pred"] = 1
    spec = {"uses": {"review_queue": QUEUE}, "target": EVENT, "model": {"output": "probability"}}
    assert blocks(assessed(frame, **spec)) == codes


def test_a_fee_that_is_paid_in_most_rows_is_no_copy():
    random = np.random.default_rng(0)
    fee = random.lognormal(6, 0.8, 100).round()[random.integers(0, 100, 8000)]
    cost = np.where(random.random(8000) < 0.75, fee, fee * random.gamma(2, 1, 8000))
    frame = pd.DataFrame({"pred": 1.25 * fee, "cost": cost})
    assert blocks(assessed(frame, uses={"cost_estimation": COST})) == []


@pytest.mark.parametrize(("power", "factor", "raised"), [(0, 1, True), (1, 1, False), (1, 1.6, False)])
def test_rates_given_as_amounts_are_pointed_out(power, factor, raised):
    frame = claims().assign(years=np.random.default_rng(1).uniform(0.2, 1, 2000))
    frame = frame.eval(f"cost = cost * years\npred = {factor} * pred * years ** {power}")
    found = assessed(frame, data={"exposure": "years"})
    assert ("looks-like-rate" in [each.code for each in found.findings]) == raised


@pytest.mark.parametrize(
    ("prior", "metric", "broken"),
    [
        (lambda rows: rows["prior"].where(rows.index % 50 > 0, 0.01), "deviance", True),
        (lambda rows: rows["cost"].mean() / 12, "deviance", True),
        (lambda rows: rows["cost"].mean() / 12, "mae", False),
        (lambda rows: rows["cost"].mean(), "deviance", False),
    ],
)
def test_a_baseline_near_zero_is_no_rival_on_deviance(prior, metric, broken):
    uses = {
        "cost_estimation": {
            "require": [{"metric": metric, "beats": "prior"}, {"metric": "total_ratio", "between": [0.5, 2]}]
        }
    }
    baselines = {"prior": {"column": "prior", "output": "amount"}}
    found = assessed(claims().assign(prior=prior), uses=uses, baselines=baselines).findings
    assert [each.code for each in found if each.blocking] == ["broken-baseline"] * broken


@pytest.mark.parametrize("capacity", ["10%", 200])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_order_that_is_backwards_within_each_queue(capacity, sign):
    random = np.random.default_rng(0)
    site, own = np.repeat([0, 1, 2], [3000, 3400, 4000]), random.random(10_400)
    cost = 3000.0 * (random.random(10_400) < (0.02 + 0.1 * own) * 2.7**site)
    frame = pd.DataFrame({"site": site, "cost": cost, "pred": 10 * site + sign * own})
    use = {"capacity": capacity, "capacity_per": ["site"], "require": [{"metric": "auc", "at_least": 0.5}]}
    found = assessed(frame, model={"output": "score"}, uses={"review_queue": use})
    assert found.uses["review_queue"].requirements[0].verdict == "pass"
    assert [each.code for each in found.findings if each.blocking] == ["reversed"] * (sign < 0)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_baseline_on_the_wrong_rows_is_pointed_out(shuffled):
    frame = claims().assign(prior=lambda rows: np.roll(rows["prior"], shuffled))
    uses = {
        "cost_estimation": {
            "require": [{"metric": "mae", "beats": "prior"}, {"metric": "total_ratio", "between": [0.5, 2]}]
        }
    }
    found = assessed(frame, uses=uses, baselines={"prior": {"column": "prior", "output": "amount"}}).findings
    assert any("is on its own row" in each.message for each in found) == shuffled


@pytest.mark.parametrize("size", [{"capacity": 200}, {"cutoff": 9000}])
@pytest.mark.parametrize("events", [0, 3])
def test_a_queue_with_hardly_an_event_is_reversed(size, events):
    frame = claims(8000).sort_values("cost", ignore_index=True)
    frame.loc[[*range(200 - events), *range(8000 - events, 8000)], "pred"] = 9000 + np.arange(200)
    found = assessed(frame, uses={"review_queue": {"require": [{"metric": "auc", "at_least": 0.55}]} | size})
    assert (found.verdict, [each.code for each in found.findings if each.blocking]) == (
        "inconclusive",
        ["reversed"],
    )


def test_a_queue_of_nobody_blocks_and_one_that_loses_money_is_pointed_out():
    def codes(**keys):
        found = assessed(
            claims(), uses={"review_queue": {"require": [{"metric": "auc", "at_least": 0.55}], **keys}}
        )
        return found.verdict, [each.code for each in found.findings]

    assert codes(cutoff=1e6) == ("inconclusive", ["no-skill"])
    economics = {"cost_per_review": 5000, "effectiveness": "10%"}
    assert codes(capacity="10%", economics=economics) == ("pass", ["negative-value"])

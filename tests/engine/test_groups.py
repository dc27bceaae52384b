"""Tests by group: screens, noise, deciles, exceptions and ratios, and the advice where they are unsettled."""

import re

import numpy as np
import pandas as pd
import pytest

from governance import DataError
from tests.support import COST, QUEUE, assessed, claims

BALANCE = {"metric": "total_ratio", "between": [0.95, 1.05]}
BY_ZONE = BALANCE | {"per": "zone"}
PRIOR = {"prior": {"column": "prior", "output": "amount"}}


def zones(rows=4000, count=20, seed=0, **factors):
    """An exact model, but for the zones that are given a factor."""
    random = np.random.default_rng(seed)
    risk, zone = random.uniform(200, 2000, rows), np.array([f"z{at % count}" for at in range(rows)], object)
    off = np.array([factors.get(each, 1) for each in zone])
    return pd.DataFrame({"zone": zone, "pred": risk * off, "cost": risk * random.gamma(4, 1 / 4, rows)})


def cost_use(frame, require=(), screen=(), data=None, use="cost_estimation", settings=None, **spec):
    section = {"require": [*require, *COST["require"]]} | ({"screen": list(screen)} if screen else {})
    data = {"segments": ["zone"]} | (data or {})
    return assessed(frame, uses={use: section | (settings or {})}, data=data, **spec).uses[use]


def test_noise_fails_neither_a_screen_nor_a_requirement():
    found = cost_use(zones(), [BY_ZONE], [BY_ZONE])
    assert any(abs(each.measured.value - 1) > 0.05 for each in found.requirements[0].groups.values())
    assert (found.requirements[0].verdict, found.screens[0].verdict) == ("inconclusive", "clear")
    screened = cost_use(zones(), screen=[BY_ZONE])
    assert screened.verdict == "pass"
    assert "proves nothing" in " ".join(screened.unproven)


@pytest.mark.parametrize("factor", [0.7, 1.4])
@pytest.mark.parametrize("kind", ["require", "screen"])
def test_a_miss_beyond_chance_fails(factor, kind):
    found = cost_use(zones(z7=factor), **{kind: [BY_ZONE]})
    result = (found.screens or found.requirements)[0]
    assert [label for label, each in result.groups.items() if each.verdict == "fail"] == ["z7"]
    assert (found.verdict, found.reasons) == ("fail", (result.reason,))


def test_chance_is_allowed_for_over_all_groups_and_all_screens():
    def verdict(screens):
        return cost_use(zones(count=2), screen=screens).screens[0].verdict

    def upper_bound(confidence):
        groups = cost_use(zones(count=2), [BY_ZONE | {"confidence": confidence}]).requirements[0].groups
        return min(each.measured.high for each in groups.values())

    between = [
        BY_ZONE | {"between": [(upper_bound(lower) + upper_bound(higher)) / 2, 2]}
        for lower, higher in ((0.95, 0.975), (0.975, 0.9875))
    ]
    wide = BY_ZONE | {"between": [0.1, 10]}
    assert [verdict(between[:1]), verdict(between[1:]), verdict([between[1], wide])] == [
        "clear",
        "fail",
        "clear",
    ]


def test_with_no_confidence_a_miss_is_a_miss():
    found = cost_use(zones(), [BY_ZONE], [BY_ZONE], confidence="none")
    assert (found.requirements[0].verdict, found.screens[0].verdict) == ("fail", "fail")


def test_a_screen_with_no_interval_at_all_is_inconclusive():
    assert cost_use(zones(400), screen=[BY_ZONE]).verdict == "inconclusive"
    frame = zones(count=4)
    frame.loc[:19, "zone"] = "thin"
    found = cost_use(frame, screen=[BY_ZONE])
    assert found.verdict == "pass"
    assert "Too small to tell: thin." in " ".join(found.unproven)


@pytest.mark.parametrize(
    "zone", [lambda rows: None, lambda rows: "one", lambda rows: rows["zone"].where(rows["zone"] == "z0")]
)
@pytest.mark.parametrize("kind", ["require", "screen"])
def test_a_test_by_group_needs_two_groups(zone, kind):
    found = cost_use(zones().assign(zone=zone), **{kind: [BY_ZONE | {"between": [0.5, 2]}]})
    assert found.verdict == "inconclusive"
    assert "needs two groups" in found.reasons[0]


def test_a_group_with_no_weight_does_not_vanish():
    frame = zones(count=3, z1=3).assign(w=lambda rows: 1 * (rows["zone"] != "z1"))
    found = cost_use(frame, [BY_ZONE | {"between": [0.5, 2]}], data={"weight": "w"})
    assert (found.verdict, found.requirements[0].groups["z1"].measured.value) == ("inconclusive", None)


def test_an_excepted_group_is_left_out_and_listed_with_its_share():
    found = cost_use(zones(count=4, z1=3), [BY_ZONE | {"between": [0.8, 1.2], "except": ["z1", "z9"]}])
    assert (found.verdict, sorted(found.requirements[0].groups)) == ("pass", ["z0", "z2", "z3"])
    assert "z1 (25% of cases) and 'z9' (no such group is in this data): excepted" in " ".join(found.unproven)
    everything = cost_use(zones(count=2), [BY_ZONE | {"except": ["z0", "z1"]}])
    assert everything.verdict == "inconclusive"


@pytest.mark.parametrize(("own", "strays", "verdict"), [(0.7, 30, "fail"), (1, 30, "pass")])
def test_strays_counted_in_with_a_group_do_not_change_its_verdict(own, strays, verdict):
    frame = zones(1001, count=2, z1=own)
    frame = pd.concat([frame, frame[:5].assign(zone="stray", pred=1000 * strays, cost=[1, 2, 3, 4, 5])])
    found = cost_use(frame, [BY_ZONE | {"between": [0.85, 1.15], "except": ["stray"]}])
    host, counted = found.segments["zone"]["z1"], frame[frame["zone"] != "z0"]
    assert found.requirements[0].verdict == verdict
    assert (host.rows, host.includes, found.segments["zone"]["stray"].counted_in) == (505, 1, "z1")
    assert found.requirements[0].groups["z1"].measured.value == pytest.approx(
        counted["pred"].sum() / counted["cost"].sum()
    )


def test_deciles_hold_equal_exposure_by_predicted_rate():
    frame = zones(5000).assign(x=np.random.default_rng(1).choice([0.25, 1], 5000))
    frame = frame.assign(rate=frame["pred"], pred=frame["pred"] * frame["x"], cost=frame["cost"] * frame["x"])
    found = cost_use(
        frame, screen=[BALANCE | {"per": "predicted_decile"}], data={"exposure": "x"}, use="pricing"
    )
    falling = frame.sort_values("rate", ascending=False)
    decile = 10 - ((falling["x"].cumsum() - falling["x"]) * 10 / falling["x"].sum() + 1e-9).astype(int)
    sums, groups = falling.groupby(decile)[["pred", "cost", "x"]].sum(), found.segments["predicted_decile"]
    assert list(groups) == [str(number) for number in range(1, 11)]
    balances = [
        (each.balance.expected, each.balance.actual, each.balance.exposure) for each in groups.values()
    ]
    assert np.array(balances) == pytest.approx(sums.to_numpy())
    assert [band.balance for band in found.cost.deciles] == [each.balance for each in groups.values()]


def test_deciles_keep_ties_together():
    frame = zones().assign(pred=lambda rows: rows["pred"] // 600 * 600 + 300)
    groups = cost_use(frame, screen=[BALANCE | {"per": "predicted_decile"}]).segments["predicted_decile"]
    assert [each.rows for each in groups.values()] == frame.groupby("pred").size().tolist()


def test_each_group_says_whether_its_gap_is_chance():
    groups = cost_use(zones(z7=0.6)).segments["zone"]
    assert [label for label, each in groups.items() if each.balance.beyond_chance] == ["z7"]
    assert [label for label, each in groups.items() if "total_ratio" in each.stands_out] == ["z7"]


def test_a_margin_in_percent_is_a_share_of_the_baselines_value():
    def result(**test):
        return cost_use(claims().assign(zone=1), [{"metric": "mae", **test}], baselines=PRIOR).requirements[0]

    errors = claims().pipe(
        lambda rows: [(rows[each] - rows["cost"]).abs().mean() for each in ("pred", "prior")]
    )
    lead = result(beats="prior", by="1%")
    assert (lead.test, lead.measured.value) == ("beats prior by 1%", pytest.approx(1 - errors[0] / errors[1]))
    margins = (lead.measured.low - 0.001, lead.measured.low + 0.001, lead.measured.value + 0.001)
    assert [result(beats="prior", by=f"{100 * each}%").verdict for each in margins] == [
        "pass",
        "inconclusive",
        "fail",
    ]


def chosen(frame, **test):
    ratio = {"metric": "selection_rate", "at_least": 0.8, "per": "region", "relative_to": "north"} | test
    data = {"segments": ["region"], "need": {"column": "ill", "positive": 1, "definition": "In poor health"}}
    frame = frame.assign(ill=1 * (frame["prior"] > 1000))
    return assessed(frame, uses={"review_queue": QUEUE | {"require": [ratio]}}, data=data).uses[
        "review_queue"
    ]


def test_a_ratio_between_groups_is_judged():
    frame = claims(30_000)
    assert chosen(frame).verdict == "pass"
    assert "Parity" not in " ".join(chosen(frame).unproven)
    frame["pred"] *= np.where(frame["region"] == "west", 0.9, 1)
    rates = (frame["pred"].rank(ascending=False) <= 3000).groupby(frame["region"]).mean()
    groups = chosen(frame).requirements[0].groups
    assert {label: each.verdict for label, each in groups.items()} == {"west": "fail", "south": "pass"}
    assert groups["west"].measured.value == pytest.approx(rates["west"] / rates["north"], rel=1e-3)


def test_a_reference_must_exist_and_have_figures():
    with pytest.raises(DataError, match="Did you mean 'north'"):
        chosen(claims(), relative_to="nroth")
    frame = claims()
    frame.loc[:4, "region"] = "few"
    assert chosen(frame, relative_to="few").verdict == "inconclusive"


def test_need_is_set_against_the_score_in_each_group():
    frame = claims(5000).assign(pred=lambda rows: rows["pred"] + rows.index * 1e-7)
    wanted = (
        (frame["prior"] > 1000).groupby([frame["region"], pd.qcut(frame["pred"], 5)], observed=True).mean()
    )
    for label, bands in chosen(frame).need_by_score["region"].items():
        assert [band.observed.value for band in bands] == pytest.approx(wanted[label].tolist())


def rows_asked_for(result):
    return int(re.search(r"About ([\d,]+) rows", result.reason)[1].replace(",", ""))


@pytest.mark.parametrize("per", [{}, {"per": "zone"}])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_rows_asked_for_settle_it(per, weighted):
    frame = zones(900, count=10).assign(zone=lambda rows: np.where(rows["zone"] == "z0", "few", "many"))
    frame["pred"] *= frame.groupby("zone")["cost"].transform("sum") / frame.groupby("zone")["pred"].transform(
        "sum"
    )
    frame = pd.concat([frame.assign(w=1), *[frame.assign(w=0)] * 9 * weighted])
    spec = {"require": [{"metric": "total_ratio", "between": [0.98, 1.02]} | per], "data": {"weight": "w"}}
    result = cost_use(frame, **spec).requirements[0]
    times = -(-rows_asked_for(result) // len(frame))
    assert ("few needs the most" in result.reason) == bool(per)
    assert cost_use(pd.concat([frame] * times), **spec).requirements[0].verdict == "pass"
    assert cost_use(pd.concat([frame] * (times // 4)), **spec).requirements[0].verdict == "inconclusive"


def test_the_cap_and_load_advised_settle_it():
    random = np.random.default_rng(0)
    frame = zones(20_000).assign(cost=lambda rows: rows["pred"] * random.pareto(1.6, 20_000))
    frame["pred"] *= frame["cost"].sum() / frame["pred"].sum()
    test = {"metric": "total_ratio", "between": [0.95, 1.05]}
    reason = cost_use(frame, [test]).requirements[0].reason
    settings = dict(re.findall(r"'(large_loss_\w+): ([^']+)'", reason))
    assert "require capped_total_ratio in its place" in reason
    assert cost_use(frame, [test | {"metric": "capped_total_ratio"}], settings=settings).verdict == "pass"
    assert (
        "under the declared cap and load" in cost_use(frame, [test], settings=settings).requirements[0].reason
    )


def sparse_zones(claims_in_z0):
    """Each zone of 1,000 rows expects about 300 claims."""
    frame = zones(10_000, count=10)
    claimed = np.random.default_rng(5).random(10_000) < frame["pred"] / 3600
    claimed[frame.index[claimed & (frame["zone"] == "z0")][claims_in_z0:]] = False
    return frame.assign(event=1 * claimed, cost=claimed * frame["cost"] / frame["pred"] * 3600)


@pytest.mark.parametrize("seen", [0, 2, 8, 25])
@pytest.mark.parametrize("kind", ["require", "screen"])
def test_a_group_with_far_too_few_claims_is_not_too_small_to_tell(seen, kind):
    found = cost_use(sparse_zones(seen), **{kind: [BY_ZONE]})
    assert (found.verdict, (found.screens or found.requirements)[0].groups["z0"].verdict) == ("fail", "fail")


def test_nor_is_one_with_no_events_or_one_that_is_never_chosen():
    def verdict(frame, test):
        uses = {"review_queue": QUEUE | {"screen": [test | {"per": "zone"}]}}
        target = {"column": "event", "positive": 1, "unit": None, "high_cost_threshold": None}
        spec = {"target": target, "model": {"output": "probability"}, "data": {"segments": ["zone"]}}
        return assessed(frame.assign(pred=frame["pred"] / 3600), uses=uses, **spec).verdict

    sound, balance = sparse_zones(1000), {"metric": "event_ratio", "between": [0.8, 1.2]}
    parity = {"metric": "selection_rate", "at_least": 0.8, "relative_to": "z1"}
    passed_over = sound.assign(pred=sound["pred"] * np.where(sound["zone"] == "z0", 0.8, 1))
    assert [verdict(sound, balance), verdict(sound, parity)] == ["pass", "pass"]
    assert [verdict(sparse_zones(0), balance), verdict(passed_over, parity)] == ["fail", "fail"]


@pytest.mark.parametrize("tail", [1.3, 3])
def test_counts_seldom_fail_an_exact_model_in_thin_groups(tail):
    def fails(seed):
        random, frame = np.random.default_rng(seed), zones(6000, count=60)
        claimed = np.random.default_rng(seed + 1000).random(6000) < frame["pred"] / 10_000
        frame["cost"] = claimed * 10_000 * (tail - 1) * random.pareto(tail, 6000)
        return (
            cost_use(frame, screen=[BALANCE | {"between": [1, 1], "per": "zone"}]).screens[0].verdict
            == "fail"
        )

    assert sum(map(fails, range(20))) <= 1


def test_small_groups_can_be_excepted_without_their_names():
    frame = zones(count=2)
    frame.loc[:19, "zone"] = [f"stray {at // 4}" for at in range(20)]
    test = BY_ZONE | {"between": [0.8, 1.2]}
    assert "To leave (small groups) unproven" in cost_use(frame, [test]).reasons[0]
    assert cost_use(frame, [test | {"except": ["(small groups)"]}]).verdict == "pass"


def fleet(rows, factor, seed=0, **columns):
    """A book with a tenth of its policies claiming, and one small group whose prices are multiplied."""
    random = np.random.default_rng(seed)
    cost = (random.random(20_000) < 0.1) * random.lognormal(6, 1.5, 20_000)
    zone = np.where(np.arange(20_000) < rows, "fleet", np.resize(["a", "b"], 20_000))
    pred = 0.1 * np.exp(6 + 1.5**2 / 2) * random.uniform(0.9, 1.1, 20_000)
    return pd.DataFrame(
        {"zone": zone, "cost": cost, "pred": pred * np.where(zone == "fleet", factor, 1)} | columns
    )


def capped_screen(frame, **data):
    screen = [{"metric": "capped_total_ratio", "between": [0.8, 1.2], "per": "zone"}]
    settings = {"large_loss_cap": 10_000, "large_loss_load": "15%"}
    return cost_use(frame, screen=screen, settings=settings, data=data)


@pytest.mark.parametrize("rows", [150, 300])
@pytest.mark.parametrize("data", [{}, {"weight": "w"}, {"cluster": "pair"}])
def test_a_small_group_priced_far_too_high_fails_under_a_cap(rows, data):
    frame = fleet(rows, 25, w=2.0, pair=np.arange(20_000) // 2)
    assert capped_screen(frame, **data).screens[0].groups["fleet"].verdict == "fail"


def test_so_does_one_whose_few_claims_are_far_too_large():
    frame = fleet(100, 1, w=np.resize([1, 1.01], 20_000))
    frame.loc[:99, "cost"] = [50_000] * 12 + [0] * 88
    assert capped_screen(frame, weight="w").screens[0].groups["fleet"].verdict == "fail"


def test_a_sound_small_group_does_not_fail_under_a_cap():
    assert all(capped_screen(fleet(150, 1, seed)).screens[0].verdict == "clear" for seed in range(10))


def test_a_group_outside_a_clear_screen_is_named():
    found = capped_screen(fleet(150, 3))
    value = found.screens[0].groups["fleet"].measured.value
    assert found.screens[0].verdict == "clear"
    assert f"Outside its limits in this sample: fleet ({value:.2f})" in found.unproven[0]


def test_a_ratio_typed_as_bare_percentages_is_pointed_out():
    assert "write 85% with its sign" in cost_use(zones(), [BALANCE | {"between": [85, 115]}]).reasons[0]


@pytest.mark.parametrize("scored", [0, 5])
@pytest.mark.parametrize("data", [{}, {"cluster": "pair"}])
def test_a_group_that_is_priced_at_nothing_fails(scored, data):
    frame = zones(count=10).assign(pair=np.arange(4000) // 20)
    frame.loc[frame.index[frame["zone"] == "z0"][scored:], "pred"] = 0
    assert cost_use(frame, screen=[BY_ZONE], data=data).screens[0].groups["z0"].verdict == "fail"


def test_a_group_that_is_never_chosen_fails_against_a_baseline():
    frame = claims(6000).assign(pred=lambda rows: rows["pred"] * (rows["region"] != "west"))
    screen = {"metric": "capture", "no_worse_than": "prior", "by": "3%", "per": "region"}
    uses = {"review_queue": QUEUE | {"screen": [screen]}}
    found = assessed(frame, uses=uses, baselines=PRIOR, data={"segments": ["region"]}).uses["review_queue"]
    assert {label: each.verdict for label, each in found.screens[0].groups.items()} == {
        "west": "fail",
        "north": "clear",
        "south": "clear",
    }


@pytest.mark.parametrize("kind", ["two heavy rows", "reversals"])
def test_nor_does_one_that_the_cap_alone_does_not_bound(kind):
    def verdict(seed):
        frame, random = fleet(600, 1, seed, w=1.0), np.random.default_rng(seed)
        if kind == "reversals":
            frame.loc[:599, "cost"] = random.choice([10_000, -10_000, 0], 600, p=[0.1054, 0.0946, 0.8])
        else:
            frame.loc[:1, ["w", "pred"]] = 20, 5750
            frame.loc[:1, "cost"] = 10_000 * random.integers(0, 2, 2)
        return capped_screen(frame, weight="w").screens[0].verdict

    assert [verdict(seed) for seed in range(15)] == ["clear"] * 15


def probabilities(screen, pred=None, event=None):
    """The screen's verdict by zone, for an exact model but for what is given for z0."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"zone": np.resize(["z0", "z1", "z2"], 6000), "pred": random.uniform(0.01, 0.4, 6000)}
    )
    frame["event"] = 1 * (random.random(6000) < frame["pred"])
    for column, values in (("pred", pred), ("event", event)):
        if values is not None:
            frame.loc[frame["zone"] == "z0", column] = values
    uses = {"review_queue": QUEUE | {"screen": [screen | {"per": "zone"}]}}
    target = {"column": "event", "positive": 1, "unit": None, "high_cost_threshold": None}
    found = assessed(
        frame, uses=uses, target=target, model={"output": "probability"}, data={"segments": ["zone"]}
    )
    return found.uses["review_queue"].screens[0].verdict


@pytest.mark.parametrize(
    ("screen", "spoilt"),
    [
        ({"metric": "log_loss", "at_most": 0.6}, {"pred": 0}),
        ({"metric": "lift", "at_least": 1.2}, {"pred": 0.001}),
        ({"metric": "brier", "at_most": 0.2}, {"pred": 0.6, "event": 1 * (np.arange(2000) < 10)}),
        (
            {"metric": "event_ratio", "at_most": 1.25, "relative_to": "z1"},
            {"event": 1 * (np.arange(2000) < 10)},
        ),
    ],
)
def test_a_large_group_that_the_model_leaves_with_no_interval_is_not_passed_over(screen, spoilt):
    assert [probabilities(screen), probabilities(screen, **spoilt)] == ["clear", "inconclusive"]


def test_one_that_has_as_few_events_as_it_should_is():
    screen = {"metric": "event_ratio", "between": [0.8, 1.25]}
    assert probabilities(screen, pred=0.004, event=1 * (np.arange(2000) < 5)) == "clear"


def test_nor_is_one_whose_figures_are_withheld_for_its_lack_of_claims():
    screen = {"metric": "mean_error", "between": [-100, 100], "per": "zone"}
    verdicts = [cost_use(sparse_zones(seen), screen=[screen]).screens[0].verdict for seen in (1000, 2)]
    assert verdicts == ["clear", "inconclusive"]


@pytest.mark.parametrize(
    ("mark", "verdict"), [("NULL", "inconclusive"), ("#N/A", "inconclusive"), ("NA", "pass")]
)
def test_a_mark_for_a_missing_label_is_no_second_group(mark, verdict):
    frame = zones(count=2).assign(zone=lambda rows: np.resize(["coast", mark], len(rows)))
    assert cost_use(frame, [BY_ZONE | {"between": [0.8, 1.2]}]).verdict == verdict


@pytest.mark.parametrize(
    "names", [("1.0", "2.0", "3.0"), ("31/01/2025", "28/02/2025", "31/03/2025"), ("TRUE", "FALSE", "Unknown")]
)
def test_a_group_may_be_named_as_the_data_spells_it(names):
    frame = zones(9000, 3, z0=0.6).replace({"zone": dict(zip(("z0", "z1", "z2"), names, strict=True))})
    wide = BY_ZONE | {"between": [0.8, 1.2]}
    excepted, relative = cost_use(
        frame, [wide | {"except": [names[0]]}, wide | {"relative_to": names[1]}]
    ).requirements[:2]
    assert (excepted.verdict, relative.verdict, len(relative.groups)) == ("pass", "fail", 2)


def test_no_other_group_answers_to_a_date_with_two_readings_or_to_missing():
    days = {"z0": "02/01/2026", "z1": "15/01/2026", "z2": "20/01/2026"}
    wide = BY_ZONE | {"between": [0.8, 1.2]}
    frame = zones(9000, 3, z0=1.8).replace({"zone": days})
    assert cost_use(frame, [wide | {"except": ["01/02/2026"]}]).requirements[0].verdict == "fail"
    frame = zones(9000, 2).replace({"zone": {"z0": None}})
    assert cost_use(frame, [wide | {"relative_to": "(Missing)"}]).requirements[0].verdict == "inconclusive"

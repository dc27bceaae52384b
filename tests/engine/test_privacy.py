"""Nobody can be read from what is logged: ids and amounts are planted, and then looked for."""

import json
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from governance import check
from tests.support import COST, QUEUE, assessed, claims, write_spec

PRIOR = {"prior": {"column": "prior", "output": "amount"}}
CAP = 3000
ECONOMICS = {"economics": {"cost_per_review": 10, "effectiveness": "20%"}}


def members(seed, months):
    """Sparse claims with amounts that no sum of others matches, and columns that single people out."""
    random = np.random.default_rng(seed)
    people = int(random.choice([60, 205, 700]))
    person = np.repeat(np.arange(people), months)
    rows, risk = len(person), random.uniform(200, 2000, len(person))
    claimed = random.random(rows) < risk / random.choice([3000, 15_000]) / months
    town = (random.pareto(0.8, people) * 2).astype(int).clip(max=40)
    plan = random.choice(["gold", "silver"], people)
    return pd.DataFrame(
        {
            "member": [f"M{70100 + each}" for each in person],
            "cost": claimed * random.lognormal(7, 1, rows),
            "pred": risk.round(int(random.choice([6, 0]))),
            "prior": np.full(rows, 900.0),
            "town": town[person],
            "county": town[person] % 3,
            "plan": plan[person],
            "plan_before": np.where(np.arange(people) < 2, "gold", plan)[person],
            "sex": np.where(person == 7, "X", np.where(person % 2, "F", "M")),
            "contact": [f"Contact {each}" if each % 2 else None for each in person],
        }
    )


def totals_of_amounts(found, total):
    """Every sum of observed amounts that the assessment gives away, under whichever figure."""
    sums = [0, total]
    for use in found.uses.values():
        groups = chain.from_iterable(column.values() for column in use.segments.values())
        sums += [each.balance.actual for each in groups if each.balance]
        if use.cost:
            lifted = 1 + (use.settings.large_loss_load or 0)
            for bands in (use.cost.deciles, *use.cost.double_lift.values()):
                own = [
                    each.observed.value * each.rows / lifted
                    for each in bands
                    if each.observed.value is not None
                ]
                sums += [*own, *np.cumsum(own), *np.cumsum(own[::-1])]
        if use.queue:
            sums.append(use.metrics["amount_capture"].value * total)
            sums += [share * total for share in use.queue.model.amounts] if use.queue.model else []
    return np.array(sums)


def sums_by_metric(found, frame):
    """Those that follow from a group's metrics, for someone who knows its predictions."""
    sums = []
    for use in found.uses.values():
        for column, groups in use.segments.items():
            for label, group in groups.items():
                if group.rows and not group.includes and column in frame:
                    own = frame[frame[column].fillna("(missing)").astype(str) == label]
                    if (ratio := group.metrics.get("total_ratio")) and ratio.value:
                        sums.append(own["pred"].sum() / ratio.value)
                    if (net := group.metrics.get("net_value")) and net.value is not None:
                        sums.append(
                            (net.value + 10 * group.metrics["selection_rate"].value * group.rows) / 0.2
                        )
    return np.array(sums)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("months", [1, 12])
def test_no_amount_can_be_read_directly_or_by_subtraction(seed, months):
    frame = members(seed, months)
    loaded = {"large_loss_cap": CAP, "large_loss_load": "10%"} if seed % 2 else {}
    uses = {
        "review_queue": QUEUE | ECONOMICS | {"capacity": "30%"},
        "cost_estimation": COST,
        "pricing": COST | loaded,
    }
    data = {"segments": ["town", "county", "plan", "plan_before", "sex", "contact"]}
    found = assessed(
        frame, uses=uses, baselines=PRIOR, data=data | ({"cluster": "member"} if months > 1 else {})
    )
    sums = np.concatenate((totals_of_amounts(found, frame["cost"].sum()), sums_by_metric(found, frame)))
    # The whole sample's own metrics are exempt, and they give what exceeds the cap in all.
    excess = (frame["cost"] - CAP).clip(lower=0)
    secrets = [frame["cost"].groupby(frame["member"]).sum()]
    if (excess.groupby(frame["member"]).sum() > 0).sum() > 2:
        secrets.append(excess.groupby(frame["member"]).sum())
    differences = np.unique(np.abs(sums[:, None] - sums))
    for own in (each[each > 0].to_numpy() for each in secrets):
        pairs = np.concatenate((own, (own[:, None] + own)[np.triu_indices(len(own), 1)]))
        nearest = differences[np.searchsorted(differences, pairs - 1e-8).clip(max=len(differences) - 1)]
        assert not np.isclose(nearest, pairs, rtol=0, atol=1e-8).any()


@pytest.mark.parametrize("seed", range(3))
def test_no_file_names_a_person(seed):
    test = {"metric": "total_ratio", "between": [0.1, 10], "per": "member"}
    uses = {"cost_estimation": {"require": [*COST["require"], test], "screen": [test | {"per": "contact"}]}}
    spec = write_spec(uses=uses, data={"cluster": "member", "segments": ["member", "contact"]})
    result = check(spec, data=members(seed, 12), tracking=False, out="out")
    written = [path.read_text() for path in Path("out").iterdir()]
    assert len(written) >= 2
    assert result.assessment.uses["cost_estimation"].requirements[-1].verdict == "inconclusive"
    assert not any("M701" in text or "Contact " in text for text in [*written, str(result)])


def regions(*sizes, **spec):
    frame = claims(2000).assign(region=lambda rows: np.where(rows.index % 3, "north", "south"))
    frame.loc[: sum(sizes) - 1, "region"] = np.repeat([f"small {at}" for at in range(len(sizes))], sizes)
    return frame, assessed(frame, data={"segments": ["region"]}, **spec).uses["cost_estimation"].segments[
        "region"
    ]


def test_small_groups_are_pooled_and_named_only_if_they_are_few():
    frame, groups = regions(4, 4, 4)
    pool, own = groups["(small groups)"], frame[:12]
    assert (pool.rows, pool.includes, groups["small 0"].rows, groups["small 0"].counted_in) == (
        12,
        3,
        None,
        "(small groups)",
    )
    assert pool.metrics["total_ratio"].value == pytest.approx(own["pred"].sum() / own["cost"].sum())
    assert list(regions(3, 3, 3, 3)[1]) == ["north", "south", "(small groups)"]


def test_a_pool_that_is_still_small_joins_the_smallest_group():
    frame, groups = regions(1, 1)
    assert {label: each.includes for label, each in groups.items() if each.rows} == {"north": 0, "south": 2}
    assert groups["south"].rows == (frame["region"] != "north").sum()


def test_deciles_give_way_to_a_declared_segment():
    frame = claims(60).sort_values("pred").assign(region=["low"] * 30 + ["high"] * 30)
    found = assessed(frame, uses={"cost_estimation": COST}, data={"segments": ["region"]})
    assert [each.rows for each in found.uses["cost_estimation"].segments["region"].values()] == [30, 30]


def test_one_members_twelve_months_are_a_small_group():
    frame = claims(2400).assign(member=lambda rows: rows.index // 12, month=lambda rows: rows.index % 12)
    frame.loc[:11, "region"] = "one member"
    found = assessed(frame, data={"cluster": "member", "segments": ["region"], "period": "month"})
    assert found.uses["cost_estimation"].segments["region"]["one member"].rows is None
    assert [each.rows for each in found.uses["cost_estimation"].segments["month"].values()] == [200] * 12
    assert "one member" not in json.dumps(found.to_dict()["reference"])


def test_a_groups_only_row_in_the_queue_keeps_its_amount_to_itself():
    frame = claims().sort_values("pred", ignore_index=True)
    frame.loc[[*range(20), 1999], "region"] = "few"
    groups = assessed(frame, data={"segments": ["region"]}).uses["review_queue"].segments["region"]
    withheld = [label for label, each in groups.items() if each.metrics["amount_capture"].value is None]
    assert len(withheld) == 2  # or it would be the whole less the others
    assert "few" in withheld
    assert groups["few"].metrics["precision"].value is None


@pytest.mark.parametrize("load", [{}, {"large_loss_load": "1%"}])
def test_an_error_less_its_capped_twin_gives_away_no_large_loss(load):
    frame = claims(3000).assign(cost=lambda rows: rows["cost"].clip(upper=4000))
    for region, count in (("north", 1), ("south", 20), ("west", 40)):
        frame.loc[frame.index[frame["region"] == region][:count], "cost"] = 9000
    uses = {"cost_estimation": COST | {"large_loss_cap": 5000} | load}
    groups = (
        assessed(frame, uses=uses, data={"segments": ["region"]}).uses["cost_estimation"].segments["region"]
    )

    def shown(metric):
        return sorted(label for label, each in groups.items() if each.metrics[metric].value is not None)

    assert shown("capped_rmse") == shown("mae") == ["north", "south", "west"]
    # A second group's go too, or north's would be the whole less the rest.
    assert shown("rmse") == shown("r2") == shown("deviance") == ["south"]


def seldom_queued(queued, others, **test):
    """The queue's result where so many of the west's people are chosen. `test` is one on capture."""
    frame = claims(3000).eval("event = 1 * (cost > 1500)")
    frame["region"] = np.resize(["west", "north", "south", "east"][: 1 + others], 3000)
    west = frame.index[frame["region"] == "west"]
    frame.loc[west, "pred"] = np.where(np.arange(len(west)) < queued, 9000, frame.loc[west, "pred"] / 10)
    target = {"column": "event", "positive": 1, "unit": None, "high_cost_threshold": None}
    by_region = {"require": [{"metric": "capture", "per": "region", "except": ["west"]} | test]}
    spec = {"model": {"output": "score"}, "data": {"segments": ["region"]}, "target": target}
    queue = QUEUE | (by_region if test else {})
    return assessed(frame, uses={"review_queue": queue}, **spec).uses["review_queue"]


@pytest.mark.parametrize(("queued", "others", "withheld"), [(0, 2, 0), (1, 2, 2), (2, 1, 2), (3, 1, 0)])
def test_the_outcomes_of_a_groups_few_queued_people_are_withheld(queued, others, withheld):
    groups = seldom_queued(queued, others).segments["region"]
    assert sum(each.metrics["capture"].value is None for each in groups.values()) == withheld
    assert (groups["west"].metrics["lift"].value is None) == (queued < 3)
    assert groups["west"].metrics["selection_rate"].value == pytest.approx(queued * (1 + others) / 3000)


@pytest.mark.parametrize(
    ("others", "test", "own_figures", "tested_figures"),
    [
        (2, {"at_least": 0.05}, 1, 1),
        (3, {"at_least": 0.05}, 2, 2),
        (2, {"at_least": 0.5, "relative_to": "north"}, 0, 1),
        (3, {"at_least": 0.5, "relative_to": "north"}, 2, 1),
    ],
)
def test_nor_do_they_follow_from_a_test_on_the_other_groups(others, test, own_figures, tested_figures):
    found = seldom_queued(1, others, **test)
    groups, tested = found.segments["region"].values(), found.requirements[0].groups.values()
    assert sum(each.metrics["capture"].value is not None for each in groups) == own_figures
    assert sum(each.measured.value is not None for each in tested) == tested_figures
    assert found.verdict == "pass"


def by_thirds(rows=3000):
    return claims(rows).assign(region=np.resize(["west", "north", "south"], rows))


@pytest.mark.parametrize("few", ["in its queue", "where the queues differ", None])
def test_a_lead_over_a_baseline_gives_away_nobody(few):
    frame = by_thirds()
    west = frame["region"] == "west"
    if few == "in its queue":
        frame["prior"] = frame["prior"].mask(west, 1.0 + frame["pred"] / 100).mask(frame.index == 0, 9000)
    elif few:
        frame["pred"] = frame["prior"] = frame["pred"].mask(west, frame["pred"] + 5000 * (frame.index < 90))
        frame.loc[west & (frame.index >= 90), ["pred", "prior"]] /= 10
        frame["prior"] = frame["prior"].where(west, claims(3000)["prior"]).mask(frame.index == 0, 1)
    screen = [{"metric": "net_value", "no_worse_than": "prior", "by": 1e7, "per": "region"}]
    spec = {"baselines": PRIOR, "data": {"segments": ["region"]}}
    found = assessed(frame, uses={"review_queue": QUEUE | ECONOMICS | {"screen": screen}}, **spec)
    groups = found.uses["review_queue"].screens[0].groups
    withheld = [label for label, each in groups.items() if each.measured.value is None]
    assert (len(withheld), "west" in withheld) == ((2, True) if few else (0, False))


@pytest.mark.parametrize(("short", "withheld"), [(0, 0), (2, 2), (3, 0)])
@pytest.mark.parametrize("side", [1, -1])
def test_mae_beside_the_mean_error_gives_away_no_error(short, withheld, side):
    frame = by_thirds()
    west = frame.index[frame["region"] == "west"]
    frame.loc[west, "pred"] = frame.loc[west, "cost"] * (1 + side * np.where(west < 3 * short, -0.3, 0.3))
    found = assessed(frame, uses={"cost_estimation": COST}, data={"segments": ["region"]})
    groups = found.uses["cost_estimation"].segments["region"]
    assert sum(each.metrics["mae"].value is None for each in groups.values()) == withheld
    assert (groups["west"].metrics["mae"].value is None) == bool(withheld)


@pytest.mark.parametrize("in_need", [2, 3])
def test_what_became_of_a_groups_few_people_in_need_is_withheld(in_need):
    frame = by_thirds().assign(ill=lambda rows: 1 * ((rows["region"] != "west") | (rows.index < 3 * in_need)))
    data = {"segments": ["region"], "need": {"column": "ill", "positive": 1, "definition": "In poor health"}}
    groups = assessed(frame, uses={"review_queue": QUEUE}, data=data).uses["review_queue"].segments["region"]
    assert (groups["west"].metrics["need_capture"].value is None) == (in_need < 3)

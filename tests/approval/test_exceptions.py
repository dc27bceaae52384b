"""Approval with an exception, or with conditions."""

import json
from datetime import timedelta

import pytest

import governance
from governance.api.archive import kept_evidence
from governance.approval.records import APPROVAL, Approval, hash_in, seal, unseal
from tests import support
from tests.approval.sites import KEYS, PUBLIC, QUEUE, in_days, on, resealed, run, write_key

ALLOWED = {"for": ["inconclusive"], "max_days": 180}
TERMS = {"except_": "AUC", "reason": "Too few events so far", "until": in_days(90)}
FAILS = {"metric": "precision", "at_least": "99%"}


@pytest.fixture
def doubtful(site):
    """Writes a spec whose AUC is inconclusive, with any other keys for the queue."""
    auc = governance.check("spec.yaml", tracking=False).assessment.uses[QUEUE].metrics["auc"].value
    near = {"metric": "auc", "at_least": round(auc - 0.001, 4)}

    def write(*others, **keys):
        site.spec(uses={QUEUE: {"capacity": "10%", "require": [near, *others], **keys}})

    write()
    site.policy(exceptions=ALLOWED)
    return write


@on("plain", "local")
def test_every_output_says_that_it_is_an_exception(site, doubtful):
    options = ["--except", "auc", "--reason", "Too few events", "--until", in_days(90)]
    options += ["--condition", "Sites 1 to 3 only", "--condition", "Monitor monthly"]
    signed = run("approve", "spec.yaml", "--use", QUEUE, "--key", write_key("risk"), *options)
    outputs = [
        signed.stdout,
        run("promote", site.uri, "--alias", "triage").stdout,
        run("verify", site.uri, "--use", QUEUE).stdout,
        run("history", site.name).stdout,
        site.version().tags[f"governance.{QUEUE}"],
        *(run("inventory", "--format", form).stdout for form in ("text", "json", "csv", "html")),
    ]
    for output in outputs:
        assert "approved with exception" in output.lower()
        assert all(text in output for text in ("Too few events", "Sites 1 to 3 only", str(in_days(90))))
    [grant] = json.loads(run("verify", site.uri, "--use", QUEUE, "--format=json").stdout)["approved"]
    assert (grant["status"], grant["exception"]["metrics"]) == (
        "approved with exception",
        {"auc": "inconclusive"},
    )
    with kept_evidence(site.uri, use=QUEUE) as kept:
        assert kept.assessment.uses[QUEUE].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("changes", "code", "why"),
    [
        ({"reason": " "}, 2, "needs its reason"),
        ({"until": None}, 2, "its last day"),
        ({"until": "03/04/2030"}, 2, "YEAR-MONTH-DAY"),
        ({"until": in_days(-1)}, 2, "has passed"),
        ({"until": in_days(181)}, 1, f"{in_days(180)} at the latest"),
        ({"except_": "acu"}, 2, "Did you mean 'auc'"),
        ({"except_": "capture"}, 2, "tests auc, and not capture"),
        ({"except_": ()}, 2, "--reason goes with --except"),
    ],
)
def test_an_exception_that_is_not_whole(site, doubtful, changes, code, why):
    with pytest.raises(governance.GovernanceError, match=why) as caught:
        site.approve(**TERMS | changes)
    assert (caught.value.exit_code, site.records()) == (code, {})


def test_an_exception_covers_only_what_it_names_and_the_policy_allows(site, doubtful):
    both = TERMS | {"except_": ["auc", "precision"]}
    for write in (lambda: doubtful(FAILS), lambda: doubtful(screen=[FAILS])):
        write()
        with pytest.raises(governance.GateError, match="precision at least 99%"):
            site.approve(**TERMS)
        with pytest.raises(governance.GateError, match="only for inconclusive, and precision is fail"):
            site.approve(**both)
    site.policy()
    with pytest.raises(governance.GateError, match="allows no exceptions"):
        site.approve(**both)
    site.policy(exceptions={"for": ["inconclusive", "fail"]})
    assert site.approve(**both).approved[0].exception.metrics == {"auc": "inconclusive", "precision": "fail"}
    doubtful({"metric": "precision", "at_least": "1%"})
    with pytest.raises(governance.SpecError, match="precision passed"):
        site.approve(**both)


def test_no_exception_waives_a_finding_a_floor_or_the_evidence_rule(site, doubtful):
    site.policy(exceptions=ALLOWED, floors={QUEUE: {"require": [{"metric": "auc", "at_least": 0.99}]}})
    with pytest.raises(governance.GateError, match="no requirement as strict"):
        site.approve(**TERMS)
    site.policy(exceptions=ALLOWED)
    with pytest.raises(governance.GateError, match="No exception covers a blocking finding"):
        site.approve(**TERMS, data=support.claims(600).eval("pred = cost"))
    site.spec(statements=[{"asserts": "dollar_accuracy", "cites": ["auc"]}])
    with pytest.raises(governance.EvidenceError):
        site.approve(**TERMS)


def test_an_exception_takes_its_own_number_of_signers(site, doubtful):
    site.policy(exceptions=ALLOWED | {"approvals_needed": 2})
    site.approve(**TERMS)
    site.assert_refused("1 of the 2 approvals needed for an exception")
    [grant] = site.approve(
        key="audit", **TERMS | {"until": in_days(30), "conditions": "Report in a month"}
    ).approved
    assert (grant.expires_at.date(), grant.conditions) == (in_days(30), ("Report in a month",))


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({}, "allows no exceptions"),
        ({"exceptions": {"for": ["fail"]}}, "only for fail"),
        ({"exceptions": ALLOWED | {"max_days": 0}}, "expired"),
        ({"exceptions": ALLOWED, "valid_for_days": 0}, "expired"),
        ({"exceptions": ALLOWED, "approvals_needed": 2}, "1 of the 2"),
    ],
)
def test_a_later_policy_can_end_an_exception(site, doubtful, changes, why):
    site.approve(**TERMS)
    site.policy(**changes)
    site.assert_refused(why)


def test_an_exception_ends_on_its_day_and_by_revocation(site, doubtful):
    site.plant(*resealed(site.draft(**TERMS), shift=-timedelta(days=92)))
    site.assert_refused("expired")
    site.approve(**TERMS)
    site.assert_allowed()
    site.revoke()
    site.assert_refused("revoked")


def test_a_later_exception_is_what_shows_and_no_earlier_approval_outlives_it(site, doubtful):
    site.spec()
    site.plant(*resealed(site.draft(), shift=-timedelta(days=100)))
    doubtful()
    with pytest.raises(governance.GateError, match=r"An earlier review still stands: .*governance revoke"):
        site.approve()
    record = site.draft(**TERMS)
    site.plant(*resealed(record, shift=-timedelta(days=92)))
    site.assert_refused("expired")
    site.plant(*resealed(record))
    assert "approved with exception" in run("verify", site.uri, "--use", QUEUE).stdout


def test_a_stricter_policy_revives_no_approval_from_before_an_exception(site, doubtful):
    site.spec()
    site.approve()
    doubtful()
    site.approve(key="audit", **TERMS)
    without_audit = {"reviewers": {"risk": PUBLIC["risk"]}, "exceptions": ALLOWED}
    for stricter in ({}, without_audit, {"exceptions": ALLOWED | {"max_days": 0, "approvals_needed": 2}}):
        site.policy(**stricter)
        with pytest.raises(governance.GateError):
            governance.verify(site.uri, use=QUEUE)


def test_the_latest_of_two_reviews_is_the_one_that_is_monitored(site):
    site.approve(conditions="Adults only")
    site.spec(uses={QUEUE: {"capacity": "7%", "require": [{"metric": "auc", "at_least": 0.55}]}})
    assert site.approve(until=in_days(30)).approved[0].conditions == ("Adults only",)
    with kept_evidence(site.uri, use=QUEUE) as kept:
        assert float(kept.spec.uses[QUEUE].capacity) == 0.07


@pytest.mark.parametrize("option", ["reason", "note", "conditions"])
def test_what_a_reviewer_signs_is_held_to_the_evidence_rule(site, doubtful, option):
    with pytest.raises(governance.EvidenceError):
        site.approve(**TERMS | {option: "The AUC of 0.85 shows that the dollar estimates are accurate."})
    assert site.records() == {}


def test_an_exception_cannot_be_read_as_a_plain_approval(site, doubtful):
    """Release 0.1.0 reads only governance.approval.* and governance.revocation.*, and no unknown field."""
    record = site.draft(**TERMS)
    tag, value = seal(record, KEYS["risk"])
    assert tag.startswith("governance.exception.")
    assert unseal(APPROVAL.prefix + hash_in(tag), value) is None
    assert unseal(*seal(Approval.model_construct(**dict(record)), KEYS["risk"])) is None


def test_a_pass_may_have_conditions_and_a_shorter_term(site):
    outcome = site.approve(conditions=["Adults only"], until=in_days(7))
    [grant] = outcome.approved
    assert (outcome.action, grant.conditions, grant.expires_at.date()) == (
        "approved",
        ("Adults only",),
        in_days(7),
    )
    [grant] = site.approve(conditions="No dental claims", until=in_days(3)).approved
    assert (grant.expires_at.date(), grant.conditions) == (in_days(7), ("Adults only", "No dental claims"))


def test_the_second_signer_is_told_what_to_give_and_both_reasons_stand(site, doubtful):
    site.policy(exceptions=ALLOWED | {"approvals_needed": 2})
    site.approve(**TERMS)
    assert "--except auc --reason TEXT" in run("promote", site.uri, "--alias", "triage").stderr
    [grant] = site.approve(key="audit", **TERMS | {"reason": "As risk says"}).approved
    assert grant.exception.reason == "Too few events so far; As risk says"

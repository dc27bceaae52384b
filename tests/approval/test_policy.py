"""Reading the policy and keys, and holding a spec to the floors."""

import subprocess
from pathlib import Path
from shutil import which

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

import governance
from governance.approval.floors import shortfalls
from governance.approval.keys import fingerprint, public_line, read_private
from governance.approval.policy import load_policy
from governance.approval.records import Conditions
from governance.spec.load import load_spec
from tests.approval.sites import COST, PUBLIC, QUEUE, write_policy
from tests.support import need, write_spec

OTHER_KIND = ec.generate_private_key(ec.SECP256R1())


def floor(use, requirement, **settings):
    return {"floors": {use: {"require": [requirement], **settings}}}


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"reviewers": {"a": PUBLIC["risk"], "b": PUBLIC["risk"] + " laptop"}}, "count twice"),
        ({"reviewers": {}}, "at least one"),
        ({"reviewers": {"a": PUBLIC["risk"][:-4]}}, ".pub file"),
        ({"reviewers": {"a": f"{PUBLIC['risk']} {PUBLIC['audit']}"}}, "one .pub file"),
        ({"reviewers": {"a": public_line(OTHER_KIND.public_key())}}, "ssh-keygen -t ed25519"),
        ({"approvals_needed": 0}, "greater than or equal to 1"),
        ({"approvals_needed": 3}, "more than the number of reviewers"),
        ({"approval_needed": 2}, "Did you mean 'approvals_needed'"),
        ({"valid_for_days": "1e30"}, "less than or equal"),
        ({"valid_for_days": None}, "has no value"),
        ({"aliases": {"triage": []}}, "at least one"),
        ({"aliases": {"triage": ["review"]}}, "Did you mean 'review_queue'"),
        ({"aliases": {"@triage": [QUEUE]}}, "not an alias"),
        ({"aliases": {"triage": [QUEUE], "Triage": [COST]}}, "case is ignored"),
        ({"open_aliases": ["RESERVING"]}, "already on line"),
        ({"open_aliases": ["*"]}, "not an alias"),
        ({"floors": {"confidense": "99%"}}, "Did you mean 'confidence'"),
        (floor(QUEUE, {"metric": "auc"}), "exactly one test"),
        (floor(QUEUE, {"metric": "auc", "at_most": 0.7}), "wrong test"),
        (floor(QUEUE, {"metric": "auc", "at_least": 75}), "Did you mean 75%"),
        (floor(QUEUE, {"metric": "capture", "at_least": "20%"}), "choosing its own capacity"),
        (floor(COST, {"metric": "capped_rmse", "at_most": 9}), "choosing its own large_loss_cap"),
        (floor(COST, {"metric": "auc", "at_least": 0.7}), "not evidence"),
    ],
)
def test_a_faulty_policy_is_explained(changes, why):
    with pytest.raises(governance.GovernanceError, match=why) as caught:
        load_policy(write_policy(**changes))
    [problem] = caught.value.problems
    assert (problem.file, problem.line > 1) == ("policy.yaml", True)


AUC, BAND = {"metric": "auc", "at_least": 0.7}, {"metric": "total_ratio", "between": [0.9, 1.1]}
CAPTURE, LEAD = (
    {"metric": "capture", "at_least": "20%"},
    {"metric": "auc", "no_worse_than": "old", "by": 0.01},
)


@pytest.mark.parametrize(
    ("least", "asked", "met"),
    [
        (AUC, [AUC], True),
        (AUC, [{"metric": "ROC AUC", "at_least": "75%"}], True),
        (AUC, [AUC | {"at_least": 0.69}], False),
        (AUC, [AUC | {"metric": "gini"}], False),
        (AUC, [AUC | {"per": "region"}], False),
        (AUC | {"per": "region"}, [AUC], False),
        (AUC | {"confidence": "99%"}, [AUC], False),
        (AUC, [AUC, CAPTURE | {"confidence": "90%"}], False),
        (LEAD, [{"metric": "auc", "beats": "old"}], True),
        (LEAD, [LEAD | {"by": 0.02}], False),
        (LEAD, [AUC], False),
        (BAND, [BAND | {"between": [0.95, 1.2]}], False),
        (
            BAND,
            [{"metric": "total_ratio", "at_least": 0.9}, {"metric": "total_ratio", "at_most": 1.05}],
            True,
        ),
    ],
)
def test_a_spec_must_ask_at_least_what_the_floor_does(least, asked, met):
    use = COST if least is BAND else QUEUE
    section = (
        {"require": [*asked, {"metric": "mae", "at_most": 9}]}
        if use == COST
        else {"capacity": 9, "require": asked}
    )
    baselines = {"old": {"column": "prior", "output": "amount"}}
    spec = load_spec(write_spec(uses={use: section}, data={"segments": ["region"]}, baselines=baselines))
    floors = load_policy(write_policy(**floor(use, least))).floors
    assert (not list(shortfalls(floors, use, Conditions.of(spec, use, predict=False)))) == met


@pytest.mark.parametrize(
    ("least", "asked", "met"), [("5%", 0.05, True), ("5%", "50%", False), (1, "100%", False)]
)
def test_a_floor_fixes_the_capacity(least, asked, met):
    spec = load_spec(write_spec(uses={QUEUE: {"capacity": asked, "require": [CAPTURE]}}))
    floors = load_policy(write_policy(**floor(QUEUE, CAPTURE, capacity=least))).floors
    assert (not list(shortfalls(floors, QUEUE, Conditions.of(spec, QUEUE, predict=False)))) == met


def test_a_key_from_ssh_keygen():
    keygen = need(which("ssh-keygen"), "OpenSSH")
    subprocess.run([keygen, "-q", "-t", "ed25519", "-a", "1", "-N", "open up", "-f", "key"], check=True)
    Path("key").write_bytes(Path("key").read_bytes().replace(b"\n", b"\r\n"))
    line = public_line(read_private(Path("key"), lambda: "open up").public_key())
    policy = load_policy(write_policy(reviewers={"me": Path("key.pub").read_text()}))
    assert policy.reviewer(fingerprint(line)) == "me"
    assert fingerprint(line) in subprocess.check_output([keygen, "-lf", "key.pub"], text=True)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (None, "Cannot read"),
        (b"", "not an OpenSSH Ed25519"),
        (PUBLIC["risk"].encode(), "public key"),
        (
            OTHER_KIND.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
            ),
            "not an OpenSSH Ed25519",
        ),
    ],
    ids=["absent", "empty", "public", "ecdsa"],
)
def test_a_key_that_cannot_sign(content, why):
    if content is not None:
        Path("key").write_bytes(content)
    with pytest.raises(governance.SpecError, match=why):
        read_private(Path("key"), None)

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
from governance.approval.records import Asked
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
        ({"monitors": {"job": PUBLIC["risk"]}}, "a monitor could approve"),
        ({"exceptions": {"for": ["pass"]}}, "Choose from inconclusive or fail"),
        ({"exceptions": {"max_days": 9}}, "needs the key 'for'"),
        ({"exceptions": {"for": ["fail"], "approvals_needed": 3}}, "more than the number of reviewers"),
        ({"tiers": {"high": {"approvals_needed": 3}}}, "more than the number of reviewers"),
        ({"tiers": {"high": {"monitor_every_days": 0}}}, "greater than 0"),
        ({"tiers": {"high": {}}, "models": {"a": {"tier": "hihg"}}}, "Did you mean 'high'"),
        ({"models": {"a": {"owner": "x"}, "A": {"owner": "y"}}}, "case is ignored"),
        ({"floors": {"acknowledge": ["leek"]}}, "Did you mean 'leak'"),
        ({"floors": {"shift": 0}}, "greater than 0"),
        ({"floors": {"pricin": {}}}, "Did you mean 'pricing'"),
        ({"floors": {COST: {"large_loss_cap": 0}}}, "greater than 0"),
        ({"floors": {COST: {"screen": [{"metric": "auc", "at_least": 0.7}]}}}, "not evidence"),
        (floor(QUEUE, {"metric": "need_capture", "at_least": 0.2}, capacity=9), "choosing its own need"),
        (
            floor("pricing", {"metric": "capped_total_ratio", "between": [0.9, 1.1]}, large_loss_cap=9),
            "choosing its own large_loss_load",
        ),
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
    assert (not list(shortfalls(floors, use, Asked.of(spec, use, predict=False)))) == met


@pytest.mark.parametrize(
    ("least", "asked", "met"), [("5%", 0.05, True), ("5%", "50%", False), (1, "100%", False)]
)
def test_a_floor_fixes_the_capacity(least, asked, met):
    spec = load_spec(write_spec(uses={QUEUE: {"capacity": asked, "require": [CAPTURE]}}))
    floors = load_policy(write_policy(**floor(QUEUE, CAPTURE, capacity=least))).floors
    assert (not list(shortfalls(floors, QUEUE, Asked.of(spec, QUEUE, predict=False)))) == met


CAPPED = {"metric": "capped_total_ratio", "between": [0.9, 1.1]}
ERROR = {"metric": "capped_rmse", "no_worse_than": "old", "by": "1%"}
SCREEN = CAPPED | {"per": "region"}
BOOK = {"large_loss_cap": 5000, "large_loss_load": "20%", "require": [CAPPED, ERROR], "screen": [SCREEN]}
NEED = {"column": "ill", "positive": 1}
PARITY = {
    "metric": "need_capture",
    "at_least": 0.8,
    "per": "region",
    "relative_to": "north",
    "except": ["west"],
}
LINE = {"capacity": 30, "capacity_per": ["region", "site"], "require": [CAPTURE, PARITY]}
BEATS = {"metric": "auc", "beats": "old"}


def below(least, asked, use, floor_of=None, **spec):
    data = {
        "segments": ["region", "site", *spec.pop("segments", ())],
        "need": NEED | {"definition": "Ill"} | spec.pop("need", {}),
    }
    baselines = {"old": {"column": "prior", "output": "amount"}}
    loaded = load_spec(write_spec(uses={use: asked}, data=data, baselines=baselines, **spec))
    floors = load_policy(write_policy(floors={floor_of or use: least})).floors
    return " ".join(shortfalls(floors, use, Asked.of(loaded, use, predict=False)))


@pytest.mark.parametrize(("use", "floor_of"), [(COST, COST), ("pricing", "pricing"), ("pricing", COST)])
@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({}, ""),
        ({"screen": [SCREEN | {"between": [0.95, 1.05]}]}, ""),
        ({"screen": [], "require": [CAPPED, ERROR, SCREEN]}, ""),
        ({"require": [CAPPED, {"metric": "capped_rmse", "beats": "old"}]}, ""),
        ({"large_loss_load": "30%"}, "large_loss_load is 0.3"),
        ({"large_loss_cap": 500}, "large_loss_cap is 500"),
        ({"require": [CAPPED, ERROR | {"by": "2%"}]}, "no requirement as strict"),
        ({"require": [CAPPED, ERROR | {"by": 0.005}]}, "no requirement as strict"),
        ({"require": [BAND, ERROR], "screen": [SCREEN, CAPPED]}, "no requirement as strict"),
        ({"screen": []}, "no screen as strict"),
        ({"screen": [SCREEN | {"except": ["west"]}]}, "no screen as strict"),
        ({"screen": [SCREEN | {"per": "predicted_decile"}]}, "no screen as strict"),
        ({"screen": [SCREEN | {"relative_to": "west"}]}, "no screen as strict"),
        ({"screen": [SCREEN | {"confidence": "99.9%"}]}, "95% confidence or less"),
        ({"screen": [SCREEN, SCREEN | {"per": "site"}]}, "blunt the policy's"),
        ({"screen": [SCREEN, SCREEN]}, "blunt the policy's"),
    ],
)
def test_no_key_of_a_book_weakens_its_floor(use, floor_of, changes, why):
    found = below(BOOK, BOOK | changes, use, floor_of)
    assert why in found if why else not found


@pytest.mark.parametrize(
    ("changes", "need", "why"),
    [
        ({"capacity_per": ["site", "region"]}, {}, ""),
        ({"require": [CAPTURE, PARITY | {"except": []}]}, {}, ""),
        ({"capacity_per": ["region"]}, {}, "capacity_per"),
        ({"capacity_per": []}, {}, "capacity_per is not set"),
        ({"require": [CAPTURE, PARITY | {"except": ["west", "south"]}]}, {}, "no requirement as strict"),
        ({"require": [CAPTURE, PARITY | {"relative_to": "south"}]}, {}, "no requirement as strict"),
        ({}, {"column": "costly"}, "need is costly = 1"),
        ({}, {"positive": 0}, "need is ill = 0"),
    ],
)
def test_no_key_of_a_queue_weakens_its_floor(changes, need, why):
    found = below(LINE | {"need": NEED}, LINE | changes, QUEUE, need=need)
    assert why in found if why else not found


def test_a_floor_that_predates_a_key_fixes_it_as_not_set():
    queue = {"capacity": 30, "require": [CAPTURE]}
    assert "capacity_per" in below(queue, queue | {"capacity_per": ["site"]}, QUEUE)
    book = {"large_loss_cap": 5000, "require": [BAND, {"metric": "capped_rmse", "at_most": 900}]}
    assert not below(book, book, COST)
    assert "large_loss_load" in below(book, book | {"large_loss_load": "20%"}, COST)


@pytest.mark.parametrize(("threshold", "why"), [(2000, ""), (5000, "high_cost_threshold is 5000")])
def test_a_floor_can_fix_what_counts_as_high_cost(threshold, why):
    queue = {"capacity": 30, "require": [CAPTURE]}
    found = below(
        queue | {"high_cost_threshold": 2000}, queue, QUEUE, target={"high_cost_threshold": threshold}
    )
    assert why in found if why else not found


def test_no_column_stands_in_for_the_models_deciles():
    book = {
        "require": [{"metric": "mae", "at_most": 9}, BAND],
        "screen": [BAND | {"per": "predicted_decile"}],
    }
    assert not below(book, book, COST)
    assert "predicted_decile is a column" in below(book, book, COST, segments=["predicted_decile"])


def test_a_tie_does_not_meet_a_floor_that_says_beats():
    tie = {"capacity": 9, "require": [{"metric": "auc", "no_worse_than": "old"}]}
    assert "beats old" in below({"require": [BEATS]}, tie, QUEUE)
    assert not below({"require": [BEATS]}, tie | {"require": [BEATS | {"by": 0.01}]}, QUEUE)


@pytest.mark.parametrize(
    ("cipher", "why"), [("aes256-gcm@openssh.com", "does not open"), ("aes128-ctr", "-Z aes256-ctr")]
)
def test_a_key_under_another_cipher(cipher, why):
    keygen = need(which("ssh-keygen"), "OpenSSH")
    subprocess.run(
        [keygen, "-q", "-t", "ed25519", "-a", "1", "-N", "open up", "-Z", cipher, "-f", "key"], check=True
    )
    with pytest.raises(governance.SpecError, match=why):
        read_private(Path("key"), "wrong")


def test_a_key_from_ssh_keygen():
    keygen = need(which("ssh-keygen"), "OpenSSH")
    subprocess.run([keygen, "-q", "-t", "ed25519", "-a", "1", "-N", "open up", "-f", "key"], check=True)
    Path("key").write_bytes(Path("key").read_bytes().replace(b"\n", b"\r\n"))
    line = public_line(read_private(Path("key"), lambda: "open up").public_key())
    policy = load_policy(write_policy(reviewers={"me": Path("key.pub").read_text()}))
    assert policy.name_of(fingerprint(line), "reviewers") == "me"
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

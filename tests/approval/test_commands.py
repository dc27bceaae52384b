"""The sign-off commands, and the functions behind them."""

import base64
import hashlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import mlflow
import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.utils.requirements_utils import _capture_imported_modules

import governance
from governance.approval.records import unseal
from governance.mlflow_io import registry
from tests import support
from tests.approval.sites import COST, QUEUE, on, run, save_model, write_key


@on("plain")
def test_the_commands_from_approval_to_revocation(site):
    key = write_key("risk")
    assert run("verify", site.uri, "--use", QUEUE).exit_code == 1
    assert run("promote", site.uri, "--alias", "triage").exit_code == 1
    approved = run("approve", "spec.yaml", "--use", QUEUE, "--key", key, "--note", "ok\n::error::\x1b[2J")
    assert approved.stdout.startswith(f"risk approved {site.uri} for review_queue.")
    assert run("promote", f"models:/{site.name}/01", "--alias", "triage").exit_code == 0
    verified = json.loads(
        run("verify", f"models:/{site.name}@triage", "--use", QUEUE, "--format=json").stdout
    )
    assert (verified["model"], verified["approved"][0]["reviewers"]) == (site.uri, ["risk"])
    assert (
        f"{site.name}\n  Version 1 @triage\n    review_queue: approved by risk until 2"
        in run("history").stdout
    )
    assert run("revoke", site.uri, "--use", QUEUE, "--key", key).exit_code == 0
    refused = run("verify", site.uri, "--use", QUEUE, "--format=json")
    assert (refused.exit_code, json.loads(refused.stdout)["errors"][0]["code"]) == (1, "not-approved")
    told = run("history", site.name).stdout
    for line in ("risk approved version 1", "promoted version 1 to @triage", "risk revoked", "not governed"):
        assert line in told
    assert "Note: ok ::error::\\x1b[2J\n" in told


@pytest.mark.parametrize(
    "uri", ["models:/{}/2", "models:/{}@triage", "models:/none/1", "models:/m-1", "model"]
)
def test_what_is_not_a_registered_version_is_refused(site, uri):
    site.approve()
    assert run("verify", uri.format(site.name), "--use", QUEUE).exit_code == 1


@pytest.mark.parametrize(("limit", "verdict"), [(0.99, "fail"), (None, "inconclusive")])
def test_only_a_pass_is_signed(site, limit, verdict):
    auc = governance.check("spec.yaml", tracking=False).assessment.uses[QUEUE].metrics["auc"].value
    queue = {"capacity": "10%", "require": [{"metric": "auc", "at_least": limit or round(auc - 0.001, 4)}]}
    site.spec(uses={QUEUE: queue, COST: support.COST})
    result = run("approve", "spec.yaml", "--use", QUEUE, "--key", write_key("risk"))
    assert (result.exit_code, site.records()) == (1, {})
    assert f"its verdict is {verdict}" in result.stderr
    assert site.approve(COST).approved  # the other use stands on its own


@pytest.mark.parametrize(
    ("spec", "use", "code", "why"),
    [
        ({"model": {}}, QUEUE, 2, "models:/NAME/NUMBER"),
        ({"model": {"uri": "models:/any@champion"}}, QUEUE, 2, "models:/NAME/NUMBER"),
        ({"uses": {QUEUE: support.QUEUE}}, COST, 1, "declares only review_queue"),
        ({}, "review-queue", 2, "Did you mean 'review_queue'"),
        ({"statements": [{"asserts": "dollar_accuracy", "cites": ["auc"]}]}, QUEUE, 3, "not evidence"),
    ],
)
def test_what_cannot_be_approved(site, spec, use, code, why):
    site.spec(**spec)
    result = run("approve", "spec.yaml", "--use", use, "--key", write_key("risk"))
    assert (result.exit_code, site.records()) == (code, {})
    assert why in result.stderr


def test_the_record_says_what_was_assessed(site):
    for predict, column in ((False, "supplied"), (True, "reproduced")):
        tag = site.approve(predict=predict).record
        record = unseal(tag, site.records()[tag])
        found = governance.check("spec.yaml", tracking=False, predict=predict).to_dict()
        del found["mlflow"], found["assessed_on"], found["versions"]
        canonical = json.dumps(found, sort_keys=True, separators=(",", ":")).encode()
        assert record.digests.model_dump() == {
            **{name: found["digests"][name] for name in ("model", "spec", "data")},
            "assessment": hashlib.sha256(canonical).hexdigest(),
        }
        assert record.conditions.predictions == found["model"]["predictions"] == column
        assert record.measured == {"auc": found["uses"][QUEUE]["metrics"]["auc"]["value"]}
        assert (record.expires_at - record.signed_at).days == 365


def test_a_key_with_a_passphrase(site, monkeypatch):
    key = write_key("risk", BestAvailableEncryption("sésame".encode()))
    arguments = ("approve", "spec.yaml", "--use", QUEUE, "--key", key)
    assert "GOVERNANCE_KEY_PASSPHRASE" in run(*arguments).stderr
    monkeypatch.setenv("GOVERNANCE_KEY_PASSPHRASE", "wrong")
    assert "does not open" in run(*arguments).stderr
    assert governance.approve("spec.yaml", use=QUEUE, key=key, passphrase="sésame").approved


def test_history_warns_of_an_alias_that_outlived_its_approval(site):
    site.approve()
    site.assert_allowed()
    site.policy(valid_for_days=0)
    told = run("history", site.name).stdout
    assert "holds the alias 'triage' with no valid approval" in told
    assert "Does not count: it expired" in told


@pytest.mark.parametrize("name", ['O\'Brien "cost" 5%', "Schäden 2027"])
def test_names_as_people_choose_them(site, name, monkeypatch):
    site.client.rename_registered_model(site.name, name)
    site.name, site.uri = name, f"models:/{name}/1"
    site.spec()
    site.approve()
    site.assert_allowed()
    assert governance.history(site.uri).models[0].versions[0].approved[0].use == QUEUE
    monkeypatch.delenv("GOVERNANCE_POLICY")
    assert not governance.history(name).models[0].versions[0].approved


def test_load_model_runs_the_bytes_that_it_hashed(site, monkeypatch):
    from governance.api import signoff

    site.approve()
    real, code = signoff.load_pyfunc, Path(site.source.removeprefix("file://"), "code", "claims_model.py")
    monkeypatch.setattr(
        signoff,
        "load_pyfunc",
        lambda folder, **how: code.write_text("raise SystemExit") and real(folder, **how),
    )
    frame = support.claims(5)
    assert list(governance.load_model(site.uri, use=QUEUE).predict(frame)) == list(frame.prior)


def test_load_model_refuses_code_that_another_version_has_shadowed(site):
    site.approve()
    mlflow.pyfunc.load_model(str(save_model(Path("other").resolve(), factor=2)))
    with pytest.raises(governance.DataError, match="already imported a different 'claims_model'"):
        governance.load_model(site.uri, use=QUEUE)


def test_a_silent_registry_is_an_error(site, monkeypatch):
    monkeypatch.setattr(registry, "ANSWER_SECONDS", 0.3)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}")
        result = run("verify", site.uri, "--use", QUEUE)
    assert result.exit_code == 2
    assert "no answer within" in result.stderr
    assert "secret" not in result.stderr


def test_two_reviewers_approve_at_once(site):
    site.policy(approvals_needed=2)

    def approve(name):
        return support.governance("approve", "spec.yaml", "--use", QUEUE, "--key", write_key(name))

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(approve, ["risk", "audit"]))
    assert [each.returncode for each in results] == [0, 0], [each.stderr for each in results]
    site.assert_allowed()


KILLED_AT_THE_WRITE = """
import os, signal, sqlalchemy, governance

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def kill(connection, cursor, statement, *rest):
    if statement.startswith("INSERT INTO model_version_tags"):
        os.kill(os.getpid(), signal.SIGKILL)

governance.approve("spec.yaml", use="review_queue", key="risk")
"""


def test_a_command_killed_midway_approves_nothing(site):
    write_key("risk")
    env = os.environ | {"TMPDIR": str(Path.cwd())}
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_WRITE], env=env).returncode == -signal.SIGKILL
    assert site.records() == {}
    site.approve()
    site.assert_allowed()


def test_a_retrain_is_approved_with_no_edit_of_the_spec(site):
    site.register()
    second = f"models:/{site.name}/2"
    result = run("approve", "spec.yaml", "--model", second, "--use", QUEUE, "--key", write_key("risk"))
    assert result.exit_code == 0, result.stderr
    assert governance.verify(second, use=QUEUE).model == second
    site.assert_refused("no valid approval")


@pytest.mark.parametrize("uri", ["databricks-uc", "databricks-uc://profile", "uc:http://127.0.0.1:1"])
def test_unity_catalog_is_refused_by_name_before_any_client_is_made(site, monkeypatch, uri):
    monkeypatch.setattr(mlflow, "get_registry_uri", lambda: uri)
    monkeypatch.setattr(mlflow, "MlflowClient", lambda: pytest.fail("it must not connect"))
    for command in (["history"], ["inventory"], ["verify", site.uri, "--use", QUEUE]):
        result = run(*command)
        assert (result.exit_code, "does not work on Unity Catalog" in result.stderr) == (2, True)


def test_a_promotion_is_one_request_however_long_it_takes(site, monkeypatch):
    site.approve()
    waits = []
    monkeypatch.setattr(
        mlflow.MlflowClient,
        "set_registered_model_alias",
        lambda *_: waits.append(MLFLOW_HTTP_REQUEST_TIMEOUT.get()),
    )
    governance.promote(site.uri, alias="triage")
    assert (waits, MLFLOW_HTTP_REQUEST_TIMEOUT.get()) == ([registry.TRANSFER_SECONDS], 120)


ANOTHER_MODEL = """
import mlflow

class Model(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        mlflow.MlflowClient({uri!r}, {uri!r}).search_registered_models()

    def predict(self, context, model_input: list[int], params=None):
        return model_input

mlflow.models.set_model(Model())
"""


def test_this_package_stays_out_of_another_models_requirements(plain):
    """MLflow infers them from what is imported while the model loads, and a client loads every plugin."""
    Path("other.py").write_text(ANOTHER_MODEL.format(uri=plain.tracking))
    mlflow.pyfunc.save_model("model", python_model="other.py", pip_requirements=[])
    captured = _capture_imported_modules("model", "python_function")
    assert ("sqlalchemy" in captured, "governance" in captured) == (True, False)


@on("plain")
def test_a_large_record_fits_the_short_tags_of_older_registries(site, monkeypatch):
    monkeypatch.setattr("mlflow.utils.validation.MAX_MODEL_REGISTRY_TAG_VALUE_LENGTH", 5000)
    require = [{"metric": "auc", "at_least": limit / 100} for limit in range(51, 76)]
    site.spec(uses={QUEUE: {"capacity": "10%", "require": require}})
    noise = [base64.b64encode(random.Random(seed).randbytes(1500)).decode() for seed in range(3)]
    with pytest.raises(governance.SpecError, match="too long for this registry"):
        site.approve(conditions=noise)
    assert not site.records()
    site.approve(note=noise[0][:1000])
    site.assert_allowed()


@pytest.mark.parametrize("predict", [True, False])
def test_a_classifier_is_deployed_with_the_probabilities_that_were_approved(site, predict):
    frame = support.claims(600)
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(frame[["prior"]], frame["cost"] > 2000)
    mlflow.lightgbm.save_model(model, "classifier", pip_requirements=[])
    site.client.log_artifacts(site.run_id, "classifier", "classifier")
    site.client.create_model_version(site.name, site.source.removesuffix("model") + "classifier", site.run_id)
    uri = f"models:/{site.name}/2"
    site.spec(model={"uri": uri, "output": "score"}, uses={QUEUE: support.QUEUE})
    site.approve(predict=predict)
    served = governance.load_model(uri, use=QUEUE).predict(frame[["prior"]])
    assert served == pytest.approx((model.predict_proba if predict else model.predict)(frame[["prior"]]))


def test_an_inventory_of_no_registry_is_an_error(site, monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.setenv(name, f"sqlite:///{Path('elsewhere.db').absolute()}")
    done = run("inventory")
    assert (done.exit_code, "elsewhere.db has no models" in done.stderr) == (2, True)
    assert "elsewhere.db" in run("verify", site.uri, "--use", QUEUE).stderr

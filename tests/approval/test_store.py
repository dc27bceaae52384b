"""The governed registry, as any client meets it."""

import inspect
import json
import queue
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import mlflow
import pytest
import requests
from mlflow.entities.model_registry import ModelVersionTag, RegisteredModelTag
from mlflow.exceptions import MlflowException

import governance
from governance.approval.history import JOURNAL_TAG
from governance.approval.records import APPROVAL, Signer, VersionId, kind_of
from governance.mlflow_io import governed_store as store
from governance.mlflow_io import open_governed, private
from tests.approval.sites import (
    COST,
    GOVERNED,
    PUBLIC,
    QUEUE,
    SERVERS,
    assert_denied,
    on,
    resealed,
    write_key,
)


def events(site):
    [model] = governance.history(site.name).models
    return [(each.action, each.version, each.use or each.alias or each.stage) for each in model.events]


@on(*SERVERS)
@pytest.mark.parametrize("api", ["api", "ajax-api"])
def test_rest_and_the_ui_get_a_403_that_says_what_is_missing(site, api):
    def post(route, **body):
        url, sign_in = f"{site.backend.registry}/{api}/2.0/mlflow/{route}", tuple(site.backend.env.values())
        return requests.post(url, json={"name": site.name, **body}, auth=sign_in or None, timeout=60)

    site.approve(QUEUE)
    refused = [post("registered-models/alias", alias=name, version="01") for name in ("Reserving", "both")]
    refused += [post("model-versions/transition-stage", stage=name, version="1") for name in ("pRoDuCtIoN",)]
    assert [each.status_code for each in refused] == [403] * 3
    assert all("cost_estimation has no valid approval" in each.json()["message"] for each in refused)
    assert ("in the same save is gone" in refused[0].json()["message"]) == (api == "ajax-api")
    assert post("registered-models/alias", alias="TRIAGE", version="01").status_code == 200
    assert site.aliases() == {"TRIAGE": 1}


@on("local", "sqlite_server")
@pytest.mark.parametrize("policy", [None, "", "version: 1\nreviewers: {risk: nonsense}", "\0"])
def test_a_missing_or_broken_policy_refuses(site, policy):
    site.approve()
    site.backend.policy.unlink()
    if policy is not None:
        site.backend.policy.write_text(policy)
    for alias in ("triage", "dev"):
        assert_denied("cannot use its policy", site.client.set_registered_model_alias, site.name, alias, "1")


def test_no_policy_means_no_promotion(site, monkeypatch):
    site.approve()
    monkeypatch.delenv("GOVERNANCE_POLICY")
    site.assert_refused("no policy")
    governance.promote(site.uri, alias="triage", policy=site.backend.policy)
    assert_denied("no policy", site.client.set_registered_model_alias, site.name, "dev", "1")


@on("local", "sqlite_server")
def test_the_callers_policy_never_overrides_the_registrys(site):
    own = Path("own.yaml")
    own.write_text(site.backend.policy.read_text().replace("- dev", "- champion"))
    with pytest.raises(governance.GateError, match="cannot take the alias 'champion'"):
        governance.promote(site.uri, alias="champion", policy=own)


@on(*GOVERNED)
def test_records_and_history_cannot_be_changed(site):
    approval = site.approve().record
    site.assert_allowed()
    revocation, client, before = site.revoke().record, site.client, events(site)
    entry = next(key for key in client.get_registered_model(site.name).tags if key.startswith(JOURNAL_TAG))
    for key in (approval, revocation):
        assert_denied("cannot be changed", client.delete_model_version_tag, site.name, "1", key)
        assert_denied("only the signed record", client.set_model_version_tag, site.name, "1", key, "")
    assert_denied("", client.set_model_version_tag, site.name, "1", revocation, site.records()[approval])
    assert_denied("", client.set_model_version_tag, site.name, "1", APPROVAL.prefix + "x", "garbage")
    assert_denied("", client.delete_registered_model_tag, site.name, entry)
    assert_denied("", client.set_registered_model_tag, site.name, JOURNAL_TAG + "x", "{}")
    assert_denied("", client.set_registered_model_tag, site.name, "mlflow.prompt.is_prompt", "true")
    assert_denied("", client.set_model_version_tag, site.name, "1", "mlflow.prompt.is_prompt", "true")
    assert events(site) == before
    site.assert_refused("revoked")


def test_only_a_reviewers_fresh_record_for_this_version_is_stored(site):
    record = site.draft()
    site.register()
    stranger = Signer(name="risk", key=PUBLIC["author"])
    for why, version, tag in [
        ("not a reviewer's", "1", resealed(record, "author", reviewer=stranger)),
        ("signed for", "2", resealed(record)),
        ("clock", "1", resealed(record, shift=timedelta(hours=1))),
        ("clock", "1", resealed(record, shift=-timedelta(hours=1))),
    ]:
        assert_denied(why, site.client.set_model_version_tag, site.name, version, *tag)
    assert not site.records()


@on("local", "postgresql_with_sign_in")
def test_records_do_not_come_along_with_a_new_version(site):
    site.approve()
    site.client.set_model_version_tag(site.name, "1", "team", "claims")
    assert site.register(tags=site.version().tags).tags == {"team": "claims"}
    assert site.client.copy_model_version(site.uri, f"{site.name}-copy").tags == {"team": "claims"}
    assert not site.client.create_registered_model(f"{site.name}-new", {JOURNAL_TAG + "x": "{}"}).tags


@on("plain", *GOVERNED)
def test_revoking_takes_the_version_off_what_rested_on_that_use(site):
    site.approve(QUEUE)
    site.approve(COST)
    for alias in ("Triage", "reserving", "both", "dev"):
        governance.promote(site.uri, alias=alias)
    site.stage("production")
    [remark] = site.revoke(QUEUE).remarks
    assert all(name in remark for name in ("Triage", "both", "Production"))
    assert (site.aliases(), site.version().current_stage) == ({"reserving": 1, "dev": 1}, "Archived")
    assert [event[0] for event in events(site)[-4:]] == ["revoked"] + ["demoted"] * 3


@on(*GOVERNED)
def test_history_holds_what_any_client_did(site):
    site.register()
    site.approve(note="See the minutes")
    site.client.set_registered_model_alias(site.name, "triage", "1")
    site.client.set_registered_model_alias(site.name, "dev", "1")
    site.client.set_registered_model_alias(site.name, "dev", "2")
    site.client.delete_registered_model_alias(site.name, "dev")
    site.client.delete_model_version(site.name, "1")
    assert events(site) == [
        ("approved", 1, QUEUE),
        ("promoted", 1, "triage"),
        ("promoted", 1, "dev"),
        ("demoted", 1, "dev"),
        ("promoted", 2, "dev"),
        ("demoted", 2, "dev"),
        ("deleted", 1, None),
        ("demoted", 1, "triage"),
    ]
    approved, promoted, *_ = governance.history(site.name).models[0].events
    assert (approved.by, approved.note) == ("risk", "See the minutes")
    if site.backend.registry.startswith("http"):
        assert promoted.by == site.backend.env.get("MLFLOW_TRACKING_USERNAME")


@on("local", "postgresql_with_sign_in")
def test_a_rename_cannot_carry_an_alias_to_another_name(site):
    site.approve()
    site.assert_allowed()
    governance.promote(site.uri, alias="dev")
    assert_denied(
        "holds the alias 'triage'", site.client.rename_registered_model, site.name, f"{site.name}-2"
    )
    site.client.delete_registered_model_alias(site.name, "triage")
    site.policy(retired=[site.name])
    site.client.rename_registered_model(site.name, f"{site.name}-2")
    site.name += "-2"
    assert events(site)[-1] == ("renamed", None, None)


@on("local", "sqlite_server")
@pytest.mark.parametrize("source", ["runs:/{run}/model", "runs:/{run}/logged", "models:/{model}"])
def test_the_server_hashes_what_a_client_would_download(site, source):
    logged = site.client.create_logged_model("0", "logged", site.run_id)
    site.client.log_model_artifacts(logged.model_id, str(site.model))
    model_id = logged.model_id if source.startswith("models") else None
    source = source.format(run=site.run_id, model=model_id)
    site.client.create_model_version(site.name, source, site.run_id, model_id=model_id)
    site.uri = f"models:/{site.name}/2"
    site.spec()
    site.approve()
    site.client.set_registered_model_alias(site.name, "triage", "2")
    site.change_files()
    site.client.log_model_artifact(logged.model_id, "weights.bin")
    assert_denied("files have changed", site.client.set_registered_model_alias, site.name, "TRIAGE", "2")


def test_a_policy_may_let_the_registry_do_without_the_files(site):
    site.approve()
    Path(site.source.removeprefix("file://")).rename("elsewhere")
    site.policy(unreadable_files="allow")
    site.client.set_registered_model_alias(site.name, "triage", "1")
    assert "did not check" in governance.history(site.name).models[0].events[-1].note
    with pytest.raises(governance.GateError, match="Cannot read the files"):
        governance.verify(site.uri, use=QUEUE)


def test_a_revocation_while_the_files_are_read_wins(site, monkeypatch):
    site.approve()
    real = store.stored_digest
    monkeypatch.setattr(store, "stored_digest", lambda *given: site.revoke() and real(*given))
    assert_denied("revoked", site.client.set_registered_model_alias, site.name, "triage", "1")


def test_a_change_whose_history_cannot_be_written_is_undone(site, monkeypatch):
    site.approve()
    monkeypatch.setattr(store.GovernedStore, "_write", lambda *_: 1 / 0)
    with pytest.raises(MlflowException):
        site.client.set_registered_model_alias(site.name, "triage", "1")
    assert site.aliases() == {}


@on(*GOVERNED)
def test_writers_at_the_same_moment(site):
    record, key = site.draft(), write_key("risk")
    tags = [resealed(record, note=str(number)) for number in range(8)]

    def promote(number):
        with suppress(MlflowException):
            site.client.set_registered_model_alias(
                site.name, "triage"[:number].upper() + "triage"[number:], "1"
            )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda tag: site.client.set_model_version_tag(site.name, "1", *tag), tags))
        assert site.records() == dict(tags)
        promotions = pool.map(promote, range(7))
        governance.revoke(site.uri, use=QUEUE, key=key)
        list(promotions)
    actions = [event[0] for event in events(site)]
    assert site.aliases() == {}
    assert actions.count("promoted") == actions.count("demoted")


@on("local", "sqlite_server")
def test_everything_else_works_as_before(site):
    site.stage("Staging")
    site.client.set_model_version_tag(site.name, "1", "owner", "claims")
    site.client.delete_model_version_tag(site.name, "1", "owner")
    for _ in range(2):
        prompt = mlflow.genai.register_prompt(
            f"{site.name}-prompt", "Sum up {{claim}}", tags={"team": "claims"}
        )
    mlflow.genai.set_prompt_alias(prompt.name, "production", prompt.version)
    assert mlflow.genai.load_prompt(f"prompts:/{prompt.name}@production").version == 2
    with pytest.raises(MlflowException, match="not found"):
        site.client.delete_model_version(f"{site.name}-absent", "1")


def test_opening_a_database_leaves_it_unchanged(site, tmp_path):
    shutil.copy(site.backend.database.removeprefix("sqlite:///"), "copy.db")
    before = Path("copy.db").read_bytes()
    client = mlflow.MlflowClient(site.backend.tracking, f"governed+sqlite:///{tmp_path}/copy.db")
    assert client.get_model_version(site.name, "1").source == site.source
    assert Path("copy.db").read_bytes() == before


def test_workspaces_are_gated_too(site, monkeypatch):
    monkeypatch.setenv("MLFLOW_ENABLE_WORKSPACES", "true")
    governed = open_governed(site.backend.registry)
    assert governed.supports_workspaces
    with mlflow.utils.workspace_context.WorkspaceContext("default"):
        assert_denied("no valid approval", governed.set_registered_model_alias, site.name, "triage", "1")
        governed.set_registered_model_alias(site.name, "dev", "1")
        assert governed.get_registered_model(site.name).aliases == {"dev": 1}


@on("local", "postgresql_with_sign_in")
def test_only_a_retired_model_takes_its_records_with_it(site):
    site.approve()
    site.revoke()
    for _ in ("with the version", "and once it is deleted"):
        assert_denied("under 'retired'", site.client.delete_registered_model, site.name)
        assert_denied("under 'retired'", site.client.rename_registered_model, site.name, f"{site.name}-2")
        with suppress(MlflowException):
            site.client.delete_model_version(site.name, "1")
    assert ("revoked", 1, QUEUE) in events(site)
    site.policy(retired=[site.name])
    site.client.delete_registered_model(site.name)
    site.client.create_registered_model(site.name)
    site.register()
    site.policy()
    site.client.delete_registered_model(site.name)  # it has no records
    assert not site.client.search_registered_models(f"name = '{site.name}'")


def test_no_prompt_tag_hides_a_models_history(site):
    site.approve()
    record, governed = site.draft(), open_governed(site.backend.registry)
    for value in ("true", "false"):
        tags = [ModelVersionTag(private.PROMPT_TAG, value)]
        assert_denied(
            "hide all its versions", governed.create_model_version, site.name, site.source, None, tags
        )
    assert events(site) == [("approved", 1, QUEUE)]
    name = f"{site.name}-prompt"
    governed.create_registered_model(name, [RegisteredModelTag(private.PROMPT_TAG, "true")])
    created = governed.create_model_version(name, site.source).creation_timestamp
    tag = resealed(record, model=VersionId(name=name, version=1, created=created))
    assert_denied("takes no records", governed.set_model_version_tag, name, "1", ModelVersionTag(*tag))


@pytest.mark.parametrize("key", ["governance.approval", f"governance.{QUEUE}", "Governance.status"])
def test_the_whole_prefix_is_reserved(site, key):
    assert_denied("reserves it", site.client.set_model_version_tag, site.name, "1", key, "Approved")
    assert_denied("reserves it", site.client.set_registered_model_tag, site.name, key, "Approved")
    assert site.register(tags={key: "Approved"}).tags == {}


# These change a description or a webhook, and never a promotion or a record.
UNGATED = {"update_registered_model", "create_webhook", "update_webhook", "delete_webhook"}


def test_every_writing_method_of_the_sql_store_is_gated_or_known_to_be_harmless():
    def writes(method):
        return any(
            sign in inspect.getsource(method)
            for sign in ("read_only=False", "session.add", "session.delete", "session.merge")
        )

    methods = (
        each for stock in private.sql_stores() for each in inspect.getmembers(stock, inspect.isfunction)
    )
    writing = {name for name, method in methods if not name.startswith("__annotate") and writes(method)}
    assert writing - vars(store.GovernedStore).keys() == UNGATED
    assert "set_registered_model_alias" in writing


@pytest.mark.parametrize("version", ["2.22.5", "3.1.9", "3.190.0", "4.0.0"])
def test_the_store_does_not_start_on_an_mlflow_that_it_is_not_tested_on(monkeypatch, version):
    monkeypatch.setattr(mlflow, "__version__", version)
    with pytest.raises(MlflowException, match=f"tested on MLflow 3.19 only, and this is {version}"):
        open_governed("governed+sqlite:///mlflow.db")
    assert not Path("mlflow.db").exists()


def test_a_logged_model_is_found_past_the_first_page(site, monkeypatch):
    monkeypatch.setattr("mlflow.store.tracking.sqlalchemy_store.SEARCH_LOGGED_MODEL_MAX_RESULTS_DEFAULT", 1)
    for name in ("first", "logged", "last"):
        logged = site.client.create_logged_model("0", name, site.run_id)
        site.client.log_model_artifacts(logged.model_id, str(site.model))
    assert site.client.search_logged_models(["0"], f"source_run_id = '{site.run_id}'").token
    private.assemble(f"runs:/{site.run_id}/logged", site.backend.tracking, Path("found"))
    assert Path("found/logged/MLmodel").is_file()


@pytest.fixture
def webhooks(site):
    """The events that a listener on loopback gets from the site's registry."""
    received = queue.Queue()

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not kind_of(event["data"].get("key", "")):
                received.put((f"{event['entity']}.{event['action']}", event["data"]))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as listener:
        threading.Thread(target=listener.serve_forever).start()
        wanted = ["model_version_alias.deleted", "model_version_tag.set"]
        hook = site.client.create_webhook("listener", f"http://127.0.0.1:{listener.server_port}", wanted)
        yield lambda count: dict(received.get(timeout=60) for _ in range(count))
        site.client.delete_webhook(hook.webhook_id)
        listener.shutdown()


@on("sqlite_server")
def test_a_deployment_hears_of_an_alarm_and_a_revocation(site, webhooks):
    site.approve()
    site.assert_allowed()
    site.monitor("May", "alarm")
    told = webhooks(1)["model_version_tag.set"]
    assert (told["name"], told["version"], told["key"]) == (site.name, "1", f"governance.{QUEUE}")
    assert told["value"].startswith("Suspended")
    site.revoke()
    told = webhooks(2)
    assert told["model_version_alias.deleted"] == {"name": site.name, "alias": "triage"}
    assert told["model_version_tag.set"]["value"].startswith("Revoked")

"""A registry with one registered model, four keys, a policy and a spec."""

import base64
import hashlib
import json
import re
import shutil
import uuid
import warnings
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import mlflow
import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from mlflow.exceptions import MlflowException
from typer.testing import CliRunner

import governance
from governance.api.archive import kept_evidence
from governance.approval.keys import public_line
from governance.approval.records import kind_of, seal, unseal
from governance.cli.app import app
from governance.mlflow_io.model_files import digest_of
from tests.support import ROOT, write_spec

KEYS = {
    name: Ed25519PrivateKey.from_private_bytes(name.encode().ljust(32))
    for name in ("risk", "audit", "author", "scheduler")
}
PUBLIC = {name: public_line(key.public_key()) for name, key in KEYS.items()}
QUEUE, COST = "review_queue", "cost_estimation"
POLICY = {
    "version": 1,
    "reviewers": {"risk": PUBLIC["risk"], "audit": PUBLIC["audit"] + " a comment"},
    "monitors": {"scheduler": PUBLIC["scheduler"]},
    "aliases": {"triage": [QUEUE], "reserving": [COST], "both": [QUEUE, COST], "production": [QUEUE, COST]},
    "open_aliases": ["dev"],
}
FIRST_RELEASE = json.loads(Path(__file__).with_name("records-v1.json").read_text())
PASSWORD = "only-for-this-test"


SERVERS = ("sqlite_server", "postgresql_with_sign_in")
GOVERNED = ("local", *SERVERS)


def on(*backends):
    """Run a test against each of these fixtures' registries."""
    return pytest.mark.parametrize("site", backends, indirect=True)


def write_key(name, encryption=None):
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
    Path(name).write_bytes(
        KEYS[name].private_bytes(encoding, form, encryption or serialization.NoEncryption())
    )
    return Path(name)


def write_policy(path="policy.yaml", **changes):
    """It takes supplied predictions, which spares each approval a process for the model."""
    floors = {"predictions": "supplied"} | changes.get("floors", {})
    Path(path).write_text(
        yaml.safe_dump(json.loads(json.dumps(POLICY | changes | {"floors": floors})), sort_keys=False)
    )
    return Path(path)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).date()


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def save_model(folder, factor=1):
    """A model that multiplies the column `prior`, with code of its own."""
    code = Path(folder).with_name(f"code-{uuid.uuid4().hex}") / "claims_model.py"
    code.parent.mkdir()
    code.write_text(
        f"class Model:\n    def predict(self, frame):\n        return frame['prior'].to_numpy() * {factor}\n"
        "def _load_pyfunc(path):\n    return Model()\n"
    )
    mlflow.pyfunc.save_model(
        folder, loader_module="claims_model", code_paths=[str(code)], pip_requirements=[]
    )
    return Path(folder)


@dataclass(frozen=True)
class Backend:
    tracking: str
    registry: str
    database: str  # the way round the gate
    policy: Path
    env: dict = field(default_factory=dict)

    @property
    def governed(self):
        return self.registry != self.database


class Site:
    def __init__(self, backend, model):
        self.backend, self.model = backend, model
        self.client = mlflow.MlflowClient()
        self.direct = mlflow.MlflowClient(backend.database, backend.database)
        self.name = f"model-{uuid.uuid4().hex[:8]}"
        self.uri = f"models:/{self.name}/1"
        self.policy()
        self.spec()
        self.client.create_registered_model(self.name)
        self.run_id = self.client.create_run("0").info.run_id
        self.client.log_artifacts(self.run_id, str(model), "model")
        self.source = f"{self.client.get_run(self.run_id).info.artifact_uri}/model"
        self.register()

    def register(self, name=None, **options):
        return self.client.create_model_version(name or self.name, self.source, self.run_id, **options)

    def policy(self, **changes):
        write_policy(self.backend.policy, **changes)

    def spec(self, **changes):
        write_spec(**{"model": {"uri": self.uri}} | changes)

    def approve(self, use=QUEUE, key="risk", **options):
        return governance.approve("spec.yaml", use=use, key=write_key(key), **options)

    def revoke(self, use=QUEUE, key="risk", **options):
        return governance.revoke(self.uri, use=use, key=write_key(key), **options)

    def monitor(self, period, status="clear", use=QUEUE, **options):
        with kept_evidence(self.uri, use=use) as kept:
            key = kept.policy.signer("monitors", write_key("scheduler"))
            facts = {"summary": f"It was {status}.", "outcomes": True, "body": {"label": period}} | options
            return kept.record(key, period=period, status=status, **facts)

    def results(self, use=QUEUE):
        with kept_evidence(self.uri, use=use) as kept:
            return [(each.period, each.status) for each in kept.results()]

    def approve_as_first_release(self):
        """The stored approval of release 0.1.0, field for field, signed again for this version."""
        stored = [json.loads(value) for value in FIRST_RELEASE["version"]["tags"].values()]
        statement, today = json.loads(base64.b64decode(stored[0]["payload"])), datetime.now(UTC)
        record, files = statement["predicate"], digest_of(self.model)
        record["model"] = {"name": self.name, "version": 1, "created": self.version().creation_timestamp}
        record["digests"]["model"] = files
        record |= {"signed_at": today.isoformat(), "expires_at": (today + timedelta(days=365)).isoformat()}
        payload = json.dumps(
            statement | {"subject": [{"name": self.uri, "digest": {"sha256": files}}]}
        ).encode()
        signature = KEYS["risk"].sign(
            b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)
        )
        signatures = [stored[0]["signatures"][0] | {"sig": base64.b64encode(signature).decode()}]
        envelope = stored[0] | {"payload": base64.b64encode(payload).decode(), "signatures": signatures}
        self.plant(f"governance.approval.{hashlib.sha256(payload).hexdigest()}", json.dumps(envelope))

    def version(self):
        return self.client.get_model_version(self.name, "1")

    def stage(self, stage, version="1", archive=False):
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            self.client.transition_model_version_stage(self.name, version, stage, archive)

    def aliases(self):
        return {
            alias: int(held) for alias, held in self.client.get_registered_model(self.name).aliases.items()
        }

    def records(self):
        return {key: value for key, value in self.version().tags.items() if kind_of(key)}

    def plant(self, key, value, version="1"):
        self.direct.set_model_version_tag(self.name, version, key, value)

    def draft(self, use=QUEUE, **options):
        """An approval as `approve` makes it, taken out of the registry again."""
        tag = self.approve(use, **options).record
        record = unseal(tag, self.records()[tag])
        self.direct.delete_model_version_tag(self.name, "1", tag)
        return record

    def change_files(self):
        shutil.copy(self.model / "MLmodel", "weights.bin")
        self.client.log_artifact(self.run_id, "weights.bin", "model")

    def assert_allowed(self, alias="triage", use=QUEUE):
        assert governance.verify(self.uri, use=use).model == self.uri
        governance.promote(self.uri, alias=alias)
        assert self.aliases()[alias] == 1

    def assert_refused(self, why, alias="triage", use=QUEUE):
        """At every door."""
        before = self.aliases()
        for door in (governance.verify, governance.load_model):
            with pytest.raises(governance.GateError, match=why):
                door(self.uri, use=use)
        with pytest.raises(governance.GateError, match=why):
            governance.promote(self.uri, alias=alias)
        if self.backend.governed:
            assert_denied(why, self.client.set_registered_model_alias, self.name, alias, "1")
            assert_denied("", self.stage, "Production")
        assert (self.aliases(), self.version().current_stage) == (before, "None")


def assert_denied(why, call, *arguments):
    with pytest.raises(MlflowException, match=why or None) as caught:
        call(*arguments)
    assert caught.value.get_http_status_code() == 403


def resealed(record, key="risk", *, shift=timedelta(), **changes):
    """The tag of a record that a key's holder altered before signing."""
    times = {
        name: getattr(record, name) + shift for name in ("signed_at", "expires_at") if hasattr(record, name)
    }
    return seal(record.model_copy(update=times | changes), KEYS[key])

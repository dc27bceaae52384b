"""A registry with one registered model, three people's keys, a policy and a spec."""

import shutil
import uuid
import warnings
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import mlflow
import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from mlflow.exceptions import MlflowException

import governance
from governance.approval.envelope import RECORD_TAGS, seal, unseal
from governance.approval.keys import public_line
from tests.support import write_spec

KEYS = {
    name: Ed25519PrivateKey.from_private_bytes(name.encode().ljust(32))
    for name in ("risk", "audit", "author")
}
PUBLIC = {name: public_line(key.public_key()) for name, key in KEYS.items()}
QUEUE, COST = "review_queue", "cost_estimation"
POLICY = {
    "version": 1,
    "reviewers": {"risk": PUBLIC["risk"], "audit": PUBLIC["audit"] + " a comment"},
    "aliases": {"triage": [QUEUE], "reserving": [COST], "both": [QUEUE, COST]},
    "open_aliases": ["dev"],
}


SERVERS = ("sqlite_with_sign_in", "postgresql_server")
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
    Path(path).write_text(yaml.safe_dump(POLICY | changes, sort_keys=False))
    return Path(path)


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
        return {key: value for key, value in self.version().tags.items() if key.startswith(RECORD_TAGS)}

    def plant(self, key, value, version="1"):
        self.direct.set_model_version_tag(self.name, version, key, value)

    def draft(self, use=QUEUE):
        """An approval as `approve` makes it, taken out of the registry again."""
        tag = self.approve(use).record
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

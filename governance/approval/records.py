"""Signed records: their kinds, their envelope, and those that a version carries.

The fields are a stored format, which later releases must go on reading. A record is an in-toto statement
(https://in-toto.io/Statement/v1) in a DSSE envelope, kept as a tag that is named by its hash.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, Literal, Protocol, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from governance.approval.keys import fingerprint, public_line, read_public
from governance.assessment import PREDICTED_DECILE, Criterion
from governance.spec.model import Spec
from governance.uses import USES
from governance.wording import listed

PREFIX = "governance."
_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_PACKED, _MOST_BYTES = "zlibPayload", 1_000_000

Role = Literal["reviewers", "monitors"]  # keys of the policy
SignedAction = Literal["approved", "approved with exception", "revoked", "suspended", "monitored"]
BatchStatus = Literal["alarm", "shifted", "incomplete", "clear"]
_Id = Annotated[str, Field(pattern=r"^[\w-]+$")]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


class Signed(BaseModel):
    """An unknown field may be a condition from a later release, so it makes the record unreadable."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class VersionId(Signed):
    name: str
    version: int
    created: int  # the registry's own time in milliseconds; a recreated model reuses name and number

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.version}"


class Signer(Signed):
    name: str  # in the signer's policy; only the key is ever trusted
    key: Annotated[str, AfterValidator(lambda line: public_line(read_public(line)))]

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.key)


@dataclass(frozen=True)
class SigningKey:
    private: Ed25519PrivateKey
    signer: Signer


class Asked(Signed):
    """What the spec asked of a use, in enough detail to hold it to a later, stricter policy."""

    declared_uses: tuple[str, ...]
    target: str
    population: str
    predictions: Literal["supplied", "reproduced"]
    settings: dict[str, str]
    requirements: tuple[Criterion, ...]
    screens: tuple[Criterion, ...] = ()

    @classmethod
    def of(cls, spec: Spec, use: str, *, predict: bool) -> Self:
        requirements, screens = spec.criteria(use)
        # A column of this name takes the place of the model's own deciles.
        deciles = {PREDICTED_DECILE: "a column"} if PREDICTED_DECILE in spec.data.groupings else {}
        return cls(
            declared_uses=tuple(spec.uses),
            target=spec.target.definition,
            population=spec.data.population,
            predictions="reproduced" if predict else "supplied",
            settings=settings_of(use, spec.uses[use], spec.data.need, spec.target.high_cost_threshold)
            | deciles,
            requirements=tuple(requirements),
            screens=tuple(screens),
        )


def settings_of(use: str, section: object, need: Any, threshold: float | None) -> dict[str, str]:
    """What gives a use's metrics their meaning. As text, a capacity of 100% and one of 1 row differ."""

    def text(value: Fraction | float | tuple[str, ...]) -> str:
        if isinstance(value, tuple):
            return json.dumps(sorted(set(value)), ensure_ascii=False)
        return f"{float(value * 100):.12g}%" if isinstance(value, Fraction) else f"{value:.12g}"

    given = {name: getattr(section, name) for name in USES[use].settings} | {"high_cost_threshold": threshold}
    settings = {name: text(value) for name, value in given.items() if value not in (None, ())}
    return settings | ({"need": f"{need.column} = {need.positive}"} if need else {})


class Digests(Signed):
    model: str
    spec: str
    data: str
    assessment: str


class Archive(Signed):
    """The MLflow run whose artifacts a record vouches for."""

    experiment_id: _Id
    run_id: _Id

    def page(self, artifact: str) -> str:
        """Where MLflow's UI shows that artifact."""
        return f"#/experiments/{self.experiment_id}/runs/{self.run_id}/artifacts/{artifact}"


class Evidence(Archive):
    files: dict[str, str]  # SHA-256, by artifact


class Waiver(Signed):
    """The exception that an approval makes."""

    metrics: dict[str, Literal["fail", "inconclusive"]] = Field(min_length=1)  # as they were measured
    reason: str

    @property
    def named(self) -> str:
        return listed((f"{metric} ({verdict})" for metric, verdict in self.metrics.items()), "and")


class Record(Signed):
    model: VersionId
    use: str
    reviewer: Signer  # whoever signed it, a monitor too
    signed_at: AwareDatetime
    note: str
    # The revocations and alarms that the signer had seen. This orders records, so no clock or replay can.
    follows: tuple[str, ...]

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if kind.record is type(self))

    @property
    def subject(self) -> str:
        """The statement's digest. A version can be stopped even when its files are gone."""
        return sha256(f"{self.model.uri} {self.model.created}".encode())


class Approval(Record):
    expires_at: AwareDatetime
    digests: Digests
    conditions: Asked
    measured: dict[str, float | None]
    evidence: Evidence | None = None  # release 0.1.0 kept none, and wrote none of the fields below
    results: tuple[str, ...] = ()  # a sentence on each requirement and screen
    findings: tuple[str, ...] = ()
    acknowledged: dict[str, str] = Field(default_factory=dict)  # the reason, by the finding's code
    stipulations: tuple[str, ...] = ()  # the reviewer's own conditions
    exception: Waiver | None = None

    @model_validator(mode="after")
    def _is_of_its_kind(self) -> Self:
        if bool(self.exception) != isinstance(self, ExceptedApproval):
            raise ValueError("only an exception record makes an exception, and each makes one")
        return self

    @property
    def subject(self) -> str:
        return self.digests.model

    @property
    def series(self) -> str:
        """Approvals count together, and share their monitoring, if this is the same."""
        excepted = self.exception.metrics if self.exception else None
        approved = [self.digests.model, self.digests.spec, self.digests.data, excepted, sorted(self.follows)]
        return sha256(canonical(approved))


class ExceptedApproval(Approval):
    """A kind of its own, so that no reader can take it for a plain approval by overlooking a field."""


class Revocation(Record):
    """A reviewer withdraws the use."""


class Alarm(Record):
    """A monitor suspends the use."""

    period: str


class MonitoringResult(Record):
    """One batch. Only the latest is a tag; it vouches for the others, which lie in the archive."""

    period: str
    status: BatchStatus
    series: str  # of the approvals that the batch was held to
    number: int = Field(ge=1)  # within the series
    previous: str | None  # the hash of the use's result before it, in whatever series
    body: str  # the SHA-256 of its figures
    archive: Archive
    outcomes_at: AwareDatetime | None  # when a batch of the series last had outcomes
    has_page: bool


@dataclass(frozen=True)
class Kind:
    name: str
    record: type[Record]
    signers: Role
    action: SignedAction
    stops: bool = False  # it ends every approval of its use that does not follow it

    @property
    def prefix(self) -> str:
        return f"{PREFIX}{self.name}."


APPROVAL = Kind("approval", Approval, "reviewers", "approved")
EXCEPTION = Kind("exception", ExceptedApproval, "reviewers", "approved with exception")
REVOCATION = Kind("revocation", Revocation, "reviewers", "revoked", stops=True)
ALARM = Kind("alarm", Alarm, "monitors", "suspended", stops=True)
MONITORING = Kind("monitoring", MonitoringResult, "monitors", "monitored")
KINDS = (APPROVAL, EXCEPTION, REVOCATION, ALARM, MONITORING)


def kind_of(tag: str) -> Kind | None:
    return next((kind for kind in KINDS if tag.startswith(kind.prefix)), None)


def hash_in(tag: str) -> str:
    return tag.split(".", 2)[2]


def seal(record: Record, key: Ed25519PrivateKey, *, packed: bool = False) -> tuple[str, str]:
    """The tag's key and value. No two records share a key, so writers at the same moment lose nothing.

    `packed` compresses the payload, for a registry with short tags. What is signed stays the same.
    """
    payload = canonical(_statement(record, record.model_dump(mode="json")))
    signature = {"keyid": record.reviewer.fingerprint, "sig": _text(key.sign(_signed_bytes(payload)))}
    content = {_PACKED: _text(zlib.compress(payload, 9))} if packed else {"payload": _text(payload)}
    envelope = {"payloadType": _PAYLOAD_TYPE, **content, "signatures": [signature]}
    return record.kind.prefix + sha256(payload), json.dumps(envelope)


@lru_cache(maxsize=256)  # one command reads a version several times
def unseal(tag: str, value: str) -> Record | None:
    """The record, if it is whole, under its own name, and signed by the key that it names.

    Whether that key may sign it is for the policy to say.
    """
    if not (kind := kind_of(tag)):
        return None
    try:
        envelope = json.loads(value)
        payload = base64.b64decode(envelope[_PACKED if _PACKED in envelope else "payload"], validate=True)
        if _PACKED in envelope:
            payload = zlib.decompressobj().decompress(payload, _MOST_BYTES)
        statement = json.loads(payload)
        record = kind.record.model_validate(statement["predicate"])
        [signature] = envelope["signatures"]
        read_public(record.reviewer.key).verify(base64.b64decode(signature["sig"]), _signed_bytes(payload))
        intact = (
            envelope["payloadType"] == _PAYLOAD_TYPE
            and hash_in(tag) == sha256(payload)
            and statement == _statement(record, statement["predicate"])
        )
    except InvalidSignature, KeyError, RecursionError, TypeError, ValueError, zlib.error:
        return None
    return record if intact else None


def _statement(record: Record, predicate: object) -> dict[str, Any]:
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": record.model.uri, "digest": {"sha256": record.subject}}],
        "predicateType": f"urn:model-governance:{record.kind.name}:v1",
        "predicate": predicate,
    }


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(_PAYLOAD_TYPE), _PAYLOAD_TYPE.encode(), len(payload), payload)


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()


class RegisteredVersion(Protocol):
    """What is read of MLflow's ModelVersion."""

    name: str
    version: str | int
    creation_timestamp: int
    current_stage: str
    tags: Mapping[str, str]


@dataclass(frozen=True)
class Dossier:
    """The records that a model version carries."""

    model: VersionId
    records: dict[str, Record | None]  # by tag; None for one that is damaged

    @classmethod
    def of(cls, version: RegisteredVersion) -> Self:
        model = VersionId(name=version.name, version=int(version.version), created=version.creation_timestamp)
        return cls(
            model, {tag: unseal(tag, text) for tag, text in sorted(version.tags.items()) if kind_of(tag)}
        )

    @property
    def damaged(self) -> int:
        return sum(record is None for record in self.records.values())

    def approvals(self, use: str) -> list[Approval]:
        return [each for each in self.records.values() if isinstance(each, Approval) and each.use == use]

    def stops(self, use: str) -> dict[str, Record | None]:
        """Revocations and alarms, by hash; None for one that is damaged, or gone though a record follows it.

        Losing evidence must not revive an approval, so a stop stands although its signer has left the policy
        or its model has been renamed. None of them blocks for good: the next approval follows them.
        """
        own = self._about(use)
        stops: dict[str, Record | None] = {name: None for each in own.values() for name in each.follows}
        for tag, record in self.records.items():
            if (kind := kind_of(tag)) and kind.stops and (record is None or tag in own):
                stops[hash_in(tag)] = record
        return stops

    def results(self, use: str) -> dict[str, MonitoringResult]:
        """By tag, the latest last. Storing one removes the others, so there is seldom a second."""
        found = {tag: each for tag, each in self._about(use).items() if isinstance(each, MonitoringResult)}
        return dict(sorted(found.items(), key=lambda item: item[1].signed_at))

    def latest_result(self, use: str) -> MonitoringResult | None:
        return next(reversed(self.results(use).values()), None)

    def head(self, use: str) -> str | None:
        """The hash that the use's next monitoring result must name as the one before it."""
        return next(map(hash_in, reversed(self.results(use))), None)

    def _about(self, use: str) -> dict[str, Record]:
        """Under whatever name the model had."""
        this = (use, self.model.version, self.model.created)
        return {
            tag: each
            for tag, each in self.records.items()
            if each and (each.use, each.model.version, each.model.created) == this
        }

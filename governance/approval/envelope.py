"""A record as a tag of a model version: an in-toto statement in a DSSE envelope, named by its hash."""

import base64
import hashlib
import json
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from governance.approval.keys import fingerprint, read_public
from governance.approval.records import Approval, Revocation

APPROVAL_TAG = "governance.approval."
REVOCATION_TAG = "governance.revocation."
RECORD_TAGS = (APPROVAL_TAG, REVOCATION_TAG)
_PAYLOAD_TYPE = "application/vnd.in-toto+json"


def seal(record: Approval | Revocation, key: Ed25519PrivateKey) -> tuple[str, str]:
    """The tag's key and value. No two records share a key, so writers at the same moment lose nothing."""
    payload = json.dumps(_statement(record), sort_keys=True, separators=(",", ":")).encode()
    signature = {"keyid": fingerprint(record.reviewer.key), "sig": _text(key.sign(_signed_bytes(payload)))}
    envelope = {"payloadType": _PAYLOAD_TYPE, "payload": _text(payload), "signatures": [signature]}
    prefix = APPROVAL_TAG if isinstance(record, Approval) else REVOCATION_TAG
    return prefix + hashlib.sha256(payload).hexdigest(), json.dumps(envelope)


def unseal(tag: str, value: str) -> Approval | Revocation | None:
    """The record, if it is whole, under its own name, and signed by the key that it names.

    Whether that key is a reviewer's is for the policy to say.
    """
    kind = Approval if tag.startswith(APPROVAL_TAG) else Revocation
    try:
        envelope = json.loads(value)
        payload = base64.b64decode(envelope["payload"], validate=True)
        statement = json.loads(payload)
        record = kind.model_validate(statement["predicate"])
        [signature] = envelope["signatures"]
        read_public(record.reviewer.key).verify(base64.b64decode(signature["sig"]), _signed_bytes(payload))
        intact = (
            envelope["payloadType"] == _PAYLOAD_TYPE
            and tag in [prefix + hashlib.sha256(payload).hexdigest() for prefix in RECORD_TAGS]
            and statement == _statement(record) | {"predicate": statement["predicate"]}
        )
    except (InvalidSignature, KeyError, RecursionError, TypeError, ValueError):
        return None
    return record if intact else None


def _statement(record: Approval | Revocation) -> dict[str, Any]:
    if isinstance(record, Approval):
        kind, digest = "approval", record.digests.model
    else:  # a version can be revoked even when its files are gone
        identity = f"{record.model.uri} {record.model.created}"
        kind, digest = "revocation", hashlib.sha256(identity.encode()).hexdigest()
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": record.model.uri, "digest": {"sha256": digest}}],
        "predicateType": f"urn:model-governance:{kind}:v1",
        "predicate": record.model_dump(mode="json"),
    }


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(_PAYLOAD_TYPE), _PAYLOAD_TYPE.encode(), len(payload), payload)


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()

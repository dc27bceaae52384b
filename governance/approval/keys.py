"""Signers' keys: Ed25519, in the files that ssh-keygen writes."""

import base64
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from governance.errors import Problem, SpecError

PASSPHRASE_VARIABLE = "GOVERNANCE_KEY_PASSPHRASE"
Passphrase = str | Callable[[], str] | None
_MAKE_ONE = "Make one with ssh-keygen -t ed25519"
_MAX_BYTES = 100_000


def read_public(line: object) -> Ed25519PublicKey:
    if isinstance(line, str) and line.split()[:1] == ["ssh-ed25519"] and line.count("ssh-ed25519 ") <= 1:
        try:
            key = serialization.load_ssh_public_key(line.strip().encode())
        except ValueError, UnsupportedAlgorithm:
            key = None
        if isinstance(key, Ed25519PublicKey):
            return key
    raise ValueError(f"expected the whole line of one .pub file, as in 'ssh-ed25519 AAAA...'. {_MAKE_ONE}")


def public_line(key: Ed25519PublicKey) -> str:
    """The one spelling of a key, with no comment, by which signers are told apart."""
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def fingerprint(line: str) -> str:
    """As `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(line.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def read_private(path: Path, passphrase: Passphrase) -> Ed25519PrivateKey:
    """A callable passphrase is asked only if the key needs one and the environment has none."""

    def unusable(message: str) -> SpecError:
        return SpecError(Problem("bad-key", message, str(path)))

    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_MAX_BYTES)
    except OSError as error:
        raise unusable(f"Cannot read this key: {error.strerror}.") from None
    if content.startswith(b"ssh-"):
        raise unusable("This is a public key. Give the private one: the file without .pub.")
    try:
        key = serialization.load_ssh_private_key(content, None)
    except TypeError:  # it is encrypted
        if not (secret := _secret(passphrase)):
            raise unusable(
                f"This key has a passphrase. Use a terminal, or set {PASSPHRASE_VARIABLE}."
            ) from None
        try:
            key = serialization.load_ssh_private_key(content, os.fsencode(secret))
        except ValueError, InvalidTag:
            raise unusable("The passphrase does not open this key.") from None
    except UnsupportedAlgorithm as error:
        if "cipher" in str(error).lower():
            fix = "Change it, and keep the key, with: ssh-keygen -p -Z aes256-ctr -f FILE"
            raise unusable(f"This key's passphrase uses a cipher that cannot be read here. {fix}") from None
        key = None
    except ValueError:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise unusable(f"This is not an OpenSSH Ed25519 private key. {_MAKE_ONE}.")
    return key


def _secret(passphrase: Passphrase) -> str | None:
    if isinstance(passphrase, str):
        return passphrase
    return os.environ.get(PASSPHRASE_VARIABLE) or (passphrase() if passphrase else None)

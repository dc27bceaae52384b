"""Decoding text, and writing files so that a reader sees the old content or the new, never half."""

import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def as_utf8(content: bytes) -> bytes | None:
    """Text as people's programs save it; None if it is not text."""
    if content.isascii():
        return content
    from charset_normalizer import from_bytes

    # The library's own favourite can be cp1252 for valid UTF-8, so the order of this list decides.
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(content, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    return str(min(matches, key=lambda match: encodings.index(match.encoding))).encode() if matches else None

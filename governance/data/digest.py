"""The data digest. It is a stored format, defined in docs/data.md: a change here voids every approval.

Rows are put in an order that follows from their content, and hashed bucket by bucket. The cheap row key
only arranges rows. Every value goes through SHA-256.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from governance.data.text import TEXT, buffers, lengths
from governance.table.memory import each, sort_in_place

ID = "id"
BUCKET_ROWS = 65_536
_KEYED_BYTES = 1_024
_SLICE_ROWS = 62_500  # keeps the key's arithmetic in the processor's cache
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)

Columns = Mapping[str, pa.Array]  # float64, int16 or text, with no nulls
Keys = NDArray[np.uint64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Bucket:
    digest: bytes
    repeats: Indices  # the rows whose id an earlier row has


def bucket_bits(rows: int) -> int:
    return (max(rows - 1, 0) // BUCKET_ROWS).bit_length()


def bucket_numbers(keys: Keys, bits: int) -> Indices:
    return (keys >> np.uint64(32) >> np.uint64(32 - bits)).view(np.int64)


def row_keys(columns: Columns) -> Keys:
    """A well-spread 64-bit key of each row's id or, if there is none, of all its values."""
    identity = [columns[name] for name in _identity(columns)]
    keys = np.zeros(len(identity[0]), np.uint64)

    def fill(start: int) -> None:
        part = keys[start : start + _SLICE_ROWS]
        for column in identity:
            values = column[start : start + _SLICE_ROWS]
            if values.type == TEXT:
                _absorb_text(part, values)
            else:
                _absorb(part, _stored(values).view(f"<u{values.type.byte_width}"))

    each(fill, range(0, len(keys), _SLICE_ROWS), len(keys))
    return keys


def hash_buckets(columns: Columns, bits: int, counts: Indices | None = None) -> dict[int, Bucket]:
    """The buckets that hold these rows. `counts` says how often each row occurs, if not once."""
    keys = row_keys(columns)
    # Sorting numbers is several times faster than argsort, so each key's low bits carry its row.
    low = np.uint64(2 ** len(keys).bit_length() - 1)
    keys &= ~low
    keys |= np.arange(len(keys), dtype=np.uint64)
    sort_in_place(keys)
    starts = np.searchsorted(
        keys, np.arange(2**bits, dtype=np.uint64) << np.uint64(32) << np.uint64(32 - bits)
    )
    cuts = {at: cut for at, cut in enumerate(pairwise([*starts.tolist(), len(keys)])) if cut[0] < cut[1]}
    widths = {name: _one_width(column) for name, column in columns.items() if column.type == TEXT}

    def hashed(cut: tuple[int, int]) -> Bucket:
        part = keys[cut[0] : cut[1]]
        tied = np.flatnonzero((part[1:] ^ part[:-1]) <= low)
        return _hash_bucket(columns, widths, (part & low).view(np.int64), tied, counts)

    return dict(zip(cuts, each(hashed, cuts.values(), len(keys)), strict=True))


def combined(
    rows: int, names: Sequence[str], labels: Mapping[str, Sequence[str]], buckets: Mapping[int, bytes]
) -> str:
    header = {"columns": sorted(names), "format": 1, "labels": labels, "rows": rows}
    text = json.dumps(header, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode() + b"".join(buckets[at] for at in sorted(buckets))).hexdigest()


def _identity(columns: Columns) -> list[str]:
    return [ID] if ID in columns else sorted(columns)


def _hash_bucket(
    columns: Columns, widths: Mapping[str, int | None], order: Indices, tied: Indices, counts: Indices | None
) -> Bucket:
    """`tied` holds the places in `order` whose row may have the same key as the next."""
    identity = {name: columns[name] for name in _identity(columns)}
    same = _same(identity, order[tied], order[tied + 1])
    if not same.all():
        places = np.union1d(tied, tied + 1)
        rows = {name: column.take(order[places]) for name, column in identity.items()}
        table = pa.table([row_keys(rows), *rows.values()], names=["key", *rows])
        exact = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
        order[places] = order[places][exact.to_numpy()]
        same = _same(identity, order[tied], order[tied + 1])
    repeated = tied[same] + 1
    distinct = np.delete(order, repeated) if len(repeated) else order
    digest = hashlib.sha256(len(distinct).to_bytes(8, "little"))
    for name in sorted(columns):
        for part in _stored_rows(columns[name], distinct, widths.get(name)):
            digest.update(part.data)
    if ID not in columns:
        firsts = np.delete(np.arange(len(order)), repeated)
        occurrences = np.add.reduceat(np.ones_like(order) if counts is None else counts[order], firsts)
        digest.update(occurrences.astype("<u8").data)
    return Bucket(digest.digest(), order[repeated if ID in columns else []])


def _same(columns: Columns, these: Indices, those: Indices) -> NDArray[np.bool_]:
    same = np.ones(len(these), bool)
    for column in columns.values() if len(these) else ():
        same &= np.asarray(pc.equal(column.take(these), column.take(those)))
    return same


def _one_width(text: pa.Array) -> int | None:
    sizes = lengths(text)
    return int(sizes[0]) if len(sizes) and sizes.min() == sizes.max() else None


def _stored_rows(column: pa.Array, rows: Indices, width: int | None) -> list[np.ndarray]:
    """Ids often have one width, and picking rows of a matrix is ten times faster than picking strings."""
    if width:
        return [np.full(len(rows), width, "<u4"), buffers(column)[1].reshape(-1, width).take(rows, axis=0)]
    values = column.take(rows)
    return [lengths(values).astype("<u4"), buffers(values)[1]] if column.type == TEXT else [_stored(values)]


def _stored(values: pa.Array) -> np.ndarray:
    numbers: np.ndarray = values.to_numpy() + 0  # which turns -0.0 into 0.0
    return numbers.astype(numbers.dtype.newbyteorder("<"), copy=False)


def _absorb(keys: Keys, words: np.ndarray) -> None:
    """One round of SplitMix64."""
    keys ^= words
    keys += np.uint64(0x9E3779B97F4A7C15)
    keys ^= keys >> np.uint64(30)
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    keys ^= keys >> np.uint64(27)
    keys *= np.uint64(0x94D049BB133111EB)
    keys ^= keys >> np.uint64(31)


def _absorb_text(keys: Keys, text: pa.Array) -> None:
    offsets, content = buffers(text)
    padded = np.concatenate([content, np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(content) + 1, "<u8", padded, strides=(1,))
    starts, sizes = offsets[:-1], np.diff(offsets)
    _absorb(keys, sizes.view(np.uint64))
    shortest = int(sizes.min())
    for done in range(0, min(int(sizes.max()), _KEYED_BYTES), 8):
        rows = slice(None) if done < shortest else np.flatnonzero(sizes > done)
        words = word_at[starts[rows] + done]
        if done + 8 > shortest:
            words &= _LOW_BYTES[np.minimum(sizes[rows] - done, 8)]
        part = keys[rows]
        _absorb(part, words)
        keys[rows] = part

"""A YAML file as plain text, lists and mappings, with the line of each part.

Scalars stay text, so that YAML's own guesses (010 is 8, no is False, 1:30 is 90) never apply.
"""

import codecs
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from governance.errors import Problem, SpecError, require_local
from governance.files import as_utf8

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
_NULLS = {"", "~", "null", "Null", "NULL"}

Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    path: Path
    content: bytes
    tree: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    faults: tuple[Problem, ...] = ()  # those that left the rest readable
    bases: tuple[Document, ...] = ()  # the files that it extends, nearest first
    inherited: dict[Location, Path] = field(default_factory=dict)  # the file of each part that a base gave
    on_disk: bool = True

    @property
    def digest(self) -> str:
        """SHA-256 of the file as saved with LF and no byte order mark; with bases, of all their digests."""
        digests = [
            hashlib.sha256(content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()
            for content in self.files.values()
        ]
        return hashlib.sha256("".join(digests).encode()).hexdigest() if self.bases else digests[0]

    @property
    def files(self) -> dict[str, bytes]:
        """Its own bytes and those of its bases, each under the name that it is kept by."""
        bases = {f"extends/{at}/{base.path.name}": base.content for at, base in enumerate(self.bases, 1)}
        named = {self.path.name: self.content} | bases
        return {name.replace("#", "_"): content for name, content in named.items()}  # a server refuses '#'

    def place(self, *location: str | int) -> tuple[str, int | None]:
        """The file and line of that part or, if it is absent, of the nearest part around it."""
        if (found := self._nearest(location)) in self.inherited or self.on_disk:
            return str(self.inherited.get(found, self.path)), self.line(*found)
        return "the spec", None

    def line(self, *location: str | int) -> int:
        return self.lines.get(self._nearest(location), 1)

    def _nearest(self, location: Location) -> Location:
        while location and location not in self.lines:
            location = location[:-1]
        return location

    def extending(self, base: Document) -> Document:
        """Mappings merge. Any other value of this file takes the place of the base's."""
        taken: list[Location] = []

        def merged(own: Any, theirs: Any, location: Location) -> Any:
            if not (isinstance(own, dict) and isinstance(theirs, dict)):
                return own
            taken.extend((*location, key) for key in theirs.keys() - own.keys())
            return theirs | {key: merged(own[key], theirs.get(key), (*location, key)) for key in own}

        tree = merged(self.tree, base.tree, ())
        kept = {at: line for at, line in base.lines.items() if any(at[: len(top)] == top for top in taken)}
        return replace(
            self,
            tree=tree,
            lines=self.lines | kept,
            faults=(*self.faults, *base.faults),
            bases=(base, *base.bases),
            inherited={at: base.inherited.get(at, base.path) for at in kept},
        )

    def scalars(self) -> Iterator[tuple[Location, str]]:
        pending: list[tuple[Location, Any]] = [((), self.tree)]
        for location, part in pending:
            if isinstance(part, dict | list):
                inner = part.items() if isinstance(part, dict) else enumerate(part)
                pending += [((*location, key), value) for key, value in inner]
            elif part and location:
                yield location, part

    def problem(self, code: str, message: str, *location: str | int) -> Problem:
        return Problem(code, message, *self.place(*location))


def read_document(path: Path, *, plain: bool = True) -> Document:
    """Unless it is `plain`, aliases and tags are let through, for a library that will read the values."""
    require_local(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SpecError(
            Problem("unreadable", f"Cannot read this file: {error.strerror}.", str(path))
        ) from None
    if len(content) > MAX_BYTES:
        message = f"This file is over the limit of {MAX_BYTES:,} bytes for YAML. Is it the right file?"
        raise SpecError(Problem("too-large", message, str(path)))
    return parse_document(path, content, plain=plain)


def parse_document(path: Path, content: bytes, *, plain: bool = True) -> Document:
    builder = _Builder(str(path), plain)
    # JSON is YAML too, but for its tabs.
    tree = builder.build(content.replace(b"\t", b" ") if path.suffix.casefold() == ".json" else content)
    return Document(path, content, tree, builder.lines, tuple(builder.faults))


def from_mapping(mapping: Mapping[str, Any]) -> Document:
    """As if it had been saved as spec.json in the working directory."""

    def plain(value: object) -> object:
        return dict(value) if isinstance(value, Mapping) else str(value)

    try:
        content = json.dumps(mapping, indent=1, ensure_ascii=False, default=plain).encode()
    except (TypeError, ValueError) as error:
        raise SpecError(
            Problem("bad-value", f"A spec holds only text, numbers and lists: {error}.")
        ) from None
    return replace(parse_document(Path("spec.json"), content), on_disk=False)


class _Builder:
    """Builds the tree from PyYAML's events, which come before any alias is expanded or tag is acted on."""

    def __init__(self, file: str, plain: bool) -> None:
        self.file, self.plain = file, plain
        self.values = 0  # so far, with aliases written out
        self.anchored: dict[str, int] = {}  # how many values each anchor stands for
        self.lines: dict[Location, int] = {}
        self.faults: list[Problem] = []

    def build(self, content: bytes) -> Any:
        try:
            self.loader = yaml.BaseLoader(as_utf8(content) or content)
            self.next()
            if self.at(yaml.StreamEndEvent):
                return None
            self.next()
            tree = self.value(())
            self.next()
            while not self.at(yaml.StreamEndEvent):
                start = self.next()
                if self.value(("",)) is not None:
                    raise self.stop("A second YAML document starts here. Keep one per file.", start)
                self.next()
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            message = (
                f"This is not valid YAML: {error.problem}.\n{_likely_cause(content, error.problem or '')}"
            )
            raise SpecError(*self.faults, Problem("yaml", message, self.file, line)) from None
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            cause = str(error).splitlines()[0]
            message = f"This is not YAML text: {cause}. Save it as UTF-8."
            raise SpecError(Problem("yaml", message, self.file)) from None
        return tree

    def next(self) -> Any:
        return self.loader.get_event()  # type: ignore[no-untyped-call]

    def at(self, kind: type[yaml.Event]) -> bool:
        return bool(self.loader.check_event(kind))

    def fault(self, code: str, message: str, event: Any) -> None:
        self.faults.append(Problem(code, message, self.file, event.start_mark.line + 1))

    def stop(self, message: str, event: Any) -> SpecError:
        self.fault("yaml", message, event)
        return SpecError(*self.faults)

    def value(self, location: Location) -> Any:
        event = self.last = self.next()
        self.lines.setdefault(location, event.start_mark.line + 1)
        before, is_alias = self.values, isinstance(event, yaml.AliasEvent)
        if is_alias and self.plain:
            raise self.stop(f"The alias *{event.anchor} is not allowed: write the value out.", event)
        self.values += self.anchored.get(event.anchor, MAX_VALUES) if is_alias else 1
        if self.values > MAX_VALUES:
            raise self.stop(
                f"With aliases written out, this is over the limit of {MAX_VALUES:,} values.", event
            )
        if is_alias:
            return None
        found = self.content(event, location)
        self.anchored[event.anchor] = self.values - before
        return found

    def content(self, event: Any, location: Location) -> Any:
        if self.plain and event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.stop(f"The tag {event.tag} is not allowed: this file holds plain values only.", event)
        if len(location) > MAX_DEPTH:
            raise self.stop(f"This is nested more than {MAX_DEPTH} levels deep, which is the limit.", event)
        if isinstance(event, yaml.ScalarEvent):
            # JSON escapes an emoji as two halves, which YAML leaves apart.
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return None if not event.style and text in _NULLS else text
        if isinstance(event, yaml.MappingStartEvent):
            return self.mapping(location)
        items: list[Any] = []
        while not self.at(yaml.SequenceEndEvent):
            items.append(self.value((*location, len(items))))
        self.last = self.next()
        return items

    def mapping(self, location: Location) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while not self.at(yaml.MappingEndEvent):
            before, key = self.last, self.next()
            if not isinstance(key, yaml.ScalarEvent):
                raise self.stop("A key must be plain text. Put quotes around text that holds brackets.", key)
            here = (*location, key.value)
            first_line = self.lines.setdefault(here, key.start_mark.line + 1)  # type: ignore[union-attr]
            value = self.value(here)
            if value is None and entries and _continues_number(before, key):
                entries[next(reversed(entries))] += f",{key.value}"
                self.last = key
            elif key.value in entries:
                message = f"'{key.value}' is given twice, first on line {first_line}. Keep one."
                self.fault("duplicate-key", message, key)
            else:
                entries[key.value] = value
        self.last = self.next()
        return entries


def _likely_cause(content: bytes, problem: str) -> str:
    text = (as_utf8(content) or b"").decode(errors="replace")
    if pasted := re.search("^ *([\u00a0\u2013\u2014\u2022])", text, re.MULTILINE):
        name, line = unicodedata.name(pasted[1]).lower(), text.count("\n", 0, pasted.start()) + 1
        return f"Line {line} starts with a word processor's {name}. Type plain spaces and hyphens."
    if "escape" in problem:
        return "Inside double quotes a backslash is an escape. Put a Windows path in single quotes."
    return "Indent with spaces, and put quotes around text that holds ': ' or starts with a sign."


def _continues_number(before: Any, key: Any) -> bool:
    """Inside braces, YAML reads 3,000 as the value 3 and then the key 000."""
    return bool(
        isinstance(before, yaml.ScalarEvent)
        and before.value[-1:].isdigit()
        and key.value[:1].isdigit()
        and key.start_mark.index == before.end_mark.index + 1  # type: ignore[union-attr]
    )

"""The policy: who may approve, what each alias needs, and the least that any spec must ask."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator

from governance.approval.floors import Floors, floor_problems
from governance.approval.keys import Passphrase, fingerprint, public_line, read_private, read_public
from governance.approval.records import Role, Signer, SigningKey
from governance.errors import GateError, Problem, SpecError
from governance.evidence import refusal
from governance.spec import validation as v
from governance.spec.document import Document, Location, read_document
from governance.spec.validation import Section, validate
from governance.uses import USES
from governance.wording import listed, suggestion

VARIABLE = "GOVERNANCE_POLICY"
PolicyPath = str | PathLike[str] | None


def _alias(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"'{name}' is not an alias: use letters, digits, - and _ only, with no @ or *")
    return name


def _known_use(name: str) -> str:
    if name not in USES:
        raise ValueError(f"'{name}' is not a use. {suggestion(name, USES)}")
    return name


def use_named(name: str) -> str:
    """A use as a caller gives it."""
    try:
        return _known_use(name)
    except ValueError as error:
        raise SpecError(Problem("bad-call", str(error))) from None


Alias = Annotated[v.Text, AfterValidator(_alias)]
UseName = Annotated[str, AfterValidator(_known_use)]
PublicKey = Annotated[str, PlainValidator(lambda line: public_line(read_public(line)))]
Days = Annotated[v.Number, Field(ge=0, le=36_500)]


class Exceptions(Section):
    verdicts: tuple[Literal["inconclusive", "fail"], ...] = Field(alias="for", min_length=1)
    approvals_needed: int = Field(1, ge=1)
    max_days: Days = 90


class Tier(Section):
    """Each key takes the place of the policy's own."""

    approvals_needed: int | None = Field(default=None, ge=1)
    valid_for_days: Days | None = None
    monitor_every_days: Days | None = Field(default=None, gt=0)


class Listing(Section):
    owner: v.Text | None = None
    tier: v.Text | None = None


@dataclass(frozen=True)
class Terms:
    """What the policy asks of one registered model."""

    owner: str | None
    tier: str | None
    approvals_needed: int
    valid_for_days: float
    monitor_every_days: float | None
    exception_approvals: int
    exception_days: float

    def longest(self, *, excepted: bool) -> timedelta:
        """The longest life of an approval."""
        return timedelta(days=self.exception_days if excepted else self.valid_for_days)


class Policy(Section):
    version: v.Version
    reviewers: dict[v.Text, PublicKey] = Field(min_length=1)
    monitors: dict[v.Text, PublicKey] = Field(default_factory=dict)
    aliases: dict[Alias, Annotated[tuple[UseName, ...], Field(min_length=1)]] = Field(default_factory=dict)
    open_aliases: tuple[Alias, ...] = ()
    approvals_needed: int = Field(1, ge=1)
    valid_for_days: Days = 365
    monitor_every_days: Days | None = Field(default=None, gt=0)
    exceptions: Exceptions | None = None
    tiers: dict[v.Text, Tier] = Field(default_factory=dict)
    models: dict[v.Text, Listing] = Field(default_factory=dict)
    retired: tuple[v.Text, ...] = ()
    floors: Floors = Field(default_factory=Floors)
    unreadable_files: Literal["refuse", "allow"] = "refuse"  # by a governed registry, at promotion

    def name_of(self, key_fingerprint: str, role: Role) -> str | None:
        keys: dict[str, str] = getattr(self, role)
        return next((name for name, key in keys.items() if fingerprint(key) == key_fingerprint), None)

    def signer(self, role: Role, path: str | PathLike[str], passphrase: Passphrase = None) -> SigningKey:
        """The private key at `path`. Raises GateError unless the policy lists it under `role`."""
        key = read_private(Path(path), passphrase)
        line = public_line(key.public_key())
        if not (name := self.name_of(fingerprint(line), role)):
            message = f"This key, {fingerprint(line)}, is not a {role.removesuffix('s')}'s in the policy."
            raise GateError(Problem("unlisted-key", message, str(path)))
        return SigningKey(key, Signer(name=name, key=line))

    def terms(self, model: str) -> Terms:
        """Case is ignored, so that another spelling of a name has no lower tier."""
        listings = (each for name, each in self.models.items() if name.casefold() == model.casefold())
        listing = next(listings, Listing())
        tier = self.tiers[listing.tier] if listing.tier else Tier()
        needed = tier.approvals_needed or self.approvals_needed
        days = self.valid_for_days if tier.valid_for_days is None else tier.valid_for_days
        return Terms(
            listing.owner,
            listing.tier,
            needed,
            days,
            tier.monitor_every_days or self.monitor_every_days,
            max(needed, self.exceptions.approvals_needed if self.exceptions else 0),
            min(days, self.exceptions.max_days if self.exceptions else days),
        )

    def against_exception(self, verdicts: Mapping[str, str]) -> str | None:
        """Why no exception may be made for metrics with these verdicts."""
        if not self.exceptions:
            return "the policy allows no exceptions"
        allowed = self.exceptions.verdicts
        if barred := [
            f"{metric} is {verdict}" for metric, verdict in verdicts.items() if verdict not in allowed
        ]:
            return (
                f"the policy allows exceptions only for {listed(allowed, 'and')}, and {listed(barred, 'and')}"
            )
        return None

    def is_open(self, alias: str) -> bool:
        return alias.casefold() in map(str.casefold, self.open_aliases)

    def uses_of(self, alias: str) -> tuple[str, ...] | None:
        return next(
            (uses for name, uses in self.aliases.items() if name.casefold() == alias.casefold()), None
        )


# A governed database opened in this very process has no server to hold a policy, so it may take the call's.
CALLERS_POLICY: ContextVar[Policy | None] = ContextVar("policy", default=None)


def find_policy(path: PolicyPath = None) -> Policy | None:
    given = path or os.environ.get(VARIABLE)
    return load_policy(Path(given).expanduser()) if given else None


def required(policy: Policy | None) -> Policy:
    if policy is None:
        message = f"There is no policy, so nothing counts as approved. Set {VARIABLE}, or give --policy."
        raise GateError(Problem("no-policy", message))
    return policy


def load_policy(path: Path) -> Policy:
    document = read_document(path)
    policy, problems = validate(Policy, document)
    for rule in (_keys, _quorums, _tiers, _spellings, _floors):
        with suppress(*((AttributeError,) if problems else ())):  # an unreadable key has its own message
            problems.extend(rule(policy, document))
    if problems:
        raise refusal(problems)
    return policy


def _keys(policy: Policy, document: Document) -> Iterator[Problem]:
    owners: dict[str, tuple[str, str]] = {}
    for role in ("reviewers", "monitors"):
        for name, key in getattr(policy, role).items():
            first_role, first = owners.setdefault(key, (role, name))
            if (first_role, first) != (role, name):
                why = "one signer would count twice" if first_role == role else "a monitor could approve"
                message = f"'{name}' has the same key as '{first}', so {why}. Keep one."
                yield document.problem("same-key", message, role, name)


def _quorums(policy: Policy, document: Document) -> Iterator[Problem]:
    sections: dict[Location, Policy | Exceptions | Tier | None] = {
        (): policy,
        ("exceptions",): policy.exceptions,
    }
    sections |= {("tiers", name): tier for name, tier in policy.tiers.items()}
    for place, section in sections.items():
        if section and (section.approvals_needed or 0) > len(policy.reviewers):
            message = f"approvals_needed is more than the number of reviewers, {len(policy.reviewers)}."
            yield document.problem("bad-value", message, *place, "approvals_needed")


def _tiers(policy: Policy, document: Document) -> Iterator[Problem]:
    for name, listing in policy.models.items():
        if listing.tier and listing.tier not in policy.tiers:
            fix = suggestion(listing.tier, policy.tiers) if policy.tiers else "Declare it under 'tiers'."
            message = f"'{listing.tier}' is not a tier. {fix}"
            yield document.problem("unknown-name", message, "models", name, "tier")


def _spellings(policy: Policy, document: Document) -> Iterator[Problem]:
    places: list[tuple[str, str, Location]] = [("alias", name, ("aliases", name)) for name in policy.aliases]
    places += [("alias", name, ("open_aliases", at)) for at, name in enumerate(policy.open_aliases)]
    places += [("model", name, ("models", name)) for name in policy.models]
    seen: dict[tuple[str, str], Location] = {}
    for what, name, place in places:
        if (first := seen.setdefault((what, name.casefold()), place)) != place:
            message = f"The {what} '{name}' is already on line {document.line(*first)}; case is ignored."
            yield document.problem("duplicate-key", message, *place)


def _floors(policy: Policy, document: Document) -> Iterator[Problem]:
    return floor_problems(policy.floors, document)

"""The one decision: do a version's records, under this policy and at this moment, allow a use or a place?

The commands and the governed registry both ask it here.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal

from governance.approval.floors import shortfalls
from governance.approval.policy import Policy, Terms
from governance.approval.records import Alarm, Approval, Dossier, MonitoringResult, Record, Waiver
from governance.errors import GateError, Problem
from governance.uses import USES
from governance.wording import listed

CLOCK_SLACK = timedelta(minutes=5)
_MOST_REASONS = 10

Lapse = Literal["revoked", "suspended", "expired", "unapproved"]


def now() -> datetime:
    return datetime.now(UTC)


def day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


@dataclass(frozen=True, order=True)
class Place:
    """Something that a version is promoted to."""

    kind: Literal["alias", "stage"]
    name: str

    def __str__(self) -> str:
        return f"the alias '{self.name}'" if self.kind == "alias" else f"the {self.name} stage"

    def is_open(self, policy: Policy) -> bool:
        return self.kind == "alias" and policy.is_open(self.name)

    def is_closed(self, policy: Policy) -> bool:
        """A policy that lists aliases allows no other: a near miss of a name must not need less."""
        return bool(policy.aliases) and not self.is_open(policy) and not policy.uses_of(self.name)


PRODUCTION = Place("stage", "Production")


def places_of(aliases: Iterable[str], stage: str) -> list[Place]:
    return [Place("alias", name) for name in sorted(aliases)] + [PRODUCTION] * (stage == PRODUCTION.name)


@dataclass(frozen=True)
class Grant:
    """Enough reviewers have approved one use on the same files, spec and data."""

    use: str
    status: Literal["approved", "approved with exception"]
    reviewers: tuple[str, ...]
    expires_at: datetime
    digests: dict[str, str]
    declared_uses: tuple[str, ...]
    predictions: str
    exception: Waiver | None
    conditions: tuple[str, ...]
    acknowledged: dict[str, str]
    evidence: str | None  # the run that keeps it
    after_alarm: str | None = None  # the period of the latest alarm that these approvals follow
    same_data: bool = False  # whether their data was also approved before that alarm

    @property
    def sentence(self) -> str:
        return f"{self.status} by {listed(self.reviewers, 'and')} until {day(self.expires_at)}."

    @property
    def caveats(self) -> list[str]:
        return [*caveats(self.exception, self.conditions, self.acknowledged), *self.warnings]

    @property
    def warnings(self) -> list[str]:
        stale = " It rests on data that was approved before, which cannot show that the cause has gone."
        follows = f"This approval follows the alarm for {self.after_alarm}.{stale * self.same_data}"
        return [follows] if self.after_alarm else []


def caveats(exception: Waiver | None, conditions: Iterable[str], acknowledged: dict[str, str]) -> list[str]:
    """What keeps an approval from being a plain one."""
    return [
        *([f"Exception for {exception.named}: {exception.reason}"] if exception else []),
        *(f"Condition: {text}" for text in conditions),
        *(f"Acknowledged {code}: {reason}" for code, reason in acknowledged.items()),
    ]


@dataclass(frozen=True)
class LatestResult:
    """Of monitoring."""

    period: str
    status: str
    summary: str
    signed_at: datetime
    outcomes_at: datetime | None  # when a batch last had outcomes, and so showed performance


@dataclass(frozen=True)
class Standing:
    """Where one use of a version stands today."""

    use: str
    status: Literal["approved", "approved with exception", "pending"] | Lapse
    sentence: str
    reviewers: tuple[str, ...] = ()
    expires_at: datetime | None = None
    grant: Grant | None = None
    evidence: str | None = None  # the run that keeps it, for a lapsed approval too
    monitored: LatestResult | None = None
    monitoring_due: datetime | None = None
    overdue: bool = False

    @property
    def in_force(self) -> bool:
        return self.grant is not None

    @property
    def monitoring(self) -> str:
        """A line on the latest result and the next, or nothing if there is neither."""
        words = []
        if last := self.monitored:
            words.append(f"Monitoring of {last.period}, on {day(last.signed_at)}: {last.status}.")
            if last.outcomes_at != last.signed_at:
                since = f" since {day(last.outcomes_at)}" if last.outcomes_at else ""
                words.append(f"Performance is unmeasured{since}.")
        if due := self.monitoring_due:
            words.append(f"Monitoring is {'overdue since' if self.overdue else 'due by'} {day(due)}.")
        return " ".join(words)


@dataclass(frozen=True)
class Gate:
    policy: Policy
    dossier: Dossier
    files: str | None = None  # the digest of the model's files, once they have been read
    moment: datetime = field(default_factory=now)

    @cached_property
    def terms(self) -> Terms:
        return self.policy.terms(self.dossier.model.name)

    def signer(self, record: Record) -> str | None:
        """The policy's name for the record's key, if that key may sign this kind of record."""
        return self.policy.name_of(record.reviewer.fingerprint, record.kind.signers)

    def against_origin(self, record: Record) -> str | None:
        """Why the record is not a listed signer's word on this version."""
        model = self.dossier.model
        if not self.signer(record):
            role = record.kind.signers.removesuffix("s")
            return f"its key, {record.reviewer.fingerprint}, is not a {role}'s in the policy"
        if record.model.uri != model.uri:
            return f"it was signed for {record.model.uri}"
        if record.model != model:
            return f"it was signed for an earlier {model.uri}, which has since been deleted"
        return None

    def against(self, approval: Approval) -> str | None:
        """Why the approval does not count."""
        return self.against_origin(approval) or next((why for _, why in self._lapses(approval)), None)

    def _lapses(self, approval: Approval) -> Iterator[tuple[Lapse, str]]:
        """The gravest first."""
        stops = [
            stop for name, stop in self.dossier.stops(approval.use).items() if name not in approval.follows
        ]
        for stop in sorted(stops, key=lambda stop: (isinstance(stop, Alarm), stop is None)):
            if stop is None:
                what = "a revocation or alarm after it has been damaged or deleted"
                yield "suspended", f"{what}, and stands until the use is approved again"
                continue
            who, when = self.signer(stop) or stop.reviewer.fingerprint, day(stop.signed_at)
            if isinstance(stop, Alarm):
                yield "suspended", f"it was suspended on {when} by {who}'s alarm for {stop.period}"
            else:
                yield "revoked", f"it was revoked by {who} on {when}"
        if approval.signed_at > self.moment + CLOCK_SLACK:
            yield "unapproved", "it is dated in the future"
        if approval.exception and (refusal := self.policy.against_exception(approval.exception.metrics)):
            yield "unapproved", refusal
        if self.expiry(approval) <= self.moment:
            yield "expired", f"it expired on {day(self.expiry(approval))}"
        for later in self._ended_exceptions:
            overtakes = approval.signed_at < later.signed_at <= self.moment + CLOCK_SLACK
            if overtakes and later.use == approval.use and later.series != approval.series:
                yield "expired", f"the review of {day(later.signed_at)} needed an exception, now ended"
        for shortfall in shortfalls(
            self.policy.floors, approval.use, approval.conditions, approval.acknowledged
        ):
            yield "unapproved", shortfall
        if self.files not in (None, approval.digests.model):
            digests = f"their digest was {approval.digests.model[:12]} and is now {self.files!s:.12}"
            yield "unapproved", f"the model's files have changed since: {digests}"

    @cached_property
    def _ended_exceptions(self) -> list[Approval]:
        """The model did not pass those reviews, so no earlier approval takes over, whatever ended them."""
        return [
            each
            for use in USES
            for each in self.dossier.approvals(use)
            if each.exception
            and each.model == self.dossier.model
            and (
                self.expiry(each) <= self.moment
                or not self.signer(each)
                or self.policy.against_exception(each.exception.metrics)
            )
        ]

    def expiry(self, approval: Approval) -> datetime:
        """The policy in force caps whatever the record says."""
        longest = self.terms.longest(excepted=bool(approval.exception))
        return approval.signed_at + min(approval.expires_at - approval.signed_at, longest)

    def _needed(self, group: Sequence[Approval]) -> int:
        return self.terms.exception_approvals if group[0].exception else self.terms.approvals_needed

    def _grouped(self, approvals: Iterable[Approval]) -> list[list[Approval]]:
        """One to a key, by what was approved; longest-lived first."""
        groups: dict[str, dict[str, Approval]] = defaultdict(dict)
        for each in sorted(approvals, key=self.expiry, reverse=True):
            groups[each.series].setdefault(each.reviewer.key, each)
        return [list(group.values()) for group in groups.values()]

    @cached_property
    def _counting(self) -> dict[str, list[Approval]]:
        """By use, oldest first."""
        found = {
            use: [each for each in self.dossier.approvals(use) if not self.against(each)] for use in USES
        }
        return {use: sorted(found[use], key=lambda each: each.signed_at) for use in USES}

    @cached_property
    def _agreements(self) -> dict[str, list[list[Approval]]]:
        return {use: self._grouped(approvals) for use, approvals in self._counting.items()}

    def _grant(self, group: Sequence[Approval]) -> Grant | None:
        if len(group) < self._needed(group):
            return None
        first = group[0]
        alike = self._alike(first)
        reasons = "; ".join(dict.fromkeys(each.exception.reason for each in alike if each.exception))
        return Grant(
            first.use,
            "approved with exception" if first.exception else "approved",
            self._names(group),
            self.expiry(group[self._needed(group) - 1]),
            first.digests.model_dump(exclude={"assessment"}),
            tuple(name for name in USES if any(name in each.conditions.declared_uses for each in group)),
            max(each.conditions.predictions for each in group),  # 'supplied' unless all reproduced them
            first.exception and first.exception.model_copy(update={"reason": reasons}),
            # Conditions hold for as long as their own approval does, whatever was signed since.
            tuple(dict.fromkeys(text for each in self._counting[first.use] for text in each.stipulations)),
            {code: reason for each in group for code, reason in each.acknowledged.items()},
            _evidence_run(group),
            *self._after_alarm(first),
        )

    def _after_alarm(self, approval: Approval) -> tuple[str | None, bool]:
        stops = self.dossier.stops(approval.use).items()
        alarms = sorted(
            (stop.signed_at, name, stop.period) for name, stop in stops if isinstance(stop, Alarm)
        )
        if not alarms:
            return None, False
        _, name, period = alarms[-1]
        before = (each for each in self.dossier.approvals(approval.use) if name not in each.follows)
        return period, any(each.digests.data == approval.digests.data for each in before)

    def _names(self, group: Iterable[Approval]) -> tuple[str, ...]:
        return tuple(sorted(str(self.signer(each)) for each in group))

    def grants(self, use: str) -> list[Grant]:
        """The latest review first: it is the one that is shown and monitored."""
        latest_first = sorted(self._agreements[use], key=self._reviewed, reverse=True)
        return list(filter(None, map(self._grant, latest_first)))

    def _reviewed(self, group: Sequence[Approval]) -> datetime:
        return max(each.signed_at for each in (*group, *self._alike(group[0])))

    def _alike(self, approval: Approval) -> list[Approval]:
        """All that count in its series, since a reviewer may have signed more than once."""
        return [each for each in self._counting[approval.use] if each.series == approval.series]

    def basis(self, use: str) -> list[Approval]:
        """The approvals that the use rests on or, with none in force, the latest that agree. Oldest first."""

        def rank(group: list[Approval]) -> tuple[bool, bool, bool, datetime]:
            counts = group in self._agreements[use]
            in_force = counts and bool(self._grant(group))
            return in_force, counts, bool(_evidence_run(group)), self._reviewed(group)

        genuine = (each for each in self.dossier.approvals(use) if not self.against_origin(each))
        best = max(self._agreements[use] or self._grouped(genuine), key=rank, default=[])
        return sorted(best, key=lambda each: each.signed_at)

    def latest_result(self, use: str) -> MonitoringResult | None:
        """The head of the use's monitoring, if a monitor in the policy signed it."""
        result = self.dossier.latest_result(use)
        return result if result and not self.against_origin(result) else None

    def standing(self, use: str) -> Standing:
        if not (basis := self.basis(use)):
            return Standing(use, "unapproved", "Not approved.")
        names, run, result = self._names(basis), _evidence_run(basis), self.latest_result(use)
        last = None
        if result:
            last = LatestResult(
                result.period, result.status, result.note, result.signed_at, result.outcomes_at
            )
        if lapse := next(self._lapses(basis[-1]), None):
            status, why = lapse
            title = "Not approved" if status == "unapproved" else status.capitalize()
            sentence = f"{title}: {listed(names, 'and')} approved it, but {why}."
            ended = self.expiry(basis[-1]) if status == "expired" else None
            return Standing(use, status, sentence, names, ended, None, run, last)
        if not (grant := self._grant(sorted(basis, key=self.expiry, reverse=True))):
            return Standing(
                use, "pending", f"Pending: it has {self._short(basis)}.", names, None, None, run, last
            )
        due = None
        if days := self.terms.monitor_every_days:
            due = max(basis[0].signed_at, (last or basis[0]).signed_at) + timedelta(days=days)
        sentence = grant.sentence[0].upper() + grant.sentence[1:]
        overdue = bool(due and due < self.moment)
        return Standing(use, grant.status, sentence, names, grant.expires_at, grant, run, last, due, overdue)

    def standings(self) -> list[Standing]:
        """Of the uses that a reviewer has ever approved."""
        return [standing for standing in map(self.standing, USES) if standing.reviewers]

    def _short(self, group: Sequence[Approval]) -> str:
        needed = f"{self._needed(group)} approvals needed{' for an exception' if group[0].exception else ''}"
        return f"{len(group)} of the {needed}, from {listed(self._names(group), 'and')}"

    def _cover(self, uses: Sequence[str] | None) -> tuple[Grant, ...]:
        """A grant for each use, all on the same files. None stands for the uses that one spec declares."""
        every = [grant for use in uses or USES for grant in self.grants(use)]
        shared = ("model",) if uses else ("model", "spec")
        for first in every:
            alike = [each for each in every if all(each.digests[key] == first.digests[key] for key in shared)]
            by_use = {each.use: each for each in reversed(alike)}
            wanted = dict.fromkeys(uses or (*first.declared_uses, first.use))
            if by_use.keys() >= wanted.keys():
                return tuple(by_use[use] for use in wanted)
        return ()

    def allows(self, place: Place) -> bool:
        if place.is_closed(self.policy):
            return False
        return place.is_open(self.policy) or bool(self._cover(self.policy.uses_of(place.name)))

    def lost(self, places: Iterable[Place], revoked: str) -> list[Place]:
        """The places that rested on a use, and that the version may not keep now that it is revoked."""
        resting = [place for place in places if revoked in (self.policy.uses_of(place.name) or USES)]
        return [place for place in resting if not self.allows(place)]

    def require_use(self, use: str) -> tuple[Grant, ...]:
        return self._require([use], f"{self.dossier.model.uri} is not approved for {use}.")

    def require_place(self, place: Place) -> tuple[Grant, ...]:
        if place.is_open(self.policy):
            return ()
        refused = f"{self.dossier.model.uri} cannot take {place}"
        if place.is_closed(self.policy):
            allowed = listed([*self.policy.aliases, *self.policy.open_aliases], "and")
            message = (
                f"{refused}: the policy does not list it, and allows only {allowed}.\n"
                f"To allow it, add '{place.name.lower()}' under aliases, with the uses that it needs."
            )
            raise GateError(Problem("unlisted-alias", message))
        uses = self.policy.uses_of(place.name)
        need = listed(uses, "and") if uses else "every use that its spec declares"
        return self._require(uses, f"{refused}: that needs approval for {need}.")

    def _require(self, uses: Sequence[str] | None, headline: str) -> tuple[Grant, ...]:
        if grants := self._cover(uses):
            return grants
        approvals = [each for use in USES for each in self.dossier.approvals(use)]
        declared = [use for use in USES if any(use in each.conditions.declared_uses for each in approvals)]
        reasons = [line for use in uses or declared for line in self.missing(use)]
        if not uses and not declared:
            reasons = ["It has no approval.", *self._damage()]
        reasons = reasons or ["Its uses were approved on different specs or files."]
        fix = (
            "A reviewer in the policy gives one with: governance approve SPEC --use USE --key FILE --predict"
        )
        groups = (group for use in uses or declared for group in self._agreements[use])
        if waiver := next((group[0].exception for group in groups if group[0].exception), None):
            fix += f"{''.join(f' --except {name}' for name in waiver.metrics)} --reason TEXT --until DATE"
        raise GateError(Problem("not-approved", "\n".join([headline, *dict.fromkeys(reasons), fix])))

    def missing(self, use: str) -> list[str]:
        """Why the use is not granted, or nothing if it is."""
        if self.grants(use):
            return []
        groups = self._agreements[use]
        lines = [f"{use} has {self._short(max(groups, key=len)) if groups else 'no valid approval'}."]
        if len(groups) > 1:
            lines.append("Approvals count together only if they are of the same files, spec and data.")
        newest = sorted(self.dossier.approvals(use), key=lambda each: each.signed_at, reverse=True)
        faults = [
            f"The approval by {self.signer(each) or 'an unlisted key'} does not count: {fault}."
            for each in newest
            if (fault := self.against(each))
        ]
        return [*lines, *list(dict.fromkeys(faults))[:_MOST_REASONS], *self._damage()]

    def _damage(self) -> list[str]:
        return ["A record on this version has been edited or is not properly signed."] * bool(
            self.dossier.damaged
        )


def _evidence_run(group: Iterable[Approval]) -> str | None:
    kept = [(each.signed_at, each.evidence.run_id) for each in group if each.evidence]
    return max(kept)[1] if kept else None

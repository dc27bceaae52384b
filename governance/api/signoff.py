"""From an assessment to deployment: approve, revoke, promote, verify, load and look back.

Each function takes the policy from `policy=` or GOVERNANCE_POLICY, and raises GateError when it refuses.
A `uri` is models:/NAME/NUMBER or models:/NAME@ALIAS, and a `key` is the path of an OpenSSH Ed25519 key.
"""

import atexit
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from governance import evidence
from governance.api.outputs import PAGE
from governance.approval.floors import shortfalls
from governance.approval.gate import Gate, Grant, Place, now, places_of
from governance.approval.history import NO_EVIDENCE, History, Inventory, read_history, take_inventory
from governance.approval.keys import Passphrase
from governance.approval.policy import Policy, PolicyPath, Terms, find_policy, required, use_named
from governance.approval.records import (
    Approval,
    Asked,
    Digests,
    Dossier,
    Evidence,
    ExceptedApproval,
    Revocation,
    Waiver,
    canonical,
    sha256,
)
from governance.assessment import Assessment, worst
from governance.errors import DataError, GateError, Problem, SpecError
from governance.mlflow_io.model_files import copy_model, current_digest, load_pyfunc, scratch
from governance.mlflow_io.private import registered
from governance.mlflow_io.registry import Registry, require_shared_tracking
from governance.prose.review import review_passages
from governance.prose.sentences import Passage
from governance.spec.load import GivenSpec, load_spec
from governance.spec.model import Spec
from governance.spec.validation import read_metric
from governance.uses import USES
from governance.wording import exact, listed

MAX_NOTE = 2000


@dataclass(frozen=True)
class Outcome:
    action: Literal["approved", "approved with exception", "revoked", "promoted", "verified"]
    model: str  # always by number, so that a later step cannot be handed another version
    use: str | None = None
    alias: str | None = None
    reviewer: str | None = None
    record: str | None = None  # the tag that holds it
    approved: tuple[Grant, ...] = ()
    remarks: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, **to_jsonable_python(self)}


def approve(
    spec: GivenSpec,
    *,
    use: str,
    key: str | PathLike[str],
    note: str = "",
    data: Any = None,
    predict: bool = False,
    model: str | None = None,
    env_manager: Literal["local", "uv", "virtualenv"] = "local",
    out: str | PathLike[str] | None = None,
    except_: str | Iterable[str] = (),
    reason: str = "",
    until: date | str | None = None,
    conditions: str | Iterable[str] = (),
    policy: PolicyPath = None,
    passphrase: Passphrase = None,
) -> Outcome:
    """Assess the spec here and now, keep the evidence and, if `use` passes, store a signed approval.

    `data`, `predict`, `model`, `env_manager` and `out` are as for `check`. `note` and `conditions` are
    signed with the rest, and `until` is the approval's last day. `except_` names metrics whose requirements
    or screens need not pass; it takes a `reason`, `until`, and a policy that allows exceptions.
    Raises TrackingError, and signs nothing, if the evidence cannot be kept.
    """
    from governance.api.archive import contracts_of
    from governance.api.assess import Intake, assess
    from governance.api.publish import Destination
    from governance.mlflow_io.tracking import StoreRecorder

    loaded, use, rules = load_spec(spec, model), use_named(use), required(find_policy(policy))
    uri, asked = _numbered_uri(loaded), _asked(loaded, use, bool(predict), rules)
    excepted, stipulations = _excepted(_many(except_), reason, until, asked, rules), _many(conditions)
    _require_short(note, reason, *stipulations)
    _require_sound_evidence(use, {"--note": [note], "--reason": [reason], "--condition": stipulations})
    signing = rules.signer("reviewers", key, passphrase)
    require_shared_tracking()
    registry = Registry.for_records(rules)
    # Read before assessing, so that a revocation made meanwhile is not one that this approval follows.
    dossier = Dossier.of(registry.version(uri))
    terms = rules.terms(dossier.model.name)
    last_moment = _last_moment(until, terms, excepted=bool(excepted))

    destination = Destination(None if out is None else Path(out), StoreRecorder(join=False))
    with destination.running([spec]):
        assessed = assess(loaded, Intake(data, predict=bool(predict), env_manager=env_manager))
        contracts = contracts_of(loaded, assessed.assessment)
        assessment, files = destination.publish(assessed.assessment, [assessed.spec], contracts)
    assert assessment.mlflow
    archive = registry.archive(assessment.mlflow.run_id)

    findings, result = [each for each in assessment.findings if each.touches(use)], assessment.uses[use]
    acknowledged = {each.code: each.acknowledged for each in findings if each.acknowledged}
    _require_floors(loaded, use, shortfalls(rules.floors, use, asked, acknowledged))
    where = f"Report: {Path(out, PAGE)}" if out else f"The report is in the MLflow run {archive.run_id}."
    if (standing := Gate(rules, dossier).standing(use)).in_force:
        where += f"\nAn earlier review still stands: {standing.sentence} To end it, run governance revoke."
    waiver, signed_at = _waiver(assessment, use, excepted, reason, rules, where), now()
    longest = signed_at + terms.longest(excepted=bool(waiver))
    record = (ExceptedApproval if waiver else Approval)(
        model=dossier.model,
        use=use,
        reviewer=signing.signer,
        signed_at=signed_at,
        note=note,
        follows=tuple(dossier.stops(use)),
        expires_at=min(longest, last_moment or longest),
        digests=_digests(assessment),
        conditions=asked,
        measured={each.metric: result.metrics[each.metric].value for each in asked.requirements},
        evidence=Evidence(**archive.model_dump(), files={name: sha256(files[name]) for name in files}),
        results=tuple(each.reason for each in (*result.requirements, *result.screens)),
        findings=tuple(each.message for each in findings),
        acknowledged=acknowledged,
        stipulations=stipulations,
        exception=waiver,
    )
    tag, version = registry.store(record, signing)
    gate = Gate(rules, Dossier.of(version), record.digests.model, signed_at)
    if gate.dossier.stops(use).keys() - record.follows:
        raise GateError(Problem("revoked", f"This approval does not count: {gate.against(record)}."))
    notes = [*record.findings, *(each.message for each in assessment.warnings)]
    remarks = [*gate.missing(use), *record.results, *(f"Note: {each}" for each in notes)]
    if record.follows:
        remarks.append(f"{use} had been revoked or suspended. Approvals from before that stay so.")
    remarks.append(f"The evidence is kept in the MLflow run {archive.run_id}.")
    action: Any = record.kind.action
    granted = tuple(gate.grants(use)[:1])
    return Outcome(action, dossier.model.uri, use, None, signing.signer.name, tag, granted, tuple(remarks))


def revoke(
    uri: str,
    *,
    use: str,
    key: str | PathLike[str],
    note: str = "",
    policy: PolicyPath = None,
    passphrase: Passphrase = None,
) -> Outcome:
    """End every approval of `use`, and take the version off the aliases and stage that rested on it."""
    use, rules = use_named(use), required(find_policy(policy))
    _require_short(note)
    signing, registry = rules.signer("reviewers", key, passphrase), Registry.for_records(rules)
    version = registry.version(uri)
    dossier = Dossier.of(version)
    follows = tuple(dossier.stops(use))
    record = Revocation(
        model=dossier.model, use=use, reviewer=signing.signer, signed_at=now(), note=note, follows=follows
    )
    tag, after = registry.store(record, signing)
    held = places_of(after.aliases, after.current_stage)
    left = Gate(rules, Dossier.of(after)).lost(held, use)  # none, on a governed registry
    for place in left:
        registry.demote(after, place)
    gone = [place for place in places_of(version.aliases, version.current_stage) if place not in held] + left
    remarks = [f"It no longer holds {listed(map(str, gone), 'or')}."] if gone else []
    if not dossier.approvals(use):
        remarks.append(f"This version had no approval for {use}. Is it the one that you meant?")
    return Outcome("revoked", dossier.model.uri, use, None, signing.signer.name, tag, (), tuple(remarks))


def promote(uri: str, *, alias: str, policy: PolicyPath = None) -> Outcome:
    """Point `alias` at the version, if it has the approvals that the alias needs and unchanged files."""
    rules, place = required(find_policy(policy)), Place("alias", alias.removeprefix("@"))
    registry = Registry.for_records(rules)
    version, gate, grants = _checked(
        registry, rules, uri, lambda gate: gate.require_place(place), current_digest
    )
    registry.promote(version, place.name)
    return Outcome(
        "promoted", gate.dossier.model.uri, alias=place.name, approved=grants, remarks=_remarks(gate, grants)
    )


def verify(uri: str, *, use: str, policy: PolicyPath = None) -> Outcome:
    """Check that the version is approved for `use` today, and that its files are the approved ones."""
    return _verify(uri, use, policy, current_digest)


def load_model(uri: str, *, use: str, policy: PolicyPath = None) -> Any:
    """The model as an MLflow pyfunc, verified for `use` and loaded from the very copy that was hashed.

    A classifier that was approved on its probabilities gives those, as its `predict_proba` does.
    """
    folder, copies = scratch(), []

    def copy(numbered: str) -> str:
        copies.append(copy_model(numbered, Path(), Path(folder.name)))
        return copies[0].digest

    try:
        grant = _verify(uri, use, policy, copy).approved[0]
        # Release 0.1.0, which kept no evidence, assessed whatever the pyfunc gave.
        reproduced = grant.predictions == "reproduced" and grant.evidence is not None
        model = load_pyfunc(copies[0].folder, as_assessed=reproduced)
    except BaseException:
        folder.cleanup()
        raise
    atexit.register(folder.cleanup)
    return model


def history(name: str | None = None, *, policy: PolicyPath = None) -> History:
    """The events and today's approvals of the registered model `name`, or of all."""
    rules = find_policy(policy)
    if name and name.startswith("models:/"):
        name = parts.name if (parts := registered(name)) else name.removeprefix("models:/")
    return read_history(*Registry.for_records(rules).contents(name), rules)


def inventory(*, due_within: float | None = None, policy: PolicyPath = None) -> Inventory:
    """Every version that is approved or promoted. It is false if a live one needs action: see `problems`.

    With `due_within`, it lists only those with a problem, or that expire or need monitoring in so many days.
    """
    rules = required(find_policy(policy))
    if due_within is not None and not due_within >= 0:
        raise _bad_call("due_within is a number of days, 0 or more.")
    registry = Registry.for_records(rules)
    models, versions = registry.contents()
    if not models:  # a scheduled job that looks in the wrong place would pass for ever
        message = f"The registry at {registry.address} has no models. Set MLFLOW_TRACKING_URI to your own."
        raise DataError(Problem("empty-registry", message))
    return take_inventory(models, versions, rules, due_within)


def _verify(uri: str, use: str, policy: PolicyPath, digest: Callable[[str], str]) -> Outcome:
    use, rules = use_named(use), required(find_policy(policy))
    _, gate, grants = _checked(
        Registry.for_records(rules), rules, uri, lambda gate: gate.require_use(use), digest
    )
    return Outcome("verified", gate.dossier.model.uri, use, approved=grants, remarks=_remarks(gate, grants))


def _checked(
    registry: Registry,
    policy: Policy,
    uri: str,
    require: Callable[[Gate], tuple[Grant, ...]],
    digest: Callable[[str], str],
) -> tuple[Any, Gate, tuple[Grant, ...]]:
    """An alias is resolved once. Records are read before the download, to spare it, and again after it."""
    version = registry.version(uri)
    gate = Gate(policy, Dossier.of(version))
    if not require(gate):  # an open alias
        return version, gate, ()
    try:
        files = digest(gate.dossier.model.uri)
    except DataError as error:  # files that are gone are not the approved files
        raise GateError(*error.problems) from error
    version = registry.version(gate.dossier.model.uri)
    gate = Gate(policy, Dossier.of(version), files)
    return version, gate, require(gate)


def _remarks(gate: Gate, grants: Iterable[Grant]) -> tuple[str, ...]:
    lines = [
        line
        for each in grants
        for line in (gate.standing(each.use).monitoring, not each.evidence and NO_EVIDENCE)
    ]
    return tuple(dict.fromkeys(line for line in lines if line))


def _bad_call(message: str) -> SpecError:
    return SpecError(Problem("bad-call", message))


def _many(given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(text.strip() for text in ([given] if isinstance(given, str) else given) if text.strip())


def _require_short(*texts: str) -> None:
    if max(map(len, texts)) > MAX_NOTE or sum(map(len, texts)) > 5 * MAX_NOTE:
        message = (
            f"A note, reason or condition holds {MAX_NOTE:,} characters, and all together {5 * MAX_NOTE:,}."
        )
        raise SpecError(Problem("too-large", message))


def _require_sound_evidence(use: str, texts: Mapping[str, Iterable[str]]) -> None:
    """What a reviewer signs is held to the rule, as a memo is."""
    passages = ([Passage(text, 1, file=option)] for option in texts for text in texts[option])
    reviews = (review_passages(each, cost_model=USES[use].has_amounts) for each in passages)
    if errors := [replace(error, line=None) for review in reviews for error in review.errors]:
        raise evidence.refusal(errors)


def _numbered_uri(spec: Spec) -> str:
    if not (spec.model.uri and (parts := registered(spec.model.uri)) and parts.version):
        message = (
            "An approval is of one registered version, so model.uri or --model must be models:/NAME/NUMBER."
        )
        raise SpecError(spec.source.problem("not-registered", message, "model", "uri"))
    return spec.model.uri


def _asked(spec: Spec, use: str, predict: bool, policy: Policy) -> Asked:
    if use not in spec.uses:
        message = f"{use} cannot be approved: this spec declares only {listed(spec.uses, 'and')}."
        raise GateError(spec.source.problem("undeclared-use", message, "intended_use"))
    asked = Asked.of(spec, use, predict=predict)
    _require_floors(spec, use, shortfalls(policy.floors, use, asked))
    return asked


def _require_floors(spec: Spec, use: str, faults: Iterable[str]) -> None:
    if problems := [f"{use} cannot be approved: {fault}." for fault in dict.fromkeys(faults)]:
        raise GateError(*(spec.source.problem("below-floor", each, "intended_use", use) for each in problems))


def _excepted(names: tuple[str, ...], reason: str, until: object, asked: Asked, policy: Policy) -> list[str]:
    """The metrics that the reviewer means to except, once all that needs no data has been checked."""
    if not names:
        if reason:
            raise _bad_call("--reason goes with --except. For any other approval, use --note.")
        return []
    if refusal := policy.against_exception({}):
        raise GateError(Problem("no-exception", f"No exception can be made: {refusal}."))
    if not (reason.strip() and until):
        raise _bad_call("An exception needs its reason and its last day: give --reason and --until.")
    try:
        metrics = list(dict.fromkeys(read_metric(name).name for name in names))
    except ValueError as error:
        raise _bad_call(f"--except: {error}") from None
    tested = dict.fromkeys(each.metric for each in (*asked.requirements, *asked.screens))
    if untested := [name for name in metrics if name not in tested]:
        raise _bad_call(f"--except: this use tests {listed(tested, 'and')}, and not {listed(untested)}.")
    return metrics


def _last_moment(until: date | str | None, terms: Terms, *, excepted: bool) -> datetime | None:
    """The end of that day, in UTC."""
    if not until:
        return None
    try:
        last = date.fromisoformat(until.strip() if isinstance(until, str) else f"{until:%Y-%m-%d}")
    except ValueError:
        raise _bad_call(
            f"--until takes a day as YEAR-MONTH-DAY, as in {now():%Y-12-31}, and not '{until}'."
        ) from None
    longest = terms.longest(excepted=excepted)
    if last < now().date():
        raise _bad_call(f"--until {last} has passed.")
    if last > (latest := (now() + longest).date()):
        what, days = "an exception" if excepted else "an approval", exact(longest / timedelta(days=1))
        message = f"The policy allows {what} {days} days, so --until can be {latest} at the latest."
        raise GateError(Problem("too-long", message))
    return datetime.combine(last, time(23, 59, 59), UTC)


def _waiver(
    assessment: Assessment, use: str, excepted: list[str], reason: str, policy: Policy, where: str
) -> Waiver | None:
    """Raises unless the use passed, or missed only what is excepted. `where` leads to the report."""
    result = assessment.uses[use]
    unmet = [
        each for each in (*result.requirements, *result.screens) if each.verdict not in ("pass", "clear")
    ]
    verdicts: dict[str, Any] = {
        each.metric: "fail"
        if any(other.metric == each.metric and other.verdict == "fail" for other in unmet)
        else "inconclusive"
        for each in unmet
    }
    blocking = [each for each in assessment.findings if each.blocking and each.touches(use)]
    why = [f"{each.code}: {each.message}" for each in blocking]
    why += [f"{each.metric} {each.test}: {each.reason}" for each in unmet if each.metric not in excepted]
    if why or result.verdict != worst([*verdicts.values(), "pass"]):
        why += ["No exception covers a blocking finding."] * bool(blocking and excepted) + [where]
        raise GateError(
            Problem(
                "not-passed", "\n".join([f"{use} cannot be approved: its verdict is {result.verdict}.", *why])
            )
        )
    if needless := [name for name in excepted if name not in verdicts]:
        raise _bad_call(f"{listed(needless, 'and')} passed, and needs no exception. Take it out of --except.")
    if verdicts and (refusal := policy.against_exception(verdicts)):
        raise GateError(Problem("no-exception", f"{use} cannot be approved: {refusal}."))
    return Waiver(metrics=verdicts, reason=reason.strip()) if verdicts else None


def _digests(assessment: Assessment) -> Digests:
    """Without the run, the day and the library versions, so that a later `check` can give the same digest."""
    found = assessment.to_dict()
    lasting = {key: found[key] for key in found if key not in ("mlflow", "assessed_on", "versions")}
    digests = assessment.digests
    return Digests(
        model=str(digests.model), spec=digests.spec, data=digests.data, assessment=sha256(canonical(lasting))
    )

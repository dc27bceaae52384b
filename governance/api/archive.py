"""What is kept with an approval: its evidence, and the monitoring results since. Each is bound by hash."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from governance.api.outputs import PAGE, RESULT
from governance.api.results import read_assessment
from governance.approval.gate import Gate, Standing, now
from governance.approval.history import MONITORING_PAGE, Event, events_of
from governance.approval.policy import Policy, PolicyPath, Terms, find_policy, required, use_named
from governance.approval.records import (
    MONITORING,
    Alarm,
    Approval,
    Archive,
    BatchStatus,
    Dossier,
    Evidence,
    MonitoringResult,
    SigningKey,
    VersionId,
    canonical,
    hash_in,
    seal,
    sha256,
    unseal,
)
from governance.assessment import Assessment
from governance.errors import DataError, GateError, Problem, SpecError
from governance.mlflow_io.registry import Registry
from governance.spec.load import restore_spec
from governance.spec.model import Spec

MAX_PERIOD = 100
_CONTRACTS, _RESULTS = "contracts/", "monitoring/results"
_SUMMARY_LENGTH = 500


def contracts_of(spec: Spec, assessment: Assessment) -> dict[str, bytes]:
    """The spec's contracts as they were enforced, by the name that each is kept under."""
    files = {}
    for name, source in zip(_contract_names(spec), spec.data.contracts, strict=True):
        path = spec.resolve(source)
        files[name] = path.read_bytes() if path.is_file() else b""
        if sha256(files[name]) not in assessment.digests.contracts.values():
            raise DataError(Problem("changed", "This contract changed during the assessment.", str(path)))
    return files


def _contract_names(spec: Spec) -> list[str]:
    return [f"{_CONTRACTS}{at}-{Path(source).name}" for at, source in enumerate(spec.data.contracts, 1)]


@dataclass(frozen=True)
class Monitored:
    """One batch's result, as it was signed."""

    period: str
    status: BatchStatus
    summary: str
    signed_at: datetime
    signer: str
    body: dict[str, Any]


@dataclass(frozen=True)
class Kept:
    """The evidence behind one use of one version, after its hashes were checked."""

    use: str
    approvals: tuple[Approval, ...]  # those that agree on it, oldest first, under the policy's names
    files: dict[str, bytes]  # by artifact
    _evidence: Evidence
    _gate: Gate
    _registry: Registry
    _folder: Path

    @property
    def model(self) -> VersionId:
        return self._gate.dossier.model

    @property
    def policy(self) -> Policy:
        return self._gate.policy

    @property
    def terms(self) -> Terms:
        return self._gate.terms

    @cached_property
    def standing(self) -> Standing:
        return self._gate.standing(self.use)

    @cached_property
    def assessment(self) -> Assessment:
        return read_assessment(self.files[RESULT], RESULT)

    @cached_property
    def spec(self) -> Spec:
        """For another batch: it names no data or document, and has the approved models and contracts."""
        own = {name: self.files[name] for name in self.files if name not in (RESULT, PAGE)}
        own = {name: content for name, content in own.items() if not name.startswith(_CONTRACTS)}
        spec = restore_spec(own, self._folder, self.model.uri)
        data = {"path": None, "join": (), "contracts": tuple(_contract_names(spec))}
        baselines = {
            name: each.model_copy(update={"uri": self.assessment.baselines[name].uri}) if each.uri else each
            for name, each in spec.baselines.items()
        }
        changes = {"data": spec.data.model_copy(update=data), "baselines": baselines, "documents": ()}
        return spec.model_copy(update=changes)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """The version's history, oldest first."""
        events = events_of(self._registry.model(self.model.name), [self._gate.dossier], self.policy)
        return tuple(each for each in events if each.version == self.model.version)

    def _latest(self) -> MonitoringResult | None:
        """The last result since this approval."""
        result = self._gate.dossier.latest_result(self.use)
        if not result or result.series != self.approvals[-1].series:
            return None
        if fault := self._gate.against_origin(result):
            message = (
                f"The latest monitoring result of {self.model.uri} does not count: {fault}.\n"
                "Keep a monitor's old key in the policy until its new one has signed a result."
            )
            raise GateError(Problem("not-as-signed", message))
        return result

    def results(self) -> list[Monitored]:
        """All monitoring since this approval, oldest first. Raises GateError rather than give less."""
        if not (latest := self._latest()):
            return []
        folder = self._registry.download(latest.archive, _RESULTS, self._folder)
        found, name = [], self._gate.dossier.head(self.use)
        for number in range(latest.number, 0, -1):
            try:
                entry = json.loads((folder / f"{name}.json").read_bytes())
                result, body = unseal(f"{MONITORING.prefix}{name}", entry["record"]), entry["body"]
            except OSError, KeyError, RecursionError, TypeError, ValueError:
                result = body = None
            if not isinstance(result, MonitoringResult) or result.body != sha256(canonical(body)):
                raise _not_as_signed(f"Monitoring result {number} of {latest.number}", latest.archive)
            signer = self._gate.signer(result) or result.reviewer.fingerprint
            found.append(Monitored(result.period, result.status, result.note, result.signed_at, signer, body))
            name = result.previous
        return found[::-1]

    def record(
        self,
        key: SigningKey,
        *,
        period: str,
        status: BatchStatus,
        summary: str,
        outcomes: bool,
        body: Mapping[str, Any],
        page: str | None = None,
    ) -> Standing:
        """Sign and store the result that comes after `results()`, and give the use's standing.

        `outcomes` says whether the batch showed performance, `body` is plain JSON, and `page` is HTML for
        the version's page to link. An alarm suspends the use first, so it stands whatever fails after it.
        """
        if not 0 < len(period.strip()) <= MAX_PERIOD:
            raise SpecError(Problem("bad-call", f"A period's label has 1 to {MAX_PERIOD} characters."))
        latest, head = self._latest(), self._gate.dossier.head(self.use)
        gate = self._today(self._registry.version(self.model.uri))
        common: dict[str, Any] = {"model": self.model, "use": self.use, "reviewer": key.signer}
        common |= {"signed_at": now(), "note": summary[:_SUMMARY_LENGTH], "period": period}
        if status == "alarm" and gate.standing(self.use).status not in ("suspended", "revoked"):
            alarm = Alarm(**common, follows=tuple(gate.dossier.stops(self.use)))
            gate = self._today(self._registry.store(alarm, key)[1])
        if gate.dossier.head(self.use) != head:
            message = "Another result was stored while this batch was measured. Run the batch again."
            raise GateError(Problem("overtaken", message))
        figures = json.loads(json.dumps(body, allow_nan=False))  # as it will be read back
        result = MonitoringResult(
            **common,
            follows=tuple(gate.dossier.stops(self.use)),
            status=status,
            series=self.approvals[-1].series,
            number=latest.number + 1 if latest else 1,
            previous=head,
            body=sha256(canonical(figures)),
            archive=latest.archive if latest else Archive(**self._evidence.model_dump(exclude={"files"})),
            outcomes_at=common["signed_at"] if outcomes else latest.outcomes_at if latest else None,
            has_page=page is not None,
        )
        tag, envelope = seal(result, key.private)
        files = {f"{_RESULTS}/{hash_in(tag)}.json": canonical({"record": envelope, "body": figures})}
        self._registry.upload(result.archive, files | ({MONITORING_PAGE: page.encode()} if page else {}))
        return self._today(self._registry.store(result, key)[1]).standing(self.use)

    def _today(self, version: Any) -> Gate:
        return Gate(self.policy, Dossier.of(version))


@contextmanager
def kept_evidence(uri: str, *, use: str, policy: PolicyPath = None) -> Iterator[Kept]:
    """The evidence that a use's approval rests on, or rested on: see `Kept.standing`.

    `uri` is models:/NAME/NUMBER or models:/NAME@ALIAS. Raises GateError if no reviewer ever approved the
    use, if no evidence was kept, or if any of it is not what was signed.
    """
    use, rules = use_named(use), required(find_policy(policy))
    registry = Registry.for_records(rules)
    gate = Gate(rules, Dossier.of(registry.version(uri)))
    if not (basis := gate.basis(use)):
        message = (
            f"{gate.dossier.model.uri} is not approved for {use}, so no evidence is kept with it.\n"
            "To file a refusal, give 'governance report' the assessment.json that approve --out wrote."
        )
        raise GateError(Problem("not-approved", message))
    if not (evidence := next((each.evidence for each in reversed(basis) if each.evidence), None)):
        message = (
            f"No evidence was kept with the approval of {gate.dossier.model.uri} for {use}, "
            "as release 0.1.0 kept none. A reviewer must approve again."
        )
        raise GateError(Problem("no-evidence", message))
    named = tuple(
        each.model_copy(update={"reviewer": each.reviewer.model_copy(update={"name": gate.signer(each)})})
        for each in basis
    )
    with tempfile.TemporaryDirectory(prefix="governance-evidence-") as folder:
        files = {name: registry.download(evidence, name, Path(folder)) for name in evidence.files}
        contents = {name: path.read_bytes() if path.is_file() else b"" for name, path in files.items()}
        for name, digest in evidence.files.items():
            if sha256(contents[name]) != digest:
                raise _not_as_signed(name, evidence)
        yield Kept(use, named, contents, evidence, gate, registry, Path(folder))


def _not_as_signed(what: str, archive: Archive) -> GateError:
    message = (
        f"{what}, kept in the run {archive.run_id}, is missing or is not what was signed.\n"
        "Restore it from a backup, or approve again on new data."
    )
    return GateError(Problem("not-as-signed", message))

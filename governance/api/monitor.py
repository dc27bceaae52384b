"""After deployment: hold a later batch to a version's approval, and store the signed result."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from governance.api.archive import MAX_PERIOD, Kept, kept_evidence
from governance.api.assess import Engine, EnvManager, Intake, Prepared, prepared
from governance.api.outputs import writing
from governance.approval.keys import Passphrase
from governance.approval.policy import PolicyPath
from governance.errors import GateError, Problem, SpecError
from governance.files import write_text
from governance.monitoring.page import document
from governance.monitoring.result import Monitoring
from governance.monitoring.watch import Watch
from governance.report.page import render_page
from governance.spec.model import Spec

RESULT, PAGE = "monitoring.json", "monitoring.html"


def monitor(
    uri: str,
    *,
    use: str,
    data: Any,
    period: str,
    key: str | PathLike[str],
    predict: bool = False,
    engine: Engine = "pandas",
    env_manager: EnvManager = "local",
    out: str | PathLike[str] | None = None,
    policy: PolicyPath = None,
    passphrase: Passphrase = None,
) -> Monitoring:
    """Hold a batch to the approved spec, and sign and store the result. An alarm suspends the approval.

    Args:
        uri: models:/NAME/NUMBER or models:/NAME@ALIAS.
        use: The approved use to watch.
        data: The batch, as a path, URI or table. With no target column, it is judged for shift alone.
        period: The batch's label. One that was sent before is replaced.
        key: The private key of one of the policy's `monitors`.
        predict: Run the approved model for the predictions, rather than read its column.
        engine: With "spark", `data` is Parquet or a catalog table. A Spark DataFrame implies it.
        env_manager: Where `predict` runs the model.
        out: A folder for monitoring.json and monitoring.html.
        policy: The policy file, in place of GOVERNANCE_POLICY.
        passphrase: That of the key, or a function that asks for it.

    Returns:
        The result, whatever its `status`: an alarm is not raised as an exception.

    Raises:
        GateError: The use has no approval to hold the batch to, or the key is not a monitor's.
        DataError: The batch breaks a check, or its rows were sent as another period.
    """
    folder = None if out is None else Path(out)
    if folder:  # an earlier result must not be taken for this one
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            for name in (RESULT, PAGE):
                (folder / name).unlink(missing_ok=True)
    label = _label(period)
    if data is None:
        raise SpecError(Problem("bad-call", "There is no batch: give --data FILE, or data= in Python."))
    with kept_evidence(uri, use=use, policy=policy) as kept:
        signer = kept.policy.signer("monitors", key, passphrase)
        _require_approval(kept)
        if not predict and kept.spec.model.column == kept.spec.model.uri:
            raise SpecError(
                Problem("predict", "The approved spec names no column of predictions. Add --predict.")
            )
        earlier = [Monitoring.from_dict(each.body) for each in kept.results()]
        watch = Watch(
            model=kept.model.uri,
            use=kept.use,
            approved=kept.assessment,
            shift_limit=kept.policy.floors.shift,
            secret=signer.private.private_bytes_raw(),
            suspended=kept.standing.status == "suspended",
        )
        intake = Intake(data, engine, bool(predict), env_manager, keeps_ids=False)
        with prepared(_for_batch(kept.spec, kept.use), intake, monitored=True) as ready:
            _require_approved_files(kept, ready)
            result = watch.judge(ready.spec, ready.sample, label, earlier, predicted=bool(predict))
        if kept.standing.status == "expired":
            result = replace(result, reasons=(*result.reasons, kept.standing.sentence))
        page = render_page(document([*earlier, result]))
        kept.record(
            signer,
            period=label,
            status=result.status,
            summary=result.reasons[0],
            outcomes=result.outcomes,
            body=result.to_body(),
            page=page,
        )
    if folder:
        with writing(folder):
            write_text(folder / PAGE, page)
            write_text(folder / RESULT, json.dumps(result.to_dict(), indent=2))
    return result


def _label(period: str) -> str:
    label = " ".join(str(period).split())
    if not (0 < len(label) <= MAX_PERIOD and label.isprintable()):
        message = f"The period is a label of 1 to {MAX_PERIOD} printable characters, such as 2027-01."
        raise SpecError(Problem("bad-call", message))
    return label


def _for_batch(spec: Spec, use: str) -> Spec:
    """A batch needs no baseline, and no column of need, that this use's tests do not name."""
    tests = spec.uses[use].tests
    baselines = {
        name: each for name, each in spec.baselines.items() if any(name == test.baseline for test in tests)
    }
    need = spec.data.need if any("need" in test.metric.needs for test in tests) else None
    return spec.only([use]).model_copy(
        update={"baselines": baselines, "data": spec.data.model_copy(update={"need": need})}
    )


def _require_approval(kept: Kept) -> None:
    """A model may still be running after its approval has expired or been suspended, so it is watched."""
    if not (kept.standing.in_force or kept.standing.status in ("suspended", "expired")):
        message = f"{kept.model.uri} has no approval for {kept.use} to be held to.\n{kept.standing.sentence}"
        raise GateError(Problem("not-approved", message))


def _require_approved_files(kept: Kept, ready: Prepared) -> None:
    digests = kept.assessment.digests
    approved = [digests.model, *map(digests.baselines.get, ready.spec.baselines)]
    for number, digest in ready.digests.items():
        if digest != approved[number]:
            uri = ready.spec.predictors[number].uri
            message = f"The files of {uri} have changed since the approval, so they are another model's."
            raise GateError(Problem("changed", message))

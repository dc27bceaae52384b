"""`monitor` against a real registry."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import governance
from tests.approval.conftest import local, model, no_model_code, plain, site  # noqa: F401
from tests.approval.sites import blocks, run, write_key
from tests.monitoring.support import QUEUE, blurred, queue
from tests.support import claims


@pytest.fixture
def live(site):  # noqa: F811
    """An approved model, whose spec and data are gone. No batch has its baseline, which no test names."""
    claims().eval("last = prior").to_csv("data.csv", index=False)
    site.spec(
        uses=queue({"metric": "auc", "at_least": 0.7}),
        data={"id": "id", "segments": ["region"]},
        baselines={"last": {"column": "last", "output": "amount"}},
    )
    site.approve()
    governance.promote(site.uri, alias="triage")
    for name in ("spec.yaml", "data.csv"):
        Path(name).rename(f"old-{name}")
    write_key("scheduler")
    return site


def send(live, frame, period, **options):
    return governance.monitor(
        live.uri, **{"use": QUEUE, "data": frame, "period": period, "key": "scheduler"} | options
    )


def command(live, frame, period, *options):
    frame.to_csv("batch.csv", index=False)
    call = (
        "monitor",
        f"models:/{live.name}@triage",
        "--use",
        QUEUE,
        "--data",
        "batch.csv",
        "--key",
        "scheduler",
    )
    return run(*call, "--period", period, *options)


def test_an_alarm_suspends_the_approval_until_it_is_approved_again(live):
    clear = command(live, claims(seed=1), "2027-01", "--format", "json", "--out", "out")
    assert (clear.exit_code, json.loads(clear.stdout)["status"]) == (0, "clear")
    assert json.loads(Path("out/monitoring.json").read_text()) == json.loads(clear.stdout)
    assert "AUC at least 0.7" in Path("out/monitoring.html").read_text()
    governance.verify(live.uri, use=QUEUE)

    alarm = command(live, blurred(claims(seed=2), 0.9), "2027-02")
    assert alarm.exit_code == 1
    assert "AUC at least 0.7 is missed" in alarm.stdout
    assert send(live, claims(seed=3), "2027-02").status == "alarm"
    with pytest.raises(governance.GateError, match="suspended"):
        governance.verify(live.uri, use=QUEUE)
    assert live.aliases() == {"triage": 1}
    assert live.results() == [("2027-01", "clear"), ("2027-02", "alarm"), ("2027-02", "alarm")]
    assert run("report", live.uri, "--use", QUEUE, "--out", "file.html").exit_code == 0
    assert "Performance over time" in Path("file.html").read_text()

    governance.approve(
        "old-spec.yaml", use=QUEUE, key=write_key("risk"), data=claims(seed=4).eval("last = prior")
    )
    assert send(live, claims(seed=5), "2027-03").status == "clear"
    assert live.results() == [("2027-03", "clear")]


def test_the_policy_sets_how_much_shift_matters(live):
    moved = claims(seed=1).drop(columns="cost").eval("pred = pred * 1.15")
    assert send(live, moved, "Jan").status == "clear"
    live.policy(floors={"shift": 0.05})
    assert send(live, moved, "Jan").status == "shifted"


def test_a_refused_batch_stores_nothing_and_leaves_no_earlier_result(live):
    send(live, claims(seed=1), "Jan", out="out")
    for frame, period in [
        (claims(seed=1), "Feb"),
        (claims(seed=2).drop(columns="pred"), "Feb"),
        (claims(), " "),
    ]:
        assert command(live, frame, period, "--out", "out").exit_code == 2
    assert (live.results(), list(Path("out").iterdir())) == ([("Jan", "clear")], [])


def test_it_needs_a_monitors_key_and_an_approval_that_was_not_revoked(live):
    with pytest.raises(governance.GateError, match="not a monitor's"):
        send(live, claims(seed=1), "Jan", key=write_key("risk"))
    with pytest.raises(governance.GateError, match="not approved"):
        send(live, claims(seed=1), "Jan", use="cost_estimation")
    live.revoke()
    with pytest.raises(governance.GateError, match="no approval"):
        send(live, claims(seed=1), "Jan")


def test_an_approval_with_no_kept_evidence_must_be_given_again(site):  # noqa: F811
    site.approve_as_first_release()
    with pytest.raises(governance.GateError, match="approve again"):
        send(site, claims(seed=1), "Jan", key=write_key("scheduler"))


def test_predict_runs_the_approved_files_and_no_others(live):
    batch = claims(seed=1)
    result = send(live, batch.assign(prior=batch["pred"]).drop(columns="pred"), "Jan", predict=True)
    assert (result.status, result.predictions) == ("clear", "reproduced")
    assert result.digest == send(live, batch, "Jan").digest
    live.change_files()
    with pytest.raises(governance.GateError, match="have changed"):
        send(live, claims(seed=2), "Feb", predict=True)


def test_the_manuals_scheduled_job(live):
    (job,) = (each for each in blocks("monitoring.md", "sh") if each.startswith("#!"))
    Path("job.sh").write_text(re.sub("member-cost", live.name, job))
    Path("batches").mkdir()
    claims(seed=1).drop(columns="cost").eval("prior = pred").to_parquet("batches/2027-04.parquet")
    blurred(claims(seed=2), 0.9).eval("prior = pred").to_parquet("batches/2027-01.parquet")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "MONITOR_KEY": "scheduler"}
    done = subprocess.run(["sh", "job.sh", "2027-04", "2027-01"], env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert live.results() == [("2027-04", "clear"), ("2027-01", "alarm")]


def test_an_alarm_lifted_on_the_old_data_is_said_everywhere(live):
    def approve(frame):
        governance.approve("old-spec.yaml", use=QUEUE, key=write_key("risk"), data=frame.eval("last = prior"))
        run("report", live.uri, "--use", QUEUE, "--out", "file.html")
        texts = [run("verify", live.uri, "--use", QUEUE).stdout, run("inventory").stdout]
        texts.append(Path("file.html").read_text())
        assert all("follows the alarm for 2027-02" in text for text in texts)
        return ["data that was approved before" in text for text in texts]

    send(live, blurred(claims(seed=2), 0.9), "2027-02")
    assert approve(claims()) == [True] * 3
    assert approve(claims(seed=4)) == [False] * 3


def test_a_renamed_outcome_is_pointed_out(live):
    result = send(live, claims(seed=1).rename(columns={"cost": "costs"}), "2027-01")
    assert not result.outcomes
    assert "If its column 'costs' holds the outcomes" in result.reasons[-1]


def test_a_miss_that_is_short_of_an_alarm_is_not_shown_as_clear(live):
    for share in range(15, 50, 2):
        done = command(live, blurred(claims(seed=2), share / 100), "2027-01")
        if done.exit_code or "standard errors beyond the limit;" in " ".join(done.stdout.split()):
            break
    assert (done.exit_code, "no alarm yet" in done.stdout.lower()) == (0, True)

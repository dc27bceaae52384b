import hashlib
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from governance import DataError, EvidenceError, SpecError, TrackingError, check, compare, load_assessment
from governance.api.publish import Destination
from governance.mlflow_io import tracking
from governance.mlflow_io.connection import without_credentials
from governance.mlflow_io.private import would_migrate
from governance.spec.load import load_spec
from tests.servers import mlflow_server
from tests.support import COST, QUEUE, claims, governance, write_spec

STRICT = {"review_queue": QUEUE | {"require": [{"metric": "auc", "at_least": 0.99}]}}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.fixture
def client(store, monkeypatch, tmp_path):
    """Each test has an experiment of its own."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", tmp_path.name)
    client = mlflow.MlflowClient(store)
    client.experiment = client.create_experiment(tmp_path.name, (tmp_path / "artifacts").as_uri())
    return client


def artifacts(client, run_id):
    folder = Path(client.download_artifacts(run_id, ""))
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_run_holds_the_metrics_verdicts_digests_and_files(client):
    frame = claims().assign(pred=lambda rows: rows["pred"].where(rows.index > 0, 0))
    spec = write_spec(data={"id": "id"}, uses={"cost_estimation": COST})
    before = dict(os.environ)
    result = check(spec, data=frame)
    assert dict(os.environ) == before
    assert mlflow.active_run() is None

    run = client.get_run(result.to_dict()["mlflow"]["run_id"])
    mae = result.cite("mae", "dollar_accuracy")
    logged = [run.data.metrics[f"cost_estimation/mae{suffix}"] for suffix in ("", ".low", ".high")]
    assert logged == [mae.value, mae.low, mae.high]
    assert not any("auc" in key or "deviance" in key for key in run.data.metrics)
    assert (run.info.status, run.info.run_name) == ("FINISHED", "candidate: pass (cost_estimation)")
    assert (
        run.data.tags["governance.verdict"] == run.data.tags["governance.verdict.cost_estimation"] == "pass"
    )
    assert run.data.tags["governance.digest.spec"] == hashlib.sha256(spec.read_bytes()).hexdigest()
    assert run.data.tags["governance.digest.data"] == result.assessment.digests.data
    assert run.data.tags["governance.version.mlflow"] == mlflow.__version__
    files = artifacts(client, run.info.run_id)
    assert set(files) == {"assessment.json", "report.html", "spec.yaml"}
    assert json.loads(files["assessment.json"]) == result.to_dict()


def test_a_fail_says_why_and_names_its_data(client):
    claims().to_csv("data.csv")
    screened = STRICT["review_queue"] | {"screen": [{"metric": "auc", "at_least": 0.55}]}
    result = check(write_spec(uses={"review_queue": screened}))
    run = client.get_run(result.assessment.mlflow.run_id)
    assert (run.info.status, run.info.run_name) == ("FAILED", "candidate: fail (review_queue)")
    assert "AUC is" in run.data.tags["mlflow.note.content"]
    counts = {"passed": 0, "blocking_findings": 0, "screens.clear": 1, "screens.fail": 0}
    assert {key: run.data.metrics[f"review_queue/{key}"] for key in counts} == counts
    (used,) = run.inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("data.csv", result.assessment.digests.data[:32])


def test_a_blocking_finding_and_the_observed_load_are_logged(client):
    capped = COST | {"large_loss_cap": 3000, "large_loss_load": "3%"}
    result = check(
        write_spec(uses={"cost_estimation": capped}), data=claims().assign(pred=lambda it: it.cost)
    )
    run = client.get_run(result.assessment.mlflow.run_id).data
    assert "leak" in run.tags["governance.blocking"]
    assert run.metrics["cost_estimation/blocking_findings"] >= 1
    cost = claims()["cost"]
    assert run.metrics["cost_estimation/observed_load"] == pytest.approx(
        cost.sum() / cost.clip(upper=3000).sum() - 1
    )


def test_a_run_leads_to_the_version_that_it_assessed(client):
    with mlflow.start_run(experiment_id=client.experiment):
        logged = mlflow.sklearn.log_model(
            DummyRegressor(),
            "model",
            pip_requirements=[],
            serialization_format="cloudpickle",
            registered_model_name="linked",
        )
    result = check(write_spec(), data=claims(), model="models:/linked/latest")
    run = client.get_run(result.assessment.mlflow.run_id)
    assert run.data.tags["governance.model.uri"] == result.assessment.model.uri == "models:/linked/1"
    assert [each.model_id for each in run.inputs.model_inputs] == [logged.model_id]
    assert "review_queue/auc" in {each.key for each in client.get_logged_model(logged.model_id).metrics}


def test_the_experiment_that_the_caller_set_is_used(client, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "")  # so that both are put back
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)
    chosen = mlflow.set_experiment("chosen").experiment_id
    assert (
        client.get_run(check(write_spec(), data=claims()).assessment.mlflow.run_id).info.experiment_id
        == chosen
    )


def test_each_of_many_specs_has_a_run(client):
    claims().to_csv("data.csv")
    specs = [write_spec("a.yaml"), write_spec("b.yaml", uses=STRICT, model={"name": "b"}), "absent.yaml"]
    assert governance("check", *specs).returncode == 2
    runs = client.search_runs([client.experiment], order_by=["start_time"])
    assert [run.data.tags["governance.verdict"] for run in runs] == ["pass", "fail", "error"]


def test_ctrl_c_ends_the_run(client):
    os.mkfifo("data.csv")  # the check waits here
    command = [sys.executable, "-m", "governance", "check", write_spec()]
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, **restore) as process:
        with Path("data.csv").open("w"):
            deadline = time.monotonic() + 120  # if no run comes, the test must fail and not hang
            while not client.search_runs([client.experiment]) and time.monotonic() < deadline:
                time.sleep(0.1)
            os.killpg(process.pid, signal.SIGINT)
        assert (process.wait(), process.stderr.read().strip()) == (130, b"The run was interrupted.")
    (run,) = client.search_runs([client.experiment])
    assert (run.info.status, run.data.tags["governance.verdict"]) == ("KILLED", "error")


def test_it_joins_the_active_run_and_a_second_check_overwrites_nothing(client):
    with mlflow.start_run(run_name="training", experiment_id=client.experiment) as active:
        first = check(write_spec(), data=claims())
        second = check(write_spec(uses=STRICT), data=claims())
        assert mlflow.active_run() is active
        run = client.get_run(active.info.run_id)
    assert first.assessment.mlflow.run_id == run.info.run_id
    assert (run.info.status, run.info.run_name, run.data.tags["governance.verdict"]) == (
        "RUNNING",
        "training",
        "fail",
    )
    assert json.loads(artifacts(client, run.info.run_id)["assessment.json"]) == first.to_dict()
    assert run.data.tags["governance.verdict.review_queue"] == "fail"
    assert "not fit" in run.data.tags["mlflow.note.content"].casefold()
    assert client.get_parent_run(second.assessment.mlflow.run_id).info.run_id == run.info.run_id


@pytest.mark.parametrize(
    ("spec", "error"),
    [({"statements": [{"asserts": "dollar_accuracy", "cites": ["auc"]}]}, EvidenceError), ({}, DataError)],
)
def test_a_refusal_is_logged_and_names_no_row(client, spec, error):
    with pytest.raises(error):
        check(write_spec(data={"id": "id"}, **spec), data=pd.concat([claims(), claims(2)]))
    (run,) = client.search_runs([client.experiment])
    assert (run.info.status, run.data.tags["governance.verdict"], run.data.metrics) == ("FAILED", "error", {})
    files = artifacts(client, run.info.run_id)
    assert set(files) == {"errors.json", "spec.yaml"}
    assert run.info.run_name.startswith("spec: error (")
    assert ("not evidence" if error is EvidenceError else "repeat") in run.data.tags["mlflow.note.content"]
    assert "claim-000" not in str(files) + str(run.data.tags)


def test_a_data_file_given_as_the_spec_is_not_uploaded(client):
    Path("data.csv").write_text("claim-0001,note: diabetes\nclaim-0002,note: asthma\n")
    with pytest.raises(SpecError):
        check("data.csv")
    (run,) = client.search_runs([client.experiment])
    assert "claim-000" not in str(artifacts(client, run.info.run_id))


def test_a_comparison_is_logged_but_not_as_a_pass(client):
    specs = write_spec("one.yaml"), write_spec("two.yaml", model={"name": "old", "column": "prior"})
    run = client.get_run(compare(*specs, data=claims()).comparison.mlflow.run_id)
    assert run.data.tags["governance.verdict"] == "compared"
    assert run.data.tags["governance.better_supported.review_queue"] == "candidate"


def test_a_store_that_refuses_raises_with_the_result_saved(client):
    client.delete_experiment(client.experiment)
    with pytest.raises(TrackingError, match=r"(?s)Restore it.*saved in") as raised:
        check(write_spec(), data=claims(), out="out")
    saved = json.loads(Path("out/assessment.json").read_text())
    assert (saved["verdict"], saved["mlflow"]) == ("pass", None)
    assert raised.value.subject.to_dict() == saved


def test_a_lean_start_leaves_out_what_no_store_needs_until_it_is_used():
    script = (
        "import sys; from governance.mlflow_io.private import start_lean; start_lean(); import mlflow\n"
        "mlflow.MlflowClient('sqlite:///mlflow.db').search_experiments(); print('fastapi' in sys.modules)\n"
        "print(mlflow.gateway.set_gateway_uri.__name__, 'fastapi' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["False", "set_gateway_uri", "True"], done.stderr


def test_eight_first_runs_at_once_all_succeed():
    claims().to_csv("data.csv")
    command = [sys.executable, "-m", "governance", "check", write_spec()]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}")
    runs = client.search_runs([client.get_experiment_by_name("governance").experiment_id])
    assert [run.data.tags["governance.verdict"] for run in runs] == ["pass"] * 8


@pytest.mark.parametrize("listening", [False, True], ids=["down", "silent"])
def test_a_dead_server_is_exit_5_with_the_result_saved(listening):
    claims().to_csv("data.csv")
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        uri = f"http://user:secret@127.0.0.1:{server.getsockname()[1]}"
        done = governance(
            "check", write_spec(), "--format", "json", env={"MLFLOW_TRACKING_URI": uri}, timeout=90
        )
    assert done.returncode == 5
    assert json.loads(done.stdout) == json.loads(Path("governance-out/spec/assessment.json").read_text())
    assert "did not record" in done.stderr
    assert "secret" not in done.stderr


def test_on_a_server_standard_output_is_json_alone_and_a_slow_upload_is_waited_for(tmp_path, monkeypatch):
    claims().to_csv("data.csv")
    with mlflow_server(tmp_path) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        done = governance("check", write_spec(uses=STRICT), "--format", "json")
        run_id = json.loads(done.stdout)["mlflow"]["run_id"]
        client = mlflow.MlflowClient(url)
        assert (done.returncode, client.get_run(run_id).data.tags["governance.verdict"]) == (1, "fail")
        assert "report.html" in artifacts(client, run_id)

        upload = mlflow.MlflowClient.log_artifacts

        def slowly(*arguments):
            monkeypatch.setattr(tracking, "ANSWER_SECONDS", 10)
            time.sleep(0.2)
            upload(*arguments)

        recorder = tracking.StoreRecorder()
        recorder.run_id()
        monkeypatch.setattr(mlflow.MlflowClient, "log_artifacts", slowly)
        monkeypatch.setattr(tracking, "ANSWER_SECONDS", 0)  # all the time that it has is for its size
        assert (
            Destination(None, recorder)
            .publish(
                load_assessment("governance-out/spec/assessment.json").assessment, [load_spec("spec.yaml")]
            )[0]
            .mlflow
        )


def test_a_pass_never_covers_an_earlier_refusal_or_the_callers_own_report(client):
    with mlflow.start_run(experiment_id=client.experiment) as refused:
        with pytest.raises(DataError):
            check(write_spec(), data=claims(0))
        check(write_spec(), data=claims())
    assert client.get_run(refused.info.run_id).data.tags["governance.verdict"] == "error"
    with mlflow.start_run(experiment_id=client.experiment, description="My own") as run:
        mlflow.log_text("mine", "report.html")
        check(write_spec(), data=claims())
    folder = Path(client.download_artifacts(run.info.run_id, ""))
    assert (folder / "report.html").read_text() == "mine"
    assert client.get_run(run.info.run_id).data.tags["mlflow.note.content"] == "My own"
    assert (folder / "governance" / "report.html").exists()


def test_checks_that_race_for_one_run_keep_every_result(client):
    claims().to_csv("data.csv")
    run_id = client.create_run(client.experiment).info.run_id
    specs = [write_spec("a.yaml"), write_spec("b.yaml", uses=STRICT), write_spec("c.yaml")]
    env = os.environ | {"MLFLOW_RUN_ID": run_id}
    commands = [[sys.executable, "-m", "governance", "check", spec] for spec in specs]
    processes = [subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0, 1, 0]
    assert len(client.search_runs([client.experiment])) == 3
    assert client.get_run(run_id).data.tags["governance.verdict"] == "fail"


def test_a_store_of_an_older_mlflow_is_not_upgraded(client, store, monkeypatch):
    with (
        closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as new,
        closing(sqlite3.connect("old.db")) as old,
    ):
        new.backup(old)
        old.executescript("drop table datasets; update alembic_version set version_num = '97727af70f4d'")
    before = Path("old.db").read_bytes()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('old.db').absolute()}")
    with pytest.raises(TrackingError, match="mlflow db upgrade"):
        check(write_spec(), data=claims())
    for uri in ("models:/claims/1", "models:/claims@live", "runs:/1/model"):
        with pytest.raises(DataError, match="mlflow db upgrade"):
            check(write_spec(model={"uri": uri}), data=claims(), tracking=False)
    assert Path("old.db").read_bytes() == before


def test_a_store_whose_creation_was_cut_short_is_finished(client, store):
    with (
        closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as new,
        closing(sqlite3.connect("cut.db")) as cut,
    ):
        new.backup(cut)
        cut.executescript("drop table datasets; update alembic_version set version_num = '97727af70f4d'")
        assert would_migrate("sqlite:///cut.db")
        cut.executescript("delete from experiments")
        assert not would_migrate("sqlite:///cut.db")


def standing(client, run_id):
    data = client.get_run(run_id).data
    return data.tags["governance.verdict"], data.metrics["review_queue/passed"]


class Interrupting:
    def __arrow_c_stream__(self, requested_schema=None):
        raise KeyboardInterrupt


def test_an_interrupted_check_lowers_its_parent(client):
    with mlflow.start_run(experiment_id=client.experiment) as run:
        check(write_spec(), data=claims())
        with pytest.raises(KeyboardInterrupt):
            check(write_spec(), data=Interrupting())
    assert standing(client, run.info.run_id) == ("error", 0)


@pytest.mark.parametrize(("ending", "verdict"), [("close", "pass"), ("interrupt", "error")])
def test_a_command_that_ends_between_two_specs_lowers_its_run(client, monkeypatch, ending, verdict):
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id := client.create_run(client.experiment).info.run_id)
    recorder = tracking.WorkerRecorder()
    recorder.finish(tracking.Entry("first", "pass", verdicts={"review_queue": "pass"}))
    getattr(recorder, ending)()
    assert client.get_run(run_id).data.tags["governance.verdict"] == verdict


@pytest.mark.parametrize(
    ("call", "joined"), [("create_run", True), ("set_terminated", True), ("set_terminated", False)]
)
def test_a_result_that_cannot_be_logged_leaves_no_pass(client, monkeypatch, call, joined):
    def refuse(*arguments, **options):
        raise mlflow.MlflowException("refused")

    if joined:
        monkeypatch.setenv("MLFLOW_RUN_ID", client.create_run(client.experiment).info.run_id)
        check(write_spec(), data=claims())
    monkeypatch.setattr(mlflow.MlflowClient, call, refuse)
    with pytest.raises(TrackingError):
        check(write_spec(), data=claims())
    runs = client.search_runs([client.experiment])
    assert {standing(client, each.info.run_id) for each in runs} == {("error", 0)}


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://host/db?user=bob&password=SECRET",
        "postgresql://bob:SECRET/SECRET@host/db",
        "url: /m?sig=SECRET",
        r"Invalid header value b'Bearer SECRET\n'",
    ],
)
def test_no_secret_is_quoted(text):
    assert "SECRET" not in without_credentials(text)
    for plain in ("http://host:5000/models/a@b", "models:/Basic plan/1"):
        assert without_credentials(plain) == plain

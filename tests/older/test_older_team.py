"""A team that stays on Python 3.11 and MLflow 2.22 trains the model, and the gate has its own environment."""

import os
import subprocess
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import governance
from tests import support
from tests.approval.sites import blocks, run, write_key, write_policy
from tests.servers import mlflow_server

OLDER = os.environ["OLDER_PYTHON"]  # `make test-older` builds it
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
MODEL = "models:/motor/1"
OWN_ENVIRONMENT = ("--predict", "--env-manager", "uv")
TRAIN, SET_ALIAS = blocks("guide-author.md", "python")


def in_older(script):
    return subprocess.run([OLDER, "-c", script], capture_output=True, text=True)


def succeeds(*arguments):
    done = run(*arguments)
    assert done.exit_code == 0, done.output
    return done.output


@pytest.fixture(params=["older", "governed"])
def server(request, monkeypatch, tmp_path, tmp_path_factory):
    """The author's guide, trained in the older environment and logged to a server of either kind."""
    policy = write_policy(aliases={"production": ["pricing"]}, floors={"predictions": "reproduced"}).resolve()
    governed = ("--registry-store-uri", f"governed+sqlite:///{tmp_path}/server/mlflow.db")
    arguments, options = (governed, {}) if request.param == "governed" else ((), {"python": OLDER})
    with mlflow_server("server", *arguments, env={"GOVERNANCE_POLICY": str(policy)}, **options) as url:
        for name, value in {
            "MLFLOW_TRACKING_URI": url,
            "GOVERNANCE_POLICY": policy,
            "MLFLOW_ENV_ROOT": tmp_path_factory.getbasetemp() / "environments",
            "UV_OFFLINE": 1,  # its cache holds what the older environment was built from
            "OMP_NUM_THREADS": 1,
        }.items():
            monkeypatch.setenv(name, str(value))
        script = TRAIN.replace('["lightgbm", "scikit-learn"]', repr(str(REQUIREMENTS)))
        done = in_older(f"{script}\nnp.save('retrained.npy', model.predict(holdout[['age', 'region']]))")
        assert done.returncode == 0, done.stderr
        for name, text in zip(("motor.yaml", "retrain.yaml"), blocks("guide-author.md", "yaml"), strict=True):
            Path(name).write_text(text)
        yield request.param


def test_the_older_default_store_is_used_and_stays_its_own():
    assert in_older(TRAIN).returncode == 0
    Path("motor.yaml").write_text(blocks("guide-author.md", "yaml")[0])
    done = support.governance("check", "motor.yaml", "--predict")
    assert done.returncode == 0, done.stderr
    runs = "mlflow.search_runs(experiment_names=['governance'])"
    script = f"import mlflow; print({runs}['tags.governance.verdict'][0])"
    assert (in_older(script).stdout, Path("mlflow.db").exists()) == ("pass\n", False)


def test_a_models_whole_life(server):
    succeeds("check", "motor.yaml", *OWN_ENVIRONMENT, "--out", "first")
    first = governance.load_assessment("first/assessment.json").assessment
    assert mlflow.MlflowClient().get_run(first.mlflow.run_id).data.tags["governance.verdict"] == "pass"

    assert run("verify", MODEL, "--use", "pricing").exit_code == 1
    if server == "governed":
        assert "pricing has no valid approval" in in_older(SET_ALIAS).stderr
    succeeds("approve", "motor.yaml", "--use", "pricing", "--key", write_key("risk"), *OWN_ENVIRONMENT)
    assert in_older(SET_ALIAS).returncode == 0
    succeeds("verify", "models:/motor@production", "--use", "pricing")
    assert "No live version needs action" in succeeds("inventory")
    succeeds("report", MODEL, "--use", "pricing", "--out", "validation.docx")

    retrain = ("retrain.yaml", "--model", "models:/motor/2", *OWN_ENVIRONMENT)
    succeeds("check", *retrain, "--out", "second", "--rows", "rows.parquet")
    holdout, rows = pd.read_csv("holdout.csv"), pd.read_parquet("rows.parquet").sort_values("row")
    assert rows["predicted"].to_numpy() == pytest.approx(np.load("retrained.npy") * holdout["years"])

    holdout.sample(frac=0.5, random_state=0).to_csv("batch.csv", index=False)
    batch = ("--data", "batch.csv", "--period", "2027-01", "--key", write_key("scheduler"))
    succeeds("monitor", MODEL, "--use", "pricing", *batch, *OWN_ENVIRONMENT)

    succeeds("revoke", MODEL, "--use", "pricing", "--key", "risk", "--note", "Replaced")
    assert run("verify", MODEL, "--use", "pricing").exit_code == 1
    assert not mlflow.MlflowClient().get_registered_model("motor").aliases

import sys
from pathlib import Path

import mlflow
import pytest

from tests.approval.sites import Backend, Site, save_model
from tests.servers import mlflow_server, postgresql  # noqa: F401
from tests.support import claims

PASSWORD = "only-for-this-test"


@pytest.fixture(autouse=True)
def no_model_code(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("claims_model", None)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("saved") / "model")


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    uri = f"sqlite:///{folder}/mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)  # where the default experiment keeps its artifacts
        mlflow.MlflowClient(uri).search_experiments()
    return Backend(uri, uri, uri, folder / "policy.yaml")


@pytest.fixture(scope="session")
def local(plain):
    return Backend(plain.tracking, f"governed+{plain.database}", plain.database, plain.policy)


def _served(folder, database, *arguments, env=None, client_env=None):
    policy = folder / "policy.yaml"
    stores = ("--backend-store-uri", database, "--registry-store-uri", f"governed+{database}")
    with mlflow_server(
        folder, *stores, *arguments, env={"GOVERNANCE_POLICY": str(policy)} | (env or {})
    ) as url:
        yield Backend(url, url, database, policy, client_env or {})


@pytest.fixture(scope="session")
def sqlite_with_sign_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("auth")
    # The stock settings, but with MLflow's cache on: hashing the password takes most of each request.
    stock = Path(mlflow.__file__).with_name("server") / "auth" / "basic_auth.ini"
    (folder / "auth.ini").write_text(f"{stock.read_text()}\nauth_cache_ttl_seconds = 3600\n")
    yield from _served(
        folder,
        f"sqlite:///{folder}/mlflow.db",
        "--app-name=basic-auth",
        env={
            "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD,
            "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
            "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        },
        client_env={"MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": PASSWORD},
    )


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory, postgresql):  # noqa: F811
    yield from _served(tmp_path_factory.mktemp("postgresql"), postgresql)


@pytest.fixture
def site(request, model, monkeypatch, scratch_folder):
    """A local governed registry, unless the test names others with `on`."""
    backend = request.getfixturevalue(getattr(request, "param", "local"))
    settings = {"MLFLOW_TRACKING_URI": backend.tracking, "MLFLOW_REGISTRY_URI": backend.registry}
    for name, value in (settings | backend.env | {"GOVERNANCE_POLICY": str(backend.policy)}).items():
        monkeypatch.setenv(name, value)
    claims(600).to_csv("data.csv", index=False)
    return Site(backend, model)

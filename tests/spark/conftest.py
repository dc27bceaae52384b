"""One cluster serves every test: two executors in processes of their own, and a Spark Connect server."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from tests.support import need


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    need(shutil.which("java") or os.environ.get("JAVA_HOME"), "Java")
    import pyspark
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.locality.wait": "0",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    # The workers keep their logs under SPARK_HOME, which must not be the installed package.
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(Path(pyspark.__file__).with_name(name))
    environment = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": str(folder),
        "SPARK_SCALA_VERSION": "2.13",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in environment.items():
            patch.setenv(name, value)
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def distributed(spark):
    """Makes a Spark frame of a pandas one."""
    return lambda frame: spark.createDataFrame(pa.table(frame.reset_index(drop=True))).repartition(2)


@pytest.fixture
def in_parts(monkeypatch):
    """Treats small tables as large ones: cut into parts, and never gathered in one task."""
    from governance.table import parts, spark

    monkeypatch.setattr(parts, "PART_ROWS", 2000)
    monkeypatch.setenv(spark.TASK_BUDGET, "0")


@pytest.fixture(params=["in one task", "in parts"])
def either_intake(request, monkeypatch):
    from governance.table import spark

    monkeypatch.setenv(spark.TASK_BUDGET, "0" if request.param == "in parts" else "")

"""Spark on 20M rows with a 1 GB driver: its time, passes and shuffled bytes, and its parity with pandas.

python -m benchmarks.spark [--rows 20000000]
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession

import governance
from benchmarks.claims import claims, write_spec
from benchmarks.timing import header, row

FILE_ROWS = 1_000_000


def session(folder):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.memory": "1g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.eventLog.dir": str(folder),
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def work_done(log, rows):
    """From Spark's event log: the stages that ran, and the bytes shuffled and sent to the driver."""
    read, shuffled, returned = {}, 0, 0
    for line in log.read_text().splitlines():
        event = json.loads(line)
        if metrics := event.get("Task Metrics"):
            shuffled += metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            returned += metrics["Result Size"]
            stage = event["Stage ID"]
            taken = (
                metrics["Input Metrics"]["Records Read"]
                + metrics["Shuffle Read Metrics"]["Total Records Read"]
            )
            read[stage] = read.get(stage, 0) + taken
    stages = sum(taken >= rows for taken in read.values())
    return str(stages), f"{shuffled / rows:.0f}", f"{returned / 1e6:.1f} MB"


def differences(one, other, path=""):
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key in one.keys() - {"versions"}:
            yield from differences(one[key], other[key], f"{path}/{key}")
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif one != other and not (type(one) is type(other) is float and math.isclose(one, other, rel_tol=1e-6)):
        yield f"{path}: {one} against {other}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20 * FILE_ROWS)
    rows = parser.parse_args().rows // FILE_ROWS * FILE_ROWS
    header("Rows", "Time", "Passes", "Shuffled bytes a row", "Sent to the driver", "Same as pandas")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "claims")
        data.mkdir()
        for part in range(rows // FILE_ROWS):
            claims(FILE_ROWS, seed=part).to_parquet(data / f"part-{part}.parquet")
        spec = write_spec(Path(scratch, "spec.yaml"), segments=["segment"], path="claims")
        spark, start = session(scratch), time.perf_counter()
        found = governance.check(spec, engine="spark", tracking=False).to_dict()
        seconds = time.perf_counter() - start
        spark.stop()
        work = work_done(next(Path(scratch).glob("local-*")), rows)
        unlike = list(differences(found, governance.check(spec, tracking=False).to_dict()))
        row(f"{rows:,}", seconds, *work, "no" if unlike else "yes")
    sys.exit("\n".join(unlike) or 0)


if __name__ == "__main__":
    main()

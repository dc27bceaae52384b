"""Validation data that stays in Spark: the session, and the frame that a path or a name stands for."""

import os
import re
import sys
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException, PySparkRuntimeError
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from governance.data.sources import is_parquet, library_of
from governance.data.sources.columnar import refuse_versioned
from governance.data.sources.source import unreadable
from governance.errors import Problem, SpecError

_ON_THIS_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.log.level": "ERROR",
    "spark.sql.shuffle.partitions": str(4 * (os.process_cpu_count() or 1)),
}


def session_for(data: Any) -> SparkSession:
    """The frame's own, the caller's active one, or else a new one."""
    if "pyspark" in library_of(data):
        session: SparkSession = data.sparkSession
        return session
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return _new_session()


def _new_session() -> SparkSession:
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    from pyspark import SparkConf, SparkContext  # a Spark Connect client may not have them

    try:
        SparkContext._ensure_initialized()  # only the JVM knows what spark-defaults.conf says
    except PySparkRuntimeError:
        message = "Spark could not start. It needs Java 17 or later, on PATH or in JAVA_HOME."
        raise SpecError(Problem("no-spark", message)) from None
    settings = SparkConf()
    local = settings.get("spark.master", "local").startswith("local")
    for key, value in _ON_THIS_MACHINE.items() if local else ():
        settings.setIfMissing(key, value)
    session = SparkSession.builder.appName("governance").config(conf=settings).getOrCreate()
    if local and "PYSPARK_PYTHON" not in os.environ:
        session.sparkContext.pythonExec = sys.executable  # the workers must find this package
    return session


def open_frame(session: SparkSession, data: Any, local: Path | None) -> DataFrame:
    """`local` is where `data` would be if it is a path on this machine."""
    if "pyspark" in library_of(data):
        frame: DataFrame = data
        return frame
    if not isinstance(data, str | PathLike) or local is None or is_other_file(local):
        message = "The Spark engine takes a Spark frame, Parquet or a catalog table. Leave out the engine."
        raise SpecError(Problem("bad-value", message))
    # Whatever the session says, a file that cannot be read must stop the run.
    reader = session.read.options(mergeSchema=True, ignoreCorruptFiles=False, ignoreMissingFiles=False)
    try:
        if local.exists():
            refuse_versioned(local)
            return _parquet(reader, f"file://{_literal(local)}")
        return _parquet(reader, str(data)) if "://" in str(data) else session.table(str(data))
    except AnalysisException as error:
        message = "Spark finds no Parquet data or catalog table of this name."
        raise unreadable(message, str(data), rows=error) from None


def _parquet(reader: DataFrameReader, location: str) -> DataFrame:
    """Spark would take the folder site=01 for site 1, which is another label and another digest."""
    frame = reader.parquet(location)
    codes = {
        key for file in frame.inputFiles() for key in re.findall(r"/([^/=]+)=0[0-9][^/]*(?=/)", unquote(file))
    }
    fields = [StructField(each.name, StringType()) if each.name in codes else each for each in frame.schema]
    return reader.schema(StructType(fields)).parquet(location) if codes else frame


def is_other_file(path: Path) -> bool:
    return path.is_file() and not is_parquet(path)


def _literal(path: Path) -> str:
    """Spark takes a path for a pattern."""
    return "".join(f"\\{mark}" if mark in "[]{}*?" else mark for mark in path.resolve().as_posix())

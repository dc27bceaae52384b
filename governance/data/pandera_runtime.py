"""pandera, with its checks on whatever the environment says."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType

from governance.imports import hidden


@cache
def load_pandera() -> ModuleType:
    """pandera tries to import pyspark.pandas, which is slow, warns, and then fails under pandas 3."""
    with hidden("pyspark.pandas"):
        import pandas as pd
        import pandera.pandas as pandera

        pandera.Check(lambda frame: True)(pd.DataFrame())  # the first check imports the backends
    return pandera


@contextmanager
def checks_on() -> Iterator[None]:
    load_pandera()
    from pandera.config import ValidationDepth, config_context

    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        yield

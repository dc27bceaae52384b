"""The program that loads one model and predicts with it, in a process of its own.

It also runs in the model's own environment, so it imports nothing of this package and keeps to Python 3.8.
A message is a line of JSON, and a table follows it as an Arrow stream. `model_process` is the other side.
"""

from __future__ import annotations

import gc
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
import warnings
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import IO, Any, Iterator

# Their pyfuncs give class labels and cannot take categories, so the estimator inside is called.
_NATIVE = ("mlflow.sklearn", "mlflow.lightgbm", "mlflow.xgboost")
_NUMBERS = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32", "boolean": "bool"}


class UnusableError(Exception):
    """Its text names no row."""


def send(pipe: IO[bytes], message: dict[str, Any], table: Any = None) -> None:
    pipe.write(json.dumps({**message, "table": table is not None}).encode() + b"\n")
    if table is not None:
        import pyarrow as pa

        with pa.ipc.new_stream(pipe, table.schema) as stream:
            stream.write_table(table)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[dict[str, Any], Any]:
    """The message, and its table as a pandas frame. Raises ValueError or OSError if the pipe is closed."""
    message = json.loads(pipe.readline())
    if not message["table"]:
        return message, None
    import pyarrow as pa

    return message, pa.ipc.open_stream(pipe).read_pandas()


def is_native(metadata: Any) -> bool:
    return (
        metadata.flavors["python_function"]["loader_module"] in _NATIVE and not metadata.get_params_schema()
    )


class Model:
    """`deployed` is for `load_model`, whose calls may hold a single row."""

    def __init__(self, folder: str, deployed: bool = False) -> None:
        import mlflow.pyfunc

        metadata: Any = mlflow.models.Model.load(folder)
        flavor, schema = metadata.flavors["python_function"], metadata.get_input_schema()
        named = schema.inputs if schema and schema.has_input_names() else []
        self.types = {each.name: getattr(each.type, "name", None) for each in named}
        self.method, native = str(flavor.get("predict_fn", "predict")), is_native(metadata)
        self.pyfunc: Any = None if native else mlflow.pyfunc.load_model(folder)
        self.estimator: Any = import_module(flavor["loader_module"]).load_model(folder) if native else None
        self.booster, self.deployed = _booster(self.estimator), deployed
        self.classifies = self.method in ("predict", "predict_proba") and hasattr(
            self.estimator, "predict_proba"
        )
        self.notes: list[str] = []

    @property
    def inputs(self) -> list[Any]:
        """In the order of training, which is all that LightGBM goes by. Empty if the model does not say."""
        if _library(self.booster) == "lightgbm":
            names = self.booster.feature_name()
            names = [] if names[0] == "Column_0" else names
        else:
            names = getattr(self.booster, "feature_names", None)
            names = names or list(getattr(self.estimator, "feature_names_in_", ()))
        return list(names or self.types)

    def predict(self, frame: Any, coded: list[str], amounts: bool) -> Any:
        """`coded` are the columns whose categories the caller gave in the order of training."""
        import pandas as pd

        if self.estimator is None:
            return pd.DataFrame(self.pyfunc.predict(self._as_signed(frame)))
        if self.classifies and amounts:
            raise UnusableError("It is a classifier, and the spec says 'output: amount'. Write probability.")
        answer = self.call(self.as_trained(frame, coded))
        if self.classifies and self.method == "predict":
            self.notes.append(
                "This verdict is about the classifier's probabilities, which governance.load_model gives. "
                "MLflow's own serving gives its class labels, unless it is logged to call predict_proba."
            )
        return pd.DataFrame(answer, columns=list(self.estimator.classes_) if self.classifies else None)

    def as_trained(self, frame: Any, coded: list[str]) -> Any:
        frame = self._as_signed(frame)
        for name, levels in self._levels(frame, coded).items():
            frame[name] = self._as_levels(frame[name], levels)
        for name, is_category in zip(frame, self._categorical):
            if not is_category and frame[name].dtype.name in ("object", "str", "string"):
                with suppress(ValueError, TypeError):  # None, a Decimal, or a flag with gaps
                    frame[name] = frame[name].astype(float)
        for name in set(_text_inputs(self.estimator)) & set(frame):
            frame[name] = _as_text(frame[name])
        return frame

    @cached_property
    def _categorical(self) -> list[bool | None]:
        """Whether a booster takes each input as categories. None for one that LightGBM found no use for."""
        if _library(self.booster) == "lightgbm":
            infos = self.booster.dump_model(num_iteration=1)["feature_infos"]
            return [
                bool(infos[name]["values"]) if name in infos else None for name in self.booster.feature_name()
            ]
        return [kind == "c" for kind in getattr(self.booster, "feature_types", None) or ()]

    def call(self, rows: Any) -> Any:
        if self.estimator is self.booster and _library(self.booster) == "xgboost":
            rows = sys.modules["xgboost"].DMatrix(rows, enable_categorical=True)
        return getattr(self.estimator, "predict_proba" if self.classifies else self.method)(rows)

    def _as_signed(self, frame: Any) -> Any:
        """A file's types are guesses. Give each column the signature's, where no value changes."""
        import pandas as pd

        for name in frame:
            column, kind = frame[name], self.types.get(name)
            if column.dtype == object:  # Arrow gives None, where pandas reads a file's gaps as NaN
                column = column.where(column.notna(), float("nan"))
            if isinstance(column.dtype, pd.CategoricalDtype) and kind:
                if self.estimator is not None:
                    continue
                column = pd.Series(column.to_numpy(), column.index)
            if kind == "string":
                column = _as_text(column)
            elif kind == "datetime" and not pd.api.types.is_numeric_dtype(column):
                column = pd.to_datetime(column, format=None if pd.__version__ < "2" else "ISO8601")
            elif kind in _NUMBERS and pd.api.types.is_numeric_dtype(column):
                with suppress(ValueError, TypeError):
                    cast = column.astype(_NUMBERS[kind])
                    column = cast if kind in ("double", "float") or (cast == column).all() else column
            frame[name] = column
        return frame

    def _levels(self, frame: Any, coded: list[str]) -> dict[str, list[Any]]:
        """The categories that a booster was trained on, by column."""
        import pandas as pd

        if _library(self.booster) == "lightgbm" and (trained := self.booster.pandas_categorical):
            marked = {  # an ordered category is not marked, and is not a number
                name: bool(mark)
                for name, mark in zip(frame, self._categorical)
                if mark or not pd.api.types.is_numeric_dtype(frame[name])
            }
            names = _likeliest(frame, marked, trained) if len(marked) > len(trained) else list(marked)
            if len(names) != len(trained):
                raise UnusableError(
                    f"It was trained with {len(trained)} categorical columns, and these are text or "
                    f"categories here: {', '.join(names) or 'none'}. Pass its own as categories."
                )
            return dict(zip(names, trained))
        if _library(self.booster) != "xgboost":
            return {}
        names = [name for name, kind in zip(frame, self._categorical) if kind]
        kept = self.booster.get_categories(True) if hasattr(self.booster, "get_categories") else None
        if kept is not None and not kept.empty():
            levels = dict(zip(frame, (values for _, values in kept.to_arrow())))
            return {name: levels[name].to_pylist() for name in names if levels[name] is not None}
        if unknown := [name for name in names if name not in coded]:
            raise UnusableError(
                f"XGBoost before 3.1 does not keep the categories of {', '.join(unknown)}, so a file's would "
                "be numbered wrongly. Train with 3.1 or later, put an encoder before it in a pipeline, or "
                "pass data= a pandas table with the category types of training."
            )
        return {}

    def _as_levels(self, column: Any, levels: list[Any]) -> Any:
        """By value, since a file may hold 7 where training had '7'."""
        import pandas as pd

        codes, values = pd.factorize(column)
        exact, near = ({key(level): at for at, level in enumerate(levels)} for key in (str, label_key))
        places = [exact.get(str(value), near.get(label_key(value), -1)) for value in values]
        known = pd.Series([*places, -1]).to_numpy()[codes]
        if (new := int(((known < 0) & (codes >= 0)).sum())) and not self.deployed:
            if max(places) < 0:
                raise UnusableError(f"No value of '{column.name}' is a category that it was trained on.")
            self.notes.append(
                f"'{column.name}' has categories that are new to the model, passed as missing, "
                f"in {math.ceil(100 * new / len(codes))}% of the rows."
            )
        return pd.Categorical.from_codes(known, pd.Index(levels))


def _likeliest(frame: Any, marked: dict[str, bool], trained: list[list[Any]]) -> list[str]:
    """LightGBM keeps categories without their columns, and a marked or object column may be numbers."""
    levels = [level for each in trained for level in each]
    keys, texts = set(map(label_key, levels)), {level for level in levels if isinstance(level, str)}

    def likeness(name: str) -> tuple[float, bool, bool]:
        values = list(frame[name].dropna().unique())
        known = sum(label_key(value) in keys for value in values) / len(values) if values else 0.5
        return known, bool(texts.intersection(values)), marked[name]

    chosen = sorted(marked, key=likeness)[-len(trained) :]
    return [name for name in marked if name in chosen]


def label_key(value: object) -> object:
    """One key for the ways in which a label is written: 7, 7.0 and '7'; True, 'true' and 1."""
    text = str(value).strip().casefold()
    try:
        return float(text)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text, text)


def _as_text(column: Any) -> Any:
    import pandas as pd

    if not pd.api.types.is_numeric_dtype(column):
        return column
    texts = {value: re.sub(r"\.0$", "", str(value)) for value in column.dropna().unique()}
    return column.map(texts).astype(object)


def _text_inputs(estimator: Any) -> Iterator[str]:
    """The columns that an encoder at the start of a scikit-learn pipeline was fitted on as text."""
    if steps := getattr(estimator, "steps", None):
        yield from _text_inputs(steps[0][1])
    for _, transformer, _ in getattr(estimator, "transformers_", ()):
        yield from _text_inputs(transformer)
    fitted = zip(getattr(estimator, "feature_names_in_", ()), getattr(estimator, "categories_", ()))
    yield from (name for name, levels in fitted if isinstance(levels[0], str))


def _library(thing: object) -> str | None:
    modules = {kind.__module__.partition(".")[0] for kind in type(thing).__mro__}
    return next(iter(modules & {"lightgbm", "xgboost"}), None)


def _booster(estimator: Any) -> Any:
    if not _library(estimator):
        return None
    return (
        estimator.get_booster()
        if hasattr(estimator, "get_booster")
        else getattr(estimator, "booster_", estimator)
    )


def _own_python(folder: str, manager: str) -> str:
    """MLflow builds the model's environment, or finds the one that it built before."""
    from mlflow.models.flavor_backend_registry import get_flavor_backend

    if manager == "uv" and not shutil.which("uv"):
        raise UnusableError("uv is not installed: pip install uv")
    os.environ.pop("PYTHONPATH")  # it leads to the libraries of this Python, which would break another
    backend: Any = get_flavor_backend
    files = [Path(folder, name) for name in ("MLmodel", "python_env.yaml", "requirements.txt")]
    declared = "".join(each.read_text("utf-8") for each in files if each.is_file())
    with tempfile.TemporaryDirectory() as scratch:
        # MLflow 1 and 2 may import pkg_resources, which left setuptools after 80.
        if re.search(r"^mlflow_version: [12]\.", declared, re.M) and "setuptools==" not in declared:
            limits = Path(scratch, "constraints.txt")
            limits.write_text("setuptools<81")
            for name in ("UV_CONSTRAINT", "PIP_CONSTRAINT"):
                os.environ.setdefault(name, str(limits))
        environment = backend(folder, env_manager=manager).prepare_env(folder)
    found = environment.execute('python -c "import sys; print(sys.executable)"', stdout=subprocess.PIPE)
    return str(found.stdout).strip().splitlines()[-1]


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    gc.disable()  # imports make many objects and no garbage
    import mlflow.pyfunc  # noqa: F401  (while the other side fetches the model)
    import pyarrow as pa

    request, _ = receive(requests)
    if request["manager"] != "local":
        return send(answers, {"python": _own_python(request["folder"], request["manager"])})
    with warnings.catch_warnings(record=True) as warned:
        model = Model(request["folder"])
    for each in warned:  # scikit-learn does not promise that another release's estimator predicts the same
        if saved := getattr(each.message, "original_sklearn_version", None):
            model.notes.append(
                f"It was saved with scikit-learn {saved}, and ran with {sys.modules['sklearn'].__version__}. "
                "Add --env-manager uv to run it as it was logged."
            )
            break
    gc.freeze()
    gc.enable()
    send(answers, {"inputs": model.inputs, "typed": bool(model.types) or model.estimator is not None})
    request, frame = receive(requests)
    answer = model.predict(frame, request["coded"], request["amounts"])
    return send(answers, {"notes": model.notes}, pa.Table.from_pandas(answer.rename(columns=str)))


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not stand in for the model's
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a model may print
    try:
        _serve(*pipes)
    except BaseException as error:
        if os.environ.get("GOVERNANCE_DEBUG"):
            traceback.print_exc()
        kind = None if isinstance(error, UnusableError) else type(error).__name__
        send(pipes[1], {"error": str(error), "kind": kind})
    finally:
        os._exit(0)

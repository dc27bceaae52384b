"""The evaluator that MLflow asks about every `mlflow.models.evaluate` call, ours or not."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow.models.evaluation import ModelEvaluator

from governance.uses import USES


class GovernanceEvaluator(ModelEvaluator):
    name = "governance"

    @classmethod
    def can_evaluate(cls, *, model_type: Any, evaluator_config: Any, **_: Any) -> bool:
        """Never raises. Another evaluator may have a 'spec' too, so the key alone is not enough."""
        spec = evaluator_config.get("spec") if isinstance(evaluator_config, dict) else None
        if isinstance(spec, Mapping):
            return "intended_use" in spec or "extends" in spec or model_type in USES
        return isinstance(spec, str | os.PathLike) and (model_type in USES or _is_our_spec(spec))

    def evaluate(self, **call: Any) -> Any:
        from governance.api.evaluation import evaluate

        return evaluate(**call)


def _is_our_spec(path: str | os.PathLike[str]) -> bool:
    """With the wrong model_type, an error is safer than a call that quietly goes ahead with no gate."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return bool(re.search(rb"intended_use|extends\W? *:", file.read(100_000)))
    return False

"""Writes the files that come from the declarations: `make generated`."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from governance.metrics.intervals import ALLOWANCES
from governance.metrics.questions import QUESTIONS
from governance.metrics.registry import answering
from governance.spec.model import Spec
from governance.uses import admitting
from governance.wording import listed

ROOT = Path(__file__).parent.parent
MARK = "<!-- generated -->\n"


class _WithoutNulls(GenerateJsonSchema):
    """An optional key is left out, never null."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Any:
        default = schema.get("default")
        return self.generate_inner(schema["schema"]) | ({"default": default} if default else {})


def json_schema() -> str:
    schema = Spec.model_json_schema(schema_generator=_WithoutNulls)
    return json.dumps({"$schema": _WithoutNulls.schema_dialect, **schema}, indent=2) + "\n"


def metrics_table() -> str:
    lines = []
    for question in QUESTIONS.values():
        needs = f", with `output: {question.output}`" if question.output else ""
        uses = listed((f"`{use}`" for use in admitting(question)), "and")
        lines += [
            f"\n### `{question.name}`\n",
            f"It asks {question.asks}. Admitted by {uses}{needs}.\n",
            "| Metric | What it is | Better | Other names |\n|---|---|---|---|",
        ]
        for metric in answering(question):
            better = f"nearer {metric.ideal:g}" if metric.better == "closer" else metric.better
            names = ", ".join(f"`{name}`" for name in metric.other_names)
            lines.append(f"| `{metric.name}` | {metric.sentence} | {better} | {names} |")
    return "\n".join(lines) + "\n\n"


def allowances_table() -> str:
    lines = ["\n| Metric | *least* | *tail*, for a value | *tail*, for a difference |\n|---|---|---|---|"]
    for allowance in sorted(set(filter(any, ALLOWANCES.values()))):
        names = ", ".join(f"`{name}`" for name, each in ALLOWANCES.items() if each == allowance)
        lines.append(f"| {names} | {' | '.join(f'{each:g}' for each in allowance)} |")
    return "\n".join(lines) + "\n\n"


def generated() -> dict[Path, str]:
    found = {ROOT / "specs" / "spec.schema.json": json_schema()}
    for name, table in (("metrics.md", metrics_table()), ("methods.md", allowances_table())):
        before, _, after = (ROOT / "docs" / name).read_text(encoding="utf-8").split(MARK)
        found[ROOT / "docs" / name] = MARK.join((before, table, after))
    return found


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

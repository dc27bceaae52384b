from pathlib import Path

from governance.prose.review import review_file

MISUSE = "The AUC of 0.91 shows that the predicted claim amounts are accurate."


def review(text, name="card.md", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return review_file(Path(name))


def lines(problems):
    return [problem.line for problem in problems]


def codes(problems):
    return [problem.code for problem in problems]
